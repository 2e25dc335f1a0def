"""From a photo's foods to their grams, energy and macronutrients, each with its source."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

from dietsense.nutrition.composition.database import FoodProfile
from dietsense.nutrition.composition.table import MACROS
from dietsense.nutrition.portions.intervals import Amount, cells, known_sum, rounded, total
from dietsense.nutrition.portions.photo import TARGETS, PhotoAnalysis
from dietsense.nutrition.portions.usual import (
    DENSITY_SPREAD,
    GRAMS_SPREAD,
    KCAL_SPREAD,
    TYPICAL_GRAMS,
    USUAL,
    UsualRule,
)

#: A food's part p of its plate is off by this × √(-log p) in the logarithm. `benchmarks.portions` checks it.
_PART_ERROR = 0.55


class PortionSource(StrEnum):
    """Where a portion comes from, the surest first."""

    WEIGHED = "weighed"
    REVIEWED = "reviewed"
    ESTIMATED = "estimated"
    USUAL = "usual"


@dataclass(frozen=True, slots=True)
class Portion:
    """One food's amounts. `macros` are protein, fat and carbohydrate. What is unknown is None.

    The intervals are the food's part of its plate's, so they add up. `part_error` is how unsure that part is.
    `nutrient_source` is `composition`, or the source of an energy that does not come from the table.
    """

    source: PortionSource | None
    grams: Amount | None
    kcal: Amount | None
    macros: tuple[float | None, ...]
    nutrient_source: str | None
    part_error: float = 0.0

    @property
    def values(self) -> dict[str, float | None]:
        """Each of the `TARGETS`, without its interval."""
        amounts = (self.grams.value if self.grams else None, self.kcal.value if self.kcal else None, *self.macros)
        return dict(zip(TARGETS, amounts, strict=True))

    def times(self, factor: float, error: float = 0.0) -> "Portion":
        """`error` is the factor's own, in the logarithm."""
        grams, kcal = (own and own.times(factor).widened(error) for own in (self.grams, self.kcal))
        macros = tuple(None if own is None else own * factor for own in self.macros)
        return Portion(self.source, grams, kcal, macros, self.nutrient_source, self.part_error)

    def alone(self) -> "Portion":
        """With the intervals of this food by itself, which are wider than its plate's."""
        return self.times(1, self.part_error) if self.part_error else self


NO_PORTION = Portion(None, None, None, (None,) * (len(MACROS) - 1), None)
#: The columns of `amount_cells`.
AMOUNT_COLUMNS = ("grams", "kcal", "kcal_low", "kcal_high", *MACROS[1:])


def amount_cells(portion: Portion) -> list[float | None]:
    return [rounded(portion.grams and portion.grams.value), *cells(portion.kcal), *map(rounded, portion.macros)]


def summed(portions: Sequence[Portion], add: Callable[[list[Amount | None]], Amount | None] = total) -> Portion:
    """The sum of what is known. Its source is the least sure of theirs."""
    if len(portions) < 2:
        return portions[0] if portions else NO_PORTION
    sources, of_nutrients = {own.source for own in portions}, {own.nutrient_source for own in portions} - {None}
    return Portion(
        next((source for source in reversed(PortionSource) if source in sources), None),
        add([own.grams for own in portions]),
        add([own.kcal for own in portions]),
        tuple(map(known_sum, zip(*(own.macros for own in portions), strict=True))),
        "mixed" if len(of_nutrients) > 1 else next(iter(of_nutrients), None),
    )


def part_error(part: float) -> float:
    return _PART_ERROR * math.sqrt(-math.log(min(max(part, 1e-3), 1)))


def portion_of(source: PortionSource, known: Mapping[str, Amount], profile: FoodProfile, error: float = 0.0) -> Portion:
    """Complete the `known` targets from the composition table. Energy alone gives the grams."""
    grams, kcal, (density, *per_gram) = known.get("grams"), known.get("kcal"), profile.per_gram
    nutrient_source = source.value if kcal else "composition" if grams and density is not None else None
    if not grams and kcal and density:
        grams = kcal.times(1 / density)
    if not kcal and grams and density is not None:
        kcal = grams.times(density)
    macros = tuple(
        known[name].value if name in known else None if grams is None or own is None else grams.value * own
        for name, own in zip(MACROS[1:], per_gram, strict=True)
    )
    return Portion(source if grams or kcal else None, grams, kcal, macros, nutrient_source, error)


def usual_portion(profile: FoodProfile, share: float | None, helping: float | None, rule: UsualRule = USUAL) -> Portion:
    """`share` is the food's of the food area in its photo. A glass shows little of its drink, so that has none."""
    if profile.usual_grams is None:
        return NO_PORTION
    grams = rule.grams(profile.usual_grams, None if profile.is_drink else share, helping)
    own = portion_of(PortionSource.USUAL, {"grams": GRAMS_SPREAD.around(grams)}, profile, part_error(share or 1))
    return replace(own, kcal=own.kcal and KCAL_SPREAD.around(own.kcal.value))


def seen_portion(
    analysis: PhotoAnalysis, seen_as: Sequence[str], share: float | None, profile: FoodProfile, renamed: bool = False
) -> Portion:
    """The estimate for the areas that the photo calls `seen_as`, or else the usual portion.

    If a person has `renamed` the food, the estimate keeps only its grams.
    """
    if not analysis.estimate or not seen_as or not all(name in analysis.estimate.parts for name in seen_as):
        return usual_portion(profile, share, analysis.helping)
    parts = {
        target: sum(analysis.estimate.parts[name][target] for name in seen_as) for target in analysis.estimate.totals
    }
    known = {name: own.times(parts[name]) for name, own in analysis.estimate.totals.items()}
    if renamed and "grams" in known:
        known = {"grams": known["grams"]}
    own = portion_of(PortionSource.ESTIMATED, known, profile, part_error(next(iter(parts.values()))))
    if "kcal" in known or not own.kcal:
        return own
    return replace(own, kcal=own.kcal.widened(math.log1p(DENSITY_SPREAD.above)))


def shared_out(
    known: Mapping[str, float], portions: Sequence[Portion], shares: Sequence[float | None]
) -> list[Portion]:
    """Divide a weighed total among foods, in proportion to their `portions` so far.

    A food without one counts as a typical food with its `shares` of the photo.
    """
    guesses = [
        own.grams.value if own.grams else USUAL.grams(TYPICAL_GRAMS, share, 0.0)
        for own, share in zip(portions, shares, strict=True)
    ]
    guesses = guesses if any(guesses) else [1.0] * len(guesses)
    values = {name: [own.values[name] for own in portions] for name in TARGETS} | {"grams": list(guesses)}
    parts = {name: _parts(column, guesses) for name, column in values.items()}
    lead = "grams" if "grams" in known else "kcal"
    result = []
    for index, own in enumerate(portions):
        exact = {name: Amount.exact(amount * parts[name][index]) for name, amount in known.items()}
        before = values[lead][index]
        scaled = own.times(exact[lead].value / before) if before else NO_PORTION
        grams, kcal = (
            exact.get(name) or (rest and DENSITY_SPREAD.around(rest.value))
            for name, rest in (("grams", scaled.grams), ("kcal", scaled.kcal))
        )
        macros = (
            exact[name].value if name in exact else rest for name, rest in zip(MACROS[1:], scaled.macros, strict=True)
        )
        nutrient_source = PortionSource.WEIGHED.value if "kcal" in known else scaled.nutrient_source
        result.append(
            Portion(PortionSource.WEIGHED, grams, kcal, tuple(macros), nutrient_source, part_error(parts[lead][index]))
        )
    return result


def _parts(values: Sequence[float | None], grams: Sequence[float]) -> list[float]:
    """Each value's share of their sum. An unknown one has as much per gram as the others."""
    pairs = [(value, weight) for value, weight in zip(values, grams, strict=True) if value is not None]
    if not sum(value for value, _ in pairs) or not sum(weight for _, weight in pairs):
        return [weight / sum(grams) for weight in grams]
    density = sum(value for value, _ in pairs) / sum(weight for _, weight in pairs)
    filled = [density * weight if value is None else value for value, weight in zip(values, grams, strict=True)]
    return [value / sum(filled) for value in filled]
