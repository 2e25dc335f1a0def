"""A diary under review: its meals as the corrections make them, and the steps that add to those."""

import threading
import uuid
from collections.abc import Hashable
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from dietsense.diary.corrections import VERSION, Anchor, CorrectionsFile, Step, misfit_reason
from dietsense.diary.meals.intake import MealIntake
from dietsense.diary.observations import Observations
from dietsense.diary.outputs.review_queue import QueueEntry, entry, read_queue, steps_digest
from dietsense.diary.participants import Assembler, Participant
from dietsense.errors import InputError
from dietsense.review import edits, meal_edits
from dietsense.review.changes import Change, MealState
from dietsense.review.food_edits import edit_foods
from dietsense.review.views import View, meal_view

_MOST_STEPS = 200


class StaleError(InputError):
    """The page showed something that another tab or reviewer has changed since."""


@dataclass
class _ParticipantCache:
    """One participant. `entries` are for the steps of `digest`, and `signatures` say what each was made from."""

    digest: str
    entries: dict[str, QueueEntry]
    person: Participant | None = None
    signatures: dict[str, Hashable] | None = None


class ReviewSession:
    """Its methods take turns under `lock`, and each starts from the corrections that are on disk."""

    def __init__(self, seen: Observations, diary: Path, file: CorrectionsFile, reviewer: str) -> None:
        self.seen, self.file, self.reviewer, self.lock = seen, file, reviewer, threading.RLock()
        self.assembler, self.corrections = Assembler(seen), seen.corrections
        self._shift, saved = seen.settings.day_shift, read_queue(diary)
        self._shelves = {
            name: _ParticipantCache(digest, {own.id: own for own in entries})
            for name in seen.participants
            for digest, entries in [saved.get(name, ("", []))]
        }
        self._digests: dict[str, str] = {}
        self._lost: dict[tuple[str, str], Anchor | None] = {}
        self._keys = {
            name: {seen.keys.get(own.name, "") for own in files} for name, files in self.assembler.files.items()
        }
        self.version()
        #: Whether the diary's tables were made with other corrections than the study has.
        self.is_behind = any(shelf.digest != self._digest(name) for name, shelf in self._shelves.items())

    def version(self) -> int:
        """It grows with every step, whoever takes it."""
        with self.lock:
            if (corrections := self.file.read()) is not self.corrections:
                self.corrections, self._digests = corrections, {}
                self.assembler.correct(corrections)
            return len(corrections.steps)

    def overview(self) -> View:
        with self.lock:
            return self._state() | {
                "study": self.seen.study,
                "reviewer": self.reviewer,
                "queue": {name: self._entries(name) for name in self._shelves},
                "problems": self._problems(),
            }

    def meal(self, participant: str, meal: str) -> View:
        with self.lock:
            self.version()
            return self._view(self._current(participant, meal))

    def is_hidden(self, key: str) -> bool:
        with self.lock:
            self.version()
            return key in self.assembler.hidden

    def history(self) -> list[View]:
        """The latest steps that can still be undone, the last first."""
        with self.lock:
            self.version()
            return [_described(step) for step in self.corrections.standing[: -_MOST_STEPS - 1 : -1]]

    def apply(self, request: edits.Request) -> View:
        """The step is on disk when this returns."""
        with self.lock:
            self.version()
            change = self._change(request)
            self._append(request.participant, change)
            return self._outcome(request.participant, change.meal, change.action)

    def undo(self, step_id: str) -> View:
        """Each step states a whole state. So one that a later step has built on must wait for that to be undone."""
        with self.lock:
            self.version()
            owner, steps = next(
                ((name, own) for name, own in self.assembler.steps.items() if any(step.id == step_id for step in own)),
                ("", []),
            )
            if not steps:
                raise StaleError("That step has been undone already.")
            step, *later = steps[[own.id for own in steps].index(step_id) :]
            if blocking := next((own for own in reversed(later) if _touched(own) & _touched(step)), None):
                raise InputError(f"“{blocking.action}” by {blocking.reviewer} builds on that step. Undo it first.")
            self._append(step.participant, Change(f"Undid: {step.action}", step.meal), step.id)
            files = {anchor.key for anchor in step.anchors()}
            meals = self._person(owner).all_meals if owner in self._shelves else []
            back = (
                own.meal.id
                for own in meals
                if own.meal.id == step.meal or files & {photo.key for photo, _ in own.meal.photos}
            )
            return self._outcome(owner, next(back, step.meal), f"Undid: {step.action}")

    def _change(self, request: edits.Request) -> Change:
        edit, name, shift = request.edit, request.participant, self._shift
        if isinstance(edit, edits.Create):
            near = self._current(name, request.meal).meal.start if request.meal else None
            return meal_edits.create(self._person(name), near, edit, shift)
        current = self._current(name, request.meal or "")
        if request.revision != self._view(current)["revision"]:
            raise StaleError("This meal was changed in another tab or by someone else, so your edit was not saved.")
        match edit:
            case edits.Accept():
                return meal_edits.accept(current, edit)
            case edits.Reject():
                return meal_edits.reject(current, edit)
            case edits.Note():
                return meal_edits.note(current, edit)
            case edits.Move():
                return meal_edits.move(current, edit, shift)
            case edits.Merge():
                if edit.other == request.meal:
                    raise InputError("A meal cannot be merged with itself.")
                return meal_edits.merge(current, self._current(name, edit.other))
            case edits.Split():
                return meal_edits.split(current, edit)
            case edits.Mark():
                return meal_edits.mark(current, edit)
            case edits.Hide():
                return meal_edits.hide(current, edit)
        return edit_foods(current, edit, self.assembler.database)

    def _append(self, participant: str, change: Change, undoes: str | None = None) -> None:
        now = datetime.now(UTC).replace(microsecond=0)
        head = (VERSION, uuid.uuid4().hex, now, self.reviewer, participant, change.action, change.meal)
        self.file.append(Step(*head, change.plates, change.photos, change.meals, undoes))

    def _outcome(self, participant: str, meal: str, action: str) -> View:
        state, known = self._state(), participant in self._shelves
        shown = known and any(own.meal.id == meal for own in self._person(participant).all_meals)
        return state | {
            "action": action,
            "meal": self.meal(participant, meal) if shown else None,
            "queue": {participant: self._entries(participant)} if known else {},
            "problems": self._problems(),
        }

    def _state(self) -> View:
        version = self.version()
        own = (step for step in reversed(self.corrections.standing) if step.reviewer == self.reviewer)
        return {"version": version, "undo": next(map(_described, own), None)}

    def _view(self, current: MealState) -> View:
        return meal_view(current.person, current.intake, self.assembler.database, self._shift)

    def _current(self, participant: str, meal: str) -> MealState:
        person = self._person(participant)
        if not (own := next((own for own in person.all_meals if own.meal.id == meal), None)):
            raise StaleError("That meal is no longer there: it was merged or changed in another tab.")
        return MealState(person, own)

    def _digest(self, name: str) -> str:
        if name not in self._digests:
            self._digests[name] = steps_digest([step.id for step in self.assembler.steps.get(name, [])])
        return self._digests[name]

    def _entries(self, name: str) -> list[QueueEntry]:
        if self._shelves[name].digest != self._digest(name):
            self._person(name)
        return list(self._shelves[name].entries.values())

    def _person(self, name: str) -> Participant:
        """Assembled again after a step. Only the meals that it changed get new entries."""
        if not (shelf := self._shelves.get(name)):
            raise InputError(f"The diary has no participant '{name}'.")
        is_current = shelf.digest == self._digest(name)
        if not shelf.person or not is_current:
            person = self.assembler.participant(name)
            signatures = {own.meal.id: _signature(own, person) for own in person.all_meals}
            before = signatures if is_current else shelf.signatures or {}
            entries = {
                key: shelf.entries[key]
                if key in shelf.entries and before.get(key) == signatures[key]
                else entry(own, self._shift)
                for own in person.all_meals
                for key in [own.meal.id]
            }
            self._shelves[name] = _ParticipantCache(self._digest(name), entries, person, signatures)
            return person
        return shelf.person

    def _problems(self) -> list[str]:
        """The corrections that cannot be applied. They stay in the file."""
        found = [f"Line {number} of {self.file.path.name} cannot be read." for number in self.corrections.damaged]
        for name, steps in self.assembler.steps.items():
            keys = self._keys.get(name)
            for step in steps:
                if not keys:
                    found.append(f"{name}: {misfit_reason(step, None)}")
                    continue
                if (name, step.id) not in self._lost:
                    self._lost[name, step.id] = step.lost(keys)
                if lost := self._lost[name, step.id]:
                    found.append(f"{name}: {misfit_reason(step, lost)}")
        return found


def _signature(own: MealIntake, person: Participant) -> Hashable:
    """Equal only if the meal's entry is. Steps are never changed, so their parts can go by identity."""
    meal, codings = own.meal, person.decided.plates
    plates = tuple(
        (id(codings.get(plate.served.file)), *((photo.file, role) for photo, role in plate.photos))
        for plate in meal.plates
    )
    return meal.start, meal.end, meal.exclusion_reason, id(meal.coding), len(meal.episodes), plates


def _touched(step: Step) -> set[tuple[str, str]]:
    plates, photos = (
        {(kind, own.photo.key) for own in parts} for kind, parts in (("plate", step.plates), ("photo", step.photos))
    )
    return plates | photos | {("meal", own.id) for own in step.meals}


def _described(step: Step) -> View:
    own = {"id": step.id, "action": step.action, "reviewer": step.reviewer, "participant": step.participant}
    moments = [*(meal.time for meal in step.meals if meal.time), *(anchor.moment for anchor in step.anchors())]
    return own | {"meal": f"{moments[0].local:%Y-%m-%d %H:%M}" if moments else "", "time": step.time.isoformat()}
