"""The paper's Table II for any corpus: networks × layers × colour maps, with Whisper beside them."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

import dietsense
from dietsense.audio.corpus import find_tables, read_labels
from dietsense.audio.decoding import AUDIO_SUFFIXES
from dietsense.audio.encoders import with_weights
from dietsense.audio.experiment import Design, Experiment, prepare
from dietsense.audio.extraction import extract
from dietsense.audio.folds import cross_validate
from dietsense.audio.pooling import CODEBOOKS, Pooling
from dietsense.audio.settings import LAYERS, PAPER_NETS, WHISPER_NETS, FeatureSettings
from dietsense.audio.targets import Target, read_targets, speaker_column
from dietsense.audio.validation import caveats
from dietsense.errors import UsageError, WeightsError
from dietsense.evaluation.figures import heat_table
from dietsense.evaluation.intervals import bootstrap
from dietsense.evaluation.report import Picture, Section, shown
from dietsense.evaluation.results import Results
from dietsense.files import PathLike, as_paths, find_files, safe_stems, settings_hash
from dietsense.runtime import DEFAULT_RUNTIME, Runtime
from dietsense.store import read_arrays, write_arrays
from dietsense.tables import Grid, read_table

DEFAULT_NETS = ("alexnet", "vgg16", "whisper-base")
OPTIMISM_NOTE = (
    "The best of many rows is optimistic: it was picked on the clips that score it. "
    "A row whose difference from the best has an interval that includes 0 is not shown to be worse."
)


@dataclass(frozen=True)
class Sweep:
    """The rows to compare. Each of `fusions` joins feature set names with `+`."""

    nets: Sequence[str] = ()
    layers: Sequence[str] = ()
    cmaps: Sequence[str] = ()
    words: Sequence[int] = ()
    fusions: Sequence[str] = ()
    precision: str = "fp32"

    def settings(self) -> list[FeatureSettings]:
        nets = self.nets or DEFAULT_NETS
        if (self.layers or self.precision != "fp32") and not set(nets) & set(PAPER_NETS):
            raise UsageError("--layer and --precision apply only to vgg16 and alexnet.")
        if self.cmaps and set(nets) <= set(WHISPER_NETS):
            raise UsageError("--cmap does not apply to Whisper.")
        return [
            FeatureSettings(net, layer, cmap, precision=self.precision if layer else "fp32")
            for net in dict.fromkeys(nets)
            for cmap in ([None] if net in WHISPER_NETS else self.cmaps or ("viridis", "magma"))
            for layer in ((self.layers or LAYERS) if net in PAPER_NETS else [None])
        ]


@dataclass(frozen=True)
class _Row:
    experiment: Experiment
    predictions: list[np.ndarray]
    place: tuple[str, str]  # in the heat map


def sweep(
    paths: PathLike | Iterable[PathLike],
    grid: Sweep | None = None,
    design: Design | None = None,
    *,
    features: PathLike = "features",
    runtime: Runtime = DEFAULT_RUNTIME,
) -> Results:
    """Extract into `features` and score every row by LOSO. Finished clips and rows are not done again."""
    grid, design, sources = grid or Sweep(), design or Design(), as_paths(paths)
    _check_labels([source.absolute() for source in sources], design)
    settings, notes = _available(grid, runtime)
    combinations = _combinations(settings, grid.fusions)
    extraction = extract(sources, settings, out=features, runtime=runtime)
    sets = {each.name: each for each in extraction.sets}
    rows = []
    for names in combinations:
        members = [sets[name] for name in names]
        has_codebook = any((design.pooling.method or each.default_pooling) in CODEBOOKS for each in members)
        for words in grid.words if grid.words and has_codebook else [design.pooling.words]:
            pooling = replace(design.pooling, words=words) if has_codebook else Pooling(design.pooling.method)
            experiment = prepare(members, replace(design, pooling=pooling), needs_speakers=True)
            predictions, notices = _predictions(experiment, Path(features), runtime)
            notes += caveats(experiment) + notices
            first = members[0].settings
            label = " ".join(filter(None, (first.net, first.cmap))) if len(names) == 1 else experiment.name
            label += f", {words} words" if grid.words and has_codebook else ""
            rows.append(_Row(experiment, predictions, (label, (len(names) == 1 and first.layer) or "all")))
    record = {"sweep": asdict(grid), "rows": [row.experiment.describe() for row in rows]}
    return _results(rows, record, notes, extraction.failed)


def _check_labels(sources: list[Path], design: Design) -> None:
    """Find a fault in the labels now, not after hours of encoding."""
    files = find_files(sources, AUDIO_SUFFIXES, "audio")
    tables = [design.labels] if design.labels else find_tables(sources, files)
    labels = read_labels([read_table(table) for table in tables], files)
    group = speaker_column(labels, design.group, required=True)
    read_targets(labels, [clip for clip in labels.clips if clip not in labels.test], design.targets, group, design.task)


def _available(grid: Sweep, runtime: Runtime) -> tuple[list[FeatureSettings], list[str]]:
    """A default network without weights is left out with a note. One that was asked for is an error."""
    settings, missing = [], {}
    for each in grid.settings():
        try:
            settings += [] if each.net in missing else [with_weights(each, runtime)]
        except WeightsError as error:
            missing[each.net] = f"No rows for {each.net}. {error}"
            if grid.nets or len(missing) == len(DEFAULT_NETS):
                raise
    return settings, list(missing.values())


def _combinations(settings: list[FeatureSettings], fusions: Sequence[str]) -> list[list[str]]:
    names = list(dict.fromkeys(each.name for each in settings))
    fused = [[part.strip() for part in fusion.split("+")] for fusion in fusions]
    if unknown := [part for parts in fused for part in parts if part not in names]:
        raise UsageError(f"--fuse names '{unknown[0]}', which is not in this sweep: {', '.join(names)}.")
    return [[name] for name in names] + fused


def _predictions(experiment: Experiment, folder: Path, runtime: Runtime) -> tuple[list[np.ndarray], list[str]]:
    """A row's held-out predictions, kept under a digest of everything that they depend on."""
    inputs = [
        dietsense.__version__,
        experiment.describe(),
        [[each.clips[clip] for clip in experiment.clips] for each in experiment.features],
        [np.asarray(experiment.speakers).tolist(), *(target.values.tolist() for target in experiment.targets)],
    ]
    path = folder / ".sweep" / f"{settings_hash(inputs)}.safetensors"
    if (stored := read_arrays(path)) is None:
        predictions, notices = cross_validate(experiment, runtime)
        stored = {"notes": np.frombuffer("\n".join(notices).encode(), np.uint8)}
        for target, predicted in zip(experiment.targets, predictions, strict=True):
            classes = np.unique(target.values)
            stored[f"target {target.name}"] = (
                predicted.final if target.is_quantity else classes.searchsorted(predicted.final)
            )
        write_arrays(path, stored)
    finals = [stored[f"target {target.name}"] for target in experiment.targets]
    decoded = [f if t.is_quantity else np.unique(t.values)[f] for t, f in zip(experiment.targets, finals, strict=True)]
    return decoded, stored["notes"].tobytes().decode().splitlines()


def _compare(rows: list[_Row], target: Target, predictions: list[np.ndarray]) -> list[dict[str, Any]]:
    """Each row's score and its paired difference from the best, with intervals over the same speakers."""
    known, experiment = np.flatnonzero(target.known), rows[0].experiment
    groups, seed = np.asarray(experiment.speakers)[known], experiment.design.seed
    best = max(predictions, key=lambda predicted: target.score(predicted, known))

    def entry(row: _Row, predicted: np.ndarray) -> dict[str, Any]:
        def score(drawn: np.ndarray) -> float:
            return target.score(predicted, known[drawn])

        def difference(drawn: np.ndarray) -> float:
            return score(drawn) - target.score(best, known[drawn])

        everything = np.arange(len(known))
        return {
            "features": row.experiment.name,
            "pooling": " + ".join(f"{p.method} {p.words or ''}".strip() for p in row.experiment.poolings),
            target.metric: score(everything),
            "interval": bootstrap(score, groups, seed=seed),
            "difference": difference(everything),
            "difference_interval": bootstrap(difference, groups, seed=seed),
        }

    return [entry(row, predicted) for row, predicted in zip(rows, predictions, strict=True)]


def _heat_map(rows: list[_Row], scores: list[float], title: str) -> bytes:
    down, across = (list(dict.fromkeys(axis)) for axis in zip(*(row.place for row in rows), strict=True))
    cells = np.full((len(down), len(across)), np.nan)
    for row, score in zip(rows, scores, strict=True):
        cells[down.index(row.place[0]), across.index(row.place[1])] = score
    shades = 0.1 + 0.9 * (cells - min(scores)) / (max(scores) - min(scores) or 1)
    texts = [["" if np.isnan(cell) else shown(cell) for cell in line] for line in cells]
    return heat_table(shades, texts, down, across, title)


def _markdown(grid: Grid, notes: list[str]) -> bytes:
    def line(cells: Iterable[Any]) -> str:
        return "| " + " | ".join(re.sub(r"([|<>\[\]\\*`&])", r"\\\1", shown(cell)) for cell in cells) + " |"

    lines = [line(grid.columns), line("---" for _ in grid.columns), *map(line, grid.rows), "", *notes, ""]
    return "\n".join(lines).encode()


def _results(rows: list[_Row], record: dict[str, Any], notes: list[str], failed: dict[str, str]) -> Results:
    first = rows[0].experiment
    stems = safe_stems([target.name for target in first.targets])
    metrics, table, sections, files, predictions = {}, [], [], {}, []
    for index, target in enumerate(first.targets):
        entries = _compare(rows, target, [row.predictions[index] for row in rows])
        metrics[target.name] = {"rows": entries}
        table += [[target.name, target.metric.upper(), *entry.values()] for entry in entries]
        picture = _heat_map(
            rows, [entry[target.metric] for entry in entries], f"{target.name}: {target.metric.upper()}"
        )
        files[f"heatmap-{stems[target.name]}.png"] = picture
        sections.append(Section(target.name, pictures=[Picture(picture, "Darker is better.")]))
        predictions += [
            [
                entry["features"],
                entry["pooling"],
                first.clips[i],
                target.name,
                target.values[i],
                row.predictions[index][i],
            ]
            for row, entry in zip(rows, entries, strict=True)
            for i in np.flatnonzero(target.known)
        ]
    start = ["target", "metric", "features", "pooling", "score"]
    summary = Grid([*start, "95% interval", "from best", "its 95% interval"], table)
    flat = Grid(
        [*start, "low", "high", "difference", "difference_low", "difference_high"],
        [[*row[:5], *row[5], row[6], *row[7]] for row in table],
    )
    per_clip = Grid(["features", "pooling", "file", "target", "truth", "prediction"], predictions)
    standing = [OPTIMISM_NOTE, *(note for note in caveats(first)[:1] if first.design.normalize)]
    return Results(
        "Feature sweep, leaving one speaker out",
        {"targets": metrics},
        summary,
        settings=record,
        tables={"sweep.csv": flat, "predictions.csv": per_clip},
        files={**files, "sweep.md": _markdown(summary, standing)},
        sections=sections,
        notes=[OPTIMISM_NOTE, *notes],
        left_out=first.left_out,
        failed=failed,
    )
