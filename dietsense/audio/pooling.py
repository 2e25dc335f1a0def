"""The choice of how a clip's frames become one vector."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from dietsense.audio.assignments import usable_assignments
from dietsense.audio.moments import mean_and_deviation
from dietsense.errors import UsageError

if TYPE_CHECKING:
    from dietsense.audio.bags import Pooler

#: Each codebook's default words and assignments. The random one is the paper's.
CODEBOOKS = {"random": (11_000, 60), "kmeans": (500, 10)}
METHODS = (*CODEBOOKS, "mean-std")
MAX_WORDS = 50_000
#: The attributes in which a fitted pooler keeps its codebook.
CODEBOOK_ARRAYS = ("mean_", "scale_", "codebook_")


@dataclass(frozen=True)
class Pooling:
    """How a clip's frames become one vector.

    The `method` is `random`, `kmeans` or `mean-std`. If it is left out, each feature set takes its default. The first
    two use a codebook of so many `words`, and count each frame for its `assignments` nearest words.
    """

    method: str | None = None
    words: int | None = None
    assignments: int | None = None

    def __post_init__(self) -> None:
        if self.method not in (None, *METHODS):
            raise UsageError(f"--pooling must be one of {', '.join(METHODS)}, not '{self.method}'.")
        if any(size is not None and not 1 <= size <= MAX_WORDS for size in (self.words, self.assignments)):
            raise UsageError(f"--words and --assignments must lie between 1 and {MAX_WORDS:,}.")

    def resolve(self, defaults: Sequence[str]) -> list["Pooling"]:
        """Return the full settings for each feature set. `defaults` has each set's default method."""
        methods = [self.method or default for default in defaults]
        if (self.words or self.assignments) and not CODEBOOKS.keys() & set(methods):
            raise UsageError("--words and --assignments apply only to --pooling random or kmeans.")
        resolved = []
        for method in methods:
            if method in CODEBOOKS:
                words, assignments = CODEBOOKS[method]
                resolved.append(Pooling(method, self.words or words, self.assignments or assignments))
            else:
                resolved.append(Pooling(method))
        return resolved

    @property
    def has_codebook(self) -> bool:
        """Whether settings that `resolve` gave count words. If not, they take means and deviations."""
        return bool(self.words and self.assignments)

    def pooler(self, seed: int, device: str = "cpu") -> "Pooler":
        """Return an unfitted transformer for settings that `resolve` gave.

        A codebook is drawn with the `seed`, and searched on the PyTorch `device`.
        """
        from dietsense.audio.bags import BagOfFeatures, MeanAndDeviation

        if not self.has_codebook:
            return MeanAndDeviation()
        assert self.method and self.words and self.assignments
        return BagOfFeatures(self.words, self.assignments, self.method, seed, device)

    def apply(self, bags: Sequence[np.ndarray], learnt: Sequence[np.ndarray]) -> np.ndarray:
        """Return the (clips, features) vectors that a fitted `pooler` gives for `bags`, without scikit-learn.

        `learnt` has the `CODEBOOK_ARRAYS` of that pooler, or nothing if it has no codebook. Only a codebook
        imports PyTorch.
        """
        if not self.has_codebook:
            return np.stack([mean_and_deviation(bag) for bag in bags])
        from dietsense.audio.codebooks import Codebook

        assert self.assignments
        mean, scale, words = learnt
        return Codebook(mean, scale, words, self.assignments).transform(bags, len(bags))

    def in_use(self, vectors: np.ndarray) -> tuple[int, int]:
        """Return the words and assignments that made the (clips, features) `vectors`: both 0 without a codebook."""
        if not self.assignments:
            return 0, 0
        words = vectors.shape[1]
        return words, usable_assignments(self.assignments, words)

    def __str__(self) -> str:
        sizes = f" codebook of {self.words:,} words, {self.assignments} nearest" if self.words else ""
        return f"{self.method}{sizes}"


def default_method(follows_position: bool, is_one_vector: bool = False) -> str:
    """Return the paper's codebook, or else `mean-std`.

    That suits a frame that `follows_position`, that is, its place in the clip, and a clip that `is_one_vector`.
    """
    return "mean-std" if follows_position or is_one_vector else "random"


def reduction_notes(poolings: Sequence[Pooling], in_use: Iterable[Sequence[int]]) -> list[str]:
    """Return a note for each of the `poolings` whose codebook had to be smaller than asked.

    `in_use` has the words and assignments that each one got.
    """
    return [
        f"Reduced to fit the training clips: {words:,} words with {assignments} "
        f"assignments, in place of {asked.words:,} with {asked.assignments}."
        for asked, (words, assignments) in zip(poolings, in_use, strict=True)
        if asked.words and (words, assignments) != (asked.words, asked.assignments)
    ]
