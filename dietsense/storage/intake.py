"""From files to stored encodings. Each content is encoded once, and a bad file stops no other."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from dietsense.errors import BadFileError, DietsenseError
from dietsense.runtime import Runtime
from dietsense.storage.files import content_hash
from dietsense.storage.store import Arrays, Store

_LARGE_BYTES = 20_000_000

#: From a file's key and path to one entry per store. It raises `BadFileError` for a bad file.
Encode = Callable[[str, Path], Sequence[Arrays]]


@dataclass(frozen=True)
class Intake:
    """By file name: `keys` has the content hash of each usable file, and `failed` the cause for each other.

    `encoded` counts the passes through a network so far.
    """

    paths: Mapping[str, Path]
    keys: dict[str, str]
    failed: dict[str, str] = field(default_factory=dict)
    encoded: int = 0

    def only(self, names: Iterable[str]) -> "Intake":
        return replace(self, keys={name: self.keys[name] for name in names})

    def failing(self, causes: Mapping[str, str]) -> "Intake":
        """Without the files that `causes` names."""
        keys = {name: key for name, key in self.keys.items() if name not in causes}
        return replace(self, keys=keys, failed={**self.failed, **causes})

    def fill(self, stage: str, stores: Sequence[Store], encode: Encode, runtime: Runtime, lanes: int = 1) -> "Intake":
        """Run `encode` on each content that one of `stores` lacks, or holds damaged."""
        unique = {key: self.paths[name].absolute() for name, key in self.keys.items()}
        checked = runtime.track("Checking what is stored", unique.items(), len(unique))
        todo = [(key, path) for key, path in checked if not all(store.has(key) for store in stores)]
        causes = runtime.map(stage, partial(_attempt, encode, stores), todo, lanes=lanes)
        bad = {key: cause for (key, _), cause in zip(todo, causes, strict=True) if cause}
        if runtime.scheduler and any(key not in bad and not stores[0].path(key).exists() for key, _ in todo):
            raise DietsenseError(f"The workers do not share {stores[0].folder} with this machine.")
        rest = self.failing({name: bad[key] for name, key in self.keys.items() if key in bad})
        return replace(rest, encoded=self.encoded + len(todo) - len(bad))


def take_in(
    files: Mapping[str, Path], opener: Callable[[Path], AbstractContextManager[object]], runtime: Runtime
) -> Intake:
    """Hash the files. `opener` reads a header, which can rule a large file out before all of it is read."""
    keys, failed = {}, {}
    for name, path in runtime.track("Reading files", files.items(), len(files)):
        try:
            if path.is_file() and path.stat().st_size > _LARGE_BYTES:
                with opener(path):
                    pass
            keys[name] = content_hash(path)
        except BadFileError as error:
            failed[name] = str(error)
    return Intake(files, keys, failed)


def _attempt(encode: Encode, stores: Sequence[Store], item: tuple[str, Path]) -> str | None:
    key, path = item
    if not path.exists():
        raise DietsenseError(f"{path} has gone, or is not at that path on a worker.")
    try:
        entries = encode(key, path)
    except BadFileError as error:
        return str(error)
    for store, arrays in zip(stores, entries, strict=True):
        store.put(key, arrays)
    return None
