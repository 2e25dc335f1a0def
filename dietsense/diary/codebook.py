"""Every column of the diary's tables, with its unit and meaning."""

from collections.abc import Mapping

from dietsense.nutrition.composition import Composition
from dietsense.tables.writing import Grid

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


def codebook(tables: Mapping[str, Grid], composition: Composition) -> Grid:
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
    return Grid(_OWN, rows)
