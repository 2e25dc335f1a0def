"""What a model finds in a photo: first a reading, then an outline."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from dietsense.foods.keys import FoodKey, food_key

if TYPE_CHECKING:
    from torch import Tensor


@dataclass(frozen=True)
class Reading:
    """Per target, a probability and a coarse (height, width) map from 0 to 1. `food` is the map of any food at all."""

    probabilities: "Tensor"
    maps: "Tensor"
    food: "Tensor"


@dataclass(frozen=True)
class Food:
    """`id` is its value in the mask. `share` is its part of all outlined food, and `area` of the whole photo.

    `alternatives` are the next best names for its area, each with its mean probability there.
    """

    name: str
    id: int
    probability: float
    share: float
    area: float
    alternatives: tuple[tuple[str, float], ...] = ()

    @property
    def key(self) -> FoodKey:
        return food_key(self.name)


@dataclass(frozen=True)
class Outline:
    """`foods`, largest first, are exactly the ids in `mask`, where 0 is everything else.

    `probabilities` has every target. `heat` has a coarser map from 0 to 1 for each one judged present.
    """

    foods: list[Food]
    mask: np.ndarray
    probabilities: dict[str, float]
    heat: dict[str, np.ndarray]
