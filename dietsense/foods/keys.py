"""A food's identity. Mask values differ from model to model, and spellings from table to table; a key does not."""

from typing import NewType

from dietsense.tables.columns import column_key

FoodKey = NewType("FoodKey", str)


def food_key(name: str) -> FoodKey:
    """The same for `Ice cream`, `ice_cream` and `ice-cream`, in every model and table."""
    return FoodKey(column_key(name))
