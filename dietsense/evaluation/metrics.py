"""Scores as fractions. A score that the data leave undefined is NaN, never 0."""

import numpy as np


def ratio(numerator: np.ndarray | float, denominator: np.ndarray | float) -> np.ndarray:
    """Return `numerator` divided by `denominator`, element by element, with NaN where the denominator is 0."""
    return np.asarray(numerator) / np.where(np.asarray(denominator) == 0, np.nan, denominator)


def defined_mean(values: np.ndarray) -> float:
    """Return the mean of the `values` that are not NaN, or NaN if there are none."""
    return float(ratio(np.nansum(values), np.isfinite(values).sum()))


def confusion_matrix(truth: np.ndarray, predicted: np.ndarray, classes: int) -> np.ndarray:
    """Count how often each class was taken for each other one.

    `truth` and `predicted` hold class numbers below `classes`, and have the same shape. Returns the (classes, classes)
    counts, with the truth in rows.
    """
    cells = truth.ravel().astype(np.int64) * classes + predicted.ravel()
    return np.bincount(cells, minlength=classes**2).reshape(classes, classes)


def unweighted_average_recall(truth: np.ndarray, predicted: np.ndarray) -> float:
    """Return the mean recall of the classes that occur in `truth`. It and `predicted` are (items,) labels."""
    _, classes = np.unique(truth, return_inverse=True)
    return float((np.bincount(classes, truth == predicted) / np.bincount(classes)).mean())


def concordance_correlation(truth: np.ndarray, predicted: np.ndarray) -> float:
    """Return Lin's concordance correlation of `truth` and `predicted`, which are (items,) numbers.

    It is 2 cov / (var₁ + var₂ + (mean₁ − mean₂)²), and lies between −1 and 1.
    """
    covariance = ((truth - truth.mean()) * (predicted - predicted.mean())).mean()
    return float(ratio(2 * covariance, truth.var() + predicted.var() + (truth.mean() - predicted.mean()) ** 2))


def detection_scores(confusion: np.ndarray) -> dict[str, float]:
    """Return a detector's `accuracy`, `precision`, `recall` and `f1`, under those names.

    `confusion` holds the counts [[true negatives, false positives], [misses, hits]].
    """
    (rejected, false_alarms), (missed, hits) = confusion
    return {
        "accuracy": float(ratio(hits + rejected, confusion.sum())),
        "precision": float(ratio(hits, hits + false_alarms)),
        "recall": float(ratio(hits, hits + missed)),
        "f1": float(ratio(2 * hits, 2 * hits + false_alarms + missed)),
    }


def intersection_over_union(truth: np.ndarray, predicted: np.ndarray) -> float:
    """Return the overlap of `truth` and `predicted`, two boolean masks of one shape, as a share of their union."""
    return float(ratio((truth & predicted).sum(), (truth | predicted).sum()))


def average_precision(truth: np.ndarray, scores: np.ndarray) -> float:
    """Return the precision at each positive's score, averaged. Equal scores count as one threshold.

    `truth` is true for the positives. `scores` has the same shape, and is higher where a positive is likelier.
    """
    positives = np.sort(scores[truth])
    everything = np.sort(scores, axis=None)
    hits = len(positives) - np.searchsorted(positives, positives)
    retrieved = len(everything) - np.searchsorted(everything, positives)
    return float(ratio((hits / retrieved).sum(), len(positives)))
