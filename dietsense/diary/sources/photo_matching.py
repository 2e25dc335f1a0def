"""Line two photos up by their patches, to tell whether they show one plate, and from how far."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dietsense.diary.meals.plates import Comparison

# Cosines between patches: of a match, and of a food that has not moved.
_MATCH, _UNMOVED = 0.6, 0.85
# Of a food that is the same under another name. Less will do where the photos line up.
_LOOKALIKE, _LOOKALIKE_IN_LINE = 0.78, 0.7
_LEAST_IN_LINE = 25
_TOLERANCE = 1.2  # patches
_TRIES = 200
_SCALES = (0.15, 7.0)


@dataclass(frozen=True)
class Patches:
    """A square grid of unit `tokens`, and the (foods, patches) share of each that the foods of these `names` cover."""

    tokens: np.ndarray
    names: Sequence[str]
    cover: np.ndarray


def compare_patches(earlier: Patches, later: Patches) -> Comparison:
    cosines = later.tokens @ earlier.tokens.T
    nearest, best = cosines.argmax(axis=1), cosines.max(axis=1)
    matched = (cosines.argmax(axis=0)[nearest] == np.arange(len(nearest))) & (best > _MATCH)
    side = round(len(nearest) ** 0.5)
    places = np.column_stack([*np.divmod(np.arange(side**2), side), np.ones(side**2)])
    affine = _affine(places[nearest[matched]], places[matched, :2])
    if affine is None or not _SCALES[0] < (growth := np.linalg.det(affine[:2])) < _SCALES[1]:
        return Comparison(int(matched.sum()), lookalikes=_lookalikes(earlier, later, nearest, best >= _LOOKALIKE))
    moved = np.rint(places @ affine).astype(int)  # where each earlier patch is now
    in_frame = ((moved >= 0) & (moved < side)).all(axis=1)
    visible = (earlier.cover @ in_frame / (earlier.cover.sum(axis=1) + 1e-9)).round(2).tolist()
    food = np.flatnonzero(in_frame & (earlier.cover.sum(axis=0) > 0.5))
    unmoved = cosines[moved[food] @ [side, 1], food] >= _UNMOVED
    return Comparison(
        int(matched.sum()),
        round(float(1 / growth), 3),
        {name: share for name, share in zip(earlier.names, visible, strict=True) if share < 1},
        _lookalikes(earlier, later, nearest, best >= _LOOKALIKE_IN_LINE),
        bool(len(food) and unmoved.mean() > 0.5),
    )


def _lookalikes(earlier: Patches, later: Patches, nearest: np.ndarray, is_close: np.ndarray) -> dict[str, str]:
    """For each later food whose patches are mostly close to their `nearest`, the earlier food that those lie in."""
    found = {}
    for name, inside in zip(later.names, later.cover > 0.5, strict=True):
        if inside.any() and is_close[inside].mean() >= 0.5:
            votes = earlier.cover[:, nearest[inside]].mean(axis=1)
            if votes.sum() > 0.5:
                found[name] = earlier.names[votes.argmax()]
    return found


def _affine(sources: np.ndarray, goals: np.ndarray) -> np.ndarray | None:
    """The (3, 2) map that most pairs of places agree with (RANSAC), if enough do."""
    if len(sources) < _LEAST_IN_LINE:
        return None
    triples = np.random.default_rng(0).integers(len(sources), size=(_TRIES, 3))
    triples = triples[np.abs(np.linalg.det(sources[triples])) > 4]  # not on one line
    agree = np.linalg.norm(sources @ np.linalg.solve(sources[triples], goals[triples]) - goals, axis=-1) < _TOLERANCE
    if agree.sum(axis=1).max(initial=0) < _LEAST_IN_LINE:
        return None
    rows = agree[agree.sum(axis=1).argmax()]
    return np.linalg.lstsq(sources[rows], goals[rows], rcond=None)[0]
