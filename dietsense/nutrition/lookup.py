"""Look foods up by name, with what 100 g of each holds."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from dietsense.errors import UsageError
from dietsense.foods.catalogue import as_on_menu
from dietsense.foods.keys import food_key
from dietsense.nutrition.composition.links import link_foods, read_links
from dietsense.nutrition.composition.national.reader import load_composition
from dietsense.nutrition.composition.search import index_of
from dietsense.nutrition.composition.table import MACROS, Composition
from dietsense.nutrition.composition.words import words
from dietsense.storage.files import FileState, PathLike, file_state
from dietsense.tables.writing import OutputTable


@dataclass(frozen=True)
class Match:
    """A row that `query` found. `nutrients` are per 100 g, by column, and None where they are unknown."""

    query: str
    code: str
    name: str
    usual_grams: float | None
    nutrients: dict[str, float | None]

    def record(self) -> dict[str, Any]:
        own = {"query": self.query, "code": self.code, "name": self.name}
        return own | {column: self.nutrients[column] for column in MACROS} | {"usual_grams": self.usual_grams}


@dataclass(frozen=True)
class Lookup:
    """Each name's matches in turn, best first. `not_found` are the names without any."""

    composition: str
    foods: list[Match]
    not_found: list[str]
    notes: list[str]

    def record(self) -> dict[str, Any]:
        """What `--json` prints."""
        foods = [match.record() | {"nutrients": match.nutrients} for match in self.foods]
        return {"composition": self.composition, "foods": foods, "not_found": self.not_found, "notes": self.notes}

    @property
    def summary(self) -> OutputTable:
        records = [match.record() for match in self.foods]
        return OutputTable(list(records[0]) if records else [], [list(record.values()) for record in records])


def look_up(
    names: str | Sequence[str],
    composition: Composition | PathLike | None = None,
    *,
    links: PathLike | None = None,
    most: int = 10,
) -> Lookup:
    """Find `most` rows for each name or code, in FNDDS or a national table. A food's linked row comes first."""
    names = [names] if isinstance(names, str) else list(names)
    if not names or not all(map(words, names)):
        raise UsageError("Give the name of a food to look up.")
    table = composition if isinstance(composition, Composition) else _table_at(composition)
    index = index_of(table)
    linked = link_foods(map(as_on_menu, names), table, read_links(links, table) if links else {})
    foods, not_found = [], []
    for name in names:
        rows = [table.row(linked[food_key(as_on_menu(name))].code), table.row(name.strip()), *index.search(name, most)]
        found = list(dict.fromkeys(row for row in rows if row is not None))[:most]
        foods += [_match(name, table, row) for row in found]
        not_found += [name] * (not found)
    return Lookup(table.name, foods, not_found, table.notes)


def _table_at(path: PathLike | None) -> Composition:
    """A table is read again only once its file has changed."""
    if path and Path(path).is_file():
        return _read_table(Path(path).absolute(), file_state(Path(path)))
    return load_composition(path)


@lru_cache(maxsize=2)
def _read_table(path: Path, state: FileState) -> Composition:
    return load_composition(path)


def _match(query: str, table: Composition, row: int) -> Match:
    values = zip(table.nutrients, table.values[row].tolist(), strict=True)
    nutrients = {nutrient.column: None if math.isnan(value) else value for nutrient, value in values}
    return Match(query, table.codes[row], table.names[row], table.foods[row].usual_grams, nutrients)
