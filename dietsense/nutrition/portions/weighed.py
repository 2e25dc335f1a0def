"""Weighed amounts, per dish or per food: a folder of photos with their table, and the rows of any such table."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from dietsense.errors import InputError
from dietsense.foods.catalogue import as_on_menu
from dietsense.foods.keys import FoodKey, food_key
from dietsense.nutrition.portions.photo import TARGETS
from dietsense.nutrition.portions.units import AMOUNT_COLUMNS, read_amounts
from dietsense.storage.discovery import find_files
from dietsense.storage.files import PathLike, existing, listing
from dietsense.tables.cells import is_missing, spelling_key
from dietsense.tables.columns import find_column
from dietsense.tables.finding import TableSearch, find_tables, named_tables
from dietsense.tables.layouts import PARTITION_COLUMNS, held_out
from dietsense.tables.matching import disagreement, match_rows, unread_columns
from dietsense.tables.reading import TABLE_SUFFIXES, Row, Table
from dietsense.vision.photos import PHOTO_SUFFIXES, PHOTOS

FOOD_COLUMNS = ("food", "food_name", "ingredient", "item", "food_item")
NO_AMOUNT = "has neither grams nor kcal"

_GROUP_COLUMNS = ("group", "day", "date", "participant")
_TABLES = TableSearch(PHOTO_SUFFIXES, (*AMOUNT_COLUMNS, *FOOD_COLUMNS, "group"), anywhere=False)
_WHOLE = frozenset(map(food_key, ("total", "sum", "all")))


@dataclass(frozen=True)
class Weight:
    """A table's row: the known `TARGETS` of one food, or of the whole dish if `food` is None."""

    food: str | None
    amounts: dict[str, float]
    place: str


def read_weights(table: Table) -> tuple[list[Weight], list[str | None]]:
    """A weight for each row, and the columns that were read."""
    (amounts, read), column = read_amounts(table), find_column(table.columns, *FOOD_COLUMNS)
    names = (row.cells[column] if column else "" for row in table.rows)
    foods = (None if is_missing(name) or food_key(name) in _WHOLE else as_on_menu(name) for name in names)
    return list(map(Weight, foods, amounts, (row.place for row in table.rows))), [*read, column]


def whole_dish(weights: Sequence[Weight], name: str) -> dict[str, float]:
    """What the rows for the whole of the dish `name` say. They may repeat or complete each other."""
    stated: dict[str, tuple[float, str]] = {}
    for weight in (own for own in weights if own.food is None):
        for target, value in weight.amounts.items():
            if (first := stated.setdefault(target, (value, weight.place)))[0] != value:
                raise disagreement(name, target, (f"{first[0]:g}", first[1]), (f"{value:g}", weight.place))
    return {target: value for target, (value, _) in stated.items()}


def by_food(weights: Sequence[Weight]) -> list[Weight]:
    """Each food once. Its rows add up, as two helpings do."""
    rows: dict[FoodKey, list[Weight]] = {}
    for weight in weights:
        if weight.food:
            rows.setdefault(food_key(weight.food), []).append(weight)
    return [Weight(own[0].food, _sums(own), own[0].place) for own in rows.values()]


def dish_total(weights: Sequence[Weight], name: str) -> dict[str, float]:
    """The dish's own row, or else the sum of its foods."""
    return _sums([own for own in weights if own.food]) | whole_dish(weights, name)


def _sums(weights: Sequence[Weight]) -> dict[str, float]:
    """A target that one row lacks is unknown."""
    known = (target for target in TARGETS if weights and all(target in own.amounts for own in weights))
    return {target: sum(own.amounts[target] for own in weights) for target in known}


@dataclass(frozen=True)
class Dish:
    amounts: dict[str, float]
    group: str | None


@dataclass(frozen=True)
class WeighedDishes:
    """By the photo's name. `test` is the held-out partition, if the table or the folders have one."""

    name: str
    paths: dict[str, Path]
    dishes: dict[str, Dish]
    test: set[str]
    left_out: dict[str, str]
    failed: dict[str, str]


def open_weighed(data: PathLike) -> WeighedDishes:
    """`data` is a folder of photos with a table, or that table."""
    root = existing(data)
    given = [root] if root.is_file() and root.suffix.lower() in TABLE_SUFFIXES else []
    root = root.parent if given else root
    found = find_files(root, PHOTOS)
    weights: dict[str, list[Weight]] = {}
    groups: dict[str, tuple[str, str]] = {}
    splits: dict[str, tuple[str, str]] = {}
    sources: dict[str, str] = {}
    left_out = dict(found.left_out)
    for table, (rows, read) in _tables(root, given, list(found.paths)):
        matches = match_rows(table, found.paths, PHOTO_SUFFIXES)
        of_row = {weight.place: weight for weight in rows}
        group, split = find_column(table.columns, *_GROUP_COLUMNS), find_column(table.columns, *PARTITION_COLUMNS)
        left_out |= matches.left_out() | unread_columns(table, [matches.column, group, split, *read])
        for photo, own in matches.rows.items():
            if sources.setdefault(photo, table.name) != table.name:
                raise InputError(
                    f"{sources[photo]} and {table.name} both weigh {photo}. Name one in the folder's place."
                )
            weights[photo] = [of_row[row.place] for row in own]
            _note(groups, photo, own, group)
            _note(splits, photo, own, split)
    totals = {photo: dish_total(own, photo) for photo, own in weights.items()}
    dishes = {
        photo: Dish(amounts, spelling_key(groups[photo][0]) if photo in groups else None)
        for photo, amounts in sorted(totals.items())
        if amounts.keys() & {"grams", "kcal"}
    }
    for photo in found.paths.keys() - dishes.keys():
        left_out[photo] = NO_AMOUNT if photo in totals else "has no row in the table of weights"
    if not dishes:
        raise InputError(f"No photo in {root} has a row with grams or kcal. Left out: {listing(sorted(left_out))}.")
    test = held_out(dishes, {photo: splits[photo] for photo in dishes if photo in splits}, sources)
    paths = {photo: found.paths[photo] for photo in dishes}
    return WeighedDishes(
        root.resolve().name, paths, dishes, test & dishes.keys(), dict(sorted(left_out.items())), found.failed
    )


def _tables(
    root: Path, given: list[Path], photos: list[str]
) -> list[tuple[Table, tuple[list[Weight], list[str | None]]]]:
    """A table called `weights` or `weighed` wins over the others beside it."""
    named = named_tables(root, "weights", "weighed") if root.is_dir() else []
    if not (paths := given or named or find_tables([root], photos, _TABLES)):
        raise InputError(f"{root} has no table of weights. Put a weights.csv there, with file, and grams or kcal.")
    return [(table, read_weights(table)) for table in (_TABLES.read(path, photos) for path in paths)]


def _note(cells: dict[str, tuple[str, str]], photo: str, rows: Sequence[Row], column: str | None) -> None:
    """Keep the photo's (text, place) in `column`, on which its rows must agree."""
    for cell in ((row.cells[column], row.place) for row in rows if column and not is_missing(row.cells[column])):
        if spelling_key(cells.setdefault(photo, cell)[0]) != spelling_key(cell[0]):
            raise disagreement(photo, str(column), cells[photo], cell)
