"""The default method: DINOv2's tokens become regions, and a small head says which food each one is."""

from collections.abc import Sequence

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn
from torch.nn.functional import normalize

from dietsense.storage.store import Arrays
from dietsense.vision.encoders.dinov2 import DINO_DIM, TOKEN_GRID, Dinov2
from dietsense.vision.masks.edges import follow_edges
from dietsense.vision.masks.outlines import Reading
from dietsense.vision.methods.method import DefaultSettings
from dietsense.vision.methods.regions import Regions, find_regions, patch_tokens
from dietsense.vision.methods.states import with_state

PROTOTYPES = 256


def perceptron(hidden: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(DINO_DIM, hidden), nn.GELU(), nn.Linear(hidden, outputs))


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
        dim = DINO_DIM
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


class DefaultMethod:
    def __init__(self, settings: DefaultSettings, arrays: Arrays) -> None:
        self.settings = settings
        self.encoders = [Dinov2(settings.encoder)]
        self.head = with_state(RegionHead(len(arrays[settings.OUTPUTS])), arrays, "head")

    def read(self, encoded: Sequence[Arrays], members: np.ndarray) -> Reading:
        """A group takes the sum of its classes' probabilities."""
        head, tokens = self.head, patch_tokens(encoded[0])
        regions = find_regions(tokens, self.settings)
        food = head.food(regions)
        chances = food * head.foods(regions) @ torch.from_numpy(members).float()  # (regions, targets)
        probabilities = (head.evidence(regions, chances) @ head.calibration).sigmoid()
        probabilities *= head.likeness(regions, food) >= head.min_likeness
        # A patch on a border lies between two regions, and takes a part of each.
        cosines = normalize(tokens, dim=1) @ normalize(regions.features, dim=1).T
        maps = (cosines / self.settings.blend).softmax(dim=1) @ torch.cat([food, chances], dim=1)
        maps = maps.T.reshape(-1, TOKEN_GRID, TOKEN_GRID)
        return Reading(probabilities, maps[1:], maps[0])

    def outline(self, reading: Reading, present: list[int], photo: Image.Image) -> Tensor:
        maps = reading.maps[present]
        reported = maps.sum(dim=0)
        rivals = reported + self.settings.unreported_weight * (reading.food - reported)
        maps = maps * reading.food / rivals.clamp(min=1e-9)
        maps = torch.cat([1 - maps.sum(dim=0, keepdim=True), maps])
        return follow_edges(maps, photo) if present else maps
