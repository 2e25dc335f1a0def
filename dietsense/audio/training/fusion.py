"""Fuse the decisions of several feature sets' SVMs, by stacked regression (Breiman 1996).

The members' weights are fitted in each fold, on decisions that the inner folds made for its training speakers. Those
are left over from choosing C, so fusing fits no further SVM.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from scipy.optimize import nnls

from dietsense.audio.corpus.targets import LabelColumn, score
from dietsense.audio.model import Readout
from dietsense.audio.training.cross_validation import Predictions, Validation, cross_validate, in_clip_order
from dietsense.audio.training.experiment import Experiment
from dietsense.audio.training.folds import Decisions
from dietsense.audio.training.svm import rescale
from dietsense.runtime import Runtime


def validate(
    experiments: Sequence[Experiment], fusion: str, runtime: Runtime, keep: Path | None = None
) -> list[Validation]:
    """Return what `cross_validate` does for the `experiments`, `runtime` and `keep`, under this kind of `fusion`.

    With `decisions`, each feature set is validated alone, unless its folds are stored already.
    """
    if fusion == "features":
        return cross_validate(experiments, runtime, keep)
    members = [member for experiment in experiments for member in experiment.members()]
    alone = iter(cross_validate(members, runtime, keep))
    validations = []
    for experiment in experiments:
        assert experiment.speakers is not None
        by_member, notes = zip(*(next(alone) for _ in experiment.features), strict=True)
        by_target = zip(experiment.targets, zip(*by_member, strict=True), strict=True)
        predictions = [_fuse_folds(target, experiment.speakers, predicted) for target, predicted in by_target]
        validations.append((predictions, [note for member_notes in notes for note in member_notes]))
    return validations


def fuse(truth: np.ndarray, members: Sequence[Decisions]) -> tuple[Decisions, np.ndarray]:
    """Return the weighted mean of the `members`' decisions in one fold, and the weights, which sum to 1.

    `truth` has the classes or quantities of the fold's training clips. A quantity is rescaled to their spread.
    """
    inner_by_member = np.stack([member.inner for member in members], axis=-1, dtype=np.float64)
    weights = _weights(truth, inner_by_member)
    inner = inner_by_member @ weights
    held_out = np.stack([member.held_out for member in members], axis=-1) @ weights
    readout = rescale(truth, inner[:, 0]) if truth.dtype.kind == "f" else Readout(tuple(np.unique(truth).tolist()))
    return Decisions(readout.predict(held_out), held_out, inner, score(truth, readout.predict(inner))), weights


def _weights(truth: np.ndarray, decisions: np.ndarray) -> np.ndarray:
    """The least-squares weights, none below 0, for (clips, outputs, members) decisions. Equal ones if none helps.

    What does not change a prediction is taken out first: a quantity's mean, or the mean over a clip's classes.
    """
    if truth.dtype.kind == "f":
        wanted = truth - truth.mean()
        given = decisions - decisions.mean(axis=0)
    else:
        is_true = truth[:, None] == np.unique(truth)
        balance = (is_true @ is_true.sum(axis=0)) ** -0.5  # each class counts alike, as in the UAR
        wanted = balance[:, None] * is_true
        given = balance[:, None, None] * (decisions - decisions.mean(axis=1, keepdims=True))
    weights, _ = nnls(given.reshape(-1, decisions.shape[-1]), wanted.ravel())
    if not weights.any():
        weights += 1
    return weights / weights.sum()


def _fuse_folds(target: LabelColumn, speakers: np.ndarray, members: Sequence[Predictions]) -> Predictions:
    decisions = {}
    weights = {}
    for speaker in np.unique(speakers).tolist():
        truth = target.values[target.known & (speakers != speaker)]
        decisions[speaker], weights[speaker] = fuse(truth, [member.decisions[speaker] for member in members])
    final = in_clip_order({speaker: fold.predicted for speaker, fold in decisions.items()}, speakers)
    return Predictions(final, decisions, weights=weights)
