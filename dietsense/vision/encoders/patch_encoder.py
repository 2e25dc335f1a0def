"""An image model on the paper's patches: ResNet-34, or any other of timm's."""

import math
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn
from torch.nn.functional import interpolate

from dietsense.networks.imagenet import Normalisation
from dietsense.networks.network import OPENVINO_INT8, Backend, Forward, Network
from dietsense.networks.registry import timm_config, timm_model
from dietsense.networks.weights import Weights
from dietsense.runtime import Runtime
from dietsense.storage.files import content_hash
from dietsense.storage.models import arrays_hash
from dietsense.storage.store import Arrays, Store
from dietsense.vision.encoders.encoding import EncoderId, NetworkEncoder
from dietsense.vision.encoders.patches import PAPER_NET, PAPER_PATCH, PAPER_SIDE, input_side, patch_grid
from dietsense.vision.encoders.samples import sample_pictures
from dietsense.vision.photos import square

#: A batch has about so many pixels, which are 256 of the paper's patches.
_BATCH_PIXELS = 2**20


def cut_patches(pixels: np.ndarray, corners: np.ndarray, patch: int) -> np.ndarray:
    """Return the (patches, `patch`, `patch`, 3) bytes at the `corners` of (512, 512, 3) `pixels`."""
    return np.stack([pixels[top : top + patch, left : left + patch] for top, left in corners])


class PatchModule(nn.Module):
    """From (patches, side, side, 3) bytes to (patches, width), by the timm model `name` with these `weights`."""

    def __init__(self, name: str, weights: Weights) -> None:
        super().__init__()
        config = timm_config(name, "photos")
        self.normalisation = Normalisation(config.mean, config.std)
        self.name = name
        self.backbone = timm_model(name, weights).to(memory_format=torch.channels_last)

    def forward(self, patches: Tensor) -> Tensor:
        pixels = self.normalisation(patches)
        side = input_side(self.name, patches.shape[1])
        if side != patches.shape[1]:
            pixels = interpolate(pixels, side, mode="bilinear")
        features: Tensor = self.backbone(pixels)
        return features


@dataclass(frozen=True)
class PatchEncoder(NetworkEncoder):
    """Its `bag` has one row per patch of the grid: all of them in order, or a pool drawn by the photo's hash.

    A patch is `patch` pixels wide. `tuned` is a file of fine-tuned weights, in place of the pretrained ones.
    """

    patch: int = PAPER_PATCH
    tuned: Path | None = None

    def store(self, runtime: Runtime) -> Store:
        if self.patch == PAPER_PATCH:
            return self.identity.store(runtime)
        return self.identity.store(runtime, patch=self.patch)

    def weights(self, runtime: Runtime) -> Weights:
        if self.tuned:
            return Weights(self.tuned, self.identity.weights)
        return super().weights(runtime)

    def network(self, runtime: Runtime) -> Network:
        return PatchNetwork(self.identity.net, self.weights(runtime), self.patch)

    def corners(self, key: str) -> np.ndarray:
        """Return the (patches, 2) corners of the rows of the bag of the photo whose hash is `key`."""
        corners = patch_grid(self.identity.overlap or 0, self.patch)
        if not self.identity.pool:
            return corners
        order = np.random.default_rng(int(key[:16], 16)).permutation(len(corners))
        return corners[order[: self.identity.pool]]

    def bag(self, photo: Image.Image, forward: Forward, key: str) -> np.ndarray:
        pixels = square(photo, PAPER_SIDE)
        corners = self.corners(key)
        side = input_side(self.identity.net, self.patch)
        batches = np.array_split(corners, math.ceil(len(corners) * side**2 / _BATCH_PIXELS))
        return np.concatenate([forward(cut_patches(pixels, batch, self.patch)) for batch in batches])


def patch_encoder_of(identity: EncoderId, patch: int, arrays: Arrays) -> PatchEncoder:
    """Return the encoder of a model with this `identity`, this size of `patch` and these `arrays`.

    A fine-tuned backbone among the arrays becomes a file in the cache, which workers can read.
    """
    backbone = {name.removeprefix("backbone."): arrays[name] for name in arrays if name.startswith("backbone.")}
    if not backbone:
        return PatchEncoder(identity, patch)
    store = Store.cached("checkpoints", {"backbone": arrays_hash(backbone)})
    if not store.has("backbone"):
        store.put("backbone", backbone)
    path = store.path("backbone")
    return PatchEncoder(replace(identity, weights=content_hash(path)), patch, path)


@dataclass(frozen=True)
class PatchNetwork(Network):
    """From (patches, `patch`, `patch`, 3) bytes to (patches, width) features."""

    TOLERANCE = 0.2

    patch: int

    def cpu_backends(self) -> tuple[Backend, ...]:
        """Only the paper's network has been scored in int8."""
        if self.name == PAPER_NET:
            return (OPENVINO_INT8, *super().cpu_backends())
        return super().cpu_backends()

    def sample(self, seed: int) -> np.ndarray:
        side = input_side(self.name, self.patch)
        return sample_pictures(math.ceil(_BATCH_PIXELS / 4 / side**2), self.patch, seed)

    def module(self) -> nn.Module:
        return PatchModule(self.name, self.weights).eval()
