"""Whether a photo comes from the camera set-up that a portion model learnt from.

A fixed camera shows the same things in the same places: the plate's rim, the table, the rig. So photos are compared
cell by cell, where there is no food. Their size and shape play no part.
"""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import adaptive_avg_pool2d, normalize

from dietsense.nutrition.learning.describing import COARSE, COARSE_DIM, FINE, FINE_DIM, Layout

#: A model remembers the layout of at most so many photos.
MOST_LAYOUTS = 1000
#: The share of photos from other days of the same set-up that should pass.
_PASSING = 0.935
_NEIGHBOURS = 3
_LEAST_FREE = 0.05


class Setup(nn.Module):
    """A photo's strangeness is the sum of two standardised distances to its nearest remembered photos.

    The coarse one is plain. The fine one is relative to how far those photos lie from their own neighbours, which
    catches a new camera at a familiar table.
    """

    fine: Tensor
    coarse: Tensor
    free: Tensor
    fine_mean: Tensor
    coarse_mean: Tensor
    reach: Tensor
    weights: Tensor
    limit: Tensor

    def __init__(self, photos: int) -> None:
        super().__init__()
        shapes = {"fine": (photos, FINE**2, FINE_DIM), "coarse": (photos, COARSE**2, COARSE_DIM)}
        shapes |= {"free": (photos, FINE**2)}  # type: ignore[dict-item]
        small = {"fine_mean": [FINE_DIM], "coarse_mean": [COARSE_DIM], "reach": [photos], "weights": [2], "limit": []}
        for name, shape in (shapes | small).items():
            self.register_buffer(name, torch.zeros(shape))

    def fit(self, layouts: Sequence[Layout], groups: Tensor) -> None:
        """The limit comes from comparing each photo with those of the other groups."""
        self.fine_mean = sum(own.fine.float().mean(dim=0) for own in layouts) / torch.tensor(len(layouts))
        self.coarse_mean = sum(own.coarse.float().mean(dim=0) for own in layouts) / torch.tensor(len(layouts))
        for row, layout in enumerate(layouts):
            self.fine[row], self.coarse[row], self.free[row] = self._prepared(layout)
        same = groups[:, None] == groups
        fine, coarse = (own.masked_fill(same, 2) for own in self._distances(self.fine, self.coarse, self.free))
        count = min(_NEIGHBOURS, int((~same).sum(dim=1).min()))
        self.reach = fine.topk(count, largest=False).values.mean(dim=1).clamp(min=1e-3)
        scores = self._scores(fine, coarse, count)
        self.weights = 1 / (scores.quantile(0.8, dim=0) - scores.quantile(0.2, dim=0)).clamp(min=1e-3)
        rank = min(math.ceil(_PASSING * (len(scores) + 1)), len(scores))
        self.limit = (scores @ self.weights).kthvalue(rank).values

    def strangeness(self, layout: Layout) -> float:
        distances = self._distances(*(own[None] for own in self._prepared(layout)))
        return float(self._scores(*distances, _NEIGHBOURS)[0] @ self.weights)

    def fits(self, layout: Layout) -> bool:
        return self.strangeness(layout) <= float(self.limit)

    def _prepared(self, layout: Layout) -> tuple[Tensor, Tensor, Tensor]:
        """Unit vectors about the mean. The coarse ones are weighted by how free of food they are."""
        fine, coarse = (
            normalize(layout.fine - self.fine_mean, dim=1),
            normalize(layout.coarse - self.coarse_mean, dim=1),
        )
        return fine, coarse * _coarser(layout.free[None]).T, layout.free

    def _distances(self, fine: Tensor, coarse: Tensor, free: Tensor) -> tuple[Tensor, Tensor]:
        """Both (photos, remembered photos)."""
        near = (fine * normalize(free, p=1, dim=1)[..., None]).flatten(1) @ self.fine.flatten(1).T
        both_free = _coarser(free) @ _coarser(self.free).T + _LEAST_FREE * COARSE**2
        return 1 - near, 1 - coarse.flatten(1) @ self.coarse.flatten(1).T / both_free

    def _scores(self, fine: Tensor, coarse: Tensor, count: int) -> Tensor:
        nearest, rows = fine.topk(count, largest=False)
        relative = nearest.mean(dim=1) / self.reach[rows].mean(dim=1)
        return torch.stack([relative, coarse.topk(count, largest=False).values.mean(dim=1)], dim=1)


def _coarser(free: Tensor) -> Tensor:
    return adaptive_avg_pool2d(free.view(-1, FINE, FINE), COARSE).flatten(1)
