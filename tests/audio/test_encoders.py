import librosa
import numpy as np
import pytest
import torch
from transformers import WhisperFeatureExtractor, WhisperModel

from benchmarks import plain
from dietsense import audio
from dietsense.audio.encoders import whisper
from dietsense.audio.encoders.encoders import network_of
from dietsense.audio.encoders.folding import FoldedTrunk
from dietsense.audio.encoders.mel import mel_filters
from dietsense.audio.encoders.settings import LAYERS
from dietsense.audio.encoders.spectrogram import Plotter
from dietsense.demo.sounds import sound
from dietsense.errors import UsageError
from dietsense.networks.backends import candidates
from dietsense.networks.trials import Builder
from dietsense.networks.weights import SOURCES, fetch
from dietsense.runtime import Runtime
from tests.helpers import lowest_cosine

CLIP = sound("Apple", 0.4, 1, np.random.default_rng(0))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "reference"),
    [
        ({}, {}),
        ({"cmap": "magma", "mel": "slaney"}, {"cmap": "magma", "htk": False}),
        ({"cmap": "tab10", "bands": 64, "window": 0.3}, {"cmap": "tab10", "bands": 64}),
        ({"rate": 22050, "cmap": "jet"}, {"rate": 22050, "frame": 1024, "cmap": "jet"}),
    ],
)
def test_plots_equal_specshow_pixel_for_pixel(options, reference):
    plotter = Plotter(audio.FeatureSettings(**options))
    windows = plotter.windows(np.concatenate([np.zeros(plotter.window, np.float32), CLIP]))
    np.testing.assert_array_equal(plotter.images(windows), [plain.plot(window, **reference) for window in windows])
    assert plotter.filters.any(axis=1).all()


@pytest.mark.weights
@pytest.mark.parametrize("net", ["vgg16", "alexnet"])
def test_features_equal_a_plain_torchvision_pass(net, alexnet_weights):
    path = alexnet_weights if net == "alexnet" else fetch(net, None).path
    runtime, model = Runtime("cpu", path), plain.network(net, path)
    images = [plain.plot(window) for window in plain.windows(CLIP)]
    features = [audio.FeatureSettings(net, layer) for layer in LAYERS]
    expected = [plain.features(model, images, layer) for layer in LAYERS]
    network = network_of(features[0], runtime)
    for backend in candidates(network, runtime, "fp32"):
        encoded = network.encode(CLIP, features, Builder(network).build(backend))
        for ours, theirs in zip(encoded, expected, strict=True):
            np.testing.assert_allclose(ours, theirs, atol=1e-4 * theirs.max())
    quantised = audio.encode(CLIP, 16000, audio.FeatureSettings(net, precision="int8"), runtime=runtime)
    assert 0.995 < lowest_cosine(quantised, expected[0]) < 0.999999


@pytest.mark.parametrize(("frames", "side"), [(1, 20), (3, 36), (7, 28), (40, 24)])
def test_folded_winograd_equals_plain_convolutions(frames, side):
    from dietsense.audio.encoders.winograd import WinogradTrunk

    torch.manual_seed(frames)
    nn = torch.nn
    layers = (nn.Conv2d(3, 5, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2), nn.Conv2d(5, 9, 3, padding=1), nn.ReLU())
    layers += (nn.MaxPool2d(3, 2), nn.Conv2d(9, 4, 5, padding=2), nn.ReLU())
    trunk, cells = nn.Sequential(*layers).requires_grad_(False), torch.randn(3, side, frames, 3)
    columns = np.arange(side) * frames // side
    expected = trunk(cells[:, :, columns].permute(0, 3, 1, 2)).permute(0, 2, 3, 1)
    folded = FoldedTrunk(trunk, columns)
    np.testing.assert_allclose(folded(cells.permute(0, 3, 1, 2)).permute(0, 2, 3, 1), expected, atol=1e-5)
    np.testing.assert_allclose(WinogradTrunk(folded.steps, folded.widen)(cells.numpy()), expected, atol=1e-4)


@pytest.mark.weights
def test_a_timm_model_equals_its_own_forward_pass():
    import timm

    model = timm.create_model("resnet34.tv_in1k", pretrained=True, num_classes=0).eval()
    images = torch.from_numpy(np.stack([plain.plot(window) for window in plain.windows(CLIP)])) / 255
    inputs = (images - torch.tensor(model.pretrained_cfg["mean"])) / torch.tensor(model.pretrained_cfg["std"])
    encoded = audio.encode(CLIP, 16000, audio.FeatureSettings("resnet34.tv_in1k", precision="fp32"))
    np.testing.assert_allclose(encoded, model(inputs.permute(0, 3, 1, 2)).detach(), atol=1e-3)


@pytest.mark.weights
@pytest.mark.parametrize("net", ["whisper-tiny", "whisper-base"])
def test_whisper_equals_the_reference_encoder_on_thirty_seconds(net):
    samples = sound("Crisp", 30, 2, np.random.default_rng(1))
    reference = WhisperModel.from_pretrained(SOURCES[net].location, revision=SOURCES[net].revision).encoder
    mel = WhisperFeatureExtractor()(samples, sampling_rate=16000, return_tensors="pt").input_features
    with torch.inference_mode():
        expected = torch.cat(reference(mel, output_hidden_states=True).hidden_states, dim=2)[0]
    encoded = audio.encode(samples, 16000, audio.FeatureSettings(net, precision="fp32"), runtime=Runtime("cpu"))
    np.testing.assert_allclose(encoded, expected, rtol=1e-3, atol=1e-3)  # stored as float16


@pytest.mark.parametrize(("points", "bands", "norm"), [(400, 80, "slaney"), (800, 48, None), (961, 48, None)])
def test_mel_filters_equal_librosas(points, bands, norm):
    expected = librosa.filters.mel(sr=16000, n_fft=points, n_mels=bands, norm=norm)
    np.testing.assert_allclose(mel_filters(points, bands, equal_area=bool(norm)), expected, atol=1e-6)


@pytest.mark.weights
@pytest.mark.parametrize("samples", [16_160, 16_320, 19_190])
def test_whispers_padding_changes_nothing(samples, monkeypatch):
    clip, settings = np.resize(CLIP, samples), audio.FeatureSettings("whisper-tiny", precision="fp32")
    padded = audio.encode(clip, 16000, settings, runtime=Runtime("cpu"))
    monkeypatch.setattr(whisper, "_PADDED_TO", 1)
    np.testing.assert_allclose(
        padded, audio.encode(clip, 16000, settings, runtime=Runtime("cpu")), rtol=1e-3, atol=1e-3
    )


@pytest.mark.weights
def test_whisper_takes_any_length():
    for seconds in (0.001, 1, 31):
        frames = audio.encode(np.zeros(round(16000 * seconds)), 16000, audio.FeatureSettings("whisper-tiny"))
        assert frames.shape == (max(8, 50 * seconds), 5 * 384)
        assert np.isfinite(frames).all()


@pytest.mark.weights
def test_a_short_silent_clip_gives_one_finite_window():
    frames = audio.encode(np.zeros(10, np.int16), 44100, audio.FeatureSettings(), runtime=Runtime("cpu"))
    assert frames.shape == (1, 4096)
    assert np.isfinite(frames).all()


@pytest.mark.parametrize(
    ("net", "option"),
    [("whisper-base", {"layer": "fc6"}), ("whisper-base", {"cmap": "viridis"}), ("resnet18", {"precision": "int8"}),
     ("alexnet", {"precision": "int8-pruned"}),
     ("resnet18", {"layer": "fc7"}), ("vgg16", {"layer": "fc9"}), ("vgg16", {"hop": 0}), ("vgg16", {"window": np.nan})],
)  # fmt: skip
def test_an_option_that_does_not_apply_is_an_error(net, option):
    with pytest.raises(UsageError, match=f"--{next(iter(option))}"):
        audio.FeatureSettings(net, **option)
