"""Move a coarse map's borders onto the photo's edges."""

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn.functional import interpolate, pad

#: The longest side at each stage, and the distances in pixels over which its rounds of averaging reach.
STAGES = ((112, (3, 2, 1, 3, 2, 1)), (224, (2, 1)), (448, (2, 1)))
_COLOUR_SCALE = 6.0
_NEIGHBOURS = [(down, right) for down in (-1, 0, 1) for right in (-1, 0, 1) if down or right]


def follow_edges(maps: Tensor, photo: Image.Image) -> Tensor:
    """Return (classes, rows, columns) `maps` enlarged to 448 pixels along the `photo`'s longer side.

    They grow in stages, and each stage averages among neighbours of like colour.
    """
    small = photo.resize(_size(photo, STAGES[-1][0]), Image.Resampling.BILINEAR, reducing_gap=2)
    for longest, reaches in STAGES:
        size = _size(photo, longest)
        colours = torch.from_numpy(np.array(small.resize(size, Image.Resampling.BILINEAR).convert("YCbCr")))
        # Hue counts more than shade.
        colours = colours.permute(2, 0, 1).contiguous() * torch.tensor([0.5, 2, 2])[:, None, None]
        maps = interpolate(maps[None], size[::-1], mode="bilinear")[0]
        weights = {reach: _weights(colours, reach) for reach in set(reaches)}
        for reach in reaches:
            total = torch.zeros_like(maps)
            for weight, neighbour in zip(weights[reach], _shifted(maps, reach), strict=True):
                total.addcmul_(weight, neighbour)
            maps = total
    return maps


def _size(photo: Image.Image, longest: int) -> tuple[int, int]:
    scale = longest / max(photo.size)
    return max(longest // 4, round(photo.width * scale)), max(longest // 4, round(photo.height * scale))


def _shifted(image: Tensor, reach: int) -> list[Tensor]:
    padded = pad(image, [reach] * 4, mode="replicate")
    height, width = image.shape[1:]
    corners = ((reach * (1 + down), reach * (1 + right)) for down, right in _NEIGHBOURS)
    return [padded[:, top : top + height, left : left + width] for top, left in corners]


def _weights(colours: Tensor, reach: int) -> Tensor:
    """(neighbours, rows, columns), summing to 1."""
    distances = torch.stack([(neighbour - colours).abs_().sum(dim=0) for neighbour in _shifted(colours, reach)])
    return (distances / -_COLOUR_SCALE).softmax(dim=0)
