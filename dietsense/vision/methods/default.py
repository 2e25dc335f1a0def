"""The default method: DINOv2's tokens become regions, and a head and SigLIP 2's names say which food each one is."""

from collections.abc import Sequence

import torch
from PIL import Image
from torch import Tensor

from dietsense.runtime import Runtime
from dietsense.storage.store import Arrays
from dietsense.vision.masks.outlines import ClassMaps
from dietsense.vision.masks.scenes import Scene
from dietsense.vision.methods.classifier import MenuClassifier
from dietsense.vision.methods.head import NamedHead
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
        head = NamedHead(classes=len(arrays["head.learnt"]), prototypes=len(arrays["head.prototypes"]))
        self.head = with_state(head, arrays, "head")
        self.classifier = MenuClassifier(self.head, naming, arrays)

    def read(self, encoded: Sequence[Arrays], grouping: Grouping, runtime: Runtime) -> ClassMaps:
        """Return the maps of the `grouping`'s targets in an `encoded` photo. The `runtime` finds SigLIP 2's weights."""
        return self.interpret(read_scene(encoded, self.settings, runtime), grouping)

    def interpret(self, scene: Scene, grouping: Grouping) -> ClassMaps:
        """Return the maps of the `grouping`'s targets in a `scene`. A group sums its classes' probabilities."""
        food, by_region, in_photo = self.classifier.read(scene, grouping)
        return patch_maps(scene, self.head, food, by_region, in_photo)

    def outline(self, class_maps: ClassMaps, present: list[int], unknown: bool, photo: Image.Image) -> Tensor:
        """Return the `photo`'s competing maps from its `class_maps`: background, `present` targets, `unknown` food."""
        maps = class_maps.maps[present]
        unreported = self.settings.unreported_weight * (class_maps.food - maps.sum(dim=0))
        # A food that the whole bag vouches for is that likely in its best place.
        gains = (class_maps.probabilities[present] / maps.amax(dim=(1, 2))).clamp(1, 100)
        maps = maps * gains[:, None, None]
        return _without_slivers(competing_maps(maps, class_maps.food, unreported, unknown, photo))


def _without_slivers(maps: Tensor) -> Tensor:
    """A food that wins next to nothing is a rim between two others. Its map fades, and the runner-up takes over."""
    areas = maps.max(dim=0).indices.flatten().bincount(minlength=len(maps))
    is_sliver = areas < _SLIVER * areas[1:].sum()
    is_sliver[0] = False
    return maps * torch.where(is_sliver, 1e-3, 1)[:, None, None]
