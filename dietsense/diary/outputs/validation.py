"""Compare a diary with a weighed record or a recall."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any

import numpy as np

from dietsense.diary.meals.days import day_of
from dietsense.diary.meals.intake import MealIntake
from dietsense.diary.meals.weighed import match_foods, place_records, plate_weights
from dietsense.diary.outputs.tables import clock
from dietsense.diary.participants import Assembler, Participant
from dietsense.diary.study.moments import Moment
from dietsense.diary.study.records import Record
from dietsense.evaluation.agreement import Agreement, agreement
from dietsense.evaluation.intervals import bootstrap
from dietsense.nutrition.composition.database import FoodDatabase
from dietsense.nutrition.portions.intervals import known_sum, rounded
from dietsense.nutrition.portions.weighed import by_food, dish_total
from dietsense.reports.figures import agreement_figure
from dietsense.reports.report import Picture, Section
from dietsense.storage.files import listing
from dietsense.tables.writing import OutputTable

_TARGETS = ("grams", "kcal")
_KINDS = ("matches", "omissions", "intrusions")


@dataclass(frozen=True)
class Pair:
    """A meal of the diary, of the truth, or of both. `truth` has its amounts, and `foods` counts the `_KINDS`."""

    participant: str
    day: date
    moment: Moment
    meal: MealIntake | None
    truth: dict[str, float] | None
    foods: tuple[int, int, int] | None

    @property
    def kind(self) -> str:
        return "intrusion" if self.truth is None else "omission" if self.meal is None else "match"

    def measured(self, target: str) -> float | None:
        return amount.value if self.meal and (amount := getattr(self.meal.total, target)) else None


@dataclass(frozen=True)
class Validation:
    metrics: dict[str, Any]
    table: OutputTable
    section: Section
    notes: list[str]


def validate(participants: Sequence[Participant], truth: Sequence[Record], assembler: Assembler) -> Validation:
    """A day that the truth has is taken as complete, and any other is left out. Intervals resample participants."""
    records: dict[str, list[Record]] = {}
    for record in truth:
        records.setdefault(record.participant, []).append(record)
    pairs = [pair for own in participants if own.name in records for pair in _pairs(own, records[own.name], assembler)]
    of_meals = [(own.participant, [own.kind == kind for kind in ("match", "omission", "intrusion")]) for own in pairs]
    of_foods = [(own.participant, own.foods) for own in pairs if own.foods]
    counts = {"meals": _rates(of_meals)} | (
        {"foods": _rates(of_foods)} if any(any(own[:2]) for _, own in of_foods) else {}
    )
    series = {(level, target): _series(pairs, target, level) for target in _TARGETS for level in ("meal", "day")}
    series = {key: own for key, own in series.items() if len(own[0])}
    scores = {key: _agreement(*own) for key, own in series.items()}
    rates, measures = ("match_rate", "omission_rate", "intrusion_rate"), Agreement._fields
    tables = [
        OutputTable(
            ["", *_KINDS, *_headings(rates)],
            [[name, *(own[kind] for kind in _KINDS), *_with_intervals(own, rates)] for name, own in counts.items()],
        ),
        OutputTable(
            ["", "pairs", *_headings(measures)],
            [
                [f"{target} per {level}", own["pairs"], *_with_intervals(own, measures)]
                for (level, target), own in scores.items()
            ],
        ),
    ]
    pictures = [
        Picture(agreement_figure(*own[:2], target), f"Bland–Altman plot: {target} per {level}")
        for (level, target), own in series.items()
    ]
    rows = [
        [
            *(own.participant, own.meal and own.meal.number, clock(own.moment), own.kind),
            *(rounded(value) for name in _TARGETS for value in (own.measured(name), (own.truth or {}).get(name))),
        ]
        for own in pairs
    ]
    by_level = {
        level: {target: own for (at, target), own in scores.items() if at == level} for level in ("meal", "day")
    }
    text = "Differences are the diary less the truth. Intervals resample participants, so they need at least two."
    timed = {file.name for file in assembler.seen.files}
    untimed = [
        own.weight.place
        for own in truth
        if (own.file not in timed if own.file else not assembler.files[own.participant])
    ]
    copied = sum(own.meal.total.source == "weighed" for own in pairs if own.meal and own.truth)
    return Validation(
        counts | {f"per_{level}": own for level, own in by_level.items()} | {"participants": len(records)},
        OutputTable(["participant", "meal", "time", "match", "grams", "true_grams", "kcal", "true_kcal"], rows),
        Section("Against the truth", text, tables, pictures),
        [f"{copied} of the meals compared with --truth were weighed, so their agreement says nothing of the models."]
        * bool(copied)
        + [f"Not compared, for want of a photo with a time: {listing(untimed)}."] * bool(untimed),
    )


def _pairs(person: Participant, records: Sequence[Record], assembler: Assembler) -> list[Pair]:
    shift, database = assembler.seen.settings.day_shift, assembler.database
    placed, rest = place_records(records, [own.meal for own in person.all_meals])
    files = {own.name: own.moment for own in assembler.files[person.name]}
    missed: dict[Moment, list[Record]] = {}
    for record in rest:
        if moment := files.get(record.file) if record.file else _moment(record, list(files.values())):
            missed.setdefault(moment, []).append(record)
    pairs = [
        _pair(person.name, own.meal.start, shift, own, placed[own.meal.id], database)
        for own in person.all_meals
        if own.meal.id in placed
    ]
    pairs += [_pair(person.name, moment, shift, None, own, database) for moment, own in missed.items()]
    days, has_foods = {own.day for own in pairs}, any(record.weight.food for record in records)
    for own in person.meals:
        if own.meal.id not in placed and (day := day_of(own.meal.start, shift)) in days:
            pairs.append(
                Pair(person.name, day, own.meal.start, own, None, (0, 0, len(own.foods)) if has_foods else None)
            )
    return sorted(pairs, key=lambda own: own.moment.instant)


def _moment(record: Record, others: Sequence[Moment]) -> Moment | None:
    """A typed time, in the zone of the participant's nearest file."""
    if not (time := record.time) or not others:
        return None
    return min(others, key=lambda own: abs(own.clock - time.replace(tzinfo=None))).typed(time)


def _pair(
    name: str,
    moment: Moment,
    shift: timedelta,
    own: MealIntake | None,
    records: Sequence[Record],
    database: FoodDatabase,
) -> Pair:
    """Rows for a time say what was eaten. Rows for photos say what was served, less what was left."""
    eaten = [record.weight for record in records if not record.file or not own]
    plates = [plate_weights(plate, records) for plate in own.meal.plates] if own and not eaten else [(eaten, [])]
    totals = [(dish_total(served, name), dish_total(left, name) if left else None) for served, left in plates if served]
    truth = {
        target: sum(max(served[target] - (left or {}).get(target, 0), 0) for served, left in totals)
        for target in _TARGETS
        if totals and all(target in served and (left is None or target in left) for served, left in totals)
    }
    meal = own if own and own.number else None
    foods = None
    if names := [str(food.food) for food in by_food([weight for served, _ in plates for weight in served])]:
        reported = [food.servings[0] for food in meal.foods] if meal else []
        found = sum(place is not None for place in match_foods(names, reported, database))
        foods = (found, len(names) - found, len(reported) - found)
    return Pair(name, day_of(moment, shift), moment, meal, truth, foods)


def _rates(rows: Sequence[tuple[str, Sequence[int]]]) -> dict[str, Any]:
    """Matches and omissions are shares of the truth, and intrusions of the diary."""
    groups, counts = np.array([name for name, _ in rows]), np.array([own for _, own in rows], int).reshape(-1, 3)
    found: dict[str, Any] = dict(zip(_KINDS, counts.sum(axis=0).tolist(), strict=True))
    for name, part, rest in (("match_rate", 0, 1), ("omission_rate", 1, 0), ("intrusion_rate", 2, 0)):

        def rate(at: np.ndarray | slice, part: int = part, rest: int = rest) -> float:
            return float(counts[at, part].sum() / (counts[at][:, [part, rest]].sum() or np.nan))

        found |= {name: rate(slice(None)), f"{name}_interval": bootstrap(rate, groups, seed=0)}
    return found


def _series(pairs: Sequence[Pair], target: str, level: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The diary's and the true values, and whose they are. A day counts if the truth has all of its meals' values."""
    groups: dict[object, list[Pair]] = {}
    for index, own in enumerate(pairs):
        groups.setdefault(index if level == "meal" else (own.participant, own.day), []).append(own)
    rows = []
    for group in groups.values():
        true, measured = (
            [own.truth.get(target) for own in group if own.truth is not None],
            known_sum(own.measured(target) for own in group),
        )
        if true and None not in true and measured is not None:
            rows.append((measured, known_sum(true), group[0].participant))
    return np.array([row[0] for row in rows]), np.array([row[1] for row in rows]), np.array([row[2] for row in rows])


def _agreement(measured: np.ndarray, truth: np.ndarray, groups: np.ndarray) -> dict[str, Any]:
    found: dict[str, Any] = {"pairs": len(truth), "true_mean": truth.mean()}
    for at, (name, value) in enumerate(agreement(measured, truth)._asdict().items()):
        interval = bootstrap(lambda rows, at=at: agreement(measured[rows], truth[rows])[at], groups, seed=0)  # type: ignore[misc]
        found |= {name: value, f"{name}_interval": interval}
    return found


def _headings(names: Sequence[str]) -> Iterator[str]:
    words = {"lower": "lower limit", "upper": "upper limit", "icc": "ICC"}
    return (heading for name in names for heading in (words.get(name, name.replace("_", " ")), "95% interval"))


def _with_intervals(scores: dict[str, Any], names: Sequence[str]) -> Iterator[object]:
    """Grams and kilocalories are shown whole."""
    for name in names:
        own = [scores[name], *scores[f"{name}_interval"]]
        value, *ends = [round(each) if name in Agreement._fields[:3] and np.isfinite(each) else each for each in own]
        yield from (value, ends)
