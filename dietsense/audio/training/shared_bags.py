"""Count the words of many folds in one pass over the clips. Each fold's codebook and scale are its own speakers'."""

from collections.abc import Sequence
from functools import partial
from itertools import pairwise

import numpy as np
import torch

from dietsense.audio.codebooks import FrameStatistics, blocks, frames_at, mean_and_scale, shuffled, tally
from dietsense.audio.features.features import Bags
from dietsense.audio.pooling import Pooling
from dietsense.audio.training.nearest_words import SharedSearch
from dietsense.runtime import Runtime
from dietsense.storage.store import Store

#: With fewer folds, or fewer words to an assignment, too little is shared.
_LEAST_FOLDS = 5
_LEAST_WORDS = 20
_FRAMES_A_TASK = 1024


class Sharer:
    """One feature set's bags, measured once for all folds."""

    def __init__(self, bags: Bags, speakers: np.ndarray, pooling: Pooling, seed: int, runtime: Runtime) -> None:
        self.bags = bags
        self.speakers = speakers
        self.pooling = pooling
        self.runtime = runtime
        self.threads = torch.get_num_threads()
        names = np.unique(speakers).tolist()
        groups = [bags.features.bags(np.array(bags.clips)[speakers == name].tolist()) for name in names]
        measured = runtime.map("Measuring frames", FrameStatistics.of, groups, threads=self.threads)
        self.statistics = dict(zip(names, measured, strict=True))
        self.lengths = np.zeros(len(bags), int)
        for name, statistics in self.statistics.items():
            self.lengths[speakers == name] = statistics.lengths
        self.order = shuffled(self.lengths, range(len(bags)), seed)

    @staticmethod
    def may_gain(pooling: Pooling, folds: int, runtime: Runtime) -> bool:
        """Return whether so many `folds` with this `pooling` may gain from sharing, before any frame is measured.

        They do not if the `runtime` has a GPU, which does a fold's products in a moment.
        """
        if pooling.method != "random" or folds < _LEAST_FOLDS:
            return False
        return _has_enough_words(pooling.words or 0, pooling) and runtime.torch_device().type == "cpu"

    def count(self, left_out: Sequence[str], store: Store) -> list[np.ndarray] | None:
        """Return the (clips, words) counts of each fold that leaves out one of the speakers `left_out`.

        The result is None if a fold has too few frames for a codebook worth sharing. Finished parts are kept in
        `store`.
        """
        frame_speakers = self.speakers.repeat(self.lengths)[self.order]
        codebooks = [self.order[frame_speakers != speaker][: self.pooling.words] for speaker in left_out]
        if not _has_enough_words(min(map(len, codebooks)), self.pooling):
            return None
        union = np.unique(np.concatenate(codebooks))
        search = SharedSearch.of(
            words=frames_at(self.bags, self.lengths, union),
            members=np.stack([np.isin(union, codebook) for codebook in codebooks], axis=1),
            scales=np.stack([self._scale_without(speaker) for speaker in left_out]),
            assignments=self.pooling.assignments or 0,
        )
        first_frames = self.lengths.cumsum() - self.lengths
        _, starts = np.unique(first_frames // _FRAMES_A_TASK, return_index=True)
        parts = [slice(start, end) for start, end in pairwise([*starts, len(self.bags)])]
        task = partial(_count, search, self.bags, store)
        counts = self.runtime.map("Finding the nearest words", task, parts, threads=self.threads)
        return [np.concatenate([part.pop(str(fold)) for part in counts]) for fold in range(len(left_out))]

    def _scale_without(self, speaker: str) -> np.ndarray:
        _, scale = mean_and_scale([statistics for name, statistics in self.statistics.items() if name != speaker])
        return scale


def _has_enough_words(words: int, pooling: Pooling) -> bool:
    return words >= _LEAST_WORDS * (pooling.assignments or 0)


def _count(search: SharedSearch, bags: Bags, store: Store, part: slice) -> dict[str, np.ndarray]:
    if stored := store.find(str(part.start)):
        return dict(stored)
    counts = [np.zeros((len(bags[part]), last + 1), np.uint32) for last in search.places.max(axis=0)]
    for bag_numbers, block in blocks(bags[part], _FRAMES_A_TASK):
        for fold_counts, nearest in zip(counts, search.nearest(block).swapaxes(0, 1), strict=True):
            tally(fold_counts, bag_numbers, nearest)
    arrays = {
        str(fold): fold_counts.astype(np.min_scalar_type(fold_counts.max())) for fold, fold_counts in enumerate(counts)
    }
    store.put(str(part.start), arrays)
    return arrays
