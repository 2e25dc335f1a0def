"""What was eaten at a meal, or over several: sums that say how much of them is unknown or only usual."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dietsense.diary.meals.grouping import Meal, evidence
from dietsense.diary.meals.servings import Serving
from dietsense.foods.keys import FoodKey, food_key
from dietsense.nutrition.composition.table import MACROS, Composition
from dietsense.nutrition.portions.intervals import total_of_meals
from dietsense.nutrition.portions.portion import Portion, PortionSource, summed


@dataclass(frozen=True, slots=True)
class MealFood:
    """One food over all of a meal's plates. `share` is its share of the food area as served, averaged over them."""

    servings: list[Serving]
    eaten: Portion
    evidence: str
    confidence: float | None
    share: float | None

    @property
    def name(self) -> str:
        return self.servings[0].food.name

    @property
    def reviewed(self) -> bool:
        return all(own.food.reviewed for own in self.servings)

    @property
    def left(self) -> float | None:
        """The share of what was served, if anything says how much was left."""
        if all(own.left is None for own in self.servings):
            return None
        sizes = [(own.served.grams and own.served.grams.value) or 1 for own in self.servings]
        return sum(size * (own.left or 0) for size, own in zip(sizes, self.servings, strict=True)) / sum(sizes)


@dataclass(frozen=True)
class MealIntake:
    """`number` counts a participant's meals. One that is not counted has none.

    The amounts are worked out when they are first wanted, so that one meal of a long diary shows at once.
    """

    meal: Meal
    number: int | None
    serve: Callable[[], list[Serving]]
    is_weighed_as_eaten: bool = False

    @cached_property
    def servings(self) -> list[Serving]:
        return self.serve()

    @cached_property
    def eaten(self) -> list[Portion]:
        """Each serving's."""
        return [own.eaten for own in self.servings]

    @cached_property
    def total(self) -> Portion:
        return summed(self.eaten)

    @cached_property
    def usual_kcal(self) -> float:
        return sum(own.kcal.value for own in self.eaten if own.kcal and own.source == PortionSource.USUAL)

    @cached_property
    def foods_without_energy(self) -> int:
        return len({own.profile.key for own in self.servings if own.served.kcal is None})

    @cached_property
    def foods(self) -> list[MealFood]:
        """Each food once, the largest first."""
        places: dict[FoodKey, list[int]] = {}
        for place, serving in enumerate(self.servings):
            places.setdefault(serving.profile.key, []).append(place)
        heard = [(food_key(name), own.episode.confidence) for own in self.meal.episodes if (name := own.food)]
        foods = []
        for key, at in places.items():
            own = [self.servings[place] for place in at]
            shares = [each.food.share for each in own if each.food.share is not None]
            by_ear = [chance for other, chance in heard if other == key]
            by_eye = [each.seen.probability for each in own if each.seen and each.seen.name == each.food.name]
            share = sum(shares) / len(self.meal.plates) if shares else None
            eaten = summed([self.eaten[place].alone() for place in at])
            foods.append(
                MealFood(own, eaten, evidence(bool(shares), bool(by_ear)), max(by_eye + by_ear, default=None), share)
            )
        return sorted(foods, key=lambda food: -(food.share or 0))


@dataclass(frozen=True)
class Period:
    """Some counted meals, such as a day's."""

    meals: Sequence[MealIntake]

    @cached_property
    def total(self) -> Portion:
        return summed([meal.total for meal in self.meals], total_of_meals)

    @property
    def usual_share(self) -> float | None:
        """The share of the energy that rests on usual portions."""
        return (
            sum(meal.usual_kcal for meal in self.meals) / kcal.value
            if (kcal := self.total.kcal) and kcal.value
            else None
        )

    @property
    def meals_without_amount(self) -> int:
        return sum(meal.total.source is None for meal in self.meals)

    @property
    def foods_without_energy(self) -> int:
        return sum(meal.foods_without_energy for meal in self.meals)

    def nutrients(self, composition: Composition) -> tuple[np.ndarray, np.ndarray]:
        """Each nutrient's sum over the foods that have it, NaN if none has, and the number of foods that lack it."""
        foods = [
            (own.profile.row, eaten)
            for meal in self.meals
            for own, eaten in zip(meal.servings, meal.eaten, strict=True)
        ]
        grams = np.array([eaten.grams.value if eaten.grams and row is not None else np.nan for row, eaten in foods])
        values = composition.values[[row or 0 for row, _ in foods]] * grams[:, None] / 100
        macros = [list(eaten.values.values())[1:] for _, eaten in foods]
        values[:, : len(MACROS)] = np.array(macros, float).reshape(-1, len(MACROS))
        unknown = np.isnan(values).sum(axis=0)
        return np.where(unknown < len(foods), np.nansum(values, axis=0), np.nan), unknown
