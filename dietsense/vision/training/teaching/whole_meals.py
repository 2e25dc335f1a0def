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
from dietsense.vision.methods.classifier import MenuClassifier, lifted
from dietsense.vision.methods.head import NamedHead
from dietsense.vision.methods.settings import Naming
from dietsense.vision.training.teaching.logit_offsets import TaughtRegions, kept_chances, minimise, with_rest

#: Labels are those of whole meals from so many foods on, if this share of the photos has several.
_LEAST_FOODS = 8
_LEAST_MIXED = 0.1
#: A food that nobody lists is judged too, once its best chances in the photos add up to this.
_SUSPECT = 0.05
#: The chance that a listed food cannot be seen. A new food has none from `_RECURRING` photos on, or it would pass
#: for hidden wherever its name does not describe it.
_HIDDEN = 0.05
_RECURRING = 3
#: A food shows in a photo from this chance on. It has a new name if that shares so many of the photos with either.
_SHOWN = 0.25
_SAME_PHOTOS = 0.7
#: The weights of the lifts' slopes, of their biases and of the kept samples, against 1 for each label.
_SLOPE_PRIOR = 16.0
_BIAS_PRIOR = 3.2
_KEEP = 80.0
_PHOTO_DISCOUNT = 0.5  # logits by which a food is less likely in a photo than in its best regions
_REGIONS = 16  # of each photo, those most likely to be food
_STEPS = 20
_SLOPE_UNIT = 0.1  # it evens out the curvature of slopes and biases
#: The guards against photos without food give way no further than this.
_LOWEST_LIKENESS = 0.5
_LOWEST_MARGIN = -3.0


def are_whole_meals(labels: Tensor) -> bool:
    """Return whether (photos, foods) `labels` look like complete lists, not like examples of a few foods."""
    return bool(labels.any(dim=0).sum() >= _LEAST_FOODS and (labels.sum(dim=1) > 1).float().mean() >= _LEAST_MIXED)


def trusting_names(naming: Naming) -> Naming:
    """Return the `naming` with more weight on names, unless training found that they do not help.

    Names carry over to a study's photos better than the head does.
    """
    return replace(naming, name_weight=1.0, context_weight=0.2, name_photos=30.0) if naming.name_photos else naming


def classes_to_judge(food: Tensor, chances: Tensor, listed: Tensor) -> Tensor:
    """Return the places of the classes that are `listed` in some photo, or that the model comes near to seeing.

    `food` is (photos, regions), `chances` is (photos, regions, classes), and `listed` is (photos, classes).
    """
    best = torch.stack(
        [(is_food[:, None] * by_class).amax(dim=0) for is_food, by_class in zip(food, chances, strict=True)]
    )
    return (listed.any(dim=0) | (best.sum(dim=0) > _SUSPECT)).nonzero()[:, 0]


def renamed_foods(taught: TaughtRegions, is_new: Tensor) -> list[list[int]]:
    """Return the (old, new) pairs of `taught` foods in which a new name has taken over.

    Nobody lists the old food, and the model sees it just where the new one is listed. `is_new` has a flag per food.
    """
    is_shown = (taught.chances * taught.food[..., None]).amax(dim=1) > _SHOWN
    together = is_shown.T.float() @ taught.labels.float()
    either = is_shown.sum(dim=0)[:, None] + taught.labels.sum(dim=0) - together
    coincide = (together >= _RECURRING) & (together >= _SAME_PHOTOS * either)
    return (coincide & ~taught.labels.any(dim=0)[:, None] & is_new).nonzero().tolist()


def learn_meals(taught: TaughtRegions, head: NamedHead, is_new: Tensor) -> Tensor:
    """Return the (foods, inputs + 1) lifts of the `taught` foods, holding the samples of the `head` in place.

    `is_new` marks the foods that the model did not have. Slopes start from the meals' mean region, so that a bias alone
    says how common a food is.
    """
    likeliest = taught.food.topk(min(_REGIONS, taught.food.shape[1]), dim=1).indices[..., None]
    inputs = taught.inputs.take_along_dim(likeliest, dim=1).flatten(0, 1)
    chances = with_rest(taught.chances.take_along_dim(likeliest, dim=1).flatten(0, 1))
    food = taught.food[..., None].take_along_dim(likeliest, dim=1)
    centre = torch.einsum("pr,prd->d", taught.weights / taught.weights.sum().clamp(min=1e-9), taught.inputs)
    foods = torch.arange(len(taught.places))
    samples = head.samples.float()
    kept = with_rest(kept_chances(head, taught.places))
    before = lifted(kept, foods, torch.zeros(len(foods), len(centre) + 1), samples)
    for old, new in renamed_foods(taught, is_new):  # what the head remembers of the food goes to its new name
        before[:, new] += before[:, old]
        before[:, old] = 0
    hidden = (_HIDDEN * ~(is_new & (taught.labels.sum(dim=0) >= _RECURRING))).clamp(min=1e-12)

    def as_lifts(values: Tensor) -> Tensor:
        slopes = _SLOPE_UNIT * values[:, :-1]
        return torch.cat([slopes, (values[:, -1] - slopes @ centre)[:, None]], dim=1)

    def loss(values: Tensor) -> Tensor:
        lifts = as_lifts(values)
        votes = (lifted(chances, foods, lifts, inputs)[:, :-1].unflatten(0, food.shape[:2]) * food).logit(1e-6)
        logits = (votes * votes.softmax(dim=1)).sum(dim=1) - _PHOTO_DISCOUNT
        errors = torch.where(taught.labels, -(hidden + (1 - hidden) * logits.sigmoid()).log(), softplus(logits))
        upset = -(before * lifted(kept, foods, lifts, samples).clamp(min=1e-20).log()).sum(dim=1).mean()
        size = _SLOPE_PRIOR * lifts[:, :-1].square().sum() + _BIAS_PRIOR * values[:, -1].square().sum()
        return errors.sum() + _KEEP * upset + size

    return as_lifts(minimise(loss, taught, _STEPS))


def guards_for(meals: Sequence[Regions], food: Tensor, classifier: MenuClassifier) -> tuple[float, float]:
    """Return the least likeness and margin that let these `meals` pass with a little to spare.

    `food` is their (meals, regions) probability of food. Neither guard gets stricter than that of the `classifier`.
    """
    head = classifier.head
    likeness = 0.9 * min(
        float(head.likeness(meal, is_food[:, None])) for meal, is_food in zip(meals, food, strict=True)
    )
    margin = min(float(classifier.margin(meal.context[0])) for meal in meals) - 0.5
    return (
        min(float(head.min_likeness), max(likeness, _LOWEST_LIKENESS)),
        min(classifier.naming.least_margin, max(margin, _LOWEST_MARGIN)),
    )
