"""What reviewers decided, kept as one line a step in the study.

A step states the whole new state of each plate, photo and meal that it touches, and the latest one counts. It names
files by their hash, and never a meal's number or a mask's value. So it outlives a new model and renamed files.
"""

from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from typing import Annotated, Literal

import msgspec

from dietsense.diary.migrations import STEP_MIGRATIONS
from dietsense.diary.study.moments import Moment
from dietsense.diary.study.spans import Span
from dietsense.nutrition.portions.intervals import Amount
from dietsense.storage.formats import Format

CORRECTIONS = "corrections.jsonl"
#: Stands for the name of a photo that was hidden and then deleted.
HIDDEN_PHOTO = "a hidden photo"

#: A photo shows a plate as served, the same plate again, or what was left on it.
Role = Literal["before", "repeat", "after"]
_Fraction = Annotated[float, msgspec.Meta(ge=0, le=1)]


@dataclass(frozen=True)
class Anchor:
    """A photo, or `seconds` (from, to) of a recording. `file` was its name, and `moment` tells copies apart."""

    key: str
    file: str
    moment: Moment
    seconds: tuple[float, float] | None = None


@dataclass(frozen=True, slots=True)
class Previous:
    """The amount of `food` on another plate, whose photo has the hash `key`. `kcal` is given unless a row gave it."""

    key: str
    food: str
    grams: Amount | None
    kcal: Amount | None


@dataclass(frozen=True, slots=True)
class CodedFood:
    """`found_as` are the model's names for its parts, and `share` theirs of the photo's food. An added one has none.

    `code` is a chosen row of the composition table whose fingerprint is `table`. `grams` were served, and `measure`
    is how they were given. `left` is the share that was not eaten, or else `left_grams` is its weight. A food that was
    renamed keeps its size through the `usual_grams` of the food that it was taken for. `said` has the ids of the foods
    in the participant's words that it stands for. `previous` is its amount on a plate that looks the same.
    A dish that is `shared_by` several people counts for one of them.
    """

    name: str
    found_as: tuple[str, ...] = ()
    share: _Fraction | None = None
    code: str | None = None
    grams: Annotated[float, msgspec.Meta(ge=0)] | None = None
    measure: str | None = None
    left: _Fraction | None = None
    reviewed: bool = False
    table: str | None = None
    said: tuple[str, ...] = ()
    left_grams: Annotated[float, msgspec.Meta(ge=0)] | None = None
    usual_grams: Annotated[float, msgspec.Meta(gt=0)] | None = None
    previous: Previous | None = None
    shared_by: Annotated[int, msgspec.Meta(ge=1)] = 1


@dataclass(frozen=True)
class PlateCoding:
    """A photo's foods. `proposed` are those that the model named when it was first corrected."""

    photo: Anchor
    foods: list[CodedFood]
    proposed: list[str]


@dataclass(frozen=True)
class PhotoMark:
    """`of` is the hash of the photo that shows its plate as served."""

    photo: Anchor
    role: Role | None = None
    of: str | None = None
    hidden: bool = False


@dataclass(frozen=True)
class MealCoding:
    """What belongs to one meal. `foods` are those outside its photos; None leaves them to the audio model.

    A meal that was added has a `time` and no members. One that was merged into another has neither.
    `weights` is a hash of the meal's rows in the study's table of weights, as the reviewer saw them, and
    `words` is one of its words. `unsaid` has the ids of the foods in those that the reviewer removed.
    `reviewers` have accepted it, or changed it since.
    While it `is_undecided`, the models say whether it counts. `offsets` has the seconds by which a file, known by its
    hash, was moved against the meal's others.
    """

    id: str
    members: list[Anchor]
    time: Moment | None = None
    foods: list[CodedFood] | None = None
    note: str = ""
    is_meal: bool = True
    accepted: bool = False
    weights: str | None = None
    words: str | None = None
    unsaid: tuple[str, ...] = ()
    reviewers: tuple[str, ...] = ()
    is_undecided: bool = False
    offsets: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Step:
    """`action` says in words what was done to the meal whose id is `meal`. `undoes` is the id of an earlier step.

    `order` is higher than that of every step that the reviewer had, whatever their clock said. `shows` has the ids of
    the steps whose hiding of a photo this one lifts, and `follows` those of the meal's steps that the reviewer saw.
    `folder` has the start of a few hashes of the participant's files, by which a renamed folder is known.
    """

    format_version: int
    id: str
    time: datetime
    reviewer: str
    participant: str
    action: str
    meal: str
    plates: list[PlateCoding] = field(default_factory=list)
    photos: list[PhotoMark] = field(default_factory=list)
    meals: list[MealCoding] = field(default_factory=list)
    undoes: str | None = None
    order: int | None = None
    shows: list[str] = field(default_factory=list)
    follows: list[str] | None = None
    folder: tuple[str, ...] = ()

    def anchors(self) -> Iterator[Anchor]:
        """Yield each photo and each stretch of a recording that the step names."""
        yield from (coding.photo for coding in self.plates)
        yield from (mark.photo for mark in self.photos)
        yield from (anchor for meal in self.meals for anchor in meal.members)

    def lost(self, keys: Container[str]) -> Anchor | None:
        """Return a file that the step names and whose hash is not among `keys`, or None if there is none."""
        return next((anchor for anchor in self.anchors() if anchor.key not in keys), None)


#: Users cannot make their corrections again. So when `Step` or a record in it changes, add a migration.
STEP_FORMAT = Format("corrections", Step, remedy="Mend or remove the line.", migrations=STEP_MIGRATIONS)
VERSION = STEP_FORMAT.version


@dataclass(frozen=True)
class DamagedLine:
    """A line that cannot be read. `step` is its id and `hides` has its hidden photos, as far as they are legible."""

    file: str
    number: int
    step: str = ""
    hides: tuple[str, ...] = ()
    may_hide_others: bool = False


@dataclass(frozen=True)
class _Standing:
    """The steps that were not undone. `hiders` has the steps that hide a photo, by its hash."""

    steps: list[Step] = field(default_factory=list)
    hiders: dict[str, list[str]] = field(default_factory=dict)

    def followed_by(self, steps: list[Step]) -> "_Standing":
        hiders = dict(self.hiders)
        for step in steps:
            for mark in step.photos:
                if not mark.hidden and mark.photo.key not in hiders:
                    continue
                if remaining := _hiders_after(step, mark, hiders.pop(mark.photo.key, [])):
                    hiders[mark.photo.key] = remaining
        return _Standing(self.steps + steps, hiders)


def _hiders_after(step: Step, mark: PhotoMark, hiders: list[str]) -> list[str]:
    """Hiding wins: a photo comes back only through a step that shows it, by a reviewer who knew that it was hidden."""
    if step.meals:  # an edit of the meal, whose marks only repeat what the reviewer saw
        return [step.id] if mark.hidden and not hiders else hiders
    if mark.hidden:
        return [*hiders, step.id]
    if step.order is None:  # version 1 does not say which step it lifts
        return hiders[1:]
    return [hider for hider in hiders if hider not in step.shows]


@dataclass(frozen=True)
class Corrections:
    """A study's `steps`, each once and in order. `unclear` has the ids of those whose order or content is in doubt.

    A diary keeps only what is in force. In its copy, `outdated` has the ids of the other steps by participant, and
    `also_hidden` the hashes of the photos that any step hid.
    """

    steps: list[Step] = field(default_factory=list)
    damaged: list[DamagedLine] = field(default_factory=list)
    unclear: list[str] = field(default_factory=list)
    outdated: dict[str, list[str]] = field(default_factory=dict)
    also_hidden: list[str] = field(default_factory=list)

    @cached_property
    def ids(self) -> set[str]:
        """The ids of all steps, in force or not."""
        return {step.id for step in self.steps}.union(*self.outdated.values())

    @cached_property
    def _undone(self) -> set[str]:
        return {step.undoes for step in self.steps if step.undoes is not None}

    @property
    def lost_lines(self) -> list[DamagedLine]:
        """The damaged lines whose step is in no other line, and was not undone."""
        return [line for line in self.damaged if line.step not in self.ids and line.step not in self._undone]

    @cached_property
    def _standing(self) -> _Standing:
        steps = [step for step in self.steps if not step.undoes and step.id not in self._undone]
        hiders = {key: [line.step] for line in self.lost_lines for key in line.hides}
        return _Standing(hiders=hiders).followed_by(steps)

    @property
    def standing(self) -> list[Step]:
        """The steps that were not undone, in order."""
        return self._standing.steps

    def extended(self, steps: list[Step]) -> "Corrections":
        """Return these corrections followed by new and later `steps`."""
        longer = replace(self, steps=self.steps + steps)
        if "ids" in vars(self):
            vars(longer).update(ids=self.ids | {step.id for step in steps})
        # Only an undo changes what earlier steps mean. Without one, the cached properties are carried forward, so
        # that saving a step does not go through all the steps before it.
        if "_standing" in vars(self) and all(step.undoes is None and step.id not in self._undone for step in steps):
            vars(longer).update(_undone=self._undone, _standing=self._standing.followed_by(steps))
        return longer

    def hidden(self) -> set[str]:
        """Return the hashes of the hidden photos. A copy of one is hidden too, whoever's it is."""
        return {*self._standing.hiders, *self.also_hidden}

    def hiders(self, key: str) -> list[str]:
        """Return the ids of the steps that hide the photo whose hash is `key`."""
        return self._standing.hiders.get(key, [])


@dataclass(frozen=True)
class Claim:
    """A coded meal, and each of its members that is still there."""

    coding: MealCoding
    members: list[Span]


@dataclass(frozen=True)
class Decisions:
    """`plates` and `marks` go by the photo's name. `claims` has the latest last.

    `orphaned_steps` are the steps that name a file that is gone, each with that file.
    """

    plates: dict[str, PlateCoding] = field(default_factory=dict)
    marks: dict[str, PhotoMark] = field(default_factory=dict)
    claims: list[Claim] = field(default_factory=list)
    orphaned_steps: list[tuple[Step, Anchor]] = field(default_factory=list)

    def about(self, photos: Sequence[str], claims: list[Claim]) -> "Decisions":
        """Return the decisions about the `photos` with these names, and these of the `claims`."""
        plates = {file: self.plates[file] for file in photos if file in self.plates}
        marks = {file: self.marks[file] for file in photos if file in self.marks}
        return Decisions(plates, marks, claims)

    def followed_by(
        self, steps: Sequence[Step], copies: Mapping[str, list[Span]], hidden: Container[str]
    ) -> "Decisions":
        """Return these decisions, changed by one participant's next standing `steps`. The latest step counts.

        `copies` has their files by hash. A photo whose hash is among the `hidden` ones is not named if it is gone.
        """
        decisions = Decisions(dict(self.plates), dict(self.marks), orphaned_steps=list(self.orphaned_steps))
        meals: dict[str, MealCoding] = {}
        for step in steps:
            for coding in step.plates:
                if photo := _locate(coding.photo, copies):
                    decisions.plates[photo.file] = coding
            for mark in step.photos:
                photo = _locate(mark.photo, copies)
                if photo and (step.meals or photo.file not in decisions.marks):  # hiding changes no role
                    decisions.marks[photo.file] = mark
            for meal in step.meals:
                meals.pop(meal.id, None)  # so that it moves to the end
                meals[meal.id] = meal
            lost = step.lost(copies)
            if lost and lost.key not in hidden:
                decisions.orphaned_steps.append((step, lost))
            elif lost and (step.meals or step.plates):
                decisions.orphaned_steps.append((step, replace(lost, file=HIDDEN_PHOTO)))
        decisions.claims.extend(claim for claim in self.claims if claim.coding.id not in meals)
        for meal in meals.values():
            members = (_locate(anchor, copies) for anchor in meal.members)
            decisions.claims.append(Claim(meal, [span for span in members if span]))
        return decisions


def _locate(anchor: Anchor, copies: Mapping[str, list[Span]]) -> Span | None:
    """Where `anchor` is today. Of the `copies` with its hash, the nearest in time wins, then the one of its name."""
    files = copies.get(anchor.key)
    if not files:
        return None
    file = files[0]
    if len(files) > 1:
        file = min(files, key=lambda copy: (abs(copy.start - anchor.moment), copy.file != anchor.file))
    if not anchor.seconds:
        return file
    start, end = anchor.seconds
    return Span(file=file.file, key=file.key, start=file.start.after(start), end=file.start.after(end))


def orphan_reason(step: Step, lost: Anchor | None) -> str:
    """Return a sentence on why `step` no longer applies. `lost` is its missing file, or None if its participant is."""
    cause = f"{lost.file} is gone, changed or not analysed" if lost else "its participant is not in the study"
    return f"A correction no longer fits, as {cause}: “{step.action}” by {step.reviewer} on {step.time:%Y-%m-%d}."
