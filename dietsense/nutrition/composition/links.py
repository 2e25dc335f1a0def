"""Which row of a composition table stands for each food."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import StrEnum
from functools import cache, cached_property

import numpy as np

from dietsense.errors import InputError
from dietsense.foods.catalogue import UNKNOWN, default_menu
from dietsense.foods.keys import FoodKey, food_key
from dietsense.nutrition.composition.default_links import default_link, default_links
from dietsense.nutrition.composition.search import UNREADY_COST, FoodIndex, Name, index_of
from dietsense.nutrition.composition.table import MACROS, Composition, fndds
from dietsense.nutrition.composition.words import COOKED, GENERAL, JOINING, MILD, RAW, UNSTATED, content_stems, stems_of
from dietsense.storage.files import PathLike
from dietsense.tables.cells import is_missing
from dietsense.tables.columns import find_column, no_column
from dietsense.tables.headers import Expected
from dietsense.tables.matching import disagreement
from dietsense.tables.reading import NoRowsError, read_table
from dietsense.tables.writing import OutputTable

#: A table may say these in other words, or not at all.
_IMPLIED = GENERAL | stems_of("cooked")
_PLAIN = COOKED | GENERAL | JOINING | MILD | RAW
#: Tables put these before a food's own name, as in `Fish, cod`.
_KINDS = stems_of("fish nuts seeds crustaceans mollusks spices")
#: How far the names of a plain food, and of a kind of it, may go beyond what was asked, in the costs of a search.
_PLAIN_COST, _KIND_COST = 1.0, 3.5
_KCAL_PER_GRAM = np.array([4, 9, 4])


class Proposer:
    def __init__(self, composition: Composition) -> None:
        self.composition = composition

    def exact(self, name: str) -> int | None:
        """The one row that has this very name."""
        return self.composition.rows_by_name.get(food_key(name))

    def propose(self, names: list[str], like: np.ndarray | None = None) -> int | None:
        """The row for a food that goes by these names. `like` is its `MACROS` in FNDDS, if they are known.

        With them, a kind of the food will do (`Rice, long grain, boiled`), but only one of like composition. That
        keeps out dry rice, tea leaves, and the French `Raisin` for raisins. Without them, only the plain food does.
        """
        costs: dict[int, float] = {}
        for text in names:
            stems = tuple(own for own in content_stems(UNSTATED.sub("", text)) if own not in _IMPLIED)
            for name in self._index.holding(stems):
                if self.composition.is_bundled and not name.is_main:  # mostly a flavour or a brand
                    continue
                cost = _beyond(name, stems) + (0 if like is None else 2 * _distance(self._macros(name.row), like))
                if cost < (_PLAIN_COST if like is None else _KIND_COST):
                    costs[name.row] = min(cost, costs.get(name.row, cost))
        if not costs:
            return None
        best = min(costs, key=lambda row: costs[row])
        rivals = [row for row, cost in costs.items() if row != best and cost < costs[best] + 0.1]
        agree = all(np.isfinite(_distance(self._macros(row), self._macros(best))) for row in rivals)
        return best if agree else None

    def _macros(self, row: int) -> np.ndarray:
        return self.composition.values[row, : len(MACROS)]

    @cached_property
    def _index(self) -> FoodIndex:
        return index_of(self.composition)


def _beyond(name: Name, stems: tuple[str, ...]) -> float:
    """What a name says beyond the stems. It is infinite for another food, as `Pudding, rice` is for rice."""
    head = set(name.head) - _PLAIN - (_KINDS if len(name.head) == 1 else set())
    if not head <= set(stems) or (not head and not _KINDS.intersection(name.head)):
        return np.inf
    if [own for own in name.head if own in stems] != [own for own in stems if own in name.head]:
        return np.inf
    costs = [cost for own, cost in name.costs.items() if own not in stems and own not in _KINDS]
    return sum(costs) if max(costs, default=0) < UNREADY_COST else np.inf


def _distance(macros: np.ndarray, like: np.ndarray) -> float:
    """From 0 for equal energy and sources of energy, to 1. It is infinite for unlike foods, or without energy."""
    gaps = np.abs(macros - like)
    distance = np.nanmax([gaps[0], np.nansum(gaps[1:] * _KCAL_PER_GRAM) * 0.7]) / (0.35 * like[0] + 15)
    return float(distance) if distance <= 1 and np.isfinite(gaps[0]) else np.inf


_FOODS = ("food", "food_name", "foods", "label", "class", "dish", "item", "name")
_CODES = ("code", "food_code", "alim_code", "fndds_code", "food_id", "id")


class LinkSource(StrEnum):
    BUNDLED = "bundled"
    PROPOSED = "proposed"
    TABLE = "table"


@dataclass(frozen=True)
class Link:
    """`code` is the composition table's. `usual_grams` is the food's usual portion in FNDDS, whatever the table."""

    food: str
    code: str | None
    usual_grams: float | None
    source: LinkSource


def read_links(path: PathLike, composition: Composition) -> dict[FoodKey, str | None]:
    """A user's table of `food` and `code`. An empty code says that the food has no row."""
    try:
        table = read_table(path, Expected((*_FOODS, *_CODES)))
    except NoRowsError:
        return {}
    food_column, code_column = find_column(table.columns, *_FOODS), find_column(table.columns, *_CODES)
    if not food_column or not code_column:
        wanted = "code" if food_column else "food"
        raise no_column(table.name, wanted, table.columns, "A table of links has the columns food and code.")
    links: dict[FoodKey, tuple[str | None, str]] = {}
    for row in table.rows:
        food, code = row.cells[food_column], _code(row.cells[code_column], row.place, composition)
        if food:
            first, place = links.setdefault(food_key(food), (code, row.place))
            if first != code:
                raise disagreement(food, "its code", (first or "", place), (code or "", row.place))
        elif code:
            raise InputError(f"{row.place} has the code {code}, but names no food.")
    return {key: code for key, (code, _) in links.items()}


def _code(cell: str, place: str, composition: Composition) -> str | None:
    """The code as the composition table spells it. A spreadsheet may have written it as `11,100,000` or `25601.0`."""
    as_number = re.sub(r"[.,]0{1,2}$|(?<=\d)[ ,.'’](?=\d{3}\b)", "", cell)
    for code in (cell, as_number):
        if (row := composition.row(code)) is not None:
            return composition.codes[row]
    if is_missing(cell):
        return None
    raise InputError(
        f"{place}: '{cell}' is not a code of {composition.name}. `dietsense nutrition lookup NAME` finds a food's code."
    )


def link_foods(
    names: Iterable[str], composition: Composition, own_links: Mapping[FoodKey, str | None] | None = None
) -> dict[FoodKey, Link]:
    """A link for each name: the user's own, or else the bundled one, or else one proposed by name."""
    in_table = Proposer(composition)
    links: dict[FoodKey, Link] = {}
    for name in names:
        if (key := food_key(name)) in links:
            continue
        code, source = _fndds_code(name)
        grams = fndds().usual_grams(code)
        if own_links and key in own_links:
            code, source = own_links[key], LinkSource.TABLE
            grams = composition.usual_grams(code) or grams
        elif not composition.is_bundled:
            code, source = _table_code(name, code, in_table), LinkSource.PROPOSED
        links[key] = Link(name, code, grams, source)
    return links


@cache
def _in_fndds() -> Proposer:
    return Proposer(fndds())


def _fndds_code(name: str) -> tuple[str | None, LinkSource]:
    if link := default_links().get(food_key(name)):
        return link.code, LinkSource.BUNDLED
    if (row := _in_fndds().exact(name)) is not None:
        return fndds().codes[row], LinkSource.BUNDLED
    if (link := default_link(name)) and _means_itself(link.food):
        return link.code, LinkSource.BUNDLED
    row = None if food_key(name) == food_key(UNKNOWN) else _in_fndds().propose([name])
    return None if row is None else fndds().codes[row], LinkSource.PROPOSED


def _table_code(name: str, fndds_code: str | None, proposer: Proposer) -> str | None:
    table, known = proposer.composition, fndds().row(fndds_code)
    if known is None:
        row = proposer.exact(name)
        row = proposer.propose([name]) if row is None else row
    elif (row := proposer.exact(fndds().names[known])) is None or table.codes[row] != fndds_code:
        link = default_link(name)
        names = [name] * _means_itself(name) + [fndds().names[known]] * (not link or link.is_same)
        row = proposer.propose(names, fndds().values[known, : len(MACROS)])
    return None if row is None else table.codes[row]


def _means_itself(name: str) -> bool:
    """False for the few names of the default menu that mislead: its `green beans` are peas."""
    entry = default_menu().get(food_key(name))
    return not entry or not entry.description or set(content_stems(name)) <= set(content_stems(entry.description))


def links_grid(links: Mapping[FoodKey, Link], composition: Composition) -> OutputTable:
    """The links as a table to check, which `read_links` reads back."""
    rows = []
    for link in links.values():
        row = composition.row(link.code)
        rows.append((link.food, link.code, None if row is None else composition.names[row], link.source.value))
    return OutputTable(("food", "code", "name", "source"), rows)
