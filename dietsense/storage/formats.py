"""Stored JSON as typed records. Every version check and migration goes through `Format`."""

import codecs
import gc
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, Generic, TypeVar

import msgspec

from dietsense.errors import DamagedError, InputError
from dietsense.storage.files import write_json

Record = TypeVar("Record")

#: A file's JSON before it is checked. Only a migration handles it.
Raw = dict[str, Any]


@dataclass(frozen=True)
class _Head:
    format_version: Any = None
    kind: Any = None


@dataclass(frozen=True)
class Format(Generic[Record]):
    """One kind of stored file. `migrations[n]` turns version n into n + 1, in memory: no file is rewritten.

    `remedy` tells the user what to do about a damaged file, and `meanings` what a field should hold.
    One that `is_large` is decoded straight into its record, where a lost field with a default goes unnoticed.
    """

    kind: str
    record: type[Record]
    remedy: str
    migrations: Mapping[int, Callable[[Raw], Raw]] = field(default_factory=dict)
    meanings: Mapping[str, str] = field(default_factory=dict)
    is_large: bool = False

    @property
    def version(self) -> int:
        return len(self.migrations) + 1

    def plain(self, record: Record) -> Raw:
        """The record as the current version stores it."""
        values = {own.name: getattr(record, own.name) for own in fields(self.record)}  # type: ignore[arg-type]
        return {"format_version": self.version, "kind": self.kind, **msgspec.to_builtins(values)}

    def write(self, path: Path, record: Record, **remarks: object) -> None:
        """`remarks` are for people, and are never read back."""
        write_json(path, self.plain(record) | remarks)

    def read(self, path: Path) -> Record:
        if self.is_large and read_json(path, _Head, self.remedy) == _Head(self.version, self.kind):
            return read_json(path, self.record, self.remedy)
        stored = read_json(path, Raw, self.remedy)
        version = stored.get("format_version")
        if not isinstance(version, int) or version < 1:
            raise InputError(f"{path} was not written by dietsense: it has no `format_version`.")
        if stored.get("kind", self.kind) != self.kind:
            raise InputError(f"{path} is for {stored['kind']}, not for {self.kind}.")
        if version > self.version:
            raise InputError(
                f"{path} has format version {version}; this release reads up to {self.version}. Upgrade dietsense."
            )
        try:
            for step in range(version, self.version):
                stored = self.migrations[step](stored)
            record = msgspec.convert(stored, self.record)
        except msgspec.ValidationError as error:
            problem, _, place = str(error).partition(" - at `$.")
            name = place.removesuffix("`")
            problem = f"It must be {self.meanings[name]}" if name in self.meanings else problem
            raise self.damaged(path, f"`{name}` is wrong. {problem}" if name else problem) from error
        if absent := next(_absent(record, stored), None):
            raise self.damaged(path, f"`{absent.removeprefix('.')}` is missing")
        return record

    def damaged(self, path: Path, problem: str) -> DamagedError:
        return DamagedError(f"{path} is damaged: {problem.removesuffix('.')}. {self.remedy}")


def read_json(path: Path, shape: type[Record], remedy: str) -> Record:
    """Read JSON of a known shape. `remedy` tells the user what to do about a damaged file."""
    collecting = gc.isenabled()
    gc.disable()  # JSON has no cycles, and looking for them would take as long as decoding
    try:
        return msgspec.json.decode(path.read_bytes().removeprefix(codecs.BOM_UTF8), type=shape)
    except (msgspec.MsgspecError, UnicodeError) as error:
        raise DamagedError(f"{path} is damaged: {error}. {remedy}") from error
    except OSError as error:
        raise InputError(f"{path} cannot be read ({error.strerror}).") from error
    finally:
        if collecting:
            gc.enable()


def _absent(read: Any, stored: Any, place: str = "") -> Iterator[str]:
    """The fields that took a default. Every field is always written, so each of them was lost."""
    if isinstance(read, list):
        for index, (value, other) in enumerate(zip(read, stored, strict=True)):
            yield from _absent(value, other, f"{place}[{index}]")
    for name in getattr(read, "__dataclass_fields__", None) or getattr(read, "__struct_fields__", ()):
        if name in stored:
            yield from _absent(getattr(read, name), stored[name], f"{place}.{name}")
        else:
            yield f"{place}.{name}"
