"""Generated sounds, on which int8 is calibrated and checked. So a clip's features never depend on a corpus."""

import numpy as np


def calibration_sounds(count: int, length: int, seed: int) -> np.ndarray:
    """(count, length) samples that mix coloured noise, harmonics and bursts. The first is silence."""
    random, time = np.random.default_rng(seed), np.arange(length)
    sounds = np.zeros((count, length), np.float32)
    for sound in sounds[1:]:
        spectrum = np.fft.rfft(random.normal(size=length))
        noise = np.fft.irfft(spectrum / np.arange(1, len(spectrum) + 1) ** random.uniform(0, 1.5), length)
        phase = random.uniform(0.03, 0.15) * time * (1 + random.uniform(-0.1, 0.1) * time / length)
        voice = sum(np.sin(k * phase) * random.uniform(0.1, 1) / k for k in range(1, 20))
        envelope = np.interp(time, np.linspace(0, length, 6), 10 ** random.uniform(-2, 0, 6))
        sound[:] = envelope * (noise / noise.std() * 10 ** random.uniform(-3, 0) + voice * random.integers(2))
    return sounds
