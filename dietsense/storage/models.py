"""The saved form of every model: `model.json` and `model.safetensors` in a folder. Nothing is pickled."""

import hashlib
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from dietsense.errors import DamagedError, InputError
from dietsense.storage.files import PathLike, settings_hash
from dietsense.storage.formats import Format
from dietsense.storage.runs import provenance, run_folder
from dietsense.storage.store import Arrays, read_arrays, write_arrays

REMEDY = "Copy it again, or train it again."


@dataclass(frozen=True, kw_only=True)
class SavedModel(ABC):
    """A model is the fields of its format's record, and `arrays`. Loading one imports no network."""

    FORMAT: ClassVar[Format[Any]]
    #: The command that makes one, unless that is its kind's `train`.
    MAKER: ClassVar[str | None] = None

    arrays: Arrays = field(repr=False)

    @abstractmethod
    def _misfit(self) -> str | None:
        """The field of the record that the arrays do not fit, if there is one."""

    def fingerprint(self) -> str:
        """A digest that is equal for two models only if they predict the same."""
        return settings_hash([self.FORMAT.plain(self), arrays_hash(self.arrays)])

    def save(self, out: PathLike, *, force: bool = False) -> None:
        """Save the model in the folder `out`, whole or not at all. With `force`, it replaces an earlier result."""
        with run_folder(out, force) as folder:
            self.write(folder)

    def write(self, folder: Path) -> None:
        """Write the model's two files in a `folder` that the caller has claimed."""
        write_arrays(folder / "model.safetensors", self.arrays)
        self.FORMAT.write(folder / "model.json", self, **provenance())

    @classmethod
    def _read(cls, path: PathLike) -> Self:
        folder = Path(path).parent if Path(path).is_file() else Path(path)
        if not (folder / "model.json").is_file():
            maker = cls.MAKER or f"{cls.FORMAT.kind} train"
            raise InputError(f"{path} is not a model. `dietsense {maker}` makes one.")
        record = cls.FORMAT.read(folder / "model.json")
        arrays = read_arrays(folder / "model.safetensors")
        if arrays is None:
            raise DamagedError(f"{folder / 'model.safetensors'} is missing or damaged. {REMEDY}")
        model = cls(**vars(record), arrays=arrays)
        if name := model._misfit():
            raise cls.FORMAT.damaged(folder / "model.json", f"`{name}` does not fit model.safetensors")
        return model


def arrays_hash(arrays: Arrays) -> str:
    """A digest of a model's `arrays`, by which results are tied to the model that made them."""
    digests = {name: hashlib.sha256(np.ascontiguousarray(array).data).hexdigest() for name, array in arrays.items()}
    return settings_hash(digests)
