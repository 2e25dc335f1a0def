"""What each coder made of a meal that several have coded without seeing each other's steps."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from dietsense.diary.coders.threads import Pair, Thread, Threads
from dietsense.diary.corrections import Step
from dietsense.diary.meals.grouping import NOT_A_MEAL, Meal
from dietsense.diary.meals.intake import MealIntake

CLASH = "{coders} coded this meal differently. The later steps count until a person settles it."


@dataclass(frozen=True)
class Version:
    """The `meals` that one coder's `steps` give. There are several if a coder has split or merged meals."""

    steps: list[Step]
    meals: list[MealIntake]

    @property
    def coder(self) -> str:
        """The coder's name."""
        return self.steps[-1].reviewer

    @property
    def counted(self) -> list[MealIntake]:
        """The meals that count."""
        return [intake for intake in self.meals if intake.number is not None]

    @property
    def is_finished(self) -> bool:
        """Whether the coder has accepted or rejected every meal."""
        return all(intake.meal.reviewed or intake.meal.exclusion_reason == NOT_A_MEAL for intake in self.meals)

    @property
    def notes(self) -> list[str]:
        """The coder's notes."""
        return [intake.meal.coding.note for intake in self.meals if intake.meal.coding and intake.meal.coding.note]

    @cached_property
    def outcome(self) -> list[object]:
        """What the tables would say. Coders agree if this is equal, by whichever steps they got there."""
        outcome: list[object] = list(self.notes)
        for intake in self.counted:
            foods = []
            for food in intake.foods:
                profile, values = food.servings[0].profile, food.eaten.values
                foods.append((profile.code or profile.key, round(values["grams"] or 0), round(values["kcal"] or 0)))
            # A meal without files would count twice if two coders have added it, so its id matters.
            files = [photo.key for photo, _ in intake.meal.photos] or intake.meal.first_file or intake.meal.id
            outcome.append((intake.meal.start.instant, files, sorted(foods)))
        return outcome


def differ(versions: Sequence[Version]) -> bool:
    """Return whether the tables would not say the same for all of these `versions`."""
    return any(version.outcome != versions[0].outcome for version in versions[1:])


@dataclass(frozen=True)
class DoubleCoding:
    """A `thread` with several coders. `first` has their versions from before anything was settled.

    `unsettled` has the versions that nobody has seen together yet. Both are in the order of the coders' names.
    """

    thread: Thread
    first: list[Version]
    unsettled: list[Version]

    @cached_property
    def is_clash(self) -> bool:
        """Whether the coders differ, and nobody has settled it."""
        return differ(self.unsettled)

    def marked(self, meal: Meal) -> Meal:
        """Return `meal`, which is one of the thread's, back in the queue if there is a clash."""
        if not self.is_clash:
            return meal
        reason = CLASH.format(coders=" and ".join(version.coder for version in self.unsettled))
        if meal.exclusion_reason:
            meal = replace(meal, exclusion_reason=f"{meal.exclusion_reason} {reason}")
        return replace(meal, changes=(reason, *meal.changes))


def subjects_of(meal: Meal) -> list[str]:
    """Return the names under which a thread may know `meal`."""
    subjects = [meal.id, *(photo.key for photo, _ in meal.photos), *(words.key for words in meal.free_words)]
    return subjects + [f"{timed.key} {(timed.episode.start, timed.episode.end)}" for timed in meal.episodes]


def double_coding_of(meal: Meal, codings: dict[str, DoubleCoding]) -> DoubleCoding | None:
    """Return that of the `codings` which is about `meal`, if any. They are from `Versions.double_codings`."""
    if not codings:
        return None
    return next((codings[subject] for subject in subjects_of(meal) if subject in codings), None)


def reviewers_of(meal: Meal, codings: dict[str, DoubleCoding]) -> list[str]:
    """Return the reviewers of `meal`, with those in the double `codings` who have accepted it on their own."""
    meals = [meal]
    if coding := double_coding_of(meal, codings):
        meals += [own.meal for version in coding.unsettled for own in version.meals if own.meal.id == meal.id]
    return sorted({name for own in meals if own.coding for name in own.coding.reviewers})


class Versions:
    """Finds one participant's double codings. `assemble` gives their meals under some steps.

    A version is assembled only once, together with one of every other thread.
    """

    def __init__(self, threads: Threads, assemble: Callable[[list[Step]], Sequence[MealIntake]]) -> None:
        self.threads = threads
        self._assemble = assemble
        self._known: dict[tuple[Thread, int], DoubleCoding] = {}

    def double_codings(self) -> dict[str, DoubleCoding]:
        """Return the double codings that the threads have now, by each of their subjects."""
        threads = self.threads.twice_coded
        new = [thread for thread in threads if (thread, len(thread.steps)) not in self._known]
        settled = self._versions({thread: thread.first_settled for thread in new})
        unsettled = self._versions({thread: thread.unsettled for thread in new})
        known = {}
        for thread in threads:
            key = (thread, len(thread.steps))
            known[key] = self._known.get(key) or DoubleCoding(
                thread, first=settled[thread] or unsettled[thread], unsettled=unsettled[thread]
            )
        self._known = known
        return {subject: coding for coding in known.values() for subject in coding.thread.subjects}

    def _versions(self, pairs: dict[Thread, list[Pair]]) -> dict[Thread, list[Version]]:
        sides = {thread: thread.sides(own_pairs) for thread, own_pairs in pairs.items()}
        earlier = {_ids(version.steps): version for coding in self._known.values() for version in coding.first}
        versions: dict[Thread, list[Version]] = {thread: [] for thread in sides}
        for place in range(max(map(len, sides.values()), default=0)):
            steps = {thread: own_sides[place] for thread, own_sides in sides.items() if place < len(own_sides)}
            meals = self._meals({thread: own for thread, own in steps.items() if _ids(own) not in earlier})
            for thread, own in steps.items():
                versions[thread].append(earlier.get(_ids(own)) or Version(own, meals[thread]))
        return {thread: sorted(own, key=lambda version: version.coder) for thread, own in versions.items()}

    def _meals(self, steps: dict[Thread, list[Step]]) -> dict[Thread, list[MealIntake]]:
        if not steps:
            return {}
        thread_of = {subject: thread for thread in steps for subject in thread.subjects}
        meals: dict[Thread, list[MealIntake]] = {thread: [] for thread in steps}
        for intake in self._assemble([step for own in steps.values() for step in own]):
            for thread in {thread_of[subject] for subject in subjects_of(intake.meal) if subject in thread_of}:
                meals[thread].append(intake)
        return meals


def _ids(steps: list[Step]) -> tuple[str, ...]:
    return tuple(step.id for step in steps)
