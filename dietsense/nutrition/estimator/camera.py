"""Whether a photo comes from the camera set-up that a portion model learnt from.

A fixed camera shows the same things in the same places: the plate's rim, the table, the rig. So photos are compared
cell by cell, where neither has food. Their size and shape play no part.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import adaptive_avg_pool2d, interpolate, normalize

from dietsense.nutrition.estimator.features import COARSE, COARSE_DIM, FINE, FINE_DIM, PlateLayout
from dietsense.vision.encoders.siglip2 import SIGLIP_DIM

#: A model remembers the layout of at most so many photos.
MOST_LAYOUTS = 1000

_NEIGHBOURS = 3
_LEAST_FREE = 0.05
_ZOOM_MARGIN = 2  # cells


class CameraCheck(nn.Module):
    """A photo's strangeness sums four standardised distances to its nearest remembered photos.

    They are by the fine layout, less the `trend` that comes from a plate's fullness; by the coarse one; by the whole
    photo's meaning; and by how much better the photo would fit from closer up. `usual` has the strangeness of each
    remembered photo among those of other groups.
    """

    fine: Tensor
    coarse: Tensor
    free: Tensor
    meanings: Tensor
    fine_mean: Tensor
    coarse_mean: Tensor
    trend: Tensor
    weights: Tensor
    usual: Tensor

    def __init__(self, photos: int) -> None:
        super().__init__()
        shapes = {"fine": [FINE_DIM, FINE, FINE], "coarse": [COARSE_DIM, COARSE, COARSE], "free": [1, FINE, FINE]}
        for name, shape in (shapes | {"meanings": [SIGLIP_DIM], "usual": []}).items():
            self.register_buffer(name, torch.zeros(photos, *shape))
        for name, size in {"fine_mean": FINE_DIM, "coarse_mean": COARSE_DIM, "trend": 3, "weights": 4}.items():
            self.register_buffer(name, torch.zeros(size))

    def fit(self, layouts: Sequence[PlateLayout], groups: Tensor) -> None:
        self.fine_mean = torch.stack([own.fine.float().mean(dim=0) for own in layouts]).mean(dim=0)
        self.coarse_mean = torch.stack([own.coarse.float().mean(dim=0) for own in layouts]).mean(dim=0)
        for row, layout in enumerate(layouts):
            self.fine[row], self.coarse[row], self.free[row], self.meanings[row] = self._prepared(layout)
        scores = self._scores(self.fine, self.coarse, self.free, self.meanings, groups[:, None] == groups)
        self.trend = torch.linalg.lstsq(_fullness(self.free), scores[:, :1], driver="gelsd").solution[:, 0]
        scores[:, 0] -= _fullness(self.free) @ self.trend
        self.weights = 1 / (scores.quantile(0.8, dim=0) - scores.quantile(0.2, dim=0)).clamp(min=1e-3)
        self.usual = scores @ self.weights

    def likeness(self, layout: PlateLayout) -> float:
        """The share of the set-up's own photos that are stranger than this one."""
        fine, coarse, free, meaning = self._prepared(layout)
        scores = self._scores(fine[None], coarse[None], free[None], meaning[None], torch.tensor(False))
        return float((self.usual >= scores[0] @ self.weights).sum() / (len(self.usual) + 1))

    def _prepared(self, layout: PlateLayout) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Grids of unit vectors about the mean, each weighted by how free of food its cell is."""
        free = layout.free.view(1, FINE, FINE)
        fine = normalize(layout.fine - self.fine_mean, dim=1).T.view(-1, FINE, FINE) * free
        coarse = normalize(layout.coarse - self.coarse_mean, dim=1).T.view(-1, COARSE, COARSE) * _coarser(free)
        return fine, coarse, free, layout.meaning

    def _scores(self, fine: Tensor, coarse: Tensor, free: Tensor, meanings: Tensor, barred: Tensor) -> Tensor:
        """(photos, 4). `barred` marks the (photos, remembered photos) that may not be neighbours."""

        def nearest(cosines: Tensor) -> Tensor:
            best = cosines.masked_fill(barred, torch.nan).nan_to_num(-2).topk(_NEIGHBOURS).values
            return 1 - best.where(best > -2, torch.nan).nanmean(dim=1)

        as_is = nearest(_overlap(fine, free, self.fine, self.free))
        closer = nearest(_overlap(_zoomed(fine), _zoomed(free), self.fine, self.free))
        roughly = nearest(_overlap(coarse, _coarser(free), self.coarse, _coarser(self.free)))
        whole = nearest(meanings @ self.meanings.T)
        return torch.stack([as_is - _fullness(free) @ self.trend, roughly, whole, as_is - closer], dim=1)


def _overlap(grids: Tensor, free: Tensor, others: Tensor, others_free: Tensor) -> Tensor:
    """The mean cosine of each pair of photos, over the cells that are free in both."""
    shared = free.flatten(1) @ others_free.flatten(1).T + _LEAST_FREE * free[0].numel()
    return grids.flatten(1) @ others.flatten(1).T / shared


def _coarser(grids: Tensor) -> Tensor:
    return adaptive_avg_pool2d(grids, COARSE)


def _zoomed(grids: Tensor) -> Tensor:
    return interpolate(grids[..., _ZOOM_MARGIN:-_ZOOM_MARGIN, _ZOOM_MARGIN:-_ZOOM_MARGIN], FINE)


def _fullness(free: Tensor) -> Tensor:
    """(photos, 3): the powers 0 to 2 of the share that is free of food."""
    return free.flatten(1).mean(dim=1, keepdim=True) ** torch.arange(3)
