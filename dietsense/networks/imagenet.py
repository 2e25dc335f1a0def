"""Pixels as image networks expect them."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn


class Normalisation(nn.Module):
    """From (..., height, width, 3) bytes to (..., 3, height, width) input. The default statistics are ImageNet's.

    It is part of a network, so that a GPU is sent bytes and does not wait for the CPU to convert them.
    """

    mean: Tensor
    deviation: Tensor

    def __init__(
        self, mean: Sequence[float] = (0.485, 0.456, 0.406), deviation: Sequence[float] = (0.229, 0.224, 0.225)
    ) -> None:
        super().__init__()
        self.register_buffer("mean", torch.tensor(mean, device="cpu").view(3, 1, 1), persistent=False)
        self.register_buffer("deviation", torch.tensor(deviation, device="cpu").view(3, 1, 1), persistent=False)

    def forward(self, pixels: Tensor) -> Tensor:
        """Return the standardised input for the (..., height, width, 3) bytes in `pixels`."""
        shades = pixels.float().transpose(-1, -3).transpose(-1, -2) / 255
        return (shades - self.mean) / self.deviation
