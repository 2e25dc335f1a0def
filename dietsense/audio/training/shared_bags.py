"""Count the words of many folds, sizes and assignments in one pass over the clips.

Each fold's codebook and scale are its own speakers'. A smaller random codebook is a part of a larger one, as both take
the first frames of one shuffled order. Fewer assignments are the first of a larger number.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np
import torch

from dietsense.audio import codebooks
from dietsense.audio.assignments import usable_assignments
from dietsense.audio.bags import BagOfFeatures
from dietsense.audio.codebooks import FrameStatistics
from dietsense.audio.features.features import Bags
from dietsense.audio.pooling import Pooling
from dietsense.audio.training.nearest_words import SharedSearch
from dietsense.runtime import Runtime
from dietsense.storage.store import Store

#: With fewer folds, or fewer words to an assignment, too little is shared.
_LEAST_FOLDS = 5
_LEAST_WORDS = 20
_FRAMES_A_TASK = 1024

#: One fold's (clips, words) counts under each codebook.
Counts = dict[Pooling, np.ndarray]
#: Where a codebook's words stand among those of the largest.
Columns = torch.Tensor | slice


@dataclass(frozen=True)
class _Size:
    """The `poolings` with one number of words, and their `search` in all folds."""

    poolings: list[Pooling]
    search: SharedSearch
    columns: Columns


class Sharer:
    """One feature set's bags, measured once for all folds and for all of the random codebooks in `poolings`."""

    def __init__(
        self, bags: Bags, speakers: np.ndarray, poolings: Sequence[Pooling], seed: int, runtime: Runtime
    ) -> None:
        self.bags = bags
        self.speakers = speakers
        self.poolings = poolings
        self.runtime = runtime
        self.threads = torch.get_num_threads()
        names = np.unique(speakers).tolist()
        groups = [bags.features.bags(np.array(bags.clips)[speakers == name].tolist()) for name in names]
        measured = runtime.map("Measuring frames", FrameStatistics.of, groups, threads=self.threads)
        self.statistics = dict(zip(names, measured, strict=True))
        self.lengths = np.zeros(len(bags), int)
        for name, statistics in self.statistics.items():
            self.lengths[speakers == name] = statistics.lengths
        self.order = codebooks.shuffled(self.lengths, range(len(bags)), seed)

    @staticmethod
    def may_gain(poolings: Sequence[Pooling], folds: int, runtime: Runtime) -> bool:
        """Return whether so many `folds` with these `poolings` may gain from sharing, before any frame is measured.

        They do not if the `runtime` has a GPU, which does a fold's products in a moment.
        """
        if poolings[0].method != "random" or folds < _LEAST_FOLDS:
            return False
        return _has_enough_words(max(_by_size(poolings)), poolings) and runtime.torch_device().type == "cpu"

    def count(self, left_out: Sequence[str], store: Store) -> list[Counts] | None:
        """Return the counts of each fold that leaves out one of the speakers `left_out`.

        The result is None if a fold has too few frames for a codebook worth sharing. Finished parts are kept in
        `store`.
        """
        frame_speakers = self.speakers.repeat(self.lengths)[self.order]
        most_words = max(_by_size(self.poolings))
        drawn = [self.order[frame_speakers != speaker][:most_words] for speaker in left_out]
        if not _has_enough_words(min(map(len, drawn)), self.poolings):
            return None
        sizes = self._sizes(drawn, np.stack([self._scale_without(speaker) for speaker in left_out]))
        first_frames = self.lengths.cumsum() - self.lengths
        _, starts = np.unique(first_frames // _FRAMES_A_TASK, return_index=True)
        slices = [slice(start, end) for start, end in pairwise([*starts, len(self.bags)])]
        task = partial(_count, sizes, self.bags, store)
        parts = self.runtime.map("Finding the nearest words", task, slices, threads=self.threads)
        return [
            {pooling: np.concatenate([part.pop(_key(fold, pooling)) for part in parts]) for pooling in self.poolings}
            for fold in range(len(left_out))
        ]

    def _sizes(self, drawn: list[np.ndarray], scales: np.ndarray) -> list[_Size]:
        """The searches, largest first. `drawn` has the places of each fold's words, in the order of their draw."""
        all_places = np.unique(np.concatenate(drawn))
        all_words = codebooks.frames_at(self.bags, self.lengths, all_places)
        sizes = []
        for words, poolings in _by_size(self.poolings).items():
            by_fold = [places[:words] for places in drawn]
            union = np.unique(np.concatenate(by_fold))
            search = SharedSearch.of(
                words=all_words[np.searchsorted(all_places, union)],
                members=np.stack([np.isin(union, places) for places in by_fold], axis=1),
                scales=scales,
                assignments=max(_assignments(pooling, min(map(len, by_fold))) for pooling in poolings),
            )
            sizes.append(_Size(poolings, search, _columns(all_places, union)))
        return sizes

    def _scale_without(self, speaker: str) -> np.ndarray:
        others = [statistics for name, statistics in self.statistics.items() if name != speaker]
        return codebooks.mean_and_scale(others)[1]


def count_in_fold(bags: Bags, train: np.ndarray, poolings: Sequence[Pooling], seed: int, runtime: Runtime) -> Counts:
    """Return the counts of all `bags` in one fold, under each of the codebooks in `poolings`.

    The codebooks are drawn with the `seed` from the bags where `train` is true, and searched on the `runtime`'s device.
    One product serves all random ones. With k-means, one serves each size.
    """
    by_size = _by_size(poolings)
    if poolings[0].method == "kmeans" and len(by_size) > 1:
        each_size = [count_in_fold(bags, train, alike, seed, runtime) for alike in by_size.values()]
        return {pooling: counts for by_pooling in each_size for pooling, counts in by_pooling.items()}
    numbers = np.flatnonzero(train).tolist()
    training = bags.features.bags(bags.clips[number] for number in numbers)
    pooler = BagOfFeatures(max(by_size), method=str(poolings[0].method), random_state=seed)
    pooler.fit(training, numbers=numbers)
    device = str(runtime.torch_device())
    largest = codebooks.Codebook(pooler.mean_, pooler.scale_, pooler.codebook_, pooler.assignments, device)
    drawn = codebooks.shuffled(map(len, training), numbers, seed)[: len(largest.words)]
    columns = {words: _columns(np.sort(drawn), np.sort(drawn[:words])) for words in by_size}
    counts = {pooling: np.zeros((len(bags), len(drawn[: pooling.words])), np.uint32) for pooling in poolings}
    for bag_numbers, distances in largest.distances(bags):
        for words, alike in by_size.items():
            most = max(_assignments(pooling, len(drawn[:words])) for pooling in alike)
            nearest = codebooks.ranked(distances[:, columns[words]], most)
            for pooling in alike:
                _tally(counts[pooling], bag_numbers, nearest, pooling)
    return counts


def _by_size(poolings: Iterable[Pooling]) -> dict[int, list[Pooling]]:
    """The poolings by their number of words, largest first."""
    by_size: dict[int, list[Pooling]] = {}
    for pooling in poolings:
        by_size.setdefault(pooling.words or 0, []).append(pooling)
    return dict(sorted(by_size.items(), reverse=True))


def _has_enough_words(words: int, poolings: Sequence[Pooling]) -> bool:
    return words >= _LEAST_WORDS * max(pooling.assignments or 0 for pooling in poolings)


def _assignments(pooling: Pooling, words: int) -> int:
    return usable_assignments(pooling.assignments or 0, words)


def _columns(all_places: np.ndarray, places: np.ndarray) -> Columns:
    """Where the rising `places` stand in `all_places`. A slice spares the largest codebook a copy."""
    if len(places) == len(all_places):
        return slice(None)
    return torch.from_numpy(np.searchsorted(all_places, places))


def _tally(counts: np.ndarray, bag_numbers: np.ndarray, nearest: np.ndarray, pooling: Pooling) -> None:
    """Count as many of the (frames, assignments) `nearest` words as the `pooling` takes."""
    codebooks.tally(counts, bag_numbers, nearest[:, : _assignments(pooling, counts.shape[1])])


def _key(fold: int, pooling: Pooling) -> str:
    return f"fold {fold}, {pooling}"


def _count(sizes: list[_Size], bags: Bags, store: Store, part: slice) -> dict[str, np.ndarray]:
    if stored := store.find(str(part.start)):
        return dict(stored)
    counts = {}
    for size in sizes:
        for fold, last in enumerate(size.search.places.max(axis=0)):
            for pooling in size.poolings:
                counts[_key(fold, pooling)] = np.zeros((len(bags[part]), last + 1), np.uint32)
    for bag_numbers, block in codebooks.blocks(bags[part], _FRAMES_A_TASK):
        bounds = sizes[0].search.bounds(block)
        for size in sizes:
            for fold, nearest in enumerate(size.search.nearest(block, bounds[:, size.columns]).swapaxes(0, 1)):
                for pooling in size.poolings:
                    _tally(counts[_key(fold, pooling)], bag_numbers, nearest, pooling)
    arrays = {key: wide.astype(np.min_scalar_type(wide.max())) for key, wide in counts.items()}
    store.put(str(part.start), arrays)
    return arrays
