"""From a clip's frames to one vector. Both poolers are scikit-learn transformers over lists of bags."""

from collections.abc import Iterator, Sequence

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.cluster import KMeans
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from dietsense.audio import codebooks
from dietsense.audio.moments import finite, mean_and_deviation
from dietsense.errors import UsageError

_KMEANS_FRAMES_PER_WORD = 40


class _Pooler(TransformerMixin, BaseEstimator):
    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        tags.input_tags.three_d_array = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags


class BagOfFeatures(_Pooler):
    """Bag of deep features, as openXBOW's `-standardizeInput -size WORDS -a ASSIGNMENTS -log`.

    `fit` learns `mean_`, `scale_` and the standardised `codebook_` from (frames, features) arrays.
    `transform` counts each frame for its nearest words, and returns log10(1 + count).

    `words` is the size of the codebook, and `assignments` is the number of nearest words that a frame counts for. The
    `method` is `random`, which draws frames as words, or `kmeans`. `random_state` seeds both. `device` is the PyTorch
    device that searches for the nearest words.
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

    def fit(self, bags: Sequence[np.ndarray], y: object = None, numbers: Sequence[int] = ()) -> "BagOfFeatures":
        """Learn the codebook from `bags`, each a (frames, features) array, and return self. `y` is ignored.

        `numbers` are the bags' places in a larger corpus. With them, a bag offers the same frames as words in every
        part of that corpus.
        """
        if self.method not in ("random", "kmeans") or min(self.words, self.assignments) < 1:
            raise UsageError("A codebook is 'random' or 'kmeans', with at least one word and one assignment.")
        statistics = codebooks.FrameStatistics.of(_checked(self, bags, reset=True))
        self.mean_, self.scale_ = codebooks.mean_and_scale([statistics])
        order = codebooks.shuffled(statistics.lengths, numbers or range(len(bags)), self.random_state)
        words = min(self.words, len(order))
        sample_size = words if self.method == "random" else words * _KMEANS_FRAMES_PER_WORD
        chosen = np.sort(order[:sample_size])
        sample = codebooks.frames_at(bags, statistics.lengths, chosen)
        self.codebook_ = codebooks.standardised(sample, self.mean_, self.scale_)
        if self.method == "kmeans":
            kmeans = KMeans(words, init="random", n_init=1, max_iter=10, random_state=self.random_state)
            self.codebook_ = kmeans.fit(self.codebook_).cluster_centers_
        return self

    def transform(self, bags: Sequence[np.ndarray]) -> np.ndarray:
        """Return the (bags, words) weighted counts of `bags`, each a (frames, features) array."""
        check_is_fitted(self, "codebook_")
        codebook = codebooks.Codebook(self.mean_, self.scale_, self.codebook_, self.assignments, self.device)
        return codebook.transform(_checked(self, bags), len(bags))


class MeanAndDeviation(_Pooler):
    """Each feature's mean over a clip's frames, then its standard deviation. `fit` only checks them."""

    def fit(self, bags: Sequence[np.ndarray], y: object = None) -> "MeanAndDeviation":
        """Check that `bags` are finite (frames, features) arrays, and return self. `y` is ignored."""
        for bag in _checked(self, bags, reset=True):
            finite(bag)
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        return tags

    def transform(self, bags: Sequence[np.ndarray]) -> np.ndarray:
        """Return the (bags, 2 × features) means and deviations of `bags`, each a (frames, features) array."""
        return np.stack([mean_and_deviation(bag) for bag in _checked(self, bags)])


def _checked(pooler: BaseEstimator, bags: Sequence[np.ndarray], *, reset: bool = False) -> Iterator[np.ndarray]:
    """The bags as arrays, if each has frames and all have the features that the pooler was fitted on."""
    if not len(bags):
        raise UsageError("There are no bags.")
    for index, bag in enumerate(map(np.asarray, bags)):
        if bag.ndim != 2 or not bag.size or bag.dtype.kind not in "fiub":
            raise UsageError(f"A bag is a (frames, features) array of numbers, not {bag.dtype} of shape {bag.shape}.")
        if reset and not index:
            pooler.n_features_in_ = bag.shape[1]
        expected = getattr(pooler, "n_features_in_", bag.shape[1])
        if bag.shape[1] != expected:
            name = type(pooler).__name__
            raise UsageError(f"X has {bag.shape[1]} features, but {name} is expecting {expected} features as input.")
        yield bag


Pooler = BagOfFeatures | MeanAndDeviation
