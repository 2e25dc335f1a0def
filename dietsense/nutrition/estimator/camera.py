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
#: This share of the cells is added to those that two photos have free, so that a few cells make no close match.
_LEAST_FREE = 0.05
_ZOOM_MARGIN = 2  # cells
#: Below every cosine. It marks a photo that may not be a neighbour.
_BARRED = -2


class CameraCheck(nn.Module):
    """Remembers the layouts of so many `photos` of one set-up, and scores how novel another photo is among them.

    A photo's novelty score sums four standardised distances to its nearest remembered photos. They are by the `fine`
    layout, less the `trend` that comes from a plate's fullness; by the `coarse` one; by the whole photo's SigLIP 2
    embedding, kept in `meanings`; and by how much better the photo would fit from closer up. `weights` standardise the
    four. `usual` has the novelty score of each remembered photo among those of other groups.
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
        self.register_buffer("fine", torch.zeros(photos, FINE_DIM, FINE, FINE))
        self.register_buffer("coarse", torch.zeros(photos, COARSE_DIM, COARSE, COARSE))
        self.register_buffer("free", torch.zeros(photos, 1, FINE, FINE))
        self.register_buffer("meanings", torch.zeros(photos, SIGLIP_DIM))
        self.register_buffer("usual", torch.zeros(photos))
        self.register_buffer("fine_mean", torch.zeros(FINE_DIM))
        self.register_buffer("coarse_mean", torch.zeros(COARSE_DIM))
        self.register_buffer("trend", torch.zeros(3))
        self.register_buffer("weights", torch.zeros(4))

    def fit(self, layouts: Sequence[PlateLayout], groups: Tensor) -> None:
        """Remember the `layouts`, and learn how far apart they usually are.

        `groups` is (photos,), and numbers each photo's group. Photos of one group are not each other's neighbours.
        """
        self.fine_mean = torch.stack([layout.fine.float().mean(dim=0) for layout in layouts]).mean(dim=0)
        self.coarse_mean = torch.stack([layout.coarse.float().mean(dim=0) for layout in layouts]).mean(dim=0)
        for row, layout in enumerate(layouts):
            self.fine[row], self.coarse[row], self.free[row] = self._grids(layout)
            self.meanings[row] = layout.meaning
        same_group = groups[:, None] == groups
        distances = self._distances(self.fine, self.coarse, self.free, self.meanings, barred=same_group)
        self.trend = torch.linalg.lstsq(_fullness(self.free), distances[:, :1], driver="gelsd").solution[:, 0]
        distances[:, 0] -= _fullness(self.free) @ self.trend
        spreads = distances.quantile(0.8, dim=0) - distances.quantile(0.2, dim=0)
        self.weights = 1 / spreads.clamp(min=1e-3)
        self.usual = distances @ self.weights

    def likeness(self, layout: PlateLayout) -> float:
        """Return the share of the remembered photos that are at least as novel as the photo with this `layout`."""
        fine, coarse, free = self._grids(layout)
        distances = self._distances(
            fine[None], coarse[None], free[None], layout.meaning[None], barred=torch.tensor(False)
        )
        novelty = distances[0] @ self.weights
        return float((self.usual >= novelty).sum() / (len(self.usual) + 1))

    def _grids(self, layout: PlateLayout) -> tuple[Tensor, Tensor, Tensor]:
        """The fine grid, the coarse one, and how free of food each fine cell is, each as (values, rows, columns).

        The first two hold unit vectors about the mean, each weighted by how free of food its cell is.
        """
        free = layout.free.view(1, FINE, FINE)
        fine = normalize(layout.fine - self.fine_mean, dim=1).T.view(-1, FINE, FINE) * free
        coarse = normalize(layout.coarse - self.coarse_mean, dim=1).T.view(-1, COARSE, COARSE) * _coarser(free)
        return fine, coarse, free

    def _distances(self, fine: Tensor, coarse: Tensor, free: Tensor, meanings: Tensor, barred: Tensor) -> Tensor:
        """The (photos, 4) distances. `barred` marks the (photos, remembered photos) that may not be neighbours."""

        def to_neighbours(cosines: Tensor) -> Tensor:
            best = cosines.masked_fill(barred, torch.nan).nan_to_num(_BARRED).topk(_NEIGHBOURS).values
            return 1 - best.where(best > _BARRED, torch.nan).nanmean(dim=1)

        by_fine = to_neighbours(_overlap(fine, free, self.fine, self.free))
        by_zoomed = to_neighbours(_overlap(_zoomed(fine), _zoomed(free), self.fine, self.free))
        by_coarse = to_neighbours(_overlap(coarse, _coarser(free), self.coarse, _coarser(self.free)))
        by_meaning = to_neighbours(meanings @ self.meanings.T)
        detrended = by_fine - _fullness(free) @ self.trend
        return torch.stack([detrended, by_coarse, by_meaning, by_fine - by_zoomed], dim=1)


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
