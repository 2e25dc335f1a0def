"""The bundled detector, and how it is trained."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import scipy
import soundfile
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score
from sklearn.metrics.pairwise import rbf_kernel

from dietsense import audio
from dietsense.audio.decoding import load_clip
from dietsense.audio.recordings import detector
from dietsense.audio.recordings.detector import BUNDLED, PIECE_SAMPLES, Detector, pieces_of, summaries
from dietsense.audio.training.detecting import train_detector
from dietsense.audio.training.detector import augmentation as augmenting
from dietsense.audio.training.detector import kernel_machine as kernels
from dietsense.demo.sounds import RATE, sound
from dietsense.errors import UsageError, WeightsError
from dietsense.runtime import Runtime
from tests.helpers import encode_audio, read_csv, save_table

CRISP = sound("Crisp", 3, 1, np.random.default_rng(0))


def test_it_is_small_and_carries_its_credits():
    assert sum(path.stat().st_size for path in BUNDLED.iterdir()) < 10**6
    credits = " ".join(Detector.load().credits)
    assert all(source in credits for source in ("Eating Sound Collection", "LibriSpeech", "ESC-10", "Kevin MacLeod"))


@pytest.mark.weights
def test_summaries_are_the_moments_of_the_full_networks_frames_at_any_level():
    features = Detector.load().features
    frames = audio.encode(0.05 * (CRISP - CRISP.mean()) / CRISP.std(), RATE, features).astype(float)[:, 384 : 3 * 384]
    exact = Runtime("cpu", precision="fp32")
    pieces = np.stack([CRISP, 0.001 * CRISP + 0.01])
    by_piece = summaries(pieces, Detector.load().network(exact), exact).reshape(2, 2, -1)
    for moments in by_piece:
        np.testing.assert_allclose(moments[:, 384:], [frames.mean(axis=0), frames.std(axis=0)], atol=0.01)


@given(st.integers(1, 4 * PIECE_SAMPLES))
def test_pieces_hold_every_sample(size):
    pieces = pieces_of(np.arange(size))
    assert pieces.shape == (-(-size // PIECE_SAMPLES), PIECE_SAMPLES)
    assert np.bincount(pieces.ravel(), minlength=size).all()


@pytest.mark.weights
@pytest.mark.parametrize("samples", [1, 800, 48_001, 48_002, 384_001, 400_000, 432_000, 440_001])
def test_each_step_gets_its_own_pieces_probability(samples, monkeypatch):
    monkeypatch.setattr(Detector, "probabilities", lambda self, pieces, runtime: pieces.max(axis=1))
    clicks = np.zeros(samples)
    clicks[::4000] = 0.1 + 0.05 * (np.arange(0, samples, 4000) // PIECE_SAMPLES)
    soundfile.write("r.wav", clicks, RATE, "FLOAT")
    scan = Detector.load().scan(Path("r.wav"), Runtime("cpu"))
    steps = np.arange(max(1, -(-(samples - 1) // 8000)))
    assert scan.seconds == samples / RATE
    np.testing.assert_allclose(scan.scores[:, 0], (0.1 + 0.05 * (steps // 6)) * (samples > 1), atol=1e-6)


@pytest.mark.weights
def test_silence_goes_through_no_network(monkeypatch):
    sizes, summarise = [], summaries
    monkeypatch.setattr(
        detector, "summaries", lambda pieces, *rest: sizes.append(len(pieces)) or summarise(pieces, *rest)
    )
    room = np.random.default_rng(0).normal(0, 1e-3, 30 * RATE)
    soundfile.write("r.wav", np.concatenate([room, CRISP, np.zeros(30 * RATE)]), RATE)
    (row,) = audio.timeline("r.wav").metrics["recordings"]
    assert (sizes, row["seconds"]) == ([1], 63)
    assert 0 < row["eating_probability"] <= 3 / 63


def test_wrong_calls(run, eat_model, alexnet_weights):
    soundfile.write("r.wav", CRISP, RATE)
    assert "no audio model" in run("audio timeline r.wav --background talk", status=2).err
    assert "Name the recordings" in run("audio timeline", eat_model, status=2).err
    assert "audio-model does not exist" in run("audio timeline audio-model r.wav", status=1).err
    with pytest.raises(UsageError, match="loaded AudioModel"):
        audio.timeline(eat_model, "r.wav")
    alexnet_runtime = Runtime(weights=alexnet_weights)
    with pytest.raises(WeightsError, match="other whisper-tiny weights"):
        audio.timeline("r.wav", runtime=alexnet_runtime)
    assert Detector.load().beside_others(alexnet_runtime).weights is None


@pytest.mark.weights
def test_real_eating_between_talk_with_no_model_named(run, shared):
    meal = np.concatenate([load_clip(path, RATE) for path in sorted(shared.glob("data/eating-sounds/burger/*"))[:8]])
    talk = np.concatenate([load_clip(path, RATE) for path in sorted(shared.glob("data/emodb4/audio/15*"))[:8]])
    encode_audio("day.m4a", np.concatenate([talk[: 12 * RATE], meal[: 18 * RATE], talk[: 9 * RATE]]), RATE, "aac")
    run("audio timeline day.m4a --out out")
    (episode,), (whole,) = read_csv("out/episodes.csv"), read_csv("out/recordings.csv")
    assert episode["label"] == "eating"
    assert [float(episode[edge]) for edge in ("start", "end")] == pytest.approx([12, 30], abs=1)
    assert list(whole) == ["file", "seconds", "eating_seconds", "eating_probability"]
    assert [float(whole[name]) for name in list(whole)[1:]] == pytest.approx([39, 18, 18 / 39], rel=0.1)


@pytest.mark.weights
def test_other_peoples_kitchens(shared):
    """A fifth of the other sounds, for speed. `benchmarks.detector` takes them all."""
    rows = read_csv(shared / "data/kitchen-sounds/labels.csv")
    truth = {
        row["file"]: row["eating"] == "1" for index, row in enumerate(rows) if row["eating"] == "1" or not index % 5
    }
    model, runtime = Detector.load(), Runtime("cpu")
    scans = (model.scan(shared / "data/kitchen-sounds/audio" / name, runtime) for name in truth)
    assert roc_auc_score(list(truth.values()), [scan.scores.mean() for scan in scans]) > 0.95


@pytest.mark.weights
def test_a_quiet_contact_microphone_is_no_silence_and_is_named(shared):
    model, runtime = Detector.load(), Runtime("cpu")
    scans = [model.scan(path, runtime) for path in sorted(shared.glob("data/quiet-microphone/audio/*"))[::2]]
    assert all(scan.scores.any() and scan.loudness.flaw for scan in scans) and len(scans) == 11
    shutil.copyfile(shared / "data/quiet-microphone/audio/240307_e4.flac", "ear.flac")
    assert "Cannot judge (1): ear.flac" in str(audio.timeline("ear.flac").notes)


@pytest.mark.parametrize("codec", augmenting.CODECS)
def test_a_codec_keeps_the_sound(codec):
    coded = augmenting.through_codec(CRISP, codec, 32_000)
    assert coded.shape == CRISP.shape and not np.allclose(coded, CRISP, atol=1e-3)
    assert scipy.signal.correlate(coded, CRISP).max() > 0.7 * CRISP @ CRISP


def test_a_reduced_set_gives_nearly_the_same_function():
    random = np.random.default_rng(0)
    support, new = (random.normal(size=(count, 4)) @ np.eye(4, 12) for count in (120, 50))
    duals = np.sign(support[:, 0]) + random.normal(size=120)
    centres, weights = kernels.reduce_set(support, duals, 20)
    exact = rbf_kernel(new, support, gamma=1 / 12) @ duals
    assert centres.shape == (20, 12)
    np.testing.assert_allclose(detector.closeness(new, centres) @ weights, exact, atol=0.05 * exact.std())


@pytest.mark.weights
def test_training_learns_generated_sounds():
    random, rows = np.random.default_rng(0), [["file", "licence", "credit"]]
    for folder, food in {"a/x": "Crisp", "a/y": "Biscuit", "b/x": "No_Food", "b/y": "No_Food"}.items():
        Path(folder).mkdir(parents=True)
        soundfile.write(f"{folder}/1.wav", sound(food, 5, len(rows), random), RATE)
        rows += [[f"{folder[2:]}/1.wav", "CC0", folder]] * (food == "No_Food")
    save_table("b/sounds", rows)
    train_detector("a", "b", examples=48).save("detector")
    trained = Detector.load("detector")
    eating, talk = trained.probabilities(np.stack([CRISP, sound("No_Food", 3, 1, random)]), Runtime("cpu"))
    assert eating > 2 * talk
    assert trained.credits[1:] == ["b/x (CC0)", "b/y (CC0)"]
