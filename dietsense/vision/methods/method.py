"""The interface of a vision method, and each method's stored settings. The settings load no network."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, ClassVar, Protocol

import msgspec
import numpy as np
from PIL import Image

from dietsense.errors import UsageError
from dietsense.storage.store import Arrays
from dietsense.vision.encoders.encoding import Encoder, EncoderId
from dietsense.vision.encoders.patches import patch_grid
from dietsense.vision.masks.outlines import Reading

if TYPE_CHECKING:
    from torch import Tensor

_Fraction = Annotated[float, msgspec.Meta(gt=0, le=1)]


class Method(Protocol):
    """From a photo's encodings to its foods."""

    @property
    def encoders(self) -> Sequence[Encoder]: ...

    def read(self, encoded: Sequence[Arrays], members: np.ndarray) -> Reading:
        """`encoded` has each encoder's arrays. `members` is (classes, targets): the classes that make up a target."""

    def outline(self, reading: Reading, present: list[int], photo: Image.Image) -> "Tensor":
        """Maps that compete for each pixel: the background's, then those of the targets numbered `present`."""


class PaperSettings(msgspec.Struct, frozen=True, tag_field="name", tag="paper"):
    """`heat_threshold` is where a heat map becomes a mask."""

    #: The array that has an entry per class.
    OUTPUTS: ClassVar = "head.mil.classify.bias"
    #: Whether it learns all the classes of its data, or only the targets.
    LEARNS_EVERY_CLASS: ClassVar = False

    encoder: EncoderId
    heat_threshold: _Fraction = 0.3

    def __post_init__(self) -> None:
        patch_grid(self.encoder.overlap or 0)

    def with_overlap(self, overlap: float) -> "PaperSettings":
        return PaperSettings(replace(self.encoder, overlap=overlap), self.heat_threshold)

    def build(self, arrays: Arrays) -> Method:
        from dietsense.vision.methods.paper import PaperMethod

        return PaperMethod(self, arrays)


class DefaultSettings(msgspec.Struct, frozen=True, tag_field="name", tag="dinov2"):
    """A photo has this many `regions`.

    `spread` is the temperature at which similar regions share an answer, and `blend` that at which a patch
    takes a part of each region. In a region that is food, an unreported food needs 1 / `unreported_weight`
    times the probability to beat a reported one.
    """

    OUTPUTS: ClassVar = "head.learnt"
    LEARNS_EVERY_CLASS: ClassVar = True

    encoder: EncoderId
    regions: Annotated[int, msgspec.Meta(ge=1, le=784)] = 32
    spread: _Fraction = 0.1
    blend: _Fraction = 0.05
    unreported_weight: _Fraction = 0.2

    def with_overlap(self, overlap: float) -> "DefaultSettings":
        raise UsageError("--overlap applies only to a model of the paper preset.")

    def build(self, arrays: Arrays) -> Method:
        from dietsense.vision.methods.default import DefaultMethod

        return DefaultMethod(self, arrays)


MethodSettings = PaperSettings | DefaultSettings
