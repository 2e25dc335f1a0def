"""From a clip's frames to one vector. Both poolers are scikit-learn transformers over lists of bags."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import torch
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.cluster import KMeans
from sklearn.preprocessing import StandardScaler
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from dietsense.errors import UsageError

_BLOCK = 2048
_SCALER_BLOCK = 64  # small enough for the scaler's passes to stay in the CPU's cache
_KMEANS_FRAMES_PER_WORD = 40


class _Pooler(TransformerMixin, BaseEstimator):
    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.three_d_array = False, True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags


class BagOfFeatures(_Pooler):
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
        lengths, self.mean_, self.scale_ = _statistics(_checked(self, bags, reset=True))
        frames = int(lengths.sum())
        words = min(self.words, frames)
        wanted = words if self.method == "random" else min(frames, words * _KMEANS_FRAMES_PER_WORD)
        chosen = np.sort(np.random.default_rng(self.random_state).choice(frames, wanted, replace=False))
        starts = np.cumsum([0, *lengths])
        shares = np.split(chosen, np.searchsorted(chosen, starts[1:-1]))
        sample = np.concatenate([np.asarray(bags[i])[own - starts[i]] for i, own in enumerate(shares) if len(own)])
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
        for owners, block in _blocks(_checked(self, bags)):
            frames = torch.from_numpy(_finite(self._standardised(block))).to(self.device)
            # |x − w|² / 2 without the |x|² / 2 that all words share
            distances = torch.addmm(half_norms, frames, codebook.T, alpha=-1)
            nearest = distances.topk(self.assignments_, largest=False, sorted=False).indices.cpu().numpy()
            np.add.at(counts.reshape(-1), (owners[:, None] * len(codebook) + nearest).ravel(), np.float32(1))
        return np.log10(1 + counts)

    def _standardised(self, frames: np.ndarray) -> np.ndarray:
        frames = np.subtract(frames, self.mean_, dtype=np.float32)
        frames /= self.scale_
        return frames


class MeanAndDeviation(_Pooler):
    """Each feature's mean over a clip's frames, then its standard deviation. `fit` only checks them."""

    def fit(self, bags: Sequence[np.ndarray], y: object = None) -> "MeanAndDeviation":
        for bag in _checked(self, bags, reset=True):
            _finite(bag)
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        return tags

    def transform(self, bags: Sequence[np.ndarray]) -> np.ndarray:
        return _finite(np.stack([_mean_and_deviation(bag) for bag in _checked(self, bags)]))


def _mean_and_deviation(bag: np.ndarray) -> np.ndarray:
    pooled = []
    for columns in torch.from_numpy(np.require(bag, requirements=["C", "W"])).split(
        max(64, 2**22 // len(bag)), dim=1
    ):  # a long clip in parts
        values = columns.float()
        mean = values.mean(dim=0)
        pooled.append(torch.stack([mean, (values - mean).square_().mean(dim=0).sqrt_()]))
    return torch.cat(pooled, dim=1).flatten().numpy()


def _statistics(bags: Iterable[np.ndarray]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each bag's length, and the features' mean and sample deviation (1 for a constant feature)."""
    scaler, owners = StandardScaler(), []
    for own, block in _blocks(bags, _SCALER_BLOCK):
        scaler.partial_fit(_finite(block).astype(np.float64))
        owners.append(own)
    frames, is_constant = scaler.n_samples_seen_, scaler.scale_ != np.sqrt(scaler.var_)
    deviation = np.where(is_constant, 1, scaler.scale_ * np.sqrt(frames / max(1, frames - 1)))
    return np.bincount(np.concatenate(owners)), scaler.mean_.astype(np.float32), deviation.astype(np.float32)


def _checked(pooler: BaseEstimator, bags: Sequence[np.ndarray], *, reset: bool = False) -> Iterator[np.ndarray]:
    """The bags as arrays, if each has frames and all have the features that the pooler was fitted on."""
    if not len(bags):
        raise UsageError("There are no bags.")
    for index, bag in enumerate(map(np.asarray, bags)):
        if bag.ndim != 2 or not bag.size or bag.dtype.kind not in "fiub":
            raise UsageError(f"A bag is a (frames, features) array of numbers, not {bag.dtype} of shape {bag.shape}.")
        if reset and not index:
            pooler.n_features_in_ = bag.shape[1]
        if bag.shape[1] != (known := getattr(pooler, "n_features_in_", bag.shape[1])):
            name = type(pooler).__name__
            raise UsageError(f"X has {bag.shape[1]} features, but {name} is expecting {known} features as input.")
        yield bag


def _finite(values: np.ndarray) -> np.ndarray:
    if not np.isfinite(values).all():
        raise UsageError("A bag holds NaN or inf.")
    return values


def _blocks(bags: Iterable[np.ndarray], size: int = _BLOCK) -> Iterator[tuple[np.ndarray, np.ndarray]]:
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


Pooler = BagOfFeatures | MeanAndDeviation
