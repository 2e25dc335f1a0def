"""A table of the foods in each photo: as a list in one cell, a row per food, or a column per food."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from dietsense.errors import InputError
from dietsense.foods.keys import food_key
from dietsense.tables.cells import clean_cell, is_missing
from dietsense.tables.columns import column_key, find_column, no_column
from dietsense.tables.finding import TableSearch
from dietsense.tables.layouts import PARTITION_COLUMNS
from dietsense.tables.matching import disagreement, match_rows, unread_columns
from dietsense.tables.reading import Row, Table
from dietsense.vision.photos import PHOTO_SUFFIXES

NO_FOOD = ("none", "nofood", "nonfood", "background", "nothing")
FOOD_COLUMNS = (
    "foods",
    "labels",
    "classes",
    "ingredients",
    "tags",
    "food",
    "label",
    "class",
    "category",
    "food_type",
    "food_name",
)
PHOTO_TABLES = TableSearch(PHOTO_SUFFIXES, FOOD_COLUMNS, anywhere=False, list_columns=FOOD_COLUMNS)

_YES = {"1", "1.0", "1,0", "x", "y", "yes", "true"}
_NO = {"", "0", "0.0", "0,0", "n", "no", "false"}


@dataclass(frozen=True)
class FoodLabels:
    """By photo: its foods, or why it was left out; its (text, place) in a split column; and its table's name."""

    foods: dict[str, set[str]]
    left_out: dict[str, str]
    splits: dict[str, tuple[str, str]] = field(default_factory=dict)
    tables: dict[str, str] = field(default_factory=dict)


def read_food_tables(paths: Sequence[Path], photos: Collection[str]) -> FoodLabels:
    """Return the foods that the tables at `paths` give for the `photos`, which are names of files.

    Rows that disagree about a photo raise `InputError`.
    """
    labelled: dict[str, tuple[set[str], str]] = {}
    splits: dict[str, tuple[str, str]] = {}
    tables: dict[str, str] = {}
    left_out = dict.fromkeys(photos, "has no row in the label table")
    for path in paths:
        table = PHOTO_TABLES.read(path, photos)
        matches = match_rows(table, photos, PHOTO_SUFFIXES)
        if not matches.rows:
            raise InputError(f"No row of {table.name} names one of the photos, such as {next(iter(photos))}.")
        left_out |= dict.fromkeys(matches.rows, "has no foods in the table (write 'none' for no food)")
        left_out |= matches.left_out()
        tables |= dict.fromkeys(matches.rows, table.name)
        split = find_column(table.columns, *PARTITION_COLUMNS)
        repeated = any(len(rows) > 1 for rows in matches.rows.values())
        columns, foods_of, row_per_food = _reader(table, [matches.column, split], repeated)
        left_out |= unread_columns(table, [matches.column, split, *columns])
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
                first, second = (", ".join(sorted(names)) for names in (known, foods))
                raise disagreement(photo, "its foods", (first, place), (second, row.place))
    unlabelled = {name: cause for name, cause in left_out.items() if name not in labelled}
    return FoodLabels({photo: foods for photo, (foods, _) in labelled.items()}, unlabelled, splits, tables)


def _reader(
    table: Table, taken: list[str | None], repeated: bool
) -> tuple[list[str], Callable[[Row], set[str] | None], bool]:
    """The foods' columns, a function from a row to its foods (None if it gives none), and whether rows add up.

    `repeated` says whether some photo has several rows.
    """
    free_columns = [column for column in table.columns if column not in taken]
    numbered = [
        column for column in free_columns if re.fullmatch(r"(food|label|item|ingredient)\d+", column_key(column))
    ]
    food_column = find_column(free_columns, *FOOD_COLUMNS)
    columns = [food_column] if food_column else numbered
    if columns:
        singular = len(columns) == 1 and not column_key(columns[0]).endswith("s")
        commas_split = _commas_split(table, columns, repeated and singular)

        def listed(row: Row) -> set[str] | None:
            names = [name for column in columns for name in _split(row.cells[column], commas_split)]
            return {name for name in names if column_key(name) not in NO_FOOD} if names else None

        return columns, listed, singular and all(len(listed(row) or ()) <= 1 for row in table.rows)
    ticked = [column for column in free_columns if {row.cells[column].casefold() for row in table.rows} <= _YES | _NO]
    if len(ticked) <= len(free_columns) / 2:
        raise no_column(
            table.name,
            "foods",
            table.columns,
            "List each photo's foods under that name, or choose a table with --labels.",
        )
    for column in (column for column in free_columns if column not in ticked):
        odd = [row for row in table.rows if row.cells[column].casefold() not in _YES | _NO]
        if len(odd) < len(table.rows) / 2:
            raise InputError(
                f"{odd[0].place}: '{odd[0].cells[column]}' under '{column}' is neither yes (1) nor no (0)."
            )
    return ticked, (lambda row: {column for column in ticked if row.cells[column].casefold() in _YES}), False


def _commas_split(table: Table, columns: list[str], row_per_food: bool) -> bool:
    """Whether `Rice, white` is two foods. Under a plural name it is, unless a cell also has a stronger separator.

    Otherwise it is one. But a table in which the words after a comma are foods elsewhere could be read both ways.
    """
    cells = [(row.cells[column], row.place) for row in table.rows for column in columns]
    plural = column_key(columns[0]).endswith("s")
    if plural and not any(", " in cell and re.search("[;|]", cell) for cell, _ in cells):
        return True
    if row_per_food or find_column(columns, "food_name"):
        return False
    names = [(name, place) for cell, place in cells for name in _split(cell, False)]
    heads = {food_key(name.partition(", ")[0]) for name, _ in names}
    for name, place in names:
        if heads.intersection(map(food_key, name.split(", ")[1:])):
            raise InputError(
                f"{place}: '{name}' could be one food or several. Separate foods with semicolons alone, "
                "or call the column `foods` for lists with commas, or `food_name` for one name a row."
            )
    return False


def _split(cell: str, at_commas: bool) -> list[str]:
    """A comma without a space after it always splits, unless it is a decimal comma."""
    if cell.startswith("[") and cell.endswith("]"):  # a list as pandas writes it
        quoted = [first or second for first, second in re.findall(r"""'([^']*)'|"([^"]*)\"""", cell)]
        return quoted or _split(cell[1:-1], True) or ["none"]
    comma = r",(?!\d)|(?<!\d)," if at_commas else r",(?![\d ])|(?<!\d),(?! )"
    names = map(clean_cell, re.split(f"[;|]|{comma}", cell))
    return [name for name in names if not is_missing(name)]
