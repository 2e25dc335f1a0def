"""A photo as a bag of regions."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from torch import Tensor
from torch.nn.functional import normalize

from dietsense.storage.store import Arrays


@dataclass(frozen=True)
class Regions:
    """`features` is (..., regions, dim). `areas` counts each region's patches, and `borders` those at the edge.

    `meanings` are the regions' unit vectors in the space of names, and `context` is the whole photo's, with one
    row. Without a second encoder, they have no values.
    """

    features: Tensor
    areas: Tensor
    borders: Tensor
    temperature: float
    meanings: Tensor
    context: Tensor

    def smooth(self, values: Tensor) -> Tensor:
        """Return the mean of (..., regions, n) `values` and their `spread`."""
        return (values + self.spread(values)) / 2

    def spread(self, values: Tensor) -> Tensor:
        """Average (..., regions, n) `values` over similar regions, by softmax(cosine / temperature) and area."""
        directions = normalize(self.features, dim=-1)
        likeness = directions @ directions.mT / self.temperature
        return (likeness + self.areas.log().unsqueeze(-2)).softmax(dim=-1) @ values


@dataclass(frozen=True)
class Scene:
    """A photo's regions, each patch's (patches, regions) `parts` of them, and the encoders' arrays behind them."""

    regions: Regions
    parts: Tensor
    encoded: Sequence[Arrays]

    def as_maps(self, values: Tensor) -> Tensor:
        """Return (patches, n) `values` as (n, rows, columns), on the photo's square grid of patches."""
        side = math.isqrt(len(self.parts))
        return values.T.reshape(-1, side, side)
