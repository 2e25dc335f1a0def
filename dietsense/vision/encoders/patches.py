"""Where the paper's patches lie."""

import numpy as np

from dietsense.errors import UsageError

PAPER_SIDE = 512
PATCH = 64


def patch_grid(overlap: float) -> np.ndarray:
    """Return the (positions, 2) top-left corners of the paper's 64-pixel patches on a 512-pixel square (Eq. 5).

    Neighbours share the part `overlap` of their width. One that does not tile the square raises `UsageError`.
    """
    stride = PATCH * (1 - overlap)
    if not (0 <= overlap <= 0.9375 and stride % 1 == 0 and (PAPER_SIDE - PATCH) % stride == 0):
        raise UsageError(f"An overlap of {overlap} does not tile the photo. Use 0, 0.5, 0.75 or 0.875.")
    starts = np.arange(0, PAPER_SIDE - PATCH + 1, int(stride))
    return np.stack(np.meshgrid(starts, starts, indexing="ij"), axis=-1).reshape(-1, 2)
