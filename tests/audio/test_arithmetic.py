"""Which arithmetic the default takes on each kind of CPU, and that stored work keeps its own."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

from dietsense import audio
from dietsense.audio.encoders import encoders, trunk_int8
from dietsense.errors import InputError
from dietsense.networks import int8, transformer
from dietsense.networks.inference import lowest_cosine
from dietsense.runtime import Runtime

CPU = Runtime("cpu")


@pytest.fixture
def pretend(monkeypatch):
    """Choose as another kind of CPU would. Without kernels, int8 also runs as it would there."""
    real = int8.has_kernels

    def cpu(kind):
        monkeypatch.setattr(int8, "has_kernels", lambda: kind != "arm")
        monkeypatch.setattr(int8, "has_vnni", lambda: kind == "vnni")
        for module in (trunk_int8, transformer):
            monkeypatch.setattr(module, "has_kernels", lambda: kind != "arm" and real())
        for name in ("_gains", "_load"):
            monkeypatch.setattr(encoders, name, encoders.once_per_process(getattr(encoders, name).__wrapped__))

    return cpu


@pytest.mark.parametrize(
    ("kind", "vgg16", "others"), [("vnni", "int8", "int8"), ("avx2", "fp32", "int8"), ("arm", "fp32", "fp32")]
)
def test_the_default_follows_the_cpu(pretend, kind, vgg16, others, alexnet_weights):
    pretend(kind)
    for net, expected in {"vgg16": vgg16, "alexnet": others, "whisper-tiny": others, "resnet34": "fp32"}.items():
        runtime = Runtime("cpu", alexnet_weights if net == "alexnet" else None)
        assert encoders.with_arithmetic(audio.FeatureSettings(net), runtime).precision == expected


def test_the_default_keeps_its_folders_name():
    for options, name in (({}, "vgg16-fc6-viridis"), ({"hop": 0.1}, "vgg16-fc6-viridis-6d5301")):
        assert {audio.FeatureSettings(precision=own, **options).name for own in ("auto", "fp32")} == {name}
    assert audio.FeatureSettings(precision="int8").name == "vgg16-fc6-viridis-int8"


@pytest.mark.parametrize(("first", "second", "began"), [("vnni", "arm", "int8"), ("arm", "vnni", "fp32")])
def test_a_set_goes_on_in_the_arithmetic_that_it_began_with(pretend, eat, first, second, began):
    Path("clips").mkdir()
    for number, kind in enumerate((first, second), start=1):
        pretend(kind)
        shutil.copy(eat / f"audio/train_00{number}.wav", "clips")
        (features,) = audio.extract("clips", audio.FeatureSettings("whisper-tiny"), runtime=CPU).sets
    assert (features.name, features.folder.name, features.settings.precision) == ("whisper-tiny", "whisper-tiny", began)
    (named,) = audio.extract("clips", audio.FeatureSettings("whisper-tiny", precision=began), out="o", runtime=CPU).sets
    np.testing.assert_array_equal(features.frames("train_002.wav"), named.frames("train_002.wav"))
    assert audio.FeatureSet.load("features").name == "whisper-tiny"


def test_fp32_is_never_answered_with_int8(pretend, eat):
    pretend("vnni")
    clip = eat / "audio/train_001.wav"
    audio.extract(clip, audio.FeatureSettings("whisper-tiny"), runtime=CPU)
    with pytest.raises(InputError, match="other precision"):
        audio.extract(clip, audio.FeatureSettings("whisper-tiny", precision="fp32"), runtime=CPU)


@pytest.mark.parametrize("net", ["whisper-tiny", "alexnet"])
def test_a_model_predicts_alike_on_another_kind_of_cpu(pretend, eat, net, alexnet_weights, empty_cache):
    pretend("vnni")
    runtime, found = Runtime("cpu", alexnet_weights if net == "alexnet" else None), []
    features = audio.extract(eat, audio.FeatureSettings(net), runtime=runtime).sets
    model = audio.train(features, audio.Design(targets=["food_type"]), runtime=runtime)[0]
    assert model.features[0].precision == "int8"
    for kind in ("vnni", "arm"):
        pretend(kind)
        shutil.rmtree(empty_cache, ignore_errors=True)
        rows = audio.predict(model, sorted(eat.glob("audio/test_*"))[:7], runtime=runtime).metrics["predictions"]
        found.append([row["prediction"] for row in rows])
    assert found[0] == found[1]
    assert len(set(found[0])) > 4


def test_whisper_in_int8_agrees_on_real_speech(shared):
    clips = sorted((shared / "data/emodb4/audio").iterdir())[::60]
    settings = [audio.FeatureSettings("whisper-base", precision=own) for own in ("fp32", "int8")]
    sets = audio.extract(clips, settings, runtime=CPU).sets
    exact, rough = (torch.tensor(audio.MeanAndDeviation().transform(own.bags(own.clips))) for own in sets)
    assert lowest_cosine(exact, rough) > 0.9995
    assert not torch.equal(exact, rough)
