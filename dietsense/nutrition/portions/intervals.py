"""A quantity with its 80% interval, and how such quantities add up."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

#: The quantiles at the ends of every interval.
ENDS = (0.1, 0.9)
#: How far the errors of one person's meals go together. It is an assumption: 0 would make a week look exact.
_MEAL_CORRELATION = 0.25


class Amount(NamedTuple):
    """A `value`, such as grams or kilocalories, and the `low` and `high` ends of its 80% interval."""

    value: float
    low: float
    high: float

    @classmethod
    def exact(cls, value: float) -> "Amount":
        """Return `value` as an amount whose interval has no width."""
        return cls(value, value, value)

    def times(self, factor: float) -> "Amount":
        """Return the value and both ends multiplied by `factor`."""
        return Amount(self.value * factor, self.low * factor, self.high * factor)

    def widened(self, error: float) -> "Amount":
        """Return the same value with a further, independent error of ± `error` in the logarithm."""
        if not error or not self.value:
            return self
        below = math.hypot(math.log(self.value / self.low), error) if self.low else math.inf
        above = math.hypot(math.log(self.high / self.value), error)
        return Amount(self.value, self.value * math.exp(-below), self.value * math.exp(above))


@dataclass(frozen=True)
class ErrorSpread:
    """The truth lies from `below` under a value to `above` over it, both in units of value ** `power`."""

    below: float
    above: float
    power: float = 1.0

    @classmethod
    def measured(cls, predicted: np.ndarray, truth: np.ndarray, power: float = 1.0) -> "ErrorSpread":
        """Return the spread of `truth` around `predicted`, in units of the prediction to the `power`.

        Both arrays are (dishes,), for dishes that the model did not learn from. Few dishes give a wider interval.
        """
        errors = (truth - predicted) / np.maximum(predicted, 1e-3) ** power
        low, high = np.quantile(errors, ENDS, method="weibull").tolist()
        return cls(max(-low, 0), max(high, 0), power)

    def around(self, value: float) -> Amount:
        """Return `value` with the interval that this spread gives it, which never reaches below 0."""
        unit = value**self.power
        return Amount(value, max(value - self.below * unit, 0), value + self.above * unit)


def total(amounts: Iterable[Amount | None]) -> Amount | None:
    """Return the sum of the known `amounts` in one meal, whose errors go together, or None if none is known."""
    known = [amount for amount in amounts if amount is not None]
    if not known:
        return None
    values, lows, highs = zip(*known, strict=True)
    return Amount(sum(values), sum(lows), sum(highs))


def total_of_meals(amounts: Sequence[Amount | None]) -> Amount | None:
    """Return the sum of the known `amounts` of separate meals, whose errors partly cancel, or None if none is known."""
    known = [amount for amount in amounts if amount is not None]
    if not known:
        return None
    value = sum(amount.value for amount in known)
    below = _combined_width([amount.value - amount.low for amount in known])
    above = _combined_width([amount.high - amount.value for amount in known])
    return Amount(value, max(value - below, 0), value + above)


def _combined_width(widths: list[float]) -> float:
    """One side of a sum's interval, from the same side of each meal's."""
    variance_if_shared = sum(widths) ** 2
    variance_if_independent = sum(width**2 for width in widths)
    return math.sqrt(_MEAL_CORRELATION * variance_if_shared + (1 - _MEAL_CORRELATION) * variance_if_independent)


def known_sum(values: Iterable[float | None]) -> float | None:
    """Return the sum of the `values` that are known. It is None, never 0, if none is."""
    known = [value for value in values if value is not None]
    return sum(known) if known else None


def cells(amount: Amount | None) -> list[float | None]:
    """Return the value and the two ends of `amount` as a table shows them: to one decimal, or None if unknown."""
    if amount is None:
        return [None, None, None]
    return [round(number, 1) for number in amount]


def rounded(value: float | None, places: int = 1) -> float | None:
    """Return `value` rounded to so many decimal `places`, or None if it is unknown."""
    return None if value is None else round(value, places)
