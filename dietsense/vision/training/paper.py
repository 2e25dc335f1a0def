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
from dietsense.runtime import Runtime
from dietsense.storage.store import Arrays
from dietsense.vision.data.truth import EXCLUDED, NEGATIVE, POSITIVE
from dietsense.vision.encoders.backbones import pinned, token_encoder
from dietsense.vision.encoders.encoding import Encoder
from dietsense.vision.encoders.patch_encoder import PatchEncoder, PatchModule, cut_patches
from dietsense.vision.encoders.patches import PAPER_SIDE, patch_grid, surroundings
from dietsense.vision.methods.paper import PatchHead
from dietsense.vision.methods.settings import PaperSettings
from dietsense.vision.methods.states import state_arrays
from dietsense.vision.photos import square
from dietsense.vision.training.distributed import DistributedContext
from dietsense.vision.training.examples import Examples
from dietsense.vision.training.learner import FitResult, TrainingData
from dietsense.vision.training.loop import Phase, Trainer
from dietsense.vision.training.recipes import Recipe

log = logging.getLogger(__name__)

_FINETUNE_BATCH = 4
#: Gradients of the backbone and of the head meet the same optimiser, so its rate suits the backbone.
_FINETUNE_RATE = 1e-5
#: The share of the backbone's features that the short schedule hides from the head at each step. Without that,
#: attention soon rests on a few patches that it knows by heart, and the heat map shrinks to them.
_SHORT_DROPOUT = 0.7

#: From photo numbers and a seed to their instances, and to the context of each, which may have no values.
_Bags = Callable[[Tensor, int], tuple[Tensor, Tensor]]


class _Network(nn.Module):
    """Batch-norm statistics stay frozen: a batch of four photos' patches would give poor ones."""

    def __init__(self, backbone: nn.Module, head: PatchHead) -> None:
        super().__init__()
        self.backbone = backbone.requires_grad_(True)
        self.mil = head.mil

    def forward(self, instances: Tensor, context: Tensor, kept: Tensor | float = 1.0) -> Tensor:
        """The bags' logits. `kept` multiplies the features."""
        features = self.backbone(instances.flatten(0, 1)).unflatten(0, instances.shape[:2])
        return self.mil(kept * torch.cat([features, context], dim=2))[0]


class PaperLearner:
    """The `Learner` of the paper's method, for a `recipe`. The `runtime` finds the backbone's weights."""

    def __init__(self, recipe: Recipe, runtime: Runtime) -> None:
        self.recipe = recipe
        assert recipe.patch and recipe.bag and recipe.heat_threshold
        backbone = pinned(str(recipe.backbone), runtime)
        context = backbone if recipe.context else None
        self.settings = PaperSettings(
            replace(backbone, overlap=recipe.overlap), recipe.heat_threshold, recipe.patch, context
        )
        self.encoder = PatchEncoder(replace(backbone, overlap=recipe.train_overlap, pool=recipe.pool), recipe.patch)
        self.context = token_encoder(context) if context else None
        self.encoders = [self.encoder, self.context] if self.context else [self.encoder]
        self.bag = recipe.bag
        self.runtime = runtime

    def start(self, examples: Examples, distributed: DistributedContext) -> DistributedContext:
        """Time a few patches, and log what the schedule will take for these `examples`. Returns `distributed`."""
        recipe = self.recipe
        photos = len(examples.keys)
        store = self.encoder.store(self.runtime)
        to_encode = sum(not store.path(key).exists() for key in examples.keys) * (recipe.pool or 0)
        # A backward pass costs 2.5 forward ones.
        per_epoch = 3.5 * (recipe.finetune_photos or photos) + photos * (recipe.validation or 0)
        to_tune = (recipe.finetune_epochs or 0) * per_epoch * self.bag

        def expected(patches: float, seconds_a_bag: Callable[[torch.device], float]) -> timedelta:
            if not patches:
                return timedelta()
            return timedelta(seconds=round(patches / self.bag * seconds_a_bag(distributed.device) / distributed.size))

        log.info(
            "Expected time: %s to encode patches and %s to fine-tune. "
            "--schedule short, --pool, --finetune-epochs and --finetune-photos shorten it.",
            expected(to_encode, self._seconds_to_encode),
            expected(to_tune, self._seconds_in_pytorch),
        )
        return distributed

    def _seconds_to_encode(self, device: torch.device) -> float:
        runtime = replace(self.runtime, device=str(device)) if under_torchrun() else self.runtime
        encoder = replace(self.encoder, identity=replace(self.encoder.identity, pool=self.bag))
        blank = Image.new("RGB", (PAPER_SIDE, PAPER_SIDE))
        return min(timeit.repeat(lambda: encoder.encode(blank, runtime), number=1, repeat=3))

    def _seconds_in_pytorch(self, device: torch.device) -> float:
        network = self.encoder.network(self.runtime).module().to(device)
        patches = torch.zeros(self.bag, self.encoder.patch, self.encoder.patch, 3, device=device)
        return min(timeit.repeat(lambda: network(patches).cpu(), number=1, repeat=3))

    def learn(self, training_data: TrainingData, trainer: Trainer) -> FitResult:
        """Return what the `trainer` learns from the `training_data`, in one phase or in both."""
        phases = _Phases(training_data, self.recipe, self.encoder, self.context, trainer)
        arrays, probabilities = phases.run()
        use = "chose the epoch" if phases.keeps_best else None
        return FitResult(self.settings, arrays, threshold=0.5, probabilities=probabilities.numpy(), validation_use=use)


@dataclass
class _Phases:
    training_data: TrainingData
    recipe: Recipe
    encoder: PatchEncoder
    context: Encoder | None
    trainer: Trainer

    def __post_init__(self) -> None:
        self.examples = self.training_data.examples
        self.train = self.training_data.train
        self.validation = self.training_data.validation
        self.bag = self.recipe.bag or 0
        self.store = self.encoder.store(self.trainer.runtime)
        self.context_store = self.context.store(self.trainer.runtime) if self.context else None
        self.width = sum(features.shape[2] for features in self._stored(self.train[:1], seed=0))
        self.labels = torch.from_numpy(self.examples.labels).float()
        is_short = self.recipe.schedule == "short"
        self.dropout = _SHORT_DROPOUT if is_short else 0.0
        self.keeps_best = not is_short

    def run(self) -> tuple[Arrays, Tensor]:
        """The head's arrays with the backbone's if it was fine-tuned, and the validation photos' probabilities."""
        head = self.trainer.create(lambda: PatchHead(self.width, self.labels.shape[1]))
        train = self.train
        recipe = self.recipe

        frozen = Phase(
            name="Frozen backbone",
            epochs=recipe.epochs or 0,
            photos=train,
            draws=len(train),
            learning_rate=3e-4,
            weight_decay=0.05,
            chances=self._balanced_chances(),
        )
        probabilities = self._run(frozen, _Network(nn.Identity(), head), self._stored)
        if not recipe.finetune_epochs:
            return state_arrays(head, "head"), probabilities
        patch_module = PatchModule(self.encoder.identity.net, self.encoder.weights(self.trainer.runtime))
        network = _Network(patch_module, head).to(self.trainer.distributed.device)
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
        return state_arrays(head, "head") | state_arrays(patch_module.backbone, "backbone"), probabilities

    def _run(self, phase: Phase, network: nn.Module, bags: _Bags) -> Tensor:
        distributed = self.trainer.distributed
        validation = self.validation

        def on_device(photos: Tensor, seed: int) -> list[Tensor]:
            return [part.to(distributed.device) for part in bags(photos, seed)]

        def loss(module: nn.Module, batch: Tensor, random: torch.Generator) -> Tensor:
            seed = random.initial_seed()
            kept = self._kept(batch, seed).to(distributed.device) if self.dropout else 1.0
            return self._loss(module(*on_device(batch, seed), kept), batch)

        @torch.no_grad()
        def validation_logits() -> Tensor:
            logits = torch.zeros(len(validation), self.labels.shape[1])
            for rows in torch.arange(len(validation)).split(phase.batch)[distributed.rank :: distributed.size]:
                logits[rows] = network(*on_device(validation[rows], self.recipe.seed)).cpu()
            return torch.stack(distributed.gather(logits)).sum(dim=0)

        def validate() -> float:
            return float(self._loss(validation_logits(), validation))

        self.trainer.fit(phase, network, loss, validate, keep_best=self.keeps_best)
        return validation_logits().sigmoid()

    def _kept(self, photos: Tensor, seed: int) -> Tensor:
        """Dropout's factors. Like a bag, they depend on the step and the photo alone."""
        shape = (self.bag, self.width)
        draws = [np.random.default_rng([seed, int(photo), 1]).random(shape, np.float32) for photo in photos]
        return torch.from_numpy(np.stack(draws) >= self.dropout) / (1 - self.dropout)

    def _loss(self, logits: Tensor, photos: Tensor) -> Tensor:
        labels = self.labels[photos].to(logits.device)
        return binary_cross_entropy_with_logits(logits, labels.clamp(min=0), weight=(labels != EXCLUDED).float())

    def _stored(self, photos: Tensor, seed: int) -> tuple[Tensor, Tensor]:
        bags, contexts = [], []
        for photo in photos:
            key = self.examples.keys[photo]
            pool = self.store.get(key)["bag"]
            drawn = self._draw(len(pool), seed, photo)
            bags.append(pool[drawn])
            contexts.append(self._context_at(self.encoder.corners(key)[drawn], key))
        return torch.from_numpy(np.stack(bags)).float(), torch.from_numpy(np.stack(contexts))

    def _patches(self, photos: Tensor, seed: int) -> tuple[Tensor, Tensor]:
        grid = patch_grid(self.recipe.train_overlap or 0, self.encoder.patch)
        bags, contexts = [], []
        for photo in photos:
            corners = grid[self._draw(len(grid), seed, photo)]
            bags.append(cut_patches(square(self.examples.photo(int(photo)), PAPER_SIDE), corners, self.encoder.patch))
            contexts.append(self._context_at(corners, self.examples.keys[photo]))
        return torch.from_numpy(np.stack(bags)), torch.from_numpy(np.stack(contexts))

    def _context_at(self, corners: np.ndarray, key: str) -> np.ndarray:
        if self.context_store is None:
            return np.zeros((len(corners), 0), np.float32)
        return surroundings(self.context_store.get(key)["bag"], corners, self.encoder.patch)

    def _balanced_chances(self) -> Tensor:
        """Oversample, so that each target's positives are drawn as often as its negatives."""
        labels = self.labels[self.train]
        kinds = torch.cat([labels == POSITIVE, labels == NEGATIVE], dim=1).float()
        return (kinds / kinds.sum(dim=0).clamp(min=1)).sum(dim=1)

    def _draw(self, patches: int, seed: int, photo: Tensor) -> np.ndarray:
        """A fresh bag's places among so many patches. It depends on the step and the photo, not on the process."""
        return np.random.default_rng([seed, int(photo)]).choice(patches, self.bag, replace=False)
