"""How well two measurements of the same things agree, as validation studies report it."""

from typing import NamedTuple

import numpy as np

#: The standard deviations on either side of the mean that hold 95% of a normal distribution.
_Z = 1.96


class Agreement(NamedTuple):
    """A summary of paired measurements. All but `icc` are in the unit of the measurements.

    `bias` is the mean of measured less true. `lower` and `upper` are Bland and Altman's 95% limits of agreement. `icc`
    is the intraclass correlation coefficient (ICC).
    """

    bias: float
    lower: float
    upper: float
    icc: float


def agreement(measured: np.ndarray, truth: np.ndarray) -> Agreement:
    """Compare `measured` with `truth`, both of shape (pairs,), and return their bias, limits of agreement and ICC.

    The ICC is for absolute agreement of single measurements: Shrout and Fleiss's (2,1), McGraw and Wong's (A,1).
    With one pair, all but the bias is NaN.
    """
    count = len(truth)
    differences = measured - truth
    bias = float(differences.mean())
    if count < 2:
        return Agreement(bias=bias, lower=np.nan, upper=np.nan, icc=np.nan)
    # The mean squares of a two-way analysis of variance with two raters.
    subjects = np.var(measured + truth, ddof=1) / 2
    error = np.var(differences, ddof=1) / 2
    raters = count * bias**2 / 2
    denominator = subjects + error + 2 * (raters - error) / count
    icc = (subjects - error) / (denominator or np.nan)
    half_width = _Z * float(np.sqrt(2 * error))
    return Agreement(bias=bias, lower=bias - half_width, upper=bias + half_width, icc=float(icc))
