"""Score usual or estimated portions on weighed dishes."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from dietsense.errors import InputError
from dietsense.evaluation.intervals import bootstrap
from dietsense.nutrition.composition.database import FoodDatabase
from dietsense.nutrition.estimator.model import PortionModel
from dietsense.nutrition.portions.photo import TARGETS
from dietsense.nutrition.portions.weighed import open_weighed
from dietsense.nutrition.prediction import estimate_portions
from dietsense.reports.figures import scatter_figure
from dietsense.reports.report import Picture, Section
from dietsense.reports.results import Results
from dietsense.runtime import DEFAULT_RUNTIME, Runtime
from dietsense.storage.batch import hash_files
from dietsense.storage.files import PathLike, listing
from dietsense.tables.writing import OutputTable
from dietsense.vision.model import VisionModel, learnt_photos, photo_id
from dietsense.vision.photos import open_image


@dataclass(frozen=True)
class Scored:
    """One target's `truth`, and its (dishes, 3) `predicted` value, low and high. NaN is unknown."""

    truth: np.ndarray
    predicted: np.ndarray

    @property
    def known(self) -> np.ndarray:
        return np.isfinite(self.truth) & np.isfinite(self.predicted[:, 0])

    def measures(self, groups: np.ndarray, seed: int) -> dict[str, Any]:
        """Errors are over the true mean. The interval resamples `groups`."""
        from scipy.stats import rankdata

        truth, (value, low, high) = self.truth[self.known], self.predicted[self.known].T

        def error(rows: np.ndarray | slice) -> float:
            return float(np.abs(value[rows] - truth[rows]).sum() / (truth[rows].sum() or np.nan))

        varies = np.ptp(truth) and np.ptp(value)
        return {
            "dishes": len(truth),
            "unknown": int((np.isfinite(self.truth) & ~self.known).sum()),
            "relative_mae": error(slice(None)),
            "relative_mae_interval": bootstrap(error, groups[self.known], seed=seed),
            "relative_bias": float(value.sum() / (truth.sum() or np.nan) - 1),
            "coverage": float(((low <= truth) & (truth <= high)).mean()) if np.isfinite(low).all() else None,
            "rank_correlation": float(np.corrcoef(rankdata(truth), rankdata(value))[0, 1]) if varies else None,
            "relative_mae_of_mean": float(np.abs(truth - truth.mean()).sum() / (truth.sum() or np.nan)),
        }


def score_targets(
    targets: Mapping[str, Scored], groups: np.ndarray, seed: int
) -> tuple[dict[str, dict[str, Any]], OutputTable, list[Section]]:
    """The measures of each target that has any, as metrics, as a summary and as plots."""
    scored = {name: own for name, own in targets.items() if own.known.any()}
    metrics = {name: own.measures(groups, seed) for name, own in scored.items()}
    shown = {"dishes": "dishes", "relative_mae": "relative error", "relative_mae_interval": "95% interval"}
    shown |= {"relative_bias": "bias", "coverage": "in 80% interval", "relative_mae_of_mean": "error of the mean alone"}
    summary = OutputTable(
        ["target", *shown.values()], [[name, *(own[key] for key in shown)] for name, own in metrics.items()]
    )
    plots = [
        Picture(scatter_figure(own.truth[own.known], own.predicted[own.known, 0]), name) for name, own in scored.items()
    ]
    return (
        metrics,
        summary,
        [Section("Each dish", "Errors are the mean absolute error over the true mean.", pictures=plots)],
    )


def evaluate(
    weighed: PathLike,
    portions: PortionModel | None = None,
    *,
    model: VisionModel | None = None,
    composition: PathLike | None = None,
    links: PathLike | None = None,
    seed: int = 0,
    runtime: Runtime = DEFAULT_RUNTIME,
) -> Results:
    """Score what `predict` gives, on the test partition if there is one, and never on a photo that was learnt from."""
    data, database = open_weighed(weighed), FoodDatabase.open(composition, links)
    files = {name: path for name, path in data.paths.items() if name in data.test or not data.test}
    photos = hash_files(files, open_image, runtime)
    learnt = learnt_photos(portions.arrays) if portions else frozenset()
    seen = {
        name: "is a photo that the portion model learnt from"
        for name, key in photos.keys.items()
        if photo_id(key) in learnt
    }
    if seen and len(seen) == len(photos.keys):
        raise InputError(
            f"The portion model learnt from every photo of {data.name}. Its own report has its cross-validated error."
        )
    photos = photos.only(name for name in photos.keys if name not in seen)
    judged = estimate_portions(photos, model or VisionModel.load(), portions, database, runtime)
    names = list(judged.foods)
    dishes, totals = [data.dishes[name] for name in names], [judged.total(name) for name in names]
    # A macronutrient has no interval.
    rows = [[own.grams, own.kcal, *((value, None, None) for value in own.macros)] for own in totals]
    predicted = np.array([[own or [None] * 3 for own in row] for row in rows], float).reshape(-1, len(TARGETS), 3)
    truth = np.array([[dish.amounts.get(name) for name in TARGETS] for dish in dishes], float).reshape(-1, len(TARGETS))
    scored = {
        name: Scored(truth[:, at], predicted[:, at])
        for at, name in enumerate(TARGETS)
        if np.isfinite(truth[:, at]).any()
    }
    groups = np.array([dish.group or name for dish, name in zip(dishes, names, strict=True)])
    metrics, summary, sections = score_targets(scored, groups, seed)
    notes = list(judged.notes)
    if unknown := [name for name, own in zip(names, totals, strict=True) if not (own.grams and own.kcal)]:
        notes.append(f"Left out of a score, as they got no grams or no energy ({len(unknown)}): {listing(unknown, 5)}.")
    table = [
        [name, dishes[row].group, totals[row].source, target, own.truth[row], *own.predicted[row].round(1)]
        for row, name in enumerate(names)
        for target, own in scored.items()
    ]
    columns = ["file", "group", "portion_source", "target", "truth", "prediction", "low", "high"]
    return Results(
        "Portions against weighed dishes",
        {
            "targets": metrics,
            "dishes": len(names),
            "portion_sources": dict(Counter(own.source or "none" for own in totals)),
        },
        summary,
        settings=judged.settings | {"data": data.name, "seed": seed},
        engines=judged.engines,
        tables=judged.tables() | {"predictions.csv": OutputTable(columns, table)},
        sections=sections,
        notes=notes,
        left_out=data.left_out | seen,
        failed=data.failed | judged.photos.failed,
    )
