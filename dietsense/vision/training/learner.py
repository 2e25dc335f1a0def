"""The interface by which each method learns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from torch import Tensor

from dietsense.storage.store import Arrays
from dietsense.vision.encoders.encoding import Encoder
from dietsense.vision.methods.settings import MethodSettings
from dietsense.vision.targets import Grouping, Target
from dietsense.vision.training.distributed import DistributedContext
from dietsense.vision.training.examples import Examples
from dietsense.vision.training.loop import Trainer


@dataclass(frozen=True)
class TrainingData:
    """The photos to learn from, the numbers of those for training and for validation, and the classes."""

    examples: Examples
    train: Tensor
    validation: Tensor
    classes: list[Target]
    grouping: Grouping


@dataclass(frozen=True)
class FitResult:
    """A method's settings and arrays, its threshold, and its (validation photos, targets) probabilities.

    `validation_use` says what those photos did besides being scored, if anything.
    """

    settings: MethodSettings
    arrays: Arrays
    threshold: float
    probabilities: np.ndarray
    validation_use: str | None


class Learner(Protocol):
    """Built from a `Recipe` and a `Runtime`."""

    @property
    def encoders(self) -> Sequence[Encoder]:
        """Their stores are filled before `learn`."""

    def start(self, examples: Examples, distributed: DistributedContext) -> DistributedContext:
        """Check or announce what lies ahead for these `examples`, before any encoding.

        `distributed` has the processes that were started. Returns the context in which to learn.
        """

    def learn(self, training_data: TrainingData, trainer: Trainer) -> FitResult:
        """Return what the `trainer` learns from the `training_data`."""
