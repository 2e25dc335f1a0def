"""Give a participant's meals their foods and amounts. A meal that a step has not touched keeps those that it has."""

from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import count

from dietsense.diary.assembly.reuse import Reused
from dietsense.diary.coders.versions import DoubleCoding, double_coding_of
from dietsense.diary.corrections import Decisions, PlateCoding
from dietsense.diary.meals.grouping import Meal
from dietsense.diary.meals.intake import MealIntake
from dietsense.diary.meals.joining import with_words, without_twice_told
from dietsense.diary.meals.reopening import with_changes
from dietsense.diary.meals.servings import Served, servings
from dietsense.diary.memory.looks import Looks
from dietsense.diary.memory.recall import KnownPlate, alike_plates, known_plates, with_memory
from dietsense.diary.study.records import Record
from dietsense.diary.weights.placing import Placement
from dietsense.diary.weights.weighing import weigh_in
from dietsense.nutrition.composition.database import FoodDatabase

#: A reviewer's list of foods for each of a meal's plates, where there is one.
_Lists = list[PlateCoding | None]


@dataclass(frozen=True)
class _Settled:
    """A meal that was reviewed or weighed, and those of its plates that others may start from."""

    intake: MealIntake
    known: dict[str, KnownPlate]


class Intakes:
    """Makes one participant's intakes with the foods of `database`. `weighed` are their rows of weights."""

    def __init__(self, weighed: Sequence[Record], database: FoodDatabase) -> None:
        self._weighed_files = {record.file for record in weighed if record.file}
        self._database = database
        self._settled = Reused(self._settle)
        self._open = Reused(self._recall)
        self._numbered = Reused(_numbered)

    def of(
        self,
        placement: Placement,
        decisions: Decisions,
        codings: dict[str, DoubleCoding],
        hidden: Container[str],
        looks: Callable[[], Looks | None],
    ) -> tuple[list[MealIntake], dict[str, KnownPlate]]:
        """Return the meals of `placement` in order, and the plates that others may start from, by their photos' names.

        `decisions` are the reviewers', `codings` are the double ones, and `hidden` has the hashes of hidden photos.
        `looks` gives the photos' looks, by which a plate starts from another. No meal both gives to that memory and
        takes from it.
        """
        meals = placement.meals
        lists = [[decisions.plates.get(plate.served.file) for plate in meal.plates] for meal in meals]
        intakes: dict[int, MealIntake] = {}
        known: dict[str, KnownPlate] = {}
        for place, meal in enumerate(meals):
            if meal.id in placement.records or (meal.coding and meal.coding.accepted):
                records = placement.records.get(meal.id, [])
                settled = self._settled.get(meal.id, meal, lists[place], double_coding_of(meal, codings), records)
                intakes[place] = settled.intake
                known.update(settled.known)
        known = {file: plate for file, plate in known.items() if plate.plate.served.key not in hidden}

        alike = {}
        if known and (own_looks := looks()):
            alike = alike_plates(own_looks, known)
        for place, meal in enumerate(meals):
            if place not in intakes:
                own = {
                    plate.served.file: alike[plate.served.file] for plate in meal.plates if plate.served.file in alike
                }
                sources = {file: known[file] for files in own.values() for file in files}
                coding = double_coding_of(meal, codings)
                intakes[place] = self._open.get(meal.id, meal, lists[place], coding, own, sources)
        return self._with_numbers([intakes[place] for place in range(len(meals))]), known

    def _with_numbers(self, intakes: list[MealIntake]) -> list[MealIntake]:
        numbers = count(1)
        return [
            intake if intake.number is None else self._numbered.get(intake.meal.id, intake, next(numbers))
            for intake in intakes
        ]

    def _settle(self, meal: Meal, lists: _Lists, coding: DoubleCoding | None, records: list[Record]) -> _Settled:
        decisions = _decisions(meal, lists)
        intake = self._intake(meal, decisions, coding, records)
        return _Settled(intake, known_plates(intake, decisions, self._weighed_files, self._database))

    def _recall(
        self,
        meal: Meal,
        lists: _Lists,
        coding: DoubleCoding | None,
        alike: dict[str, dict[str, float]],
        known: dict[str, KnownPlate],
    ) -> MealIntake:
        decisions = _decisions(meal, lists)
        return self._intake(with_memory(meal, alike, known, decisions, self._database), decisions, coding, [])

    def _intake(
        self, meal: Meal, decisions: Decisions, coding: DoubleCoding | None, records: list[Record]
    ) -> MealIntake:
        """A meal that is counted has the number 0 so far."""
        meal = with_words(meal, decisions, self._database)
        serve = partial(self._servings, meal, decisions, records)
        meal = with_changes(meal, records, decisions, self._database.composition, serve)
        if coding:
            meal = coding.marked(meal)
        is_counted = not meal.exclusion_reason
        if not is_counted and records:  # a photo in which no food was recognised is a meal if it was weighed
            is_counted = any(serving.served.source for serving in serve().servings)
        if not is_counted:
            return MealIntake(meal, number=None, serve=serve)
        return MealIntake(meal, number=0, serve=serve, is_weighed_as_eaten=any(record.time for record in records))

    def _servings(self, meal: Meal, decisions: Decisions, records: Sequence[Record]) -> Served:
        unweighed = servings(meal, decisions, self._database)
        served = weigh_in(meal, unweighed, records, self._database)
        return without_twice_told(served, self._database) if meal.words and records else served


def _decisions(meal: Meal, lists: _Lists) -> Decisions:
    """All of the reviewers' decisions that the foods of `meal` may depend on."""
    return Decisions({plate.served.file: foods for plate, foods in zip(meal.plates, lists, strict=True) if foods})


def _numbered(intake: MealIntake, number: int) -> MealIntake:
    return replace(intake, number=number)
