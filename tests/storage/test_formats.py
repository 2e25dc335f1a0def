"""What earlier releases stored opens whole, and gives the answers that they gave.

`expected.json` is from 0.1.0, and each `answers.json` from the code that wrote its folder. None is ever made again.
"""

import copy
import hashlib
import itertools
import json
import re
import shutil
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
import soundfile

from dietsense import audio, vision
from dietsense.audio.recordings.detection import weigh
from dietsense.audio.recordings.episodes import find_episodes
from dietsense.audio.recordings.scanning import scan_with_model
from dietsense.demo.sounds import sound
from dietsense.errors import InputError
from dietsense.networks.weights import fetch
from dietsense.runtime import DEFAULT_RUNTIME, Runtime
from dietsense.vision.data.foodseg import resized
from dietsense.vision.model import BUNDLED
from tests.helpers import lowest_cosine

FIXTURES = Path(__file__).parents[1] / "fixtures"
ONE = FIXTURES / "format-1"
EXPECTED, ANSWERS = (json.loads((ONE / name).read_text()) for name in ("expected.json", "answers.json"))
LOADERS = {
    "features": audio.FeatureSet.load,
    "whisper-model": audio.AudioModel.load,
    "audio-model": audio.AudioModel.load,
    "grouped-model": vision.VisionModel.load,
    "paper-model": vision.VisionModel.load,
}


def tuned_model():
    """The stored file is 85 MB, so the fixture has only what differs from the pretrained weights."""
    folder = Path(shutil.copytree(ONE / "tuned-model", "tuned"))
    pretrained = safetensors.numpy.load_file(fetch("resnet34", None).path)
    arrays = {f"backbone.{name}": array for name, array in pretrained.items() if not name.startswith("fc.")}
    arrays |= safetensors.numpy.load_file(folder / "changes.safetensors")
    safetensors.numpy.save_file(arrays, folder / "model.safetensors")
    assert hashlib.sha256((folder / "model.safetensors").read_bytes()).hexdigest() == ANSWERS["tuned-sha256"]
    return folder


def test_features_and_a_codebook_model():
    features = audio.FeatureSet.load(ONE / "features")
    scores = audio.loso(features, audio.Design(pooling=audio.Pooling("mean-std"))).metrics
    assert scores["targets"]["kind"]["uar"] == EXPECTED["uar"]
    model = audio.AudioModel.load(ONE / "audio-model")
    np.testing.assert_allclose(model.decisions([features.bags(features.clips)]), EXPECTED["decisions"], atol=1e-5)
    assert model.piece_seconds is None


@pytest.mark.weights
def test_a_whisper_model_loops_and_cuts_clips_as_it_did():
    model, features = audio.AudioModel.load(ONE / "whisper-model"), audio.FeatureSet.load(ONE / "whisper-features")
    assert model.piece_seconds == 1
    for name, expected in ANSWERS["whisper-model"].items():
        probabilities = model.predict(*soundfile.read(FIXTURES / "inputs" / f"{name}.flac")).probabilities
        assert probabilities == pytest.approx(expected, abs=2e-3)
    for clip, expected in ANSWERS["whisper-features"].items():
        np.testing.assert_allclose(model.decisions([features.bags([clip])])[0], expected, atol=1e-4)


@pytest.mark.weights
def test_a_model_of_format_2_predicts_what_it_did_and_leaves_eating_to_the_detector():
    model = audio.AudioModel.load(FIXTURES / "format-2/whisper-model")
    answers = json.loads((FIXTURES / "format-2/answers.json").read_text())
    for name, expected in answers["clips"].items():
        probabilities = model.predict(*soundfile.read(FIXTURES / "inputs" / f"{name}.flac")).probabilities
        assert probabilities == pytest.approx(expected, abs=2e-3)
    random = np.random.default_rng(3)
    parts = [np.zeros(6 * 16000), sound("Crisp", 8, 1, random), sound("No_Food", 6.3, 1, random)]
    soundfile.write("r.wav", np.concatenate(parts), 16000)
    scan = scan_with_model(model, Path("r.wav"), DEFAULT_RUNTIME)
    (alone,) = find_episodes(weigh(scan, model.classes, ["No_Food"], None))
    (expected,) = answers["episodes"]
    for name in ("start", "end", "label", "confidence"):
        assert getattr(alone, name) == pytest.approx(expected[name], abs=2e-3)
    # The detector does not take this synthetic crunch for eating.
    assert audio.timeline(model, "r.wav").metrics["episodes"] == audio.timeline("r.wav").metrics["episodes"] == []


@pytest.mark.weights
@pytest.mark.parametrize("precision", ["auto", "fp32"])
def test_an_int8_model_of_format_3_predicts_what_it_did(precision):
    """Its features came from the int8 layers of 0.5.0, which round in their episode way."""
    model = audio.AudioModel.load(FIXTURES / "format-3/int8-model")
    for name, expected in json.loads((FIXTURES / "format-3/answers.json").read_text())["clips"].items():
        samples, rate = soundfile.read(FIXTURES / "inputs" / f"{name}.flac")
        probabilities = model.predict(samples, rate, runtime=Runtime(precision=precision)).probabilities
        assert probabilities == pytest.approx(expected, abs=0.02)


@pytest.mark.weights
def test_an_int8_set_of_the_same_release_keeps_its_clips_and_takes_more():
    earlier = audio.FeatureSet.load(shutil.copytree(FIXTURES / "format-3/int8-features", "features/whisper-tiny"))
    stored = earlier.frames("short.flac")
    extraction = audio.extract(FIXTURES / "inputs", audio.FeatureSettings("whisper-tiny"))
    (features,) = extraction.sets
    assert (extraction.encoded, len(features.clips), features.settings) == (2, 3, earlier.settings)
    np.testing.assert_array_equal(features.frames("short.flac"), stored)
    again = audio.encode(*soundfile.read(FIXTURES / "inputs/short.flac"), features.settings)
    assert lowest_cosine(*audio.MeanAndDeviation().transform([stored, again])) > 0.999  # each is within 0.9995 of fp32


@pytest.mark.parametrize(("name", "value"), [("reach", [1.0]), ("background", ["Soup"]), ("reach", [0] * 7)])
def test_an_audio_model_whose_fields_do_not_fit_is_refused(name, value, eat_model):
    path = Path(shutil.copytree(eat_model, "audio-model"), "model.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | {name: value}))
    with pytest.raises(InputError, match=f"`{name}"):
        audio.AudioModel.load("audio-model")


@pytest.mark.weights
@pytest.mark.parametrize("name", ["paper-model", "dinov2-model", "grouped-model", "tuned-model"])
def test_vision_models_class_by_class(name):
    folder = tuned_model() if name == "tuned-model" else ONE / name
    model = vision.VisionModel.load(folder, overlap=0 if name == "paper-model" else None)
    predict, expected = partial(replace(model, threshold=0).predict, FIXTURES / "inputs/plate.png"), ANSWERS[name]
    assert predict().probabilities == pytest.approx(expected["probabilities"], abs=0.02)
    outline = predict(runtime=Runtime(precision="fp32"))
    assert outline.probabilities == pytest.approx(expected["probabilities"], abs=1e-3)
    assert {food.name: food.share for food in outline.foods} == pytest.approx(expected["shares"], abs=2e-3)
    assert (resized(outline.mask, 24) == expected["mask"]).mean() > 0.995


@pytest.mark.parametrize(("name", "shape"), [("paper-model", (64, 512)), ("dinov2-model", (785, 384))])
def test_the_maps_of_the_first_release(name, shape):
    bag = np.random.RandomState(0).standard_normal(shape).astype(np.float16)
    maps = vision.VisionModel.load(ONE / name).read([{"bag": bag}]).maps
    np.testing.assert_allclose(maps.mean(dim=(1, 2)), EXPECTED[name], atol=1e-3)


def test_a_paper_model_of_version_2_keeps_its_maps():
    """Release 0.5.0 saved the model of version 1 again, which changed only its record."""
    folder = shutil.copytree(FIXTURES / "format-2/paper-model", "paper-model")
    shutil.copy(ONE / "paper-model/model.safetensors", folder)
    model = vision.VisionModel.load(folder)
    assert (model.settings.patch, model.settings.heat_threshold, model.settings.encoder.overlap) == (64, 0.3, 0.875)
    maps = model.read([{"bag": np.random.RandomState(0).standard_normal((64, 512)).astype(np.float16)}]).maps
    np.testing.assert_allclose(maps.mean(dim=(1, 2)), EXPECTED["paper-model"], atol=1e-3)


@pytest.mark.parametrize("name", [name for name in LOADERS if name != "features"])
def test_a_migration_rewrites_nothing_and_saves_as_the_current_version(name):
    before = (ONE / name / "model.json").read_bytes()
    model = LOADERS[name](ONE / name)
    model.save("again")
    assert (ONE / name / "model.json").read_bytes() == before
    assert (
        json.loads(Path("again/model.json").read_text())["format_version"]
        == {"audio": 4, "vision": 3}[model.FORMAT.kind]
    )
    assert LOADERS[name]("again").fingerprint() == model.fingerprint()


def test_folders_of_features_keep_their_names():
    names = [audio.FeatureSettings(window=1), audio.FeatureSettings("alexnet", bands=64, mel="slaney")]
    assert [settings.name for settings in names] == ["vgg16-fc6-viridis-c2350d", "alexnet-fc6-viridis-fee6da"]
    audio.FeatureSet(names[0], folder=Path("set")).save()
    assert audio.FeatureSet.load("set").name == names[0].name


def places(value, path=()):
    """The path of every field in some JSON, through each list's first item."""
    keys = []
    if isinstance(value, dict):
        keys = list(value)
    elif isinstance(value, list) and value:
        keys = [0]
    for key in keys:
        if key not in ("finished", "versions", "kind"):
            if isinstance(key, str):
                yield (*path, key)
            if key not in ("clips", "recipe", "positives"):
                yield from places(value[key], (*path, key))


@pytest.mark.parametrize("name", LOADERS)
def test_any_lost_or_mistyped_field_is_named_in_one_line(name):
    if name == "features":
        path = Path(shutil.copytree(ONE / name, "stored"), "features.json")
    else:
        LOADERS[name](ONE / name).save("stored")
        path = Path("stored/model.json")
    whole = json.loads(path.read_text())
    for (*parents, key), lost in itertools.product(places(whole), (True, False)):
        damaged = parent = copy.deepcopy(whole)
        for step in parents:
            parent = parent[step]
        if lost:
            del parent[key]
        else:
            parent[key] = [[]]
        path.write_text(json.dumps(damaged))
        with pytest.raises(InputError, match=rf"^\S*{path.name} [^\n]*{key}[^\n]*$"):
            LOADERS[name]("stored")


@pytest.mark.parametrize("threshold", ["0.5", 50, None])
def test_a_bad_threshold(run, threshold):
    path = Path(shutil.copytree(BUNDLED, "vision-model"), "model.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | {"threshold": threshold}))
    said = run("vision predict", FIXTURES / "inputs/plate.png", "--model vision-model", status=1).err
    assert re.fullmatch(r"Error: vision-model.model.json .*`threshold`.* a number from 0 to 1\..*\n", said)


@pytest.mark.parametrize(
    ("name", "other_name"),
    [("whisper-model", "audio-model"), ("grouped-model", "dinov2-model"), ("paper-model", "grouped-model")],
)
def test_the_arrays_of_another_model_are_refused(name, other_name):
    shutil.copyfile(
        ONE / other_name / "model.safetensors", Path(shutil.copytree(ONE / name, "mixed"), "model.safetensors")
    )
    with pytest.raises(InputError, match=r"does not fit model\.safetensors"):
        LOADERS[name]("mixed")


def test_a_newer_or_damaged_model_is_refused():
    folder = Path(shutil.copytree(ONE / "whisper-model", "model"))
    with pytest.raises(InputError, match="for audio, not for vision"):
        vision.VisionModel.load(folder)
    (folder / "model.safetensors").write_bytes((folder / "model.safetensors").read_bytes()[:-9])
    with pytest.raises(InputError, match="damaged"):
        audio.AudioModel.load(folder)
    (folder / "model.json").write_text('{"format_version": 99}')
    with pytest.raises(InputError, match="Upgrade"):
        audio.AudioModel.load(folder)
