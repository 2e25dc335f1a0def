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


def read_menu(foods: str | Sequence[str] = (), table: PathLike | None = None) -> list[MenuEntry]:
    """`table` has a column of names and perhaps one of descriptions, or is `fndds`. A repeated name counts once."""
    given = [(MenuEntry(clean_cell(name)), "--food") for name in ([foods] if isinstance(foods, str) else foods)]
    if table == "fndds" or (str(table) == "fndds" and not Path("fndds").is_file()):
        given += [(MenuEntry(name), "FNDDS") for name in fndds_names()]
    elif table:
        given += _from_table(existing(table))
    if len(given) > MAX_FOODS:
        raise InputError(f"{len(given):,} foods are more than the limit of {MAX_FOODS:,} for a menu.")
    menu: dict[FoodKey, tuple[MenuEntry, str]] = {}
    repeated = []
    for entry, place in given:
        _check(entry, place)
        first, where = menu.setdefault(entry.key, (entry, place))
        if first is entry:
            continue
        if first.description and entry.description and name_key(first.description) != name_key(entry.description):
            raise disagreement(entry.name, "its description", (first.description, where), (entry.description, place))
        menu[entry.key] = (replace(first, description=first.description or entry.description), where)
        repeated += [entry.name] * (place != "FNDDS")
    if repeated:
        log.warning("Named more than once, and taken once: %s.", listing(dict.fromkeys(repeated)))
    return [entry for entry, _ in menu.values()]


def _check(entry: MenuEntry, place: str) -> None:
    error = UsageError if place == "--food" else InputError
    for text in (entry.name, entry.description):
        if len(text) > MAX_NAME:
            raise error(f"{place}: '{text[:30]}…' has {len(text):,} characters. The limit for a food is {MAX_NAME}.")
    if not any(map(str.isalnum, entry.name)):
        raise error(f"{place}: '{entry.name}' is not the name of a food.")
    if entry.key == food_key(UNKNOWN):
        raise error(f"{place}: '{entry.name}' is what dietsense calls a food that fits no name. Leave it out.")


def _from_table(path: Path) -> list[tuple[MenuEntry, str]]:
    if names := _plain_list(path):
        return names
    table = read_table(path, Expected((*_NAMES, *_DESCRIPTIONS)))
    name, description = find_column(table.columns, *_NAMES), find_column(table.columns, *_DESCRIPTIONS)
    if not (name := name or description):
        raise no_column(table.name, "food", table.columns, "Put the names under that heading.")
    if unread := unread_columns(table, [name, description]):
        log.warning("Columns that are not read: %s.", listing(unread))
    cells = [(row.cells[name], row.cells[description] if description else "", row.place) for row in table.rows]
    return [(MenuEntry(own, "" if is_missing(text) else text), place) for own, text, place in cells if own or text]


def _plain_list(path: Path) -> list[tuple[MenuEntry, str]]:
    """A text file with a name on each line needs no header. Nor do the commas in its names need quotes."""
    if not path.is_file() or is_workbook(path) or path.stat().st_size > MAX_TABLE_BYTES:
        return []
    typed = (line.strip().replace("\t", ";") for line in read_text(path).splitlines())
    lines = clean_lines(enumerate(([line] for line in typed), start=1))
    texts = [cells[0] for _, cells in lines]
    heading = next((at for at, text in enumerate(texts[:HEADER_WITHIN]) if find_column([text], *_NAMES)), -1)
    is_table = any(
        find_column(re.split(f"[{DELIMITERS}]", text), *_NAMES, *_DESCRIPTIONS) for text in texts[:HEADER_WITHIN]
    )
    if heading < 0 and (is_table or all(re.search(r"[;|]|,\S", text) for text in texts)):
        return []
    return [(MenuEntry(cells[0]), f"{path.name}, line {line}") for line, cells in lines[heading + 1 :]]
