"""A table of the foods in each photo: as a list in one cell, a row per food, or a column per food."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from dietsense.errors import InputError
from dietsense.tables.cells import clean_cell, is_missing
from dietsense.tables.columns import column_key, find_column, no_column
from dietsense.tables.layouts import PARTITION_COLUMNS
from dietsense.tables.matching import disagreement, match_rows
from dietsense.tables.reading import Row, Table, read_table
from dietsense.vision.photos import PHOTO_SUFFIXES

NO_FOOD = ("none", "nofood", "nonfood", "background", "nothing")
FOOD_COLUMNS = ("foods", "labels", "classes", "ingredients", "tags", "food", "label", "class", "category", "food_type")

_YES, _NO = {"1", "1.0", "1,0", "x", "y", "yes", "true"}, {"", "0", "0.0", "0,0", "n", "no", "false"}


@dataclass(frozen=True)
class FoodLabels:
    """By photo: its foods, or why it was left out; its (text, place) in a split column; and its table's name."""

    foods: dict[str, set[str]]
    left_out: dict[str, str]
    splits: dict[str, tuple[str, str]] = field(default_factory=dict)
    tables: dict[str, str] = field(default_factory=dict)


def read_food_tables(paths: Sequence[Path], photos: Collection[str]) -> FoodLabels:
    labelled: dict[str, tuple[set[str], str]] = {}
    splits: dict[str, tuple[str, str]] = {}
    tables: dict[str, str] = {}
    left_out = dict.fromkeys(photos, "has no row in the label table")
    for path in paths:
        table = read_table(path, list_columns=FOOD_COLUMNS)
        matches = match_rows(table, photos, PHOTO_SUFFIXES)
        if not matches.rows:
            raise InputError(f"No row of {table.name} names one of the photos, such as {next(iter(photos))}.")
        left_out |= dict.fromkeys(matches.rows, "has no foods in the table (write 'none' for no food)")
        left_out |= matches.left_out()
        tables |= dict.fromkeys(matches.rows, table.name)
        split = find_column(table.columns, *PARTITION_COLUMNS)
        foods_of, row_per_food = _reader(table, [matches.column, split])
        for photo, row in ((photo, row) for photo, rows in matches.rows.items() for row in rows):
            if split and row.cells[split]:
                cell = (row.cells[split], row.place)
                if splits.setdefault(photo, cell)[0].casefold() != cell[0].casefold():
                    raise disagreement(photo, split, splits[photo], cell)
            if (foods := foods_of(row)) is None:
                continue
            known, place = labelled.setdefault(photo, (foods, row.place))
            if row_per_food:
                known |= foods
            elif set(map(str.casefold, known)) != set(map(str.casefold, foods)):
                first, second = (", ".join(sorted(own)) for own in (known, foods))
                raise disagreement(photo, "its foods", (first, place), (second, row.place))
    unlabelled = {name: cause for name, cause in left_out.items() if name not in labelled}
    return FoodLabels({photo: foods for photo, (foods, _) in labelled.items()}, unlabelled, splits, tables)


def _reader(table: Table, taken: list[str | None]) -> tuple[Callable[[Row], set[str] | None], bool]:
    """A function from a row to its foods (None if it gives none), and whether a photo may have several rows."""
    others = [column for column in table.columns if column not in taken]
    numbered = [column for column in others if re.fullmatch(r"(food|label|item|ingredient)\d+", column_key(column))]
    if columns := [column] if (column := find_column(others, *FOOD_COLUMNS)) else numbered:

        def listed(row: Row) -> set[str] | None:
            names = [name for column in columns for name in _split(row.cells[column])]
            return {name for name in names if column_key(name) not in NO_FOOD} if names else None

        singular = len(columns) == 1 and not column_key(columns[0]).endswith("s")
        return listed, singular and all(len(listed(row) or ()) <= 1 for row in table.rows)
    ticked = [column for column in others if {row.cells[column].casefold() for row in table.rows} <= _YES | _NO]
    if len(ticked) <= len(others) / 2:
        raise no_column(
            table.name,
            "foods",
            table.columns,
            "List each photo's foods under that name, or choose a table with --labels.",
        )
    for column in (column for column in others if column not in ticked):
        odd = [row for row in table.rows if row.cells[column].casefold() not in _YES | _NO]
        if len(odd) < len(table.rows) / 2:
            raise InputError(
                f"{odd[0].place}: '{odd[0].cells[column]}' under '{column}' is neither yes (1) nor no (0)."
            )
    return (lambda row: {column for column in ticked if row.cells[column].casefold() in _YES}), False


def _split(cell: str) -> list[str]:
    if cell == "[]":
        return ["none"]
    inner = cell[1:-1] if cell.startswith("[") and cell.endswith("]") else cell  # a list as pandas writes it
    return [name for part in re.split(r"[,;|]", inner) if not is_missing(name := clean_cell(part))]
