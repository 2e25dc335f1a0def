"""DINOv2 ViT-S/14 on the whole photo."""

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

DINO_DIM = 384
TOKEN_GRID = 28

_PATCH = 14
_SIDE = _PATCH * TOKEN_GRID


@dataclass(frozen=True)
class Dinov2(NetworkEncoder):
    """Its `bag` is the class token, then 28 × 28 patch tokens."""

    def network(self, runtime: Runtime) -> Network:
        return Dinov2Network(self.identity.net, self.weights(runtime))

    def bag(self, photo: Image.Image, forward: Forward, key: str) -> np.ndarray:
        return forward(square(photo, _SIDE, Image.Resampling.BICUBIC)[None])


@dataclass(frozen=True)
class Dinov2Network(Network):
    """From (1, 392, 392, 3) bytes to (785, 384) tokens."""

    TOLERANCE = 0.2
    FREE_AXES = ()

    def cpu_backends(self) -> tuple[Backend, ...]:
        return TRANSFORMER_BACKENDS

    def sample(self, seed: int) -> np.ndarray:
        return sample_photo(_SIDE, seed)

    def calibration(self) -> list[np.ndarray]:
        """Return no inputs, so each token sets its own range. Fixed ranges were too rough for unusual pictures."""
        return []

    def module(self) -> "nn.Module":
        from dietsense.vision.encoders.vit import build_dinov2

        return build_dinov2(self.weights, width=DINO_DIM, patch=_PATCH, grid=TOKEN_GRID)
