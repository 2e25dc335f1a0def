"""The interface of a vision method."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Protocol

from PIL import Image

from dietsense.runtime import Runtime
from dietsense.storage.store import Arrays
from dietsense.vision.masks.outlines import ClassMaps
from dietsense.vision.targets import Grouping

if TYPE_CHECKING:
    from torch import Tensor


class Method(Protocol):
    """From a photo's encodings to its foods."""

    def read(self, encoded: Sequence[Arrays], grouping: Grouping, runtime: Runtime) -> ClassMaps:
        """Return a probability and a coarse map for each target of the `grouping`.

        `encoded` has each encoder's arrays for one photo. The `runtime` finds any further weights.
        """

    def outline(self, class_maps: ClassMaps, present: list[int], unknown: bool, photo: Image.Image) -> "Tensor":
        """Turn the `class_maps` of a `photo` into (maps, rows, columns) values that compete for each pixel.

        The background's map comes first, then those of the targets numbered `present`. If the model reports
        `unknown` food, its map comes last.
        """
