"""What both ways of teaching share: the taught photos' regions, and the search for linear lifts of foods' logits."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import normalize

from dietsense.vision.masks.scenes import Regions
from dietsense.vision.methods.head import NamedHead


@dataclass(frozen=True)
class TaughtRegions:
    """By (photos, regions): the head's `inputs`, the foods' `chances` so far, that of `food`, and a region's weight.

    `labels` is (photos, foods), and `places` are those foods among the model's classes.
    """

    inputs: Tensor
    chances: Tensor
    food: Tensor
    weights: Tensor
    labels: Tensor
    places: Tensor

    @classmethod
    def of(
        cls, head: NamedHead, photos: Sequence[Regions], chances: Tensor, labels: Tensor, places: Tensor
    ) -> "TaughtRegions":
        """`chances` and `labels` have all the model's classes."""
        food = torch.stack([head.food(own)[:, 0] for own in photos])
        weights = food * normalize(torch.stack([own.areas for own in photos]).sqrt(), p=1, dim=1)
        inputs = torch.stack([head.inputs(own) for own in photos])
        return cls(inputs, chances[..., places], food, weights, labels[:, places], places)


def kept_chances(head: NamedHead, places: Tensor) -> Tensor:
    """(samples, foods): what the regions that the head kept from its own training are taken to be."""
    return 0.9 * (head.sample_classes[:, None] == places)


def with_rest(chances: Tensor) -> Tensor:
    """With one more column, for all the classes that are not lifted."""
    return torch.cat([chances, (1 - chances.sum(dim=-1, keepdim=True)).clamp(min=1e-6)], dim=-1)


def least(loss: Callable[[Tensor], Tensor], seen: TaughtRegions, steps: int) -> Tensor:
    """The (foods, inputs + 1) values with the least loss, by L-BFGS from zero."""
    values = torch.zeros(len(seen.places), seen.inputs.shape[2] + 1, requires_grad=True)
    optimiser = torch.optim.LBFGS([values], max_iter=steps, line_search_fn="strong_wolfe")

    def step() -> Tensor:
        optimiser.zero_grad()
        (value := loss(values)).backward()
        return value

    optimiser.step(step)
    return values.detach()
