"""What a model finds in a photo: first a map per class, then an outline."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from dietsense.foods.keys import FoodKey, food_key

if TYPE_CHECKING:
    from torch import Tensor

    from dietsense.vision.masks.scenes import Scene


@dataclass(frozen=True)
class ClassMaps:
    """Per target, a probability and a coarse (height, width) map from 0 to 1. `food` is the map of any food at all.

    A method that finds regions leaves its `scene`, from which amounts are judged. If it `is_sure` of food, the outline
    is never empty. A photo `is_package` if it mainly shows a product in its carton, can or wrapper. `pieces` is the
    number of whole things in it, if they look countable.
    """

    probabilities: "Tensor"
    maps: "Tensor"
    food: "Tensor"
    scene: "Scene | None" = None
    is_sure: bool = False
    is_package: bool = False
    pieces: int | None = None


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
        """The name in the form by which foods are compared."""
        return food_key(self.name)


@dataclass(frozen=True)
class Outline:
    """`foods`, largest first, are exactly the ids in `mask`, where 0 is everything else.

    `probabilities` has every target. `heat` has a coarser map from 0 to 1 for each one judged present.
    `absence` words what it means if there are no foods: a model that knows only meat can only say "no meat".
    """

    foods: list[Food]
    mask: np.ndarray
    probabilities: dict[str, float]
    heat: dict[str, np.ndarray]
    absence: str = "no food"


def cover(mask: np.ndarray, foods: Sequence[Food], side: int) -> np.ndarray:
    """Return the (foods, cells) share that each of the `foods` takes of a `side` × `side` grid over the `mask`."""
    images = (Image.fromarray((mask == food.id).astype(np.float32)) for food in foods)
    cells = [np.asarray(image.resize((side, side), Image.Resampling.BOX)) for image in images]
    return np.array(cells, np.float32).reshape(len(cells), side * side)
