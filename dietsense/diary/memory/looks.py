"""A photo's look: its whole-photo vector in a byte a number, by which photos are compared without a network."""

from collections.abc import Iterable, Mapping

import numpy as np

#: So many photos are searched at a time.
_BLOCK = 512
#: So many of the most alike photos are kept for each.
_NEIGHBOURS = 5


def packed_look(vector: np.ndarray) -> bytes:
    """Return the look of a photo from its `vector`. Only the direction is kept."""
    return np.round(127 * vector / np.abs(vector).max()).astype(np.int8).tobytes()


class Looks:
    """The looks of one participant's photos. It keeps its last search, so one more known photo costs little."""

    def __init__(self, looks: Mapping[str, bytes]) -> None:
        """`looks` go by the photo's name, and there is at least one."""
        self._files = list(looks)
        self._rows = {file: row for row, file in enumerate(self._files)}
        packed = np.frombuffer(b"".join(looks.values()), np.int8)
        self._vectors = packed.reshape(len(looks), -1).astype(np.float32)
        self._lengths = np.linalg.norm(self._vectors, axis=1)
        self._is_known = np.zeros(len(looks), bool)
        self._nearest = np.full((len(looks), _NEIGHBOURS), -1)
        self._likeness = np.full((len(looks), _NEIGHBOURS), -1.0)

    def likeness(self, files: Iterable[str], others: Iterable[str]) -> dict[str, float]:
        """Return the cosine of each of the `others` with the nearest of `files`. Photos without a look have none."""
        cosines = self._cosines(slice(None), self._rows_of(files)).max(axis=1, initial=-1).tolist()
        return {file: cosines[self._rows[file]] for file in others if file in self._rows}

    def nearest(self, known: Iterable[str], least: float) -> dict[str, dict[str, float]]:
        """Return, for each other photo, the most alike `known` ones whose cosine is at `least` that, the best first.

        Of equals, the later one comes first, in whatever order they became known.
        """
        is_known = np.zeros_like(self._is_known)
        is_known[self._rows_of(known)] = True
        # A photo starts afresh if one of its nearest is no longer known, or it itself: a known one is not kept up.
        is_gone = self._is_known & ~is_known
        is_afresh = is_gone | (np.isin(self._nearest, np.flatnonzero(is_gone)).any(axis=1) & ~is_known)
        self._nearest[is_afresh] = -1
        self._likeness[is_afresh] = -1
        self._search(np.flatnonzero(is_afresh), np.flatnonzero(is_known & self._is_known))
        self._search(np.flatnonzero(~is_known), np.flatnonzero(is_known & ~self._is_known))
        self._is_known = is_known
        rows = np.flatnonzero((self._likeness[:, 0] >= least) & ~is_known)
        found = {}
        for row, others, cosines in zip(rows, self._nearest[rows].tolist(), self._likeness[rows].tolist(), strict=True):
            pairs = zip(others, cosines, strict=True)
            found[self._files[row]] = {self._files[other]: cosine for other, cosine in pairs if cosine >= least}
        return found

    def _rows_of(self, files: Iterable[str]) -> np.ndarray:
        return np.array([self._rows[file] for file in files if file in self._rows], int)

    def _search(self, rows: np.ndarray, others: np.ndarray) -> None:
        """Let the `others` compete with the nearest that each of the `rows` has so far."""
        if not len(others):
            return
        for start in range(0, len(rows), _BLOCK):
            block = rows[start : start + _BLOCK]
            likeness = np.hstack([self._likeness[block], self._cosines(block, others)])
            nearest = np.hstack([self._nearest[block], np.tile(others, (len(block), 1))])
            costs = -likeness - 1e-14 * nearest  # too little to outweigh a difference between cosines
            best = np.argpartition(costs, range(_NEIGHBOURS), axis=1)[:, :_NEIGHBOURS]
            self._nearest[block] = np.take_along_axis(nearest, best, axis=1)
            self._likeness[block] = np.take_along_axis(likeness, best, axis=1)

    def _cosines(self, rows: np.ndarray | slice, others: np.ndarray) -> np.ndarray:
        """The sums of products of whole numbers are exact, so the page and the tables cannot disagree."""
        return (self._vectors[rows] @ self._vectors[others].T) / np.outer(self._lengths[rows], self._lengths[others])
