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
    value: float
    low: float
    high: float

    @classmethod
    def exact(cls, value: float) -> "Amount":
        return cls(value, value, value)

    def times(self, factor: float) -> "Amount":
        return Amount(self.value * factor, self.low * factor, self.high * factor)

    def widened(self, error: float) -> "Amount":
        """With a further, independent error of ± `error` in the logarithm."""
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
        """From predictions for dishes that were not learnt from. Few dishes give a wider interval."""
        errors = (truth - predicted) / np.maximum(predicted, 1e-3) ** power
        low, high = np.quantile(errors, ENDS, method="weibull").tolist()
        return cls(max(-low, 0), max(high, 0), power)

    def around(self, value: float) -> Amount:
        unit = value**self.power
        return Amount(value, max(value - self.below * unit, 0), value + self.above * unit)


def total(amounts: Iterable[Amount | None]) -> Amount | None:
    """The sum of the known amounts in one meal, whose errors go together. None if none is known."""
    known = [amount for amount in amounts if amount is not None]
    return Amount(*map(sum, zip(*known, strict=True))) if known else None


def total_of_meals(amounts: Sequence[Amount | None]) -> Amount | None:
    """Like `total`, for separate meals, whose errors partly cancel."""
    if not (known := [amount for amount in amounts if amount is not None]):
        return None

    def joined(widths: list[float]) -> float:
        shared, own = sum(widths) ** 2, sum(width**2 for width in widths)
        return math.sqrt(_MEAL_CORRELATION * shared + (1 - _MEAL_CORRELATION) * own)

    value = sum(own.value for own in known)
    below, above = joined([own.value - own.low for own in known]), joined([own.high - own.value for own in known])
    return Amount(value, max(value - below, 0), value + above)


def known_sum(values: Iterable[float | None]) -> float | None:
    """None, never 0, if no value is known."""
    known = [value for value in values if value is not None]
    return sum(known) if known else None


def cells(amount: Amount | None) -> list[float | None]:
    """The value and its interval, as a table shows them."""
    return [None] * 3 if amount is None else [round(own, 1) for own in amount]


def rounded(value: float | None, places: int = 1) -> float | None:
    return None if value is None else round(value, places)
