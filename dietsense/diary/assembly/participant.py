"""One participant's diary: their meals and days, and what is left out or in doubt."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cached_property

from dietsense.diary.assembly.reasons import review_reasons
from dietsense.diary.coders.versions import DoubleCoding, Version, double_coding_of, reviewers_of
from dietsense.diary.corrections import Decisions, Step, orphan_reason
from dietsense.diary.meals.days import Day, by_day, far_day_doubts, place_in_visits
from dietsense.diary.meals.episodes import AudioTimeline
from dietsense.diary.meals.grouping import Meal
from dietsense.diary.meals.intake import MealIntake
from dietsense.diary.meals.servings import Serving
from dietsense.diary.memory.recall import KnownPlate
from dietsense.diary.people.visits import Calendar, Visit
from dietsense.diary.settings import SavedSettings
from dietsense.diary.study.findings import Finding, Outcome, doubt
from dietsense.diary.study.study import TimedFile

#: A meal that touches a day starts within this of its date, in any time zone.
_NEAR = timedelta(days=3)


@dataclass(frozen=True)
class Participant:
    """One participant's diary. `meals` are counted, and `uncounted` are not. `settings` are the diary's.

    `steps` are the reviewers' corrections, and `decisions` is what they amount to. `input_findings` are those about
    the participant's files and rows, and `hidden` has the names of the photos that a reviewer has hidden.
    `known` has the plates that others may start from, by their photos' names. `double_codings` are of the meals
    that coders have coded without seeing each other's steps, by the meals' ids and their files' hashes.
    `visits` has at least one, and `calendar` tells their days.
    """

    name: str
    files: list[TimedFile]
    meals: list[MealIntake]
    uncounted: list[MealIntake]
    settings: SavedSettings
    sounds: AudioTimeline
    steps: list[Step]
    decisions: Decisions
    input_findings: list[Finding]
    hidden: set[str]
    known: dict[str, KnownPlate]
    visits: list[Visit]
    calendar: Callable[[], Calendar]
    double_codings: dict[str, DoubleCoding]

    @property
    def days(self) -> dict[date, Day]:
        """Each day with a meal, a recording or a lost input."""
        days, _ = self._days_and_doubts
        return days

    @cached_property
    def _days_and_doubts(self) -> tuple[dict[date, Day], list[Finding]]:
        days = by_day(self.meals, self.sounds.recordings, self.settings.day_shift, self.input_findings)
        return days, place_in_visits(self.name, days, self.calendar(), self.settings.valid_day)

    def day(self, when: date) -> Day | None:
        """Return the meals and recordings of the day `when`, without working out the other `days` or its visit."""
        meals = [intake for intake in self.meals if abs(intake.meal.start.instant.date() - when) <= _NEAR]
        return by_day(meals, self.sounds.recordings, self.settings.day_shift, self.input_findings).get(when)

    @cached_property
    def all_meals(self) -> list[MealIntake]:
        """The meals in order, counted or not."""
        return sorted((*self.meals, *self.uncounted), key=lambda intake: intake.meal.start.instant)

    @cached_property
    def findings(self) -> list[Finding]:
        """All that was left out or is in doubt, in the order of time. Those without a time come last."""
        findings = [doubt(reason, self.name, span.start, span.file) for span, reason in self.sounds.review()]
        for intake in self.all_meals:
            meal = intake.meal
            findings += [doubt(reason, self.name, meal.start, meal.first_file) for reason in review_reasons(intake)]
            findings += [finding for finding in intake.served.findings if finding.outcome != Outcome.DOUBTED]
        findings += [doubt(file.doubt, self.name, file.moment, file.name) for file in self.files if file.doubt]
        for step, lost_file in self.decisions.orphaned_steps:
            findings.append(doubt(orphan_reason(step, lost_file), self.name, lost_file.moment))
        days, visit_doubts = self._days_and_doubts
        findings += visit_doubts + far_day_doubts(self.name, days)
        findings += self.input_findings
        findings = [finding.without_names(self.hidden) for finding in findings] if self.hidden else findings
        timed = [(finding.moment, finding) for finding in findings if finding.moment]
        in_order = [finding for _, finding in sorted(timed, key=lambda pair: pair[0].instant)]
        return in_order + [finding for finding in findings if not finding.moment]

    @property
    def review(self) -> list[Finding]:
        """The findings that a person should look at."""
        return [finding for finding in self.findings if finding.outcome != Outcome.UNUSED]

    @property
    def lost(self) -> list[Finding]:
        """The findings about inputs that may tell of food, and are in no sum."""
        return [finding for finding in self.findings if finding.outcome == Outcome.LOST]

    def previous_meal(self, serving: Serving) -> MealIntake | None:
        """Return the meal that `serving` was taken over from, if it was, and if that meal is still counted."""
        previous = serving.food.previous
        return self._meal_of_key.get(previous.key) if previous else None

    @cached_property
    def _meal_of_key(self) -> dict[str, MealIntake]:
        return {photo.key: intake for intake in reversed(self.meals) for photo, _ in intake.meal.photos}

    @property
    def twice_coded(self) -> list[DoubleCoding]:
        """Each of the double codings once."""
        return list({coding.thread: coding for coding in self.double_codings.values()}.values())

    def clash(self, meal: Meal) -> list[Version]:
        """Return the coders' versions of `meal` if they differ, and nobody has settled that."""
        coding = double_coding_of(meal, self.double_codings)
        return coding.unsettled if coding and coding.is_clash else []

    def reviewers(self, meal: Meal) -> list[str]:
        """Return those who have accepted `meal` as it is now."""
        return reviewers_of(meal, self.double_codings) if meal.reviewed else []

    def is_hidden(self, file: str | None) -> bool:
        """Return whether a reviewer has hidden the photo whose name is `file`."""
        return file in self.hidden
