"""One participant's corrections, fitted to the files that the study has today."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from dietsense.diary.corrections import Anchor, MealCoding, PhotoMark, PlateCoding, Step
from dietsense.diary.spans import Span


@dataclass(frozen=True)
class Claim:
    """A coded meal, and each of its members that is still there."""

    coding: MealCoding
    members: list[Span]


@dataclass(frozen=True)
class Decisions:
    """`plates` and `marks` go by the photo's name. `claims` has the latest last.

    `misfits` are the steps that name a file that is gone, each with that file.
    """

    plates: dict[str, PlateCoding] = field(default_factory=dict)
    marks: dict[str, PhotoMark] = field(default_factory=dict)
    claims: list[Claim] = field(default_factory=list)
    misfits: list[tuple[Step, Anchor]] = field(default_factory=list)

    @classmethod
    def of(cls, steps: Sequence[Step], files: Sequence[Span]) -> "Decisions":
        copies: defaultdict[str, list[Span]] = defaultdict(list)
        for file in files if steps else ():
            copies[file.key].append(file)

        def find(anchor: Anchor) -> Span | None:
            if not (own := copies.get(anchor.key)):
                return None
            file = min(own, key=lambda file: (abs(file.start - anchor.moment), file.file != anchor.file))
            if not anchor.seconds:
                return file
            return Span(file.file, file.key, *(file.start.after(seconds) for seconds in anchor.seconds))

        found, meals = cls(), dict[str, MealCoding]()
        for step in steps:
            found.plates.update((photo.file, own) for own in step.plates if (photo := find(own.photo)))
            found.marks.update((photo.file, own) for own in step.photos if (photo := find(own.photo)))
            for meal in step.meals:
                meals.pop(meal.id, None)
                meals[meal.id] = meal
            if lost := step.lost(copies):
                found.misfits.append((step, lost))
        found.claims.extend(Claim(meal, list(filter(None, map(find, meal.members)))) for meal in meals.values())
        return found


def misfit_reason(step: Step, lost: Anchor | None) -> str:
    cause = f"{lost.file} is gone, changed or not analysed" if lost else "its participant is not in the study"
    return f"A correction no longer fits, as {cause}: “{step.action}” by {step.reviewer} on {step.time:%Y-%m-%d}."
