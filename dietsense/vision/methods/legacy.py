"""The default method of 0.2.0, which has DINOv2 and a head but no names. It is kept so that those models open."""

from collections.abc import Sequence

from PIL import Image
from torch import Tensor

from dietsense.runtime import Runtime
from dietsense.storage.store import Arrays
from dietsense.vision.masks.outlines import ClassMaps
from dietsense.vision.methods.head import RegionHead, by_target, evidence
from dietsense.vision.methods.region_maps import competing_maps, patch_maps
from dietsense.vision.methods.regions import scene_without_meanings
from dietsense.vision.methods.settings import DefaultSettings
from dietsense.vision.methods.states import with_state
from dietsense.vision.targets import Grouping


class LegacyMethod:
    """The `Method` of a model whose `settings` have no naming. Its `arrays` hold the head."""

    def __init__(self, settings: DefaultSettings, arrays: Arrays) -> None:
        self.settings = settings
        self.head = with_state(RegionHead(len(arrays["head.learnt"]), len(arrays["head.mean"])), arrays, "head")

    def read(self, encoded: Sequence[Arrays], grouping: Grouping, runtime: Runtime) -> ClassMaps:
        """Return the maps of the `grouping`'s targets in an `encoded` photo. The `runtime` is not needed."""
        scene = scene_without_meanings(encoded, self.settings)
        regions = scene.regions
        food = self.head.food(regions)
        by_region = by_target(food * self.head.foods(regions, self.head.inputs(regions)), grouping)
        in_photo = (evidence(regions, by_region) @ self.head.calibration).sigmoid()
        return patch_maps(scene, food, by_region, in_photo * self.head.finds_food(scene.regions, food))

    def outline(self, class_maps: ClassMaps, present: list[int], unknown: bool, photo: Image.Image) -> Tensor:
        """Return the `photo`'s competing maps from its `class_maps`: background, `present` targets, `unknown` food."""
        maps = class_maps.maps[present]
        unreported = self.settings.unreported_weight * (class_maps.food - maps.sum(dim=0))
        return competing_maps(maps, class_maps.food, unreported, unknown, photo)
