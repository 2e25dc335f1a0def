"""A meal's foods, each with what was served, left and eaten."""

import math
from dataclasses import dataclass, replace

from dietsense.diary.corrections import CodedFood, Decisions
from dietsense.diary.meals.grouping import Meal
from dietsense.diary.meals.plates import Plate
from dietsense.foods.keys import food_key
from dietsense.nutrition.composition.database import FoodDatabase, FoodProfile
from dietsense.nutrition.portions.intervals import Amount
from dietsense.nutrition.portions.portion import (
    NO_PORTION,
    Portion,
    PortionSource,
    portion_of,
    seen_portion,
    usual_portion,
)
from dietsense.vision.masks.outlines import Food

#: A share left that comes from a photo is off by up to this, four times in five. `benchmarks.leftovers` checks it.
LEFT_ERROR = 0.25
PHOTO = "photo"


@dataclass(frozen=True, slots=True)
class Serving:
    """One food on one `plate`, or outside the photos. `seen` is what today's model found in its place.

    `left` is the share of `served` that was not eaten, and `left_source` is `weighed`, `reviewed` or `photo`.
    `index` is the food's place in the list that a reviewer edits; one that only a table of weights names has none.
    """

    food: CodedFood
    profile: FoodProfile
    served: Portion
    plate: Plate | None = None
    index: int | None = None
    seen: Food | None = None
    left: float | None = None
    left_source: str | None = None

    @property
    def eaten(self) -> Portion:
        if not self.left:
            return self.served
        from_photo = self.left_source == PHOTO and self.left < 1
        return self.served.times(1 - self.left, math.log1p(LEFT_ERROR / (1 - self.left)) if from_photo else 0)


def plate_foods(plate: Plate, decided: Decisions) -> list[CodedFood]:
    """The reviewer's list, or else the model's."""
    if coding := decided.plates.get(plate.served.file):
        return coding.foods
    return [CodedFood(food.name, (food.name,), food.share) for food in plate.served.analysis.foods]


def other_foods(meal: Meal, decided: Decisions) -> list[CodedFood]:
    """The foods outside the photos: the reviewer's list, or else those that were only heard."""
    if meal.coding and meal.coding.foods is not None:
        return meal.coding.foods
    heard = {food_key(name): name for own in reversed(meal.episodes) if (name := own.food)}
    for food in (food for plate in meal.plates for food in plate_foods(plate, decided)) if heard else ():
        heard.pop(food_key(food.name), None)
    return [CodedFood(name, (name,)) for name in reversed(heard.values())]


def servings(meal: Meal, decided: Decisions, database: FoodDatabase) -> list[Serving]:
    """Before any table of weights."""
    lists = [*((plate, plate_foods(plate, decided)) for plate in meal.plates), (None, other_foods(meal, decided))]
    return [_serving(food, index, plate, database) for plate, foods in lists for index, food in enumerate(foods)]


def _serving(food: CodedFood, index: int, plate: Plate | None, database: FoodDatabase) -> Serving:
    profile = database.profile(food.name, food.code)
    renamed = food.found_as != (food.name,) or food.code is not None
    parts = [own for own in plate.served.analysis.foods if own.name in food.found_as] if plate else []
    if food.grams is not None:
        served = portion_of(PortionSource.REVIEWED, {"grams": Amount.exact(food.grams)}, profile)
    elif plate:
        served = seen_portion(plate.served.analysis, food.found_as, food.share, profile, renamed)
    else:  # a sound says nothing about an amount
        served = usual_portion(profile, None, None) if renamed else NO_PORTION
    serving = Serving(food, profile, served, plate, index, parts[0] if parts else None)
    if food.left is not None:
        return replace(serving, left=food.left, left_source=PortionSource.REVIEWED.value)
    if not plate or plate.left_in_all is None or not food.found_as:
        return serving
    if parts and not (
        parts := [own for own in parts if own.name in plate.left]
    ):  # it is out of the after photo's frame
        return serving
    area = sum(own.area for own in parts)
    left = sum(plate.left[own.name] * own.area for own in parts) / area if area else plate.left_in_all
    return replace(serving, left=min(left, 1), left_source=PHOTO)
