"""The foods that a user names, one by one or in a table."""

import logging
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from dietsense.errors import InputError, UsageError
from dietsense.foods.catalogue import UNKNOWN, MenuEntry, fndds_names
from dietsense.foods.keys import FoodKey, food_key
from dietsense.storage.files import PathLike, existing, listing
from dietsense.tables.cells import clean_cell, is_missing, name_key
from dietsense.tables.columns import find_column, no_column
from dietsense.tables.headers import DELIMITERS, HEADER_WITHIN, Expected, clean_lines
from dietsense.tables.matching import disagreement, unread_columns
from dietsense.tables.reading import MAX_TABLE_BYTES, is_workbook, read_table, read_text

log = logging.getLogger(__name__)

MAX_NAME = 200
MAX_FOODS = 20_000

_NAMES = ("food", "name", "food_name", "dish", "item", "menu_item", "foods", "local_name")
_DESCRIPTIONS = ("description", "english", "english_name", "looks_like")

#: An entry, and the place where the user gave it, as a message names that place.
_PlacedEntry = tuple[MenuEntry, str]


def read_menu(foods: str | Sequence[str] = (), table: PathLike | None = None) -> list[MenuEntry]:
    """Return a menu entry for each of the names in `foods`, and then for each food in `table`.

    `table` is a file with a column of names and perhaps one of descriptions, or is the word `fndds`, for every food of
    that database. A repeated name counts once.
    """
    names = [foods] if isinstance(foods, str) else foods
    given = [(MenuEntry(clean_cell(name)), "--food") for name in names]
    if table == "fndds" or (str(table) == "fndds" and not Path("fndds").is_file()):
        given += [(MenuEntry(name), "FNDDS") for name in fndds_names()]
    elif table:
        given += _from_table(existing(table))
    if len(given) > MAX_FOODS:
        raise InputError(f"{len(given):,} foods are more than the limit of {MAX_FOODS:,} for a menu.")
    return _without_repeats(given)


def _without_repeats(given: list[_PlacedEntry]) -> list[MenuEntry]:
    """Check each entry, and keep the first for each food. A later one may supply its description."""
    menu: dict[FoodKey, _PlacedEntry] = {}
    repeated = []
    for entry, place in given:
        _check_entry(entry, place)
        first, first_place = menu.setdefault(entry.key, (entry, place))
        if first is entry:
            continue
        if first.description and entry.description and name_key(first.description) != name_key(entry.description):
            raise disagreement(
                entry.name, "its description", (first.description, first_place), (entry.description, place)
            )
        menu[entry.key] = (replace(first, description=first.description or entry.description), first_place)
        if place != "FNDDS":
            repeated.append(entry.name)
    if repeated:
        log.warning("Named more than once, and taken once: %s.", listing(dict.fromkeys(repeated)))
    return [entry for entry, _ in menu.values()]


def _check_entry(entry: MenuEntry, place: str) -> None:
    error = UsageError if place == "--food" else InputError
    for text in (entry.name, entry.description):
        if len(text) > MAX_NAME:
            raise error(f"{place}: '{text[:30]}…' has {len(text):,} characters. The limit for a food is {MAX_NAME}.")
    if not any(map(str.isalnum, entry.name)):
        raise error(f"{place}: '{entry.name}' is not the name of a food.")
    if entry.key == food_key(UNKNOWN):
        raise error(f"{place}: '{entry.name}' is what dietsense calls a food that fits no name. Leave it out.")


def _from_table(path: Path) -> list[_PlacedEntry]:
    if listed := _plain_list(path):
        return listed
    table = read_table(path, Expected((*_NAMES, *_DESCRIPTIONS)))
    description_column = find_column(table.columns, *_DESCRIPTIONS)
    name_column = find_column(table.columns, *_NAMES) or description_column
    if not name_column:
        raise no_column(table.name, "food", table.columns, "Put the names under that heading.")
    if unread := unread_columns(table, [name_column, description_column]):
        log.warning("Columns that are not read: %s.", listing(unread))
    entries = []
    for row in table.rows:
        name = row.cells[name_column]
        description = row.cells[description_column] if description_column else ""
        if name or description:
            entry = MenuEntry(name=name, description="" if is_missing(description) else description)
            entries.append((entry, row.place))
    return entries


def _plain_list(path: Path) -> list[_PlacedEntry]:
    """The names in a text file that has one on each line, or nothing for any other file.

    Such a list needs no header. Nor do the commas in its names need quotes.
    """
    if not path.is_file() or is_workbook(path) or path.stat().st_size > MAX_TABLE_BYTES:
        return []
    typed = (line.strip().replace("\t", ";") for line in read_text(path).splitlines())
    lines = clean_lines(enumerate(([line] for line in typed), start=1))
    texts = [cells[0] for _, cells in lines]
    heading_index = next(
        (index for index, text in enumerate(texts[:HEADER_WITHIN]) if find_column([text], *_NAMES)), None
    )
    if heading_index is not None:
        lines = lines[heading_index + 1 :]
    elif _has_columns(texts):
        return []
    return [(MenuEntry(cells[0]), f"{path.name}, line {line}") for line, cells in lines]


def _has_columns(texts: list[str]) -> bool:
    """Whether these lines are a table's: one of the first has a known heading, or every one has a delimiter."""
    for text in texts[:HEADER_WITHIN]:
        if find_column(re.split(f"[{DELIMITERS}]", text), *_NAMES, *_DESCRIPTIONS):
            return True
    return all(re.search(r"[;|]|,\S", text) for text in texts)
