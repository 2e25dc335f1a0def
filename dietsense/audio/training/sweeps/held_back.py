"""Confirm each target's best row on the test partition, as the paper's Table III does. That is one more fold."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from dietsense.audio.corpus import eat
from dietsense.audio.corpus.targets import LabelColumn, read_speakers, read_target
from dietsense.audio.scoring import score_target
from dietsense.audio.training import folds
from dietsense.audio.training.experiment import Experiment
from dietsense.audio.training.fusion import fuse
from dietsense.audio.training.sweeps.rows import SweepRow, best_row
from dietsense.errors import InputError
from dietsense.runtime import Runtime
from dietsense.storage.files import listing


@dataclass(frozen=True)
class Confirmation:
    """What the best row `predicted` for the test `clips`, and their `truth`. Without any, `scores` is empty."""

    clips: list[str]
    truth: LabelColumn
    predicted: np.ndarray
    scores: dict[str, Any]
    notes: list[str]

    def submission(self) -> bytes:
        """Return the predictions in the format of the EAT challenge."""
        answers = self.predicted.tolist()
        if self.truth.is_quantity:
            answers = [f"{value:.6g}" for value in answers]
        return eat.submission(self.clips, answers)


def with_test_clips(experiment: Experiment) -> Experiment:
    """Return the `experiment` with the test partition's clips after its own. Raises `InputError` if there are none."""
    labels = experiment.labels
    test = [clip for clip in sorted(labels.test) if all(clip in features.clips for features in experiment.features)]
    if not test:
        raise InputError("--test needs a test partition with readable clips.")
    clips = [*experiment.clips, *test]
    test_speakers = read_speakers(labels, str(experiment.group), clips)[len(experiment.clips) :]
    if experiment.design.normalize and not all(test_speakers):
        raise InputError("--normalize speaker with --test needs the speaker of every test clip.")
    targets = [
        read_target(labels, target.name, clips, "regression" if target.is_quantity else "classification")
        for target in experiment.targets
    ]
    speakers = np.concatenate([np.asarray(experiment.speakers), test_speakers])
    return replace(experiment, clips=clips, speakers=speakers, targets=targets)


def confirm(rows: Sequence[SweepRow], runtime: Runtime, keep: Path) -> list[Confirmation]:
    """Return for each target how the best of the `rows` does on the test partition, after training on all other clips.

    The work runs on the `runtime`, and is stored in the folder `keep`.
    """
    targets = range(len(rows[0].experiment.targets))
    return [
        _confirm(rows[best_row(rows, index)], index, runtime, keep)
        for index in runtime.track("Scoring the test partition", targets, len(targets))
    ]


def _confirm(row: SweepRow, index: int, runtime: Runtime, keep: Path) -> Confirmation:
    whole = with_test_clips(row.experiment)
    train = np.arange(len(whole.clips)) < len(row.experiment.clips)
    target = whole.targets[index]
    if row.fusion == "decisions":
        members = [_decide(member, train, index, runtime, keep) for member in whole.members()]
        decisions, _ = fuse(target.values[target.known & train], members)
    else:
        decisions = _decide(whole, train, index, runtime, keep)
    clips = whole.clips[len(row.experiment.clips) :]
    truth = replace(target, values=target.values[~train])
    if not truth.known.any():
        note = f"The test partition's labels for '{target.name}' are withheld, so it has predictions but no score."
        return Confirmation(clips, truth, decisions.predicted, {}, [note])
    speakers = np.asarray(whole.speakers)[~train]
    scores = score_target(truth, decisions.predicted, speakers if all(speakers) else None, whole.design.seed)
    published = whole.published(truth, "test", speakers[truth.known])
    notes = _overlap_notes(row.experiment, clips, speakers) + published.notes
    return Confirmation(clips, truth, decisions.predicted, scores | published.metrics(), notes)


def _decide(whole: Experiment, train: np.ndarray, index: int, runtime: Runtime, keep: Path) -> folds.Decisions:
    """All targets are fitted and stored at once, as they share the search for words."""
    store = folds.fold_store(whole, keep)
    fold = store.remembered("test", lambda: folds.run_fold(whole, train, folds.pool_once(whole), runtime))
    return folds.stored_decisions(fold, index, whole.targets[index])


def _overlap_notes(training: Experiment, clips: list[str], speakers: np.ndarray) -> list[str]:
    """Notes on the speakers and files of the test `clips` that are in training too."""
    hashes = training.features[0].clips
    trained_on = {hashes[clip] for clip in training.clips}
    notes = []
    if both := np.intersect1d(np.asarray(training.speakers), speakers).tolist():
        notes.append(f"Speakers in both training and test, which inflates the score: {listing(both)}.")
    if copies := [clip for clip in clips if hashes[clip] in trained_on]:
        notes.append(f"Test clips that are copies of training clips, which inflates the score: {listing(copies, 5)}.")
    return notes
