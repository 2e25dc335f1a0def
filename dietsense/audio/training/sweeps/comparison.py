"""A sweep's rows side by side, as tables, heat maps and a report."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dietsense.audio.corpus.targets import LabelColumn
from dietsense.audio.features.extraction import Extraction
from dietsense.audio.scoring import target_section
from dietsense.audio.training.sweeps.entries import Entry, nested_entry, row_entries
from dietsense.audio.training.sweeps.heat_map import heat_map
from dietsense.audio.training.sweeps.held_back import Confirmation
from dietsense.audio.training.sweeps.rows import SweepRow, best_row
from dietsense.audio.training.validation import NORMALIZED_NOTE
from dietsense.evaluation.intervals import interval_cell
from dietsense.reports.report import Picture, Section, shown
from dietsense.reports.results import Results
from dietsense.storage.engines import merge_engines
from dietsense.storage.files import safe_stems
from dietsense.tables.writing import OutputTable

OPTIMISM_NOTE = (
    "The best of many rows is optimistic: it was picked on the clips that score it. "
    "A row whose difference from the best has an interval that includes 0 is not shown to be worse."
)
FIXED_C_NOTE = "Compare the paper's LOSO score with ours at the best fixed C: both pick C on the scored clips."

#: The columns of `sweep.csv` that every sweep has, and those that it has only where they hold something.
_COLUMNS = (
    *("target", "metric", "features", "pooling", "score", "low", "high"),
    *("difference", "difference_low", "difference_high", "words", "assignments", "at_best_fixed_c"),
)
_FURTHER_COLUMNS = (
    *("paper_on_eat", "challenge_on_eat"),
    *("test", "test_low", "test_high", "paper_on_eat_test", "challenge_on_eat_test"),
)
#: The headings of the printed table, each with its key in a line. Those that hold nothing are left out.
_HEADINGS = {
    **{key: key for key in ("target", "metric", "features", "pooling", "score")},
    "95% interval": "interval",
    "from best": "from_best",
    "its 95% interval": "difference_interval",
    "at best fixed C": "at_best_fixed_c",
    "paper on EAT": "paper_on_eat",
    "challenge on EAT": "challenge_on_eat",
    "test": "test",
    "test's 95% interval": "test_interval",
    "paper on EAT's test": "paper_on_eat_test",
    "challenge on EAT's test": "challenge_on_eat_test",
}


@dataclass(frozen=True)
class _Part:
    """One target's share of the results. `lines` has each row's cells by key."""

    metrics: dict[str, Any]
    lines: list[dict[str, Any]]
    files: dict[str, bytes]
    sections: list[Section]
    notes: list[str]


def compare(
    rows: list[SweepRow],
    confirmations: Sequence[Confirmation],
    record: dict[str, Any],
    notes: list[str],
    extraction: Extraction,
) -> Results:
    """Return a sweep's results: for each target, the `rows` with their scores and differences from the best.

    `confirmations` has each target's result on the test partition, if that was asked for. `record` has the settings of
    the run, `notes` what its reader should know, and `extraction` its features.
    """
    first = rows[0].experiment
    stems = safe_stems([target.name for target in first.targets])
    parts = []
    for index, target in enumerate(first.targets):
        part = _target_part(rows, index, stems[target.name])
        if confirmations:
            part = _with_test(part, best_row(rows, index), confirmations[index], stems[target.name])
        parts.append(part)
    lines = [line for part in parts for line in part.lines]
    headings = {heading: key for heading, key in _HEADINGS.items() if any(key in line for line in lines)}
    summary = OutputTable(list(headings), [[line.get(key) for key in headings.values()] for line in lines])
    columns = [*_COLUMNS, *(column for column in _FURTHER_COLUMNS if any(column in line for line in lines))]
    flat = OutputTable(columns, [[line.get(column) for column in columns] for line in lines])
    caveats = [OPTIMISM_NOTE] if len(rows) > 1 else []
    caveats += [note for part in parts for note in part.notes]
    if "paper_on_eat" in columns:
        caveats.append(FIXED_C_NOTE)
    if first.design.normalize:
        caveats.append(NORMALIZED_NOTE)
    files = {name: data for part in parts for name, data in part.files.items()}
    return Results(
        "Feature sweep, leaving one speaker out",
        {"targets": {target.name: part.metrics for target, part in zip(first.targets, parts, strict=True)}},
        summary,
        settings=record,
        engines=merge_engines(features.engines() for features in extraction.sets),
        tables={"sweep.csv": flat, "predictions.csv": _predictions(rows, parts)},
        files={**files, "sweep.md": _markdown(summary, dict.fromkeys([*caveats, *notes]))},
        sections=[section for part in parts for section in part.sections],
        notes=[*caveats, *notes],
        left_out=extraction.left_out | first.left_out,
        failed=extraction.failed,
    )


def _target_part(rows: list[SweepRow], index: int, stem: str) -> _Part:
    target = rows[0].experiment.targets[index]
    speakers = len(set(np.asarray(rows[0].experiment.speakers)[target.known]))
    entries, notes = row_entries(rows, index)
    metrics: dict[str, Any] = {"rows": entries}
    lines = [_line(target, entry, speakers, is_alone=len(rows) == 1) for entry in entries]
    if len(rows) > 1:
        metrics["nested"] = nested_entry(rows, index)
        notes.insert(0, _nested_note(target, metrics["nested"]))
    paper = [line.get("paper_on_eat") for line in lines]
    picture = heat_map(rows, [line["score"] for line in lines], paper, f"{target.name}: {target.metric.upper()}")
    caption = "Darker is better. The paper's scores on EAT are in brackets." if any(paper) else "Darker is better."
    section = Section(target.name, pictures=[Picture(picture, caption)])
    return _Part(metrics, lines, {f"heatmap-{stem}.png": picture}, [section], notes)


def _line(target: LabelColumn, entry: Entry, speakers: int, *, is_alone: bool) -> dict[str, Any]:
    line = {key: entry[key] for key in _COLUMNS if key in entry}
    line |= {"target": target.name, "metric": target.metric.upper(), "score": entry[target.metric]}
    line["low"], line["high"] = entry["interval"]
    line["difference_low"], line["difference_high"] = entry["difference_interval"]
    line["interval"] = interval_cell(entry["interval"], speakers, "speakers")
    if not is_alone:
        line["from_best"] = entry["difference"]
        line["difference_interval"] = interval_cell(entry["difference_interval"], speakers, "speakers")
    return line | {f"{source}_on_eat": score for source, score in entry.get("published_on_eat", {}).items()}


def _nested_note(target: LabelColumn, nested: Entry) -> str:
    score = shown(nested[target.metric])
    if np.isfinite(nested["interval"][0]):
        score += f" ({shown(nested['interval'])})"
    return (
        f"Where each fold picks the row on its training speakers alone, '{target.name}' has a "
        f"{target.metric.upper()} of {score}. That score is not optimistic."
    )


def _with_test(part: _Part, best: int, confirmation: Confirmation, stem: str) -> _Part:
    """The part with the test partition's result, which stands in the line of the `best` row."""
    files = part.files | {f"submission-{stem}.csv": confirmation.submission()}
    part = replace(part, files=files, notes=part.notes + confirmation.notes)
    scores = confirmation.scores
    if not scores:
        return part
    truth = confirmation.truth
    interval = scores["intervals"][truth.metric]
    cells = {"test": scores[truth.metric], "test_low": interval[0], "test_high": interval[1]}
    if "speakers" in scores:
        cells["test_interval"] = interval_cell(interval, len(scores["speakers"]), "speakers")
    else:
        cells["test_interval"] = interval_cell(interval, scores["clips"], "clips")
    cells |= {f"{source}_on_eat_test": score for source, score in scores.get("published_on_eat", {}).items()}
    lines = [line | cells if number == best else line for number, line in enumerate(part.lines)]
    section = target_section(replace(truth, name=f"{truth.name}: test partition"), confirmation.predicted, scores)
    metrics = part.metrics | {"test": {"row": best, **scores}}
    return replace(part, metrics=metrics, lines=lines, sections=[*part.sections, section])


def _predictions(rows: list[SweepRow], parts: list[_Part]) -> OutputTable:
    first = rows[0].experiment
    table = []
    for index, (target, part) in enumerate(zip(first.targets, parts, strict=True)):
        for row, line in zip(rows, part.lines, strict=True):
            clips = zip(first.clips, target.values, row.predictions[index].final, target.known, strict=True)
            key = [line["features"], line["pooling"]]
            table += [[*key, clip, target.name, truth, guess] for clip, truth, guess, known in clips if known]
    return OutputTable(["features", "pooling", "file", "target", "truth", "prediction"], table)


def _markdown(grid: OutputTable, notes: Iterable[str]) -> bytes:
    def escaped(text: str) -> str:
        return re.sub(r"([|<>\[\]\\*`&])", r"\\\1", text)

    def line(cells: Iterable[Any]) -> str:
        return "| " + " | ".join(escaped(shown(cell)) for cell in cells) + " |"

    table = [line(grid.columns), line("---" for _ in grid.columns), *map(line, grid.rows)]
    return "\n".join([*table, "", *map(escaped, notes), ""]).encode()
