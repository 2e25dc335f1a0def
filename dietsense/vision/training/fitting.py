"""From examples to a model, with the learner of the recipe's method."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace

import numpy as np
import torch

import dietsense
from dietsense.cluster import under_torchrun
from dietsense.errors import InputError
from dietsense.foods.catalogue import UNKNOWN
from dietsense.runtime import Runtime, set_up_device
from dietsense.storage.engines import Engines
from dietsense.storage.models import arrays_hash
from dietsense.storage.store import Store
from dietsense.vision.data.truth import NEGATIVE, POSITIVE
from dietsense.vision.encoders.encoding import encode_photos, engines_of
from dietsense.vision.methods.settings import DefaultSettings, MethodSettings, PaperSettings
from dietsense.vision.model import VisionModel, VisionTraining, photo_rows
from dietsense.vision.targets import Target
from dietsense.vision.training.default import DefaultLearner
from dietsense.vision.training.distributed import DistributedContext, joined
from dietsense.vision.training.examples import Examples
from dietsense.vision.training.job import Job
from dietsense.vision.training.learner import FitResult, Learner, TrainingData
from dietsense.vision.training.loop import Trainer
from dietsense.vision.training.paper import PaperLearner
from dietsense.vision.training.recipes import PRESETS, Recipe

_LEARNERS: dict[type[MethodSettings], Callable[[Recipe, Runtime], Learner]] = {
    DefaultSettings: DefaultLearner,
    PaperSettings: PaperLearner,
}


@dataclass(frozen=True)
class FittedModel:
    """A model, the examples that could be read, and the validation photos' (photos, targets) labels and answers."""

    model: VisionModel
    examples: Examples
    truth: np.ndarray
    probabilities: np.ndarray
    validation_use: str | None
    history: list[tuple[str, int, float, float]]
    engines: Engines


@contextmanager
def fitting(job: Job, examples: Examples, runtime: Runtime) -> Iterator[FittedModel]:
    """Encode the `examples`, learn what the `job` asks for where the `runtime` says, and yield the result.

    The checkpoints are deleted once the block has succeeded.
    """
    learner = _LEARNERS[PRESETS[job.recipe.preset].method](job.recipe, runtime)
    device = set_up_device(str(runtime.torch_device()))
    with joined(device) as distributed:
        if under_torchrun():  # each process encodes on its own device
            runtime = replace(runtime, device=str(distributed.device))
        learning = learner.start(examples, distributed)
        examples = _encode(examples, learner, distributed, runtime)
        job.check(examples)
        store = _checkpoints(job, examples, learner, distributed, runtime)
        trainer = Trainer(store, job.recipe.seed, learning, runtime)
        train, validation = _split(examples, job.recipe.validation or 0, trainer.generator("split"))
        fit = learner.learn(TrainingData(examples, train, validation, job.classes, job.grouping), trainer)
        truth = examples.truth(job.grouping.members)
        yield FittedModel(
            model=_as_model(fit, job, examples, truth),
            examples=examples,
            truth=truth[validation.numpy()],
            probabilities=fit.probabilities,
            validation_use=fit.validation_use,
            history=trainer.history,
            engines=engines_of(learner.encoders, examples.keys, runtime),
        )
        if distributed.rank == 0:
            store.empty()


def _as_model(fit: FitResult, job: Job, examples: Examples, truth: np.ndarray) -> VisionModel:
    """`truth` has the examples' (photos, targets) labels."""
    positives = {
        target.name: int((labels == POSITIVE).sum()) for target, labels in zip(job.targets, truth.T, strict=True)
    }
    unknown = None
    if fit.settings.naming and not job.named:  # a model that reports only some of its classes leaves other food alone
        last_id = max(food_class.id for food_class in job.classes)
        unknown = Target(UNKNOWN, last_id + 1, ())
    return VisionModel(
        settings=fit.settings,
        threshold=fit.threshold,
        classes=job.classes,
        targets=job.targets,
        training=VisionTraining(data=job.data, photos=len(truth), recipe=asdict(job.recipe), positives=positives),
        unknown=unknown,
        arrays={"photos": photo_rows(sorted(examples.keys)), **fit.arrays},
    )


def _encode(examples: Examples, learner: Learner, distributed: DistributedContext, runtime: Runtime) -> Examples:
    """Each process encodes its share. Returns the examples that could be read."""
    share = examples.photos.only(list(examples.photos.keys)[distributed.rank :: distributed.size])
    failures = distributed.gather(encode_photos(share, learner.encoders, runtime).failed)
    return examples.failing({name: cause for failed in failures for name, cause in failed.items()})


def _checkpoints(
    job: Job, examples: Examples, learner: Learner, distributed: DistributedContext, runtime: Runtime
) -> Store:
    """They are found again only by a run with the same data and settings."""
    encoders = [asdict(encoder.identity) for encoder in learner.encoders]
    settings = [asdict(job.recipe), encoders, [food.name for food in (*job.classes, *job.targets)]]
    data = [examples.keys, arrays_hash({"labels": examples.labels})]
    return Store.cached(
        "checkpoints", {"run": [dietsense.__version__, settings, data, distributed.size, runtime.precision]}
    )


def _split(examples: Examples, share: float, random: torch.Generator) -> tuple[torch.Tensor, torch.Tensor]:
    """Training and validation photos. Training keeps a positive and a negative of each class that has one."""
    kinds = np.hstack([examples.labels == POSITIVE, examples.labels == NEGATIVE])
    left = kinds.sum(axis=0)
    held = np.zeros(len(kinds), bool)
    wanted = max(1, round(share * len(kinds)))
    for index in torch.randperm(len(kinds), generator=random).tolist():
        if wanted and (left[kinds[index]] > 1).all():
            held[index] = True
            wanted -= 1
            left -= kinds[index]
    if not held.any():
        raise InputError(f"{len(kinds)} photos are too few to keep some for validation. Give each class several.")
    return torch.from_numpy(np.flatnonzero(~held)), torch.from_numpy(np.flatnonzero(held))
