"""The calculations of codebooks. A model predicts with this alone, as importing scikit-learn takes a second."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from dietsense.audio.assignments import usable_assignments
from dietsense.audio.moments import finite

_BLOCK = 2048
_SCALER_BLOCK = 64  # small enough for the scaler's passes to stay in the CPU's cache


@dataclass(frozen=True)
class Codebook:
    """The standardised `words`, with the mean and scale that standardise a frame."""

    mean: np.ndarray
    scale: np.ndarray
    words: np.ndarray
    assignments: int
    device: str = "cpu"

    def transform(self, bags: Iterable[np.ndarray], count: int) -> np.ndarray:
        """Return the (bags, words) weighted counts of `bags`, which yields `count` (frames, features) arrays.

        Each frame counts for its nearest words.
        """
        assignments = usable_assignments(self.assignments, len(self.words))
        counts = np.zeros((count, len(self.words)), np.float32)
        for bag_numbers, distances in self.distances(bags):
            tally(counts, bag_numbers, smallest(distances, assignments))
        return weighted(counts)

    def distances(self, bags: Iterable[np.ndarray]) -> Iterator[tuple[np.ndarray, Tensor]]:
        """Yield, for a block of the frames of `bags`, each frame's bag and its (frames, words) distances.

        They are |x − w|² / 2 without the |x|² / 2 that all words share.
        """
        words = torch.from_numpy(self.words).to(self.device)
        half_norms = torch.linalg.vecdot(words, words) / 2
        for bag_numbers, block in blocks(bags):
            frames = torch.from_numpy(finite(standardised(block, self.mean, self.scale))).to(self.device)
            yield bag_numbers, torch.addmm(half_norms, frames, words.T, alpha=-1)


@dataclass(frozen=True)
class FrameStatistics:
    """Some bags' lengths, and their frames' mean and variance."""

    lengths: np.ndarray
    mean: np.ndarray
    variance: np.ndarray

    @classmethod
    def of(cls, bags: Iterable[np.ndarray]) -> "FrameStatistics":
        """Return the statistics of `bags`, each a (frames, features) array, from one pass over them."""
        from sklearn.preprocessing import StandardScaler

        scaler = StandardScaler()
        bag_numbers = []
        for block_bags, block in blocks(bags, _SCALER_BLOCK):
            scaler.partial_fit(finite(block).astype(np.float64))
            bag_numbers.append(block_bags)
        return cls(np.bincount(np.concatenate(bag_numbers)), scaler.mean_, scaler.var_)


def mean_and_scale(groups: Sequence[FrameStatistics]) -> tuple[np.ndarray, np.ndarray]:
    """Return each feature's mean and sample deviation over the frames of all `groups`.

    A feature that varies only by rounding gets a scale of 1.
    """
    frames = np.array([group.lengths.sum() for group in groups])
    mean = np.average([group.mean for group in groups], axis=0, weights=frames)
    variance = np.average([group.variance + (group.mean - mean) ** 2 for group in groups], axis=0, weights=frames)
    is_constant = variance <= (frames.sum() * np.finfo(float).eps * mean) ** 2
    scale = np.where(is_constant, 1, np.sqrt(variance * frames.sum() / max(1, frames.sum() - 1)))
    return mean.astype(np.float32), scale.astype(np.float32)


def standardised(frames: np.ndarray, mean: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """Return a float32 copy of the (frames, features) `frames`, less each feature's `mean` and over its `scale`."""
    frames = np.subtract(frames, mean, dtype=np.float32)
    frames /= scale
    return frames


def shuffled(lengths: Iterable[int], numbers: Iterable[int], seed: int) -> np.ndarray:
    """Return the places of all frames of bags with these `lengths`, in a random order.

    A frame's turn depends only on the `seed` and on its bag's entry in `numbers`. So leaving bags out keeps the order
    of the others.
    """
    sort_keys = [
        np.random.default_rng([seed, number]).random(length) for length, number in zip(lengths, numbers, strict=True)
    ]
    return np.argsort(np.concatenate(sort_keys), kind="stable")


def frames_at(bags: Sequence[np.ndarray], lengths: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Return the (places, features) frames at rising `places` among all frames of `bags`, which have `lengths`."""
    starts = np.cumsum([0, *lengths])
    frames = []
    for index, places_in_bag in enumerate(np.split(places, np.searchsorted(places, starts[1:-1]))):
        if len(places_in_bag):
            frames.append(np.asarray(bags[index])[places_in_bag - starts[index]])
    return np.concatenate(frames)


def smallest(distances: Tensor, count: int) -> np.ndarray:
    """Return the columns of the `count` smallest values in each row of `distances`, as (rows, count).

    Of equal values, as from silent frames, the first win.
    """
    values, columns = distances.topk(min(count + 1, distances.shape[1]), largest=False)
    columns = columns[:, :count]
    tied = (values[:, count:] == values[:, count - 1 : count]).any(dim=1)
    columns[tied] = distances[tied].argsort(stable=True)[:, :count]
    return columns.cpu().numpy()


def ranked(distances: Tensor, count: int) -> np.ndarray:
    """Return the `count` `smallest` of the `distances`, in such an order that any first few are the smallest few."""
    columns = np.sort(smallest(distances, count), axis=1)
    values = distances.gather(1, torch.from_numpy(columns).to(distances.device)).cpu().numpy()
    return np.take_along_axis(columns, values.argsort(axis=1, kind="stable"), axis=1)


def tally(counts: np.ndarray, bag_numbers: np.ndarray, nearest: np.ndarray) -> None:
    """Add the (frames, assignments) `nearest` words to the (bags, words) `counts`, in place.

    `bag_numbers` gives each frame's row of `counts`.
    """
    cells = bag_numbers[:, None] * counts.shape[1] + nearest
    np.add.at(counts.reshape(-1), cells.ravel(), counts.dtype.type(1))


def weighted(counts: np.ndarray) -> np.ndarray:
    """Return log10(1 + `counts`) in float32, which is openXBOW's weighting."""
    return np.log10(1 + counts.astype(np.float32, copy=False))


def blocks(bags: Iterable[np.ndarray], size: int = _BLOCK) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield the frames of `bags` in blocks of about `size`: the number of each frame's bag, and the frames."""
    parts: list[np.ndarray] = []
    bag_numbers: list[int] = []
    for index, bag in enumerate(bags):
        for start in range(0, len(bag), size):
            parts.append(bag[start : start + size])
            bag_numbers += [index] * len(parts[-1])
            if len(bag_numbers) >= size:
                yield np.array(bag_numbers), np.concatenate(parts)
                parts, bag_numbers = [], []
    if parts:
        yield np.array(bag_numbers), np.concatenate(parts)
