"""A sweep's rows, and the two ways of choosing among them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dietsense.audio.training.cross_validation import Predictions, in_clip_order
from dietsense.audio.training.experiment import Experiment
from dietsense.audio.training.svm import best_of
from dietsense.audio.training.validation import fused_name


@dataclass(frozen=True)
class SweepRow:
    """An `experiment`, the kind of `fusion` of its feature sets, and its held-out `predictions` per target."""

    experiment: Experiment
    fusion: str
    predictions: list[Predictions]

    @property
    def name(self) -> str:
        """The names of the row's feature sets."""
        return fused_name(self.experiment, self.fusion)

    @property
    def codebook(self) -> tuple[int | None, int | None]:
        """The words and assignments that were asked for, which are None without a codebook."""
        pooling = max(self.experiment.poolings, key=lambda pooling: pooling.has_codebook)
        return pooling.words, pooling.assignments

    def score(self, index: int) -> float:
        """Return the score on the target with this `index`."""
        target = self.experiment.targets[index]
        return target.score(self.predictions[index].final, target.known)


def best_row(rows: Sequence[SweepRow], index: int) -> int:
    """Return which of the `rows` scores best on the target with this `index`. That score is optimistic."""
    return best_of([row.score(index) for row in rows])


def nested_choice(rows: Sequence[SweepRow], index: int) -> tuple[np.ndarray, dict[str, int]]:
    """Choose among the `rows` in each fold, by their inner scores on the target with this `index`.

    Returns every clip's prediction from the row that was chosen without its speaker, and that row by speaker.
    """
    speakers = np.asarray(rows[0].experiment.speakers)
    chosen = {}
    predicted = {}
    for speaker in np.unique(speakers).tolist():
        decisions = [row.predictions[index].decisions[speaker] for row in rows]
        chosen[speaker] = best_of([fold.inner_score for fold in decisions])
        predicted[speaker] = decisions[chosen[speaker]].predicted
    return in_clip_order(predicted, speakers), chosen
