"""The saved form of every model: `model.json` and `model.safetensors` in a folder. Nothing is pickled."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from dietsense.errors import InputError
from dietsense.storage.files import PathLike, read_json, settings_hash, write_json
from dietsense.storage.runs import provenance, run_folder
from dietsense.storage.store import read_arrays, write_arrays

FORMAT_VERSION = 1


class SavedModel(ABC):
    """A model that gives its state as JSON settings, with its `kind`, and as arrays."""

    @abstractmethod
    def _settings(self) -> dict[str, Any]: ...

    @abstractmethod
    def _arrays(self) -> dict[str, np.ndarray]: ...

    def fingerprint(self) -> str:
        """Equal for two models only if they predict the same."""
        return settings_hash([self._settings(), arrays_hash(self._arrays())])

    def save(self, out: PathLike, *, force: bool = False) -> None:
        with run_folder(out, force) as folder:
            self.write(folder)

    def write(self, folder: Path) -> None:
        write_arrays(folder / "model.safetensors", self._arrays())
        write_json(folder / "model.json", {"format_version": FORMAT_VERSION, **self._settings(), **provenance()})


@contextmanager
def read_model(path: PathLike, kind: str) -> Iterator[tuple[dict[str, Any], dict[str, np.ndarray]]]:
    """Yield a model's settings and arrays. A missing or misshapen entry in the block means damage."""
    folder = Path(path).parent if Path(path).is_file() else Path(path)
    if not (folder / "model.json").is_file():
        raise InputError(f"{path} is not a model. `dietsense {kind} train` makes one.")
    remedy = "Copy it again, or train it again."
    settings = read_json(folder / "model.json", remedy)
    check_version(settings, FORMAT_VERSION, folder)
    if settings.get("kind") != kind:
        raise InputError(f"{path} is a model for {settings.get('kind')}, not for {kind}.")
    arrays = read_arrays(folder / "model.safetensors")
    if arrays is None:
        raise InputError(f"{folder / 'model.safetensors'} is missing or damaged. {remedy}")
    try:
        yield settings, arrays
    except (KeyError, TypeError, RuntimeError) as error:
        raise InputError(f"The files in {folder} do not make a model. {remedy}") from error


def check_version(stored: Any, known: int, source: Path) -> None:
    """Refuse JSON that a later release, or another program, wrote."""
    version = stored.get("format_version") if isinstance(stored, dict) else None
    if not isinstance(version, int):
        raise InputError(f"{source} was not written by dietsense.")
    if version > known:
        raise InputError(f"{source} has format version {version}; this release reads up to {known}. Upgrade dietsense.")


def arrays_hash(arrays: Mapping[str, np.ndarray]) -> str:
    """A digest by which results are tied to the model that made them."""
    return settings_hash({name: hashlib.sha256(np.ascontiguousarray(a).data).hexdigest() for name, a in arrays.items()})
