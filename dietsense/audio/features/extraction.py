"""Encode a corpus into feature sets, one clip at a time, skipping what is already stored."""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from dietsense.audio.corpus.labels import CORPUS_TABLES
from dietsense.audio.decoding import AUDIO, AUDIO_SUFFIXES, load_clip, open_clip
from dietsense.audio.encoders.encoders import (
    LoadedEncoders,
    as_settings,
    encoding_threads,
    passes,
    prepare_networks,
    with_precision,
    with_weights,
)
from dietsense.audio.encoders.settings import FeatureSettings
from dietsense.audio.features.arrays import from_arrays, settings_of, store_arrays
from dietsense.audio.features.features import INDEX, FeatureSet
from dietsense.audio.features.peers import TableFeatures
from dietsense.errors import DamagedError, InputError, UsageError
from dietsense.networks.own import naming
from dietsense.reports.results import Results
from dietsense.runtime import DEFAULT_RUNTIME, Runtime
from dietsense.storage.batch import FileBatch, hash_files
from dietsense.storage.discovery import find_files, walk
from dietsense.storage.engines import merge_engines, stamp
from dietsense.storage.files import PathLike, as_paths, atomic, existing, listing
from dietsense.storage.store import Arrays
from dietsense.tables.finding import find_tables
from dietsense.tables.reading import TABLE_SUFFIXES
from dietsense.tables.writing import OutputTable


@dataclass(frozen=True)
class Extraction:
    """The sets that were written, how many clips went through a network, and the files that were not used."""

    sets: list[FeatureSet]
    encoded: int
    failed: dict[str, str]
    left_out: dict[str, str]

    def results(self) -> Results:
        """Return the summary that the command prints."""
        rows = [[str(feature_set.folder), len(feature_set.clips), self.encoded] for feature_set in self.sets]
        tables = listing(Path(copy).name for copy in self.sets[0].table_copies)
        summary = OutputTable(["features", "clips", "encoded"], rows)
        engines = merge_engines(feature_set.engines() for feature_set in self.sets)
        metrics = {"sets": summary.records(), "encoded": self.encoded, "failed": self.failed, "engines": engines}
        notes = [f"Labels: {tables}."] if tables else []
        return Results("Extraction", metrics, summary, notes=notes, left_out=self.left_out, failed=self.failed)


def extract(
    paths: PathLike | Iterable[PathLike],
    settings: object = None,
    *,
    out: PathLike = "features",
    labels: PathLike | None = None,
    runtime: Runtime = DEFAULT_RUNTIME,
) -> Extraction:
    """Encode the clips at `paths`, which are files or folders, and return the feature sets that were written.

    `settings` is a `FeatureSettings`, a network's name, an own encoder, or a mapping from clips to their ready arrays.
    The default is the paper's VGG16. Each of a list of them gets a set in a subfolder of `out`, and those that differ
    only in the layer share a pass. `labels` is a label table to use in place of the corpus's. The `runtime` says where
    the networks run, and where their weights are.
    """
    wanted, arrays, runtime = _wanted(settings, runtime)
    sources = [path.absolute() for path in as_paths(paths)]
    inputs = find_files(sources, AUDIO)
    labels = labels and existing(labels)
    _check_weights_apply(wanted, runtime)
    pinned = [options if options in arrays else with_weights(options, runtime) for options in wanted]
    runtime.devices()
    batch = hash_files(inputs.paths, open_clip, runtime).failing(inputs.failed)
    sets = [_open_set(options, Path(out, options.name), sources, batch, runtime) for options in pinned]
    left_out = dict(inputs.left_out)
    for feature_set in sets:
        if feature_set.settings in arrays:
            batch, unused = store_arrays(arrays[feature_set.settings], feature_set.store, batch)
            left_out |= unused
    batch = _encode_clips(batch, [feature_set for feature_set in sets if feature_set.settings not in arrays], runtime)
    tables = [Path(labels).absolute()] if labels else find_tables(sources, batch.keys, CORPUS_TABLES)
    for feature_set in sets:
        feature_set.clips = batch.keys
        feature_set.failed = batch.failed
        feature_set.complete = True
        feature_set.roots = [str(path) for path in sources]
        if tables or not feature_set.table_copies:
            feature_set.sources = [str(path) for path in (tables if labels else sources)]
            feature_set.table_copies = [_copy_table(table, feature_set.folder) for table in tables]
        feature_set.save()
    return Extraction(sets, batch.encoded, batch.failed, left_out)


def _wanted(
    given: object, runtime: Runtime
) -> tuple[list[FeatureSettings], dict[FeatureSettings, TableFeatures], Runtime]:
    """The settings of each set, the arrays of those that are ready, and a runtime that holds the own encoders."""
    encoders: list[object] = [given]
    if isinstance(given, Iterable) and not isinstance(given, str | Mapping) and not hasattr(given, "encode"):
        encoders = list(given)
    if given is None or not encoders:
        encoders = [FeatureSettings()]
    wanted: list[FeatureSettings] = []
    arrays = {}
    for encoder in encoders:
        if isinstance(encoder, Mapping):
            ready = from_arrays(encoder)
            settings = settings_of(ready)
            arrays[settings] = ready
        else:
            settings, runtime = as_settings(encoder, runtime)
        if settings.changes and settings.name in [earlier.name for earlier in wanted]:
            raise UsageError(f"Two feature sets would be called {settings.name}. Give each a `name`, or its own `out`.")
        wanted.append(settings)
    return list(dict.fromkeys(wanted)), arrays, runtime


def _check_weights_apply(wanted: list[FeatureSettings], runtime: Runtime) -> None:
    """A user who names weights must never get the published model's features in their place."""
    weights = runtime.weights and Path(runtime.weights)
    if weights and weights.is_file() and all(settings.family == "hf" for settings in wanted):
        raise UsageError(f"--weights {weights} does not apply to {wanted[0].net}. Name its folder: --net hf:FOLDER.")


def _encode_clips(batch: FileBatch, sets: list[FeatureSet], runtime: Runtime) -> FileBatch:
    stores = {feature_set.settings: feature_set.store for feature_set in sets}
    for layers in passes(list(stores)):
        stage = f"Encoding with {' '.join(filter(None, (layers[0].net, layers[0].cmap)))}"
        prepare_networks(layers, runtime)
        encode = partial(_encode_clip, layers, runtime.for_worker())
        threads = encoding_threads(layers, runtime, spare=1)  # bags are large, so one is often waiting for the disk
        batch = batch.fill(stage, [stores[settings] for settings in layers], encode, runtime, threads)
    return batch


def _open_set(
    settings: FeatureSettings, folder: Path, sources: list[Path], batch: FileBatch, runtime: Runtime
) -> FeatureSet:
    """A set to fill. A new one is marked as unfinished.

    An old one stays usable until the new list is saved, and goes on in the precision that it began with. Where the
    user's encoder or arrays have changed, all bags are made again, in a store of their own.
    """
    try:
        earlier = FeatureSet.load(folder) if (folder / INDEX).is_file() else None
    except DamagedError:
        earlier = None
    if earlier is None or not (earlier.clips or any(earlier.store.folder.glob("*.safetensors"))):
        fresh = FeatureSet(with_precision(settings, runtime), folder=folder)
        fresh.save()
        return fresh
    if settings.precision == "auto":
        settings = replace(settings, precision=earlier.settings.precision)
    fresh = FeatureSet(settings, folder=folder)
    if not settings.changes and (differing := fresh.settings.differences(earlier.settings)):
        stored = f" (they are in {earlier.settings.precision})" if "precision" in differing else ""
        raise InputError(
            f"{fresh.folder} holds features made with other {', '.join(differing)}{stored}. Choose another --out."
        )
    if lost := _lost_clips(earlier, sources, batch):
        raise UsageError(
            f"{fresh.folder} lists {len(lost)} clips that are not among these paths, such as {lost[0]}. "
            "Give all of a corpus's paths in one command, and each corpus a features folder of its own."
        )
    if any(Path(source).suffix.lower() in TABLE_SUFFIXES for source in earlier.sources):
        fresh.sources, fresh.table_copies = earlier.sources, earlier.table_copies  # what --labels gave
    return fresh


def _lost_clips(earlier: FeatureSet, sources: list[Path], batch: FileBatch) -> list[str]:
    """The clips that a new list would drop, though the user has not deleted or changed them."""
    kept = set(batch.keys.values())
    given = [source.resolve() for source in sources]
    dropped = [clip for clip, key in earlier.clips.items() if key not in kept]
    roots = [Path(root).resolve() for root in earlier.roots if Path(root).suffix.lower() not in TABLE_SUFFIXES]
    elsewhere = [root for root in roots if not any(map(root.is_relative_to, given))]
    if not dropped or (roots and not elsewhere):
        return []
    if len(dropped) == len(earlier.clips):  # another corpus, wherever the first one now is
        return dropped
    current_paths = {path.resolve() for path in batch.paths.values()}
    paths_elsewhere = (path for root in elsewhere for path in (walk(root, AUDIO_SUFFIXES) if root.is_dir() else [root]))
    names = {path.name for path in paths_elsewhere if path.exists() and path.resolve() not in current_paths}
    return [clip for clip in dropped if Path(clip).name in names]


def _encode_clip(layers: list[FeatureSettings], runtime: Runtime, key: str, path: Path) -> list[Arrays]:
    rate = layers[0].sample_rate
    samples = load_clip(path, rate)
    encoders = LoadedEncoders(layers, runtime)
    with naming(path):
        bags = encoders({rate: samples})
    beside = dict(stamp(encoders.engines[0]))
    if layers[0].changes:
        beside["seconds"] = np.array([len(samples) / rate])
    return [{"bag": bag, **beside} for bag in bags]


def _copy_table(table: Path, folder: Path) -> str:
    data = table.read_bytes()
    name = f".labels/{hashlib.sha256(data).hexdigest()[:12]}/{table.name}"
    with atomic(folder / name) as scratch:
        scratch.write_bytes(data)
    return name
