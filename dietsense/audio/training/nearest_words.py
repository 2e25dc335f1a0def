"""Every fold's nearest words, from one matrix product. The result is that of a search per fold.

Centring cancels in a distance, so a fold's scaler only weights the features. Under each feature's smallest weight, a
distance is a lower bound for every fold. Words are looked at exactly in the order of their bounds, until the next
bound lies past each fold's last assignment.
"""

from dataclasses import dataclass

import numba
import numpy as np
import torch

from dietsense.audio.codebooks import ranked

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
        """Return the search among the (words, features) `words`, which are not standardised.

        `members` is the (words, folds) mask of which fold has which word, and `scales` is (folds, features). Each frame
        gets its `assignments` nearest words.
        """
        # Not the mean: a feature that is rarely active stays at 0, which keeps its large weight from rounding.
        centre = np.median(words[:: -(-len(words) // 512)], axis=0).astype(np.float32)
        words = np.subtract(words, centre, dtype=np.float32)
        weights = scales.astype(np.float32) ** -2
        weights_and_least = np.vstack([weights, weights.min(axis=0)])
        norms = np.hstack([weights_and_least @ np.square(part).T for part in np.array_split(words, 16)])
        places = np.where(members, members.cumsum(axis=0) - 1, -1)
        return cls(centre=centre, words=words, weights=weights, places=places, norms=norms, assignments=assignments)

    def bounds(self, frames: np.ndarray) -> torch.Tensor:
        """Return the (frames, words) lower bounds of the squared distances of the (frames, features) `frames`.

        This product is most of the work. Its columns also serve a search among some of the words.
        """
        frames = np.subtract(frames, self.centre, dtype=np.float32)
        least_weights = self.weights.min(axis=0)
        bounds = self._without_frame_norms(frames * least_weights, (1 - _SLACK) * self.norms[-1])
        return bounds.add_(torch.from_numpy((1 - _SLACK) * (np.square(frames) @ least_weights))[:, None])

    def nearest(self, frames: np.ndarray, bounds: torch.Tensor) -> np.ndarray:
        """Return the nearest words of the (frames, features) `frames`, which have these `bounds`.

        The result is (frames, folds, assignments), nearest first, and holds places in each fold's codebook.
        """
        frames = np.subtract(frames, self.centre, dtype=np.float32)
        candidates = bounds.topk(min(_MOST_LOOKS, len(self.words)), largest=False)
        order = candidates.indices.numpy()
        rising = candidates.values.numpy()
        nearest, is_open = _look(frames, self.words, self.weights, self.places, order, rising, self.assignments)
        open_pairs = np.argwhere(is_open)
        for start in range(0, len(open_pairs), 512):
            rows, folds = open_pairs[start : start + 512].T
            norms = np.where(self.places.T[folds] >= 0, self.norms[folds], np.inf)
            distances = self._without_frame_norms(frames[rows] * self.weights[folds], norms)
            nearest[rows, folds] = ranked(distances, self.assignments)
        return self.places[nearest, np.arange(len(self.weights))[:, None]]

    def _without_frame_norms(self, weighted: np.ndarray, norms: np.ndarray) -> torch.Tensor:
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
    nearest = np.zeros((len(frames), folds, count), np.int64)
    is_open = np.zeros((len(frames), folds), np.bool_)
    squares = np.empty((_LOOKS_AT_A_TIME, words.shape[1]), np.float32)
    for row, frame in enumerate(frames):
        nearest_distances = np.full((folds, count), np.inf, np.float32)
        seen = np.zeros(folds, np.int64)
        for start in range(0, candidates, _LOOKS_AT_A_TIME):
            if bounds[row, start] > nearest_distances[:, -1].max():
                break
            chosen = order[row, start : start + _LOOKS_AT_A_TIME]
            for slot, word in enumerate(chosen):
                _squared_differences(frame, words[word], squares[slot])
            distances = squares[: len(chosen)] @ weights.T
            for slot, fold in np.ndindex(distances.shape):
                if places[chosen[slot], fold] >= 0:
                    _insert(
                        nearest_distances[fold], nearest[row, fold], seen[fold], distances[slot, fold], chosen[slot]
                    )
                    seen[fold] += 1
        is_open[row] = (nearest_distances[:, -1] >= bounds[row, -1]) & (candidates < len(words))
    return nearest, is_open


@numba.njit(nogil=True, cache=True)
def _squared_differences(first: np.ndarray, second: np.ndarray, squares: np.ndarray) -> None:
    for i in range(len(squares)):
        squares[i] = (first[i] - second[i]) * (first[i] - second[i])


@numba.njit(nogil=True, cache=True, inline="always")
def _insert(distances: np.ndarray, words: np.ndarray, seen: int, distance: float, word: int) -> None:
    """Into lists of the nearest of the `seen` words, sorted by distance and then by word. The last may drop out."""
    slot = min(seen, len(distances))
    while slot and (distance, word) < (distances[slot - 1], words[slot - 1]):
        slot -= 1
        if slot + 1 < len(distances):
            distances[slot + 1], words[slot + 1] = distances[slot], words[slot]
    if slot < len(distances):
        distances[slot], words[slot] = distance, word
