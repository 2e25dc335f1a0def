"""The settings of a whole process, and what a thread knows of its pool."""

import gc
import subprocess
import sys

import pytest

from dietsense.runtime import garbage_collection_paused, map_in_threads, threads_running


@pytest.fixture
def collector():
    """Put the garbage collector back as it was."""
    was_enabled = gc.isenabled()
    yield
    gc.unfreeze()
    if was_enabled:
        gc.enable()


@pytest.mark.parametrize("enabled", [True, False])
def test_a_pause_freezes_what_was_loaded_and_leaves_the_collector_as_it_was(collector, enabled):
    gc.unfreeze()
    if not enabled:
        gc.disable()
    with garbage_collection_paused():
        assert not gc.isenabled()
    assert gc.isenabled() == enabled
    assert gc.get_freeze_count() > 0


def test_a_pause_ends_when_loading_fails(collector):
    with pytest.raises(OSError), garbage_collection_paused():
        raise OSError
    assert gc.isenabled()


def test_only_the_command_line_as_a_process_tunes_the_collector():
    script = """
import contextlib, gc, sys
before = gc.get_threshold()
from dietsense.cli.main import main
sys.argv = ["dietsense", "--version"]
with contextlib.suppress(SystemExit):
    main(["--version"])
assert gc.get_threshold() == before
with contextlib.suppress(SystemExit):
    main()
assert gc.get_threshold()[0] == 5000
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_a_thread_knows_how_many_share_the_cores():
    assert list(map_in_threads(lambda _: threads_running(), range(4), threads=3)) == [3, 3, 3, 3]
    assert threads_running() == 1
