"""Named arrays on disk, keyed by a file's content, the encoder's settings and its weights.

An entry is written under a scratch name and renamed, and it carries a checksum. So several
processes can share a store without locks, and a damaged entry counts as missing.
"""

import zlib
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from dietsense.errors import DamagedError, DiskError, InputError
from dietsense.storage.cache import cache_folder, is_shared, make_private
from dietsense.storage.files import atomic, settings_hash, unreadable, writing_in

Arrays = Mapping[str, np.ndarray]


def _checksum(arrays: Arrays) -> np.ndarray:
    crc = 0
    for name, array in sorted(arrays.items()):
        crc = zlib.crc32(f"{name}{array.dtype}{array.shape}".encode(), crc)
        crc = zlib.crc32(array.reshape(-1).view(np.uint8).data, crc)
    return np.array([crc], dtype=np.int64)


def write_arrays(path: Path, arrays: Arrays, *, private: bool = False) -> None:
    """Write named `arrays` to `path` as safetensors with a checksum, whole or not at all.

    Only its user can read a `private` file.
    """
    tensors = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    with atomic(path) as scratch:
        scratch.touch(0o600 if private else 0o666)
        usual_mode = scratch.stat().st_mode
        try:
            safetensors.numpy.save_file({**tensors, "crc32": _checksum(tensors)}, scratch)  # `save` would copy twice
        except safetensors.SafetensorError as error:
            raise OSError(str(error).rpartition(": ")[2]) from error
        scratch.chmod(usual_mode)  # safetensors makes every file private


def read_arrays(path: Path) -> dict[str, np.ndarray] | None:
    """What `write_arrays` wrote to `path`, or None if the file is missing or damaged."""
    try:
        arrays = safetensors.numpy.load(path.read_bytes())
    except (FileNotFoundError, NotADirectoryError, safetensors.SafetensorError):
        return None
    except OSError as error:
        raise InputError(f"{path} {unreadable(error)}.") from error
    stated = arrays.pop("crc32", np.empty(0))
    return arrays if np.array_equal(stated, _checksum(arrays)) else None


@dataclass(frozen=True)
class Store:
    """What one encoder or one job made, by key: usually the content hash of the source file."""

    folder: Path
    private: bool = False

    @classmethod
    def cached(cls, kind: str, settings: Mapping[str, Any]) -> "Store":
        """The store of this `kind` in the user's cache for these `settings`, which must include the weights' hash."""
        return cls(cache_folder() / kind / settings_hash(settings), private=not is_shared())

    def path(self, key: str) -> Path:
        """The file of the entry with this `key`, whether or not it exists."""
        return self.folder / f"{key}.safetensors"

    def put(self, key: str, arrays: Arrays) -> None:
        """Store `arrays` as the entry with this `key`."""
        self.create()
        write_arrays(self.path(key), arrays, private=self.private)

    def remembered(self, key: str, compute: Callable[[], Arrays]) -> Arrays:
        """The entry with this `key`. If it is missing, `compute` makes it.

        Such an entry only saves time, so it is kept if there is room, and a full disk is no error.
        """
        arrays = self.find(key)
        if arrays is None:
            arrays = compute()
            with suppress(DiskError):
                self.put(key, arrays)
        return arrays

    def create(self) -> None:
        """Create a private store's folder, closed to others. That also closes one that an earlier release left open."""
        if self.private:
            with writing_in(self.folder):
                make_private(self.folder)
                with suppress(PermissionError):  # another user's folder, or a file system without modes
                    self.folder.chmod(0o700)

    def has(self, key: str) -> bool:
        """Whether the entry with this `key` is there and undamaged."""
        return self.find(key) is not None

    def empty(self) -> None:
        """Delete the entries. The folder stays, as another command may be writing there."""
        for path in self.folder.glob("*.safetensors"):
            path.unlink(missing_ok=True)

    def find(self, key: str) -> Arrays | None:
        """The entry with this `key`, or None if it is missing or damaged."""
        return read_arrays(self.path(key))

    def get(self, key: str) -> Arrays:
        """The entry with this `key`. Raises `DamagedError` if it is missing or damaged."""
        arrays = self.find(key)
        if arrays is None:
            raise DamagedError(
                f"{self.path(key)} is missing or damaged. Run the command that encoded it again: "
                "it redoes only what is needed."
            )
        return arrays
