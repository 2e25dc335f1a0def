"""A meal's foods, each with what was served, left and eaten."""

import math
from dataclasses import dataclass, field

from dietsense.diary.corrections import CodedFood, Decisions
from dietsense.diary.meals.codes import in_table
from dietsense.diary.meals.grouping import Meal
from dietsense.diary.meals.plates import Plate
from dietsense.diary.meals.said_portions import is_as_said, said_portion, said_profile
from dietsense.diary.meals.timed_words import SaidFood
from dietsense.diary.study.findings import Finding
from dietsense.foods.catalogue import UNKNOWN
from dietsense.foods.keys import food_key
from dietsense.nutrition.composition.database import FoodDatabase, FoodProfile
from dietsense.nutrition.portions.intervals import Amount
from dietsense.nutrition.portions.kinds import sized_as
from dietsense.nutrition.portions.photo import is_whole_dish, photo_foods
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
#: The `left_source` of a share that comes from an after photo.
PHOTO = "photo"


@dataclass(frozen=True, slots=True)
class Serving:
    """One food on one `plate`, or outside the photos. `outlined` is what today's model found in its place.

    `left` is the share of `served` that was not eaten, and `left_source` is `weighed`, `reviewed` or `photo`.
    `index` is the food's place in the list that a reviewer edits; one that only a table of weights names has none.
    That table's name for it is `typed_as`. `edible` is the share of its weight that is not bones, shells or peel.
    A food without a row of its own in the composition table may have `borrowed_from` the food of that name.
    `said` has the participant's words for it, if it came from words.
    """

    food: CodedFood
    profile: FoodProfile
    served: Portion
    plate: Plate | None = None
    index: int | None = None
    outlined: Food | None = None
    left: float | None = None
    left_source: str | None = None
    typed_as: str | None = None
    edible: Amount | None = None
    borrowed_from: str | None = None
    said: tuple[SaidFood, ...] = ()

    def __post_init__(self) -> None:
        """A leftover that was typed as a weight stays that weight, whatever gives the grams served."""
        grams = self.served.grams
        if self.food.left_grams is not None and self.left_source == PortionSource.REVIEWED and grams and grams.value:
            object.__setattr__(self, "left", min(self.food.left_grams / grams.value, 1))

    @property
    def eaten(self) -> Portion:
        """What was served, less what cannot be eaten, what others ate and what was left."""
        portion = self.served.part(self.edible) if self.edible else self.served
        if self.food.shared_by > 1:
            portion = portion.times(1 / self.food.shared_by)
        if not self.left:
            return portion
        eaten_share = 1 - self.left
        if self.left_source == PHOTO and self.left < 1:
            return portion.times(eaten_share, error=math.log1p(LEFT_ERROR / eaten_share))
        return portion.times(eaten_share)

    @property
    def is_as_said(self) -> bool:
        """Whether it has the name and the row that the participant's words gave it."""
        return bool(self.said) and is_as_said(self.food, self.said[0].food)

    @property
    def is_whole_dish(self) -> bool:
        """Whether it stands for all the food in a photo that has an estimate but no outline."""
        return self.plate is not None and is_whole_dish(self.food.found_as, self.food.share)

    @property
    def is_unnamed_dish(self) -> bool:
        """Whether it is such a dish, and nobody has named it yet."""
        return self.is_whole_dish and self.food.name == UNKNOWN


@dataclass(frozen=True)
class Served:
    """A meal's `servings`, and the `findings` about the rows of a table that went into them."""

    servings: list[Serving]
    findings: list[Finding] = field(default_factory=list)


def plate_foods(plate: Plate, decisions: Decisions) -> list[CodedFood]:
    """Return the foods on `plate`: the reviewer's list in `decisions`, a like plate's, or else the models'."""
    if coding := decisions.plates.get(plate.served.file):
        return coding.foods
    if plate.recall and (recalled := plate.recall()):
        return recalled
    return [
        CodedFood(food.name, found_as=(food.name,), share=food.share) for food in photo_foods(plate.served.analysis)
    ]


def other_foods(meal: Meal, decisions: Decisions) -> list[CodedFood]:
    """Return the foods of `meal` outside its photos: the reviewer's list, or else those that were only heard.

    `decisions` has the reviewers' lists of what is on the plates.
    """
    if meal.coding and meal.coding.foods is not None:
        return meal.coding.foods
    # Going backwards keeps a food's first spelling, and puts the foods in the order in which they were last heard.
    heard_names = {food_key(episode.food): episode.food for episode in reversed(meal.episodes) if episode.food}
    if not heard_names:
        return []
    on_plates = {food_key(food.name) for plate in meal.plates for food in plate_foods(plate, decisions)}
    return [CodedFood(name, found_as=(name,)) for key, name in reversed(heard_names.items()) if key not in on_plates]


def foods_in(meal: Meal, plate: Plate | None, decisions: Decisions) -> list[CodedFood]:
    """Return the foods of `meal` on one `plate` or, for None, outside its photos. `decisions` are the reviewers'."""
    if meal.joined:
        return meal.joined.lists[plate.served.file if plate else None]
    return plate_foods(plate, decisions) if plate else other_foods(meal, decisions)


def servings(meal: Meal, decisions: Decisions, database: FoodDatabase) -> list[Serving]:
    """Return the servings of `meal`, plate by plate and then those outside the photos, before any table of weights.

    `decisions` has the reviewers' corrections, and `database` the foods' nutrients and usual portions.
    """
    return [
        _serving(food, index, plate, meal, database)
        for plate in (*meal.plates, None)
        for index, food in enumerate(foods_in(meal, plate, decisions))
    ]


def _serving(food: CodedFood, index: int, plate: Plate | None, meal: Meal, database: FoodDatabase) -> Serving:
    food = in_table(food, database.composition)
    said = tuple(meal.said[said_id] for said_id in food.said)
    profile = said_profile(food, said[0].food, database) if said else database.profile(food.name, food.code)
    outlined = plate.served.analysis.foods if plate else []
    parts = [part for part in outlined if part.name in food.found_as]
    left, left_source = _share_left(food, parts, plate)
    portion = None
    if said and food.grams is None:
        portion = said_portion(food, [mention.food for mention in said], profile, plate, database)
        if left_source == PHOTO and any(mention.description.tells_share for mention in said):
            left, left_source = None, None  # `ate half` has taken the leftovers off already
    return Serving(
        food=food,
        profile=profile,
        served=portion or _served_portion(food, profile, plate),
        plate=plate,
        index=index,
        outlined=parts[0] if parts else None,
        left=left,
        left_source=left_source,
        said=said,
    )


def _served_portion(food: CodedFood, profile: FoodProfile, plate: Plate | None) -> Portion:
    if food.grams is not None:
        return portion_of(PortionSource.REVIEWED, {"grams": Amount.exact(food.grams)}, profile)
    if previous := _previous_portion(food, profile):
        return previous
    if food.usual_grams:
        profile = sized_as(profile, next(iter(food.found_as), None), food.usual_grams)
    named_by_reviewer = food.found_as != (food.name,) or food.code is not None
    if plate:
        return seen_portion(plate.served.analysis, food.found_as, food.share, profile, renamed=named_by_reviewer)
    if named_by_reviewer:
        return usual_portion(profile, share=None, helping=None)
    return NO_PORTION  # a sound says nothing about an amount


def _previous_portion(food: CodedFood, profile: FoodProfile) -> Portion | None:
    """Under another name, a food keeps only its grams."""
    previous = food.previous
    if not previous:
        return None
    known = {"grams": previous.grams} if previous.grams else {}
    if previous.kcal and previous.food == food.name:
        known["kcal"] = previous.kcal
    return portion_of(PortionSource.PREVIOUS, known, profile) if known else None


def _share_left(food: CodedFood, parts: list[Food], plate: Plate | None) -> tuple[float | None, str | None]:
    """The share of a food that was left, and its source. `parts` are the food's outlines on the plate as served."""
    if food.left is not None or food.left_grams is not None:
        return food.left, PortionSource.REVIEWED.value
    if not plate or plate.left_in_all is None or not (food.found_as or food.previous):
        return None, None
    visible_parts = [part for part in parts if part.name in plate.left]
    if parts and not visible_parts:  # it is out of the after photo's frame
        return None, None
    area = sum(part.area for part in visible_parts)
    area_left = sum(plate.left[part.name] * part.area for part in visible_parts)
    left = area_left / area if area else plate.left_in_all
    return min(left, 1), PHOTO
