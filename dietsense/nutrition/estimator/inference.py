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
    """`spreads` has the targets that were learnt."""

    def __init__(self, arrays: Arrays, spreads: Mapping[str, ErrorSpread]) -> None:
        prefix, self.spreads = "describer.", spreads
        self.describe = DishFeaturiser(
            {name.removeprefix(prefix): own for name, own in arrays.items() if name.startswith(prefix)}
        )
        self.network = with_state(PortionNetwork(), arrays, "network")
        self.setup = with_state(CameraCheck(len(arrays["setup.usual"])), arrays, "setup").float()

    @torch.no_grad()
    def estimate(self, scene: Scene, outline: Outline) -> Estimate | None:
        """None for a photo unlike those that the model learnt from.

        The outlined foods share the whole total, each by what the regions under it hold.
        """
        dish, layout, within = self.describe(scene)
        if (likeness := self.setup.likeness(layout)) < LEAST_LIKENESS:
            return None
        amounts, learnt = self.network(dish[None])[0], [TARGETS.index(name) for name in self.spreads]
        totals = amounts.sum(dim=0)[learnt].tolist()
        under = cover(outline.mask, outline.foods, TOKEN_GRID).astype(np.float64) @ (
            (within @ amounts[:, learnt]).numpy() + 1e-9
        )
        parts = (under / under.sum(axis=0)).tolist()
        return Estimate(
            {name: spread.around(value) for (name, spread), value in zip(self.spreads.items(), totals, strict=True)},
            {
                food.name: dict(zip(self.spreads, own, strict=True))
                for food, own in zip(outline.foods, parts, strict=True)
            },
            round(likeness, 3),
        )
