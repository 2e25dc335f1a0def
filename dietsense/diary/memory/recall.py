"""Start a plate from the foods and amounts of a confirmed plate of the same participant that looks like it."""

import math
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

from dietsense.diary.corrections import CodedFood, Decisions, Previous
from dietsense.diary.meals.codes import fingerprint
from dietsense.diary.meals.grouping import NO_FOOD, Meal
from dietsense.diary.meals.intake import MealIntake
from dietsense.diary.meals.plates import Plate
from dietsense.diary.meals.same_food import Likeness, NamedFood, likeness, named_food
from dietsense.diary.meals.servings import Serving, plate_foods
from dietsense.diary.memory.looks import Looks
from dietsense.nutrition.composition.database import FoodDatabase
from dietsense.nutrition.portions.intervals import Amount
from dietsense.nutrition.portions.portion import PortionSource, summed


@dataclass(frozen=True)
class RecallRule:
    """Photos whose looks have a cosine of `least_likeness` show the same foods. `benchmarks.previous` chooses these.

    A known plate's vote falls by a factor of e with each `reach` that it is less alike than the nearest.
    Four times in five, a plate is within `error` of the one that it starts from, in the logarithm.
    """

    least_likeness: float = 0.825
    reach: float = 0.05
    error: float = 0.4


RULE = RecallRule()

_MEASURED = (PortionSource.WEIGHED, PortionSource.REVIEWED, PortionSource.STATED)
_NO_FOOD_BUT_ALIKE = "No food was recognised in {file}, but it looks like another plate, whose foods count."


@dataclass(frozen=True, eq=False)
class KnownPlate:
    """A `plate` of the meal `intake`, which was reviewed or weighed. `database` has its foods' rows."""

    plate: Plate
    intake: MealIntake
    database: FoodDatabase

    @cached_property
    def foods(self) -> list[CodedFood]:
        """Its foods as they were served, without leftovers. There are none if nobody vouches for one of them."""
        servings = self._servings
        is_weighed = all(serving.served.source == PortionSource.WEIGHED for serving in servings)
        if not is_weighed and not self.intake.meal.reviewed:
            return []
        return [self._remembered(serving) for serving in servings]

    @cached_property
    def measured_kcal(self) -> float | None:
        """The energy that was served, if a person or a scale gave every amount."""
        portions = [serving.served for serving in self._servings]
        if not self.foods or any(portion.source not in _MEASURED for portion in portions):
            return None
        return summed(portions).values["kcal"]

    @property
    def names(self) -> set[str]:
        """The names of its foods."""
        return {food.name for food in self.foods}

    @property
    def _servings(self) -> list[Serving]:
        return [serving for serving in self.intake.servings if serving.plate is self.plate or _is_only_weighed(serving)]

    def foods_on(self, plate: Plate) -> list[CodedFood]:
        """Return its foods for another `plate`. Each gets the outlines there that the model names as it did here."""
        shares = {food.name: food.share for food in plate.served.analysis.foods}
        foods = []
        for food in self.foods:
            found_as = tuple(name for name in shares if name in (*food.found_as, food.name))
            share = min(sum(shares.pop(name) for name in found_as), 1)
            foods.append(replace(food, found_as=found_as, share=share or None))
        return foods

    def _remembered(self, serving: Serving) -> CodedFood:
        portion = replace(serving, left=None, left_source=None).eaten
        error = 0 if portion.source == PortionSource.PREVIOUS else RULE.error  # that interval has it already
        kcal = None if portion.nutrient_source in ("composition", "borrowed") else portion.kcal
        previous = Previous(
            key=self.plate.served.key,
            food=serving.food.name,
            grams=_widened(portion.grams, error),
            kcal=_widened(kcal, error),
        )
        code = serving.profile.code if serving.borrowed_from else serving.food.code
        table = fingerprint(self.database.composition, code) if code else None
        return CodedFood(serving.food.name, serving.food.found_as, code=code, table=table, previous=previous)


def _is_only_weighed(serving: Serving) -> bool:
    """Whether it comes from a row for the meal's time, and from nothing else."""
    return serving.plate is None and serving.index is None


def _widened(amount: Amount | None, error: float) -> Amount | None:
    return amount.widened(error) if amount else None


def known_plates(
    intake: MealIntake, decisions: Decisions, weighed: Container[str], database: FoodDatabase
) -> dict[str, KnownPlate]:
    """Return the plates of `intake` that others may start from, by the name of the photo that shows them as served.

    `weighed` has the names of the photos with rows in the table of weights. `decisions` has the reviewers' lists of
    foods, and `database` the foods' rows.
    """
    meal = intake.meal
    # What was eaten at a time tells what a photo shows only if that is the meal's one photo.
    if intake.number is None or (intake.is_weighed_as_eaten and len(meal.photos) > 1):
        return {}
    known = {}
    for plate in meal.plates:
        is_weighed = intake.is_weighed_as_eaten or any(
            photo.file in weighed and role != "after" for photo, role in plate.photos
        )
        if is_weighed or (meal.reviewed and plate_foods(plate, decisions)):
            known[plate.served.file] = KnownPlate(plate, intake, database)
    return known


def alike_plates(looks: Looks, known: Iterable[str]) -> dict[str, dict[str, float]]:
    """Return, for each other photo in `looks`, the `known` ones that show the same foods, each with its likeness."""
    return looks.nearest(known, RULE.least_likeness)


def with_memory(
    meal: Meal,
    alike: Mapping[str, dict[str, float]],
    known: Mapping[str, KnownPlate],
    decisions: Decisions,
    database: FoodDatabase,
) -> Meal:
    """Return `meal`, whose plates now start from `known` plates. `alike` is from `alike_plates`.

    Foods that reviewers listed, which are in `decisions`, come first. So do a portion model's estimate, and words
    about other foods. `database` tells which foods are the same.
    """
    if not alike or meal.exclusion_reason not in (None, NO_FOOD):
        return meal
    plates = []
    for plate in meal.plates:
        photo = plate.served
        is_settled = photo.file in decisions.plates or photo.analysis.estimate or plate.copy_reason
        if photo.file in alike and not is_settled:
            plate = _with_recall(plate, alike[photo.file], known)
        plates.append(plate)
    if any(before.is_empty and not plate.is_empty for before, plate in zip(meal.plates, plates, strict=True)):
        meal = replace(meal, exclusion_reason=None)
    meal = replace(meal, plates=plates)
    if meal.words and any(plate.recall for plate in plates) and _words_differ(meal, decisions, database):
        return replace(meal, plates=[replace(plate, recall=None) for plate in plates])
    return meal


def _with_recall(plate: Plate, alike: dict[str, float], known: Mapping[str, KnownPlate]) -> Plate:
    """A plate in which no food was recognised gets the foods of those that are `alike`, unless it is a copy of one."""
    recall = partial(_recalled_foods, plate, alike, known)
    if not plate.is_empty:
        return replace(plate, recall=recall)
    is_copy = any(plate.served.picture == known[file].plate.served.picture for file in alike)
    if is_copy or not recall():
        return plate
    doubts = [*plate.doubts, _NO_FOOD_BUT_ALIKE.format(file=plate.served.file)]
    return replace(plate, recall=recall, is_empty=False, doubts=doubts)


def _recalled_foods(plate: Plate, alike: dict[str, float], known: Mapping[str, KnownPlate]) -> list[CodedFood]:
    """The foods of the typical one among the measured plates that are `alike`, or else those of the nearest.

    An amount that was only accepted has no vote, so the memory cannot confirm itself. But if the nearest plate has
    such amounts, its foods hold.
    """
    files = [file for file in alike if known[file].foods]
    if not files:
        return []
    chosen = known[files[0]]
    if chosen.measured_kcal is None:
        files = [file for file in files if known[file].names == chosen.names]
    voters = [(kcal, alike[file], known[file]) for file in files if (kcal := known[file].measured_kcal) is not None]
    if voters:
        energies, likenesses, plates = zip(*voters, strict=True)
        chosen = plates[_typical(energies, likenesses)]
    return chosen.foods_on(plate)


def _typical(energies: Sequence[float], likenesses: Sequence[float]) -> int:
    """Return the index of the median of `energies`, whose votes go by their `likenesses`."""
    votes = [math.exp((cosine - max(likenesses)) / RULE.reach) for cosine in likenesses]
    costs = [
        sum(vote * abs(energy - other) for vote, other in zip(votes, energies, strict=True)) for energy in energies
    ]
    return costs.index(min(costs))


def _words_differ(meal: Meal, decisions: Decisions, database: FoodDatabase) -> bool:
    """Whether the words name a food that no plate has. A drink beside a plate of solid food is no such food."""

    def named(name: str, code: str | None) -> NamedFood:
        return named_food(name, database.profile(name, code).code, database.composition)

    on_plates = [named(food.name, food.code) for plate in meal.plates for food in plate_foods(plate, decisions)]
    is_all_solid = all(food.is_solid for food in on_plates)
    for mention in meal.said.values():
        said = named_food(mention.food.name, mention.food.code, database.composition)
        is_there = any(likeness(said, food, []) in (Likeness.ROW, Likeness.NOUN) for food in on_plates)
        if not is_there and (said.is_solid or not is_all_solid):
            return True
    return False
