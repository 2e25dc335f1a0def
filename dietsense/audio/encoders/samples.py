"""Generated sounds, on which networks are calibrated, checked and timed. So no clip affects another."""

import numpy as np

_SOUND_SAMPLES = 4000
_RESONANCES = 14


def calibration_sounds(count: int, length: int, seed: int) -> np.ndarray:
    """Return (`count`, `length`) samples that mix coloured noise, harmonics and bursts, drawn from the `seed`.

    The first sound is silence.
    """
    random = np.random.default_rng(seed)
    time = np.arange(length)
    sounds = np.zeros((count, length), np.float32)
    for sound in sounds[1:]:
        spectrum = np.fft.rfft(random.normal(size=length))
        noise = np.fft.irfft(spectrum / np.arange(1, len(spectrum) + 1) ** random.uniform(0, 1.5), length)
        phase = random.uniform(0.03, 0.15) * time * (1 + random.uniform(-0.1, 0.1) * time / length)
        voice = sum(np.sin(k * phase) * random.uniform(0.1, 1) / k for k in range(1, 20))
        envelope = np.interp(time, np.linspace(0, length, 6), 10 ** random.uniform(-2, 0, 6))
        sound[:] = envelope * (noise / noise.std() * 10 ** random.uniform(-3, 0) + voice * random.integers(2))
    return sounds


def sample_recordings(count: int, length: int, seed: int) -> np.ndarray:
    """Return (`count`, `length`) samples, in which `calibration_sounds` from the `seed` follow each other.

    Each recording has a level of its own.
    """
    sounds = calibration_sounds(1 + count * -(-length // _SOUND_SAMPLES), _SOUND_SAMPLES, seed)[1:]
    levels = 10 ** np.random.default_rng(seed).uniform(-2.5, -0.5, (count, 1))
    return (levels * sounds.reshape(count, -1)[:, :length]).astype(np.float32)


def with_resonances(sounds: np.ndarray, seed: int) -> np.ndarray:
    """Return the (count, length) `sounds` with peaks and dips in their spectra, as a mouth or a room gives.

    The `seed` draws them.
    """
    random = np.random.default_rng(seed)
    spectra = np.fft.rfft(sounds)
    pitch = np.sqrt(np.linspace(0, 1, spectra.shape[1]))  # roughly the Mel scale
    for spectrum in spectra:
        spectrum *= 10 ** np.interp(pitch, np.linspace(0, 1, _RESONANCES), random.normal(0, 0.5, _RESONANCES))
    return np.fft.irfft(spectra, sounds.shape[1])
