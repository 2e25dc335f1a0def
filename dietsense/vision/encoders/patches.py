"""Where the paper's patches lie, and what lies under them."""

import math

import numpy as np

from dietsense.errors import UsageError
from dietsense.networks.registry import timm_config

PAPER_NET = "resnet34"
PAPER_SIDE = 512
PAPER_PATCH = 64

#: A smaller patch leaves a convolutional network no cell to compute, and a larger one outlines nothing.
_PATCH_SIDES = range(32, 257)
#: Patches along one side. The paper's size has so many at an overlap of 0.9375.
_MOST_ACROSS = 113


def patch_starts(across: int, patch: int) -> np.ndarray:
    """Return where so many patches `across` begin, evenly spaced along a side. Each is `patch` pixels wide."""
    return np.linspace(0, PAPER_SIDE - patch, across).round().astype(np.int64)


def patch_grid(overlap: float, patch: int = PAPER_PATCH) -> np.ndarray:
    """Return the (positions, 2) top-left corners of patches of `patch` pixels on a 512-pixel square (Eq. 5).

    Neighbours share the part `overlap` of their width, or a little more where the grid would not reach the edge
    otherwise. A size or an overlap out of range raises `UsageError`.
    """
    if patch not in _PATCH_SIDES:
        raise UsageError(f"--patch must lie between {_PATCH_SIDES[0]} and {_PATCH_SIDES[-1]} pixels, not {patch}.")
    if not 0 <= overlap < 1:
        raise UsageError(f"An overlap is a share from 0 to below 1, such as 0.75, not {overlap}.")
    steps = (PAPER_SIDE - patch) / (patch * (1 - overlap))
    across = 1 + math.ceil(round(steps, 6))
    if across > _MOST_ACROSS:
        raise UsageError(
            f"An overlap of {overlap} gives {across**2:,} patches of {patch} pixels a photo, and the limit is "
            f"{_MOST_ACROSS**2:,}."
        )
    starts = patch_starts(across, patch)
    return np.stack(np.meshgrid(starts, starts, indexing="ij"), axis=-1).reshape(-1, 2)


def input_side(name: str, wanted: int) -> int:
    """Return the side of the pictures for the timm model `name`: the `wanted` one, unless it takes only its own."""
    if name == PAPER_NET:  # asking timm would add seconds to every prediction
        return wanted
    config = timm_config(name, "photos")
    return int(config.input_size[-1]) if config.fixed_input_size else wanted


def surroundings(tokens: np.ndarray, corners: np.ndarray, patch: int) -> np.ndarray:
    """Return the mean of a whole photo's square grid of `tokens` under each patch, as (patches, width) in float32.

    The patches are `patch` pixels wide, and begin at the (patches, 2) `corners`.
    """
    edges = np.linspace(0, PAPER_SIDE, math.isqrt(len(tokens)) + 1, dtype=np.float32)
    starts = corners[..., None].astype(np.float32)
    shares = (np.minimum(starts + patch, edges[1:]) - np.maximum(starts, edges[:-1])).clip(min=0) / patch
    by_token = (shares[:, 0, :, None] * shares[:, 1, None, :]).reshape(len(corners), -1)
    return np.asarray(by_token @ tokens.astype(np.float32))
