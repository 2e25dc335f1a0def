"""What the page offers while a reviewer types an amount, such as `150`, `5 oz`, `1 1/2 cups` or `25%`."""

import math
import re
from dataclasses import dataclass
from typing import TypedDict

from dietsense.errors import InputError
from dietsense.nutrition.portions.units import read_grams
from dietsense.review.edits import MAX_COUNT, TypedAmount, TypedLeftover

_QUANTITY = re.compile(
    r"(?:(?P<wholes>\d+) (?=\d+/))?(?P<number>\d+[.,]?\d*|[.,]\d+)?(?:/(?P<denominator>\d+))?\s*(?P<unit>.*)", re.DOTALL
)


class AmountOffer(TypedDict):
    """One reading of a typed amount: a `weight` as it was typed, or a `count` of a `measure` that weighs `grams`."""

    label: str
    weight: str | None
    measure: str | None
    count: float
    grams: float | None


@dataclass(frozen=True)
class _Quantity:
    """A typed text's number, if it starts with one, and the words after it in lower case."""

    number: float | None
    unit: str
    is_fraction: bool


def amount_offers(typed: TypedAmount) -> list[AmountOffer]:
    """Return what the `typed` text may mean, the likeliest first: a weight, and each household measure that fits."""
    quantity = _read_quantity(typed.text)
    offers = _measure_offers(quantity, typed.measures)
    if quantity.number is None:
        return offers
    label = typed.text if quantity.unit else f"{typed.text} g"
    as_weight = AmountOffer(label=label, weight=typed.text, measure=None, count=1, grams=None)
    if not quantity.is_fraction and _grams_per(quantity.unit) is not None:
        return [as_weight, *offers]
    # A text that fits nothing is still offered, because choosing it tells the reviewer what is wrong with it.
    return offers or [as_weight]


def leftover_share(typed: TypedLeftover) -> float | None:
    """Return the share from 0 to 1 that the `typed` percentage, fraction or weight stands for, or None if it is none.

    A bare number is a percentage, unless it is below 1.
    """
    quantity = _read_quantity(typed.text)
    if quantity.number is None:
        return None
    if not quantity.unit and (quantity.is_fraction or quantity.number < 1):
        share = quantity.number
    elif quantity.unit in ("", "%"):
        share = quantity.number / 100
    elif typed.served and (unit_grams := _grams_per(quantity.unit)):
        share = quantity.number * unit_grams / typed.served
    else:
        return None
    return share if 0 <= share <= 1 else None


def _read_quantity(text: str) -> _Quantity:
    """Read `2 cups`, `1/2`, `1 1/2 slice` or `0,5`."""
    text = re.sub(" ?½", " 1/2", text).strip()
    parts = _QUANTITY.fullmatch(text)
    assert parts, "every part of the pattern is optional"
    number = None
    if parts["number"]:
        numerator = float(parts["number"].replace(",", "."))
        denominator = float(parts["denominator"] or 1)
        number = float(parts["wholes"] or 0) + numerator / denominator if denominator else math.inf
    return _Quantity(number=number, unit=parts["unit"].lower(), is_fraction="/" in text)


def _grams_per(unit: str) -> float | None:
    """The grams in one `unit`, or None if it is no unit of weight. No unit at all means grams."""
    try:
        return read_grams(f"1 {unit}", "The amount")
    except InputError:
        return None


def _measure_offers(quantity: _Quantity, measures: list[tuple[str, float]]) -> list[AmountOffer]:
    count = 1 if quantity.number is None else quantity.number
    if not 0 < count <= MAX_COUNT:
        return []
    singular_words = [re.sub(r"(?<=..)e?s$", "", word) for word in _slices_as_pieces(quantity.unit).split()]
    return [
        AmountOffer(label=f"{round(count, 2):g} × {name}", weight=None, measure=name, count=count, grams=count * grams)
        for name, grams in measures
        if all(word in _slices_as_pieces(name.lower()) for word in singular_words)
    ]


def _slices_as_pieces(text: str) -> str:
    """A table may say `piece` where a person says `slice`, or the reverse."""
    return text.replace("slice", "piece")
