"""The one training loop: AdamW, a checkpoint after each epoch, and DistributedDataParallel under torchrun.

Every random choice comes from the seed, the phase, the epoch and the step. So a run that resumes
ends with the same weights as one that was never stopped.
"""

import logging
import math
import zlib
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor, nn

from dietsense.runtime import Runtime
from dietsense.storage.store import Arrays, Store
from dietsense.vision.methods.states import Module
from dietsense.vision.training.distributed import DistributedContext

log = logging.getLogger(__name__)


#: The mean loss of a module on a batch of photo numbers. It draws from the generator alone.
Loss = Callable[[nn.Module, Tensor, torch.Generator], Tensor]


@dataclass(frozen=True)
class Phase:
    """An epoch draws `draws` photos: in shuffled rounds or, given `chances`, with replacement."""

    name: str
    epochs: int
    photos: Tensor
    draws: int
    learning_rate: float
    weight_decay: float
    batch: int = 32
    chances: Tensor | None = None

    def batches(self, random: torch.Generator, multiple: int) -> tuple[Tensor, ...]:
        """Return an epoch's batches of photo numbers, drawn by `random`. Each size is a multiple of `multiple`."""
        count = multiple * math.ceil(self.draws / multiple)
        if self.chances is None:
            rounds = range(math.ceil(count / len(self.photos)))
            order = torch.cat([torch.randperm(len(self.photos), generator=random) for _ in rounds])[:count]
        else:
            order = torch.multinomial(self.chances, count, replacement=True, generator=random)
        return self.photos[order].split(multiple * math.ceil(self.batch / multiple))

    def rate_at(self, progress: float) -> float:
        """Return the learning rate at a `progress` from 0 to 1: a warm-up for a tenth, then a cosine to zero."""
        return self.learning_rate * min(10 * progress, (1 + math.cos(math.pi * (progress - 0.1) / 0.9)) / 2)


@dataclass
class Trainer:
    """`history` gets (phase, epoch, training loss, validation loss) for each epoch."""

    checkpoints: Store
    seed: int
    distributed: DistributedContext
    runtime: Runtime
    history: list[tuple[str, int, float, float]] = field(default_factory=list)

    def generator(self, *purpose: object) -> torch.Generator:
        """Return a random generator that depends only on the seed and the `purpose`."""
        return torch.Generator().manual_seed(zlib.crc32(repr((self.seed, *purpose)).encode()))

    def create(self, build: Callable[[], Module], *purpose: object) -> Module:
        """Return the module that `build` makes, on the training device.

        Its initial weights depend on the seed and the `purpose`, not on the process's global state.
        """
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(self.generator(*purpose).initial_seed())
            return build().to(self.distributed.device)

    def fit(
        self,
        phase: Phase,
        module: nn.Module,
        loss: Loss,
        validate: Callable[[], float] | None = None,
        *,
        keep_best: bool = True,
    ) -> None:
        """Train the unfrozen parameters of the `module` to lower the `loss`, for one `phase`.

        `validate` gives the validation loss after each epoch. With `keep_best`, the module ends at the epoch where that
        is lowest.
        """
        weights = {name: weight for name, weight in module.named_parameters() if weight.requires_grad}
        optimiser = torch.optim.AdamW(
            weights.values(), weight_decay=phase.weight_decay, fused=self.distributed.device.type != "mps"
        )
        state = _State(weights, optimiser)
        saved = self.checkpoints.find(phase.name)
        # Every process must go on from the same epoch, even if they do not share the cache.
        epochs_saved = self.distributed.gather(len(saved["losses"]) if saved else 0)
        if saved and len(set(epochs_saved)) == 1:
            state.restore(saved)
        if 0 < len(state.losses) < phase.epochs:
            log.info("%s goes on after epoch %d.", phase.name, len(state.losses))
        replica = self.distributed.replicate(module)
        epochs = range(len(state.losses), phase.epochs)
        for epoch in self.runtime.track(phase.name, epochs, len(epochs)):
            training = self._epoch(phase, epoch, replica, optimiser, loss)
            with torch.no_grad():
                state.record(training, validate() if validate else math.nan)
            if self.distributed.rank == 0:
                self.checkpoints.put(phase.name, state.arrays())
        if keep_best:
            state.take_best()
        self.history += [(phase.name, epoch, *losses) for epoch, losses in enumerate(state.losses, start=1)]

    def _epoch(
        self, phase: Phase, epoch: int, module: nn.Module, optimiser: torch.optim.Optimizer, loss: Loss
    ) -> float:
        batches = phase.batches(self.generator(phase.name, epoch), self.distributed.size)
        total = 0.0
        for step, batch in enumerate(batches):
            optimiser.param_groups[0]["lr"] = phase.rate_at((epoch + (step + 0.5) / len(batches)) / phase.epochs)
            optimiser.zero_grad()
            share = batch[self.distributed.rank :: self.distributed.size]
            value = loss(module, share, self.generator(phase.name, epoch, step))
            value.backward()
            optimiser.step()
            total += value.item()
        return float(np.mean(self.distributed.gather(total))) / len(batches)


@dataclass
class _State:
    """All that a checkpoint holds."""

    weights: dict[str, nn.Parameter]
    optimiser: torch.optim.Optimizer
    losses: list[tuple[float, float]] = field(default_factory=list)
    best: dict[str, Tensor] = field(default_factory=dict)

    def record(self, training: float, validation: float) -> None:
        if validation < min((loss for _, loss in self.losses), default=math.inf):
            self.best = {name: weight.detach().clone() for name, weight in self.weights.items()}
        self.losses.append((training, validation))

    def take_best(self) -> None:
        for name, tensor in self.best.items():
            self.weights[name].data.copy_(tensor)

    def arrays(self) -> dict[str, np.ndarray]:
        tensors: dict[str, Tensor] = {f"best/{name}": tensor for name, tensor in self.best.items()}
        for name, weight in self.weights.items():
            tensors[f"now/{name}"] = weight
            for kind, value in self.optimiser.state[weight].items():
                tensors[f"{kind}/{name}"] = value
        arrays = {name: tensor.detach().cpu().numpy() for name, tensor in tensors.items()}
        return {"losses": np.array(self.losses), **arrays}

    def restore(self, arrays: Arrays) -> None:
        self.losses = [(training, validation) for training, validation in arrays["losses"].tolist()]
        for name, weight in self.weights.items():
            weight.data.copy_(torch.from_numpy(arrays[f"now/{name}"]))
            moments = self.optimiser.state[weight]
            moments["step"] = torch.tensor(arrays[f"step/{name}"], device=weight.device)
            for kind in ("exp_avg", "exp_avg_sq"):  # in the weight's own memory layout, as fused AdamW assumes
                moments[kind] = torch.empty_like(weight.data).copy_(torch.from_numpy(arrays[f"{kind}/{name}"]))
            if f"best/{name}" in arrays:
                self.best[name] = torch.from_numpy(arrays[f"best/{name}"])
