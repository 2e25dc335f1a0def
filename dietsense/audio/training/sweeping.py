"""The paper's Table II for any corpus: networks × layers × colour maps, with Whisper beside them."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from dietsense.audio.corpus.labels import corpus_labels
from dietsense.audio.corpus.targets import read_targets, speaker_column
from dietsense.audio.decoding import AUDIO
from dietsense.audio.design import Design
from dietsense.audio.encoders.encoders import with_weights
from dietsense.audio.encoders.settings import LAYERS, PAPER_CMAPS, PAPER_NETS, WHISPER_NETS, FeatureSettings
from dietsense.audio.features.extraction import extract
from dietsense.audio.features.features import FeatureSet
from dietsense.audio.pooling import CODEBOOKS, Pooling, default_method
from dietsense.audio.training.comparison import SweepRow, compare
from dietsense.audio.training.experiment import check_size, prepare
from dietsense.audio.training.validation import caveats
from dietsense.errors import UsageError, WeightsError
from dietsense.reports.results import Results
from dietsense.runtime import DEFAULT_RUNTIME, Runtime
from dietsense.storage.discovery import find_files
from dietsense.storage.files import PathLike, as_paths

log = logging.getLogger(__name__)

DEFAULT_NETS = ("alexnet", "vgg16", "whisper-base")


@dataclass(frozen=True)
class Sweep:
    """The rows to compare. Anything left out takes its default.

    `nets` are the networks, `layers` those of the paper's networks, and `cmaps` the colour maps of the image networks.
    `words` are codebook sizes. Each of `fusions` joins feature set names with `+`. `precision` is every network's, with
    one exception: if the sweep has one of the paper's networks, `int8` applies to those alone.
    """

    nets: Sequence[str] = ()
    layers: Sequence[str] = ()
    cmaps: Sequence[str] = ()
    words: Sequence[int] = ()
    fusions: Sequence[str] = ()
    precision: str = "auto"

    def settings(self) -> list[FeatureSettings]:
        """Return the settings of every feature set in the sweep."""
        nets = self.nets or DEFAULT_NETS
        has_paper_net = any(net in PAPER_NETS for net in nets)
        if self.layers and not has_paper_net:
            raise UsageError("--layer applies only to vgg16 and alexnet.")
        if self.cmaps and set(nets) <= set(WHISPER_NETS):
            raise UsageError("--cmap does not apply to Whisper.")
        settings = []
        for net in dict.fromkeys(nets):
            cmaps: Sequence[str | None] = self.cmaps or PAPER_CMAPS
            layers: Sequence[str | None] = self.layers or LAYERS
            precision = self.precision
            if net in WHISPER_NETS:
                cmaps = [None]
            if net not in PAPER_NETS:
                layers = [None]
                if precision == "int8" and has_paper_net:  # it is meant for them
                    precision = "auto"
            settings += [FeatureSettings(net, layer, cmap, precision=precision) for cmap in cmaps for layer in layers]
        return settings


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
    grid = grid or Sweep()
    design = design or Design()
    sources = as_paths(paths)
    defaults = [default_method(options.is_whisper) for options in grid.settings()]
    sizes: list[int | None] = [*grid.words] or [design.pooling.words]
    for words in sizes:
        replace(design.pooling, words=words).resolve(defaults)  # refuses sizes that no row would use
    _combinations(grid.settings(), grid.fusions)  # refuses unknown names
    _check_labels([source.absolute() for source in sources], design)
    settings, notes = _available(grid, runtime)
    combinations = _combinations(settings, grid.fusions)
    extraction = extract(sources, settings, out=features, labels=design.labels, runtime=runtime)
    sets = {feature_set.name: feature_set for feature_set in extraction.sets}
    from dietsense.audio.training.folds import cross_validate

    rows = []
    for names in combinations:
        members = [sets[name] for name in names]
        has_codebook = any(
            (design.pooling.method or feature_set.default_pooling) in CODEBOOKS for feature_set in members
        )
        for words in sizes if has_codebook else [None]:
            pooling = replace(design.pooling, words=words) if has_codebook else Pooling(design.pooling.method)
            experiment = prepare(members, replace(design, pooling=pooling), needs_speakers=True)
            predictions, notices = cross_validate(experiment, runtime, keep=Path(features) / ".sweep")
            notes += caveats(experiment) + notices
            place = _heat_map_place(members, experiment.name, words if grid.words else None)
            rows.append(SweepRow(experiment, [predicted.final for predicted in predictions], place))
    record = {"sweep": asdict(grid), "rows": [row.experiment.describe() for row in rows]}
    return compare(rows, record, notes, extraction)


def _heat_map_place(members: list[FeatureSet], fused_name: str, words: int | None) -> tuple[str, str]:
    """The labels of a row's line and column in the heat map. `words` is given where sizes are compared."""
    if len(members) == 1:
        settings = members[0].settings
        line = " ".join(filter(None, (settings.net, settings.cmap)))
        column = settings.layer or "all"
    else:
        line = fused_name
        column = "all"
    if words is not None:
        line += f", {words} words"
    return line, column


def _check_labels(sources: list[Path], design: Design) -> None:
    """Find a fault in the labels now, not after hours of encoding."""
    files = find_files(sources, AUDIO).paths
    labels = corpus_labels(sources, files, design.labels)
    clips = [clip for clip in labels.clips if clip not in labels.test]
    check_size(clips)
    read_targets(labels, clips, design.targets, speaker_column(labels, design.group, required=True), design.task)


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


def _combinations(settings: list[FeatureSettings], fusions: Sequence[str]) -> list[list[str]]:
    names = list(dict.fromkeys(options.name for options in settings))
    fused = [[part.strip() for part in fusion.split("+")] for fusion in fusions]
    if unknown := [part for parts in fused for part in parts if part not in names]:
        raise UsageError(f"--fuse names '{unknown[0]}', which is not in this sweep: {', '.join(names)}.")
    return [[name] for name in names] + fused
