"""A composition table together with the links to it: all that is known of a food from its name."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from dietsense.foods.catalogue import FoodKind, default_menu
from dietsense.foods.keys import FoodKey, food_key
from dietsense.nutrition.composition.links import Link, link_foods, links_grid, read_links
from dietsense.nutrition.composition.national.reader import load_composition
from dietsense.nutrition.composition.table import MACROS, Composition
from dietsense.storage.files import PathLike, listing
from dietsense.tables.writing import OutputTable


@dataclass(frozen=True)
class FoodProfile:
    """`row` is the food's in the composition table. `per_gram` has the `MACROS`, with None for what is unknown."""

    key: FoodKey
    code: str | None
    row: int | None
    usual_grams: float | None
    per_gram: tuple[float | None, ...]
    is_drink: bool


@dataclass(frozen=True)
class FoodDatabase:
    """`own_links` are the user's."""

    composition: Composition
    own_links: Mapping[FoodKey, str | None] = field(default_factory=dict)
    _links: dict[FoodKey, Link] = field(default_factory=dict, repr=False)
    _facts: dict[tuple[str, str | None], FoodProfile] = field(default_factory=dict, repr=False)

    @classmethod
    def open(cls, composition: PathLike | None = None, links: PathLike | None = None) -> "FoodDatabase":
        table = load_composition(composition)
        return cls(table, read_links(links, table) if links else {})

    def link_all(self, names: Iterable[str]) -> None:
        """Link many names at once, which is faster than one by one."""
        if new := [name for name in dict.fromkeys(names) if food_key(name) not in self._links]:
            self._links.update(link_foods(new, self.composition, self.own_links))

    def profile(self, name: str, code: str | None = None) -> FoodProfile:
        """`code` is a row that a person chose. One that the table lacks gives way to the name's link."""
        if (name, code) not in self._facts:
            self.link_all([name])
            table, key = self.composition, food_key(name)
            link, chosen = self._links[key], table.row(code)
            row = table.row(link.code) if chosen is None else chosen
            values = [math.nan] * len(MACROS) if row is None else table.values[row, : len(MACROS)].tolist()
            self._facts[name, code] = FoodProfile(
                key,
                None if row is None else table.codes[row],
                row,
                table.usual_grams(code) or link.usual_grams,
                tuple(None if math.isnan(value) else value / 100 for value in values),
                key in default_menu() and default_menu()[key].kind == FoodKind.DRINK,
            )
        return self._facts[name, code]

    def tables(self, names: Iterable[str]) -> dict[str, OutputTable]:
        """`links.csv`, with the links of these foods."""
        names = sorted(set(names))
        self.link_all(names)
        return {"links.csv": links_grid({key: self._links[key] for key in map(food_key, names)}, self.composition)}

    def notes(self, foods: Iterable[tuple[str, str | None]]) -> list[str]:
        """What a reader must know of the table, and which of these (name, code) lack something."""
        profile = {name: self.profile(name, code) for name, code in sorted(set(foods), key=lambda food: food[0])}
        unlinked = [name for name, own in profile.items() if own.row is None]
        no_energy = [name for name, own in profile.items() if own.row is not None and own.per_gram[0] is None]
        no_portion = [name for name, own in profile.items() if own.row is not None and own.usual_grams is None]
        table = self.composition.name
        lacks = (
            (unlinked, f"Foods with no row in {table}, whose nutrients are empty", " Give their codes with --links."),
            (no_energy, f"Foods whose row in {table} has no energy", ""),
            (no_portion, "Foods with no usual portion", ""),
        )
        found = [f"{what} ({len(names)}): {listing(names, 20)}.{fix}" for names, what, fix in lacks if names]
        return [*self.composition.notes, *found]
