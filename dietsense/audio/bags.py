"""From a clip's frames to one vector. Both poolers are scikit-learn transformers over lists of bags."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import torch
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.cluster import KMeans
from sklearn.utils.validation import check_is_fitted

from dietsense.errors import UsageError

_BLOCK = 2048
_KMEANS_FRAMES_PER_WORD = 40


class BagOfFeatures(TransformerMixin, BaseEstimator):
    """Bag of deep features, as openXBOW's `-standardizeInput -size WORDS -a ASSIGNMENTS -log`.

    `fit` learns `mean_`, `scale_` and the standardised `codebook_` from (frames, features) arrays.
    `transform` counts each frame for its nearest words, and returns log10(1 + count).
    """

    def __init__(
        self,
        words: int = 11_000,
        assignments: int = 60,
        method: str = "random",
        random_state: int = 0,
        device: str = "cpu",
    ) -> None:
        self.words = words
        self.assignments = assignments
        self.method = method
        self.random_state = random_state
        self.device = device

    def fit(self, bags: Sequence[np.ndarray], y: object = None) -> "BagOfFeatures":
        if self.method not in ("random", "kmeans") or min(self.words, self.assignments) < 1:
            raise UsageError("A codebook is 'random' or 'kmeans', with at least one word and one assignment.")
        lengths, self.mean_, self.scale_ = _statistics(bags)
        frames = sum(lengths)
        words = min(self.words, frames)
        wanted = words if self.method == "random" else min(frames, words * _KMEANS_FRAMES_PER_WORD)
        chosen = np.sort(np.random.default_rng(self.random_state).choice(frames, wanted, replace=False))
        starts = np.cumsum([0, *lengths])
        shares = np.split(chosen, np.searchsorted(chosen, starts[1:-1]))
        sample = np.concatenate([bags[i][share - starts[i]] for i, share in enumerate(shares) if len(share)])
        self.codebook_ = self._standardised(sample)
        if self.method == "kmeans":
            search = KMeans(words, init="random", n_init=1, max_iter=10, random_state=self.random_state)
            self.codebook_ = search.fit(self.codebook_).cluster_centers_
        return self

    @property
    def assignments_(self) -> int:
        """The assignments in use. Counting a frame for every word would say nothing, so half is the most."""
        words = len(self.codebook_)
        return self.assignments if self.assignments < words else max(1, words // 2)

    def transform(self, bags: Sequence[np.ndarray]) -> np.ndarray:
        check_is_fitted(self, "codebook_")
        codebook = torch.from_numpy(self.codebook_).to(self.device)
        half_norms = (codebook * codebook).sum(dim=1) / 2
        counts = np.zeros((len(bags), len(codebook)), np.float32)
        for owners, block in _blocks(bags):
            frames = torch.from_numpy(self._standardised(block)).to(self.device)
            # |x − w|² / 2 without the |x|² / 2 that all words share
            distances = torch.addmm(half_norms, frames, codebook.T, alpha=-1)
            nearest = distances.topk(self.assignments_, largest=False, sorted=False).indices.cpu().numpy()
            np.add.at(counts.reshape(-1), (owners[:, None] * len(codebook) + nearest).ravel(), np.float32(1))
        return np.log10(1 + counts)

    def _standardised(self, frames: np.ndarray) -> np.ndarray:
        frames = np.subtract(frames, self.mean_, dtype=np.float32)
        frames /= self.scale_
        return frames


class MeanAndDeviation(TransformerMixin, BaseEstimator):
    """Each feature's mean over a clip's frames, then its standard deviation. There is nothing to fit."""

    def fit(self, bags: Sequence[np.ndarray], y: object = None) -> "MeanAndDeviation":
        return self

    def transform(self, bags: Sequence[np.ndarray]) -> np.ndarray:
        return np.stack([_mean_and_deviation(bag) for bag in bags])


def _mean_and_deviation(bag: np.ndarray) -> np.ndarray:
    pooled = []
    for columns in torch.from_numpy(bag).split(max(64, 2**22 // len(bag)), dim=1):  # a long clip in parts
        values = columns.float()
        mean = values.mean(dim=0)
        pooled.append(torch.stack([mean, (values - mean).square_().mean(dim=0).sqrt_()]))
    return torch.cat(pooled, dim=1).flatten().numpy()


def _statistics(bags: Iterable[np.ndarray]) -> tuple[list[int], np.ndarray, np.ndarray]:
    """Each bag's length, and the features' mean and sample deviation (1 for a constant feature)."""
    lengths: list[int] = []
    origin = total = squares = torch.zeros((), dtype=torch.float64)
    for bag in bags:
        values = torch.tensor(bag, dtype=torch.float64)
        origin = origin if lengths else values[0].clone()  # sums about a real frame do not cancel
        values -= origin
        total, squares = total + values.sum(dim=0), squares + values.square_().sum(dim=0)
        lengths.append(len(bag))
    frames = sum(lengths)
    deviation = ((squares - total**2 / frames).clamp(min=0) / max(1, frames - 1)).sqrt().float().numpy()
    return (lengths, (origin + total / frames).float().numpy(), np.where(deviation > 0, deviation, np.float32(1)))


def _blocks(bags: Iterable[np.ndarray]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Frames in blocks large enough for a fast product, with the number of each frame's bag."""
    parts: list[np.ndarray] = []
    owners: list[int] = []
    for index, bag in enumerate(bags):
        for start in range(0, len(bag), _BLOCK):
            parts.append(bag[start : start + _BLOCK])
            owners += [index] * len(parts[-1])
            if len(owners) >= _BLOCK:
                yield np.array(owners), np.concatenate(parts)
                parts, owners = [], []
    if parts:
        yield np.array(owners), np.concatenate(parts)
