"""Learn from meals whose foods are all listed, as a reviewer's corrections are.

Most foods are in a photo or two, which is too few to tell where they lie. So only the model's answer for the whole
photo is judged: each listed food should show in some region, and no other food in any. That also lowers the foods
that the model sees and nobody lists.
"""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor
from torch.nn.functional import softplus

from dietsense.vision.masks.scenes import Regions
from dietsense.vision.methods.head import NamedHead
from dietsense.vision.methods.method import Naming
from dietsense.vision.methods.namers import MenuClassifier, lifted
from dietsense.vision.training.teaching.logit_offsets import TaughtRegions, kept_chances, least, with_rest

#: Labels are those of whole meals from so many foods on, if this share of the photos has several.
_LEAST_FOODS, _LEAST_MIXED = 8, 0.1
#: A food that nobody lists is judged too, once its best chances in the photos add up to this.
_SUSPECT = 0.05
#: The chance that a listed food cannot be seen. A new food has none from `_RECURRING` photos on, or it would pass
#: for hidden wherever its name does not describe it.
_HIDDEN, _RECURRING = 0.05, 3
#: A food shows in a photo from this chance on. It has a new name if that shares so many of the photos with either.
_SHOWN, _SAME_PHOTOS = 0.25, 0.7
#: The weights of the lifts' slopes, of their biases and of the kept samples, against 1 for each label.
_SLOPE_PRIOR, _BIAS_PRIOR, _KEEP = 16.0, 3.2, 80.0
_DOUBT = 0.5  # logits by which a food is less likely in a photo than in its best regions
_REGIONS = 16  # of each photo, those most likely to be food
_STEPS = 20
_SLOPE_UNIT = 0.1  # it evens out the curvature of slopes and biases
#: The guards against photos without food give way no further than this.
_LOWEST_LIKENESS, _LOWEST_MARGIN = 0.5, -3.0


def are_whole_meals(labels: Tensor) -> bool:
    """Whether (photos, foods) labels look like complete lists, and not like examples of a few foods."""
    return bool(labels.any(dim=0).sum() >= _LEAST_FOODS and (labels.sum(dim=1) > 1).float().mean() >= _LEAST_MIXED)


def trusting_names(naming: Naming) -> Naming:
    """Names carry over to a study's photos better than the head does, unless training found that they do not help."""
    return replace(naming, name_weight=1.0, context_weight=0.2, name_photos=30.0) if naming.name_photos else naming


def judged(head: NamedHead, photos: Sequence[Regions], chances: Tensor, listed: Tensor) -> Tensor:
    """The places of the classes that are listed in some photo, or that the model comes near to seeing in them."""
    best = torch.stack([(head.food(own) * named).amax(dim=0) for own, named in zip(photos, chances, strict=True)])
    return (listed.any(dim=0) | (best.sum(dim=0) > _SUSPECT)).nonzero()[:, 0]


def renamed_foods(seen: TaughtRegions, is_new: Tensor) -> list[list[int]]:
    """The (old, new) pairs of foods where nobody lists the old one, and the model sees it just where the new one is."""
    is_shown = (seen.chances * seen.food[..., None]).amax(dim=1) > _SHOWN
    together = is_shown.T.float() @ seen.labels.float()
    either = is_shown.sum(dim=0)[:, None] + seen.labels.sum(dim=0) - together
    coincide = (together >= _RECURRING) & (together >= _SAME_PHOTOS * either)
    return (coincide & ~seen.labels.any(dim=0)[:, None] & is_new).nonzero().tolist()


def learn_meals(seen: TaughtRegions, head: NamedHead, is_new: Tensor) -> Tensor:
    """The lifts. Slopes start from the meals' mean region, so that a bias alone says how common a food is."""
    likeliest = seen.food.topk(min(_REGIONS, seen.food.shape[1]), dim=1).indices[..., None]
    inputs, chances, food = (
        own.take_along_dim(likeliest, dim=1) for own in (seen.inputs, seen.chances, seen.food[..., None])
    )
    centre = torch.einsum("pr,prd->d", seen.weights / seen.weights.sum().clamp(min=1e-9), seen.inputs)
    inputs, chances, foods = inputs.flatten(0, 1), with_rest(chances.flatten(0, 1)), torch.arange(len(seen.places))
    samples, kept = head.samples.float(), with_rest(kept_chances(head, seen.places))
    before = lifted(kept, foods, torch.zeros(len(foods), len(centre) + 1), samples)
    for old, new in renamed_foods(seen, is_new):  # what the head remembers of the food goes to its new name
        before[:, new] += before[:, old]
        before[:, old] = 0
    hidden = (_HIDDEN * ~(is_new & (seen.labels.sum(dim=0) >= _RECURRING))).clamp(min=1e-12)

    def as_lifts(values: Tensor) -> Tensor:
        slopes = _SLOPE_UNIT * values[:, :-1]
        return torch.cat([slopes, (values[:, -1] - slopes @ centre)[:, None]], dim=1)

    def loss(values: Tensor) -> Tensor:
        lifts = as_lifts(values)
        votes = (lifted(chances, foods, lifts, inputs)[:, :-1].unflatten(0, food.shape[:2]) * food).logit(1e-6)
        logits = (votes * votes.softmax(dim=1)).sum(dim=1) - _DOUBT
        errors = torch.where(seen.labels, -(hidden + (1 - hidden) * logits.sigmoid()).log(), softplus(logits))
        upset = -(before * lifted(kept, foods, lifts, samples).clamp(min=1e-20).log()).sum(dim=1).mean()
        size = _SLOPE_PRIOR * lifts[:, :-1].square().sum() + _BIAS_PRIOR * values[:, -1].square().sum()
        return errors.sum() + _KEEP * upset + size

    return as_lifts(least(loss, seen, _STEPS))


def guards_for(meals: Sequence[Regions], classifier: MenuClassifier) -> tuple[float, float]:
    """The least likeness and margin that let these meals pass with a little to spare. Neither gets stricter."""
    head = classifier.head
    likeness = 0.9 * min(float(head.likeness(own, head.food(own))) for own in meals)
    margin = min(float(classifier.margin(own.context[0])) for own in meals) - 0.5
    return (
        min(float(head.min_likeness), max(likeness, _LOWEST_LIKENESS)),
        min(classifier.naming.least_margin, max(margin, _LOWEST_MARGIN)),
    )
