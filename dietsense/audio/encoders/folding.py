"""Skip the work that a plot repeats.

A 160 ms plot has 9 slices, stretched over 224 columns. So the early feature maps hold long runs
of equal columns, and each run needs computing only once. This changes no value.
"""

from copy import deepcopy
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn


@dataclass(frozen=True)
class FoldedStep:
    """Pick `columns` from the previous step's output, then apply `layer` (a convolution has a ReLU)."""

    columns: np.ndarray
    layer: nn.Conv2d | nn.MaxPool2d


def fold(trunk: nn.Sequential, columns: np.ndarray) -> tuple[list[FoldedStep], np.ndarray]:
    """Plan `trunk` for an image whose column i is column `columns[i]` of a narrower input.

    Returns the steps, and the columns that widen the last step's output to its true size.
    """
    steps = []
    for layer in trunk:
        if isinstance(layer, nn.Conv2d) and (layer.kernel_size, layer.stride) == ((3, 3), (1, 1)):
            padded = np.concatenate([[-1], columns, [-1]])
            picked, columns_after = _first_of_each_run(np.stack([padded[:-2], columns, padded[2:]], axis=1))
            steps.append(FoldedStep(columns[picked], layer))
        elif isinstance(layer, nn.MaxPool2d) and layer.kernel_size == 2:
            pairs = columns.reshape(-1, 2)
            picked, columns_after = _first_of_each_run(pairs)
            steps.append(FoldedStep(pairs[picked].ravel(), layer))
        elif isinstance(layer, nn.Conv2d | nn.MaxPool2d):
            kernel, stride, padding = geometry(layer)
            columns_after = np.arange((len(columns) + 2 * padding - kernel) // stride + 1)
            steps.append(FoldedStep(columns, layer))
        else:
            continue
        columns = columns_after
    return steps, columns


def geometry(layer: nn.Conv2d | nn.MaxPool2d) -> tuple[int, int, int]:
    """Return the kernel size, stride and padding of a square `layer`."""
    kernel, stride, padding = (int(np.ravel(size)[0]) for size in (layer.kernel_size, layer.stride, layer.padding))
    return kernel, stride, padding


def _first_of_each_run(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which rows differ from the one before, and for every row the number of its run."""
    new = np.concatenate([[True], (rows[1:] != rows[:-1]).any(axis=1)])
    return new, np.cumsum(new) - 1


class FoldedTrunk(nn.Module):
    """`trunk` on (batch, channels, rows, slices), as if each slice were repeated as `columns` says.

    Inside, the maps and the kernels are transposed. A column is then one block of memory, which is quick to pick.
    """

    def __init__(self, trunk: nn.Sequential, columns: np.ndarray) -> None:
        super().__init__()
        self.steps, self.widen = fold(deepcopy(trunk), columns)
        self.layers = nn.Sequential()
        for step in self.steps:
            self.layers.extend([*_picking(step.columns), step.layer])
            if isinstance(step.layer, nn.Conv2d):
                step.layer.weight.data = step.layer.weight.mT.contiguous()
                self.layers.append(nn.ReLU(inplace=True))
        self.layers.extend(_picking(self.widen))

    def forward(self, maps: Tensor) -> Tensor:
        """Return the trunk's (batch, channels, rows, columns) output for the narrow `maps`."""
        transposed: Tensor = self.layers(maps.transpose(2, 3))
        return transposed.transpose(2, 3)


class PickColumns(nn.Module):
    """Takes the `columns` of a batch of maps, which lie along `axis`.

    It joins spans of neighbours. For indexing, OpenVINO would move the channels to another layout and back.
    """

    def __init__(self, columns: np.ndarray, axis: int) -> None:
        super().__init__()
        spans = np.split(columns, np.flatnonzero(np.diff(columns) != 1) + 1)
        self.spans = [(int(span[0]), len(span)) for span in spans]
        self.axis = axis

    def forward(self, maps: Tensor) -> Tensor:
        """Return the chosen columns of `maps`, side by side."""
        return torch.cat([maps.narrow(self.axis, start, length) for start, length in self.spans], dim=self.axis)


def _picking(columns: np.ndarray) -> list[nn.Module]:
    """Nothing, where each column is taken once."""
    return [] if np.array_equal(columns, np.arange(len(columns))) else [PickColumns(columns, axis=2)]
