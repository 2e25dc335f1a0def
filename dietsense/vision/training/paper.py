"""How the paper's method learns: first the head on frozen patches, then everything end to end."""

import logging
import timeit
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import timedelta

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from dietsense.cluster import under_torchrun
from dietsense.networks.weights import Weights, fetch
from dietsense.runtime import Runtime
from dietsense.storage.store import Arrays, Store
from dietsense.vision.data.truth import EXCLUDED, NEGATIVE, POSITIVE
from dietsense.vision.encoders.encoding import EncoderId
from dietsense.vision.encoders.patches import PAPER_SIDE, PATCH, patch_grid
from dietsense.vision.encoders.resnet import RESNET_DIM, ResNet, build_resnet, cut_patches
from dietsense.vision.methods.paper import PatchHead
from dietsense.vision.methods.settings import PaperSettings
from dietsense.vision.methods.states import state_arrays
from dietsense.vision.photos import square
from dietsense.vision.training.distributed import DistributedContext
from dietsense.vision.training.examples import Examples
from dietsense.vision.training.learner import FitResult, TrainingData
from dietsense.vision.training.loop import Phase, Trainer
from dietsense.vision.training.recipes import BAG, TRAINING_OVERLAP, Recipe

log = logging.getLogger(__name__)

_FINETUNE_BATCH = 4
#: Gradients of the backbone and of the head meet the same optimiser, so its rate suits the backbone.
_FINETUNE_RATE = 1e-5
#: The share of ResNet's features that the short schedule hides from the head at each step. Without that, attention
#: soon rests on a few patches that it knows by heart, and the heat map shrinks to them.
_SHORT_DROPOUT = 0.7

_Bags = Callable[[Tensor, int], Tensor]


class _Network(nn.Module):
    """Batch-norm statistics stay frozen: a batch of four photos' patches would give poor ones."""

    def __init__(self, backbone: nn.Module, head: PatchHead) -> None:
        super().__init__()
        self.backbone = backbone.requires_grad_(True)
        self.mil = head.mil

    def forward(self, instances: Tensor, kept: Tensor | float = 1.0) -> Tensor:
        """The bags' logits. `kept` multiplies the features."""
        return self.mil(kept * self.backbone(instances.flatten(0, 1)).unflatten(0, instances.shape[:2]))[0]


class PaperLearner:
    """The `Learner` of the paper's method, for a `recipe`. The `runtime` finds ResNet-34's weights."""

    def __init__(self, recipe: Recipe, runtime: Runtime) -> None:
        self.recipe = recipe
        self.weights = fetch("resnet34", runtime.weights)
        self.identity = EncoderId("resnet34", self.weights.sha256, TRAINING_OVERLAP, recipe.pool)
        self.encoders = [ResNet(self.identity)]
        self.runtime = runtime

    def start(self, examples: Examples, distributed: DistributedContext) -> DistributedContext:
        """Time a few patches, and log what the schedule will take for these `examples`. Returns `distributed`."""
        recipe = self.recipe
        photos = len(examples.keys)
        store = self.identity.store(self.runtime)
        to_encode = sum(not store.path(key).exists() for key in examples.keys) * (recipe.pool or 0)
        # A backward pass costs 2.5 forward ones.
        per_epoch = 3.5 * (recipe.finetune_photos or photos) + photos * (recipe.validation or 0)
        to_tune = (recipe.finetune_epochs or 0) * per_epoch * BAG

        def expected(patches: float, seconds_a_bag: Callable[[torch.device], float]) -> timedelta:
            if not patches:
                return timedelta()
            return timedelta(seconds=round(patches / BAG * seconds_a_bag(distributed.device) / distributed.size))

        log.info(
            "Expected time: %s to encode patches and %s to fine-tune. "
            "--schedule short, --pool, --finetune-epochs and --finetune-photos shorten it.",
            expected(to_encode, self._seconds_to_encode),
            expected(to_tune, self._seconds_in_pytorch),
        )
        return distributed

    def _seconds_to_encode(self, device: torch.device) -> float:
        runtime = replace(self.runtime, device=str(device)) if under_torchrun() else self.runtime
        encoder = ResNet(replace(self.identity, pool=BAG))
        blank = Image.new("RGB", (PAPER_SIDE, PAPER_SIDE))
        return min(timeit.repeat(lambda: encoder.encode(blank, runtime), number=1, repeat=3))

    def _seconds_in_pytorch(self, device: torch.device) -> float:
        network = build_resnet(self.weights).to(device)
        patches = torch.zeros(BAG, 3, PATCH, PATCH, device=device)
        return min(timeit.repeat(lambda: network(patches).cpu(), number=1, repeat=3))

    def learn(self, training_data: TrainingData, trainer: Trainer) -> FitResult:
        """Return what the `trainer` learns from the `training_data`, in one phase or in both."""
        phases = _Phases(training_data.examples, training_data.train, training_data.validation, self.recipe, trainer)
        arrays, probabilities = phases.run(self.identity.store(self.runtime), self.weights)
        settings = PaperSettings(replace(self.identity, overlap=self.recipe.overlap, pool=None))
        use = "chose the epoch" if phases.keeps_best else None
        return FitResult(settings, arrays, threshold=0.5, probabilities=probabilities.numpy(), validation_use=use)


@dataclass
class _Phases:
    examples: Examples
    train: Tensor
    validation: Tensor
    recipe: Recipe
    trainer: Trainer

    def __post_init__(self) -> None:
        self.labels = torch.from_numpy(self.examples.labels).float()
        is_short = self.recipe.schedule == "short"
        self.dropout = _SHORT_DROPOUT if is_short else 0.0
        self.keeps_best = not is_short

    def run(self, store: Store, weights: Weights) -> tuple[Arrays, Tensor]:
        """The head's arrays with the backbone's if it was fine-tuned, and the validation photos' probabilities."""
        head = self.trainer.create(lambda: PatchHead(self.labels.shape[1]))
        train = self.train
        recipe = self.recipe

        def stored(photos: Tensor, seed: int) -> Tensor:
            pools = (store.get(self.examples.keys[photo])["bag"] for photo in photos)
            return torch.from_numpy(
                np.stack([_draw(pool, seed, photo) for pool, photo in zip(pools, photos, strict=True)])
            ).float()

        frozen = Phase(
            name="Frozen backbone",
            epochs=recipe.epochs or 0,
            photos=train,
            draws=len(train),
            learning_rate=3e-4,
            weight_decay=0.05,
            chances=self._balanced_chances(),
        )
        probabilities = self._run(frozen, _Network(nn.Identity(), head), stored)
        if not recipe.finetune_epochs:
            return state_arrays(head, "head"), probabilities
        network = _Network(build_resnet(weights), head).to(self.trainer.distributed.device)
        draws = recipe.finetune_photos or len(train)
        tuning = Phase(
            name="Fine-tuning",
            epochs=recipe.finetune_epochs,
            photos=train,
            draws=draws,
            learning_rate=_FINETUNE_RATE,
            weight_decay=0.05,
            batch=_FINETUNE_BATCH,
            chances=frozen.chances,
        )
        probabilities = self._run(tuning, network, self._patches)
        return state_arrays(head, "head") | state_arrays(network.backbone, "backbone"), probabilities

    def _run(self, phase: Phase, network: nn.Module, bags: _Bags) -> Tensor:
        distributed = self.trainer.distributed
        validation = self.validation

        def loss(module: nn.Module, batch: Tensor, random: torch.Generator) -> Tensor:
            seed = random.initial_seed()
            kept = self._kept(batch, seed).to(distributed.device) if self.dropout else 1.0
            return self._loss(module(bags(batch, seed).to(distributed.device), kept), batch)

        @torch.no_grad()
        def validation_logits() -> Tensor:
            logits = torch.zeros(len(validation), self.labels.shape[1])
            for rows in torch.arange(len(validation)).split(phase.batch)[distributed.rank :: distributed.size]:
                logits[rows] = network(bags(validation[rows], self.recipe.seed).to(distributed.device)).cpu()
            return torch.stack(distributed.gather(logits)).sum(dim=0)

        def validate() -> float:
            return float(self._loss(validation_logits(), validation))

        self.trainer.fit(phase, network, loss, validate, keep_best=self.keeps_best)
        return validation_logits().sigmoid()

    def _kept(self, photos: Tensor, seed: int) -> Tensor:
        """Dropout's factors. Like a bag, they depend on the step and the photo alone."""
        draws = [np.random.default_rng([seed, int(photo), 1]).random((BAG, RESNET_DIM), np.float32) for photo in photos]
        return torch.from_numpy(np.stack(draws) >= self.dropout) / (1 - self.dropout)

    def _loss(self, logits: Tensor, photos: Tensor) -> Tensor:
        labels = self.labels[photos].to(logits.device)
        return binary_cross_entropy_with_logits(logits, labels.clamp(min=0), weight=(labels != EXCLUDED).float())

    def _patches(self, photos: Tensor, seed: int) -> Tensor:
        squares = (square(self.examples.photo(int(photo)), PAPER_SIDE) for photo in photos)
        grid = patch_grid(TRAINING_OVERLAP)
        return torch.stack(
            [cut_patches(pixels, _draw(grid, seed, photo)) for pixels, photo in zip(squares, photos, strict=True)]
        )

    def _balanced_chances(self) -> Tensor:
        """Oversample, so that each target's positives are drawn as often as its negatives."""
        labels = self.labels[self.train]
        kinds = torch.cat([labels == POSITIVE, labels == NEGATIVE], dim=1).float()
        return (kinds / kinds.sum(dim=0).clamp(min=1)).sum(dim=1)


def _draw(pool: np.ndarray, seed: int, photo: Tensor) -> np.ndarray:
    """A fresh bag. It depends on the step and the photo, not on which process has the photo."""
    return pool[np.random.default_rng([seed, int(photo)]).choice(len(pool), BAG, replace=False)]
