"""One target's scores in a sweep: each row's, and that of choosing the row inside each fold."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from dietsense.audio.corpus.targets import LabelColumn
from dietsense.audio.scoring import score_range
from dietsense.audio.training.experiment import Experiment
from dietsense.audio.training.sweeps.rows import SweepRow, best_row, nested_choice
from dietsense.evaluation.intervals import bootstrap

#: What `metrics.json` has for a row.
Entry = dict[str, Any]


class _Scorer:
    """Scores and intervals of one target, which all draw the same speakers."""

    def __init__(self, experiment: Experiment, target: LabelColumn) -> None:
        self.target = target
        self.known = np.flatnonzero(target.known)
        self.groups = np.asarray(experiment.speakers)[self.known]
        self.seed = experiment.design.seed
        self.truth = replace(target, values=self._as_numbers(target.values))

    def scores(self, predicted: np.ndarray) -> Entry:
        numbers = self._as_numbers(predicted)
        within = score_range(self.target)
        interval = bootstrap(lambda drawn: self._score(numbers, drawn), self.groups, seed=self.seed, within=within)
        return {self.target.metric: self.target.score(predicted, self.known), "interval": interval}

    def differences(self, predicted: np.ndarray, best: np.ndarray) -> Entry:
        if predicted is best:
            return {"difference": 0.0, "difference_interval": [0, 0]}
        numbers = self._as_numbers(predicted)
        best_numbers = self._as_numbers(best)

        def difference(drawn: np.ndarray) -> float:
            return self._score(numbers, drawn) - self._score(best_numbers, drawn)

        interval = bootstrap(difference, self.groups, seed=self.seed)
        return {"difference": difference(np.arange(len(self.known))), "difference_interval": interval}

    def _score(self, numbers: np.ndarray, drawn: np.ndarray) -> float:
        return self.truth.score(numbers, self.known[drawn])

    def _as_numbers(self, values: np.ndarray) -> np.ndarray:
        """Classes are scored thousands of times, which is far quicker by number than by name."""
        return values if self.target.is_quantity else np.searchsorted(np.unique(self.target.values), values)


def row_entries(rows: Sequence[SweepRow], index: int) -> tuple[list[Entry], list[str]]:
    """Return the `rows`' scores on the target with this `index`, with their paired differences from the best.

    The second result has the notes on any published scores beside them.
    """
    target = rows[0].experiment.targets[index]
    scorer = _Scorer(rows[0].experiment, target)
    best = rows[best_row(rows, index)].predictions[index].final
    assignments_differ = len({row.codebook[1] for row in rows} - {None}) > 1
    entries = []
    notes = []
    for row in rows:
        predicted = row.predictions[index]
        words, assignments = row.codebook
        at_fixed_c = (target.score(values, target.known) for values in predicted.by_c.values())
        published = row.experiment.published(target, "loso", np.asarray(row.experiment.speakers))
        entry = {
            "features": row.name,
            "pooling": _pooling_label(row, assignments_differ),
            **scorer.scores(predicted.final),
            **scorer.differences(predicted.final, best),
            "words": words,
            "assignments": assignments,
            "at_best_fixed_c": max(at_fixed_c, default=None),
            **published.metrics(),
        }
        if predicted.weights:
            entry["weights"] = predicted.mean_weights()
        entries.append(entry)
        notes += published.notes
    return entries, notes


def nested_entry(rows: Sequence[SweepRow], index: int) -> Entry:
    """Return the score of choosing among the `rows` in each fold, on the target with this `index`.

    Under `rows`, it has the number of the row that each speaker's fold chose.
    """
    predicted, chosen = nested_choice(rows, index)
    experiment = rows[0].experiment
    return _Scorer(experiment, experiment.targets[index]).scores(predicted) | {"rows": chosen}


def _pooling_label(row: SweepRow, with_assignments: bool) -> str:
    labels = []
    for pooling in row.experiment.poolings:
        label = str(pooling.method)
        if pooling.has_codebook:
            label += f" {pooling.words}"
        if pooling.has_codebook and with_assignments:
            label += f"/{pooling.assignments}"
        labels.append(label)
    return " + ".join(labels)
