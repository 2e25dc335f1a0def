"""A food's identity. Mask values differ from model to model, and spellings from table to table; a key does not."""

from typing import NewType

from dietsense.tables.cells import name_key

FoodKey = NewType("FoodKey", str)

#: FoodSeg103's names for foods that people call otherwise.
ALIASES = {"hamburg": "hamburger"}


def food_key(name: str) -> FoodKey:
    """Return the key by which the food called `name` is compared with others.

    It is the same for `Ice cream`, `ice_cream` and `ice-cream`, but not for `milk 1.5%` and `milk 15%`.
    """
    key = name_key(name)
    return FoodKey(ALIASES.get(key, key))
