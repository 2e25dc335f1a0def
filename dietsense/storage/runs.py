"""A run's folder: written whole or not at all, and never over anything but its own kind."""

import itertools
import os
import platform
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

import dietsense
from dietsense.errors import UsageError
from dietsense.storage.files import MANIFEST, PathLike, list_written, settings_hash, writing_in, written_files

_RECORDED_PACKAGES = ("torch", "numpy", "scikit-learn", "librosa", "matplotlib", "timm", "transformers", "av")


class _TakenError(UsageError):
    """Another command holds the folder."""


def provenance() -> dict[str, Any]:
    """When a run finished, and on which versions."""
    versions = {name: metadata.version(name) for name in _RECORDED_PACKAGES}
    return {
        "finished": datetime.now(UTC).isoformat(timespec="seconds"),
        "versions": {"dietsense": dietsense.__version__, "python": platform.python_version(), **versions},
    }


@contextmanager
def claimed(out: PathLike, force: bool = False) -> Iterator[Path]:
    """Check an output folder, and keep other commands from writing there until the block ends."""
    name = f"dietsense-{settings_hash(str(Path(out).resolve()))}.lock"
    try:
        lock = FileLock(Path(tempfile.gettempdir()) / name, is_singleton=True).acquire(timeout=0)
    except Timeout as error:
        raise _TakenError(f"Another command is writing {out}. Choose another --out.") from error
    with lock:
        yield check_out(out, force)


@contextmanager
def new_folder(stem: Path) -> Iterator[Path]:
    """Claim `stem`, or the first of `stem-2`, `stem-3` … that neither exists nor is claimed."""
    numbered = (stem.with_name(f"{stem.name}-{number}") for number in itertools.count(2))
    for folder in itertools.chain([stem], numbered):
        if folder.exists():
            continue
        with ExitStack() as claim:
            try:
                claim.enter_context(claimed(folder, force=True))
            except _TakenError:
                continue
            if not folder.exists():  # its holder may have finished just now
                yield folder
                return


def check_out(out: PathLike, force: bool) -> Path:
    """Refuse an output folder that cannot be written or, unless `force`, holds something. Call it before long work."""
    out = Path(out)
    nearest = next(path for path in (out, *out.absolute().parents) if path.exists())
    if not nearest.is_dir():
        raise UsageError(f"{nearest} is a file. --out takes a folder.")
    if not os.access(nearest, os.W_OK):
        raise UsageError(f"{nearest} is read-only. Choose another --out.")
    if out.is_dir() and not force and any(not path.name.startswith(".") for path in out.iterdir()):
        raise UsageError(f"{out} is not empty. Choose another --out, or pass --force to replace earlier results.")
    return out


@contextmanager
def run_folder(out: PathLike, force: bool = False) -> Iterator[Path]:
    """Yield a hidden folder to write in. Its files reach `out` only if the block succeeds.

    With `force`, they take the place of an earlier run's files. Other files in `out` stay.
    """
    with claimed(out, force), writing_in(Path(out)):
        out = Path(out).resolve()
        stage = (out if out.is_dir() else out.parent) / f".{settings_hash(str(out))}.partial"
        try:
            shutil.rmtree(stage, ignore_errors=True)  # what a killed run left
            stage.mkdir(parents=True)
            yield stage
            _publish(stage, check_out(out, force))
        finally:
            shutil.rmtree(stage, ignore_errors=True)


def _publish(stage: Path, out: Path) -> None:
    names = sorted(file.relative_to(stage).as_posix() for file in stage.rglob("*") if file.is_file())
    list_written(stage, names)
    if not out.exists():
        stage.rename(out)
        return
    earlier = written_files(out)
    if not earlier and any((out / name).is_file() for name in ("run.json", "model.json")):
        earlier = {out / name for name in names}  # a run that was copied without its hidden list
    if own := [name for name in names if (out / name).exists() and out / name not in earlier]:
        raise UsageError(f"{out / own[0]} is not an earlier result, so it is not replaced. Choose another --out.")
    if (out / "model.json").is_file() and "model.json" not in names:
        raise UsageError(f"{out} holds a model, which only a new model may replace. Choose another --out.")
    # Old files go first: a kill in this instant leaves a folder that is visibly incomplete, never a mix.
    for file in earlier:
        file.unlink(missing_ok=True)
    for name in (MANIFEST, *names):
        (out / name).parent.mkdir(parents=True, exist_ok=True)
        (stage / name).replace(out / name)
