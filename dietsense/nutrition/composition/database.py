"""A composition table together with the links to it: all that is known of a food from its name."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from dietsense.foods.catalogue import UNKNOWN, FoodKind, default_menu
from dietsense.foods.keys import FoodKey, food_key
from dietsense.nutrition.composition.categories import is_drink
from dietsense.nutrition.composition.default_links import Fit
from dietsense.nutrition.composition.layers.stacking import TablePaths, open_tables
from dietsense.nutrition.composition.links import Link, LinkSource, link_foods, links_table, read_links, relinked
from dietsense.nutrition.composition.table import MACROS, Composition
from dietsense.runtime import DEFAULT_RUNTIME, Runtime
from dietsense.storage.files import PathLike, listing
from dietsense.tables.writing import OutputTable


@dataclass(frozen=True)
class FoodProfile:
    """What is known of one food.

    `code` and `row` are the food's in the composition table, or None if it has no row there. `usual_grams` is its usual
    portion. `per_gram` has the `MACROS` in a gram of it, with None for what is unknown. `fit` says whether the row is
    the food's own, and is None without a row. `table` names the table that the row came from, and `spelled_code` is
    its code there.
    """

    key: FoodKey
    code: str | None
    row: int | None
    usual_grams: float | None
    per_gram: tuple[float | None, ...]
    is_drink: bool
    fit: Fit | None = None
    table: str | None = None
    spelled_code: str | None = None

    @property
    def has_stand_in(self) -> bool:
        """Whether its row is that of another food."""
        return self.fit in (Fit.NEAREST, Fit.BORROWED)


@dataclass(frozen=True)
class FoodDatabase:
    """Gives a food's profile from its name. `own_links` has the codes that the user chose for foods."""

    composition: Composition
    own_links: Mapping[str, str | None] = field(default_factory=dict)
    _links: dict[FoodKey, Link] = field(default_factory=dict, repr=False)
    _profiles: dict[tuple[str, str | None], FoodProfile] = field(default_factory=dict, repr=False)

    @classmethod
    def open(
        cls, composition: TablePaths = None, links: PathLike | None = None, runtime: Runtime = DEFAULT_RUNTIME
    ) -> "FoodDatabase":
        """Return the database of the tables in the file or files `composition`, and then the bundled FNDDS.

        `links` is the user's table of `food` and `code`. `runtime` runs the network that links other languages.
        """
        table = open_tables(composition, runtime)
        return cls(table, read_links(links, table) if links else {})

    def link_all(self, names: Iterable[str]) -> None:
        """Link all these food `names` to their rows at once, which is faster than one by one."""
        if new := [name for name in dict.fromkeys(names) if food_key(name) not in self._links]:
            self._links.update(link_foods(new, self.composition, self.own_links))

    def profile(self, name: str, code: str | None = None) -> FoodProfile:
        """Return what is known of the food called `name`.

        `code` is that of a row which a person chose. One that the table lacks gives way to the name's link.
        """
        if (name, code) not in self._profiles:
            self._profiles[name, code] = self._build_profile(name, code)
        return self._profiles[name, code]

    def _build_profile(self, name: str, code: str | None) -> FoodProfile:
        self.link_all([name])
        table = self.composition
        key = food_key(name)
        link = self._links[key]
        if table.row(code) is not None:
            link = relinked(link, code, table, LinkSource.TABLE)
        row = table.row(link.code)
        per_100_g = [math.nan] * len(MACROS) if row is None else table.values[row, : len(MACROS)].tolist()
        entry = default_menu().get(key)
        return FoodProfile(
            key=key,
            code=None if row is None else table.codes[row],
            row=row,
            usual_grams=link.usual_grams,
            per_gram=tuple(None if math.isnan(value) else value / 100 for value in per_100_g),
            is_drink=entry.kind == FoodKind.DRINK if entry else row is not None and is_drink(table.foods[row]),
            fit=link.fit,
            table=None if row is None else table.layer_of(row).name,
            spelled_code=None if row is None else table.spelled_code(row),
        )

    def tables(self, names: Iterable[str]) -> dict[str, OutputTable]:
        """Return the table `links.csv`, under that name, with the links of these food `names`.

        It has all the user's links too, so that it can take their place in the next run.
        """
        names = [*sorted(set(names)), *self.own_links]
        self.link_all(names)
        return {"links.csv": links_table({key: self._links[key] for key in map(food_key, names)}, self.composition)}

    def unused_links(self, menu: Iterable[FoodKey]) -> dict[str, str]:
        """Return the user's links that name no food, each with that cause. Ask once all foods have their profiles.

        A link names a food if that has a profile, is on the default menu, or is on the vision model's `menu`.
        """
        known = {*menu, *default_menu(), *(profile.key for profile in self._profiles.values())}
        cause = "names no food on the menu or in the results. Spell the food as foods.csv does"
        return {f"the link of '{food}'": cause for food in self.own_links if food_key(food) not in known}

    def notes(self, foods: Iterable[tuple[str, str | None]]) -> list[str]:
        """Return what a reader must know of the table, and which `foods` lack their own row, energy or a portion.

        Each of the `foods` is a name and a code, as `profile` takes them.
        """
        profiles = {name: self.profile(name, code) for name, code in sorted(set(foods), key=lambda food: food[0])}
        unlinked = [f"'{name}'" for name, profile in profiles.items() if profile.row is None and name != UNKNOWN]
        linked = {name: profile for name, profile in profiles.items() if profile.row is not None}
        no_energy = [f"'{name}'" for name, profile in linked.items() if profile.per_gram[0] is None]
        no_portion = [f"'{name}'" for name, profile in linked.items() if profile.usual_grams is None]
        stand_ins = [
            f"'{name}' ({self.composition.names[profile.row]})"
            for name, profile in profiles.items()
            if profile.row is not None and profile.fit == Fit.NEAREST
        ]
        table_name = " or ".join(layer.name for layer in self.composition.layers)
        notes = list(self.composition.notes)
        if self.composition.is_bundled:
            notes.append(f"In {table_name}, carb_g is {self.composition.carbohydrate_meaning}.")
        if unlinked:
            notes.append(
                f"Foods with no row in {table_name}, whose nutrients are empty {_counted(unlinked)}. "
                "Give their codes with --links."
            )
        if stand_ins:
            notes.append(f"Foods for which the nearest row in {table_name} stands in {_counted(stand_ins)}.")
        if no_energy:
            notes.append(f"Foods whose row in {table_name} has no energy {_counted(no_energy)}.")
        if no_portion:
            notes.append(f"Foods with no usual portion {_counted(no_portion)}.")
        return notes


def _counted(names: list[str]) -> str:
    return f"({len(names)}): {listing(names, 20)}"
