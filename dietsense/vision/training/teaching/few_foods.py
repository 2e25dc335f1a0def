"""Learn a few foods by their looks, from photos whose other foods need no labels.

A food's regions are those that recur in its photos and not in the others'. A linear lift of its logit learns
them, while the samples that the model kept from its own training hold all other answers in place.
"""

import torch
from torch import Tensor
from torch.nn.functional import normalize

from dietsense.vision.methods.classifier import lifted
from dietsense.vision.methods.head import NamedHead
from dietsense.vision.training.teaching.logit_offsets import TaughtRegions, kept_chances, minimise, with_rest

_STEPS = 300
#: Regions whose recurrence is within so much of the photo's best count as the food. It is a cosine.
_RECURRENCE_WIDTH = 0.15
#: The weights of the lifts' size and of the kept samples, against 1 for the photos.
_PRIOR = 0.03
_KEEP = 2.0
_MOST_OTHERS = 24


def learn_foods(taught: TaughtRegions, head: NamedHead) -> tuple[Tensor, Tensor]:
    """Learn the `taught` foods, holding the samples of the `head` in place.

    Returns the (foods, inputs + 1) lifts, and how clearly each of the (photos, regions) shows a taught food.
    """
    goals = _goals(taught)
    return _fit_lifts(taught, goals, head), goals.sum(dim=2) * taught.weights


def _goals(taught: TaughtRegions) -> Tensor:
    """(photos, regions, foods): what each region should be. A photo's other food keeps the rest of its probability."""
    directions = normalize(taught.inputs, dim=2)
    is_food = taught.weights / taught.weights.amax(dim=1, keepdim=True) > 0.25
    scores = torch.full_like(taught.chances, -torch.inf)
    for food, holds in enumerate(taught.labels.T):
        with_it = holds.nonzero()[:_MOST_OTHERS, 0]
        without = (~holds).nonzero()[:_MOST_OTHERS, 0]
        for photo in holds.nonzero()[:, 0]:

            def nearest(others: Tensor, photo: Tensor = photo) -> Tensor:
                cosines = (directions[others] @ directions[photo].T).masked_fill(~is_food[others, :, None], -1)
                return cosines.amax(dim=1).mean(dim=0) if len(others) else torch.zeros(())

            recurrence = nearest(with_it[with_it != photo]) - nearest(without) + 0.3 * taught.chances[photo, :, food]
            recurrence = recurrence.masked_fill(~is_food[photo], -torch.inf)
            scores[photo, :, food] = (recurrence - recurrence.max()) / _RECURRENCE_WIDTH
    claims = (4 * (scores + 1)).sigmoid().maximum(taught.chances * taught.labels[:, None])
    return claims / claims.sum(dim=2, keepdim=True).clamp(min=1)


def _like_the_foods(samples: Tensor, taught: TaughtRegions, goals: Tensor) -> Tensor:
    """The samples that are as near to a taught food as its own photos are to each other. They may well be that food."""
    means = normalize(torch.einsum("prf,prd->fpd", goals * taught.weights[..., None], taught.inputs), dim=2)
    like = torch.zeros(len(samples), dtype=torch.bool)
    for photo_means, holds, claims in zip(means, taught.labels.T, goals.permute(2, 0, 1), strict=True):
        if holds.sum() > 1:
            centre = photo_means[holds].sum(dim=0)
            cosines = normalize(taught.inputs[holds], dim=2) @ normalize(centre - photo_means[holds], dim=1)[..., None]
            usual = cosines[..., 0][claims[holds] > 0.5]
            like |= normalize(samples, dim=1) @ normalize(centre, dim=0) >= (usual.median() if len(usual) else 1)
    return like


def _fit_lifts(taught: TaughtRegions, goals: Tensor, head: NamedHead) -> Tensor:
    """The lifts that bring the regions nearest to their `goals`. The loss is convex."""
    apart = ~_like_the_foods(head.samples.float(), taught, goals)
    samples = head.samples[apart].float()
    kept = kept_chances(head, taught.places)[apart]
    inputs = torch.cat([taught.inputs.flatten(0, 1), samples])
    chances = with_rest(torch.cat([taught.chances.flatten(0, 1), kept]))
    goals = with_rest(torch.cat([goals.flatten(0, 1), kept]))
    # A region that was not picked may still be the food, so it says less than one that was.
    sure = 0.15 + 0.85 * goals[: taught.weights.numel(), :-1].sum(dim=1)
    weights = torch.cat(
        [normalize(taught.weights.flatten() * sure, p=1, dim=0), torch.full([len(samples)], _KEEP / len(samples))]
    )

    def loss(lifts: Tensor) -> Tensor:
        logs = lifted(chances, torch.arange(len(lifts)), lifts, inputs).clamp(min=1e-20).log()
        return -weights @ (goals * logs).sum(dim=1) + _PRIOR * lifts[:, :-1].square().sum()

    return minimise(loss, taught, _STEPS)
