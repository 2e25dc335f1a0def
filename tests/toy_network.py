"""A network that costs nothing, whose candidates can be made slow, wrong or broken."""

import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import nn

from dietsense.networks.network import REFERENCE, Backend, Network
from dietsense.networks.weights import Weights

_NO_FILE = Weights(Path("toy"), "0" * 64)


@dataclass(frozen=True)
class ToyNetwork(Network):
    """One linear layer. `seed` sets its weights."""

    TOLERANCE = 0.05

    name: str = "toy"
    weights: Weights = _NO_FILE
    seed: int = 0
    backends: tuple[Backend, ...] = (Backend("openvino"), REFERENCE)

    def cpu_backends(self):
        return self.backends

    def sample(self, seed):
        return np.random.default_rng(seed).normal(size=(4, 8)).astype(np.float32)

    def module(self):
        layer = nn.Linear(8, 8, bias=False).requires_grad_(False)
        layer.weight.data = torch.randn(8, 8, generator=torch.Generator().manual_seed(self.seed))
        return layer


def rigged(forward, fault):
    """`forward` with a fault. All but the slow one are quicker than a sound one, so only a check can stop them."""

    def run(batch):
        time.sleep({"slow": 0.05, "none": 0.005}.get(fault, 0))
        if fault == "raises":
            raise RuntimeError("no such instruction")
        if fault == "no memory":
            raise RuntimeError("MPS backend out of memory")
        return forward(batch) * {"scaled": 1.2, "nan": np.nan, "slightly off": 1.01}.get(fault, 1)

    return run
