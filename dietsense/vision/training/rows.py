"""Tensors with a row per photo, on disk, so that training's memory does not grow with the data."""

import tempfile
import weakref
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from dietsense.runtime import Runtime
from dietsense.storage.cache import cache_folder, make_private
from dietsense.storage.files import writing_in
from dietsense.storage.store import Store
from dietsense.vision.masks.scenes import Regions
from dietsense.vision.methods.regions import read_scene
from dietsense.vision.methods.settings import DefaultSettings


class Rows:
    """A (photos, ...) tensor in half precision, in a file that vanishes with the object or the process.

    Rows are read, not mapped: mapped pages would count as the process's memory.
    """

    def __init__(self, parts: Iterable[Tensor]) -> None:
        folder = cache_folder()  # the system's temporary folder may be in memory
        with writing_in(folder):
            make_private(folder)
            self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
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


class StoredRegions:
    """The regions of many photos, from their stored bags. Their features stay on disk."""

    def __init__(
        self, keys: Sequence[str], stores: Sequence[Store], settings: DefaultSettings, runtime: Runtime
    ) -> None:
        self.settings = settings
        #: The number of the backbone's features.
        self.width: int = stores[0].get(keys[0])["bag"].shape[1]
        self.areas, self._borders = torch.empty(2, len(keys), settings.regions)

        def values() -> Iterator[Tensor]:
            for index, key in enumerate(runtime.track("Finding regions", keys, len(keys))):
                regions = read_scene([store.get(key) for store in stores], settings, runtime).regions
                self.areas[index] = regions.areas
                self._borders[index] = regions.borders
                # One more row holds the whole photo's meaning, and has no features.
                features = pad(regions.features, [0, 0, 0, 1])
                meanings = torch.cat([regions.meanings, regions.context])
                yield torch.cat([features, meanings], dim=1)[None]

        self._values = Rows(values())

    def __getitem__(self, photos: Tensor) -> Regions:
        features, meanings = self._values[photos].tensor_split([self.width], dim=2)
        return Regions(
            features=features[:, :-1],
            areas=self.areas[photos],
            borders=self._borders[photos],
            temperature=self.settings.spread,
            meanings=meanings[:, :-1],
            context=meanings[:, -1:],
        )
