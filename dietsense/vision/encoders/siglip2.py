"""SigLIP 2's vision half (Tschannen et al. 2025), whose vectors lie in the same space as those of names."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from dietsense.networks.network import TRANSFORMER_BACKENDS, Backend, Forward, Network
from dietsense.runtime import Runtime
from dietsense.vision.encoders.encoding import NetworkEncoder
from dietsense.vision.encoders.samples import sample_photo
from dietsense.vision.photos import square

if TYPE_CHECKING:
    from torch import nn

SIGLIP_DIM = 768
SIGLIP_GRID = 14

_PATCH = 16
_SIDE = _PATCH * SIGLIP_GRID


@dataclass(frozen=True)
class Siglip2(NetworkEncoder):
    """Its `bag` is the last layer's 14 × 14 tokens."""

    def network(self, runtime: Runtime) -> Network:
        return Siglip2Network(self.identity.net, self.weights(runtime))

    def bag(self, photo: Image.Image, forward: Forward, key: str) -> np.ndarray:
        return forward(square(photo, _SIDE)[None])


@dataclass(frozen=True)
class Siglip2Network(Network):
    """From (1, 224, 224, 3) bytes to (196, 768) tokens."""

    TOLERANCE = 0.25
    FREE_AXES = ()

    def cpu_backends(self) -> tuple[Backend, ...]:
        return TRANSFORMER_BACKENDS

    def sample(self, seed: int) -> np.ndarray:
        return sample_photo(_SIDE, seed)

    def module(self) -> "nn.Module":
        from dietsense.vision.encoders.vit import build_siglip2

        return build_siglip2(self.weights, width=SIGLIP_DIM, patch=_PATCH, grid=SIGLIP_GRID)
