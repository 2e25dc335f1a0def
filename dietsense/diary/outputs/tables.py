"""The diary's tidy tables. `codebook` describes their columns."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import timedelta

import numpy as np

from dietsense.diary.meals.episodes import eating_seconds
from dietsense.diary.meals.intake import MealIntake, Period
from dietsense.diary.observations import Observations
from dietsense.diary.participants import Participant
from dietsense.diary.study.moments import Moment
from dietsense.foods.keys import FoodKey
from dietsense.nutrition.composition.table import Composition
from dietsense.nutrition.portions.intervals import cells, rounded
from dietsense.nutrition.portions.portion import AMOUNT_COLUMNS, Portion, amount_cells
from dietsense.tables.writing import OutputTable

Row = list[object]

_MEAL_KEY = ("participant", "meal", "time", "duration")
_GRAMS = ("grams_low", "grams_high")
_GAPS = ("kcal_usual_share", "meals_without_amount", "foods_without_energy")
_MEALS = (
    *(*_MEAL_KEY, "end", "utc_offset", "evidence", "audio", "possibly_unreported", "eating_seconds", "photos", "foods"),
    *(
        *AMOUNT_COLUMNS,
        *_GRAMS,
        "portion_source",
        "kcal_usual_share",
        "foods_without_energy",
        "date",
        "reviewed",
        "note",
    ),
)
_FOODS = (
    *(*_MEAL_KEY, "food", "class_id", "evidence", "confidence", "area_share"),
    *(*AMOUNT_COLUMNS, "code", "portion_source", "reviewed", *_GRAMS),
    *("nutrient_source", "usual_grams", "left_share", "left_source"),
)
_DAYS = (
    *("participant", "date", "meals", "possibly_unreported", "eating_window_hours", "eating_minutes", "recorded_hours"),
    *(*AMOUNT_COLUMNS, *_GAPS, *_GRAMS, "meals_reviewed", "reviewed"),
)
_PARTICIPANTS = ("participant", "days", "days_with_amount", "meals", *AMOUNT_COLUMNS, *_GAPS, *_GRAMS, "meals_reviewed")


def clock(moment: Moment) -> str:
    """Local time in the one form that R, pandas and Excel all read as a time."""
    return moment.clock.isoformat(" ", "seconds")


def diary_tables(participants: Sequence[Participant], seen: Observations) -> dict[str, OutputTable]:
    """By file name."""
    review = [
        [person.name, clock(own.moment), None if person.is_hidden(own.file) else own.file, own.reason]
        for person in participants
        for own in person.review
    ]
    return {
        "meals.csv": OutputTable(_MEALS, [row for person in participants for row in _meals(person)]),
        "foods.csv": OutputTable(
            _FOODS, [row for person in participants for row in _foods(person, seen.models.class_ids)]
        ),
        "days.csv": OutputTable(_DAYS, [row for person in participants for row in _days(person)]),
        "participants.csv": OutputTable(_PARTICIPANTS, [_means(person) for person in participants]),
        **_nutrients(participants, seen.composition),
        "review.csv": OutputTable(["participant", "time", "file", "reason"], review),
        "files.csv": _files(participants, seen),
    }


def _offset_hours(moment: Moment) -> float | None:
    offset = moment.local.utcoffset()
    return None if offset is None else offset / timedelta(hours=1)


def _key(person: Participant, own: MealIntake) -> Row:
    return [person.name, own.number, clock(own.meal.start), round(own.meal.end - own.meal.start, 1)]


def _grams(portion: Portion) -> list[float | None]:
    return cells(portion.grams)[1:]


def _gaps(period: Period) -> Row:
    return [rounded(period.usual_share, 3), period.meals_without_amount, period.foods_without_energy]


def _reviewed(meals: Sequence[MealIntake]) -> int:
    return sum(own.meal.reviewed for own in meals)


def _meals(person: Participant) -> Iterator[Row]:
    dates = {own.number: str(when) for when, day in person.days.items() for own in day.meals}
    for own in person.meals:
        meal, total = own.meal, own.total
        yield [
            *_key(person, own), clock(meal.end), _offset_hours(meal.start), meal.evidence, meal.audio,
            meal.possibly_unreported, rounded(eating_seconds(meal.audio, meal.episodes)), len(meal.photos),
            "; ".join(food.name for food in own.foods), *amount_cells(total), *_grams(total), total.source,
            rounded(Period([own]).usual_share, 3), own.foods_without_energy, dates[own.number], meal.reviewed,
            (meal.coding and meal.coding.note) or None,
        ]  # fmt: skip


def _foods(person: Participant, class_ids: Mapping[FoodKey, int]) -> Iterator[Row]:
    for own in person.meals:
        key = _key(person, own)
        for food in own.foods:
            profile, eaten = food.servings[0].profile, food.eaten
            yield [
                *key, food.name, class_ids.get(profile.key), food.evidence, rounded(food.confidence, 4),
                rounded(food.share, 4), *amount_cells(eaten), profile.code, eaten.source,
                food.reviewed or own.meal.reviewed, *_grams(eaten), eaten.nutrient_source, profile.usual_grams,
                rounded(food.left, 3), next((each.left_source for each in food.servings if each.left_source), None),
            ]  # fmt: skip


def _days(person: Participant) -> Iterator[Row]:
    for when, day in person.days.items():
        times = (rounded(own, 3) for own in (day.window_hours, day.eating_minutes, day.recorded_hours))
        yield [
            person.name, str(when), len(day.meals), sum(own.meal.possibly_unreported for own in day.meals), *times,
            *amount_cells(day.intake.total), *_gaps(day.intake), *_grams(day.intake.total), _reviewed(day.meals),
            0 < _reviewed(day.meals) == len(day.meals),
        ]  # fmt: skip


def _means(person: Participant) -> Row:
    """A day that lacks a value is no day of 0, so each column is divided by the days that have it."""
    period, totals = Period(person.meals), [day.intake.total for day in person.days.values()]
    known = np.array([[cell is not None for cell in (*amount_cells(own), *_grams(own))] for own in totals]).sum(axis=0)
    sums = (*amount_cells(period.total), *_grams(period.total))
    means = [None if value is None else round(value / int(known[at]), 1) for at, value in enumerate(sums)]
    counts = [len(totals), sum(own.source is not None for own in totals), len(person.meals)]
    return [
        person.name,
        *counts,
        *means[: -len(_GRAMS)],
        *_gaps(period),
        *means[-len(_GRAMS) :],
        _reviewed(person.meals),
    ]


def _nutrients(participants: Sequence[Participant], composition: Composition) -> dict[str, OutputTable]:
    """`nutrient_gaps.csv` lists the sums that lack more foods than the day's energy does."""
    columns, sums, gaps = [own.column for own in composition.nutrients], [], []
    for person in participants:
        for when, day in person.days.items():
            values, unknown = day.intake.nutrients(composition)
            foods, key = sum(len(own.servings) for own in day.meals), [person.name, str(when)]
            sums.append(
                [*key, *_gaps(day.intake), *(None if np.isnan(own) else own for own in values.round(3).tolist())]
            )
            gaps += [
                [*key, columns[at], int(unknown[at]), foods - int(unknown[at])]
                for at in np.flatnonzero(unknown > unknown[0])
            ]
    return {
        "nutrients.csv": OutputTable(["participant", "date", *_GAPS, *columns], sums),
        "nutrient_gaps.csv": OutputTable(["participant", "date", "nutrient", "foods_unknown", "foods_known"], gaps),
    }


def _files(participants: Sequence[Participant], seen: Observations) -> OutputTable:
    meals = (own for person in participants for own in person.meals)
    places = {photo.file: [own.number, role] for own in meals for photo, role in own.meal.photos}
    hidden = {name for person in participants for name in person.hidden}
    rows = [
        [
            own.participant,
            own.name,
            clock(own.moment),
            _offset_hours(own.moment),
            own.source,
            *places.get(own.name, [None] * 2),
        ]
        for own in seen.files
        if own.name not in hidden
    ]
    rows += [[participant, name, *[None] * 5] for participant, name in seen.untimed]
    return OutputTable(["participant", "file", "time", "utc_offset", "time_source", "meal", "role"], rows)


_EATEN = "eaten; empty if unknown"
#: By a column's name, or by `table column` where tables differ.
_COLUMNS: dict[str, tuple[str, str]] = {
    "participant": ("text", "The name of the participant's folder"),
    "meal": ("number", "The meal's number; join on participant and meal"),
    "time": ("local time", "When it starts, as YYYY-MM-DD HH:MM:SS"),
    "end": ("local time", "When the meal ends"),
    "duration": ("s", "From the meal's start to its end"),
    "date": ("date", "The day, which starts at the hour of --day-starts"),
    "utc_offset": ("h", "The local clock less UTC"),
    "evidence": ("text", "seen, heard or both; added if only a reviewer or a table of weights knows of it"),
    "audio": ("text", "What the recordings say about the meal"),
    "possibly_unreported": ("logical", "Heard, but not photographed"),
    "days possibly_unreported": ("count", "Meals that were heard, but not photographed"),
    "eating_seconds": ("s", "The time in which eating was heard"),
    "photos": ("count", "The meal's photos, with repeats and after photos"),
    "foods": ("text", "The meal's foods, separated by semicolons"),
    "food": ("text", "The food's name"),
    "class_id": ("number", "The food's value in the vision model's masks"),
    "confidence": ("fraction", "The model's best probability for the food"),
    "area_share": ("fraction", "The food's share of the food area as served, averaged over the meal's plates"),
    "grams": ("g", f"Weight {_EATEN}"),
    "kcal": ("kcal", f"Energy {_EATEN}"),
    "protein_g": ("g", f"Protein {_EATEN}"),
    "fat_g": ("g", f"Fat {_EATEN}"),
    "carb_g": ("g", f"Carbohydrate {_EATEN}"),
    "grams_low": ("g", "The lower end of the 80% interval of grams"),
    "grams_high": ("g", "The upper end of the 80% interval of grams"),
    "kcal_low": ("kcal", "The lower end of the 80% interval of kcal"),
    "kcal_high": ("kcal", "The upper end of the 80% interval of kcal"),
    "code": ("text", "The food's row in the composition table"),
    "portion_source": ("text", "weighed, reviewed, estimated or usual; for a sum, the least sure of its parts"),
    "nutrient_source": (
        "text",
        "Where energy comes from: composition (grams and the table), weighed, estimated or mixed",
    ),
    "usual_grams": ("g", "The food's usual portion in FNDDS"),
    "left_share": ("fraction", "The share of what was served that was left; empty if nothing shows it"),
    "left_source": ("text", "Where left_share comes from: weighed, reviewed or photo"),
    "reviewed": ("logical", "Whether a person has checked it; if not, it is the model's"),
    "days reviewed": ("logical", "Whether a person has checked all of the day's meals"),
    "note": ("text", "A reviewer's note"),
    "kcal_usual_share": ("fraction", "The share of kcal that rests on usual portions"),
    "foods_without_energy": ("count", "Foods whose energy is unknown, and so not in kcal"),
    "meals_without_amount": ("count", "Meals with no grams and no energy at all, and so in no sum"),
    "meals": ("count", "Meals"),
    "meals_reviewed": ("count", "Meals that a person has checked"),
    "eating_window_hours": ("h", "From the first meal's start to the last one's end"),
    "eating_minutes": ("min", "The time in which eating was heard"),
    "recorded_hours": ("h", "The time that analysed recordings cover"),
    "days": ("count", "Days with a meal or a recording"),
    "days_with_amount": ("count", "Days with any grams or energy; each mean is over the days that have its value"),
    "nutrient": ("text", "A column of nutrients.csv"),
    "foods_unknown": ("count", "The day's foods that lack this nutrient or an amount, and so are not in its sum"),
    "foods_known": ("count", "The day's foods that are in its sum"),
    "file": ("text", "The file's path below the study"),
    "reason": ("text", "Why a person should look"),
    "time_source": ("text", "Where the file's time comes from"),
    "role": ("text", "What a photo shows: before (a plate as served), repeat (the same again) or after (leftovers)"),
    "links name": ("text", "The name of the food's row in the composition table"),
    "links source": ("text", "Where the link comes from: bundled, proposed (by name; check it) or table (yours)"),
    "match": ("text", "match, omission (only in the truth) or intrusion (only in the diary)"),
    "true_grams": ("g", "Weight by the table of --truth"),
    "true_kcal": ("kcal", "Energy by the table of --truth"),
    "table": ("text", "A table of this folder"),
    "column": ("text", "One of its columns"),
    "unit": ("text", "The column's unit or kind"),
    "meaning": ("text", "What the column holds"),
}
_OWN = ("table", "column", "unit", "meaning")


def codebook(tables: Mapping[str, OutputTable], composition: Composition) -> OutputTable:
    nutrients = {own.column: (own.unit, f"{own.name} {_EATEN}") for own in composition.nutrients}
    rows = []
    for table, columns in (*((name, grid.columns) for name, grid in tables.items()), ("codebook.csv", _OWN)):
        for column in columns:
            unit, meaning = (
                _COLUMNS.get(f"{table.removesuffix('.csv')} {column}") or _COLUMNS.get(column) or nutrients[column]
            )
            per_day = table == "participants.csv" and unit in ("g", "kcal")
            rows.append(
                [table, column, f"{unit}/day" if per_day else unit, f"Daily mean. {meaning}" if per_day else meaning]
            )
    return OutputTable(_OWN, rows)
