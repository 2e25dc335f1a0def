"""Tell sound from silence, step by step, and give a coarse spectrum to draw."""

import librosa
import numpy as np
import scipy

SILENT_DB = -65
#: Below this level, a step whose loudness varies by less than `_STEADY_DB` is room noise.
QUIET_DB = -45
BANDS = 48

_STEADY_DB = 4
_SLICES_PER_STEP = 10


class Listener:
    """For samples at `rate`, in steps of `step` seconds."""

    def __init__(self, rate: int, step: float) -> None:
        self.slice_size = round(step * rate) // _SLICES_PER_STEP
        self.filters = librosa.filters.mel(sr=rate, n_fft=self.slice_size, n_mels=BANDS)

    def __call__(self, samples: np.ndarray, steps: int) -> tuple[np.ndarray, np.ndarray]:
        """For each step: whether there is anything to hear, and its Mel spectrum in dB."""
        slices = np.resize(samples, (steps, _SLICES_PER_STEP, self.slice_size))
        levels = 10 * np.log10(slices.var(axis=2) + 1e-12)
        peaks = levels.max(axis=1)
        steady = peaks - np.median(levels, axis=1) < _STEADY_DB
        audible = (peaks > SILENT_DB) & ~((peaks < QUIET_DB) & steady)
        power = (np.abs(scipy.fft.rfft(slices * np.hanning(self.slice_size))) ** 2).mean(axis=1)
        return audible, (10 * np.log10(np.einsum("sf,bf->sb", power, self.filters) + 1e-12)).clip(max=127)
