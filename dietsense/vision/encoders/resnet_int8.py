"""ResNet-34 in 8-bit integers."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_eval

from dietsense.networks.int8 import IMAGENET_LEVELS, Int8Convolution, Levels, check_agreement, max_pool
from dietsense.vision.encoders.imagenet import normalise
from dietsense.vision.encoders.patches import PATCH
from dietsense.vision.encoders.samples import sample_pictures

_LEAST_COSINE = 0.98


class Int8ResNet:
    """timm's network, for a CPU with integer kernels: from normalised patches to their pooled features."""

    @torch.inference_mode()
    def __init__(self, network: Any) -> None:
        maps = normalise(sample_pictures(64, PATCH, seed=0))
        self.stem, maps = _calibrated(network.conv1, network.bn1, IMAGENET_LEVELS, maps)
        maps, levels, self.blocks = network.maxpool(maps), self.stem.after, []
        for block in (*network.layer1, *network.layer2, *network.layer3, *network.layer4):
            first, inner = _calibrated(block.conv1, block.bn1, levels, maps)
            side = None
            if block.downsample:
                side, maps = _calibrated(block.downsample[0], block.downsample[1], levels, maps, signed=True)
            second, maps = _calibrated(block.conv2, block.bn2, first.after, inner, shortcut=maps)
            self.blocks.append((first, second, side))
            levels = second.after
        check = normalise(sample_pictures(16, PATCH, seed=1))
        check_agreement("resnet34", float(torch.cosine_similarity(self(check), network(check)).mean()), _LEAST_COSINE)

    def __call__(self, patches: Tensor) -> Tensor:
        data = max_pool(self.stem(IMAGENET_LEVELS.bytes(patches)), 3, padding=1)
        for first, second, side in self.blocks:
            data = second(first(data), (side(data), side.after) if side else (data, first.before))
        return second.after.values(data).mean(dim=(2, 3))


def _calibrated(
    convolution: nn.Conv2d,
    norm: nn.BatchNorm2d,
    before: Levels,
    maps: Tensor,
    *,
    shortcut: Tensor | float = 0.0,
    signed: bool = False,
) -> tuple[Int8Convolution, Tensor]:
    """The layer in int8, and its exact output for `maps`. Unless `signed`, a ReLU follows it."""
    layer = fuse_conv_bn_eval(convolution, norm)
    maps = layer(maps) + shortcut
    maps = maps if signed else maps.relu()
    return Int8Convolution(layer, before, Levels.up_to(float(maps.abs().max()), signed=signed), kernels=True), maps
