"""The default method: a backbone's tokens become regions, and a head and SigLIP 2's names say which food each is."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from PIL import Image
from torch import Tensor

from dietsense.runtime import Runtime
from dietsense.storage.store import Arrays
from dietsense.vision.masks.outlines import ClassMaps
from dietsense.vision.masks.scenes import Scene
from dietsense.vision.methods.classifier import MenuClassifier, RegionLogits
from dietsense.vision.methods.glance import Glancer
from dietsense.vision.methods.head import NamedHead, by_target
from dietsense.vision.methods.region_maps import competing_maps, patch_maps
from dietsense.vision.methods.regions import read_scene
from dietsense.vision.methods.settings import DefaultSettings, Naming
from dietsense.vision.methods.states import with_state
from dietsense.vision.targets import Grouping

_SLIVER = 0.01  # of the food's area


class DefaultMethod:
    """The `Method` of a model with these `settings` and their `naming`. Its `arrays` hold the head and the menu."""

    def __init__(self, settings: DefaultSettings, naming: Naming, arrays: Arrays) -> None:
        self.settings = settings
        head = NamedHead(
            classes=len(arrays["head.learnt"]),
            width=len(arrays["head.mean"]),
            meaning_width=len(arrays["head.meaning_mean"]),
            prototypes=len(arrays["head.prototypes"]),
        )
        self.head = with_state(head, arrays, "head")
        self.classifier = MenuClassifier(self.head, naming, arrays)
        self.glancer = Glancer.of(self.classifier, arrays)

    def read(self, encoded: Sequence[Arrays], grouping: Grouping, runtime: Runtime) -> ClassMaps:
        """Return the maps of the `grouping`'s targets in an `encoded` photo. The `runtime` finds SigLIP 2's weights."""
        return self.interpret(read_scene(encoded, self.settings, runtime), grouping)

    def interpret(self, scene: Scene, grouping: Grouping) -> ClassMaps:
        """Return the maps of the `grouping`'s targets in a `scene`. A group sums its classes' probabilities."""
        classifier, regions = self.classifier, scene.regions
        region_logits = RegionLogits.of(self.head, regions, classifier.trained)
        food, by_class = classifier.read(region_logits)
        glance = self.glancer.glance(regions, food, by_class) if self.glancer else None
        if glance:
            food, by_class = glance.food, glance.by_class
        by_region = by_target(food * by_class, grouping)
        in_photo = classifier.in_photo(region_logits, by_region, grouping)
        if glance:
            in_photo = in_photo.maximum(by_target(glance.in_photo, grouping).clamp(max=1))
            class_maps = patch_maps(scene, food, by_region, in_photo)
            return replace(class_maps, is_sure=True, is_package=glance.is_package, pieces=glance.pieces)
        is_named_food = classifier.margin(regions.context[0]) >= classifier.naming.least_margin
        return patch_maps(scene, food, by_region, in_photo * is_named_food * self.head.finds_food(regions, food))

    def outline(self, class_maps: ClassMaps, present: list[int], unknown: bool, photo: Image.Image) -> Tensor:
        """Return the `photo`'s competing maps from its `class_maps`: background, `present` targets, `unknown` food."""
        maps = class_maps.maps[present]
        unreported = self.settings.unreported_weight * (class_maps.food - maps.sum(dim=0))
        # A food that the whole bag vouches for is that likely in its best place.
        gains = (class_maps.probabilities[present] / maps.amax(dim=(1, 2))).clamp(1, 100)
        maps = maps * gains[:, None, None]
        maps = competing_maps(maps, class_maps.food, unreported, unknown, photo)
        return _without_slivers(_with_some_food(maps) if class_maps.is_sure else maps)


def _with_some_food(maps: Tensor) -> Tensor:
    """If no food beats the background anywhere, the background fades until the likeliest part of the photo is food."""
    if len(maps) < 2 or (maps[1:] > maps[0]).any():
        return maps
    odds = maps[1:].amax(dim=0) / maps[0]
    return torch.cat([maps[:1] * odds.max() / 2, maps[1:]]) if odds.any() else maps


def _without_slivers(maps: Tensor) -> Tensor:
    """A food that wins next to nothing is a rim between two others. Its map fades, and the runner-up takes over."""
    areas = maps.max(dim=0).indices.flatten().bincount(minlength=len(maps))
    is_sliver = areas < _SLIVER * areas[1:].sum()
    is_sliver[0] = False
    return maps * torch.where(is_sliver, 1e-3, 1)[:, None, None]
