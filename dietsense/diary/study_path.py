"""Find a diary's study again. Results hold no absolute path, so only the user's own cache remembers one."""

import glob
import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from dietsense.diary.observations import Observations
from dietsense.errors import InputError
from dietsense.storage.files import PathLike, existing, settings_hash
from dietsense.storage.store import Store

_SAMPLE = 20


def remember_study(seen: Observations, study: Path) -> None:
    if _remembered(seen) != study.resolve():
        _store().put(_key(seen), {"path": np.frombuffer(os.fsencode(study.resolve()), np.uint8)})


def find_study(seen: Observations, diary: Path, given: PathLike | None = None) -> Path:
    """`given`, or a folder of the study's name near the diary, or else where the study was when it was observed."""
    names = [file.name for file in seen.files[:: max(1, len(seen.files) // _SAMPLE)]]
    for folder in [existing(given)] if given else _candidates(seen, diary):
        if any(os.path.exists(folder / name) for name in names):  # noqa: PTH110  (a closed folder is not the study)
            return folder.resolve()
    if given:
        raise InputError(
            f"{given} is not this diary's study: it has no {names[0]}. After renaming, run `dietsense diary` again."
        )
    raise InputError(f"The diary's study, '{seen.study}', is not where it was. Pass its folder as --study.")


def _candidates(seen: Observations, diary: Path) -> Iterator[Path]:
    yield diary.resolve().parent / seen.study
    yield from filter(None, [_remembered(seen)])
    yield from sorted(diary.resolve().parent.glob(f"*/{glob.escape(seen.study)}"))
    for folder in (*diary.resolve().parents, Path.cwd()):
        yield from (folder / seen.study, *[folder] * (folder.name == seen.study))


def _remembered(seen: Observations) -> Path | None:
    found = _store().find(_key(seen))
    return Path(os.fsdecode(found["path"].tobytes())) if found else None


def _store() -> Store:
    return Store.cached("studies", {})


def _key(seen: Observations) -> str:
    return settings_hash([seen.study, [file.name for file in seen.files]])
