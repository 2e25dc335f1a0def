from pathlib import Path

import numpy as np
import pytest
import soundfile

from dietsense import audio
from dietsense.audio.decoding import as_samples, load_clip
from dietsense.errors import BadFileError
from tests.helpers import encode_audio


def tones(rate):
    time = np.arange(rate) / rate
    return 0.3 * np.sin(2 * np.pi * 440 * time) + 0.2 * np.sin(2 * np.pi * 1234 * time * (1 + time / 4))


def assert_same(decoded, error):
    assert 15900 < len(decoded) < 17200  # codecs work in whole frames
    assert np.abs(decoded[500:15500] - tones(16000)[500:15500]).mean() < error


@pytest.mark.parametrize(
    ("name", "subtype", "rate", "error"),
    [("a.wav", "PCM_U8", 16000, 0.01), ("a.WAV", "PCM_16", 44100, 1e-4), ("a.wav", "PCM_24", 48000, 1e-4),
     ("a.wav", "PCM_32", 8000, 1e-4), ("a.wav", "FLOAT", 96000, 1e-4), ("a: é.flac", "PCM_16", 22050, 1e-4),
     ("a.ogg", "VORBIS", 44100, 0.02), ("a.mp3", "MPEG_LAYER_III", 44100, 0.02)],
)  # fmt: skip
def test_every_format_and_rate_gives_the_same_samples(name, subtype, rate, error):
    soundfile.write(name, np.stack([1.5 * tones(rate), 0.5 * tones(rate)], axis=1), rate, subtype)
    assert_same(load_clip(Path(name), 16000), error)


@pytest.mark.parametrize("name", ["a.m4a", "a.mp4"])
def test_a_phones_aac(name):
    assert_same(load_clip(encode_audio(Path(name), tones(44100), 44100, "aac"), 16000), 0.02)


@pytest.mark.parametrize("axis", [0, 1])
def test_int16_arrays(axis):
    assert_same(as_samples(np.stack([(tones(44100) * 32767).astype(np.int16)] * 2, axis=axis), 44100, 16000), 1e-4)


def test_lossy_twins_of_real_sounds_get_the_same_prediction(shared, spliceable):
    samples, rate = soundfile.read(shared / "data/eating-sounds/burger/burger_1_12.flac", always_2d=True)
    soundfile.write("a.wav", samples, rate)
    encode_audio("a.m4a", samples.mean(axis=1), rate, "aac")
    encode_audio("a.mp3", samples.mean(axis=1), rate, "libmp3lame")
    rows = audio.predict(audio.AudioModel.load(spliceable[0]), ".").metrics["predictions"]
    assert [row["prediction"] for row in rows] == ["burger"] * 3
    assert np.ptp([row["confidence"] for row in rows]) < 0.1


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (b"RIFF junk" * 50, "not readable"),
        (b"ffconcat version 1.0\nfile other.wav\n", "not readable"),
    ],
)
def test_bad_files_name_the_cause(content, cause):
    soundfile.write("other.wav", tones(16000), 16000)
    Path("a.wav").write_bytes(content)
    with pytest.raises(BadFileError, match=cause):
        load_clip(Path("a.wav"), 16000)


@pytest.mark.parametrize(("samples", "cause"), [([0.0, np.nan], "not numbers"), ([], "no samples")])
def test_bad_samples_name_the_cause(samples, cause):
    soundfile.write("a.wav", samples, 16000, "FLOAT")
    with pytest.raises(BadFileError, match=cause):
        load_clip(Path("a.wav"), 16000)
