"""The order in which a person should look at a diary's meals. It is saved, so that a large study opens at once."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

import msgspec

from dietsense.diary.assembly.participant import Participant
from dietsense.diary.assembly.reasons import review_reasons
from dietsense.diary.meals.days import day_of
from dietsense.diary.meals.grouping import NOT_A_MEAL, Meal
from dietsense.diary.meals.intake import MealIntake
from dietsense.diary.observations import Observations
from dietsense.errors import InputError
from dietsense.foods.keys import food_key
from dietsense.storage.files import atomic, settings_hash
from dietsense.storage.formats import read_json

_QUEUE = "queue.json"
#: What a meal or a food of unknown energy is taken to have.
_UNKNOWN_KCAL = 150


class QueueEntry(msgspec.Struct, frozen=True, gc=False):
    """A meal in the review page's list. `priority` is the energy that may be wrong, in kcal. JSON calls it `stake`."""

    id: str
    date: str
    time: str
    foods: str
    kcal: int | None
    priority: int = msgspec.field(name="stake")
    done: bool
    counted: bool
    #: Whether a reviewer has edited it.
    started: bool = False


@dataclass(frozen=True)
class _SavedQueue:
    """One participant's entries. `applied` is the `steps_digest` of the corrections that they were made with."""

    applied: str
    entries: list[QueueEntry]


def queue_entry(intake: MealIntake, day_shift: timedelta) -> QueueEntry:
    """Return the queue's entry for the meal of `intake`. A day starts `day_shift` after midnight."""
    meal = intake.meal
    kcal = intake.total.kcal
    return QueueEntry(
        id=meal.id,
        date=str(day_of(meal.start, day_shift)),
        time=meal.start.local.strftime("%H:%M"),
        foods=", ".join(food.name for food in intake.foods),
        kcal=round(kcal.value) if kcal and intake.number else None,
        priority=round(_priority(intake)),
        done=_is_done(meal),
        counted=intake.number is not None,
        started=meal.coding is not None,
    )


def _priority(intake: MealIntake) -> float:
    """Each food's energy counts by how unsure the model is of it, and the whole meal's by each reason to review it."""
    energies = [food.eaten.kcal.value if food.eaten.kcal else _UNKNOWN_KCAL for food in intake.foods]
    uncertainties = [1.2 - (food.confidence or 0.5) for food in intake.foods]
    for_foods = sum(energy * uncertainty for energy, uncertainty in zip(energies, uncertainties, strict=True))
    for_flags = 0.5 * len(review_reasons(intake)) * max(sum(energies), 2 * _UNKNOWN_KCAL)
    return for_foods + for_flags


def _is_done(meal: Meal) -> bool:
    """Whether a reviewer has accepted or rejected the meal."""
    return meal.reviewed or meal.exclusion_reason == NOT_A_MEAL


def meals_to_review(person: Participant) -> list[Meal]:
    """Return the meals of `person`, counted or not, that a reviewer has neither accepted nor rejected."""
    return [intake.meal for intake in person.all_meals if not _is_done(intake.meal)]


def uncounted_notes(participants: Sequence[Participant]) -> dict[str, str]:
    """Return a cause for each meal of the `participants` that has a reviewer's note, but no row in `meals.csv`.

    It goes by a name that quotes the note.
    """
    causes = {}
    for person in participants:
        for meal in (intake.meal for intake in person.uncounted):
            if meal.coding and meal.coding.note:
                note = " ".join(meal.coding.note.split())
                name = f"{person.name} at {meal.start.local:%Y-%m-%d %H:%M} (“{note}”)"
                causes[name] = "has a reviewer's note, and is not counted as a meal"
    return causes


def steps_digest(ids: Sequence[str]) -> str:
    """Return a hash of the `ids` of a participant's steps, which shows whether their saved entries are up to date."""
    return settings_hash(list(ids))


def write_queue(folder: Path, participants: Sequence[Participant], observations: Observations) -> None:
    """Save an entry for each meal of the `participants` in `folder`. `observations` say when a day starts."""
    day_shift = observations.settings.day_shift
    queues = {
        person.name: _SavedQueue(
            applied=steps_digest([step.id for step in person.steps]),
            entries=[queue_entry(intake, day_shift) for intake in person.all_meals],
        )
        for person in participants
    }
    with atomic(folder / _QUEUE) as scratch:
        scratch.write_bytes(msgspec.json.encode(queues))


def read_queue(folder: Path) -> dict[str, tuple[str, list[QueueEntry]]]:
    """Return each participant's `steps_digest` and entries, from the diary in `folder`.

    They can be made again, so a missing or damaged file gives none.
    """
    try:
        queues = read_json(folder / _QUEUE, dict[str, _SavedQueue], "")
    except InputError:
        return {}
    return {participant: (queue.applied, queue.entries) for participant, queue in queues.items()}


def review_counts(participants: Sequence[Participant]) -> dict[str, int]:
    """Return counts of how far reviewers agreed with the model about the meals of the `participants`.

    They are over the photos of accepted and of rejected meals, against what the model said when they were reviewed.
    """
    counts = dict.fromkeys(["meals_reviewed", "meals_right", "foods_proposed", "foods_kept", "foods_missed"], 0)
    for person in participants:
        plate_codings = person.decisions.plates
        for intake in person.all_meals:
            meal = intake.meal
            codings = [plate_codings[plate.served.file] for plate in meal.plates if plate.served.file in plate_codings]
            if not codings or not _is_done(meal):
                continue
            proposed = {food_key(name) for coding in codings for name in coding.proposed}
            coded = {food_key(food.name) for coding in codings for food in coding.foods}
            final = set() if meal.exclusion_reason else coded
            counts["meals_reviewed"] += 1
            counts["meals_right"] += proposed == final
            counts["foods_proposed"] += len(proposed)
            counts["foods_kept"] += len(proposed & final)
            counts["foods_missed"] += len(final - proposed)
    return counts


def review_notes(counts: dict[str, int]) -> list[str]:
    """Return the note that puts the `counts` of `review_counts` into words, or none if no meal was reviewed."""
    note = (
        "In {meals_reviewed} reviewed meals with photos, the model's foods were all right in {meals_right}. "
        "Reviewers kept {foods_kept} of its {foods_proposed} foods, and named {foods_missed} others."
    )
    return [note.format(**counts)] if counts["meals_reviewed"] else []
