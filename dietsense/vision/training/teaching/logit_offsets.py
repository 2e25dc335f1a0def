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
        cls, head: NamedHead, photos: Sequence[Regions], food: Tensor, chances: Tensor, labels: Tensor, places: Tensor
    ) -> "TaughtRegions":
        """Gather what the `head` sees in the regions of these `photos`, for the classes at `places`.

        `food` is (photos, regions). `chances` is (photos, regions, classes) and `labels` is (photos, classes), both
        with all of the model's classes.
        """
        areas = torch.stack([regions.areas for regions in photos])
        return cls(
            inputs=torch.stack([head.inputs(regions) for regions in photos]),
            chances=chances[..., places],
            food=food,
            weights=food * normalize(areas.sqrt(), p=1, dim=1),
            labels=labels[:, places],
            places=places,
        )


def kept_chances(head: NamedHead, places: Tensor) -> Tensor:
    """Return the (samples, foods) probabilities of the classes at `places` in the samples that the `head` kept."""
    return 0.9 * (head.sample_classes[:, None] == places)


def with_rest(chances: Tensor) -> Tensor:
    """Return the (..., foods) `chances` with one more column, for all the classes that are not lifted."""
    return torch.cat([chances, (1 - chances.sum(dim=-1, keepdim=True)).clamp(min=1e-6)], dim=-1)


def minimise(loss: Callable[[Tensor], Tensor], taught: TaughtRegions, steps: int) -> Tensor:
    """Return the (`taught` foods, inputs + 1) values with the least `loss`, after `steps` of L-BFGS from zero."""
    values = torch.zeros(len(taught.places), taught.inputs.shape[2] + 1, requires_grad=True)
    optimiser = torch.optim.LBFGS([values], max_iter=steps, line_search_fn="strong_wolfe")

    def step() -> Tensor:
        optimiser.zero_grad()
        value = loss(values)
        value.backward()
        return value

    optimiser.step(step)
    return values.detach()
