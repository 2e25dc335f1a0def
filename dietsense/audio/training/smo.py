"""Sequential minimal optimisation (Fan, Chen and Lin 2005) for the many small SVMs of folds and sweeps.

It takes the steps that libsvm takes, so it ends at the same solution, but its loops are vectorised and read the Gram
matrix in place. It lacks libsvm's shrinking, which pays on hard problems, so it gives those up.
"""

from dataclasses import dataclass

import numba
import numpy as np

#: As in scikit-learn's SVC and SVR: the gap at which to stop, and the error that a regression ignores.
_TOLERANCE = 1e-3
_TUBE = 0.1
_LEAST_CURVATURE = 1e-12
_MOST_STEPS_A_VARIABLE = 20
_ALL_BUT_SIGN = 2**63 - 1


@dataclass(frozen=True)
class Kernel:
    """A Gram matrix as libsvm holds it: its `rows` in single precision, and its `diagonal` in double."""

    rows: np.ndarray
    diagonal: np.ndarray

    @classmethod
    def of(cls, gram: np.ndarray, *, for_regression: bool) -> "Kernel":
        """Return the kernel of the (clips, clips) `gram`. One `for_regression` has two columns for each clip."""
        copies = 1 + for_regression
        return cls(np.tile(gram.astype(np.float32), copies), np.tile(gram.diagonal(), copies))


def classify(kernel: Kernel, is_positive: np.ndarray, limits: np.ndarray) -> tuple[np.ndarray, float] | None:
    """Return the dual coefficients and the bias that tell the clips where `is_positive`, or None if that is hard.

    `kernel` has the clips' products, and `limits` each one's C.
    """
    signs = np.where(is_positive, -1.0, 1.0)  # libsvm's first class has the positive sign
    solution = _solve(kernel, signs, signs * limits)
    return solution and (-solution[0], -solution[1])


def regress(kernel: Kernel, truth: np.ndarray, c: float) -> tuple[np.ndarray, float] | None:
    """Return the dual coefficients and the bias that predict the `truth`, or None if that is hard.

    `kernel` has the clips' products, and `c` is the penalty.
    """
    solution = _solve(kernel, np.concatenate([truth - _TUBE, truth + _TUBE]), np.repeat([c, -c], len(truth)))
    return solution and (solution[0].reshape(2, -1).sum(axis=0), solution[1])


def _solve(kernel: Kernel, wanted: np.ndarray, limits: np.ndarray) -> tuple[np.ndarray, float] | None:
    """Each dual lies between 0 and its signed limit, and they sum to 0. A free one's decision is its `wanted` value."""
    lowest = np.minimum(limits, 0)
    highest = np.maximum(limits, 0)
    duals = np.zeros(len(wanted))
    errors = wanted.astype(np.float64)
    ranks = np.arange(len(wanted)) + len(wanted) * (limits < 0)  # libsvm's order, in which the last of equals wins
    if not _optimise(kernel.rows, kernel.diagonal, lowest, highest, ranks, duals, errors):
        return None
    can_rise = duals < highest
    can_fall = duals > lowest
    if (can_rise & can_fall).any():
        return duals, float(errors[can_rise & can_fall].mean())
    return duals, float(errors[can_rise].max() + errors[can_fall].min()) / 2


@numba.njit(nogil=True, cache=True, error_model="numpy")
def _optimise(
    rows: np.ndarray,
    diagonal: np.ndarray,
    lowest: np.ndarray,
    highest: np.ndarray,
    ranks: np.ndarray,
    duals: np.ndarray,
    errors: np.ndarray,
) -> bool:
    """Raise one dual and lower another at a time, and keep the `errors` up to date. Returns whether that converged."""
    size = len(duals)
    merits = np.empty(size)
    for _ in range(_MOST_STEPS_A_VARIABLE * size):
        for at in range(size):
            error = errors[at]
            merits[at] = error if duals[at] < highest[at] else -np.inf
        up = _highest(merits, ranks)
        up_row, up_error, up_diagonal = rows[up % len(rows)], merits[up], diagonal[up]
        too_far = 0
        for at in range(size):
            difference = up_error - errors[at]
            gap = difference if (duals[at] > lowest[at]) & (difference > 0) else 0.0
            too_far += gap >= _TOLERANCE
            merits[at] = gap * gap / _curvature(up_diagonal, diagonal[at], up_row[at])
        if not too_far:
            return True
        down = _highest(merits, ranks)
        down_row = rows[down % len(rows)]
        room_up, room_down = highest[up] - duals[up], duals[down] - lowest[down]
        step = min(
            (up_error - errors[down]) / _curvature(up_diagonal, diagonal[down], up_row[down]), room_up, room_down
        )
        duals[up] = highest[up] if step == room_up else duals[up] + step
        duals[down] = lowest[down] if step == room_down else duals[down] - step
        for at in range(size):
            errors[at] -= up_row[at] * step - down_row[at] * step
    return False


@numba.njit(nogil=True, cache=True, inline="always")
def _curvature(first_square: float, second_square: float, product: float) -> float:
    curvature = first_square + second_square - 2.0 * product
    return curvature if curvature > 0 else _LEAST_CURVATURE


@numba.njit(nogil=True, cache=True)
def _highest(values: np.ndarray, ranks: np.ndarray) -> int:
    """The place of the highest value, and among equals of the highest rank. Only a search of integers vectorises."""
    bits = values.view(np.int64)
    best = _in_order(bits[0])
    for at in range(len(bits)):
        best = max(best, _in_order(bits[at]))
    best_bits = _in_order(best)
    best_rank = 0
    for at in range(len(bits)):
        best_rank = max(best_rank, ranks[at] * (bits[at] == best_bits))
    return best_rank % len(bits)


@numba.njit(nogil=True, cache=True, inline="always")
def _in_order(bits: int) -> int:
    """A float's bits as an integer that sorts as the float does, or the other way round."""
    return bits ^ ((bits >> 63) & _ALL_BUT_SIGN)
