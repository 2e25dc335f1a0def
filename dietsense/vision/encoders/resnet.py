"""ResNet-34 on the paper's patches."""

import math
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

from dietsense.networks.imagenet import Normalisation
from dietsense.networks.network import OPENVINO_INT8, Backend, Forward, Network
from dietsense.networks.pytorch_engine import load_into
from dietsense.networks.weights import Weights, fetch
from dietsense.runtime import Runtime
from dietsense.storage.files import content_hash
from dietsense.storage.models import arrays_hash
from dietsense.storage.store import Arrays, Store
from dietsense.vision.encoders.encoding import Encoder, EncoderId
from dietsense.vision.encoders.patches import PAPER_SIDE, PATCH, patch_grid
from dietsense.vision.encoders.samples import sample_pictures
from dietsense.vision.photos import square

RESNET_DIM = 512

_BATCH = 256


def cut_patches(pixels: np.ndarray, corners: np.ndarray) -> Tensor:
    """Return the (patches, 3, 64, 64) network input at the `corners` of (512, 512, 3) `pixels`."""
    patches: Tensor = Normalisation()(torch.from_numpy(_patch_bytes(pixels, corners)))
    return patches


def _patch_bytes(pixels: np.ndarray, corners: np.ndarray) -> np.ndarray:
    return np.stack([pixels[top : top + PATCH, left : left + PATCH] for top, left in corners])


def build_resnet(weights: Weights) -> nn.Module:
    """Return the network with these `weights`, without its classifier."""
    import timm

    network = timm.create_model("resnet34", num_classes=0)
    load_into(network, weights.tensors(), "resnet34")
    return network.eval().to(memory_format=torch.channels_last)


@dataclass(frozen=True)
class ResNet(Encoder):
    """Its `bag` has one row per patch of the grid: all of them in order, or a pool drawn by the photo's hash.

    `tuned` is a file of fine-tuned weights, in place of the pretrained ones.
    """

    tuned: Path | None = None

    def weights(self, runtime: Runtime) -> Weights:
        return fetch(self.identity.net, self.tuned or runtime.weights, expect=self.identity.weights)

    def network(self, runtime: Runtime) -> Network:
        return ResNetNetwork(self.identity.net, self.weights(runtime))

    def bag(self, photo: Image.Image, forward: Forward, key: str) -> np.ndarray:
        pixels = square(photo, PAPER_SIDE)
        corners = patch_grid(self.identity.overlap or 0)
        if self.identity.pool:
            corners = np.random.default_rng(int(key[:16], 16)).permutation(corners)[: self.identity.pool]
        batches = np.array_split(corners, math.ceil(len(corners) / _BATCH))
        return np.concatenate([forward(_patch_bytes(pixels, batch)) for batch in batches]).astype(np.float16)


def resnet_of(identity: EncoderId, arrays: Arrays) -> ResNet:
    """Return the encoder of a model with this `identity` and these `arrays`.

    A fine-tuned backbone among the arrays becomes a file in the cache, which workers can read.
    """
    backbone = {name.removeprefix("backbone."): arrays[name] for name in arrays if name.startswith("backbone.")}
    if not backbone:
        return ResNet(identity)
    store = Store.cached("checkpoints", {"backbone": arrays_hash(backbone)})
    if not store.has("backbone"):
        store.put("backbone", backbone)
    path = store.path("backbone")
    return ResNet(replace(identity, weights=content_hash(path)), path)


@dataclass(frozen=True)
class ResNetNetwork(Network):
    """From (patches, 64, 64, 3) bytes to (patches, 512) features."""

    TOLERANCE = 0.2

    def cpu_backends(self) -> tuple[Backend, ...]:
        return (OPENVINO_INT8, *super().cpu_backends())

    def sample(self, seed: int) -> np.ndarray:
        return sample_pictures(64, PATCH, seed)

    def module(self) -> nn.Module:
        return nn.Sequential(Normalisation(), build_resnet(self.weights)).eval()
