"""Pool, standardise and fuse feature sets into the vectors that the SVM sees."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.preprocessing import StandardScaler

from dietsense.audio.bags import BagOfFeatures, MeanAndDeviation
from dietsense.errors import UsageError

#: Each codebook's default words and assignments. The random one is the paper's.
CODEBOOKS = {"random": (11_000, 60), "kmeans": (500, 10)}
METHODS = (*CODEBOOKS, "mean-std")
MAX_WORDS = 50_000

Pooler = BagOfFeatures | MeanAndDeviation


@dataclass(frozen=True)
class Pooling:
    """`random`, `kmeans` or `mean-std`. Left out, each feature set takes its own default."""

    method: str | None = None
    words: int | None = None
    assignments: int | None = None

    def __post_init__(self) -> None:
        if self.method not in (None, *METHODS):
            raise UsageError(f"--pooling must be one of {', '.join(METHODS)}, not '{self.method}'.")
        if any(size is not None and not 1 <= size <= MAX_WORDS for size in (self.words, self.assignments)):
            raise UsageError(f"--words and --assignments must lie between 1 and {MAX_WORDS:,}.")

    def resolve(self, defaults: Sequence[str]) -> list["Pooling"]:
        """The full settings for feature sets with these default methods."""
        methods = [self.method or default for default in defaults]
        if (self.words or self.assignments) and not CODEBOOKS.keys() & set(methods):
            raise UsageError("--words and --assignments apply only to --pooling random or kmeans.")
        return [
            Pooling(method, self.words or CODEBOOKS[method][0], self.assignments or CODEBOOKS[method][1])
            if method in CODEBOOKS
            else Pooling(method)
            for method in methods
        ]

    def pooler(self, seed: int, device: str = "cpu") -> Pooler:
        """An unfitted transformer for settings that `resolve` gave."""
        if self.method and self.words and self.assignments:
            return BagOfFeatures(self.words, self.assignments, self.method, seed, device)
        return MeanAndDeviation()

    def __str__(self) -> str:
        sizes = f" codebook of {self.words:,} words, {self.assignments} nearest" if self.words else ""
        return f"{self.method}{sizes}"


def default_method(follows_position: bool) -> str:
    """The paper's codebook, except for frames that depend on their place in the clip."""
    return "mean-std" if follows_position else "random"


def reduction_notes(poolers: Sequence[Pooler]) -> list[str]:
    """Say so if a fitted codebook had to be smaller than asked."""
    return [
        f"Reduced to fit the training clips: {len(pooler.codebook_):,} words with {pooler.assignments_} "
        f"assignments, in place of {pooler.words:,} with {pooler.assignments}."
        for pooler in poolers
        if isinstance(pooler, BagOfFeatures)
        and (len(pooler.codebook_), pooler.assignments_) != (pooler.words, pooler.assignments)
    ]


def fit_scaling(blocks: Sequence[np.ndarray], by_frames: Sequence[bool]) -> tuple[np.ndarray, np.ndarray]:
    """The mean and divisor that standardise the blocks side by side, with equal weight for each block.

    `by_frames` marks blocks of means and deviations that are scaled by their frames' spread, not their own.
    """
    scalers = [StandardScaler().fit(block.astype(np.float64)) for block in blocks]
    varying = np.array([max(1, np.count_nonzero(scaler.var_)) for scaler in scalers])
    scales = [
        _frame_scale(scaler) if marked else scaler.scale_ for scaler, marked in zip(scalers, by_frames, strict=True)
    ]
    scale = np.concatenate(
        [own * weight for own, weight in zip(scales, np.sqrt(varying / varying.mean()), strict=True)]
    )
    return np.concatenate([scaler.mean_ for scaler in scalers]), scale


def _frame_scale(scaler: StandardScaler) -> np.ndarray:
    """Each feature's deviation over all frames, times the factor that gives the block unit variance on average.

    The deviation over clips would not do. A feature that follows a frame's position has almost none among
    clips of one length, so at any other length it would outvote all the rest.
    """
    (between, of_deviations), (_, deviations) = np.split(scaler.var_, 2), np.split(scaler.mean_, 2)
    spread = np.tile(np.sqrt(between + of_deviations + deviations**2), 2)
    spread[spread < 1e-12] = 1
    shares = (scaler.var_ / spread**2)[scaler.var_ > 0]
    return spread * np.sqrt(shares.mean()) if len(shares) else spread


def within_speakers(vectors: np.ndarray, speakers: np.ndarray) -> np.ndarray:
    """Standardise each speaker's vectors by that speaker's own mean and deviation."""
    result = np.empty_like(vectors)
    for speaker in np.unique(speakers):
        result[speakers == speaker] = StandardScaler().fit_transform(vectors[speakers == speaker].astype(np.float64))
    return result
