"""Named arrays on disk, keyed by a file's content, the encoder's settings and its weights.

An entry is written under a scratch name and renamed, and it carries a checksum. So several
processes can share a store without locks, and a damaged entry counts as missing.
"""

import os
import shutil
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs
import safetensors
import safetensors.numpy

from dietsense.errors import DamagedError
from dietsense.storage.files import atomic, settings_hash

CACHE_KINDS = ("photos", "clips", "recordings", "checkpoints")

Arrays = Mapping[str, np.ndarray]


def _checksum(arrays: Arrays) -> np.ndarray:
    crc = 0
    for name, array in sorted(arrays.items()):
        crc = zlib.crc32(f"{name}{array.dtype}{array.shape}".encode(), crc)
        crc = zlib.crc32(array.reshape(-1).view(np.uint8).data, crc)
    return np.array([crc], dtype=np.int64)


def write_arrays(path: Path, arrays: Arrays) -> None:
    """Write named arrays as safetensors with a checksum, whole or not at all."""
    plain = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    with atomic(path) as scratch:
        scratch.touch()
        usual_mode = scratch.stat().st_mode
        try:
            safetensors.numpy.save_file({**plain, "crc32": _checksum(plain)}, scratch)  # `save` would copy twice
        except safetensors.SafetensorError as error:
            raise OSError(str(error).rpartition(": ")[2]) from error
        scratch.chmod(usual_mode)  # safetensors makes the file private, which would shut others out of a store


def read_arrays(path: Path) -> dict[str, np.ndarray] | None:
    """What `write_arrays` wrote, or None if the file is missing or damaged."""
    try:
        arrays = safetensors.numpy.load(path.read_bytes())
    except (FileNotFoundError, safetensors.SafetensorError):
        return None
    stated = arrays.pop("crc32", np.empty(0))
    return arrays if np.array_equal(stated, _checksum(arrays)) else None


@dataclass(frozen=True)
class Store:
    """What one encoder or one job made, by key: usually the content hash of the source file."""

    folder: Path

    @classmethod
    def cached(cls, kind: str, settings: Mapping[str, Any]) -> "Store":
        """The store in the user's cache for these settings, which must include the weights' hash."""
        return cls(cache_folder() / kind / settings_hash(settings))

    def path(self, key: str) -> Path:
        return self.folder / f"{key}.safetensors"

    def put(self, key: str, arrays: Arrays) -> None:
        write_arrays(self.path(key), arrays)

    def has(self, key: str) -> bool:
        return self.find(key) is not None

    def empty(self) -> None:
        """Delete the entries. The folder stays, as another command may be writing there."""
        for path in self.folder.glob("*.safetensors"):
            path.unlink(missing_ok=True)

    def find(self, key: str) -> Arrays | None:
        return read_arrays(self.path(key))

    def get(self, key: str) -> Arrays:
        if (arrays := self.find(key)) is None:
            raise DamagedError(
                f"{self.path(key)} is missing or damaged. Run the command that encoded it again: "
                "it redoes only what is needed."
            )
        return arrays


def cache_folder() -> Path:
    """Where encodings and checkpoints are kept: `DIETSENSE_CACHE` or the user's cache."""
    return Path(os.environ.get("DIETSENSE_CACHE") or platformdirs.user_cache_dir("dietsense")).absolute()


def cache_sizes() -> dict[str, int]:
    """Bytes in the cache, by kind."""
    return {
        kind: sum(file.stat().st_size for file in (cache_folder() / kind).rglob("*") if file.is_file())
        for kind in CACHE_KINDS
    }


def clear_cache() -> None:
    """Delete what dietsense put in the cache, and nothing else that the folder may hold."""
    for kind in CACHE_KINDS:
        for folder in (cache_folder() / kind).glob("[0-9a-f]" * 16):
            shutil.rmtree(folder)
