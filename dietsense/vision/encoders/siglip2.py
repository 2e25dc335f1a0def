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


@dataclass(frozen=True)
class Shape:
    """A model has `depth` layers of this `width` in each half, and sees a photo as `grid` × `grid` patches."""

    width: int
    depth: int
    grid: int

    @property
    def side(self) -> int:
        """The pixels along a side of its input."""
        return _PATCH * self.grid

    @property
    def heads(self) -> int:
        """The number of its attention heads."""
        return self.width // 64


SHAPES = {
    "siglip2": Shape(SIGLIP_DIM, 12, SIGLIP_GRID),
    "siglip2-large": Shape(1024, 24, 16),
}


@dataclass(frozen=True)
class Siglip2(NetworkEncoder):
    """Its `bag` is the last layer's grid of tokens."""

    def network(self, runtime: Runtime) -> Network:
        return Siglip2Network(self.identity.net, self.weights(runtime))

    def bag(self, photo: Image.Image, forward: Forward, key: str) -> np.ndarray:
        return forward(square(photo, SHAPES[self.identity.net].side)[None])


@dataclass(frozen=True)
class Siglip2Network(Network):
    """From (1, side, side, 3) bytes to (patches, width) tokens."""

    TOLERANCE = 0.25
    FREE_AXES = ()

    def cpu_backends(self) -> tuple[Backend, ...]:
        return TRANSFORMER_BACKENDS

    def sample(self, seed: int) -> np.ndarray:
        return sample_photo(SHAPES[self.name].side, seed)

    def module(self) -> "nn.Module":
        from dietsense.vision.encoders.vit import build_siglip2

        shape = SHAPES[self.name]
        return build_siglip2(self.weights, width=shape.width, depth=shape.depth, patch=_PATCH, grid=shape.grid)
