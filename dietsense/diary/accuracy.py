"""How often reviewers left the model's foods as they were."""

from collections.abc import Sequence

from dietsense.diary.meals import NOT_A_MEAL
from dietsense.diary.participants import Participant
from dietsense.foods.keys import food_key


def review_counts(participants: Sequence[Participant]) -> dict[str, int]:
    """Over the photos of accepted and of rejected meals, against what the model said when they were reviewed."""
    counts = dict.fromkeys(["meals_reviewed", "meals_right", "foods_proposed", "foods_kept", "foods_missed"], 0)
    for person in participants:
        for meal in (own.meal for own in person.all_meals):
            codings = [coding for plate in meal.plates if (coding := person.decided.plates.get(plate.served.file))]
            if not codings or not (meal.reviewed or meal.objection == NOT_A_MEAL):
                continue
            proposed = {food_key(name) for own in codings for name in own.proposed}
            final = set() if meal.objection else {food_key(food.name) for own in codings for food in own.foods}
            found = (1, proposed == final, len(proposed), len(proposed & final), len(final - proposed))
            counts = {name: count + more for (name, count), more in zip(counts.items(), found, strict=True)}
    return counts


def review_notes(counts: dict[str, int]) -> list[str]:
    note = (
        "In {meals_reviewed} reviewed meals with photos, the model's foods were all right in {meals_right}. "
        "Reviewers kept {foods_kept} of its {foods_proposed} foods, and named {foods_missed} others."
    )
    return [note.format(**counts)] if counts["meals_reviewed"] else []
