"""From competing maps to a mask."""

from collections.abc import Sequence

import numpy as np
from PIL import Image

from dietsense.vision.masks.outlines import Food, Outline
from dietsense.vision.targets import Target

#: Masks and their tints are drawn with sides of at most so many pixels, and then enlarged. The maps have far fewer.
DRAWN_SIDE = 2048


def draw_outline(
    maps: np.ndarray, chosen: Sequence[Target], probabilities: dict[str, float], size: tuple[int, int]
) -> Outline:
    """Return the outline in which each pixel of a mask of (width, height) `size` goes to its highest map.

    `maps` has the background's, and then one for each of the `chosen` targets. `probabilities` are by target name.
    """
    mask, areas = _strongest(maps, [0, *(target.id for target in chosen)], size)
    foods = [
        Food(
            name=target.name,
            id=target.id,
            probability=probabilities[target.name],
            share=float(area / areas[1:].sum()),
            area=float(area / mask.size),
        )
        for target, area in zip(chosen, areas[1:], strict=True)
        if area
    ]
    heat = {target.name: heat_map for target, heat_map in zip(chosen, maps[1:], strict=True)}
    return Outline(sorted(foods, key=lambda food: -food.share), mask, probabilities, heat)


def _strongest(maps: np.ndarray, ids: list[int], size: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
    """The id of each pixel's highest map, and each id's pixel count."""
    drawn = (min(size[0], DRAWN_SIDE), min(size[1], DRAWN_SIDE))
    mask = np.zeros(drawn[::-1], np.uint8 if max(ids) < 256 else np.uint16)
    best = np.full(drawn[::-1], -1, np.float32)
    for number, heat_map in zip(ids, maps, strict=True):
        values = np.asarray(Image.fromarray(heat_map).resize(drawn, Image.Resampling.BILINEAR))
        np.putmask(mask, values > best, number)
        np.maximum(best, values, out=best)
    mask = resampled(mask, size)
    return mask, np.array([np.count_nonzero(mask == number) for number in ids])


def resampled(mask: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Return a `mask` at the (width, height) `size`, by nearest neighbours.

    Pillow takes ten times as long for a large one.
    """
    for axis, side in zip((1, 0), size, strict=True):
        mask = mask.take((2 * np.arange(side) + 1) * mask.shape[axis] // (2 * side), axis)
    return mask
