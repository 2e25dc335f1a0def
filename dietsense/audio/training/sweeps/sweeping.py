"""The paper's Table II for any corpus: networks × layers × colour maps × codebooks, with Whisper beside them."""

import logging
from collections.abc import Iterable
from dataclasses import asdict, replace
from pathlib import Path

from dietsense.audio.corpus.labels import corpus_labels
from dietsense.audio.corpus.targets import read_targets, speaker_column
from dietsense.audio.decoding import AUDIO
from dietsense.audio.design import Design
from dietsense.audio.encoders.encoders import as_settings, weights_of, with_weights
from dietsense.audio.encoders.settings import FeatureSettings
from dietsense.audio.features.extraction import extract
from dietsense.audio.features.features import FeatureSet
from dietsense.audio.pooling import Pooling, default_method
from dietsense.audio.training.experiment import Experiment, check_size, prepare
from dietsense.audio.training.sweeps.grid import DEFAULT_NETS, Sweep
from dietsense.audio.training.validation import caveats
from dietsense.errors import InputError, UsageError, WeightsError
from dietsense.reports.results import Results
from dietsense.runtime import DEFAULT_RUNTIME, Runtime
from dietsense.storage.discovery import find_files
from dietsense.storage.files import PathLike, as_paths

log = logging.getLogger(__name__)


def sweep(
    paths: PathLike | Iterable[PathLike],
    grid: Sweep | None = None,
    design: Design | None = None,
    *,
    features: PathLike = "features",
    runtime: Runtime = DEFAULT_RUNTIME,
) -> Results:
    """Encode the corpus at `paths`, score every row of the `grid` by leaving one speaker out, and return the results.

    `design` says what to learn. Features and finished folds are kept in the folder `features`, and are not made again.
    The `runtime` says where the work runs.
    """
    grid, runtime = _by_name(grid or Sweep(), runtime)
    design = design or Design()
    sources = as_paths(paths)
    poolings = grid.poolings(design.pooling)
    defaults = [default_method(options.follows_position) for options in grid.settings()]
    poolings[0].resolve(defaults)  # refuses sizes that no row would use
    combinations = grid.combinations()
    _check_labels([source.absolute() for source in sources], design, grid.test)
    lone_file = _lone_file(grid, runtime)
    if lone_file:
        runtime = replace(runtime, weights=lone_file.parent)
    settings, notes = _available(grid, runtime)
    if lone_file and lone_file not in {
        weights_of(options, runtime).path for options in settings if not options.changes
    }:
        raise UsageError(f"--weights {lone_file} can serve only one network. Name it after that one: alexnet.pth, say.")
    extraction = extract(sources, settings, out=features, labels=design.labels, runtime=runtime)
    sets = {feature_set.name: feature_set for feature_set in extraction.sets}
    from dietsense.audio.training.fusion import validate
    from dietsense.audio.training.sweeps.comparison import compare
    from dietsense.audio.training.sweeps.held_back import confirm, with_test_clips
    from dietsense.audio.training.sweeps.rows import SweepRow

    keep = Path(features) / ".sweep"
    rows = []
    for names in combinations:
        if not sets.keys() >= set(names):
            continue
        experiments = _experiments([sets[name] for name in names], design, poolings)
        if grid.test:
            with_test_clips(experiments[0])  # refuses a faulty test partition before the folds
        fusion = grid.fusion if grid.fusion and len(names) > 1 else "features"
        validations = validate(experiments, fusion, runtime, keep)
        for experiment, (predictions, notices) in zip(experiments, validations, strict=True):
            notes += caveats(experiment) + notices
            rows.append(SweepRow(experiment, fusion, predictions))
    confirmations = confirm(rows, runtime, keep) if grid.test else []
    record = {"sweep": asdict(grid), "rows": [row.experiment.describe() | {"fusion": row.fusion} for row in rows]}
    return compare(rows, confirmations, record, notes, extraction)


def _by_name(grid: Sweep, runtime: Runtime) -> tuple[Sweep, Runtime]:
    """The grid with names in place of own encoders, and a runtime that finds those."""
    names = []
    for net in grid.nets:
        settings, runtime = as_settings(net, runtime)
        names.append(settings.net)
    return replace(grid, nets=names), runtime


def _experiments(members: list[FeatureSet], design: Design, poolings: list[Pooling]) -> list[Experiment]:
    """An experiment for each of the `poolings`, or only one if no member has a codebook."""
    method = design.pooling.method
    experiment = prepare(members, replace(design, pooling=Pooling(method)), needs_speakers=True)
    if any(pooling.has_codebook for pooling in experiment.poolings):
        return [experiment.pooled_by(pooling) for pooling in poolings]
    return [experiment]


def _check_labels(sources: list[Path], design: Design, needs_test: bool) -> None:
    """Find a fault in the labels now, not after hours of encoding."""
    files = find_files(sources, AUDIO).paths
    labels = corpus_labels(sources, files, design.labels)
    clips = [clip for clip in labels.clips if clip not in labels.test]
    check_size(clips)
    read_targets(labels, clips, design.targets, speaker_column(labels, design.group, required=True), design.task)
    if needs_test and not labels.test:
        raise InputError("--test needs a test partition, and this corpus has none. Use train and test folders.")


def _lone_file(grid: Sweep, runtime: Runtime) -> Path | None:
    """The file of weights, if several networks would each take it for theirs. In its folder, its name or hash tells."""
    nets = {options.net for options in grid.settings()}
    if len(nets) > 1 and runtime.weights and Path(runtime.weights).is_file():
        return Path(runtime.weights)
    return None


def _available(grid: Sweep, runtime: Runtime) -> tuple[list[FeatureSettings], list[str]]:
    """A default network without weights is left out with a note. One that was asked for is an error."""
    settings = []
    missing: dict[str, str] = {}
    for wanted in grid.settings():
        if wanted.net in missing:
            continue
        try:
            settings.append(with_weights(wanted, runtime))
        except WeightsError as error:
            missing[wanted.net] = (
                f"No rows for {wanted.net}, as its weights could not be had. --weights FILE gives them."
            )
            if grid.nets or len(missing) == len(DEFAULT_NETS):
                raise
            log.warning("%s", error)
    return settings, list(missing.values())
