"""Apply a portion model to a photo."""

from collections.abc import Mapping

import numpy as np
import torch

from dietsense.nutrition.estimator.camera import CameraCheck
from dietsense.nutrition.estimator.features import DishFeaturiser
from dietsense.nutrition.estimator.network import PortionNetwork
from dietsense.nutrition.portions.intervals import ErrorSpread
from dietsense.nutrition.portions.photo import LEAST_LIKENESS, TARGETS, Estimate
from dietsense.storage.store import Arrays
from dietsense.vision.encoders.dinov2 import TOKEN_GRID
from dietsense.vision.masks.outlines import Outline, cover
from dietsense.vision.masks.scenes import Scene
from dietsense.vision.methods.states import with_state


class Estimator:
    """A portion model's networks, built from its `arrays`. `spreads` has the errors of each target that was learnt."""

    def __init__(self, arrays: Arrays, spreads: Mapping[str, ErrorSpread]) -> None:
        self.spreads = spreads
        prefix = "describer."
        self.featuriser = DishFeaturiser(
            {name.removeprefix(prefix): array for name, array in arrays.items() if name.startswith(prefix)}
        )
        self.network = with_state(PortionNetwork(), arrays, "network")
        self.camera_check = with_state(CameraCheck(len(arrays["setup.usual"])), arrays, "setup").float()

    @torch.no_grad()
    def estimate(self, scene: Scene, outline: Outline) -> Estimate | None:
        """Return the totals of the dish in `scene`, and the share of them that each food in `outline` has.

        The outlined foods share the whole total, each by what the regions under it hold. A photo unlike those that the
        model learnt from gives None.
        """
        dish, layout, patch_shares = self.featuriser(scene)
        likeness = self.camera_check.likeness(layout)
        if likeness < LEAST_LIKENESS:
            return None
        region_amounts = self.network(dish[None])[0]
        learnt_columns = [TARGETS.index(target) for target in self.spreads]
        sums = region_amounts.sum(dim=0)[learnt_columns].tolist()
        totals = {target: self.spreads[target].around(total) for target, total in zip(self.spreads, sums, strict=True)}

        patch_amounts = (patch_shares @ region_amounts[:, learnt_columns]).numpy() + 1e-9
        food_amounts = cover(outline.mask, outline.foods, TOKEN_GRID).astype(np.float64) @ patch_amounts
        food_shares = (food_amounts / food_amounts.sum(axis=0)).tolist()
        parts = {
            food.name: dict(zip(self.spreads, shares, strict=True))
            for food, shares in zip(outline.foods, food_shares, strict=True)
        }
        return Estimate(totals=totals, parts=parts, likeness=round(likeness, 3))
