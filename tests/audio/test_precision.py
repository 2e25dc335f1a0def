"""Stored features and models keep their precision, and fp32 is fp32."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

from dietsense import audio
from dietsense.audio.decoding import load_clip
from dietsense.audio.encoders.encoders import network_of
from dietsense.audio.encoders.pruning import pruned_weights, put_weights
from dietsense.errors import InputError, UsageError
from dietsense.networks import backends, openvino_engine
from dietsense.networks.network import OPENVINO_INT8, REFERENCE
from dietsense.networks.trials import Builder, relative_error
from dietsense.runtime import Runtime
from tests.helpers import lowest_cosine

CPU, EXACT = Runtime("cpu"), Runtime("cpu", precision="fp32")


@pytest.fixture
def pretend(monkeypatch):
    """Choose as a CPU would on which that precision is the fastest."""
    candidates = backends.candidates

    def fastest_in(winner):
        def offered(network, runtime, precision):
            return candidates(network, runtime, winner if precision == "auto" else precision)

        monkeypatch.setattr(backends, "candidates", offered)

    return fastest_in


def test_the_default_keeps_its_folders_name():
    for options, name in (({}, "vgg16-fc6-viridis"), ({"hop": 0.1}, "vgg16-fc6-viridis-6d5301")):
        assert {audio.FeatureSettings(precision=precision, **options).name for precision in ("auto", "fp32")} == {name}
    assert audio.FeatureSettings(precision="int8").name == "vgg16-fc6-viridis-int8"


@pytest.mark.weights
@pytest.mark.parametrize(("began", "later"), [("int8", "fp32"), ("fp32", "int8")])
def test_a_set_goes_on_in_the_precision_that_it_began_with(pretend, eat, began, later):
    Path("clips").mkdir()
    for number, winner in enumerate((began, later), start=1):
        pretend(winner)
        shutil.copy(eat / f"audio/train_00{number}.wav", "clips")
        (features,) = audio.extract("clips", audio.FeatureSettings("whisper-tiny"), runtime=CPU).sets
    assert (features.name, features.folder.name, features.settings.precision) == ("whisper-tiny", "whisper-tiny", began)
    assert features.engines()["whisper-tiny"]["precision"] == began
    (named,) = audio.extract("clips", audio.FeatureSettings("whisper-tiny", precision=began), out="o", runtime=CPU).sets
    np.testing.assert_array_equal(features.frames("train_002.wav"), named.frames("train_002.wav"))
    assert audio.FeatureSet.load("features").name == "whisper-tiny"


@pytest.mark.weights
def test_a_new_set_is_refused_floats_that_the_machine_lacks(eat, monkeypatch):
    monkeypatch.setattr(openvino_engine, "has_floats", lambda floats: False)
    with pytest.raises(UsageError, match="cannot run in fp16"):
        audio.extract(eat, audio.FeatureSettings("whisper-tiny", precision="fp16"), runtime=CPU)


@pytest.mark.weights
def test_fp32_is_never_answered_with_int8(pretend, eat):
    pretend("int8")
    clip = eat / "audio/train_001.wav"
    audio.extract(clip, audio.FeatureSettings("whisper-tiny"), runtime=CPU)
    with pytest.raises(InputError, match=r"other precision \(they are in int8\)"):
        audio.extract(clip, audio.FeatureSettings("whisper-tiny", precision="fp32"), runtime=CPU)


@pytest.mark.weights
@pytest.mark.parametrize("net", ["whisper-tiny", "alexnet"])
def test_an_int8_model_keeps_to_int8_on_another_kind_of_cpu_unless_fp32_is_asked_for(
    pretend, eat, net, alexnet_weights, empty_cache
):
    pretend("int8")
    weights = alexnet_weights if net == "alexnet" else None
    features = audio.extract(eat, audio.FeatureSettings(net), runtime=Runtime("cpu", weights)).sets
    model = audio.train(features, audio.Design(targets=["food_type"]), runtime=Runtime("cpu", weights))[0]
    assert model.features[0].precision == "int8"
    pretend("fp32")
    predictions = []
    for asked, expected in (("auto", "int8"), ("fp32", "fp32")):
        runtime = Runtime("cpu", weights, precision=asked)
        results = audio.predict(model, sorted(eat.glob("audio/test_*"))[:7], runtime=runtime)
        assert results.engines[net]["precision"] == expected
        predictions.append([row["prediction"] for row in results.metrics["predictions"]])
    assert predictions[0] == predictions[1]
    assert len(set(predictions[0])) > 4


@pytest.mark.weights
def test_the_detector_follows_the_runs_precision_and_keeps_each_in_its_own_cache(pretend, run, eat):
    pretend("int8")
    for precision, expected in (("auto", "int8"), ("fp32", "fp32")):
        run("audio timeline", eat / "audio/train_001.wav", f"--device cpu --precision {precision} --out {precision}")
        assert json.loads(Path(precision, "run.json").read_text())["engines"]["detector"]["precision"] == expected


@pytest.mark.weights
def test_whisper_in_int8_agrees_on_real_speech(shared):
    """bf16 adds an error of its own, which in a few clips moves one frame's huge activation."""
    network = network_of(audio.FeatureSettings("whisper-base"), CPU)
    clips = [load_clip(path, 16000) for path in sorted((shared / "data/emodb4/audio").iterdir())[::60]]

    def pooled(forward):
        return audio.MeanAndDeviation().transform([network.encode(clip, [], forward)[0] for clip in clips])

    builder = Builder(network)
    exact, rough = (pooled(builder.build(backend)) for backend in (REFERENCE, OPENVINO_INT8))
    assert lowest_cosine(exact, rough) > 0.9995
    assert not np.array_equal(exact, rough)
    default = pooled(backends.load(network, CPU, "auto"))
    assert np.median(list(map(lowest_cosine, exact, default))) > 0.9999
    assert lowest_cosine(exact, default) > 0.998


@pytest.mark.weights
def test_vgg16_by_default_agrees_on_real_sounds(shared):
    files = (
        sorted(shared.glob("data/everyday-sounds/*/*.ogg"))[::140]
        + sorted(shared.glob("data/eating-sounds/*/*.*"))[::20]
    )
    sounds = np.concatenate([load_clip(file, 16000)[8000:10560] for file in files])
    exact, default = (audio.encode(sounds, 16000, audio.FeatureSettings(), runtime=runtime) for runtime in (EXACT, CPU))
    assert lowest_cosine(exact, default) > 0.99
    assert relative_error(default, exact) < network_of(audio.FeatureSettings(), CPU).TOLERANCE


def test_pruning_drops_silent_and_repeated_channels_and_changes_no_output():
    def network():
        torch.manual_seed(0)
        first, second = nn.Conv2d(3, 48, 3), nn.Conv2d(48, 5, 3)
        first.weight.data[16:32], first.bias.data[16:32] = 2 * first.weight[:16], 2 * first.bias[:16]
        first.bias.data[32:] = -100
        return nn.Sequential(first, nn.ReLU(), second).requires_grad_(False)

    calibration, pixels = np.random.default_rng(0).normal(size=(2, 4, 3, 12, 12)).astype(np.float32)
    pruned = network()
    put_weights(pruned, pruned_weights(network(), calibration))
    assert len(pruned[0].weight) == 16
    torch.testing.assert_close(pruned(torch.from_numpy(pixels)), network()(torch.from_numpy(pixels)), atol=1e-4, rtol=0)


@pytest.mark.weights
def test_an_int8_set_runs_on_the_cpu_beside_a_gpu(monkeypatch):
    monkeypatch.setattr(Runtime, "devices", lambda runtime: ["cuda"])
    network = network_of(audio.FeatureSettings(), CPU)
    assert backends.candidates(network, Runtime("cuda"), "int8") == [OPENVINO_INT8]
    assert {backend.floats for backend in backends.candidates(network, Runtime("cuda"), "fp32")} == {REFERENCE.floats}
