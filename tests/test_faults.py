"""Kills, a full disk, damaged files, two commands at once, and inputs past the limits."""

import json
import os
import random
import signal
import struct
import subprocess
import sys
import time
import zlib
from collections import Counter
from pathlib import Path

import pytest

from dietsense import audio
from dietsense.audio.features import peers
from dietsense.demo.sounds import write_eat_corpus
from dietsense.demo.study import MEALS, write_study
from dietsense.runtime import Runtime
from dietsense.storage.store import read_arrays
from dietsense.vision.training import examples, training
from tests.helpers import DIETSENSE, save_table, toy_features

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's signals and limits")

#: Each command, and the files whose appearance shows that it is part-way.
JOBS = {
    "extract": ("audio extract {corpus} --net whisper-tiny", "features/*/bags*/*.safetensors"),
    "sweep": (
        "audio sweep {corpus} --net whisper-tiny --pooling random --words 9 --words 20 --words 30",
        "features/.sweep/*/*.safetensors",
    ),
    "train": ("vision train {plates} --epochs 2 --out model", ".cache/checkpoints/*/*.safetensors"),
    "diary": ("diary {study} --audio-model {model} --out diary", ".cache/[pr]*/*/*.safetensors"),  # photos, recordings
}


@pytest.fixture(scope="module")
def inputs(tmp_path_factory, plates, eat_model):
    root = tmp_path_factory.mktemp("inputs")
    corpus = write_eat_corpus(root / "eat", speakers=3, test_speakers=0)
    return {
        "corpus": corpus,
        "plates": plates,
        "study": write_study(root / "study", meals=MEALS[:4]),
        "model": eat_model,
    }


def words(job, inputs, out=True):
    line = JOBS[job][0] if out else JOBS[job][0].partition(" --out")[0]
    return [word.format(**inputs) for word in line.split()] + ["--json", "--quiet"]


def outcome(run, job, inputs):
    """What a finished command leaves, in a form to compare."""
    result = run(*map(Path, words(job, inputs))).json
    if job == "extract":
        return {path.name: path.read_bytes() for path in Path().glob(JOBS[job][1])}
    return (result, Path("model/model.safetensors").read_bytes()) if job == "train" else result


@pytest.fixture(scope="module")
def clean_outcomes():
    return {}


@pytest.fixture
def clean(job, run, inputs, clean_outcomes, tmp_path_factory, monkeypatch, request, new_cache):
    """The outcome of an undisturbed run. The test itself then gets an empty cache."""
    if job not in clean_outcomes:
        with monkeypatch.context() as patch:
            patch.chdir(tmp_path_factory.mktemp("clean"))
            clean_outcomes[job] = outcome(run, job, inputs)
    usual = Path(os.environ["DIETSENSE_CACHE"])
    cache = request.getfixturevalue("empty_cache")
    new_cache(cache)
    if job == "train":  # encoding photos is the diary's case
        (cache / "photos").symlink_to(usual / "photos")
    return clean_outcomes[job]


def epochs_left(checkpoint):
    """With `--epochs 2`, one phase has two epochs and each other has one."""
    return 1 + ("which food" in checkpoint.name) - len(read_arrays(checkpoint)["losses"])


def stored(job):
    return {path: path.stat().st_mtime_ns for path in Path().glob(JOBS[job][1])}


@pytest.mark.parametrize("job", JOBS)
def test_a_kill_and_a_truncated_file_lose_nothing(job, clean, run, inputs, monkeypatch):
    moment = random.Random(job)
    wanted = moment.randint(2, 2 if job == "sweep" else 5)
    with subprocess.Popen([*DIETSENSE, *words(job, inputs)], stdout=subprocess.DEVNULL) as process:
        while len(stored(job)) < wanted and process.poll() is None:
            time.sleep(0.005)
        time.sleep(moment.uniform(0, 0.03))
        process.kill()
    assert process.returncode == -9
    assert not Path("model").exists() and not Path("diary").exists() and not Path("results").exists()
    finished = stored(job)
    damaged = max(finished, key=finished.get)
    del finished[damaged]
    to_do = {path: epochs_left(path) if job == "train" else 0 for path in finished}
    os.truncate(damaged, damaged.stat().st_size // 2)
    if job == "extract":
        assert "did not finish" in run("audio loso", status=1).err
    written = []
    monkeypatch.setattr(Path, "replace", lambda *paths, rename=Path.replace: written.append(paths[1]) or rename(*paths))
    assert outcome(run, job, inputs) == clean
    again = Counter(path.relative_to(Path.cwd()) for path in written if path.is_relative_to(Path.cwd()))
    assert again[damaged]
    # A checkpoint is written once an epoch, and must not be written for the epochs that it already had.
    assert {path: again[path] for path in finished} == to_do


@pytest.mark.parametrize("job", JOBS)
def test_a_full_disk_loses_nothing(job, clean, run, inputs, monkeypatch):
    import resource

    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    rename = Path.replace

    def rename_until_full(source, target):
        """From the second stored file on, the kernel cuts every write short."""
        rename(source, target)
        if len(stored(job)) >= 2:
            resource.setrlimit(resource.RLIMIT_FSIZE, (100, usual[1]))

    try:
        with monkeypatch.context() as patch:
            patch.setattr(Path, "replace", rename_until_full)
            said = run(*map(Path, words(job, inputs)), status=1).err
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
    assert "File too large" in said
    assert 2 <= len(stored(job)) <= 1 + (3 if job == "extract" else 2)  # so many files are encoded at a time
    assert not list(Path().rglob("*.partial"))
    assert outcome(run, job, inputs) == clean


@pytest.mark.parametrize("job", JOBS)
def test_two_commands_share_one_store(job, clean, run, inputs):
    line = [*DIETSENSE, *words(job, inputs, out=False)]
    environment = os.environ | {"OMP_WAIT_POLICY": "passive"}
    both = [subprocess.Popen(line, stdout=subprocess.PIPE, env=environment) for _ in range(2)]
    printed = [json.loads(process.communicate()[0]) for process in both]
    assert [process.returncode for process in both] == [0, 0]
    if job == "extract":
        assert [record["sets"][0]["clips"] for record in printed] == [21, 21]
        assert run(*map(Path, words(job, inputs))).json["encoded"] == 0
        assert outcome(run, job, inputs) == clean
    else:
        assert printed == [clean[0] if job == "train" else clean] * 2
        assert len(list(Path().glob("results/*/report.html"))) == 2


@pytest.mark.parametrize("job", ["extract"])
def test_ctrl_c_is_quiet_and_loses_nothing(job, clean, run, inputs):
    with subprocess.Popen(
        [*DIETSENSE, *words(job, inputs)],
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        while not stored(job) and process.poll() is None:
            time.sleep(0.005)
        process.send_signal(signal.SIGINT)
        assert process.communicate()[1].startswith(b"Stopped. Finished work is kept")
    assert process.returncode == 130
    finished = stored(job)
    assert outcome(run, job, inputs) == clean
    assert finished.items() <= stored(job).items()


def test_a_stopped_loso_goes_on_from_its_finished_folds(monkeypatch):
    monkeypatch.setattr(
        "dietsense.audio.training.cross_validation._MOST_THREADS", 1
    )  # more would finish folds before the stop
    totals = []

    def stop_once(stage, done, total):
        if not stage.startswith("Folds"):
            return
        if not done:
            totals.append(total)
        if done == 3 and len(totals) == 1:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        audio.loso(toy_features(), runtime=Runtime(progress=stop_once))
    resumed, afresh = (audio.loso(toy_features(), runtime=Runtime(progress=stop_once)) for _ in range(2))
    assert totals == [5, 2, 5]
    assert (resumed.metrics, resumed.tables) == (afresh.metrics, afresh.tables)


def test_the_cache_shows_its_size_and_clears_only_its_own(run, empty_cache, inputs):
    run("audio predict", inputs["model"], inputs["corpus"] / "audio/train_001.wav")
    (empty_cache / "photos").mkdir()
    (empty_cache / "photos/holiday.jpg").write_bytes(b"mine")
    assert run("cache --json").json["bytes"]["clips"] > 50 * 1920 * 2
    run("cache clear")
    assert sum(run("cache --json").json["bytes"].values()) == 0
    assert [path.name for path in empty_cache.rglob("*.*")] == ["holiday.jpg"]


def test_inputs_past_the_limits_are_refused_under_a_memory_cap(eat_model):
    import resource

    for name, hours in (("long.wav", 49), ("clip.wav", 2)):
        size = hours * 3600 * 8000
        Path(name).write_bytes(
            struct.pack("<4sI8sIHHIIHH4sI", b"RIFF", size + 36, b"WAVEfmt ", 16, 1, 1, 8000, 8000, 1, 8, b"data", size)
        )
        os.truncate(name, size + 44)
    header = b"IHDR" + struct.pack(">IIBBBBB", 15_000, 14_000, 8, 2, 0, 0, 0)
    Path("big.png").write_bytes(
        b"\x89PNG\r\n\x1a\n\0\0\0\r" + header + struct.pack(">I", zlib.crc32(header)) + b"\0\0\0\0IDAT"
    )
    Path("study").mkdir()
    for name in ("long.wav", "big.png"):
        Path("study", name).symlink_to(Path(name).absolute())
    with Path("huge.csv").open("wb") as file:
        file.truncate(5 * 10**9)
    Path("many").mkdir()
    for number in range(12_001):
        Path("many", f"{number}.wav").touch()
    save_table("many/labels", [["file", "speaker", "kind"], *([n, n % 3, n % 2] for n in range(12_001))])
    refusals = {
        f"audio timeline {eat_model} long.wav": "48 h",
        f"audio predict {eat_model} clip.wav": "1 h",
        "audio extract clip.wav --net whisper-tiny": "1 h",
        "audio plot clip.wav": "1 h",
        "audio sweep many --net whisper-tiny": "12,000",
        "audio sweep many --labels huge.csv": "50 MB",
        "vision predict big.png": "200 megapixels",
        "diary study": "200 megapixels",
    }
    script = f"""
import contextlib, io
from dietsense.cli.main import main
for line, limit in {refusals}.items():
    with contextlib.redirect_stderr(io.StringIO()) as said:
        try:
            main(line.split())
        except SystemExit as stop:
            print(stop.code, f"limit of {{limit}}" in said.getvalue())
"""
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (4 * 10**9,) * 2),
    )  # fmt: skip
    assert [line for line in done.stdout.splitlines() if line[0].isdigit()] == ["1 True"] * len(refusals)


def test_the_limits_on_training_photos_and_imported_values(run, plates, monkeypatch):
    monkeypatch.setattr(examples, "MAX_PHOTOS", 17)
    assert "18 training photos; training takes 1 to 17" in run("vision train", plates, status=1).err
    monkeypatch.setattr(training, "MAX_TAUGHT", 17)
    assert "limit of 17 photos for --extend" in run("vision train --extend", plates, status=1).err
    monkeypatch.setattr(peers, "MAX_VALUES", 3)
    save_table("frames", [["name", "x", "y"], ["a", 1, 2], ["b", 3, 4]])
    assert "limit of 3 values" in run("audio loso frames.csv", status=1).err
