"""A run's folder: written whole or not at all, and never over anything but its own kind."""

import itertools
import platform
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

import dietsense
from dietsense.errors import UsageError
from dietsense.files import MANIFEST, PathLike, settings_hash, written_files

_RECORDED_PACKAGES = ("torch", "numpy", "scikit-learn", "librosa", "matplotlib", "timm", "transformers", "av")


def provenance() -> dict[str, Any]:
    """When a run finished, and on which versions."""
    versions = {name: metadata.version(name) for name in _RECORDED_PACKAGES}
    return {
        "finished": datetime.now(UTC).isoformat(timespec="seconds"),
        "versions": {"dietsense": dietsense.__version__, "python": platform.python_version(), **versions},
    }


def unused_folder(stem: Path) -> Path:
    """`stem`, or the first of `stem-2`, `stem-3` … that does not exist."""
    numbered = (stem.with_name(f"{stem.name}-{number}") for number in itertools.count(2))
    return next(folder for folder in itertools.chain([stem], numbered) if not folder.exists())


def check_out(out: PathLike, force: bool) -> Path:
    """Refuse an output folder that holds something, unless `force`. Call it before long work."""
    out = Path(out)
    if out.exists() and not out.is_dir():
        raise UsageError(f"{out} is a file. --out takes a folder.")
    if out.is_dir() and not force and any(not path.name.startswith(".") for path in out.iterdir()):
        raise UsageError(f"{out} is not empty. Choose another --out, or pass --force to replace earlier results.")
    return out


@contextmanager
def run_folder(out: PathLike, force: bool = False) -> Iterator[Path]:
    """Yield a hidden folder to write in. Its files reach `out` only if the block succeeds.

    With `force`, they take the place of an earlier run's files. Other files in `out` stay.
    """
    out = check_out(out, force).resolve()
    stage = (out if out.is_dir() else out.parent) / f".{settings_hash(str(out))}.partial"
    stage.parent.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(Path(tempfile.gettempdir()) / f"dietsense{stage.name}.lock").acquire(timeout=0)
    except Timeout as error:
        raise UsageError(f"Another command is writing {out}. Choose another --out.") from error
    with lock:
        try:
            shutil.rmtree(stage, ignore_errors=True)  # what a killed run left
            stage.mkdir()
            yield stage
            _publish(stage, check_out(out, force))
        finally:
            shutil.rmtree(stage, ignore_errors=True)


def _publish(stage: Path, out: Path) -> None:
    names = sorted(file.relative_to(stage).as_posix() for file in stage.rglob("*") if file.is_file())
    (stage / MANIFEST).write_text("".join(f"{name}\n" for name in names), "utf-8")
    if not out.exists():
        stage.rename(out)
        return
    earlier = written_files(out)
    if own := [name for name in names if (out / name).exists() and out / name not in earlier and earlier]:
        raise UsageError(f"{out / own[0]} is not an earlier result, so it is not replaced. Choose another --out.")
    # Old files go first: a kill in this instant leaves a folder that is visibly incomplete, never a mix.
    for file in earlier:
        file.unlink(missing_ok=True)
    for name in (MANIFEST, *names):
        (out / name).parent.mkdir(parents=True, exist_ok=True)
        (stage / name).replace(out / name)
