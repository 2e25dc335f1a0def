"""What one photo says about amounts. It is stored, so it holds nothing of a composition table."""

from dataclasses import dataclass

from dietsense.nutrition.amounts import Amount
from dietsense.nutrition.composition import MACROS
from dietsense.vision.masks.outlines import Food

#: What can be weighed, and what a portion model can learn.
TARGETS = ("grams", *MACROS)


@dataclass(frozen=True)
class Estimate:
    """A portion model's `totals` for the targets that it learnt, and each food's `parts` of them, by its name."""

    totals: dict[str, Amount]
    parts: dict[str, dict[str, float]]


@dataclass(frozen=True)
class Sight:
    """`helping` says how large the helping looks, in logits: 0 is a restaurant's plate, and -3 a snack.

    There is an `estimate` only if a portion model has learnt from photos like this one.
    """

    foods: list[Food]
    helping: float | None = None
    estimate: Estimate | None = None
