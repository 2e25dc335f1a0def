"""The store, run folders, finding files, weights and the stored formats."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from dietsense.errors import InputError, UsageError
from dietsense.storage.discovery import find_files
from dietsense.storage.files import safe_stems
from dietsense.storage.runs import new_folder, run_folder
from dietsense.storage.store import Store
from dietsense.vision.photos import PHOTOS


def test_no_damaged_entry_is_read(tmp_path):
    store = Store(tmp_path)
    bag = np.arange(60, dtype=np.float32).reshape(6, 10)
    random = np.random.default_rng(0)
    store.put("key", {"bag": bag, "more": bag[0]})
    whole = store.path("key").read_bytes()
    np.testing.assert_array_equal(store.get("key")["bag"], bag)
    for place in random.integers(len(whole), size=100):
        for damaged in (whole[:place], whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :]):
            store.path("key").write_bytes(damaged)
            assert not store.has("key")
    with pytest.raises(InputError, match="damaged"):
        store.get("key")


def test_a_stored_file_has_the_permissions_of_any_other(tmp_path):
    Store(tmp_path).put("key", {"bag": np.zeros(1)})
    Path("plain").touch()
    assert Store(tmp_path).path("key").stat().st_mode == Path("plain").stat().st_mode


def write(out, names, force=False):
    with run_folder(out, force) as folder:
        for name in names:
            (folder / name).write_text("result")


def test_a_run_is_whole_or_absent():
    with pytest.raises(KeyboardInterrupt), run_folder("out") as folder:
        (folder / "a").write_text("")
        raise KeyboardInterrupt
    assert not list(Path().iterdir())


def test_force_replaces_only_earlier_results():
    write("out", ["a", "b"])
    Path("out/mine").write_text("my notes")
    with pytest.raises(UsageError, match="--force"):
        write("out", ["a"])
    with pytest.raises(UsageError, match="not an earlier result"):
        write("out", ["mine"], force=True)
    write("out", ["a"], force=True)
    assert {p.name: p.read_text() for p in Path("out").glob("[!.]*")} == {"a": "result", "mine": "my notes"}


def test_force_spares_a_folder_that_holds_no_run_and_a_model():
    Path("data").mkdir()
    Path("data/a").write_text("my mask")
    with pytest.raises(UsageError, match="not an earlier result"):
        write("data", ["a"], force=True)
    assert Path("data/a").read_text() == "my mask"
    write("model", ["model.json", "run.json"])
    with pytest.raises(UsageError, match="holds a model"):
        write("model", ["run.json"], force=True)
    write("model", ["model.json", "run.json", "new"], force=True)
    assert Path("model/new").is_file()


def test_two_commands_cannot_write_one_run():
    def another_command():
        with new_folder(Path("out")) as folder:
            return folder

    with new_folder(Path("out")) as first, ThreadPoolExecutor() as other_thread:
        assert (first, other_thread.submit(another_command).result()) == (Path("out"), Path("out-2"))
        with pytest.raises(UsageError, match="Another command"):
            other_thread.submit(write, "out", ["a"]).result()
        write("out", ["a"])


def test_finding_files_skips_clutter_and_results():
    for name in ("in/é 1/x.PNG", "in/b/x.png", "in/b/._x.png", "in/.DS_Store", "in/Thumbs.db", "in/__MACOSX/y.png"):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).touch()
    Path("in/b/loop").symlink_to(Path("in").absolute())
    write("in/results", ["overlay.png"])
    assert list(find_files("in", PHOTOS).paths) == ["b/x.png", "é 1/x.PNG"]


def test_stems_are_distinct_and_stay_inside():
    stems = safe_stems(["../../x.jpg", "a/b.jpg", "a_b.jpg", "A/B.png", "<script>.jpg", "...jpg"]).values()
    assert len({stem.casefold() for stem in stems}) == 6
    assert all(stem and Path(stem).name == stem and not stem.startswith(".") for stem in stems)
