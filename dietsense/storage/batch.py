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
    """Files by name: `keys` has the content hash of each usable one, and `failed` says why the others are not.

    `encoded` counts the passes through a network so far.
    """

    paths: Mapping[str, Path]
    keys: dict[str, str]
    failed: dict[str, str] = field(default_factory=dict)
    encoded: int = 0

    def only(self, names: Iterable[str]) -> "FileBatch":
        """Return the batch with only the usable files of these `names`."""
        return replace(self, keys={name: self.keys[name] for name in names})

    def failing(self, causes: Mapping[str, str]) -> "FileBatch":
        """Return the batch with more failures. `causes` says, by name, why each file cannot be used."""
        keys = {name: key for name, key in self.keys.items() if name not in causes}
        return replace(self, keys=keys, failed={**self.failed, **causes})

    def fill(
        self, stage: str, stores: Sequence[Store], encode: Encode, runtime: Runtime, threads: int = 1
    ) -> "FileBatch":
        """Run `encode` on each content that one of the `stores` lacks or holds damaged, and store its entries.

        The work runs on the `runtime`'s scheduler or on up to `threads` threads, and is reported as `stage`. Returns
        the batch with the new failures and the new count.
        """
        copies: defaultdict[str, list[str]] = defaultdict(list)
        for name, key in self.keys.items():
            copies[key].append(name)
        checked = runtime.track("Checking what is stored", copies, len(copies))
        missing = [key for key in checked if not all(store.has(key) for store in stores)]
        contents = [(key, [self.paths[name].absolute() for name in copies[key]]) for key in missing]
        outcomes = runtime.map(stage, partial(_attempt, encode, stores), contents, threads=threads)
        causes: dict[str, str] = {}
        stored = []
        for key, failures in zip(missing, outcomes, strict=True):
            causes.update(zip(copies[key], failures, strict=False))
            if len(failures) < len(copies[key]):
                stored.append(key)
        if runtime.scheduler:
            self._check_workers(causes, stored, stores[0])
        return replace(self.failing(causes), encoded=self.encoded + len(stored))

    def _check_workers(self, causes: Mapping[str, str], stored: Iterable[str], store: Store) -> None:
        """The workers must see this machine's files, and this machine what they stored."""
        for name, cause in causes.items():
            if cause == GONE and self.paths[name].exists():
                raise DietsenseError(f"{self.paths[name]} is not at that path on a worker.")
        if not all(store.path(key).exists() for key in stored):
            raise DietsenseError(f"The workers do not share {store.folder} with this machine.")


def hash_files(
    files: Mapping[str, Path], opener: Callable[[Path], AbstractContextManager[object]], runtime: Runtime
) -> FileBatch:
    """Hash the `files`, which are paths by name, and return them as a batch. The `runtime` reports progress.

    `opener` reads a header, which can rule a large file out before all of it is read.
    """
    keys = {}
    failed = {}
    for name, path in runtime.track("Reading files", files.items(), len(files)):
        try:
            if file_state(path).size > _LARGE_BYTES:
                with opener(path):
                    pass
            keys[name] = content_hash(path)
        except BadFileError as error:
            failed[name] = str(error)
    return FileBatch(files, keys, failed)


def _attempt(encode: Encode, stores: Sequence[Store], content: tuple[str, list[Path]]) -> list[str]:
    """Encode the first of some identical files that can be read. Returns why each one before it could not."""
    key, paths = content
    causes = []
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
