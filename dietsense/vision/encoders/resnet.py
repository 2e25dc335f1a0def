"""ResNet-34 on the paper's patches."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

from dietsense.networks.inference import Forward, load_into
from dietsense.networks.int8 import int8_if_better
from dietsense.networks.loading import once_per_process
from dietsense.networks.weights import Weights, fetch
from dietsense.runtime import Runtime
from dietsense.storage.store import Arrays
from dietsense.vision.encoders.encoding import EncoderId
from dietsense.vision.encoders.imagenet import normalise
from dietsense.vision.encoders.patches import PAPER_SIDE, PATCH, patch_grid
from dietsense.vision.encoders.resnet_int8 import Int8ResNet
from dietsense.vision.photos import square

RESNET_DIM = 512


def cut_patches(pixels: np.ndarray, corners: np.ndarray) -> Tensor:
    """The (patches, 3, 64, 64) network input at `corners` of a 512-pixel square."""
    return normalise(_patch_bytes(pixels, corners))


def _patch_bytes(pixels: np.ndarray, corners: np.ndarray) -> Tensor:
    return torch.from_numpy(np.stack([pixels[top : top + PATCH, left : left + PATCH] for top, left in corners]))


def build_resnet(weights: Weights | None = None) -> nn.Module:
    """The network without its classifier. Without `weights`, it serves only to be timed."""
    import timm

    network = timm.create_model("resnet34", num_classes=0)
    if weights:
        load_into(network, weights.tensors(), "resnet34")
    return network.eval().to(memory_format=torch.channels_last)


@dataclass(frozen=True)
class ResNet:
    """Its `bag` has one row per patch of the grid: all of them in order, or a pool drawn by the photo's hash.

    `tuned` is a file of fine-tuned weights, in place of the pretrained ones.
    """

    identity: EncoderId
    tuned: Path | None = None

    def weights(self, runtime: Runtime) -> Weights:
        return fetch(self.identity.net, self.tuned or runtime.weights, expect=self.identity.weights)

    def encode(self, photo: Image.Image, runtime: Runtime, key: str = "0") -> Arrays:
        forward = _load(self, runtime.for_worker())
        pixels, corners = square(photo, PAPER_SIDE), patch_grid(self.identity.overlap or 0)
        if self.identity.pool:
            corners = np.random.default_rng(int(key[:16], 16)).permutation(corners)[: self.identity.pool]
        batches = np.array_split(corners, -(-len(corners) // (128 if forward.device.type == "cpu" else 1024)))
        return {"bag": torch.cat([forward(_patch_bytes(pixels, batch)) for batch in batches]).half().numpy()}


@once_per_process
def _load(encoder: ResNet, runtime: Runtime) -> Forward:
    """It takes bytes: a GPU would wait for the CPU to normalise them."""
    device = runtime.torch_device()
    network = build_resnet(encoder.weights(runtime)).to(device)
    run = int8_if_better(runtime, lambda: Int8ResNet(network)) or network
    return Forward(lambda patches: run(normalise(patches)), device, runtime.precision)
