"""The FNDDS rows of the default menu's foods, and of a few other everyday names. A model chose them."""

import csv
from dataclasses import dataclass
from functools import cache

from dietsense.foods.keys import FoodKey, food_key
from dietsense.nutrition.composition.table import BUNDLED
from dietsense.nutrition.composition.words import content_stems


@dataclass(frozen=True)
class DefaultLink:
    """A food's `code` in FNDDS. `is_same` is false where FNDDS lacks the food, and the row is only the nearest one."""

    food: str
    code: str | None
    is_same: bool


def default_link(name: str) -> DefaultLink | None:
    """Return the bundled link of the food `name`, in the singular or the plural, or None if it has none."""
    return default_links().get(food_key(name)) or _by_stems().get(content_stems(name))


@cache
def default_links() -> dict[FoodKey, DefaultLink]:
    """Return all bundled links, by their foods' keys."""
    with (BUNDLED / "links.csv").open(encoding="utf-8") as file:
        links = [
            DefaultLink(food=row["food"], code=row["code"] or None, is_same=row["fit"] == "same")
            for row in csv.DictReader(file)
        ]
    return {food_key(link.food): link for link in links}


@cache
def _by_stems() -> dict[tuple[str, ...], DefaultLink]:
    links = default_links()
    return {content_stems(name): link for key, link in links.items() for name in (key, link.food)}
