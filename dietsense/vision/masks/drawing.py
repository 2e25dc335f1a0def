"""From competing maps to a mask."""

from collections.abc import Sequence

import numpy as np
from PIL import Image

from dietsense.vision.masks.outlines import Food, Outline
from dietsense.vision.targets import Target

_STRIP_PIXELS = 4_000_000


def draw_outline(
    maps: np.ndarray, chosen: Sequence[Target], probabilities: dict[str, float], size: tuple[int, int]
) -> Outline:
    """Give each pixel of a (width, height) mask to its highest map. The background's map precedes the targets'."""
    mask, areas = _strongest(maps, [0, *(target.id for target in chosen)], size)
    foods = [
        Food(target.name, target.id, probabilities[target.name], float(area / areas[1:].sum()), float(area / mask.size))
        for target, area in zip(chosen, areas[1:], strict=True)
        if area
    ]
    heat = {target.name: own for target, own in zip(chosen, maps[1:], strict=True)}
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
