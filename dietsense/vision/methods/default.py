"""The default method: DINOv2's tokens become regions, and a head and SigLIP 2's names say which food each one is."""

from collections.abc import Sequence

import torch
from PIL import Image
from torch import Tensor

from dietsense.runtime import Runtime
from dietsense.storage.store import Arrays
from dietsense.vision.encoders.dinov2 import TOKEN_GRID
from dietsense.vision.masks.edges import follow_edges
from dietsense.vision.masks.outlines import ClassMaps
from dietsense.vision.masks.scenes import Scene
from dietsense.vision.methods.head import NamedHead, RegionHead
from dietsense.vision.methods.method import DefaultSettings
from dietsense.vision.methods.namers import HeadNamer, MenuClassifier, RegionClassifier
from dietsense.vision.methods.regions import read_scene
from dietsense.vision.methods.states import with_state
from dietsense.vision.targets import Grouping

#: A patch is unknown food if it is food with this probability, and no reported food takes it.
UNKNOWN_FROM = 0.6
_SLIVER = 0.01  # of the food's area


class DefaultMethod:
    def __init__(self, settings: DefaultSettings, arrays: Arrays) -> None:
        self.settings, classes = settings, len(arrays["head.learnt"])
        self.head: RegionHead
        self.classifier: RegionClassifier
        if settings.naming:
            self.head = with_state(NamedHead(classes, len(arrays["head.prototypes"])), arrays, "head")
            self.classifier = MenuClassifier(self.head, settings.naming, arrays)
        else:
            self.head = with_state(RegionHead(classes), arrays, "head")
            self.classifier = HeadNamer(self.head)

    def read(self, encoded: Sequence[Arrays], grouping: Grouping, runtime: Runtime) -> ClassMaps:
        return self.interpret(read_scene(encoded, self.settings, runtime), grouping)

    def interpret(self, scene: Scene, grouping: Grouping) -> ClassMaps:
        """A group takes the sum of its classes' probabilities."""
        food, chances, probabilities = self.classifier.read(scene, grouping)
        probabilities *= self.head.likeness(scene.regions, food) >= self.head.min_likeness
        maps = (scene.parts @ torch.cat([food, chances], dim=1)).T.reshape(-1, TOKEN_GRID, TOKEN_GRID)
        return ClassMaps(probabilities, maps[1:], maps[0] * probabilities.any(), scene)

    def outline(self, reading: ClassMaps, present: list[int], unknown: bool, photo: Image.Image) -> Tensor:
        maps = reading.maps[present]
        unreported = reading.food - maps.sum(dim=0)
        if self.settings.naming:  # a food that the whole bag vouches for is that likely in its best place
            maps = maps * (reading.probabilities[present] / maps.amax(dim=(1, 2))).clamp(1, 100)[:, None, None]
        rivals = maps.sum(dim=0) + self.settings.unreported_weight * unreported
        maps = maps * reading.food / rivals.clamp(min=1e-9)
        rest = 1 - maps.sum(dim=0, keepdim=True)
        if unknown:  # it takes only what would have been background
            unclaimed = rest * (reading.food - maps.sum(dim=0) > UNKNOWN_FROM)
            rest, maps = rest - unclaimed, torch.cat([maps, unclaimed])
        if not maps.any():
            return torch.cat([rest, maps])
        maps = follow_edges(torch.cat([rest, maps]), photo)
        return _without_slivers(maps) if self.settings.naming else maps


def _without_slivers(maps: Tensor) -> Tensor:
    """A food that wins next to nothing is a rim between two others. Its map fades, and the runner-up takes over."""
    areas = maps.max(dim=0).indices.flatten().bincount(minlength=len(maps))
    is_sliver = areas < _SLIVER * areas[1:].sum()
    is_sliver[0] = False
    return maps * torch.where(is_sliver, 1e-3, 1)[:, None, None]
