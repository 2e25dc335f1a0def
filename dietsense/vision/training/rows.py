"""Tensors with a row per photo, on disk, so that training's memory does not grow with the data."""

import tempfile
import weakref
from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor

from dietsense.storage.store import cache_folder


class Rows:
    """A (photos, ...) tensor in half precision, in a file that vanishes with the object or the process.

    Rows are read, not mapped: mapped pages would count as the process's memory.
    """

    def __init__(self, parts: Iterable[Tensor]) -> None:
        cache_folder().mkdir(parents=True, exist_ok=True)  # the system's temporary folder may be in memory
        self._file = tempfile.TemporaryFile(dir=cache_folder())  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        for part in parts:
            self._shape = part.shape[1:]
            self._file.write(part.half().contiguous().numpy().data)

    def __getitem__(self, photos: Tensor) -> Tensor:
        """The rows of some photos, in single precision."""
        rows = np.empty((len(photos), *self._shape), np.float16)
        for row, photo in zip(rows, photos.tolist(), strict=True):
            self._file.seek(photo * row.nbytes)
            self._file.readinto(row.data)
        return torch.from_numpy(rows).float()
