"""Layers that multiply 8-bit integers: by oneDNN on x86 CPUs, and on other CPUs, more slowly, in floats.

Both ways give the same integers, so a network in int8 is the same network on every machine.
Weights keep to 7 bits: CPUs without VNNI add pairs of products in 16 bits, which 8 would overflow.
"""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import TypeVar, cast

import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d, linear, pad

from dietsense.errors import DietsenseError
from dietsense.runtime import Runtime

log = logging.getLogger(__name__)

Network = TypeVar("Network")

_WEIGHT_LIMIT = 63
_HEADROOM = 1.25
_ROWS = 8  # oneDNN compiles a kernel for each shape, so rows come in multiples of this
_POINTWISE = ((1, 1), (0, 0), (1, 1), 1)  # stride, padding, dilation and groups


class DisagreementError(DietsenseError):
    """A network's weights do not bear 8 bits."""


@dataclass(frozen=True)
class Levels:
    """A byte stands for `step` × (byte − `zero`). With a `zero` of 0, clipping to a byte is a ReLU."""

    step: float
    zero: int = 0

    @classmethod
    def up_to(cls, peak: float, *, signed: bool = False) -> "Levels":
        """For values that reached `peak` in calibration."""
        return cls(max(peak, 1e-12) * _HEADROOM / (127 if signed else 255), 128 * signed)

    def bytes(self, values: Tensor) -> Tensor:
        return (values / self.step).round_().add_(self.zero).clamp_(0, 255).short().byte()

    def values(self, data: Tensor) -> Tensor:
        return data.float().sub_(self.zero).mul_(self.step)


#: ImageNet-normalised colours lie in -2.12 … 2.64.
IMAGENET_LEVELS = Levels(4.8 / 255, 113)


class Int8Linear(nn.Module):
    """Each row of the input gets its own range, so nothing is calibrated and no row affects another."""

    def __init__(self, layer: nn.Linear, *, kernels: bool) -> None:
        super().__init__()
        self.steps = _weight_steps(layer.weight)
        weights = (layer.weight / self.steps[:, None]).round_()
        self.totals, self.bias = weights.sum(dim=1) * self.steps, layer.bias
        self.weights, self.kernels, self.zeros = weights, kernels, torch.zeros(len(weights), dtype=torch.long)
        if kernels:  # as a convolution, which oneDNN runs a third faster than its matrix product
            given = (weights.char()[..., None, None], self.steps, 1.0, 0, *_POINTWISE)
            self.weights = torch.ops.onednn.qconv_prepack(*given, None)

    def forward(self, values: Tensor) -> Tensor:
        rows = values.flatten(0, -2)
        low = rows.amin(dim=1, keepdim=True)
        step = (rows.amax(dim=1, keepdim=True) - low).clamp_(min=1e-12) / 254
        low = (low / step).round_() * step  # 0 must stay 0: many values lie near it, and their errors would add up
        data = (rows - (low - step / 2)).div_(step).short().byte()  # the two casts take a third of the time of one
        if self.kernels:
            maps = pad(data, [0, 0, 0, -len(data) % _ROWS])[None, None].permute(0, 3, 1, 2)
            given = (maps, 1.0, 0, self.weights, self.steps, self.zeros, None, *_POINTWISE)
            sums = torch.ops.onednn.qconv2d_pointwise(*given, 1.0, 0, torch.float32, "none", [], "")
            sums = sums[0, :, 0, : len(data)].T
        else:
            sums = linear(data.float(), self.weights).mul_(self.steps)
        return torch.addcmul(self.bias, sums, step, out=sums).addcmul_(low, self.totals).unflatten(0, values.shape[:-1])


class Int8Convolution:
    """From (batch, channels, rows, columns) bytes on the levels `before` to bytes on those `after`."""

    def __init__(self, layer: nn.Conv2d, before: Levels, after: Levels, *, kernels: bool) -> None:
        assert layer.bias is not None
        self.before, self.after, self.kernels = before, after, kernels
        self.steps, self.bias = _weight_steps(layer.weight), layer.bias
        # Rounding the running sum keeps each kernel's total, which is what acts on a picture's flat areas.
        running = (layer.weight / self.steps.view(-1, 1, 1, 1)).flatten(2).cumsum(dim=2).round_()
        self.weights = pad(running, [1, 0]).diff().view(layer.weight.shape)
        self.geometry, self.zeros = (
            (layer.stride, cast("tuple[int, ...]", layer.padding), (1, 1), 1),
            torch.zeros(len(running), dtype=torch.long),
        )
        if kernels:
            given = (self.weights.char(), self.steps, before.step, before.zero, *self.geometry)
            self.weights = torch.ops.onednn.qconv_prepack(*given, None)

    def __call__(self, data: Tensor, shortcut: tuple[Tensor, Levels] | None = None) -> Tensor:
        """A `shortcut` is added to the result, and its bytes are used up."""
        if not self.kernels:
            sums = conv2d(data.float() - self.before.zero, self.weights, None, *self.geometry)
            values = sums * (self.before.step * self.steps.view(-1, 1, 1)) + self.bias.view(-1, 1, 1)
            return self.after.bytes(values + shortcut[1].values(shortcut[0]) if shortcut else values)
        given = (data, self.before.step, self.before.zero, self.weights, self.steps, self.zeros)
        wanted = (self.bias, *self.geometry, self.after.step, self.after.zero, None)
        if not shortcut:
            return torch.ops.onednn.qconv2d_pointwise(*given, *wanted, "none", [], "")
        added, levels = shortcut
        return torch.ops.onednn.qconv2d_pointwise.binary(
            *given, added, *wanted, levels.step, levels.zero, "sum", 1.0, "none", [], ""
        )


def max_pool(data: Tensor, kernel: int, padding: int = 0) -> Tensor:
    """At stride 2. PyTorch's own refuses bytes in the channels-last layout."""
    maps = pad(data.permute(0, 2, 3, 1), [0, 0, *[padding] * 4]) if padding else data.permute(0, 2, 3, 1)
    for axis in (1, 2):
        maps, *others = maps.unfold(axis, kernel, 2).unbind(-1)
        for other in others:
            maps = torch.maximum(maps, other)
    return maps.permute(0, 3, 1, 2)


def has_kernels() -> bool:
    """Whether integers are multiplied as such on this CPU, and so about twice as fast as floats or better."""
    return torch.backends.cpu.get_cpu_capability().startswith("AVX") and _kernels_are_right()


def has_vnni() -> bool:
    """Whether this x86 CPU has the instructions that make integers four times as fast as floats."""
    from llvmlite.binding import get_host_cpu_features

    return any(map(get_host_cpu_features().get, ("avxvnni", "avx512vnni")))


def check_agreement(net: str, cosine: float, least: float) -> None:
    if not cosine >= least:
        raise DisagreementError(f"{net} in int8 disagrees with fp32 (cosine {cosine:.4f}). Use --precision fp32.")


def int8_if_better(runtime: Runtime, quantise: Callable[[], Network]) -> Network | None:
    """What `quantise` builds, if the runtime leaves the choice open, and int8 is faster there and agrees."""
    if runtime.precision == "auto" and runtime.torch_device().type == "cpu" and has_kernels():
        try:
            return quantise()
        except DisagreementError:
            log.info("These weights disagree in int8, so they run in fp32.")
    return None


def _weight_steps(weights: Tensor) -> Tensor:
    return (
        torch.maximum(weights.flatten(1).amax(dim=1), -weights.flatten(1).amin(dim=1)).clamp_(min=1e-6) / _WEIGHT_LIMIT
    )


@cache
@torch.inference_mode()
def _kernels_are_right() -> bool:
    """oneDNN against floats, on values that include the largest products."""
    random = torch.Generator().manual_seed(0)
    with torch.device("meta"):
        dense, convolution = nn.Linear(64, 64), nn.Conv2d(64, 64, 3, padding=1)
    for layer in (dense, convolution):
        layer.weight = nn.Parameter(torch.randn(layer.weight.shape, generator=random).clamp(-1, 1), False)
        layer.bias = nn.Parameter(torch.randn(64, generator=random), False)
    data = IMAGENET_LEVELS.bytes(3 * torch.randn(2, 4, 4, 64, generator=random))
    maps, after = data.permute(0, 3, 1, 2), Levels(1.0)

    def results(kernels: bool) -> Tensor:
        convolve = Int8Convolution(convolution, IMAGENET_LEVELS, after, kernels=kernels)
        outputs = (convolve(maps), convolve(maps, (maps.clone(), Levels(0.5, 128))))
        return torch.cat([own.flatten() for own in (*outputs, Int8Linear(dense, kernels=kernels)(data.float()))])

    try:
        return bool((results(True) - results(False)).abs().max() <= 1)
    except (AttributeError, RuntimeError):  # a build of PyTorch without them
        return False
