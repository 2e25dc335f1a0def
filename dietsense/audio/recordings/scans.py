"""What a model made of a recording, step by step, and where that is kept."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np

import dietsense
from dietsense.audio.decoding import open_audio, promised_seconds, stated_seconds, stream_audio
from dietsense.audio.recordings.loudness import Loudness
from dietsense.runtime import Runtime
from dietsense.storage.batch import FileBatch
from dietsense.storage.engines import Engines, stamp
from dietsense.storage.store import Arrays, Store

STEP_SECONDS = 0.5


@dataclass(frozen=True)
class Scan:
    """One row of `scores` per `step` seconds. The model says what its columns mean.

    `stated_seconds` is the length that the file's header gives. A scanner says in `engines` what ran its networks.
    """

    scores: np.ndarray
    loudness: Loudness
    seconds: float
    step: float
    stated_seconds: float = 0
    engines: Engines = field(default_factory=dict)


Scanner = Callable[[Path, Runtime], Scan]


def scan_store(fingerprint: str, runtime: Runtime) -> Store:
    """Return where the scans by the model with this `fingerprint` are kept, for the `runtime`'s precision."""
    settings = {"scanner": fingerprint, "precision": runtime.precision, "release": dietsense.__version__}
    return Store.cached("recordings", settings)


def fill(store: Store, scanner: Scanner, recordings: FileBatch, runtime: Runtime) -> FileBatch:
    """Run the `scanner` on the `runtime` for the `recordings` that the `store` lacks, and return the updated batch."""
    progress = None if runtime.scheduler else runtime.progress
    scan = partial(_stored, scanner, replace(runtime.for_worker(), progress=progress))
    return recordings.fill("Recordings", [store], scan, runtime)


def read_scan(store: Store, key: str) -> Scan:
    """Return the scan that the `store` keeps for the recording with the content hash `key`."""
    arrays = store.get(key)
    seconds, step, header_seconds = arrays["seconds"].tolist()
    loudness = Loudness(peaks=arrays["peaks"], rises=arrays["rises"], spectrum=arrays["spectrum"])
    return Scan(scores=arrays["scores"], loudness=loudness, seconds=seconds, step=step, stated_seconds=header_seconds)


def _stored(scanner: Scanner, runtime: Runtime, key: str, file: Path) -> list[Arrays]:
    scan = scanner(file, runtime)
    seconds = np.array([scan.seconds, scan.step, promised_seconds(file)])
    return [{"scores": scan.scores, "seconds": seconds, **scan.loudness.arrays(), **stamp(scan.engines)}]


def stretches(file: Path, rate: int, seconds: float, *, least: int = 1) -> Iterator[np.ndarray]:
    """Yield the recording in `file` as stretches of so many `seconds`, at `rate` hertz.

    The last has the rest, and at least `least` samples if there are so many.
    """
    return _cut(stream_audio(file, rate), round(seconds * rate), least)


def expected_stretches(file: Path, seconds: float) -> int:
    """Return how many stretches of so many `seconds` the header of `file` promises."""
    with open_audio(file) as container:
        return int(np.ceil(stated_seconds(container) / seconds))


def _cut(blocks: Iterable[np.ndarray], size: int, least: int) -> Iterator[np.ndarray]:
    rest = np.zeros(0, np.float32)
    for block in blocks:
        rest = np.concatenate([rest, block])
        while len(rest) >= size + least:
            yield rest[:size]
            rest = rest[size:]
    if len(rest):
        yield rest
