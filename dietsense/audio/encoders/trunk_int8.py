"""AlexNet's and VGG16's convolutions in 8-bit integers."""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from dietsense.audio.encoders.folding import fold, geometry
from dietsense.networks.int8 import IMAGENET_LEVELS, Int8Convolution, Levels, has_kernels, max_pool

_BATCH = 8  # the early maps of more would leave the CPU's cache


def trunk_peaks(trunk: nn.Sequential, columns: np.ndarray, cells: Tensor) -> np.ndarray:
    """The largest value after each step of the folded trunk."""
    maps, peaks = cells.permute(0, 3, 1, 2), []
    for step in fold(trunk, columns)[0]:
        maps = step.layer(maps[..., step.columns]).relu_()
        peaks.append(float(maps.max()))
    return np.array(peaks)


class Int8Trunk:
    """From (batch, rows, slices, 3) normalised cells to fc6's input. `peaks` are those of calibration."""

    def __init__(self, trunk: nn.Sequential, columns: np.ndarray, peaks: np.ndarray) -> None:
        steps, self.widen = fold(trunk, columns)
        self.steps: list[tuple[Tensor, Callable[[Tensor], Tensor]]] = []
        self.levels = IMAGENET_LEVELS
        for step, peak in zip(steps, peaks.tolist(), strict=True):
            layer: Callable[[Tensor], Tensor] = partial(max_pool, kernel=geometry(step.layer)[0])
            if isinstance(step.layer, nn.Conv2d):
                layer = Int8Convolution(step.layer, self.levels, Levels.up_to(peak), kernels=has_kernels())
                self.levels = layer.after
            self.steps.append((torch.from_numpy(step.columns), layer))

    def __call__(self, cells: Tensor) -> Tensor:
        maps = torch.cat([self._run(part) for part in IMAGENET_LEVELS.bytes(cells).split(_BATCH)])
        return self.levels.values(maps[..., self.widen].flatten(1))

    def _run(self, cells: Tensor) -> Tensor:
        maps = cells.permute(0, 3, 1, 2)
        for columns, layer in self.steps:
            if not torch.equal(columns, torch.arange(maps.shape[3])):
                maps = maps.permute(0, 2, 3, 1).index_select(2, columns).permute(0, 3, 1, 2)
            maps = layer(maps)
        return maps
