"""The choice of how a clip's frames become one vector."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from dietsense.errors import UsageError

if TYPE_CHECKING:
    import numpy as np

    from dietsense.audio.bags import Pooler

#: Each codebook's default words and assignments. The random one is the paper's.
CODEBOOKS = {"random": (11_000, 60), "kmeans": (500, 10)}
METHODS = (*CODEBOOKS, "mean-std")
MAX_WORDS = 50_000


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

    def pooler(self, seed: int, device: str = "cpu") -> "Pooler":
        """An unfitted transformer for settings that `resolve` gave."""
        from dietsense.audio.bags import BagOfFeatures, MeanAndDeviation

        if self.method and self.words and self.assignments:
            return BagOfFeatures(self.words, self.assignments, self.method, seed, device)
        return MeanAndDeviation()

    def in_use(self, vectors: "np.ndarray") -> tuple[int, int]:
        """The words and assignments that made these (clips, features) vectors. Without a codebook, both are 0."""
        from dietsense.audio.codebooks import fitting

        return (vectors.shape[1], fitting(self.assignments, vectors.shape[1])) if self.assignments else (0, 0)

    def __str__(self) -> str:
        sizes = f" codebook of {self.words:,} words, {self.assignments} nearest" if self.words else ""
        return f"{self.method}{sizes}"


def default_method(follows_position: bool) -> str:
    """The paper's codebook, except for frames that depend on their place in the clip."""
    return "mean-std" if follows_position else "random"


def reduction_notes(poolings: Sequence[Pooling], in_use: Iterable[Sequence[int]]) -> list[str]:
    """Say so if a codebook had to be smaller than asked. `in_use` has the words and assignments of each."""
    return [
        f"Reduced to fit the training clips: {words:,} words with {assignments} "
        f"assignments, in place of {asked.words:,} with {asked.assignments}."
        for asked, (words, assignments) in zip(poolings, in_use, strict=True)
        if asked.words and (words, assignments) != (asked.words, asked.assignments)
    ]
