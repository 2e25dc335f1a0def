"""Heat maps as pictures."""

import numpy as np
from PIL import Image


def heat_image(heat: np.ndarray, size: tuple[int, int]) -> Image.Image:
    """Return a coarse map of `heat` from 0 to 1 as a grey image from 0 to 255, at the (width, height) `size`."""
    levels = np.rint(255 * heat.clip(0, 1)).astype(np.uint8)
    return Image.fromarray(levels).resize(size, Image.Resampling.BILINEAR)


def in_colour(values: np.ndarray, colour_map: str = "inferno") -> Image.Image:
    """Return (rows, columns) `values` from 0 to 1 in the colours of matplotlib's `colour_map`."""
    import matplotlib

    return Image.fromarray(matplotlib.colormaps[colour_map](values.astype(float), bytes=True)[..., :3])


def heat_overlay(photo: Image.Image, heat: np.ndarray, longest: int) -> Image.Image:
    """Return the `photo` with its `heat` laid over it in colour, with no side over `longest` pixels."""
    scale = min(1, longest / max(photo.size))
    size = (max(1, round(scale * photo.width)), max(1, round(scale * photo.height)))
    return Image.blend(photo.resize(size, reducing_gap=2), in_colour(heat).resize(size), 0.6)
