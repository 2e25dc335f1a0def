"""Convolutions on the CPU with a quarter to a third of the multiplications.

Winograd's F(4 × 4, 3 × 3) (Lavin and Gray 2016) computes a 4 × 4 output tile from a 6 × 6 input
tile as Aᵀ[(G g Gᵀ) ⊙ (Bᵀ d B)]A. Summed over channels, the middle is 36 matrix products.
The same points give F(2 × 2, 5 × 5). `size` is the output tile's side, 4 or 2.
Feature maps are (batch, rows, columns, channels).
"""

from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np
import torch
from threadpoolctl import ThreadpoolController
from torch import nn

from dietsense.audio.encoders.classifiers import PlotClassifier
from dietsense.audio.encoders.folding import FoldedStep, PickColumns, geometry
from dietsense.runtime import all_cores

_POINTS, _DIVISORS = np.array([0, 1, -1, 2, -2]), np.array([4, -6, -6, 24, 24])
_TILES_PER_PRODUCT = 256  # enough to pay for reading the weights, few enough to stay in the CPU's cache
_WIDE = 512  # channels, from which the weights count for twice as much
_kernel = numba.njit(nogil=True, cache=True, fastmath=True)


class WinogradClassifier:
    """A `PlotClassifier`'s forward pass. AlexNet's first convolution is strided, so it stays in PyTorch."""

    def __init__(self, classifier: PlotClassifier) -> None:
        self.classifier = classifier
        steps = classifier.trunk.steps
        self.strided = steps[0] if geometry(steps[0].layer)[1] > 1 else None
        self.trunk = WinogradTrunk(steps[1:] if self.strided else steps, classifier.trunk.widen)

    @torch.inference_mode()
    def __call__(self, cells: np.ndarray) -> np.ndarray:
        maps = self.classifier.normalisation(torch.from_numpy(cells))
        if self.strided:
            widen, convolve = PickColumns(self.strided.columns, axis=2), self.strided.layer
            maps = torch.cat([convolve(widen(part)).relu_() for part in maps.mT.split(4)]).mT
        maps = torch.from_numpy(self.trunk(maps.permute(0, 2, 3, 1).contiguous().numpy()))
        fc6, inputs = self.classifier.fc6, maps.permute(0, 3, 1, 2).flatten(1)
        outputs = (fc6.weight @ inputs.T).T + fc6.bias  # for a few plots, twice as fast as the layer's own product
        return outputs.relu().contiguous().numpy()


class WinogradTrunk:
    """Size-keeping convolutions with ReLU, and max-pooling at stride 2, one share of the batch per core.

    It takes all cores from any thread: the threads then fill each other's gaps, and a last long clip leaves none idle.
    """

    def __init__(self, steps: list[FoldedStep], widen: np.ndarray) -> None:
        self.libraries = ThreadpoolController()
        self.spare: list[np.ndarray] = []  # fresh pages cost more than the transforms
        self.widen = widen
        self.steps = [
            (
                step.columns,
                geometry(step.layer)[0],
                _transformed(step.layer) if isinstance(step.layer, nn.Conv2d) else None,
            )
            for step in steps
        ]

    def __call__(self, cells: np.ndarray) -> np.ndarray:
        shares = np.array_split(cells, min(all_cores(), len(cells)))
        with self.libraries.limit(limits=1, user_api="blas"), ThreadPoolExecutor(len(shares)) as threads:
            return np.concatenate(list(threads.map(self._run, shares)))

    def _run(self, maps: np.ndarray) -> np.ndarray:
        try:
            scratch = self.spare.pop()
        except IndexError:
            scratch = np.empty((2, 36 * 3 * _TILES_PER_PRODUCT * 512), np.float32)
        for columns, kernel, filters in self.steps:
            if filters is None:
                maps = _pool(maps, columns, kernel)
            else:
                maps = _convolve(maps, columns, 7 - kernel, *filters, scratch)
        self.spare.append(scratch)
        return maps[:, :, self.widen]


def _transformed(layer: nn.Conv2d) -> tuple[np.ndarray, np.ndarray]:
    """G g Gᵀ as (36, inputs, outputs), and the bias, from a layer of a `FoldedTrunk`, whose kernels are transposed."""
    assert layer.bias is not None
    kernel = layer.kernel_size[0]
    g = np.vstack([np.vander(_POINTS, kernel, increasing=True) / _DIVISORS[:, None], np.eye(kernel)[-1]])
    weights = np.kron(g, g).astype(np.float32) @ layer.weight.numpy().transpose(3, 2, 1, 0).reshape(kernel**2, -1)
    return weights.reshape(36, -1, len(layer.bias)), layer.bias.numpy()


def _convolve(
    maps: np.ndarray, columns: np.ndarray, size: int, weights: np.ndarray, bias: np.ndarray, scratch: np.ndarray
) -> np.ndarray:
    output = np.empty((len(maps), maps.shape[1], len(columns), len(bias)), np.float32)
    tiles = len(maps) * -(-maps.shape[1] // size) * -(-len(columns) // size)
    products = max(1, round(tiles / _TILES_PER_PRODUCT / (2 if len(bias) >= _WIDE else 1)))
    for share in np.array_split(np.arange(tiles), products):
        before, after = (
            space[: 36 * len(share) * channels].reshape(36, len(share), channels)
            for space, channels in zip(scratch, weights.shape[1:], strict=True)
        )
        _to_tiles(maps, columns, size, share[0], before)
        _from_tiles(np.matmul(before, weights, out=after), bias, size, share[0], output)
    return output


@_kernel
def _to_tiles(maps: np.ndarray, columns: np.ndarray, size: int, first: int, tiles: np.ndarray) -> None:
    """Bᵀ d B for each zero-padded 6 × 6 tile, counted from tile `first`."""
    _, height, _, channels = maps.shape
    down, across = -(-height // size), -(-len(columns) // size)
    tile, half = np.empty((36, channels), np.float32), np.empty((36, channels), np.float32)
    strip, stretched, flat = tile.reshape(6, -1), half.reshape(6, -1), tiles.reshape(-1, channels)
    for index in range(tiles.shape[1]):
        image, place = divmod(first + index, down * across)
        top, left = place // across * size - (6 - size) // 2, place % across * size - (6 - size) // 2
        for tap in range(36):
            row, column = top + tap // 6, left + tap % 6
            if 0 <= row < height and 0 <= column < len(columns):
                _copy(maps[image, row, columns[column]], tile[tap])
            else:
                tile[tap] = 0
        _apply_b(strip, 0, stretched, 0, 1)
        for row in range(0, 36, 6):
            _apply_b(half, row, flat, row * tiles.shape[1] + index, tiles.shape[1])


@_kernel
def _from_tiles(tiles: np.ndarray, bias: np.ndarray, size: int, first: int, maps: np.ndarray) -> None:
    """ReLU(Aᵀ m A + bias) for each tile, written to its place in `maps`."""
    _, height, width, channels = maps.shape
    down, across = -(-height // size), -(-width // size)
    half, line = np.empty((24, channels), np.float32), np.empty((4, channels), np.float32)
    flat, count = tiles.reshape(-1, channels), tiles.shape[1]
    for index in range(count):
        image, place = divmod(first + index, down * across)
        top, left = place // across * size, place % across * size
        for column in range(6):
            _apply_a(flat, column * count + index, 6 * count, half, 4 * column, size)
        for row in range(min(size, height - top)):
            _apply_a(half, row, 4, line, 0, size)
            for column in range(min(size, width - left)):
                source, target = line[column], maps[image, top + row, left + column]
                for channel in range(channels):
                    target[channel] = max(source[channel] + bias[channel], np.float32(0))


@_kernel
def _apply_b(source: np.ndarray, at: int, out: np.ndarray, to: int, step: int) -> None:
    """From six rows of `source` to six of `out` that lie `step` apart."""
    two, four, five, d = np.float32(2), np.float32(4), np.float32(5), source[at : at + 6]
    for i in range(d.shape[1]):
        out[to, i] = four * d[0, i] - five * d[2, i] + d[4, i]
        out[to + 5 * step, i] = four * d[1, i] - five * d[3, i] + d[5, i]
    for i in range(d.shape[1]):
        even, odd = d[4, i] - four * d[2, i], d[3, i] - four * d[1, i]
        out[to + step, i], out[to + 2 * step, i] = even + odd, even - odd
    for i in range(d.shape[1]):
        even, odd = d[4, i] - d[2, i], two * (d[3, i] - d[1, i])
        out[to + 3 * step, i], out[to + 4 * step, i] = even + odd, even - odd


@_kernel
def _apply_a(m: np.ndarray, at: int, step: int, out: np.ndarray, to: int, size: int) -> None:
    """From six rows of `m` that lie `step` apart to four of `out`."""
    two, four, eight = np.float32(2), np.float32(4), np.float32(8)
    for i in range(m.shape[1]):
        inner, outer = m[at + step, i] + m[at + 2 * step, i], m[at + 3 * step, i] + m[at + 4 * step, i]
        out[to, i], out[to + 2, i] = m[at, i] + inner + outer, inner + four * outer
    for i in range(m.shape[1]):
        inner, outer = m[at + step, i] - m[at + 2 * step, i], m[at + 3 * step, i] - m[at + 4 * step, i]
        out[to + 1, i], out[to + 3, i] = inner + two * outer, inner + eight * outer
    for i in range(m.shape[1]):
        out[to + size - 1, i] += m[at + 5 * step, i]


@_kernel
def _copy(source: np.ndarray, target: np.ndarray) -> None:
    for i in range(len(source)):  # a plain loop vectorises, which slice assignment does not
        target[i] = source[i]


@_kernel
def _pool(maps: np.ndarray, columns: np.ndarray, kernel: int) -> np.ndarray:
    height, width = (maps.shape[1] - kernel) // 2 + 1, (len(columns) - kernel) // 2 + 1
    output = np.empty((len(maps), height, width, maps.shape[3]), np.float32)
    for image, row, column in np.ndindex(output.shape[:3]):
        target = output[image, row, column]
        _copy(maps[image, 2 * row, columns[2 * column]], target)
        for tap in range(1, kernel * kernel):
            source = maps[image, 2 * row + tap // kernel, columns[2 * column + tap % kernel]]
            for i in range(len(target)):
                target[i] = max(target[i], source[i])
    return output
