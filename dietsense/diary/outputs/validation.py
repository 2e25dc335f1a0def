"""Score a diary against a weighed record or a recall, and declare the columns of `validation.csv`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from dietsense.diary.outputs.columns import GRAMS, KCAL, MEAL, PARTICIPANT, TIME, Column, DiaryTable, clock, tabulate
from dietsense.diary.outputs.pairing import TARGETS, MatchCounts, MealPair, pair_meals
from dietsense.diary.participants import Assembler, Participant
from dietsense.diary.study.records import Record
from dietsense.evaluation.agreement import Agreement, agreement
from dietsense.evaluation.intervals import bootstrap
from dietsense.nutrition.portions.intervals import known_sum, rounded
from dietsense.reports.figures import agreement_figure
from dietsense.reports.report import Picture, Section
from dietsense.storage.files import listing
from dietsense.tables.writing import OutputTable

VALIDATION_COLUMNS: list[Column[MealPair]] = [
    PARTICIPANT,
    MEAL,
    replace(TIME, value=lambda pair: clock(pair.moment)),
    Column(
        "match", "text", "match, omission (only in the truth) or intrusion (only in the diary)", lambda pair: pair.kind
    ),
    GRAMS,
    Column("true_grams", "g", "Weight by the table of --truth", lambda pair: rounded(pair.true("grams"))),
    KCAL,
    Column("true_kcal", "kcal", "Energy by the table of --truth", lambda pair: rounded(pair.true("kcal"))),
]

_LEVELS = ("meal", "day")
#: Each rate's count, and the count that makes up the whole with it.
#: Matches and omissions are shares of the truth, and intrusions of the diary.
_RATES = {
    "match_rate": ("matches", "omissions"),
    "omission_rate": ("omissions", "matches"),
    "intrusion_rate": ("intrusions", "matches"),
}
#: The measures of agreement that are in grams or kilocalories, which the report shows as whole numbers.
_SHOWN_WHOLE = ("bias", "lower", "upper")

#: Scores by name. The 95% interval of each is under its name with `_interval`.
_Scores = dict[str, Any]


@dataclass(frozen=True)
class Validation:
    """The scores for `metrics.json`, the table `validation.csv`, the report's section, and notes for the reader."""

    metrics: dict[str, Any]
    table: DiaryTable
    section: Section
    notes: list[str]


@dataclass(frozen=True)
class _Series:
    """The diary's and the true values of one `target` for each meal or day (`level`), and whose they are."""

    target: str
    level: str
    measured: np.ndarray
    true: np.ndarray
    participants: np.ndarray

    @property
    def label(self) -> str:
        return f"{self.target} per {self.level}"


def validate(participants: Sequence[Participant], truth: Sequence[Record], assembler: Assembler) -> Validation:
    """Compare the meals of the `participants` with the records of `truth`, and return the scores and their table.

    `assembler` is the one that assembled the participants. A day that the truth has is taken as complete, and any
    other is left out. Intervals resample participants.
    """
    records: dict[str, list[Record]] = {}
    for record in truth:
        records.setdefault(record.participant, []).append(record)
    pairs = []
    for person in participants:
        if person.name in records:
            pairs += pair_meals(person, records[person.name], assembler)

    rates = _meal_and_food_rates(pairs)
    every_series = [_series(pairs, target, level) for target in TARGETS for level in _LEVELS]
    agreements = [(series, _agreement_scores(series)) for series in every_series if len(series.measured)]
    metrics: dict[str, Any] = dict(rates)
    for level in _LEVELS:
        metrics[f"per_{level}"] = {series.target: scores for series, scores in agreements if series.level == level}
    metrics["participants"] = len(records)
    return Validation(
        metrics=metrics,
        table=tabulate(VALIDATION_COLUMNS, pairs),
        section=_report_section(rates, agreements),
        notes=_notes(pairs, truth, assembler),
    )


def _meal_and_food_rates(pairs: Sequence[MealPair]) -> dict[str, _Scores]:
    """The rates for `meals`, and for `foods` if the truth names any."""
    meal_counts = [
        MatchCounts(
            matches=pair.kind == "match", omissions=pair.kind == "omission", intrusions=pair.kind == "intrusion"
        )
        for pair in pairs
    ]
    rates = {"meals": _rates(meal_counts, [pair.participant for pair in pairs])}
    food_counts = [pair.foods for pair in pairs if pair.foods]
    if any(counts.matches or counts.omissions for counts in food_counts):
        rates["foods"] = _rates(food_counts, [pair.participant for pair in pairs if pair.foods])
    return rates


def _rates(counts: Sequence[MatchCounts], participants: Sequence[str]) -> _Scores:
    """The summed counts and the `_RATES`. `participants` says whose each of the `counts` is."""
    by_kind = dict(zip(MatchCounts._fields, np.array(counts, int).reshape(-1, 3).T, strict=True))
    scores: _Scores = {kind: int(values.sum()) for kind, values in by_kind.items()}
    for name, (part, rest) in _RATES.items():
        rate = partial(_share, by_kind[part], by_kind[rest])
        scores[name] = rate(slice(None))
        scores[f"{name}_interval"] = bootstrap(rate, np.array(participants), seed=0)
    return scores


def _share(part: np.ndarray, rest: np.ndarray, rows: np.ndarray | slice) -> float:
    whole = part[rows].sum() + rest[rows].sum()
    return float(part[rows].sum() / whole) if whole else np.nan


def _series(pairs: Sequence[MealPair], target: str, level: str) -> _Series:
    """A day counts if the truth has all of its meals' values."""
    groups: dict[object, list[MealPair]] = {}
    for index, pair in enumerate(pairs):
        key = index if level == "meal" else (pair.participant, pair.day)
        groups.setdefault(key, []).append(pair)
    measured_sums, true_sums, participants = [], [], []
    for group in groups.values():
        true_values = [pair.true(target) for pair in group if pair.truth is not None]
        measured = known_sum(pair.measured(target) for pair in group)
        if true_values and None not in true_values and measured is not None:
            measured_sums.append(measured)
            true_sums.append(known_sum(true_values))
            participants.append(group[0].participant)
    return _Series(
        target=target,
        level=level,
        measured=np.array(measured_sums),
        true=np.array(true_sums),
        participants=np.array(participants),
    )


def _agreement_scores(series: _Series) -> _Scores:
    def measure(name: str, rows: np.ndarray) -> float:
        return getattr(agreement(series.measured[rows], series.true[rows]), name)

    scores: _Scores = {"pairs": len(series.true), "true_mean": series.true.mean()}
    for name, value in agreement(series.measured, series.true)._asdict().items():
        scores[name] = value
        scores[f"{name}_interval"] = bootstrap(partial(measure, name), series.participants, seed=0)
    return scores


def _report_section(rates: Mapping[str, _Scores], agreements: Sequence[tuple[_Series, _Scores]]) -> Section:
    rate_rows = []
    for subject, scores in rates.items():
        counts = [scores[kind] for kind in MatchCounts._fields]
        rate_rows.append([subject, *counts, *_with_intervals(scores, list(_RATES))])
    agreement_rows = [
        [series.label, scores["pairs"], *_with_intervals(scores, Agreement._fields)] for series, scores in agreements
    ]
    tables = [
        OutputTable(["", *MatchCounts._fields, *_headings(list(_RATES))], rate_rows),
        OutputTable(["", "pairs", *_headings(Agreement._fields)], agreement_rows),
    ]
    pictures = [
        Picture(agreement_figure(series.measured, series.true, series.target), f"Bland–Altman plot: {series.label}")
        for series, _ in agreements
    ]
    text = "Differences are the diary less the truth. Intervals resample participants, so they need at least two."
    return Section("Against the truth", text, tables, pictures)


def _headings(names: Sequence[str]) -> list[str]:
    spelled_out = {"lower": "lower limit", "upper": "upper limit", "icc": "ICC"}
    headings = []
    for name in names:
        headings += [spelled_out.get(name, name.replace("_", " ")), "95% interval"]
    return headings


def _with_intervals(scores: _Scores, names: Sequence[str]) -> list[object]:
    """Two cells for each of the `names`: its score, and the ends of its interval."""

    def shown(name: str, value: float) -> float:
        return round(value) if name in _SHOWN_WHOLE and np.isfinite(value) else value

    cells: list[object] = []
    for name in names:
        cells.append(shown(name, scores[name]))
        cells.append([shown(name, end) for end in scores[f"{name}_interval"]])
    return cells


def _notes(pairs: Sequence[MealPair], truth: Sequence[Record], assembler: Assembler) -> list[str]:
    timed_files = {file.name for file in assembler.observations.files}

    def has_time(record: Record) -> bool:
        # A typed time takes its zone from one of the participant's files.
        return record.file in timed_files if record.file else bool(assembler.files[record.participant])

    notes = []
    if weighed := sum(pair.eaten.source == "weighed" for pair in pairs if pair.truth):
        notes.append(
            f"{weighed} of the meals compared with --truth were weighed, so their agreement says nothing of the models."
        )
    if untimed := [record.weight.place for record in truth if not has_time(record)]:
        notes.append(f"Not compared, for want of a photo with a time: {listing(untimed)}.")
    return notes
