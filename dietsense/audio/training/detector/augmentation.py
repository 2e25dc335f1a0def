"""Make a sound as if it were recorded elsewhere: by another microphone, in another room, through another codec."""

import io
from collections.abc import Sequence

import av
import numpy as np
import scipy
import soundfile
import soxr

from dietsense.audio.encoders.settings import WHISPER_RATE as RATE

#: Each encoder's container, and the range of its bits per second.
CODECS = {"aac": ("adts", 16_000, 64_000), "libopus": ("ogg", 12_000, 64_000), "libmp3lame": ("mp3", 16_000, 64_000)}


def excerpt(clips: Sequence[np.ndarray], size: int, random: np.random.Generator, strength: float = 1) -> np.ndarray:
    """Return `size` samples from places in the `clips` that `random` draws.

    `strength`, from 0 to 1, sets how far their speed changes, and how often there are pauses between them.
    """
    speed = 2 ** (strength * random.uniform(-0.5, 0.6))
    needed = int(size * speed) + RATE // 10
    parts: list[np.ndarray] = []
    has_pauses = random.random() < 0.4 * strength
    while sum(map(len, parts)) < needed:
        clip = clips[int(random.integers(len(clips)))]
        length = min(len(clip), int(random.uniform(0.5, 1.5) * RATE) if has_pauses else needed)
        starts = random.integers(len(clip) - length + 1, size=2)
        part = max((clip[start : start + length] for start in starts), key=np.var)  # many clips are padded
        parts.append(part * scipy.signal.windows.tukey(length, 0.02 * RATE / length))
        pause = random.uniform(0.1, 0.8)  # drawn in any case, as the bundled detector's examples depend on it
        if has_pauses:
            parts.append(np.zeros(int(pause * RATE)))
    return np.asarray(soxr.resample(np.concatenate(parts)[:needed], RATE * speed, RATE))[:size]


def struck(samples: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Return the `samples` as knocks or strokes: bursts that swell and die away, at a pace that `random` draws."""
    time = np.arange(len(samples)) / RATE
    envelope = np.zeros(len(samples))
    pace = 2 ** random.uniform(-3, 0.3)
    unevenness = random.random()
    attack = 10 ** random.uniform(-3.5, -0.8)
    decay = 10 ** random.uniform(-2.1, -0.7)
    onset = random.uniform(0, pace)
    while onset < time[-1]:
        shape = np.exp(-np.maximum((onset - time) / attack, (time - onset) / decay))
        envelope += _gain(-random.uniform(0, 20) * unevenness) * shape
        onset += pace * (1 - unevenness + unevenness * random.exponential())
    return samples * envelope


def chewed(layers: Sequence[np.ndarray], random: np.random.Generator) -> np.ndarray:
    """Return the sounds in `layers` laid over each other, in swells at a pace of chewing that `random` draws.

    Eating then sounds like that of crisp food.
    """
    time = np.arange(len(layers[0])) / RATE
    envelope = np.full(len(time), _gain(-random.uniform(20, 60)))
    pace = random.uniform(0.45, 0.95)
    width = random.uniform(0.04, 0.14)
    fading = random.uniform(0, 4)
    for beat in np.arange(random.uniform(-0.2, pace), time[-1], pace):
        swell = np.exp(-(np.abs((time - beat - random.normal(0, 0.04)) / width) ** random.uniform(1.5, 4)))
        envelope += _gain(random.normal(0, 3) - fading * beat) * swell
    return envelope * sum(map(_unit, layers))


def elsewhere(
    samples: np.ndarray, backgrounds: Sequence[np.ndarray], random: np.random.Generator, strength: float = 1
) -> np.ndarray:
    """Return the `samples` after a room, a background, a microphone, a level and a codec that `random` draws.

    The background is one of the `backgrounds`, or noise. `strength`, from 0 to 1, sets how often the first three apply.
    """
    if random.random() < 0.5 * strength:
        samples = _in_a_room(samples, random)
    if random.random() < 0.4 * strength:
        samples = _unit(samples) + _gain(-random.uniform(10, 30)) * _unit(excerpt(backgrounds, len(samples), random))
    if random.random() < 0.7 * strength:
        samples = _unit(samples) + _gain(-random.uniform(12, 45)) * _noise(len(samples), random)
    if random.random() < strength:
        samples = _through_a_microphone(samples, random)
    samples = (samples / (np.abs(samples).max() + 1e-12) * _gain(random.uniform(-45, 6))).clip(-1, 1)
    samples = (np.rint(samples * 32767) / 32768).astype(np.float32)
    choice = random.integers(len(CODECS) + 2)  # the last two are Vorbis, and no codec
    if choice < len(CODECS):
        codec = list(CODECS)[choice]
        return through_codec(samples, codec, int(random.integers(*CODECS[codec][1:])))
    return through_vorbis(samples) if choice == len(CODECS) else samples


def through_codec(samples: np.ndarray, codec: str, bit_rate: int) -> np.ndarray:
    """Return the float32 `samples` encoded and decoded again, by a `codec` of `CODECS` at `bit_rate` bits a second."""
    data = io.BytesIO()
    with av.open(data, "w", format=CODECS[codec][0]) as container:
        stream = container.add_stream(codec, RATE, layout="mono", bit_rate=bit_rate)
        assert isinstance(stream, av.AudioStream)
        frame = av.AudioFrame.from_ndarray(samples[None], format="fltp", layout="mono")
        frame.sample_rate, frame.pts = RATE, 0
        container.mux(stream.encode(frame) + stream.encode(None))
    data.seek(0)
    with av.open(data, "r", format=CODECS[codec][0].replace("adts", "aac")) as encoded:
        frames = list(encoded.decode(audio=0))
    decoded = soxr.resample(np.concatenate([frame.to_ndarray()[0] for frame in frames]), frames[0].sample_rate, RATE)
    return np.resize(decoded[-len(samples) :], len(samples))  # an encoder's delay comes first


def through_vorbis(samples: np.ndarray) -> np.ndarray:
    """Return the `samples` encoded as Ogg Vorbis and decoded again."""
    data = io.BytesIO()
    soundfile.write(data, samples, RATE, format="OGG")
    data.seek(0)
    return np.asarray(soundfile.read(data, dtype="float32")[0])


def _in_a_room(samples: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """The echo is noise that falls by 60 dB in 0.1 to 0.7 s."""
    length = int(random.uniform(0.1, 0.7) * RATE)
    echo = random.normal(size=length) * _gain(np.linspace(0, -60, length))
    echo *= _gain(-random.uniform(0, 20)) / np.linalg.norm(echo)
    echo[0] = 1
    return np.asarray(scipy.signal.fftconvolve(samples, echo))[: len(samples)]


def _through_a_microphone(samples: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """An uneven response, which may lose the lows, or the highs as a telephone does."""
    hertz = np.maximum(scipy.fft.rfftfreq(len(samples), 1 / RATE), 1)
    octaves = np.log2(np.geomspace(60, RATE / 2, 8))
    decibels = random.normal(0, 4, len(octaves)) + random.normal(0, 2) * octaves
    response = _gain(np.interp(np.log2(hertz), octaves, decibels))
    response /= 1 + (2 ** random.uniform(4, 8.3) / hertz) ** 2
    if random.random() < 0.15:
        response /= 1 + (hertz / random.uniform(3400, 7000)) ** 24
    return np.asarray(scipy.fft.irfft(scipy.fft.rfft(samples) * response, len(samples)))


def _noise(size: int, random: np.random.Generator) -> np.ndarray:
    """Between white and brown."""
    spectrum = scipy.fft.rfft(random.normal(size=size))
    hertz = np.maximum(scipy.fft.rfftfreq(size, 1 / RATE), 50)
    return _unit(scipy.fft.irfft(spectrum / hertz ** random.random(), size))


def _unit(samples: np.ndarray) -> np.ndarray:
    return samples / (samples.std() + 1e-12)


def _gain(decibels: float | np.ndarray) -> np.ndarray:
    return np.asarray(10 ** (decibels / 20))
