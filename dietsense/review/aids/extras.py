"""Ask for what photos hide: the spread on bread, the milk in coffee, the dressing on salad."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypedDict

from dietsense.diary.meals.servings import Serving
from dietsense.nutrition.coding.coder import as_addition
from dietsense.nutrition.composition import categories
from dietsense.nutrition.composition.database import FoodDatabase
from dietsense.nutrition.composition.search.terms import NO, terms
from dietsense.nutrition.composition.table import MACROS, FoodRow
from dietsense.nutrition.composition.words import words
from dietsense.nutrition.portions.measures import usual


@dataclass(frozen=True)
class _Extra:
    """`name` goes `where` a food is that it `goes_with`. That is without it if it is called one of the `bare` words.

    A food whose 100 g have so many `grams` of the `nutrient` has it already.
    """

    name: str
    where: str
    goes_with: Callable[[FoodRow], bool]
    bare: tuple[str, ...]
    nutrient: str = "fat_g"
    grams: float = math.inf

    def is_denied_by(self, text: str) -> bool:
        """Whether a food that is called `text` is without it, as `black coffee` and `tea, no milk` are without milk."""
        return NO + terms(self.name)[-1] in terms(text) or any(word in self.bare for word in words(text))


#: The page has a key for each, in `EXTRA_KEYS`.
_EXTRAS = (
    _Extra("butter", "on", categories.is_bread, ("dry", "unbuttered")),
    _Extra("jam", "on", categories.is_bread, ("dry",)),
    _Extra("milk", "in", categories.is_coffee_or_tea, ("black",), "protein_g", 0.5),
    _Extra("sugar", "in", categories.is_coffee_or_tea, ("unsweetened",), "carb_g", 6),
    _Extra("salad dressing", "on", categories.is_salad, ("undressed",), "fat_g", 7.5),
)


class ExtraView(TypedDict):
    """A food that may go unseen with another, which `label` names. `photo` shows that other food."""

    name: str
    label: str
    grams: float
    photo: str | None


def extras(servings: Sequence[Serving], database: FoodDatabase) -> list[ExtraView]:
    """Return what usually goes with the `servings` and is not among them, by the rows of `database`.

    Each has its guideline amount, or else its usual portion. Their order is the same for every meal.
    """
    rows = database.composition.foods
    foods = [(serving, rows[serving.profile.row]) for serving in servings if serving.profile.row is not None]
    views = []
    for extra in _EXTRAS:
        bases = [(serving, base) for serving, base in foods if _may_hide(serving, base, extra)]
        row = database.profile(extra.name).row if bases else None
        if row is None or any(_is_same_kind(rows[row], other) for _, other in foods):
            continue
        for serving, base in bases:
            base_grams = serving.served.values["grams"] or serving.profile.usual_grams
            if base_grams and (grams := as_addition(rows[row], base, base_grams) or usual(rows[row])):
                photo = serving.plate.served.file if serving.plate else None
                label = f"{extra.name} {extra.where} the {serving.food.name}"
                views.append(ExtraView(name=extra.name, label=label, grams=round(grams.value, 1), photo=photo))
                break
    return views


def denies_extra(text: str, food: FoodRow) -> bool:
    """Return whether `text`, which is what a person calls `food`, says that it is without what usually goes with it."""
    is_rows_name = sorted(words(text)) == sorted(words(food.name))
    return not is_rows_name and any(extra.goes_with(food) and extra.is_denied_by(text) for extra in _EXTRAS)


def _may_hide(serving: Serving, base: FoodRow, extra: _Extra) -> bool:
    """A row's own name denies nothing: the table has a salad with `no dressing` so that one can be added."""
    if not extra.goes_with(base):
        return False
    names = {serving.food.name, *(said.food.name for said in serving.said)} - {base.name}
    has_it = 100 * (serving.profile.per_gram[MACROS.index(extra.nutrient)] or 0) >= extra.grams
    return not has_it and not any(map(extra.is_denied_by, names))


def _is_same_kind(food: FoodRow, other: FoodRow) -> bool:
    return food.category == other.category or (categories.is_milk(food) and categories.is_milk(other))
