"""The settings that a model stores for its method. They load no network."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, ClassVar

import msgspec

from dietsense.errors import UsageError
from dietsense.storage.store import Arrays
from dietsense.vision.encoders.dinov2 import Dinov2
from dietsense.vision.encoders.encoding import Encoder, EncoderId
from dietsense.vision.encoders.patches import patch_grid
from dietsense.vision.encoders.siglip2 import Siglip2

_Fraction = Annotated[float, msgspec.Meta(gt=0, le=1)]


@dataclass(frozen=True)
class Naming:
    """How a second encoder's names join the head's answer.

    A trained class's logit is the head's, plus `name_weight` times its name's in the region and `context_weight`
    times that in the whole photo. Its name alone then counts as much as `name_photos` training photos.

    The rest are in logits, which are 100 × the cosine.
    The default menu's further foods start at `extra_bias`. Its dishes start between the two
    `dish_biases`, by how surely the whole photo shows a dish, and lose `dish_focus` times their distance from its
    best dish, in which a common dish and the user's own have a lead of `common_bias`.
    A photo has no food unless some food fits it better than anything else by `least_margin`.
    """

    encoder: EncoderId
    name_weight: float = 0.5
    context_weight: float = 0.1
    name_photos: float = 2.0
    extra_bias: float = -1.0
    dish_biases: tuple[float, float] = (-6.0, 2.0)
    common_bias: float = 2.0
    dish_focus: float = 1.5
    least_margin: float = -1.0


class PaperSettings(msgspec.Struct, frozen=True, tag_field="name", tag="paper"):
    """The paper's method. `heat_threshold` is the value at which a heat map becomes a mask."""

    #: Whether it learns all the classes of its data, or only the targets.
    LEARNS_EVERY_CLASS: ClassVar = False

    encoder: EncoderId
    heat_threshold: _Fraction = 0.3

    def __post_init__(self) -> None:
        patch_grid(self.encoder.overlap or 0)

    @property
    def outputs(self) -> str:
        """The name of the array that has an entry per class."""
        return "head.mil.classify.bias"

    @property
    def naming(self) -> None:
        """It knows foods by their photos alone."""

    def with_overlap(self, overlap: float) -> "PaperSettings":
        """Return these settings with patches that overlap by the share `overlap`."""
        return PaperSettings(replace(self.encoder, overlap=overlap), self.heat_threshold)

    def encoders(self, arrays: Arrays) -> Sequence[Encoder]:
        """Return ResNet-34, with the fine-tuned weights among the model's `arrays` if there are any."""
        from dietsense.vision.encoders.resnet import resnet_of

        return [resnet_of(self.encoder, arrays)]


class DefaultSettings(msgspec.Struct, frozen=True, tag_field="name", tag="dinov2"):
    """The default method, which divides a photo into this many `regions`.

    `spread` is the temperature at which similar regions share an answer, and `blend` that at which a patch
    takes a part of each region. In a region that is food, an unreported food needs 1 / `unreported_weight`
    times the probability to beat a reported one. A model of 0.2.0 has no `naming`.
    """

    LEARNS_EVERY_CLASS: ClassVar = True

    encoder: EncoderId
    regions: Annotated[int, msgspec.Meta(ge=1, le=784)] = 32
    spread: _Fraction = 0.1
    blend: _Fraction = 0.05
    unreported_weight: _Fraction = 0.2
    naming: Naming | None = None

    @property
    def outputs(self) -> str:
        """The name of the array that has an entry per class."""
        return "menu.vectors" if self.naming else "head.learnt"

    def with_overlap(self, overlap: float) -> "DefaultSettings":
        """Raise `UsageError` for any `overlap`: this method has no patches that could overlap."""
        raise UsageError("--overlap applies only to a model of the paper preset.")

    def encoders(self, arrays: Arrays) -> Sequence[Encoder]:
        """Return the encoders that the method reads, in order. None depends on the model's `arrays`."""
        return [Dinov2(self.encoder), Siglip2(self.naming.encoder)] if self.naming else [Dinov2(self.encoder)]


MethodSettings = PaperSettings | DefaultSettings
