"""The order in which a person should look at a diary's meals. It is saved, so that a large study opens at once."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

import msgspec

from dietsense.diary.meals.days import day_of
from dietsense.diary.meals.grouping import NOT_A_MEAL
from dietsense.diary.meals.intake import MealIntake
from dietsense.diary.observations import Observations
from dietsense.diary.participants import Participant, meal_doubts
from dietsense.errors import InputError
from dietsense.foods.keys import food_key
from dietsense.storage.files import atomic, settings_hash
from dietsense.storage.formats import read_json

_QUEUE = "queue.json"
#: What a meal or a food of unknown energy is taken to have.
_UNKNOWN_KCAL = 150


class QueueEntry(msgspec.Struct, frozen=True, gc=False):
    """A meal in a list. `stake` is the energy that may be wrong."""

    id: str
    date: str
    time: str
    foods: str
    kcal: int | None
    stake: int
    done: bool
    counted: bool


@dataclass(frozen=True)
class _Saved:
    """`applied` is a digest of a participant's steps."""

    applied: str
    entries: list[QueueEntry]


def entry(own: MealIntake, shift: timedelta) -> QueueEntry:
    """Each food's energy counts by the model's doubt of it, and the whole meal's by each reason to review it."""
    meal, kcal = own.meal, own.total.kcal
    energies = [food.eaten.kcal.value if food.eaten.kcal else _UNKNOWN_KCAL for food in own.foods]
    stake = sum(energy * (1.2 - (food.confidence or 0.5)) for energy, food in zip(energies, own.foods, strict=True))
    stake += 0.5 * len(meal_doubts(own)) * max(sum(energies), 2 * _UNKNOWN_KCAL)
    return QueueEntry(
        meal.id,
        str(day_of(meal.start, shift)),
        meal.start.local.strftime("%H:%M"),
        ", ".join(food.name for food in own.foods),
        round(kcal.value) if kcal and own.number else None,
        round(stake),
        meal.reviewed or meal.exclusion_reason == NOT_A_MEAL,
        own.number is not None,
    )


def steps_digest(ids: Sequence[str]) -> str:
    return settings_hash(list(ids))


def write_queue(folder: Path, participants: Sequence[Participant], seen: Observations) -> None:
    saved = {
        person.name: _Saved(
            steps_digest([step.id for step in person.steps]),
            [entry(own, seen.settings.day_shift) for own in person.all_meals],
        )
        for person in participants
    }
    with atomic(folder / _QUEUE) as scratch:
        scratch.write_bytes(msgspec.json.encode(saved))


def read_queue(folder: Path) -> dict[str, tuple[str, list[QueueEntry]]]:
    """Each participant's `steps_digest` and entries. They can be made again, so a damaged file has none."""
    try:
        saved = read_json(folder / _QUEUE, dict[str, _Saved], "")
    except InputError:
        return {}
    return {name: (own.applied, own.entries) for name, own in saved.items()}


def review_counts(participants: Sequence[Participant]) -> dict[str, int]:
    """Over the photos of accepted and of rejected meals, against what the model said when they were reviewed."""
    counts = dict.fromkeys(["meals_reviewed", "meals_right", "foods_proposed", "foods_kept", "foods_missed"], 0)
    for person in participants:
        for meal in (own.meal for own in person.all_meals):
            codings = [coding for plate in meal.plates if (coding := person.decided.plates.get(plate.served.file))]
            if not codings or not (meal.reviewed or meal.exclusion_reason == NOT_A_MEAL):
                continue
            proposed = {food_key(name) for own in codings for name in own.proposed}
            final = set() if meal.exclusion_reason else {food_key(food.name) for own in codings for food in own.foods}
            found = (1, proposed == final, len(proposed), len(proposed & final), len(final - proposed))
            counts = {name: count + more for (name, count), more in zip(counts.items(), found, strict=True)}
    return counts


def review_notes(counts: dict[str, int]) -> list[str]:
    note = (
        "In {meals_reviewed} reviewed meals with photos, the model's foods were all right in {meals_right}. "
        "Reviewers kept {foods_kept} of its {foods_proposed} foods, and named {foods_missed} others."
    )
    return [note.format(**counts)] if counts["meals_reviewed"] else []
