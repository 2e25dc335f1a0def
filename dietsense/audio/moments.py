"""Pooling by mean and deviation. A model predicts with this alone, which needs neither PyTorch nor scikit-learn."""

import numpy as np

from dietsense.errors import UsageError

_VALUES_AT_ONCE = 2**22  # a long clip is pooled in parts


def mean_and_deviation(bag: np.ndarray) -> np.ndarray:
    """Return each feature's mean, and then each one's standard deviation, over a (frames, features) `bag`."""
    means, deviations = [], []
    width = max(64, _VALUES_AT_ONCE // len(bag))
    for start in range(0, bag.shape[1], width):
        values = bag[:, start : start + width].astype(np.float32)
        means.append(values.mean(axis=0, dtype=np.float64).astype(np.float32))
        values -= means[-1]
        deviations.append(np.sqrt(np.einsum("fc,fc->c", values, values) / len(bag)))
    return finite(np.concatenate(means + deviations))


def finite(values: np.ndarray) -> np.ndarray:
    """Return the `values`, or raise `UsageError` if one is NaN or infinite."""
    if not np.isfinite(values).all():
        raise UsageError("A bag holds NaN or inf.")
    return values
