"""How the default method learns: a trial head that is calibrated, then the final one."""

from typing import ClassVar

import numpy as np
import torch
from scipy.optimize import minimize
from torch import Tensor

from dietsense.errors import UsageError
from dietsense.evaluation.metrics import confusion_matrix, detection_scores
from dietsense.networks.weights import fetch
from dietsense.runtime import Runtime
from dietsense.vision.encoders.dinov2 import Dinov2
from dietsense.vision.encoders.encoding import EncoderId
from dietsense.vision.methods.method import DefaultSettings
from dietsense.vision.methods.states import state_arrays
from dietsense.vision.training.examples import Examples
from dietsense.vision.training.learner import Learnt, Lesson
from dietsense.vision.training.loop import Trainer
from dietsense.vision.training.recipes import Recipe
from dietsense.vision.training.region_head import CHUNK, HeadTraining
from dietsense.vision.training.rows import StoredRegions
from dietsense.vision.training.team import Team


class DefaultLearner:
    VALIDATION_USE: ClassVar = "set the threshold"

    def __init__(self, recipe: Recipe, runtime: Runtime) -> None:
        self.epochs = recipe.epochs or 0
        self.settings = DefaultSettings(EncoderId("dinov2", fetch("dinov2", runtime.weights).sha256))
        self.encoders = [Dinov2(self.settings.encoder)]

    def start(self, examples: Examples, team: Team) -> Team:
        if team.size > 1:
            raise UsageError("torchrun applies to --preset paper. To spread this preset's encoding, use --scheduler.")
        return Team(torch.device("cpu"))  # the head is so small that a GPU would only wait for its batches

    def learn(self, lesson: Lesson, trainer: Trainer) -> Learnt:
        """A first head, trained without the validation photos, gives the calibration, the threshold and the guard
        against photos without food. The final head learns from all photos and takes those over.
        """
        regions = StoredRegions(lesson.examples.keys, self.settings, trainer.runtime)
        labels, members = torch.from_numpy(lesson.examples.labels).float(), torch.from_numpy(lesson.members).float()
        trial = HeadTraining(regions, labels, lesson.train, trainer, "Trial").learn(self.epochs)
        evidence, likeness = [], []
        for chunk in lesson.validation.split(CHUNK):
            food = trial.food(own := regions[chunk])
            evidence.append(trial.evidence(own, food * trial.foods(own) @ members))
            likeness.append(trial.likeness(own, food)[labels[chunk].any(dim=1)])
        head = HeadTraining(regions, labels, torch.arange(len(labels)), trainer, "Final").learn(self.epochs)
        truth = (labels[lesson.validation] @ members).clamp(max=1)
        head.calibration = _calibrate(torch.cat(evidence), truth)
        if len(with_food := (found := torch.cat(likeness))[found > 0]):
            head.min_likeness = 0.85 * with_food.quantile(0.01)
        chances = (torch.cat(evidence) @ head.calibration).sigmoid().numpy()
        return Learnt(self.settings, state_arrays(head, "head"), _best_threshold(truth.numpy(), chances), chances)


def _calibrate(evidence: Tensor, truth: Tensor) -> Tensor:
    """Logistic regression for all targets together, drawn toward the raw score when labels are few."""
    inputs, labels, raw = (evidence.reshape(-1, 3).double().numpy(), truth.flatten().numpy(), np.array([1.0, 0, 0]))

    def cost(weights: np.ndarray) -> float:
        logits = (inputs * weights).sum(axis=1)
        return float((np.logaddexp(0, logits) - labels * logits).sum() + ((weights - raw) ** 2).sum() / 2)

    return torch.tensor(minimize(cost, raw, bounds=[(0.1, None), (0, None), (None, None)]).x).float()


def _best_threshold(truth: np.ndarray, probabilities: np.ndarray) -> float:
    """Half the best F1 on the validation photos' labels.

    For calibrated probabilities that is where F1 peaks, and it varies less than the observed peak.
    """
    counts = (confusion_matrix(truth, probabilities >= step / 20, 2) for step in range(1, 20))
    best = np.nan_to_num([detection_scores(confusion)["f1"] for confusion in counts]).max()
    return round(max(0.25, float(best) / 2), 3) if truth.any() else 0.5
