"""How well two measurements of the same things agree, as validation studies report it."""

from typing import NamedTuple

import numpy as np

_Z = 1.96


class Agreement(NamedTuple):
    """`bias` is the mean of measured less true. `lower` and `upper` are Bland and Altman's 95% limits of agreement."""

    bias: float
    lower: float
    upper: float
    icc: float


def agreement(measured: np.ndarray, truth: np.ndarray) -> Agreement:
    """The ICC is for absolute agreement of single measurements: Shrout and Fleiss's (2,1), McGraw and Wong's (A,1).

    With one pair, all but the bias is NaN.
    """
    count, differences = len(truth), measured - truth
    bias = float(differences.mean())
    if count < 2:
        return Agreement(bias, np.nan, np.nan, np.nan)
    # The mean squares of a two-way analysis of variance with two raters.
    subjects, error, raters = np.var(measured + truth, ddof=1) / 2, np.var(differences, ddof=1) / 2, count * bias**2 / 2
    icc = (subjects - error) / ((subjects + error + 2 * (raters - error) / count) or np.nan)
    width = _Z * float(np.sqrt(2 * error))
    return Agreement(bias, bias - width, bias + width, float(icc))
