"""From a head's reading to the foods in a photo and their mask."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from PIL import Image

from dietsense.vision.masks.edges import follow_edges
from dietsense.vision.methods.default import Reading
from dietsense.vision.targets import Target

#: The paper's threshold on its heat maps.
HEAT_THRESHOLD = 0.3
#: In a region that is food, an unreported food needs 1 / this times the probability to beat a reported one.
UNREPORTED_WEIGHT = 0.2
_STRIP_PIXELS = 4_000_000


@dataclass(frozen=True)
class Food:
    """`id` is its value in the mask. `share` is of the area of all outlined food, not of weight."""

    name: str
    id: int
    probability: float
    share: float


@dataclass(frozen=True)
class Outline:
    """`foods`, largest first, are exactly the ids in `mask`, where 0 is everything else.

    `probabilities` has every target. `heat` has a coarser map from 0 to 1 for each one judged present.
    """

    foods: list[Food]
    mask: np.ndarray
    probabilities: dict[str, float]
    heat: dict[str, np.ndarray]


def draw_outline(
    reading: Reading, targets: Sequence[Target], present: Sequence[int], photo: Image.Image, size: tuple[int, int]
) -> Outline:
    """Outline the targets numbered `present`, at `size` (width, height)."""
    probabilities = dict(zip((target.name for target in targets), reading.probabilities.tolist(), strict=True))
    chosen = [targets[index] for index in present]
    maps = reading.maps[list(present)]
    if reading.food is None:
        maps = torch.cat([torch.full((1, *maps.shape[1:]), HEAT_THRESHOLD), maps])
    else:
        reported = maps.sum(dim=0)
        maps = maps * reading.food / (reported + UNREPORTED_WEIGHT * (reading.food - reported)).clamp(min=1e-9)
        maps = torch.cat([1 - maps.sum(dim=0, keepdim=True), maps])
        maps = follow_edges(maps, photo) if chosen else maps
    mask, areas = _strongest(maps.numpy(), [0, *(target.id for target in chosen)], size)
    foods = [
        Food(target.name, target.id, probabilities[target.name], float(area / areas[1:].sum()))
        for target, area in zip(chosen, areas[1:], strict=True)
        if area
    ]
    heat = {target.name: own.numpy() for target, own in zip(chosen, maps[1:], strict=True)}
    return Outline(sorted(foods, key=lambda food: -food.share), mask, probabilities, heat)


def _strongest(maps: np.ndarray, ids: list[int], size: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
    """The id of each pixel's highest map, and each id's pixel count. Strips keep a large photo's memory low."""
    (width, height), (rows, columns) = size, maps.shape[1:]
    mask = np.zeros((height, width), np.uint8 if max(ids) < 256 else np.uint16)
    areas, images = np.zeros(len(ids), int), [Image.fromarray(own) for own in maps]
    step = max(1, _STRIP_PIXELS // width)
    for top in range(0, height, step):
        strip = mask[top : top + step]
        box = (0, top * rows / height, columns, (top + len(strip)) * rows / height)
        best = np.full(strip.shape, -1, np.float32)
        for number, image in zip(ids, images, strict=True):
            values = np.asarray(image.resize(strip.shape[::-1], Image.Resampling.BILINEAR, box))
            np.putmask(strip, values > best, number)
            np.maximum(best, values, out=best)
        areas += [np.count_nonzero(strip == number) for number in ids]
    return mask, areas
