"""Every fold's nearest words, from one matrix product. The result is that of a search per fold.

Centring cancels in a distance, so a fold's scaler only weights the features. Under each feature's smallest weight, a
distance is a lower bound for every fold. Words are looked at exactly in the order of their bounds, until the next
bound lies past each fold's last assignment.
"""

from dataclasses import dataclass

import numba
import numpy as np
import torch

from dietsense.audio.codebooks import smallest

#: Past so many looks for one frame, a plain search is cheaper for the folds that are still open.
_MOST_LOOKS = 768
_LOOKS_AT_A_TIME = 24
#: Keeps a bound below the distance despite rounding, as a share of the squared norms.
_SLACK = 1e-4


@dataclass(frozen=True)
class SharedSearch:
    """`words` is the union of the folds' codebooks, less `centre`, and `weights` is (folds, features).

    `places` is (words, folds): a word's place in a fold's codebook, or -1. `norms` has the words' squared norms under
    each fold's weights, and last under the smallest.
    """

    centre: np.ndarray
    words: np.ndarray
    weights: np.ndarray
    places: np.ndarray
    norms: np.ndarray
    assignments: int

    @classmethod
    def of(cls, words: np.ndarray, members: np.ndarray, scales: np.ndarray, assignments: int) -> "SharedSearch":
        """From raw `words`, the (words, folds) truth of which fold has which, and each fold's scale."""
        # Not the mean: a feature that is rarely active stays at 0, which keeps its large weight from rounding.
        centre = np.median(words[:: -(-len(words) // 512)], axis=0).astype(np.float32)
        words, weights = np.subtract(words, centre, dtype=np.float32), scales.astype(np.float32) ** -2
        every = np.vstack([weights, weights.min(axis=0)])
        norms = np.hstack([every @ np.square(part).T for part in np.array_split(words, 16)])
        return cls(centre, words, weights, np.where(members, members.cumsum(axis=0) - 1, -1), norms, assignments)

    def nearest(self, frames: np.ndarray) -> np.ndarray:
        """(frames, folds, assignments) places in the folds' codebooks."""
        frames, least = np.subtract(frames, self.centre, dtype=np.float32), self.weights.min(axis=0)
        partial = self._without_own_norms(frames * least, (1 - _SLACK) * self.norms[-1])
        bounds, order = (own.numpy() for own in partial.topk(min(_MOST_LOOKS, len(self.words)), largest=False))
        bounds += (1 - _SLACK) * (np.square(frames) @ least)[:, None]
        found, is_open = _look(frames, self.words, self.weights, self.places, order, bounds, self.assignments)
        pairs = np.argwhere(is_open)
        for rows, folds in (pairs[start : start + 512].T for start in range(0, len(pairs), 512)):
            norms = np.where(self.places.T[folds] >= 0, self.norms[folds], np.inf)
            found[rows, folds] = smallest(
                self._without_own_norms(frames[rows] * self.weights[folds], norms), self.assignments
            )
        return self.places[found, np.arange(len(self.weights))[:, None]]

    def _without_own_norms(self, weighted: np.ndarray, norms: np.ndarray) -> torch.Tensor:
        """|w|² − 2 x·w, for each frame x and word w."""
        return torch.addmm(*map(torch.from_numpy, (norms, weighted, self.words.T)), alpha=-2)


@numba.njit(nogil=True, cache=True)
def _look(
    frames: np.ndarray,
    words: np.ndarray,
    weights: np.ndarray,
    places: np.ndarray,
    order: np.ndarray,
    bounds: np.ndarray,
    count: int,
) -> tuple[np.ndarray, np.ndarray]:
    """The (frames, folds, count) nearest words, and where a word past the `order` could still be nearer."""
    folds, candidates = len(weights), order.shape[1]
    found, is_open = np.zeros((len(frames), folds, count), np.int64), np.zeros((len(frames), folds), np.bool_)
    squares = np.empty((_LOOKS_AT_A_TIME, words.shape[1]), np.float32)
    for row, frame in enumerate(frames):
        kept = np.full((folds, count), np.inf, np.float32)
        for start in range(0, candidates, _LOOKS_AT_A_TIME):
            if bounds[row, start] > kept[:, -1].max():
                break
            chosen = order[row, start : start + _LOOKS_AT_A_TIME]
            for at, word in enumerate(chosen):
                _squared_differences(frame, words[word], squares[at])
            distances = squares[: len(chosen)] @ weights.T
            for at, fold in np.ndindex(distances.shape):
                if places[chosen[at], fold] >= 0:
                    _insert(kept[fold], found[row, fold], distances[at, fold], chosen[at])
        is_open[row] = (kept[:, -1] >= bounds[row, -1]) & (candidates < len(words))
    return found, is_open


@numba.njit(nogil=True, cache=True)
def _squared_differences(first: np.ndarray, second: np.ndarray, squares: np.ndarray) -> None:
    for i in range(len(squares)):
        squares[i] = (first[i] - second[i]) * (first[i] - second[i])


@numba.njit(nogil=True, cache=True, inline="always")
def _insert(kept: np.ndarray, found: np.ndarray, distance: float, word: int) -> None:
    """Into lists that are sorted by distance and then by word. Their last entry drops out."""
    at = len(kept)
    while at and (distance, word) < (kept[at - 1], found[at - 1]):
        at -= 1
        if at + 1 < len(kept):
            kept[at + 1], found[at + 1] = kept[at], found[at]
    if at < len(kept):
        kept[at], found[at] = distance, word
