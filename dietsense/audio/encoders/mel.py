"""Slaney's Mel filters at 16 kHz. librosa has them too, but takes longer to import than minutes of sound to scan."""

from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from dietsense.audio.encoders.settings import WHISPER_RATE

#: The scale is linear up to 1 kHz, which is 15 Mel. Above that, 27 Mel are a factor of 6.4.
_KNEE_HERTZ, _KNEE_MEL, _GROWTH = 1000, 15, np.log(6.4) / 27

WHISPER_BANDS = 80
_WHISPER_POINTS, _WHISPER_HOP = 400, 160


def mel_edges(bands: int) -> np.ndarray:
    """Return the `bands` + 2 edges in hertz. Band i rises from edge i, peaks at the next, and ends at the one after."""
    mels = np.linspace(0, _KNEE_MEL + np.log(WHISPER_RATE / 2 / _KNEE_HERTZ) / _GROWTH, bands + 2)
    return _KNEE_HERTZ * np.where(mels < _KNEE_MEL, mels / _KNEE_MEL, np.exp(_GROWTH * (mels - _KNEE_MEL)))


def mel_filters(points: int, bands: int, *, equal_area: bool) -> np.ndarray:
    """Return the (`bands`, frequencies) triangles for a Fourier transform of so many `points`.

    Each has an area of 1 with `equal_area`, and otherwise a height of 1.
    """
    edges = mel_edges(bands)
    hertz = np.fft.rfftfreq(points, 1 / WHISPER_RATE)
    heights = 2 / (edges[2:] - edges[:-2]) if equal_area else np.ones(bands)
    triangles = [np.interp(hertz, edges[band : band + 3], [0, heights[band], 0]) for band in range(bands)]
    return np.array(triangles, np.float32)


def log_mel(sounds: np.ndarray) -> np.ndarray:
    """Return Whisper's (batch, bands, slices) input for (batch, samples) `sounds`.

    Each sound keeps the 80 dB below its peak.
    """
    taper, filters = _whisper_tables()
    margin = _WHISPER_POINTS // 2
    padded = np.pad(sounds.astype(np.float32, copy=False), [(0, 0), (margin, margin)], mode="reflect")
    slices = sliding_window_view(padded, _WHISPER_POINTS, axis=1)[:, ::_WHISPER_HOP][:, :-1]
    power = np.square(np.abs(np.fft.rfft(slices * taper)))
    logs = np.log10(np.maximum(filters @ power.transpose(0, 2, 1), 1e-10))
    return (np.maximum(logs, logs.max(axis=(1, 2), keepdims=True) - 8) + 4) / 4


@cache
def _whisper_tables() -> tuple[np.ndarray, np.ndarray]:
    taper = np.hanning(_WHISPER_POINTS + 1)[:-1].astype(np.float32)
    return taper, mel_filters(_WHISPER_POINTS, WHISPER_BANDS, equal_area=True)
