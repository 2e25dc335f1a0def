"""Say which food each region is: by the trained head, by names, and by what was taught later."""

from dataclasses import dataclass
from typing import Protocol

import torch
from torch import Tensor
from torch.nn.functional import linear, normalize

from dietsense.storage.store import Arrays
from dietsense.vision.masks.scenes import Regions, Scene
from dietsense.vision.menus.menu import Menu, Route
from dietsense.vision.methods.head import NamedHead, RegionHead, by_target, evidence
from dietsense.vision.methods.method import Naming
from dietsense.vision.targets import Grouping

#: A cosine becomes a logit at this scale.
SCALE = 100
#: The weight of the names in the votes for a class's presence.
HINT = 0.3
#: The probability from which teaching lifts a class that nothing else proposes.
FLOOR = 1e-3

# A photo counts as a dish if dishes take more than this share of its names, give or take the width.
_DISH_SHARE, _DISH_WIDTH = 0.5, 0.06
_ROUNDS = 3
_OVERRULE = 5.0  # logits by which a name must beat all that is no food


class RegionClassifier(Protocol):
    def name(self, scene: Scene) -> Tensor:
        """(regions, classes): each class's probability, if the region is food."""

    def read(self, scene: Scene, grouping: Grouping) -> tuple[Tensor, Tensor, Tensor]:
        """The (regions, 1) probability of food, each target's (regions, targets) chances, and those in the photo."""


@dataclass(frozen=True)
class HeadNamer:
    """The head alone, as in the models of 0.2.0."""

    head: RegionHead

    def name(self, scene: Scene) -> Tensor:
        return self.head.foods(scene.regions, self.head.inputs(scene.regions))

    def read(self, scene: Scene, grouping: Grouping) -> tuple[Tensor, Tensor, Tensor]:
        food = self.head.food(scene.regions)
        chances = by_target(food * self.name(scene), grouping)
        return food, chances, (evidence(scene.regions, chances) @ self.head.calibration).sigmoid()


def name_logs(regions: Regions, vectors: Tensor) -> Tensor:
    """(..., regions, classes): the log of each name's probability."""
    return regions.smooth(_name_chances(regions.meanings, vectors)).clamp(min=1e-9).log()


def _name_chances(meanings: Tensor, vectors: Tensor) -> Tensor:
    """A name that says nothing gets an even share."""
    usable = vectors.any(dim=1)
    chances = (SCALE * meanings @ vectors.T).masked_fill(~usable, -1e4).softmax(dim=-1) * usable.float().mean()
    return chances.masked_fill(~usable, 1 / len(usable))


@dataclass(frozen=True)
class RegionLogits:
    """What the trained classes are told by: the head's `inputs`, and the `logs` of the names with these `vectors`."""

    head: NamedHead
    regions: Regions
    vectors: Tensor
    inputs: Tensor
    logs: Tensor

    @classmethod
    def of(cls, head: NamedHead, regions: Regions, vectors: Tensor) -> "RegionLogits":
        return cls(head, regions, vectors, head.inputs(regions), name_logs(regions, vectors))

    def fused(self, naming: Naming) -> Tensor:
        """The trained classes' probabilities, from the head and their names."""
        head, in_photo = self.head, _name_chances(self.regions.context, self.vectors).clamp(min=1e-12).log()
        chances = head.foods(
            self.regions, self.inputs, naming.name_weight * self.logs + naming.context_weight * in_photo
        )
        trust = naming.name_photos / (naming.name_photos + head.photos.clamp(min=1))
        return normalize(chances.lerp(self.logs.exp(), trust * self.vectors.any(dim=1) * head.learnt), p=1, dim=-1)

    def informed(self, chances: Tensor, grouping: Grouping) -> Tensor:
        """(..., targets, 4) inputs of the presence calibration: the `evidence`, and the whole bag's vote."""
        votes = self.head.presence(self.inputs, hint=HINT * self.logs)[0]
        return torch.cat([evidence(self.regions, chances), by_target(votes, grouping, "amax")[..., None]], dim=-1)


class MenuClassifier:
    """Names share a region between each untrained food and the pool of trained ones. The head splits the pool."""

    def __init__(self, head: NamedHead, naming: Naming, arrays: Arrays) -> None:
        self.head, self.naming, menu = head, naming, Menu.of(arrays)
        self.vectors, self.weights = torch.from_numpy(menu.vectors).float(), torch.from_numpy(menu.weights)
        self.trained, self.routes = self.vectors[: len(head.learnt)], torch.from_numpy(menu.routes)
        self.plates, self.any_food, self.not_food = (
            torch.from_numpy(arrays[f"prompts.{kind}"]).float() for kind in ("plates", "any_food", "not_food")
        )
        self.pool = self.trained[self.trained.any(dim=1) & head.learnt]
        if len(self.pool) < head.learnt.sum() / 2:  # names such as class_07 stand for any food at all
            self.pool = torch.cat([self.pool, self.any_food])
        self.taught, self.lifts = (torch.from_numpy(arrays[f"taught.{part}"]) for part in ("classes", "lifts"))
        self.has_presence = torch.zeros(len(self.vectors), dtype=torch.bool)
        self.has_presence[: len(head.learnt)] = head.learnt
        self.has_presence[self.taught] = False

    def name(self, scene: Scene) -> Tensor:
        return self._name(RegionLogits.of(self.head, scene.regions, self.trained))

    def read(self, scene: Scene, grouping: Grouping) -> tuple[Tensor, Tensor, Tensor]:
        clues = RegionLogits.of(self.head, scene.regions, self.trained)
        named = self._name(clues)
        food = self._food(scene.regions, named)
        chances = by_target(food * named, grouping)
        return food, chances, self._judge(clues, chances, grouping)

    def _name(self, clues: RegionLogits) -> Tensor:
        regions, named = clues.regions, (self.routes != Route.NONE).nonzero()[:, 0]
        chances = torch.zeros(len(regions.areas), len(self.vectors))
        chances[:, : len(self.trained)] = clues.fused(self.naming)
        chances *= self.weights
        if len(named):
            pool = (SCALE * regions.meanings @ self.pool.T).logsumexp(dim=1) + chances.sum(dim=1).clamp(min=1e-30).log()
            logits = (
                SCALE * regions.meanings @ self.vectors[named].T
                + self._biases(regions.context[0], named)
                + self.weights[named].log()
            )
            shares = regions.smooth(torch.cat([pool[:, None], logits], dim=1).softmax(dim=1))
            chances = (_to_one(chances) * shares[:, :1]).index_add(1, named, _without_synonyms(shares[:, 1:], regions))
        if len(self.taught):
            chances = lifted(_to_one(chances), self.taught, self.lifts, clues.inputs)
            chances[:, self.taught] *= self.weights[self.taught]
        return _to_one(chances)

    def _judge(self, clues: RegionLogits, chances: Tensor, grouping: Grouping) -> Tensor:
        head, found = self.head, clues.informed(chances, grouping)
        has_presence = by_target(self.has_presence.float(), grouping, "amin") > 0
        logits = (found @ head.presence_calibration).where(has_presence, found[:, :-1] @ head.calibration)
        return logits.sigmoid() * (self.margin(clues.regions.context[0]) >= self.naming.least_margin)

    def _food(self, regions: Regions, named: Tensor) -> Tensor:
        """The head may have learnt an unlabelled food as background. So a user's name that fits well overrules it."""
        food, own = self.head.food(regions), self.routes == Route.OWN
        if not own.any():
            return food
        fit = (regions.meanings @ self.vectors[own].T).amax(dim=1) - (regions.meanings @ self.not_food.T).amax(dim=1)
        vouched = regions.spread((SCALE * fit - _OVERRULE).sigmoid()[:, None])
        return food.maximum(vouched * (named[:, own].sum(dim=1, keepdim=True) > 0.5))

    def margin(self, meaning: Tensor) -> Tensor:
        """By how many logits some food fits a whole photo better than anything else does."""
        foods = torch.cat([meaning @ self.vectors.T, meaning @ self.any_food.T], dim=-1)
        return SCALE * (foods.amax(dim=-1) - (meaning @ self.not_food.T).amax(dim=-1))

    def _biases(self, context: Tensor, named: Tensor) -> Tensor:
        """What each of the `named` classes starts from in a photo with this meaning."""
        routes, naming = self.routes[named], self.naming
        biases = naming.extra_bias * (routes == Route.EXTRA)
        if not ((routes == Route.DISH) | (routes == Route.COMMON_DISH)).any():
            return biases
        whole, dishes = SCALE * self.vectors[named] @ context, routes != Route.EXTRA
        plain = self.trained[self.routes[: len(self.trained)] == Route.NONE]
        others = torch.cat([SCALE * torch.cat([plain, self.plates]) @ context, whole[~dishes]])
        share = (whole[dishes].logsumexp(dim=0) - others.logsumexp(dim=0)).sigmoid()
        low, high = naming.dish_biases
        start = low + (high - low) * ((share - _DISH_SHARE) / _DISH_WIDTH).sigmoid()
        whole = whole + naming.common_bias * (routes != Route.DISH)
        as_dish = start + naming.dish_focus * (whole - whole[dishes].max())
        return torch.where(routes == Route.OWN, as_dish.clamp(min=0), as_dish.where(dishes, biases))


def _to_one(chances: Tensor) -> Tensor:
    return normalize(chances, p=1, dim=1, eps=1e-30)


def _without_synonyms(shares: Tensor, regions: Regions) -> Tensor:
    """Near synonyms would split one food between them. So each region's total goes mostly to the names that are
    strong both there and in the whole photo.
    """
    total, settled = shares.sum(dim=1, keepdim=True), shares
    for _ in range(_ROUNDS):
        settled = total * _to_one(_to_one(shares) * (regions.areas @ settled))
    return settled


def lifted(chances: Tensor, classes: Tensor, lifts: Tensor, inputs: Tensor) -> Tensor:
    """(regions, classes) probabilities after teaching. A row of `lifts`, its bias last, moves a class's logit."""
    logits = chances.clamp(min=1e-12).log()
    logits[:, classes] = (chances[:, classes] + FLOOR).log()
    return logits.index_add(1, classes, linear(inputs, lifts[:, :-1], lifts[:, -1])).softmax(dim=1)
