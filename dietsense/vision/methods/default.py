"""The small trained networks that read a stored bag: one for the paper's patches, one for DINOv2's tokens."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from dietsense.vision.encoders.encoding import DIMS, PAPER_SIDE, PATCH, TOKEN_GRID
from dietsense.vision.methods.attention import AttentionMIL
from dietsense.vision.methods.regions import Regions, find_regions, patch_tokens

PROTOTYPES = 256


@dataclass(frozen=True)
class Reading:
    """Per target, a probability and a (height, width) map from 0 to 1.

    `food` is the map of any food at all. The paper's head has none.
    """

    probabilities: Tensor
    maps: Tensor
    food: Tensor | None = None


def heat_maps(attention: Tensor) -> Tensor:
    """From a full patch grid's (patches, classes) attention to (classes, 512, 512) heat maps.

    A pixel gets the mean attention of the patches that cover it, scaled to 0..1. A flat map is all 0.
    """
    across = round(len(attention) ** 0.5)
    offsets = torch.arange(PAPER_SIDE)[:, None] - torch.linspace(0, PAPER_SIDE - PATCH, across).round()
    covers = normalize(((offsets >= 0) & (offsets < PATCH)).float(), p=1, dim=1)  # (pixels, patches), along one axis
    heat = covers @ attention.T.reshape(-1, across, across) @ covers.T
    low, high = heat.amin(dim=(1, 2), keepdim=True), heat.amax(dim=(1, 2), keepdim=True)
    return torch.where(high - low > 1e-4 * high, (heat - low) / (high - low), 0)


class PatchHead(nn.Module):
    """The paper's head: the attention itself is the heat map."""

    def __init__(self, classes: int) -> None:
        super().__init__()
        self.mil = AttentionMIL(DIMS["resnet34"], classes)

    def read(self, bag: np.ndarray, members: Tensor) -> Reading:
        """`members` is (classes, targets). A group takes the highest value of its classes."""
        logits, attention, _ = self.mil(torch.from_numpy(bag).float()[None])
        maps = heat_maps(attention[0])
        return Reading(
            (logits.sigmoid().T * members).amax(dim=0), torch.stack([maps[own].amax(dim=0) for own in members.T])
        )


def perceptron(hidden: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(DIMS["dinov2"], hidden), nn.GELU(), nn.Linear(hidden, outputs))


class RegionHead(nn.Module):
    """Two questions per region: is it food, and which?

    Training never sees a photo without food, so `prototypes` of food regions stand guard: a photo
    with no region as close to one of them as `min_likeness` has no foods.
    """

    mean: Tensor
    whitening: Tensor
    prototypes: Tensor
    min_likeness: Tensor
    calibration: Tensor
    learnt: Tensor

    def __init__(self, classes: int) -> None:
        super().__init__()
        dim = DIMS["dinov2"]
        self.is_food = perceptron(64, 2)
        self.which_food = perceptron(1024, classes)
        self.register_buffer("mean", torch.zeros(dim))
        self.register_buffer("whitening", torch.eye(dim))
        self.register_buffer("prototypes", torch.zeros(PROTOTYPES, dim))
        self.register_buffer("min_likeness", torch.tensor(-1.0))
        self.register_buffer("calibration", torch.tensor([1.0, 0, 0]))
        self.register_buffer("learnt", torch.ones(classes, dtype=torch.bool))

    def whiten(self, features: Tensor) -> Tensor:
        return normalize((features - self.mean) @ self.whitening, dim=-1) * len(self.mean) ** 0.5

    def food(self, regions: Regions) -> Tensor:
        """(..., regions, 1): the probability of food."""
        return regions.spread(self.is_food(self.whiten(regions.features)).softmax(dim=-1)[..., 1:])

    def foods(self, regions: Regions) -> Tensor:
        """(..., regions, classes): the probability of each class, if the region is food."""
        own = self.which_food(self.whiten(regions.features)).masked_fill(~self.learnt, -torch.inf).softmax(dim=-1)
        return (own + regions.spread(own)) / 2

    def likeness(self, regions: Regions, food: Tensor) -> Tensor:
        """The highest cosine between a photo's food regions and the prototypes."""
        cosines = (normalize(regions.features, dim=-1) @ self.prototypes.T).amax(dim=-1)
        return (cosines * (food[..., 0] > 0.5)).amax(dim=-1)

    @staticmethod
    def evidence(regions: Regions, chances: Tensor) -> Tensor:
        """(..., targets, 3) inputs of the calibration: the best region's logit, the log of the area, and 1."""
        best = (chances * (regions.areas > 0)[..., None]).amax(dim=-2)
        area = (chances * normalize(regions.areas, p=1, dim=-1)[..., None]).sum(dim=-2)
        return torch.stack([best.logit(1e-6), (area + 1e-8).log(), torch.ones_like(best)], dim=-1)

    def read(self, bag: np.ndarray, members: Tensor) -> Reading:
        """`members` is (classes, targets). A group takes the sum of its classes' probabilities."""
        tokens = patch_tokens(bag)
        regions = find_regions(tokens)
        food = self.food(regions)
        chances = food * self.foods(regions) @ members.float()  # (regions, targets)
        probabilities = (self.evidence(regions, chances) @ self.calibration).sigmoid()
        probabilities *= self.likeness(regions, food) >= self.min_likeness
        # A patch on a border lies between two regions, and takes a part of each.
        cosines = normalize(tokens, dim=1) @ normalize(regions.features, dim=1).T
        maps = ((cosines / 0.05).softmax(dim=1) @ torch.cat([food, chances], dim=1)).T.reshape(
            -1, TOKEN_GRID, TOKEN_GRID
        )
        return Reading(probabilities, maps[1:], maps[0])
