"""Finding, naming, hashing and safely writing files."""

import hashlib
import json
import os
import re
import unicodedata
import uuid
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from dietsense.errors import KEPT, BadFileError, DietsenseError, DiskError, InputError

PathLike = str | os.PathLike[str]

#: Lists the files that dietsense wrote in a folder, so that results are never taken for input.
MANIFEST = ".dietsense"


def as_paths(paths: PathLike | Iterable[PathLike]) -> list[Path]:
    """One path or several, as a list."""
    return [Path(paths)] if isinstance(paths, str | os.PathLike) else [Path(path) for path in paths]


def existing(path: PathLike) -> Path:
    """The path, if there is something at it."""
    if not Path(path).exists():
        raise InputError(f"{path} does not exist.")
    return Path(path)


def written_files(folder: Path) -> set[Path]:
    """The files that an earlier run left in `folder`."""
    if not (folder / MANIFEST).is_file():
        return set()
    names = (folder / MANIFEST).read_text("utf-8").splitlines()
    return {folder / name for name in names if name and ".." not in Path(name).parts and not Path(name).anchor}


def list_written(folder: Path, names: Iterable[str]) -> None:
    """Record that dietsense wrote these files in `folder`."""
    (folder / MANIFEST).write_text("".join(f"{name}\n" for name in names), "utf-8")


def walk(root: Path, suffixes: Collection[str]) -> list[Path]:
    """Files below `root` with one of `suffixes`, sorted, without hidden files and dietsense's results."""
    found: list[Path] = []
    results: set[Path] = set()
    ancestry: dict[Path, set[Path]] = {}
    for parent, folders, names in os.walk(root, followlinks=True):
        here = Path(parent)
        ancestry[here] = ancestry.get(here.parent, set()) | {here.resolve()}
        results |= written_files(here)
        folders[:] = [
            name
            for name in folders
            if not name.startswith((".", "__MACOSX")) and (here / name).resolve() not in ancestry[here]
        ]
        files = (here / name for name in names if not name.startswith((".", "~$")))
        found += [file for file in files if file.suffix.lower() in suffixes and file not in results]
    return sorted(found)


def find_files(paths: PathLike | Iterable[PathLike], suffixes: Collection[str], kind: str) -> dict[str, Path]:
    """Map a unique name (the path below the inputs' common folder) to each file in or at `paths`."""
    roots = [Path(os.path.normpath(path.absolute())) for path in as_paths(paths)]
    files: list[Path] = []
    for root in roots:
        files += walk(root, suffixes) if existing(root).is_dir() else [root]
    if not files:
        raise InputError(f"No {kind} in {listing(roots)}. Looked for {', '.join(sorted(suffixes))}.")
    base = os.path.commonpath([root if root.is_dir() else root.parent for root in roots])
    return {relative_name(file, Path(base)): file for file in sorted(set(files))}


def relative_name(file: Path, base: Path) -> str:
    """A file's name below `base`, spelled the same on every system."""
    return unicodedata.normalize("NFC", os.fsencode(file.relative_to(base).as_posix()).decode(errors="replace"))


def content_hash(path: Path) -> str:
    """SHA-256 of a file's bytes."""
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise BadFileError(f"cannot be read ({error.strerror})") from error


def settings_hash(settings: Any) -> str:
    """A short, stable digest of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).hexdigest()[:16]


@contextmanager
def writing_in(folder: Path) -> Iterator[None]:
    """Turn the system's refusal to write into an error that names the folder."""
    try:
        yield
    except DietsenseError:
        raise
    except OSError as error:
        raise DiskError(f"Cannot write in {folder}: {error.strerror or error}. {KEPT}") from error


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` once it is whole and on disk."""
    scratch = path.with_name(f".{uuid.uuid4().hex}.partial")
    with writing_in(path.parent):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield scratch
            with scratch.open("r+b") as file:
                os.fsync(file.fileno())
            scratch.replace(path)
        finally:
            scratch.unlink(missing_ok=True)


def write_json(path: Path, value: Any) -> None:
    """Write strict JSON, whole or not at all."""
    with atomic(path) as scratch:
        scratch.write_text(json.dumps(value, indent=1, allow_nan=False, default=os.fspath) + "\n", "utf-8")


def safe_stems(names: Sequence[str]) -> dict[str, str]:
    """A distinct, harmless file stem for each name, even where the file system ignores case."""
    stems: dict[str, str] = {}
    taken: set[str] = set()
    for name in names:
        stem = re.sub(r"[^\w.-]+", "_", re.sub(r"\.\w{2,4}$", "", name)).strip(".-")[-60:] or "_"
        if stem.casefold() in taken:
            stem += "-" + settings_hash(name)[:8]
        taken.add(stem.casefold())
        stems[name] = stem
    return stems


def listing(items: Iterable[object], most: int = 8) -> str:
    """Name the first few items and count the rest."""
    names = [str(item) for item in items]
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")
