"""CUDA against the CPU, on seeded weights. Without a GPU, all of it is skipped."""

import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch

from dietsense import audio, vision
from dietsense.audio.bags import BagOfFeatures
from dietsense.audio.encoders.encoders import with_weights
from dietsense.audio.recordings.detector import PIECE_SAMPLES, Detector, summaries, summary_network
from dietsense.demo.plates import plate
from dietsense.demo.sounds import RATE, sound
from dietsense.networks.backends import LoadedNetwork
from dietsense.networks.network import Backend
from dietsense.networks.trials import Builder, relative_error
from dietsense.networks.weights import fetch
from dietsense.runtime import Runtime, set_up_device
from dietsense.vision.encoders.dinov2 import Dinov2
from dietsense.vision.encoders.encoding import EncoderId
from dietsense.vision.encoders.names.prompts import prompt, prompt_vectors
from dietsense.vision.encoders.patch_encoder import PatchEncoder
from dietsense.vision.encoders.siglip2 import Siglip2
from tests.helpers import PAPER, lowest_cosine
from tests.toy_network import ToyNetwork

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not torch.cuda.is_available(), reason="There is no CUDA device")]

MIN_HALF_COSINE = 0.9999


@pytest.fixture(scope="module")
def runtimes(tmp_path_factory):
    """The CPU's in fp32, and CUDA's."""
    from benchmarks.devices import seeded_weights

    nets = ("vgg16", "alexnet", "resnet34", "dinov2", "siglip2", "whisper-tiny")
    folder = seeded_weights(tmp_path_factory.mktemp("seeded"), nets)
    return Runtime("cpu", folder, precision="fp32"), Runtime("cuda", folder)


def assert_same_arrays(first, second):
    assert first.arrays.keys() == second.arrays.keys()
    assert [name for name, array in first.arrays.items() if not np.array_equal(array, second.arrays[name])] == []


@pytest.mark.parametrize(("net", "layer"), [("vgg16", "fc6"), ("alexnet", "fc8"), ("whisper-tiny", None)])
def test_a_clips_features_agree(runtimes, net, layer):
    samples, settings = sound("Apple", 6, 0, np.random.default_rng(0)), audio.FeatureSettings(net, layer)
    ours, theirs = (audio.encode(samples, RATE, settings, runtime=runtime) for runtime in runtimes)
    assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
    assert lowest_cosine(ours, theirs) >= MIN_HALF_COSINE


@pytest.mark.parametrize(("kind", "net"), [(Dinov2, "dinov2"), (Siglip2, "siglip2"), (PatchEncoder, "resnet34")])
def test_a_photos_features_agree(runtimes, kind, net):
    photo = plate(["rice", "tomato"], np.random.default_rng(0))[0]
    encoder = kind(EncoderId(net, fetch(net, runtimes[0].weights).sha256))
    assert lowest_cosine(*(encoder.encode(photo, runtime)["bag"] for runtime in runtimes)) >= MIN_HALF_COSINE


def test_new_names_agree(runtimes, empty_cache):
    encoder = EncoderId("siglip2", fetch("siglip2", runtimes[0].weights).sha256)
    vectors = []
    for runtime in runtimes:
        vectors.append(prompt_vectors([prompt("injera"), prompt("fried rice")], encoder, runtime))
        shutil.rmtree(empty_cache)
    assert lowest_cosine(*vectors) >= MIN_HALF_COSINE


def test_a_detectors_probabilities_agree(runtimes):
    """Its centres are set among the seeded network's summaries: the bundled ones are far from all of them."""
    random = np.random.default_rng(0)
    bundled = Detector.load()
    pieces = np.stack([sound(food, 5, 0, random)[:PIECE_SAMPLES] for food in ("Apple", "No_Food") * 8])
    features = with_weights(replace(bundled.features, weights=None), runtimes[0])
    vectors = summaries(pieces, summary_network(features, bundled.layers, runtimes[0]), runtimes[0])
    mean = vectors.mean(axis=0)
    scale = vectors.std(axis=0) + 1e-6
    arrays = {"mean": mean, "scale": scale, "centres": (vectors - mean) / scale, "weights": np.tile([0.5, -0.5], 8)}
    detector = replace(bundled, features=features, arrays=arrays | {"bias": np.zeros(1)})
    ours, theirs = (detector.probabilities(pieces, runtime) for runtime in runtimes)
    assert ours[::2].min() > 0.5 > ours[1::2].max()
    np.testing.assert_allclose(theirs, ours, atol=0.005)


def test_frames_find_the_same_words():
    bags = list(np.random.default_rng(0).normal(size=(6, 20, 32)).astype(np.float32))
    ours, theirs = (BagOfFeatures(50, 5, device=device).fit(bags).transform(bags) for device in ("cpu", "cuda"))
    np.testing.assert_array_equal(theirs, ours)


def test_asking_for_the_device_changes_no_setting(monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", True)
    assert Runtime("cuda").torch_device().type == "cuda"
    assert torch.backends.cudnn.allow_tf32


def test_float32_is_not_rounded_to_tf32(monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", True)
    generator = torch.Generator().manual_seed(0)
    maps, kernels = (torch.randn(64, 64, side, side, generator=generator) for side in (32, 3))
    device = set_up_device("cuda")
    on_cuda = torch.conv2d(maps.to(device), kernels.to(device)).cpu()
    torch.testing.assert_close(torch.conv2d(maps, kernels), on_cuda, atol=1e-3, rtol=0)


def test_a_batch_that_overflows_is_redone():
    network, half = ToyNetwork(), Backend("pytorch", "fp16", device="cuda")
    forward, batch = LoadedNetwork(network, half, Builder(network).build(half)), network.sample(1)
    assert not np.isfinite(forward.forward(1e6 * batch)).all()
    np.testing.assert_allclose(forward(1e6 * batch) / 1e6, batch @ network.module().weight.numpy().T, atol=1e-5)


@pytest.mark.parametrize("net", ["vgg16", "whisper-tiny"])
def test_fp32_is_fp32(runtimes, net):
    samples, settings = sound("Apple", 2, 0, np.random.default_rng(0)), audio.FeatureSettings(net, precision="fp32")
    on_cpu, on_cuda = (audio.encode(samples, RATE, settings, runtime=runtime) for runtime in runtimes)
    assert relative_error(on_cuda, on_cpu) < 5e-5  # fp16 is off by ten times as much


def test_fine_tuning_repeats_itself_and_follows_the_cpu(runtimes, plates, empty_cache):
    losses, models = [], []
    for runtime in (*runtimes, runtimes[1]):
        model, results = vision.train(plates, ["rice"], PAPER, runtime=runtime)
        losses.append([row[2:] for row in results.tables["history.csv"].rows])
        models.append(model)
        shutil.rmtree(empty_cache)
    np.testing.assert_allclose(losses[1], losses[0], atol=0.01)
    assert_same_arrays(*models[1:])


def test_stopped_fine_tuning_ends_with_the_same_weights(runtimes, plates, empty_cache):
    def stop(stage, done, total):
        if (stage, done) == ("Fine-tuning", 1):
            raise KeyboardInterrupt

    whole = vision.train(plates, ["rice"], PAPER, runtime=runtimes[1])[0]
    with pytest.raises(KeyboardInterrupt):
        vision.train(plates, ["rice"], PAPER, runtime=replace(runtimes[1], progress=stop))
    assert_same_arrays(whole, vision.train(plates, ["rice"], PAPER, runtime=runtimes[1])[0])


def test_torchrun_trains_on_one_gpu(runtimes, plates, empty_cache):
    launch = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr", "127.0.0.1"]
    options = "--epochs 3 --finetune-epochs 2 --finetune-photos 2 --pool 50 --overlap 0 --device cuda --out model"
    command = f"-m dietsense.cli.main vision train --preset paper --target rice {options}".split()
    done = subprocess.run([*launch, *command, "--weights", runtimes[1].weights, plates], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    alone = vision.train(plates, ["rice"], PAPER, runtime=runtimes[1])[0]
    assert_same_arrays(vision.VisionModel.load("model"), alone)
