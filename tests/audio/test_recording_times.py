"""A time in the output is a time in the recording."""

import struct
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest
import soundfile

from dietsense import audio
from dietsense.audio.decoding import as_samples, load_clip
from dietsense.audio.recordings.truth import read_truth
from dietsense.demo.sounds import sound
from dietsense.errors import BadFileError

RATE = 16_000
CRISP = sound("Crisp", 8, 1, np.random.default_rng(3))
QUIET = np.zeros(4 * RATE, np.float32)


@pytest.fixture
def episodes(eat_model):
    def find(path):
        detected = audio.timeline(audio.AudioModel.load(eat_model), path).metrics["episodes"]
        return [edge for episode in detected for edge in (episode["start"], episode["end"])]

    return find


@pytest.mark.parametrize("gains", [(1, -1), (-1, 0.8), (1, -1, 1, -1), (1, -0.5, -0.5)])
def test_channels_that_cancel(gains, episodes):
    samples = np.outer(np.concatenate([QUIET, CRISP, QUIET]), gains)
    soundfile.write("r.wav", samples, RATE, "FLOAT")
    assert episodes("r.wav") == pytest.approx([4, 12], abs=1)
    assert as_samples(samples, RATE, RATE).std() == pytest.approx(np.abs(gains).mean() * CRISP.std() / 2**0.5, rel=0.01)


def test_unrelated_channels_are_only_averaged():
    samples = np.random.default_rng(0).normal(0, 0.1, (RATE, 6))
    soundfile.write("r.wav", samples, RATE, "FLOAT")
    np.testing.assert_allclose(load_clip(Path("r.wav"), RATE), samples.mean(axis=1), atol=1e-6)


@pytest.mark.parametrize(("subtype", "width"), [("PCM_16", 2), ("PCM_24", 3), ("FLOAT", 4)])
@pytest.mark.parametrize("stated", [0, 3])
def test_a_stale_header(subtype, width, stated, episodes):
    soundfile.write("r.wav", np.concatenate([QUIET, CRISP]), RATE, subtype)
    data = bytearray(Path("r.wav").read_bytes())
    struct.pack_into("<I", data, data.index(b"data") + 4, stated * RATE * width)
    Path("r.wav").write_bytes(data)
    assert episodes("r.wav") == pytest.approx([4, 12], abs=1)


@pytest.mark.parametrize("tail", [b"LIST" + struct.pack("<I", 5000), b"ID3\4\0\0\0\0"])
def test_tags_after_the_samples_are_no_sound(tail):
    soundfile.write("r.wav", CRISP, RATE)
    Path("r.wav").write_bytes(Path("r.wav").read_bytes() + tail + b"x" * 5000)
    assert len(load_clip(Path("r.wav"), RATE)) == len(CRISP)


def with_gaps(path, codec, starts, samples=CRISP):
    """The same sound at each of some times, with no packets between."""
    with av.open(path, "w") as container:
        stream = container.add_stream(codec, RATE, layout="mono")
        frame = av.AudioFrame.from_ndarray(np.tile(samples, len(starts))[None], format="fltp", layout="mono")
        frame.sample_rate, frame.pts, frame.time_base = RATE, 0, Fraction(1, RATE)
        for packet in stream.encode(frame) + stream.encode(None):
            if packet.pts is not None:
                part = int(np.clip(packet.pts * packet.time_base * RATE // len(samples), 0, len(starts) - 1))
                packet.pts = packet.dts = packet.pts + round(
                    (starts[part] - part * len(samples) / RATE) / packet.time_base
                )
            container.mux(packet)
    return path


@pytest.mark.parametrize(("name", "codec"), [("r.webm", "libopus"), ("r.m4a", "aac")])
def test_a_gap_in_the_timestamps(name, codec, episodes):
    assert episodes(with_gaps(name, codec, [0, 128])) == pytest.approx([0, 8, 128, 136], abs=1)


def test_many_short_gaps_add_up():
    path = with_gaps("r.webm", "libopus", [0.53 * part for part in range(40)], CRISP[: RATE // 2])
    assert len(load_clip(Path(path), RATE)) / RATE == pytest.approx(39 * 0.53 + 0.5, abs=0.1)


def test_a_gap_past_the_limit_is_refused():
    with pytest.raises(BadFileError, match="limit of 1 h"):
        load_clip(Path(with_gaps("r.webm", "libopus", [0, 7200])), RATE)


@pytest.mark.parametrize("blocks", [1, 37_500])
@pytest.mark.parametrize("name", ["20260304_120000T.WAV", "renamed.wav"])
def test_audiomoths_marks_stand_for_silence(name, blocks):
    before = (CRISP[: 300 * 256 - 22] * 32768).astype(np.int16)  # the header has 44 bytes
    mark = np.zeros(256, np.int16)
    mark[:32] = [1 if blocks >> bit & 1 else -1 for bit in range(32)]
    soundfile.write(name, np.concatenate([before, mark, before[:9000]]), RATE)
    expected = np.concatenate([before, np.zeros(256 * blocks), before[:9000]]) / 32768
    np.testing.assert_allclose(load_clip(Path(name), RATE), expected, atol=1e-6)


@pytest.mark.parametrize("name", ["r.mp3", "r.wav", "r.aiff"])
def test_a_file_that_is_cut_short_is_named(name, eat_model):
    model, path = audio.AudioModel.load(eat_model), Path(name)
    soundfile.write(path, np.tile(CRISP, 2), RATE)
    assert not audio.timeline(model, path).notes
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    results = audio.timeline(model, path)
    assert results.notes == [f"{name} is cut short: it ends after 8 s, and its header states 16 s."]
    assert len(results.metrics["episodes"]) == 1


@pytest.mark.parametrize(
    "text",
    [
        "0.000000\t10.000000\tburger\n20.000000\t30.000000\tburger\n",
        "0.0\t10.0\tburger\n\\\t250.0\t3800.0\n20.0\t30.0\tburger\n\\\t250.0\t3800.0\n",
        "0,000000\t10,000000\tburger\r\n12,5\t12,5\ta sip\r\n13\t19\tNo_Food\r\n20,000000\t30,000000\tburger\r\n",
        "filename\tonset\toffset\tevent_label\nr.wav\t0\t10\tburger\nr.wav\t11\t19\tNo_Food\nr.wav\t20\t30\tburger\n",
        "Selection\tBegin Time (s)\tEnd Time (s)\tAnnotation\n1\t0\t10\tburger\n2\t20\t30\tburger\n",
        "start,end,what\n0,10,burger\n11,19,no food\n,,nothing more\n20,30,burger\n",
    ],
    ids=["audacity", "spectral", "decimal commas and a point", "dcase", "raven", "any name"],
)
def test_true_episodes_as_tools_write_them(text):
    Path("truth.txt").write_bytes(text.encode())
    truth, _ = read_truth("truth.txt", ["r.wav"], [])
    assert [(episode.start, episode.end, episode.label) for episode in truth["r.wav"]] == [
        (0, 10, "burger"),
        (20, 30, "burger"),
    ]
