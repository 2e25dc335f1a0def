"""Encode a corpus into feature sets, one clip at a time, skipping what is already stored."""

import logging
import shutil
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from dietsense.audio.corpus.labels import CORPUS_TABLES
from dietsense.audio.decoding import AUDIO_SUFFIXES, load_clip, open_clip
from dietsense.audio.encoders.encoders import encode_all, lanes_for, with_weights
from dietsense.audio.encoders.settings import FeatureSettings
from dietsense.audio.features.features import INDEX, FeatureSet
from dietsense.errors import DamagedError, InputError
from dietsense.reports.results import Results
from dietsense.runtime import DEFAULT_RUNTIME, Runtime
from dietsense.storage.files import PathLike, as_paths, atomic, content_hash, existing, find_files, listing
from dietsense.storage.intake import Intake, take_in
from dietsense.storage.store import Arrays
from dietsense.tables.finding import find_tables
from dietsense.tables.reading import TABLE_SUFFIXES
from dietsense.tables.writing import Grid

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Extraction:
    """The sets that were written, how many clips went through a network, and the unreadable files."""

    sets: list[FeatureSet]
    encoded: int
    failed: dict[str, str]

    def results(self) -> Results:
        rows = [[str(each.folder), len(each.clips), self.encoded] for each in self.sets]
        tables = listing(Path(copy).name for copy in self.sets[0].table_copies)
        summary = Grid(["features", "clips", "encoded"], rows)
        metrics = {"sets": summary.records(), "encoded": self.encoded, "failed": self.failed}
        notes = [f"Labels: {tables}."] if tables else []
        return Results("Extraction", metrics, summary, notes=notes, failed=self.failed)


def extract(
    paths: PathLike | Iterable[PathLike],
    settings: FeatureSettings | Sequence[FeatureSettings] | None = None,
    *,
    out: PathLike = "features",
    labels: PathLike | None = None,
    runtime: Runtime = DEFAULT_RUNTIME,
) -> Extraction:
    """Write one feature set per setting into `out`. Settings that differ only in the layer share a pass."""
    wanted = [settings] if isinstance(settings, FeatureSettings) else settings or [FeatureSettings()]
    sources = [path.absolute() for path in as_paths(paths)]
    files = find_files(sources, AUDIO_SUFFIXES, "audio")
    labels = labels and existing(labels)
    pinned = [with_weights(each, runtime) for each in dict.fromkeys(wanted)]
    runtime.torch_device()
    sets = [_open_set(Path(out), each, files) for each in pinned]
    intake = _encode_clips(files, sets, runtime)
    for each in sets:
        each.clips, each.failed, each.complete = intake.keys, intake.failed, True
    tables = [Path(labels).absolute()] if labels else find_tables(sources, sets[0].clips, CORPUS_TABLES)
    for each in sets:
        if tables or not each.table_copies:
            each.sources = [str(path) for path in (tables if labels else sources)]
            each.table_copies = [_copy_table(table, each.folder) for table in tables]
        each.save()
    return Extraction(sets, intake.encoded, intake.failed)


def _encode_clips(files: dict[str, Path], sets: list[FeatureSet], runtime: Runtime) -> Intake:
    intake = take_in(files, open_clip, runtime)
    passes: defaultdict[FeatureSettings, list[FeatureSet]] = defaultdict(list)
    for each in sets:
        passes[replace(each.settings, layer=None)].append(each)
    for shared, own in passes.items():
        stage = f"Encoding with {' '.join(filter(None, (shared.net, shared.cmap)))}"
        layers, stores = [each.settings for each in own], [each.store for each in own]
        encode = partial(_encode_clip, layers, runtime.for_worker())
        intake = intake.fill(stage, stores, encode, runtime, lanes_for(layers, runtime))
    return intake


def _open_set(out: Path, settings: FeatureSettings, files: dict[str, Path]) -> FeatureSet:
    """A set to fill. A new one is marked as unfinished; an old one stays usable until the new list is saved."""
    fresh = FeatureSet(settings, folder=out / settings.name)
    try:
        earlier = FeatureSet.load(fresh.folder) if (fresh.folder / INDEX).is_file() else None
    except DamagedError:
        earlier = None
    if earlier is None:
        fresh.save()
    elif differing := settings.differences(earlier.settings):
        raise InputError(f"{fresh.folder} holds features made with other {', '.join(differing)}. Choose another --out.")
    elif gone := earlier.clips.keys() - files.keys():
        log.warning(
            "%s will list only the paths given now, without %d earlier clips such as %s. Their features are kept: "
            "extract them again to list them. Give each corpus a features folder of its own.",
            *(settings.name, len(gone), min(gone)),
        )
    elif any(Path(source).suffix.lower() in TABLE_SUFFIXES for source in earlier.sources):
        fresh.sources, fresh.table_copies = earlier.sources, earlier.table_copies  # what --labels gave
    return fresh


def _encode_clip(layers: list[FeatureSettings], runtime: Runtime, key: str, path: Path) -> list[Arrays]:
    rate = layers[0].sample_rate
    return [{"bag": bag} for bag in encode_all({rate: load_clip(path, rate)}, layers, runtime)]


def _copy_table(table: Path, folder: Path) -> str:
    name = f".labels/{content_hash(table)[:12]}/{table.name}"
    with atomic(folder / name) as scratch:
        shutil.copyfile(table, scratch)
    return name
