"""Any image model of timm's on the whole photo."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from PIL import Image
from torch import Tensor, nn

from dietsense.errors import UsageError
from dietsense.networks.imagenet import Normalisation
from dietsense.networks.network import Forward, Network
from dietsense.networks.registry import timm_config, timm_model
from dietsense.networks.weights import Weights
from dietsense.runtime import Runtime
from dietsense.vision.encoders.encoding import NetworkEncoder
from dietsense.vision.encoders.patches import input_side
from dietsense.vision.encoders.samples import sample_photo
from dietsense.vision.photos import square

#: The side of the photo, unless the model takes only its own. A stride of 32 pixels then gives 14 × 14 tokens.
_SIDE = 448


@dataclass(frozen=True)
class TimmTokens(NetworkEncoder):
    """Its `bag` is the model's last map of features, row by row."""

    def network(self, runtime: Runtime) -> Network:
        return TokenNetwork(self.identity.net, self.weights(runtime), self._side)

    def bag(self, photo: Image.Image, forward: Forward, key: str) -> np.ndarray:
        return forward(square(photo, self._side, Image.Resampling.BICUBIC)[None])

    @property
    def _side(self) -> int:
        return input_side(self.identity.net, _SIDE)


@dataclass(frozen=True)
class TokenNetwork(Network):
    """From (1, `side`, `side`, 3) bytes to (tokens, width)."""

    TOLERANCE = 0.05
    FREE_AXES = ()

    side: int

    def sample(self, seed: int) -> np.ndarray:
        return sample_photo(self.side, seed)

    def module(self) -> nn.Module:
        return _Tokens(self.name, self.weights).eval()


class _Tokens(nn.Module):
    def __init__(self, name: str, weights: Weights) -> None:
        super().__init__()
        config = timm_config(name, "photos")
        self.name = name
        self.normalisation = Normalisation(config.mean, config.std)
        self.model: Any = timm_model(name, weights)

    def forward(self, pixels: Tensor) -> Tensor:
        """timm's models give a sequence of tokens, or a map with its channels first or last."""
        features: Tensor = self.model.forward_features(self.normalisation(pixels))[0]
        if features.ndim == 3 and features.shape[0] == self.model.num_features:
            return features.flatten(1).T
        if features.ndim == 3:
            return features.flatten(0, 1)
        if features.ndim != 2:
            raise UsageError(f"{self.name} gives no map of features, so it cannot outline foods. Choose another.")
        return features[-(math.isqrt(len(features)) ** 2) :]
