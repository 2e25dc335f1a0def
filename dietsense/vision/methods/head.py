"""The small trained network of the default method."""

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from dietsense.vision.masks.scenes import Regions
from dietsense.vision.methods.attention import AttentionMIL
from dietsense.vision.targets import Grouping

PROTOTYPES = 256
#: A region's meaning is reduced to so many values, which follow the backbone's in the head's input.
MEANING_DIM = 256
SAMPLES = 768


def perceptron(inputs: int, hidden: int, outputs: int) -> nn.Sequential:
    """Return a network with one hidden layer. `inputs`, `hidden` and `outputs` are the widths of its layers."""
    return nn.Sequential(nn.Linear(inputs, hidden), nn.GELU(), nn.Linear(hidden, outputs))


class RegionHead(nn.Module):
    """Two questions per region, from the `width` features of the backbone alone: is it food, and which?

    Training never sees a photo without food, so `prototypes` of food regions stand guard: a photo
    with no region as close to one of them as `min_likeness` has no foods.
    """

    mean: Tensor
    whitening: Tensor
    prototypes: Tensor
    min_likeness: Tensor
    calibration: Tensor
    learnt: Tensor

    def __init__(
        self, classes: int, width: int, further_inputs: int = 0, hidden: int = 1024, prototypes: int = PROTOTYPES
    ) -> None:
        super().__init__()
        self.is_food = perceptron(width, 64, 2)
        self.which_food = perceptron(width + further_inputs, hidden, classes)
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("whitening", torch.eye(width))
        self.register_buffer("prototypes", torch.zeros(prototypes, width))
        self.register_buffer("min_likeness", torch.tensor(-1.0))
        self.register_buffer("calibration", torch.tensor([1.0, 0, 0]))
        self.register_buffer("learnt", torch.ones(classes, dtype=torch.bool))

    def whiten(self, features: Tensor) -> Tensor:
        """Return the backbone's (..., dim) `features`, centred and whitened."""
        return whitened(features, self.mean, self.whitening)

    def inputs(self, regions: Regions) -> Tensor:
        """Return the (..., regions, inputs) values from which `foods` classifies these `regions`."""
        return self.whiten(regions.features)

    def food(self, regions: Regions) -> Tensor:
        """Return the (..., regions, 1) probability that each of the `regions` is food."""
        return regions.spread(self.is_food(self.whiten(regions.features)).softmax(dim=-1)[..., 1:])

    def foods(self, regions: Regions, inputs: Tensor, hint: Tensor | float = 0.0) -> Tensor:
        """Return each class's (..., regions, classes) probability, given that the region is food.

        `inputs` are those of the `regions`, and `hint` is added to the logits.
        """
        logits = self.which_food(inputs) + hint
        return regions.smooth(logits.masked_fill(~self.learnt, -torch.inf).softmax(dim=-1))

    def likeness(self, regions: Regions, food: Tensor) -> Tensor:
        """Return the highest cosine between a prototype and those `regions` whose `food` probability is over 0.5."""
        cosines = (normalize(regions.features, dim=-1) @ self.prototypes.T).amax(dim=-1)
        return (cosines * (food[..., 0] > 0.5)).amax(dim=-1)

    def finds_food(self, regions: Regions, food: Tensor) -> bool:
        """Return whether any of the `regions` with these `food` probabilities is like enough to a prototype."""
        return bool(self.likeness(regions, food) >= self.min_likeness)


class NamedHead(RegionHead):
    """A head that also reads the regions' meanings, which have `meaning_width` values.

    `presence` judges from the whole bag whether a trained class is there at all, which `presence_calibration` weighs
    in. `calibration` serves the other classes. `samples` are inputs from training, whose classes later teaching must
    not upset. `photos` counts each class's training photos.
    """

    meaning_mean: Tensor
    meaning_whitening: Tensor
    presence_calibration: Tensor
    samples: Tensor
    sample_classes: Tensor
    photos: Tensor

    def __init__(self, classes: int, width: int, meaning_width: int, prototypes: int = PROTOTYPES) -> None:
        super().__init__(classes, width, MEANING_DIM, 512, prototypes)
        self.presence = AttentionMIL(width + MEANING_DIM, classes, hidden=None)
        self.register_buffer("meaning_mean", torch.zeros(meaning_width))
        self.register_buffer("meaning_whitening", torch.zeros(meaning_width, MEANING_DIM))
        self.register_buffer("presence_calibration", torch.tensor([1.0, 0, 0, 0]))
        self.register_buffer("photos", torch.zeros(classes))
        self.register_buffer("sample_classes", torch.zeros(SAMPLES, dtype=torch.int64))
        self.register_buffer("samples", torch.zeros(SAMPLES, width + MEANING_DIM, dtype=torch.float16))

    def inputs(self, regions: Regions) -> Tensor:
        """Return the whitened features and meanings of the `regions`, side by side."""
        meanings = whitened(regions.meanings, self.meaning_mean, self.meaning_whitening)
        return torch.cat([self.whiten(regions.features), meanings], dim=-1)


def whitened(values: Tensor, mean: Tensor, whitening: Tensor) -> Tensor:
    """Return `values` less their `mean`, times the (dim, width) `whitening`, and scaled to a mean square of 1."""
    return normalize((values - mean) @ whitening, dim=-1) * whitening.shape[1] ** 0.5


def evidence(regions: Regions, chances: Tensor) -> Tensor:
    """Return the (..., targets, 3) inputs of a calibration, from the (..., regions, targets) `chances` in `regions`.

    They are the best region's logit, the log of the area, and 1.
    """
    best = (chances * (regions.areas > 0)[..., None]).amax(dim=-2)
    area = (chances * normalize(regions.areas, p=1, dim=-1)[..., None]).sum(dim=-2)
    return torch.stack([best.logit(1e-6), (area + 1e-8).log(), torch.ones_like(best)], dim=-1)


def by_target(values: Tensor, grouping: Grouping, reduce: str = "sum") -> Tensor:
    """Return (..., classes) `values` as (..., targets), joining a `grouping`'s classes by PyTorch's `reduce`."""
    owners = torch.from_numpy(grouping.owners[: values.shape[-1]]).expand_as(values)
    empty = values.new_zeros(*values.shape[:-1], grouping.count + 1)
    return empty.scatter_reduce(-1, owners, values, reduce, include_self=False)[..., :-1]
