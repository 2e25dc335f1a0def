import json
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.mistakes import MISTAKES, write_inputs
from tests.helpers import commands


def test_help_imports_nothing_heavy():
    script = "import sys, dietsense.cli.main; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert not {"numpy", "torch", "sklearn", "matplotlib", "PIL"} & set(loaded)


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("audio extract", 1, "No audio"),
        ("audio extract nowhere", 1, "does not exist"),
        ("audio extract --net whisper-base --cmap magma", 2, "does not apply"),
        ("audio extract --cmap rainbows", 2, "not a matplotlib colour map"),
        ("audio sweep --net whisper-tiny --words 9", 2, "apply only to --pooling"),
        ("audio loso", 1, "audio extract"),
        ("audio loso --pooling max", 2, "--pooling"),
        ("audio predict nothing", 1, "not a model"),
        ("vision train", 1, "No photos"),
        ("vision predict --overlap 0.5", 2, "paper preset"),
        ("diary . --timezone Mars", 2, "not a time zone"),
        ("frobnicate", 2, "No such command"),
    ],
)
def test_errors_are_one_message_and_the_right_status(run, line, status, message):
    outcome = run(line, status=status)
    assert message in outcome.err
    assert not outcome.out


@pytest.mark.weights
def test_an_unknown_network_or_device(run, eat):
    assert "whisper-base" in run("audio extract", eat, "--net vgg99", status=2).err
    assert "This machine has" in run("audio extract", eat, "--net whisper-tiny --device cuda:99", status=2).err


def fail_with(monkeypatch, message):
    def cache_sizes():
        raise RuntimeError(message)

    monkeypatch.setattr("dietsense.storage.cache.cache_sizes", cache_sizes)


@pytest.mark.parametrize(
    "message",
    [
        "CUDA out of memory. Tried to allocate 2.00 GiB.",
        "CUDA error: out of memory",
        "MPS backend out of memory (MPS allocated: 8.50 GiB, max allowed: 9.07 GiB).",
    ],
)
def test_a_full_gpu_is_a_plain_error(run, monkeypatch, message):
    fail_with(monkeypatch, message)
    assert run("cache", status=1).err.startswith("Error: The GPU is out of memory. Free some, or pass --device cpu.")


def test_another_runtime_error_is_not_taken_for_a_full_gpu(run, monkeypatch):
    fail_with(monkeypatch, "CUDA error: an illegal memory access was encountered")
    with pytest.raises(RuntimeError, match="illegal memory access"):
        run("cache")


def test_shell_completion():
    environment = {"_DIETSENSE_COMPLETE": "complete_bash", "COMP_WORDS": "dietsense audio ti", "COMP_CWORD": "2"}
    done = subprocess.run([sys.executable, "-m", "dietsense.cli.main"], capture_output=True, text=True, env=environment)
    assert done.stdout.split() == ["timeline"]


def test_every_command_has_mistakes_to_try():
    assert set(MISTAKES) == set(commands())


@pytest.mark.weights
def test_mistakes_are_answered_before_anything_heavy_is_imported():
    write_inputs(Path())
    expected = {
        f"{name} {line}": status
        for name, mistakes in MISTAKES.items()
        for status, lines in enumerate([["--help"], *mistakes])
        for line in lines
    }
    script = f"""
import contextlib, io, json, sys
from dietsense.cli.main import main
answers = {{}}
for line in {list(expected)}:
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()) as said:
        try:
            main(line.split())
        except SystemExit as stop:
            heavy = {{"torch", "sklearn", "timm", "scipy.signal", "matplotlib.figure", "numba"}} & set(sys.modules)
            answers[line] = [stop.code, sorted(heavy), "typo" in said.getvalue()]
print(json.dumps(answers))
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert json.loads(done.stdout) == {line: [status, [], "typo" in line] for line, status in expected.items()}
