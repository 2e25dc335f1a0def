"""The settings that a model stores for its method. They load no network."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, ClassVar

import msgspec

from dietsense.errors import UsageError
from dietsense.storage.store import Arrays
from dietsense.vision.encoders.backbones import token_encoder
from dietsense.vision.encoders.encoding import Encoder, EncoderId
from dietsense.vision.encoders.patches import PAPER_PATCH, patch_grid

_Fraction = Annotated[float, msgspec.Meta(gt=0, le=1)]


def check_heat_threshold(heat_threshold: float) -> None:
    """Raise `UsageError` unless a heat map could pass the `heat_threshold` in some places and not in others."""
    if not 0 < heat_threshold < 1:
        raise UsageError(f"--heat-threshold must be above 0 and below 1, such as 0.3, not {heat_threshold}.")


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
    """The paper's method, on patches of `patch` pixels. A heat map becomes a mask at `heat_threshold`.

    `context` is an encoder of the whole photo, whose features under a patch follow the patch's own. The paper has none.
    """

    #: Whether it learns all the classes of its data, or only the targets.
    LEARNS_EVERY_CLASS: ClassVar = False

    encoder: EncoderId
    heat_threshold: _Fraction = 0.3
    patch: int = PAPER_PATCH
    context: EncoderId | None = None

    def __post_init__(self) -> None:
        patch_grid(self.encoder.overlap or 0, self.patch)

    @property
    def outputs(self) -> str:
        """The name of the array that has an entry per class."""
        return "head.mil.classify.bias"

    @property
    def naming(self) -> None:
        """It knows foods by their photos alone."""

    def predicting_with(self, overlap: float | None, heat_threshold: float | None) -> "PaperSettings":
        """Return these settings with another `overlap` of patches and another `heat_threshold`, where one is given."""
        encoder = self.encoder if overlap is None else replace(self.encoder, overlap=overlap)
        if heat_threshold is None:
            heat_threshold = self.heat_threshold
        check_heat_threshold(heat_threshold)
        return PaperSettings(encoder, heat_threshold, self.patch, self.context)

    def encoders(self, arrays: Arrays) -> Sequence[Encoder]:
        """Return the encoder of patches, with any fine-tuned weights among the model's `arrays`, and any of context."""
        from dietsense.vision.encoders.patch_encoder import patch_encoder_of

        patches = patch_encoder_of(self.encoder, self.patch, arrays)
        return [patches, token_encoder(self.context)] if self.context else [patches]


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

    def encoders(self, arrays: Arrays) -> Sequence[Encoder]:
        """Return the encoders that the method reads, in order. None depends on the model's `arrays`."""
        identities = [self.encoder, self.naming.encoder] if self.naming else [self.encoder]
        return [token_encoder(identity) for identity in identities]


MethodSettings = PaperSettings | DefaultSettings
