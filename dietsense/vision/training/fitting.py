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
from dietsense.runtime import Runtime
from dietsense.storage.engines import Engines
from dietsense.storage.models import arrays_hash
from dietsense.storage.store import Store
from dietsense.vision.data.truth import NEGATIVE, POSITIVE
from dietsense.vision.encoders.encoding import encode_photos, engines_of
from dietsense.vision.methods.method import DefaultSettings, MethodSettings, PaperSettings
from dietsense.vision.model import VisionModel, VisionTraining, photo_rows
from dietsense.vision.targets import Target
from dietsense.vision.training.default import DefaultLearner
from dietsense.vision.training.distributed import DistributedContext, joined
from dietsense.vision.training.examples import Examples
from dietsense.vision.training.job import Job
from dietsense.vision.training.learner import Learner, TrainingData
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
    """Encode and learn. The checkpoints are deleted once the block has succeeded."""
    learner = _LEARNERS[PRESETS[job.recipe.preset].method](job.recipe, runtime)
    with joined(runtime.torch_device()) as distributed:
        if under_torchrun():  # each process encodes on its own device
            runtime = replace(runtime, device=str(distributed.device))
        learning = learner.start(examples, distributed)
        examples = _encode(examples, learner, distributed, runtime)
        job.check(examples)
        store = _checkpoints(job, examples, learner, distributed, runtime)
        trainer = Trainer(store, job.recipe.seed, learning, runtime)
        train, validation = _split(examples, job.recipe.validation or 0, trainer.generator("split"))
        learnt = learner.learn(TrainingData(examples, train, validation, job.classes, job.grouping), trainer)
        truth = examples.truth(job.grouping.members)
        counts = {target.name: int((own == POSITIVE).sum()) for target, own in zip(job.targets, truth.T, strict=True)}
        training = VisionTraining(job.data, len(truth), asdict(job.recipe), counts)
        photos = photo_rows(sorted(examples.keys))
        arrays = {"photos": photos, **learnt.arrays}
        # A model that reports only some of its classes leaves the other food alone.
        last = max(own.id for own in job.classes)
        unknown = Target(UNKNOWN, last + 1, ()) if learnt.settings.naming and not job.named else None
        model = VisionModel(
            learnt.settings, learnt.threshold, job.classes, job.targets, training, unknown, arrays=arrays
        )
        labels = truth[validation.numpy()]
        engines = engines_of(learner.encoders, examples.keys, runtime)
        yield FittedModel(
            model, examples, labels, learnt.probabilities, learnt.validation_use, trainer.history, engines
        )
        if distributed.rank == 0:
            store.empty()


def _encode(examples: Examples, learner: Learner, distributed: DistributedContext, runtime: Runtime) -> Examples:
    """Each process of the team encodes its share. Returns the examples that could be read."""
    share = examples.photos.only(list(examples.photos.keys)[distributed.rank :: distributed.size])
    failures = distributed.gather(encode_photos(share, learner.encoders, runtime).failed)
    return examples.failing({name: cause for failed in failures for name, cause in failed.items()})


def _checkpoints(
    job: Job, examples: Examples, learner: Learner, distributed: DistributedContext, runtime: Runtime
) -> Store:
    """They are found again only by a run with the same data and settings."""
    encoders = [asdict(encoder.identity) for encoder in learner.encoders]
    settings = [asdict(job.recipe), encoders, [own.name for own in (*job.classes, *job.targets)]]
    data = [examples.keys, arrays_hash({"labels": examples.labels})]
    return Store.cached(
        "checkpoints", {"run": [dietsense.__version__, settings, data, distributed.size, runtime.precision]}
    )


def _split(examples: Examples, share: float, random: torch.Generator) -> tuple[torch.Tensor, torch.Tensor]:
    """Training and validation photos. Training keeps a positive and a negative of each class that has one."""
    kinds = np.hstack([examples.labels == POSITIVE, examples.labels == NEGATIVE])
    left, held = kinds.sum(axis=0), np.zeros(len(kinds), bool)
    wanted = max(1, round(share * len(kinds)))
    for index in torch.randperm(len(kinds), generator=random).tolist():
        if wanted and (left[kinds[index]] > 1).all():
            held[index], wanted = True, wanted - 1
            left -= kinds[index]
    if not held.any():
        raise InputError(f"{len(kinds)} photos are too few to keep some for validation. Give each class several.")
    return torch.from_numpy(np.flatnonzero(~held)), torch.from_numpy(np.flatnonzero(held))
