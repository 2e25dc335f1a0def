"""One participant's diary, from the observations and the corrections. It reads no file and loads no network."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property, partial
from typing import NamedTuple

from dietsense.diary.corrections import Corrections, Decisions, Step, misfit_reason
from dietsense.diary.meals.days import Day, by_day
from dietsense.diary.meals.episodes import AudioTimeline, TimedRecording, doubt
from dietsense.diary.meals.grouping import NOT_A_MEAL, Meal, find_meals
from dietsense.diary.meals.intake import MealIntake
from dietsense.diary.meals.plates import Compare, Comparison, Plate, TimedPhoto, find_plates
from dietsense.diary.meals.servings import Serving, servings
from dietsense.diary.meals.weighed import place_records, weigh_in
from dietsense.diary.observations import Observations, pair_key
from dietsense.diary.study.moments import Moment
from dietsense.diary.study.records import Record
from dietsense.diary.study.spans import Span
from dietsense.diary.study.study import TimedFile
from dietsense.nutrition.composition.database import FoodDatabase


class ReviewFlag(NamedTuple):
    """Something for a person to look at."""

    moment: Moment
    file: str | None
    reason: str


@dataclass(frozen=True)
class Participant:
    """`meals` are counted, and `others` are not. `unplaced` has the rows of the weighed table that fit no meal."""

    name: str
    files: list[TimedFile]
    meals: list[MealIntake]
    others: list[MealIntake]
    days: dict[date, Day]
    sounds: AudioTimeline
    steps: list[Step]
    decided: Decisions
    unplaced: list[Record]
    hidden: set[str]

    @cached_property
    def all_meals(self) -> list[MealIntake]:
        return sorted((*self.meals, *self.others), key=lambda own: own.meal.start.instant)

    @cached_property
    def review(self) -> list[ReviewFlag]:
        meals = self.all_meals
        found = [ReviewFlag(span.start, span.file, reason) for span, reason in self.sounds.review()]
        found += [
            ReviewFlag(own.meal.start, own.meal.first_file, reason) for own in meals for reason in meal_doubts(own)
        ]
        found += [ReviewFlag(file.moment, file.name, file.doubt) for file in self.files if file.doubt]
        found += [
            ReviewFlag(lost.moment, None, misfit_reason(step, lost)) for step, lost in self.decided.orphaned_steps
        ]
        return sorted(found, key=lambda own: own.moment.instant)

    def is_hidden(self, file: str | None) -> bool:
        return file in self.hidden


class Assembler:
    """Each participant is assembled alone, so a correction redoes only theirs."""

    def __init__(self, seen: Observations) -> None:
        self.seen, self.database = seen, FoodDatabase(seen.composition, seen.tables.links)
        self.files: dict[str, list[TimedFile]] = {name: [] for name in seen.participants}
        self._weighed: dict[str, list[Record]] = {name: [] for name in seen.participants}
        for file in seen.files:
            self.files[file.participant].append(file)
        for record in seen.tables.weighed:
            self._weighed.setdefault(record.participant, []).append(record)
        self.correct(seen.corrections)

    def correct(self, corrections: Corrections) -> None:
        """Take these in the place of the observations' own."""
        owners = ((self.seen.keys[own.name], own.participant) for own in self.seen.files if own.name in self.seen.keys)
        self.steps: dict[str, list[Step]] = corrections.by_participant(self.seen.participants, owners)
        self.hidden = corrections.hidden()

    def plates(self, name: str, compare: Compare) -> tuple[list[Plate], list[TimedRecording], Decisions]:
        photos, recordings = [], []
        for file in self.files[name]:
            if not (key := self.seen.keys.get(file.name)):
                continue
            if file.is_photo:
                photos.append(TimedPhoto(file.name, key, file.moment, file.moment, self.seen.photos[key]))
            else:
                own = self.seen.recordings[key]
                recordings.append(TimedRecording(file.name, key, file.moment, file.moment.after(own.seconds), own))
        spans: list[Span] = [*photos, *recordings]
        decided = Decisions.of(self.steps.get(name, []), spans)
        return find_plates(photos, compare, 60 * self.seen.settings.gap, decided), recordings, decided

    def participant(self, name: str) -> Participant:
        plates, recordings, decided = self.plates(name, self._stored)
        sounds = AudioTimeline(recordings, 60 * self.seen.settings.gap)
        found = find_meals(plates, sounds, decided.claims)
        self.database.link_all(food.name for plate in plates for food in plate.served.analysis.foods)
        # A photo in which no food was recognised is a meal if it was weighed.
        records, unplaced = place_records(
            self._weighed[name], [own for own in found if own.exclusion_reason != NOT_A_MEAL]
        )
        meals, others = list[MealIntake](), list[MealIntake]()
        for meal in found:
            serve = partial(self._servings, meal, decided, records.get(meal.id))
            if meal.exclusion_reason and not (meal.id in records and any(own.served.source for own in serve())):
                others.append(MealIntake(meal, None, serve))
            else:
                meals.append(MealIntake(meal, len(meals) + 1, serve, any(own.time for own in records.get(meal.id, ()))))
        days = by_day(meals, recordings, self.seen.settings.day_shift)
        hidden = {own.name for own in self.files[name] if self.seen.keys.get(own.name) in self.hidden}
        return Participant(
            name, self.files[name], meals, others, days, sounds, self.steps.get(name, []), decided, unplaced, hidden
        )

    def _servings(self, meal: Meal, decided: Decisions, records: Sequence[Record] | None) -> list[Serving]:
        found = servings(meal, decided, self.database)
        return weigh_in(meal, found, records, self.database) if records else found

    def _stored(self, earlier: TimedPhoto, later: TimedPhoto) -> Comparison | None:
        return self.seen.comparisons.get(pair_key(earlier.key, later.key))


def meal_doubts(intake: MealIntake) -> list[str]:
    """Why a meal needs a look, unless it has had one."""
    meal = intake.meal
    if meal.reviewed or meal.exclusion_reason == NOT_A_MEAL:
        return []
    if intake.number is None:
        return [str(meal.exclusion_reason)]
    unseen = [own.food.name for own in intake.servings if own.index is None and meal.plates]
    estimated = any(own.served.source in ("usual", "estimated") for own in intake.servings)
    reasons = (
        meal.possibly_unreported and "Eating was heard but not photographed: possibly unreported.",
        meal.plates and doubt(meal.audio),
        any(plate.is_second for plate in meal.plates) and "A photo like an earlier one was taken for a second helping.",
        unseen and estimated and f"Weighed but not seen: {', '.join(unseen)}. Check that no other food stands for it.",
        meal.has_grown and "Photos have joined this meal since it was corrected.",
    )
    return [reason for reason in reasons if isinstance(reason, str)]
