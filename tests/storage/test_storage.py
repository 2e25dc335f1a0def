"""The store, run folders, finding files, weights and the stored formats."""

import json
import os
import re
import shutil
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import torch

from dietsense import audio, vision
from dietsense.errors import InputError, UsageError, WeightsError
from dietsense.networks import weights
from dietsense.networks.inference import Forward
from dietsense.runtime import Runtime
from dietsense.storage.files import find_files, safe_stems
from dietsense.storage.runs import new_folder, run_folder
from dietsense.storage.store import Store
from tests.helpers import DIETSENSE

FIXTURES = Path(__file__).parents[1] / "fixtures"


def test_no_damaged_entry_is_read(tmp_path):
    store, bag, random = (Store(tmp_path), np.arange(60, dtype=np.float32).reshape(6, 10), np.random.default_rng(0))
    store.put("key", bag)
    whole = store.path("key").read_bytes()
    np.testing.assert_array_equal(store.get("key"), bag)
    for place in random.integers(len(whole), size=100):
        for damaged in (whole[:place], whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :]):
            store.path("key").write_bytes(damaged)
            assert not store.has("key")
    with pytest.raises(InputError, match="damaged"):
        store.get("key")


def test_a_stored_file_has_the_permissions_of_any_other(tmp_path):
    Store(tmp_path).put("key", np.zeros(1))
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
    Path("model/.dietsense").unlink()
    write("model", ["model.json", "run.json", "new"], force=True)
    assert Path("model/new").is_file()


def test_two_commands_cannot_write_one_run():
    def another_command():
        with new_folder(Path("out")) as folder:
            return folder

    with new_folder(Path("out")) as first, ThreadPoolExecutor() as other:
        assert (first, other.submit(another_command).result()) == (Path("out"), Path("out-2"))
        with pytest.raises(UsageError, match="Another command"):
            other.submit(write, "out", ["a"]).result()
        write("out", ["a"])


def test_finding_files_skips_clutter_and_results():
    for name in ("in/é 1/x.PNG", "in/b/x.png", "in/b/._x.png", "in/.DS_Store", "in/Thumbs.db", "in/__MACOSX/y.png"):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).touch()
    Path("in/b/loop").symlink_to(Path("in").absolute())
    write("in/results", ["overlay.png"])
    assert list(find_files("in", {".png"}, "photos")) == ["b/x.png", "é 1/x.PNG"]


def test_stems_are_distinct_and_stay_inside():
    stems = safe_stems(["../../x.jpg", "a/b.jpg", "a_b.jpg", "A/B.png", "<script>.jpg", "...jpg"]).values()
    assert len({stem.casefold() for stem in stems}) == 6
    assert all(stem and Path(stem).name == stem and not stem.startswith(".") for stem in stems)


def test_a_failed_download_names_the_ways_out(tmp_path, monkeypatch):
    monkeypatch.setenv("TORCH_HOME", str(tmp_path))
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        source = weights.Source(f"http://127.0.0.1:{closed.getsockname()[1]}/alexnet.pth")
        with pytest.raises(WeightsError, match=r"--weights FILE.*vgg16"):
            weights.fetch("alexnet", None, source=source)


def test_a_failed_hub_download_names_the_ways_out(tmp_path):
    Path("a.wav").touch()
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        hub = {"HF_ENDPOINT": f"http://127.0.0.1:{closed.getsockname()[1]}", "HF_HUB_CACHE": str(tmp_path / "hub")}
        done = subprocess.run([*DIETSENSE, "audio", "extract"], env=os.environ | hub, capture_output=True, text=True)
    assert done.returncode == 1
    assert re.search(r"^Error: .*--weights FILE.*whisper-base", done.stderr, re.MULTILINE)


def test_a_download_is_checked_and_then_works_offline(tmp_path, monkeypatch):
    monkeypatch.setenv("TORCH_HOME", str(tmp_path))
    (tmp_path / "w.pth").write_bytes(b"abc")
    with pytest.raises(WeightsError):
        weights.fetch("net", None, source=weights.Source((tmp_path / "w.pth").as_uri(), sha256="00000000"))
    source = weights.Source((tmp_path / "w.pth").as_uri(), sha256="ba7816bf")
    first = weights.fetch("net", None, source=source)
    (tmp_path / "w.pth").unlink()
    assert weights.fetch("net", None, source=source) == first


def test_weights_of_another_network_are_refused(alexnet_weights):
    with pytest.raises(WeightsError, match="not vgg16 weights"):
        audio.encode(np.zeros(100), 16000, audio.FeatureSettings(), runtime=Runtime(weights=alexnet_weights))


def test_half_precision_is_used_only_where_it_agrees():
    def decide(matrix, batch):
        forward = Forward(lambda rows: rows @ matrix, torch.device("cpu"))
        forward.half = None  # as on CUDA
        return forward, forward(batch)

    generator = torch.Generator().manual_seed(0)
    matrix, batch = torch.randn(8, 8, generator=generator), torch.randn(4, 8, generator=generator)
    forward, _ = decide(matrix, batch)
    assert forward.half
    torch.testing.assert_close(forward(1e6 * batch), 1e6 * batch @ matrix)
    forward, output = decide(matrix - matrix.mean(dim=0), 1e4 + batch)
    assert not forward.half
    assert output.isfinite().all()


@pytest.mark.parametrize("version", sorted(FIXTURES.glob("format-*")), ids=lambda path: path.name)
def test_every_stored_format_opens_whole(version):
    expected = json.loads((version / "expected.json").read_text())
    features = audio.FeatureSet.load(version / "features")
    assert (
        audio.loso(features, audio.Design(pooling=audio.Pooling("mean-std"))).metrics["targets"]["kind"]["uar"]
        == expected["uar"]
    )
    decisions = audio.AudioModel.load(version / "audio-model").decisions([features.bags(features.clips)])
    np.testing.assert_allclose(decisions, expected["decisions"], atol=1e-5)
    for name, shape in (("paper-model", (64, 512)), ("dinov2-model", (785, 384))):
        reading = vision.VisionModel.load(version / name).read(
            np.random.RandomState(0).standard_normal(shape).astype(np.float16)
        )
        np.testing.assert_allclose(reading.maps.mean(dim=(1, 2)), expected[name], atol=1e-3)


def test_a_newer_or_damaged_model_is_refused(eat_model):
    folder = Path(shutil.copytree(eat_model, "model"))
    with pytest.raises(InputError, match="for audio, not for vision"):
        vision.VisionModel.load(folder)
    (folder / "model.safetensors").write_bytes((folder / "model.safetensors").read_bytes()[:-9])
    with pytest.raises(InputError, match="damaged"):
        audio.AudioModel.load(folder)
    (folder / "model.json").write_text('{"format_version": 99}')
    with pytest.raises(InputError, match="Upgrade"):
        audio.AudioModel.load(folder)
