"""The vision transformer of DINOv2 and SigLIP 2."""

import torch
from torch import Tensor, nn

from dietsense.networks.inference import Forward, load_into
from dietsense.networks.int8 import int8_if_better
from dietsense.networks.transformer import Activation, Block, in_int8
from dietsense.runtime import Runtime
from dietsense.vision.encoders.imagenet import normalise
from dietsense.vision.encoders.samples import sample_pictures

DEPTH = 12

_CHECKED_GRID = 4


class VisionTransformer(nn.Module):
    """From (batch, 3, side, side) to (batch, tokens, width). The `leading` tokens, if any, come before the patches."""

    def __init__(self, width: int, patch: int, grid: int, leading: int, activation: Activation) -> None:
        super().__init__()
        self.embed = nn.Conv2d(3, width, patch, patch)
        self.leading, self.positions = (nn.Parameter(torch.empty(1, count, width)) for count in (leading, grid**2))
        self.blocks = nn.ModuleList(Block(width, 1e-6, activation) for _ in range(DEPTH))
        self.norm = nn.LayerNorm(width, 1e-6)

    def forward(self, pixels: Tensor) -> Tensor:
        hidden = self._tokens(pixels)
        for block in self.blocks:
            hidden = block(hidden)
        return self.norm(hidden)

    def _tokens(self, pixels: Tensor) -> Tensor:
        patches = self.embed(pixels).flatten(2).mT
        patches = patches + self.positions[:, : patches.shape[1]]
        return torch.cat([self.leading.expand(len(pixels), -1, -1), patches], dim=1)

    def ready(self, net: str, state: dict[str, Tensor], runtime: Runtime) -> Forward:
        """With these weights, on the runtime's device and in its arithmetic."""
        load_into(self, state, net)
        self.to(device := runtime.torch_device())
        sample = normalise(sample_pictures(1, _CHECKED_GRID * self.embed.stride[0], seed=1))
        self.blocks = int8_if_better(runtime, lambda: in_int8(net, self.blocks, self._tokens(sample))) or self.blocks
        return Forward(self, device, runtime.precision)
