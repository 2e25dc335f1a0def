"""Mark where a network may be rounded to 8-bit integers. The engine finds the marks, and computes in integers.

Weights that meet calibrated inputs keep to 7 bits. CPUs without VNNI add pairs of products in 16 bits, which
8 would overflow.
"""

from collections.abc import Iterable, Sequence
from typing import cast

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d, linear, pad

from dietsense.networks.imagenet import Normalisation
from dietsense.networks.transformer import Block

_SEVEN_BITS, _EIGHT_BITS = 63, 127
#: Real input may exceed the ranges of calibration by this factor before it is clipped.
_HEADROOM = 1.25
#: How much of the unevenness of a layer's input channels moves into its weights (SmoothQuant's α).
_MIGRATION = 0.65

#: The lowest and the highest value of each channel.
_Range = tuple[Tensor, Tensor]


@torch.no_grad()
def quantise(network: nn.Module, calibration: Sequence[np.ndarray]) -> nn.Module:
    """Change `network` in place, with the ranges that it reaches on the `calibration` inputs, and return it.

    A transformer's first block stays as it is: half of the error would come from it.
    """
    if blocks := [module for module in network.modules() if isinstance(module, Block)]:
        _quantise_blocks(network, blocks[1:], calibration)
    else:
        _quantise_convolutions(network, calibration)
    return network


class Rounding(nn.Module):
    """Rounds to 256 levels that span `low` to `high`. One of them is exactly 0."""

    def __init__(self, low: float, high: float) -> None:
        super().__init__()
        low, high = min(low, 0), max(high, 1e-12)
        self.step = (high - low) / 255
        self.zero = round(-low / self.step)

    def forward(self, values: Tensor) -> Tensor:
        """Return the `values`, each at its nearest level."""
        return torch.fake_quantize_per_tensor_affine(values, self.step, self.zero, 0, 255)


class Int8Linear(nn.Module):
    """A linear layer with integer weights up to `limit`. On float inputs, the engine rounds as it goes."""

    def __init__(self, weights: Tensor, bias: Tensor, limit: int) -> None:
        super().__init__()
        self.steps = nn.Parameter(_weight_steps(weights, limit)[:, None], False)
        self.integers = nn.Parameter((weights / self.steps).round_().char(), False)
        self.bias = nn.Parameter(bias, False)

    def forward(self, values: Tensor) -> Tensor:
        """Return the (..., outputs) result for the (..., inputs) `values`."""
        return linear(values, self.integers.float() * self.steps, self.bias)


class SmoothedLinear(nn.Module):
    """A linear layer on calibrated integers (SmoothQuant, Xiao et al. 2023).

    A few input channels are far larger than the others. Each is centred, and shares its scale with its weights.
    """

    def __init__(self, layer: nn.Linear, inputs: _Range) -> None:
        super().__init__()
        low, high = inputs
        centre = (low + high) / 2
        reach = ((high - low) / 2).clamp(min=1e-3)
        largest_weights = layer.weight.abs().amax(dim=0).clamp(min=1e-3)
        scale = reach**_MIGRATION / largest_weights ** (1 - _MIGRATION)
        self.centre = nn.Parameter(centre, False)
        self.factor = nn.Parameter(1 / scale, False)
        peak = _HEADROOM * float((reach / scale).max())
        self.rounding = Rounding(-peak * 128 / 127, peak)
        self.product = Int8Linear(layer.weight * scale, layer.bias + layer.weight @ centre, _SEVEN_BITS)

    def forward(self, values: Tensor) -> Tensor:
        """Return the (..., outputs) result for the (..., inputs) `values`, which it rounds first."""
        return cast(Tensor, self.product(self.rounding((values - self.centre) * self.factor)))


class Int8Convolution(nn.Module):
    """A convolution with integer weights, for input that has been rounded."""

    def __init__(self, layer: nn.Conv2d) -> None:
        super().__init__()
        self.steps = nn.Parameter(_weight_steps(layer.weight, _SEVEN_BITS).view(-1, 1, 1, 1), False)
        # Rounding the running sum keeps each kernel's total, which is what acts on a picture's flat areas.
        running = (layer.weight / self.steps).mT.flatten(2).cumsum(dim=2).round_()
        rounded = pad(running, [1, 0]).diff().view(layer.weight.mT.shape).mT
        self.integers = nn.Parameter(rounded.contiguous().char(), False)
        self.bias, self.stride, self.padding = layer.bias, layer.stride, layer.padding

    def forward(self, maps: Tensor) -> Tensor:
        """Return the convolution of the (batch, channels, rows, columns) `maps`."""
        return conv2d(maps, self.integers.float() * self.steps, self.bias, self.stride, self.padding)


def _quantise_blocks(network: nn.Module, blocks: list[Block], calibration: Sequence[np.ndarray]) -> None:
    """The layers that read normalised tokens are calibrated, if there is input for that.

    The others meet rare, huge values. The engine rounds their input token by token, which is slower but never clips.
    """
    ranges = _output_ranges(network, [norm for block in blocks for norm in (block.norm1, block.norm2)], calibration)
    for block in blocks:
        input_ranges = {"qkv": ranges.get(block.norm1), "fc1": ranges.get(block.norm2)}
        for name in ("qkv", "proj", "fc1", "fc2"):
            layer = getattr(block, name)
            if inputs := input_ranges.get(name):
                block.add_module(name, SmoothedLinear(layer, inputs))
            else:
                block.add_module(name, Int8Linear(layer.weight, layer.bias, _EIGHT_BITS))


def _quantise_convolutions(network: nn.Module, calibration: Sequence[np.ndarray]) -> None:
    """Round the pixels and the output of every ReLU, which is all that a convolution reads."""
    sources = [module for module in network.modules() if isinstance(module, nn.ReLU | Normalisation)]
    ranges = _output_ranges(network, sources, calibration)
    for name, module in list(network.named_modules()):
        if isinstance(module, nn.Conv2d):
            network.set_submodule(name, Int8Convolution(module))
        elif isinstance(module, nn.Linear):
            network.set_submodule(name, Int8Linear(module.weight, module.bias, _SEVEN_BITS))
        elif isinstance(module, Normalisation):
            extremes = module(torch.tensor([[[0] * 3, [255] * 3]]))
            network.set_submodule(name, nn.Sequential(module, Rounding(float(extremes.min()), float(extremes.max()))))
        elif module in ranges:
            peak = _HEADROOM * float(ranges[module][1].max())
            network.set_submodule(name, nn.Sequential(module, Rounding(0, peak)))


def _output_ranges(
    network: nn.Module, modules: Iterable[nn.Module], inputs: Sequence[np.ndarray]
) -> dict[nn.Module, _Range]:
    """The range of each module's output, along its last axis, while `network` runs on the `inputs`."""
    ranges: dict[nn.Module, _Range] = {}

    def widen(module: nn.Module, _: object, output: Tensor) -> None:
        leading_axes = tuple(range(output.ndim - 1))
        low, high = output.amin(dim=leading_axes), output.amax(dim=leading_axes)
        earlier_low, earlier_high = ranges.get(module, (low, high))
        ranges[module] = low.minimum(earlier_low), high.maximum(earlier_high)

    hooks = [module.register_forward_hook(widen) for module in modules]
    for batch in inputs:
        network(torch.from_numpy(batch))
    for hook in hooks:
        hook.remove()
    return ranges


def _weight_steps(weights: Tensor, limit: int) -> Tensor:
    """For each output, what one integer step of its weights stands for."""
    rows = weights.flatten(1)
    return torch.maximum(rows.amax(dim=1), -rows.amin(dim=1)).clamp_(min=1e-6) / limit
