"""Pixels as the networks trained on ImageNet expect them."""

import numpy as np
import torch
from torch import Tensor

_MEAN = torch.tensor([0.485, 0.456, 0.406]).view(3, 1, 1)
_DEVIATION = torch.tensor([0.229, 0.224, 0.225]).view(3, 1, 1)


def normalise(pixels: np.ndarray | Tensor) -> Tensor:
    """(..., height, width, 3) bytes as (..., 3, height, width) ImageNet input, on the device that they are on."""
    shades = torch.as_tensor(pixels).movedim(-1, -3) / 255
    return (shades - _MEAN.to(shades.device)) / _DEVIATION.to(shades.device)
