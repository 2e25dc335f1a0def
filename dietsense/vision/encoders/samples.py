"""The pictures on which networks are calibrated, checked and timed. None is a user's, so no photo affects another."""

from pathlib import Path

import numpy as np
from PIL import Image

from dietsense.vision.photos import load_photo, square

_DISHES = Path(__file__).parents[2] / "demo" / "dishes"


def sample_photo(side: int, seed: int) -> np.ndarray:
    """Return (1, `side`, `side`, 3) bytes of the demo's dish that `seed` chooses.

    A transformer needs real photos: its activations on them far exceed those on generated pictures.
    """
    dishes = sorted(_DISHES.glob("*.jpg"))
    return square(load_photo(dishes[5 * seed % len(dishes)]), side)[None]


def sample_pictures(count: int, side: int, seed: int) -> np.ndarray:
    """Return (`count`, `side`, `side`, 3) bytes, drawn by `seed`.

    They show blotches at several scales, from pale to clipped and from smooth to grainy.
    """
    random = np.random.default_rng(seed)
    pictures = np.full((count, side, side, 3), 128.0)
    for picture in pictures:
        contrast, roughness = random.uniform(0.3, 1.5), random.uniform(0.3, 0.9)
        for octave, cells in enumerate((2, 4, 8, 16, 32)):
            colours = 128 + random.normal(0, 45, (cells, cells, 1)) + random.normal(0, 25, (cells, cells, 3))
            layer = Image.fromarray(colours.clip(0, 255).astype(np.uint8)).resize((side, side))
            picture += contrast * roughness**octave * (np.asarray(layer) - 128.0)
    return pictures.clip(0, 255).astype(np.uint8)
