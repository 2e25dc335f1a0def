"""The arithmetic of codebooks. A model predicts with this alone, as importing scikit-learn takes a second."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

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
        """The (bags, words) vectors of `count` bags. Each frame counts for its nearest words."""
        words, assignments = torch.from_numpy(self.words).to(self.device), fitting(self.assignments, len(self.words))
        half_norms = torch.linalg.vecdot(words, words) / 2
        counts = np.zeros((count, len(words)), np.float32)
        for owners, block in blocks(bags):
            frames = torch.from_numpy(finite(standardised(block, self.mean, self.scale))).to(self.device)
            # |x − w|² / 2 without the |x|² / 2 that all words share
            tally(counts, owners, smallest(torch.addmm(half_norms, frames, words.T, alpha=-1), assignments))
        return weighted(counts)


@dataclass(frozen=True)
class FrameStatistics:
    """Some bags' lengths, and their frames' mean and variance."""

    lengths: np.ndarray
    mean: np.ndarray
    variance: np.ndarray

    @classmethod
    def of(cls, bags: Iterable[np.ndarray]) -> "FrameStatistics":
        from sklearn.preprocessing import StandardScaler

        scaler, owners = StandardScaler(), []
        for own, block in blocks(bags, _SCALER_BLOCK):
            scaler.partial_fit(finite(block).astype(np.float64))
            owners.append(own)
        return cls(np.bincount(np.concatenate(owners)), scaler.mean_, scaler.var_)


def mean_and_scale(spreads: Sequence[FrameStatistics]) -> tuple[np.ndarray, np.ndarray]:
    """The mean and sample deviation of all their frames. A feature that varies only by rounding gets a scale of 1."""
    frames = np.array([own.lengths.sum() for own in spreads])
    mean = np.average([own.mean for own in spreads], axis=0, weights=frames)
    variance = np.average([own.variance + (own.mean - mean) ** 2 for own in spreads], axis=0, weights=frames)
    is_constant = variance <= (frames.sum() * np.finfo(float).eps * mean) ** 2
    scale = np.where(is_constant, 1, np.sqrt(variance * frames.sum() / max(1, frames.sum() - 1)))
    return mean.astype(np.float32), scale.astype(np.float32)


def standardised(frames: np.ndarray, mean: np.ndarray, scale: np.ndarray) -> np.ndarray:
    frames = np.subtract(frames, mean, dtype=np.float32)
    frames /= scale
    return frames


def shuffled(lengths: Iterable[int], numbers: Iterable[int], seed: int) -> np.ndarray:
    """The places of all frames of some bags, in a random order.

    A frame's turn depends on its bag's number alone. So leaving bags out keeps the order of the others.
    """
    turns = [np.random.default_rng([seed, number]).random(own) for own, number in zip(lengths, numbers, strict=True)]
    return np.argsort(np.concatenate(turns), kind="stable")


def frames_at(bags: Sequence[np.ndarray], lengths: np.ndarray, places: np.ndarray) -> np.ndarray:
    """The frames at these rising places among those of all bags."""
    starts = np.cumsum([0, *lengths])
    shares = np.split(places, np.searchsorted(places, starts[1:-1]))
    return np.concatenate([np.asarray(bags[i])[own - starts[i]] for i, own in enumerate(shares) if len(own)])


def fitting(assignments: int, words: int) -> int:
    """The assignments in use. Counting a frame for every word would say nothing, so half is the most."""
    return assignments if assignments < words else max(1, words // 2)


def smallest(distances: Tensor, count: int) -> np.ndarray:
    """The columns of each row's `count` smallest values. Of equal ones, as from silent frames, the first win."""
    values, columns = distances.topk(min(count + 1, distances.shape[1]), largest=False)
    columns, tied = columns[:, :count], (values[:, count:] == values[:, count - 1 : count]).any(dim=1)
    columns[tied] = distances[tied].argsort(stable=True)[:, :count]
    return columns.cpu().numpy()


def tally(counts: np.ndarray, owners: np.ndarray, nearest: np.ndarray) -> None:
    """Add each frame's `nearest` words to its owner's row of (bags, words) counts."""
    np.add.at(counts.reshape(-1), (owners[:, None] * counts.shape[1] + nearest).ravel(), counts.dtype.type(1))


def weighted(counts: np.ndarray) -> np.ndarray:
    return np.log10(1 + counts.astype(np.float32, copy=False))


def blocks(bags: Iterable[np.ndarray], size: int = _BLOCK) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Frames in blocks of about `size`, with the number of each frame's bag."""
    parts: list[np.ndarray] = []
    owners: list[int] = []
    for index, bag in enumerate(bags):
        for start in range(0, len(bag), size):
            parts.append(bag[start : start + size])
            owners += [index] * len(parts[-1])
            if len(owners) >= size:
                yield np.array(owners), np.concatenate(parts)
                parts, owners = [], []
    if parts:
        yield np.array(owners), np.concatenate(parts)
