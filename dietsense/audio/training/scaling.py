"""Standardise and fuse pooled vectors into those that the SVM sees."""

from collections.abc import Sequence

import numpy as np
from sklearn.preprocessing import StandardScaler


def fit_scaling(blocks: Sequence[np.ndarray], by_frames: Sequence[bool]) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean and divisor that standardise the (clips, features) `blocks` side by side, with equal weight.

    `by_frames` marks blocks of means and deviations that are scaled by their frames' spread, not their own.
    """
    scalers = [StandardScaler().fit(block.astype(np.float64)) for block in blocks]
    varying = np.array([max(1, np.count_nonzero(scaler.var_)) for scaler in scalers])
    scales = [
        _frame_scale(scaler) if marked else scaler.scale_ for scaler, marked in zip(scalers, by_frames, strict=True)
    ]
    weights = np.sqrt(varying / varying.mean())
    scale = np.concatenate([block_scale * weight for block_scale, weight in zip(scales, weights, strict=True)])
    return np.concatenate([scaler.mean_ for scaler in scalers]), scale


def _frame_scale(scaler: StandardScaler) -> np.ndarray:
    """Each feature's deviation over all frames, times the factor that gives the block unit variance on average.

    The deviation over clips would not do. A feature that follows a frame's position has almost none among
    clips of one length, so at any other length it would outvote all the rest.
    """
    variance_of_means, variance_of_deviations = np.split(scaler.var_, 2)
    _, mean_deviations = np.split(scaler.mean_, 2)
    spread = np.tile(np.sqrt(variance_of_means + variance_of_deviations + mean_deviations**2), 2)
    spread[spread < 1e-12] = 1
    shares = (scaler.var_ / spread**2)[scaler.var_ > 0]
    return spread * np.sqrt(shares.mean()) if len(shares) else spread


def within_speakers(vectors: np.ndarray, speakers: np.ndarray) -> np.ndarray:
    """Return the (clips, features) `vectors`, standardised by the mean and deviation of each one's speaker.

    `speakers` has each clip's speaker.
    """
    result = np.empty_like(vectors)
    for speaker in np.unique(speakers):
        result[speakers == speaker] = StandardScaler().fit_transform(vectors[speakers == speaker].astype(np.float64))
    return result
