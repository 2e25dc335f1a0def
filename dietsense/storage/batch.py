"""From files to stored encodings. Each content is encoded once, and a bad file stops no other."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from dietsense.errors import BadFileError, DietsenseError
from dietsense.runtime import Runtime
from dietsense.storage.files import GONE, content_hash, file_state, unchanged
from dietsense.storage.store import Arrays, Store

_LARGE_BYTES = 20_000_000

#: From a file's key and path to an entry per store, or None where that has one. A bad file raises `BadFileError`.
Encode = Callable[[str, Path], Sequence[Arrays | None]]


@dataclass
class FileBatch:
    """By file name: `keys` has the content hash of each usable file, and `failed` the cause for each other.

    `encoded` counts the passes through a network so far.
    """

    paths: Mapping[str, Path]
    keys: dict[str, str]
    failed: dict[str, str] = field(default_factory=dict)
    encoded: int = 0

    def only(self, names: Iterable[str]) -> "FileBatch":
        return replace(self, keys={name: self.keys[name] for name in names})

    def failing(self, causes: Mapping[str, str]) -> "FileBatch":
        """Without the files that `causes` names."""
        keys = {name: key for name, key in self.keys.items() if name not in causes}
        return replace(self, keys=keys, failed={**self.failed, **causes})

    def fill(
        self, stage: str, stores: Sequence[Store], encode: Encode, runtime: Runtime, threads: int = 1
    ) -> "FileBatch":
        """Run `encode` on each content that one of `stores` lacks, or holds damaged."""
        copies: defaultdict[str, list[str]] = defaultdict(list)
        for name, key in self.keys.items():
            copies[key].append(name)
        checked = runtime.track("Checking what is stored", copies, len(copies))
        todo = [key for key in checked if not all(store.has(key) for store in stores)]
        items = [(key, [self.paths[name].absolute() for name in copies[key]]) for key in todo]
        outcomes = runtime.map(stage, partial(_attempt, encode, stores), items, threads=threads)
        causes, stored = dict[str, str](), []
        for key, own in zip(todo, outcomes, strict=True):
            causes.update(zip(copies[key], own, strict=False))
            stored += [key] * (len(own) < len(copies[key]))
        if runtime.scheduler:
            if unseen := [name for name, cause in causes.items() if cause == GONE and self.paths[name].exists()]:
                raise DietsenseError(f"{self.paths[unseen[0]]} is not at that path on a worker.")
            if not all(stores[0].path(key).exists() for key in stored):
                raise DietsenseError(f"The workers do not share {stores[0].folder} with this machine.")
        return replace(self.failing(causes), encoded=self.encoded + len(stored))


def hash_files(
    files: Mapping[str, Path], opener: Callable[[Path], AbstractContextManager[object]], runtime: Runtime
) -> FileBatch:
    """Hash the files. `opener` reads a header, which can rule a large file out before all of it is read."""
    keys, failed = {}, {}
    for name, path in runtime.track("Reading files", files.items(), len(files)):
        try:
            if file_state(path).size > _LARGE_BYTES:
                with opener(path):
                    pass
            keys[name] = content_hash(path)
        except BadFileError as error:
            failed[name] = str(error)
    return FileBatch(files, keys, failed)


def _attempt(encode: Encode, stores: Sequence[Store], item: tuple[str, list[Path]]) -> list[str]:
    """Encode the first of some identical files that can be read. Returns why each one before it could not."""
    (key, paths), causes = item, []
    for path in paths:
        try:
            with unchanged(path, key):
                entries = encode(key, path)
        except BadFileError as error:
            causes.append(str(error))
            continue
        for store, arrays in zip(stores, entries, strict=True):
            if arrays is not None:
                store.put(key, arrays)
        break
    return causes
