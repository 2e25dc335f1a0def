"""A meal as the page shows it."""

from collections.abc import Iterator
from datetime import timedelta
from typing import Any

from dietsense.diary.meals.days import Day, day_of, day_start
from dietsense.diary.meals.grouping import NOT_A_MEAL, Meal
from dietsense.diary.meals.intake import MealIntake
from dietsense.diary.meals.servings import Serving
from dietsense.diary.participants import Participant, meal_doubts
from dietsense.diary.study.spans import groups
from dietsense.nutrition.composition.database import FoodDatabase
from dietsense.nutrition.portions.intervals import cells, rounded
from dietsense.nutrition.portions.portion import Portion
from dietsense.review.changes import SOUND_GAP, pieces
from dietsense.review.food_edits import measures
from dietsense.review.media import MOST_SECONDS
from dietsense.storage.files import settings_hash

#: JSON for the page.
View = dict[str, Any]

_AROUND_SECONDS = 20


def meal_view(person: Participant, own: MealIntake, database: FoodDatabase, shift: timedelta) -> View:
    """Its `revision` changes whenever anything of the meal itself does."""
    meal, coding = own.meal, own.meal.coding
    shown = {
        "participant": person.name,
        "id": meal.id,
        "start": f"{meal.start.local:%Y-%m-%d %H:%M}",
        "end": f"{meal.end.local:%H:%M}",
        "date": str(day_of(meal.start, shift)),
        "counted": own.number is not None,
        "rejected": meal.exclusion_reason == NOT_A_MEAL,
        "reviewed": meal.reviewed,
        "note": coding.note if coding else "",
        "photos": [
            {"file": photo.file, "id": photo.key, "time": f"{photo.start.local:%H:%M}", "role": role}
            | {"hidden": person.is_hidden(photo.file), "plate": plate.served.file}
            | {"outlines": [food.name for food in photo.analysis.foods]}
            for plate in meal.plates
            for photo, role in plate.photos
        ],
        "foods": [_food(serving, eaten, database) for serving, eaten in zip(own.servings, own.eaten, strict=True)],
        "pieces": [
            f"{'photo' if part[0].start == part[0].end else 'sound'} at {part[0].start.local:%H:%M:%S}"
            for part in pieces(meal)
        ],
    }
    return shown | {
        "revision": settings_hash(shown),
        "audio": meal.audio,
        "doubts": meal_doubts(own),
        "sounds": list(_sounds(person, meal)),
        "total": _amounts(own.total) | {"unknown": own.foods_without_energy},
        "day": _day(person, own, shift),
    }


def _amounts(portion: Portion) -> View:
    macros = [rounded(own) for own in portion.macros]
    return {"grams": cells(portion.grams)[0], "kcal": cells(portion.kcal), "macros": macros, "source": portion.source}


def _food(serving: Serving, eaten: Portion, database: FoodDatabase) -> View:
    food, seen, row = serving.food, serving.seen, serving.profile.row
    others = [(seen.name, seen.probability), *seen.alternatives] if seen else []
    return _amounts(eaten) | {
        "name": food.name,
        "row": None if row is None else database.composition.names[row],
        "plate": serving.plate and serving.plate.served.file,
        "found_as": food.found_as,
        "confidence": seen.probability if seen and seen.name == food.name and not food.reviewed else None,
        "served": cells(serving.served.grams)[0],
        "measure": food.measure,
        "typed": food.grams is not None,
        "left": rounded(serving.left, 2),
        "left_source": serving.left_source,
        "choice": option(food.name, food.code, database),
        "alternatives": [option(name, None, database) for name, _ in others if name != food.name],
        "measures": [[own.name, own.grams] for own in measures(serving, database)],
    }


def option(name: str, code: str | None, database: FoodDatabase) -> View:
    """A food to choose, with its row's name and energy per 100 g."""
    profile = database.profile(name, code)
    row, density = None if profile.row is None else database.composition.names[profile.row], profile.per_gram[0]
    return {"name": name, "code": code, "row": row, "kcal": None if density is None else round(100 * density)}


def _sounds(person: Participant, meal: Meal) -> Iterator[View]:
    """What was heard or, if nothing was, what was recorded at the meal."""
    wanted = [(own[0].file, own[0].start, max(each.end for each in own)) for own in groups(meal.episodes, SOUND_GAP)]
    for own in person.sounds.recordings:
        around = [(own.file, meal.start.after(-_AROUND_SECONDS), meal.end.after(_AROUND_SECONDS))]
        for file, start, end in wanted or around:
            first, last = max(start - own.start, 0), min(end - own.start, own.recording.seconds)
            if file == own.file and first < last:
                seconds = {"from": round(first, 2), "to": round(min(last, first + MOST_SECONDS), 2)}
                yield {"id": own.key, "time": f"{own.start.after(first).local:%H:%M}", "heard": bool(wanted)} | seconds


def _day(person: Participant, own: MealIntake, shift: timedelta) -> View:
    when = day_of(own.meal.start, shift)
    day = person.days.get(when) or Day(day_start(when, own.meal.start, shift))
    meals = [*day.meals, *(other for other in person.others if day_of(other.meal.start, shift) == when)]
    return _amounts(day.intake.total) | {
        "usual_share": day.intake.usual_share,
        "without_amount": day.intake.meals_without_amount,
        "hours": [f"{(day.start.local + timedelta(hours=hours)):%H:%M}" for hours in range(0, 25, 6)],
        "recorded": [[bar.left, bar.width] for bar in day.bars if bar.kind == "recorded"],
        "meals": {each.meal.id: day.bar("", each.meal.start, each.meal.end).left for each in meals},
    }
