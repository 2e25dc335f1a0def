"""What reviewers decided, kept as one line a step in a file of the study.

A step states the whole new state of each plate, photo and meal that it touches, and the latest one counts. It names
files by their hash, and never a meal's number or a mask's value. So it outlives a new model and renamed files.
"""

import codecs
import os
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Annotated, Literal

import msgspec

from dietsense.diary.study.moments import Moment
from dietsense.diary.study.spans import Span
from dietsense.errors import InputError
from dietsense.storage.files import FileState, file_state, unreadable, writing_in

CORRECTIONS = "corrections.jsonl"
VERSION = 1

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
class CodedFood:
    """`found_as` are the model's names for its parts, and `share` theirs of the photo's food. An added one has none.

    `code` is a chosen row of the composition table. `grams` were served, and `measure` is how they were given.
    `left` is the share that was not eaten.
    """

    name: str
    found_as: tuple[str, ...] = ()
    share: _Fraction | None = None
    code: str | None = None
    grams: Annotated[float, msgspec.Meta(ge=0)] | None = None
    measure: str | None = None
    left: _Fraction | None = None
    reviewed: bool = False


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
    """

    id: str
    members: list[Anchor]
    time: Moment | None = None
    foods: list[CodedFood] | None = None
    note: str = ""
    is_meal: bool = True
    accepted: bool = False


@dataclass(frozen=True)
class Step:
    """`action` says in words what was done to the meal whose id is `meal`. `undoes` is the id of an earlier step."""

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

    def anchors(self) -> Iterator[Anchor]:
        yield from (own.photo for own in self.plates)
        yield from (own.photo for own in self.photos)
        yield from (anchor for meal in self.meals for anchor in meal.members)

    def lost(self, keys: Container[str]) -> Anchor | None:
        """A file that the step names, and whose hash is not among `keys`."""
        return next((anchor for anchor in self.anchors() if anchor.key not in keys), None)


@dataclass(frozen=True)
class Corrections:
    """`damaged` numbers the lines that cannot be read, such as one that a crash cut short."""

    steps: list[Step] = field(default_factory=list)
    damaged: list[int] = field(default_factory=list)

    @cached_property
    def standing(self) -> list[Step]:
        """The steps that were not undone, in order."""
        undone = {step.undoes for step in self.steps}
        return [step for step in self.steps if not step.undoes and step.id not in undone]

    def hidden(self) -> set[str]:
        """The hashes of the hidden photos. A copy of one is hidden too, whoever's it is."""
        latest = {mark.photo.key: mark.hidden for step in self.standing for mark in step.photos}
        return {key for key, hidden in latest.items() if hidden}

    def by_participant(self, participants: Sequence[str], owners: Iterable[tuple[str, str]]) -> dict[str, list[Step]]:
        """The standing steps. One for a participant whose folder was renamed follows its files.

        `owners` has the (hash, participant) of each file.
        """
        steps, present = self.standing, set(participants)
        gone = {
            anchor.key: step.participant
            for step in steps
            if step.participant not in present
            for anchor in step.anchors()
        }
        heirs: defaultdict[str, set[str]] = defaultdict(set)
        for key, owner in owners if gone else ():
            if key in gone:
                heirs[gone[key]].add(owner)
        renamed = {name: own.pop() for name, own in heirs.items() if len(own) == 1}
        found: dict[str, list[Step]] = {}
        for step in steps:
            found.setdefault(renamed.get(step.participant, step.participant), []).append(step)
        return found


@dataclass(frozen=True)
class _Version:
    format_version: int


_STEP = msgspec.json.Decoder(Step)
_TAIL_BYTES = 2000


class CorrectionsFile:
    """Lines are only ever appended, so `read` goes on from where it was. It gives the same object for the same file."""

    def __init__(self, study: Path) -> None:
        self.path = study / CORRECTIONS
        self._start()
        self._last: tuple[FileState | None, Corrections] = (None, self._whole)

    def _start(self) -> None:
        """`_whole` has the first `_lines` lines, which end at `_offset` with the bytes `_tail`."""
        self._whole, self._lines, self._offset, self._tail = Corrections(), 0, 0, b""

    def read(self) -> Corrections:
        state = file_state(self.path) if self.path.exists() else None
        if state != (earlier := self._last[0]):
            if not state or not earlier or state.inode != earlier.inode or state.size <= earlier.size:
                self._start()
            self._last = (state, self._read_on() if state else self._whole)
        return self._last[1]

    def _read_on(self) -> Corrections:
        try:
            with self.path.open("rb") as file:
                file.seek(self._offset - len(self._tail))
                if file.read(len(self._tail)) != self._tail:  # somebody has edited it
                    self._start()
                    file.seek(0)
                whole, newline, rest = file.read().rpartition(b"\n")
        except OSError as error:
            raise InputError(f"{self.path} {unreadable(error)}.") from error
        if newline:
            self._whole, self._tail = self._with(whole), whole[-_TAIL_BYTES:] + newline
            self._lines, self._offset = self._lines + whole.count(newline) + 1, self._offset + len(whole) + 1
        return self._with(rest) if rest else self._whole

    def _with(self, lines: bytes) -> Corrections:
        steps, damaged = list(self._whole.steps), list(self._whole.damaged)
        for number, line in enumerate(lines.split(b"\n"), start=1 + self._lines):
            line = line.removeprefix(codecs.BOM_UTF8).strip()
            try:
                if line and msgspec.json.decode(line, type=_Version).format_version > VERSION:
                    raise InputError(f"{self.path}, line {number}, is from a later release. Upgrade dietsense.")
                steps += [_STEP.decode(line)] if line else []
            except (msgspec.MsgspecError, UnicodeError):
                damaged.append(number)
        return Corrections(steps, damaged)

    def append(self, step: Step) -> None:
        """The step is on disk when this returns, and not in the file if this fails.

        It starts a new line, also after one that was cut short.
        """
        with writing_in(self.path.parent), self.path.open("a+b", buffering=0) as file:
            size = file.seek(0, os.SEEK_END)
            file.seek(max(size - 1, 0))
            line = b"\n" * (file.read(1) not in (b"", b"\n")) + msgspec.json.encode(step) + b"\n"
            written = 0
            try:
                while written < len(line):
                    written += file.write(line[written:])
                os.fsync(file.fileno())
                if not size and os.name == "posix":  # a new file's name must reach the disk too
                    _sync(self.path.parent)
            except OSError:
                if file.seek(0, os.SEEK_END) == size + written:  # nobody else has written since
                    file.truncate(size)
                raise


def _sync(folder: Path) -> None:
    handle = os.open(folder, os.O_RDONLY)
    with suppress(OSError):  # a network drive may not offer it
        os.fsync(handle)
    os.close(handle)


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
                found.orphaned_steps.append((step, lost))
        found.claims.extend(Claim(meal, list(filter(None, map(find, meal.members)))) for meal in meals.values())
        return found


def misfit_reason(step: Step, lost: Anchor | None) -> str:
    cause = f"{lost.file} is gone, changed or not analysed" if lost else "its participant is not in the study"
    return f"A correction no longer fits, as {cause}: “{step.action}” by {step.reviewer} on {step.time:%Y-%m-%d}."
