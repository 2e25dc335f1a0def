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
        self.bags, self.speakers, self.pooling, self.runtime = bags, speakers, pooling, runtime
        self.threads, names = torch.get_num_threads(), np.unique(speakers).tolist()
        groups = [bags.features.bags(np.array(bags.clips)[speakers == name].tolist()) for name in names]
        self.spreads = dict(
            zip(names, runtime.map("Measuring frames", FrameStatistics.of, groups, threads=self.threads), strict=True)
        )
        self.lengths = np.zeros(len(bags), int)
        for name, spread in self.spreads.items():
            self.lengths[speakers == name] = spread.lengths
        self.order = shuffled(self.lengths, range(len(bags)), seed)

    @staticmethod
    def may_gain(pooling: Pooling, folds: int, runtime: Runtime) -> bool:
        """A GPU does a fold's products in a moment."""
        return pooling.method == "random" and folds >= _LEAST_FOLDS and runtime.torch_device().type == "cpu"

    def count(self, left_out: Sequence[str], store: Store) -> list[np.ndarray] | None:
        """The (clips, words) counts of the folds that leave out these speakers. None if their codebooks are too small.

        Finished parts are kept in `store`.
        """
        owners, assignments = self.speakers.repeat(self.lengths)[self.order], self.pooling.assignments or 0
        chosen = [self.order[owners != name][: self.pooling.words] for name in left_out]
        if min(map(len, chosen)) < _LEAST_WORDS * assignments:
            return None
        union = np.unique(np.concatenate(chosen))
        scales = [mean_and_scale([own for name, own in self.spreads.items() if name != out])[1] for out in left_out]
        members = np.stack([np.isin(union, own) for own in chosen], axis=1)
        search = SharedSearch.of(frames_at(self.bags, self.lengths, union), members, np.stack(scales), assignments)
        starts = np.unique((self.lengths.cumsum() - self.lengths) // _FRAMES_A_TASK, return_index=True)[1]
        parts = [slice(*ends) for ends in pairwise([*starts, len(self.bags)])]
        task = partial(_count, search, self.bags, store)
        counts = self.runtime.map("Finding the nearest words", task, parts, threads=self.threads)
        return [np.concatenate([part.pop(str(fold)) for part in counts]) for fold in range(len(left_out))]


def _count(search: SharedSearch, bags: Bags, store: Store, part: slice) -> dict[str, np.ndarray]:
    if found := store.find(str(part.start)):
        return dict(found)
    counts = [np.zeros((len(bags[part]), last + 1), np.uint32) for last in search.places.max(axis=0)]
    for owners, block in blocks(bags[part], _FRAMES_A_TASK):
        for own, nearest in zip(counts, search.nearest(block).swapaxes(0, 1), strict=True):
            tally(own, owners, nearest)
    arrays = {str(fold): own.astype(np.min_scalar_type(own.max())) for fold, own in enumerate(counts)}
    store.put(str(part.start), arrays)
    return arrays
