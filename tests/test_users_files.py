"""Nothing of a user's is lost, passed over in silence, mixed up while it changes, or given away."""

import os
import re
import shutil
import tempfile
import time
import zipfile
from functools import partial
from pathlib import Path, PurePosixPath, PureWindowsPath

import numpy as np
import pytest

from dietsense import audio, vision
from dietsense.demo.plates import plate
from dietsense.demo.sounds import write_eat_corpus
from dietsense.diary import build_diary
from dietsense.diary.settings import DiarySettings
from dietsense.runtime import Runtime
from dietsense.storage.batch import hash_files
from dietsense.storage.discovery import common_bases
from dietsense.storage.ownership import Manifest
from dietsense.storage.runs import check_out, claimed
from dietsense.vision import prediction
from dietsense.vision.encoders import encoding
from dietsense.vision.model import BUNDLED
from dietsense.vision.photos import load_photo, open_image
from tests.helpers import save_table, toy_features

FIXTURES = Path(__file__).parent / "fixtures"
VISION_MODEL = FIXTURES / "format-1/paper-model"
TINY = "--net whisper-tiny"
LUNCH = Path("study/p01/IMG_20260302_120000.png")


@pytest.fixture
def study():
    LUNCH.parent.mkdir(parents=True)
    shutil.copyfile(FIXTURES / "inputs/plate.png", LUNCH)


@pytest.fixture
def corpus():
    return write_eat_corpus(Path("a"), speakers=3, test_speakers=0, seconds=0.2)


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@pytest.mark.weights
@pytest.mark.parametrize("names", [["meals.csv", "report.html", "run.json"], ["files.csv"], ["model.json", "run.json"]])
def test_force_never_replaces_a_users_file(run, study, names):
    Path("own").mkdir()
    for name in names:
        Path("own", name).write_text('{"tool":"other"}')
    before = contents("own")
    assert "is not an earlier result" in run("diary study --out own --force", status=2).err
    assert contents("own") == before


@pytest.mark.weights
@pytest.mark.parametrize("command", ["diary study", "vision predict study"])
@pytest.mark.parametrize("has_hashes", [True, False])
def test_force_never_loses_an_edit(run, study, command, has_hashes):
    run("diary study --out d")
    if not has_hashes:  # as 0.2.0 wrote it
        Path("d/.dietsense").write_text("".join(f"{name}\n" for name in Manifest.read(Path("d")).hashes))
    edited = Path("d/meals.csv")
    whole, written = edited.read_bytes(), edited.stat().st_mtime
    edited.write_bytes(whole.replace(b"meal", b"Meal"))
    os.utime(edited, (written + 9 * (not has_hashes),) * 2)
    before = contents("d")
    assert "meals.csv has changed" in run(command, "--out d --force", status=2).err
    assert contents("d") == before
    edited.rename("d/mine.csv")
    run(command, "--out d --force")
    assert Path("d/mine.csv").read_bytes() == before[edited]


def test_an_export_replaces_only_its_own_unchanged_file(run):
    features = FIXTURES / "format-1/features"
    Path("mine.csv").write_text("mine")
    assert "not an earlier result" in run("audio export", features, "--out mine.csv --force", status=2).err
    run("audio export", features)
    assert "--force" in run("audio export", features, status=2).err
    run("audio export", features, "--force")
    Path("features.csv").write_text("edited")
    assert "has changed" in run("audio export", features, "--force", status=2).err
    assert [Path(name).read_text() for name in ("mine.csv", "features.csv")] == ["mine", "edited"]


def test_the_bundled_model_can_be_rebuilt_in_place():
    check_out(BUNDLED, force=True)
    assert {"model.json", "model.safetensors"} <= Manifest.read(BUNDLED).hashes.keys()


@pytest.mark.weights
def test_clearing_the_cache_spares_all_that_is_not_its_own(run, study, empty_cache):
    run("vision predict study --model", VISION_MODEL, "--overlap 0")
    (store,) = empty_cache.glob("photos/*")
    users_files = [empty_cache / "photos/0123456789abcdef/a.jpg", empty_cache / "recordings/2026030212000000/a.wav"]
    users_files += [
        store / "notes.txt",
        store / "weights.safetensors",
        empty_cache / "clips/0123456789abcdef/sizes.json",
    ]
    for path in users_files:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("{}")
    run("cache clear")
    assert set(contents(empty_cache)) == set(users_files)


@pytest.mark.weights
def test_wrong_weights_do_not_block_the_folder(run, corpus):
    Path("wrong.safetensors").write_text("junk")
    run("audio extract a --weights wrong.safetensors --out f", TINY, status=1)
    assert run("audio extract a --out f --json", TINY).json["encoded"] == 21


@pytest.mark.weights
def test_a_given_table_outlasts_a_deleted_clip(run, corpus):
    Path("a/labels/synthetic_train.csv").rename("my.csv")
    run("audio extract a --labels my.csv --out f", TINY)
    Path("a/audio/train_001.wav").unlink()
    run("audio extract a --out f", TINY)
    assert run("audio loso f --json").json["targets"]["food_type"]["clips"] == 20


@pytest.mark.weights
@pytest.mark.parametrize("second", ["same names", "first has gone", "a part", "a sweep"])
def test_a_second_corpus_never_replaces_the_first(run, corpus, second):
    run("audio extract a --labels a/labels/synthetic_train.csv", TINY)
    before = contents("features")
    write_eat_corpus(Path("b"), speakers=3, test_speakers=0, seconds=0.2, seed=1)
    if second == "first has gone":
        shutil.rmtree("a")
    command = {"a part": "extract a/audio/train_001.wav", "a sweep": "sweep b"}.get(second, "extract b")
    assert "not among these paths" in run("audio", command, TINY, status=2).err
    assert contents("features") == before


@pytest.mark.weights
def test_a_corpus_may_move_grow_and_be_recorded_again(run, corpus):
    run("audio extract a", TINY)
    Path("a").rename("moved")
    assert run("audio extract moved --json", TINY).json["encoded"] == 0
    write_eat_corpus(Path("moved"), speakers=3, test_speakers=1, seconds=0.2, seed=1)
    assert run("audio extract moved --json", TINY).json["encoded"] == 28


@pytest.mark.slow
def test_bookkeeping_columns_are_scored_only_when_asked_for():
    features = toy_features()
    for index, row in enumerate(features.tables[0].rows):
        row.cells.update(id=str(7 * index), date=f"2026-03-0{1 + index % 3}", notes=["ok", "noisy"][index % 2])
        row.cells.update(when=f"0{index % 2}.03.2026", counter=str(index), annotatorID="ab"[index % 2])
        row.cells.update(class_id=str(index % 3))
    features.tables[0].columns[:] = row.cells
    results = audio.loso(features, audio.Design(pooling=audio.Pooling("mean-std")))
    assert list(results.metrics["targets"]) == ["kind", "amount", "class_id"]
    assert "bookkeeping, unless --target names them: id, date, notes, when, counter, annotatorID." in str(results.notes)
    assert list(audio.loso(features, audio.Design(targets=["date"])).metrics["targets"]) == ["date"]


def other_plate(path):
    plate(["tomato"], np.random.default_rng(1))[0].save(path, "PNG")


def at(stage, action):
    """A runtime that acts once, as a stage starts."""
    todo = [action]
    return Runtime(progress=lambda name, *_: name == stage and todo and todo.pop()())


@pytest.mark.weights
@pytest.mark.parametrize("stage", ["Reading files", "Outlining"])
@pytest.mark.parametrize(("action", "cause"), [(other_plate, "changed during the run"), (Path.unlink, "has gone")])
def test_a_photo_that_changes_or_vanishes_is_one_bad_file(study, empty_cache, stage, action, cause):
    model, twin = (
        vision.VisionModel.load(VISION_MODEL, overlap=0),
        shutil.copyfile(LUNCH, "study/p01/IMG_20260302_200000.png"),
    )
    expected = model.predict(LUNCH).foods
    diary = build_diary("study", vision_model=model, runtime=at(stage, lambda: action(LUNCH)))
    assert list(diary.failed) == ["p01/IMG_20260302_120000.png"]
    assert cause in diary.failed["p01/IMG_20260302_120000.png"]
    assert [meal["time"] for meal in diary.metrics["meals"]] == ["2026-03-02 20:00:00"]
    (photo,) = vision.predict(twin, "again", model).metrics["photos"].values()
    assert [food["probability"] for food in photo["foods"]] == pytest.approx([food.probability for food in expected])


@pytest.mark.weights
def test_a_photo_that_is_swapped_and_put_back_while_it_is_read_is_not_stored(study, empty_cache, monkeypatch):
    def swapped(path, least_side):
        whole = path.read_bytes()
        time.sleep(0.02)  # a file's clock is coarse
        other_plate(path)
        photo = load_photo(path)
        path.write_bytes(whole)
        return photo

    model = vision.VisionModel.load(VISION_MODEL, overlap=0)
    for module in (prediction, encoding):
        monkeypatch.setattr(module, "load_photo", swapped)
    assert "changed" in str(vision.predict("study", "out", model).failed)
    photos = hash_files({"lunch": LUNCH}, open_image, Runtime())
    assert "changed" in str(encoding.encode_photos(photos, model.encoders, Runtime()).failed)
    assert not contents(empty_cache)


@pytest.mark.weights
def test_a_clip_that_changes_is_not_stored(corpus):
    def swap():
        shutil.copyfile("a/audio/train_002.wav", "a/audio/train_001.wav")

    extraction = audio.extract("a", audio.FeatureSettings("whisper-tiny"), runtime=at("Checking what is stored", swap))
    assert list(extraction.failed) == ["audio/train_001.wav"]
    assert len(contents(extraction.sets[0].store.folder)) == 20


@pytest.fixture
def locked(monkeypatch):
    """Any folder called p02 refuses to be listed, as it would for any user but root."""

    def scandir(path, usual=os.scandir):
        if Path(str(path)).name == "p02":
            raise PermissionError(13, "Permission denied", path)
        return usual(path)

    monkeypatch.setattr(os, "scandir", scandir)


@pytest.mark.weights
def test_no_participant_vanishes(run, study, locked):
    for name in ("p02", "p04", "p05", "p06", "p01/more"):
        Path("study", name).mkdir()
    Path("study/p03").symlink_to("missing")
    zipfile.ZipFile("study/p04/photos.zip", "w").close()
    Path("study/p06/.IMG_1.HEIC.icloud").touch()
    Path("study/p01/more/day 2.tar.gz").touch()
    causes = {
        "p02": "cannot be read",
        "p03": "is a link to something that is missing",
        "p04/photos.zip": "is an archive",
        "p05": "holds no photo",
        "p06/.IMG_1.HEIC.icloud": "is still in iCloud",
        "p01/more/day 2.tar.gz": "is an archive",
    }
    said = run("diary study --out study/results/d", status=1).err
    for text in (said, Path("study/results/d/report.html").read_text()):
        assert [name for name, cause in causes.items() if not re.search(f"{name}.*{cause}", text)] == []
    assert "results" not in run("diary study --skip-bad --out d").err


@pytest.mark.parametrize(
    "command",
    [
        "audio extract --net whisper-tiny",
        "audio plot",
        "audio predict {}",
        "audio timeline {}",
        "vision predict",
        "vision inspect",
    ],
)
def test_every_command_names_a_folder_and_an_archive_that_it_cannot_read(run, study, locked, command, eat_model):
    Path("study/p02").mkdir()
    Path("study/more.zip").touch()
    shutil.copyfile(FIXTURES / "inputs/short.flac", "study/p01/short.flac")
    said = run(command.format(eat_model), "study", status=1).err
    assert "p02 cannot be read" in said
    assert "more.zip; cause: is an archive" in said


@pytest.mark.weights
def test_results_hold_no_absolute_path(run, study, corpus, tmp_path):
    Path("study/p01/IMG_20260302_150000.jpg").symlink_to(tmp_path / "missing.jpg")
    Path("a/audio/link.wav").symlink_to(tmp_path / "missing.wav")
    times = save_table(tmp_path / "times", [["participant", "offset"], ["p01", "1"]])
    table = tmp_path / "a/labels/synthetic_train.csv"
    run("diary", tmp_path / "study", "--no-photos --skip-bad --times", times)
    run("vision predict", tmp_path / "study", "--skip-bad")
    run("audio sweep", tmp_path / "a", TINY, "--skip-bad --labels", table, "--features", tmp_path / "features")
    run("audio loso", tmp_path / "features", "--labels", table)
    run("audio train", tmp_path / "features", "--labels", table, "--out results/model")
    run("audio predict", tmp_path / "results/model", tmp_path / "a", "--skip-bad --labels", table)
    build_diary("study", DiarySettings(times=str(times))).save("results/from-python")
    assert len(list(Path("results").iterdir())) == 7
    assert [path for path, data in contents("results").items() if tmp_path.name.encode() in data] == []


@pytest.mark.parametrize(
    ("folders", "bases"),
    [
        (["C:/data/a", "D:/more/b"], ["C:/data", "D:/more"]),
        (["C:/data/a", "c:/DATA/b/c"], ["C:/data", "C:/data"]),
        (["/home/ann/a", "/mnt/card"], ["/home/ann", "/mnt"]),
        (["E:/"], ["E:/"]),
    ],
)
def test_files_on_two_drives_are_named_from_their_own_folders(folders, bases):
    kind = PurePosixPath if folders[0].startswith("/") else PureWindowsPath
    assert common_bases(list(map(kind, folders))) == list(map(kind, bases))


@pytest.mark.weights
@pytest.mark.parametrize("cache", ["new", "empty", "shared"])
def test_the_cache_is_private_unless_it_is_shared(run, study, empty_cache, cache, request):
    request.addfinalizer(partial(os.umask, os.umask(0o022)))
    if cache != "new":
        empty_cache.mkdir()
        empty_cache.chmod(0o2775 if cache == "shared" else 0o755)
    run("vision predict study --overlap 0 --model", VISION_MODEL)
    paths = [*empty_cache.rglob("*"), *[empty_cache] * (cache == "new")]
    assert len(paths) >= 3
    assert {bool(path.stat().st_mode & 0o077) for path in paths} == {cache == "shared"}


@pytest.mark.weights
def test_a_finished_run_leaves_no_lock(run, study, tmp_path, monkeypatch):
    Path("temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temporary"))
    with claimed("d"):
        assert len(list(Path("temporary").glob("dietsense*"))) == 1
    run("diary study --out d")
    run("diary nowhere --out e", status=1)
    assert not list(Path("temporary").glob("dietsense*"))
