"""A photo's patch tokens, merged into a few regions that look alike.

A region's mean token is less noisy than one patch, and 32 of them stand for 784 in training.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform
from torch import Tensor
from torch.nn.functional import normalize, one_hot, pad

from dietsense.runtime import Runtime
from dietsense.storage.store import Store
from dietsense.vision.encoders.encoding import TOKEN_GRID
from dietsense.vision.training.rows import Rows

REGIONS = 32

_ON_BORDER = pad(torch.zeros(TOKEN_GRID - 2, TOKEN_GRID - 2), [1] * 4, value=1).flatten()


@dataclass(frozen=True)
class Regions:
    """`features` is (..., regions, dim). `areas` counts each region's patches, and `borders` those at the edge."""

    features: Tensor
    areas: Tensor
    borders: Tensor

    def spread(self, values: Tensor) -> Tensor:
        """Average (..., regions, n) values over similar regions, by softmax(cosine / 0.1) and area."""
        directions = normalize(self.features, dim=-1)
        return (directions @ directions.mT / 0.1 + self.areas.log().unsqueeze(-2)).softmax(dim=-1) @ values


def patch_tokens(bag: np.ndarray) -> Tensor:
    """The (patches, dim) tokens of a stored bag, without the class token."""
    return torch.from_numpy(bag[1:]).float()


def find_regions(tokens: Tensor) -> Regions:
    """Ward's clustering of the tokens' directions. It has no random start, so a photo has one answer."""
    directions = normalize(tokens, dim=1)
    distances = (2 - 2 * directions @ directions.T).clamp(min=0).sqrt().numpy()
    labels = fcluster(linkage(squareform(distances, checks=False), "ward"), REGIONS, "maxclust") - 1
    members = one_hot(torch.from_numpy(labels).long(), REGIONS).float()  # (patches, regions)
    areas = members.sum(dim=0)
    return Regions(members.T @ tokens / areas.clamp(min=1)[:, None], areas, _ON_BORDER @ members)


class StoredRegions:
    """The regions of many photos, from their stored bags. Their features stay on disk."""

    def __init__(self, keys: Sequence[str], store: Store, runtime: Runtime) -> None:
        self.areas, self._borders = torch.empty(2, len(keys), REGIONS)

        def features() -> Iterator[Tensor]:
            for index, key in enumerate(runtime.track("Finding regions", keys, len(keys))):
                own = find_regions(patch_tokens(store.get(key)))
                self.areas[index], self._borders[index] = own.areas, own.borders
                yield own.features[None]

        self._features = Rows(features())

    def __getitem__(self, photos: Tensor) -> Regions:
        return Regions(self._features[photos], self.areas[photos], self._borders[photos])
