"""Predicted amounts against weighed ones."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from dietsense.evaluation.intervals import bootstrap
from dietsense.reports.figures import scatter_figure
from dietsense.reports.report import Picture, Section
from dietsense.tables.writing import Grid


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
) -> tuple[dict[str, dict[str, Any]], Grid, list[Section]]:
    """The measures of each target that has any, as metrics, as a summary and as plots."""
    scored = {name: own for name, own in targets.items() if own.known.any()}
    metrics = {name: own.measures(groups, seed) for name, own in scored.items()}
    shown = {"dishes": "dishes", "relative_mae": "relative error", "relative_mae_interval": "95% interval"}
    shown |= {"relative_bias": "bias", "coverage": "in 80% interval", "relative_mae_of_mean": "error of the mean alone"}
    summary = Grid(["target", *shown.values()], [[name, *(own[key] for key in shown)] for name, own in metrics.items()])
    plots = [
        Picture(scatter_figure(own.truth[own.known], own.predicted[own.known, 0]), name) for name, own in scored.items()
    ]
    return (
        metrics,
        summary,
        [Section("Each dish", "Errors are the mean absolute error over the true mean.", pictures=plots)],
    )
