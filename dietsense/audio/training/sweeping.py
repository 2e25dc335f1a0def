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
    """The rows to compare. Each of `fusions` joins feature set names with `+`."""

    nets: Sequence[str] = ()
    layers: Sequence[str] = ()
    cmaps: Sequence[str] = ()
    words: Sequence[int] = ()
    fusions: Sequence[str] = ()
    precision: str = "auto"

    def settings(self) -> list[FeatureSettings]:
        nets = self.nets or DEFAULT_NETS
        if self.layers and not set(nets) & set(PAPER_NETS):
            raise UsageError("--layer applies only to vgg16 and alexnet.")
        # Beside the paper's networks, int8 is meant for them.
        quantised = PAPER_NETS if set(nets) & set(PAPER_NETS) else nets
        if self.cmaps and set(nets) <= set(WHISPER_NETS):
            raise UsageError("--cmap does not apply to Whisper.")
        return [
            FeatureSettings(
                net,
                layer,
                cmap,
                precision="auto" if self.precision == "int8" and net not in quantised else self.precision,
            )
            for net in dict.fromkeys(nets)
            for cmap in ([None] if net in WHISPER_NETS else self.cmaps or PAPER_CMAPS)
            for layer in ((self.layers or LAYERS) if net in PAPER_NETS else [None])
        ]


def sweep(
    paths: PathLike | Iterable[PathLike],
    grid: Sweep | None = None,
    design: Design | None = None,
    *,
    features: PathLike = "features",
    runtime: Runtime = DEFAULT_RUNTIME,
) -> Results:
    """Extract into `features` and score every row by LOSO. Finished clips and folds are not done again."""
    grid, design, sources = grid or Sweep(), design or Design(), as_paths(paths)
    defaults = [default_method(each.is_whisper) for each in grid.settings()]
    sizes: list[int | None] = [*grid.words] or [design.pooling.words]
    for words in sizes:
        replace(design.pooling, words=words).resolve(defaults)  # refuses sizes that no row would use
    _combinations(grid.settings(), grid.fusions)  # refuses unknown names
    _check_labels([source.absolute() for source in sources], design)
    settings, notes = _available(grid, runtime)
    combinations = _combinations(settings, grid.fusions)
    extraction = extract(sources, settings, out=features, labels=design.labels, runtime=runtime)
    sets = {each.name: each for each in extraction.sets}
    from dietsense.audio.training.folds import cross_validate

    rows = []
    for names in combinations:
        members = [sets[name] for name in names]
        has_codebook = any((design.pooling.method or each.default_pooling) in CODEBOOKS for each in members)
        for words in sizes if has_codebook else [None]:
            pooling = replace(design.pooling, words=words) if has_codebook else Pooling(design.pooling.method)
            experiment = prepare(members, replace(design, pooling=pooling), needs_speakers=True)
            predictions, notices = cross_validate(experiment, runtime, keep=Path(features) / ".sweep")
            notes += caveats(experiment) + notices
            first = members[0].settings
            label = " ".join(filter(None, (first.net, first.cmap))) if len(names) == 1 else experiment.name
            label += f", {words} words" if grid.words and has_codebook else ""
            layer = first.layer if len(names) == 1 else None
            rows.append(SweepRow(experiment, [each.final for each in predictions], (label, layer or "all")))
    record = {"sweep": asdict(grid), "rows": [row.experiment.describe() for row in rows]}
    return compare(rows, record, notes, extraction)


def _check_labels(sources: list[Path], design: Design) -> None:
    """Find a fault in the labels now, not after hours of encoding."""
    files = find_files(sources, AUDIO).paths
    labels = corpus_labels(sources, files, design.labels)
    clips = [clip for clip in labels.clips if clip not in labels.test]
    check_size(clips)
    read_targets(labels, clips, design.targets, speaker_column(labels, design.group, required=True), design.task)


def _available(grid: Sweep, runtime: Runtime) -> tuple[list[FeatureSettings], list[str]]:
    """A default network without weights is left out with a note. One that was asked for is an error."""
    settings, missing = [], {}
    for each in grid.settings():
        try:
            settings += [] if each.net in missing else [with_weights(each, runtime)]
        except WeightsError as error:
            missing[each.net] = f"No rows for {each.net}, as its weights could not be had. --weights FILE gives them."
            if grid.nets or len(missing) == len(DEFAULT_NETS):
                raise
            log.warning("%s", error)
    return settings, list(missing.values())


def _combinations(settings: list[FeatureSettings], fusions: Sequence[str]) -> list[list[str]]:
    names = list(dict.fromkeys(each.name for each in settings))
    fused = [[part.strip() for part in fusion.split("+")] for fusion in fusions]
    if unknown := [part for parts in fused for part in parts if part not in names]:
        raise UsageError(f"--fuse names '{unknown[0]}', which is not in this sweep: {', '.join(names)}.")
    return [[name] for name in names] + fused
