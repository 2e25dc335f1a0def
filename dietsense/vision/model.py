"""A trained vision model: a method's settings and arrays, its foods, and what it was trained on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Annotated, ClassVar

import msgspec
import numpy as np
from PIL import Image

from dietsense.errors import BadFileError, UsageError
from dietsense.foods.keys import food_key
from dietsense.runtime import DEFAULT_RUNTIME, Runtime
from dietsense.storage.files import PathLike, listing
from dietsense.storage.formats import Format, Raw
from dietsense.storage.models import REMEDY, SavedModel
from dietsense.storage.store import Arrays
from dietsense.vision.encoders.encoding import EncoderId
from dietsense.vision.masks.drawing import draw_outline
from dietsense.vision.masks.outlines import Outline, Reading
from dietsense.vision.methods.method import Method, MethodSettings
from dietsense.vision.photos import as_photo, load_photo
from dietsense.vision.targets import Target, makeup

BUNDLED = Path(__file__).parent / "bundled"


def photo_id(sha256: str) -> bytes:
    """The part of a photo's hash that a model remembers."""
    return bytes.fromhex(sha256[:24])


@dataclass(frozen=True)
class Training:
    """The data set's name, its number of photos, the recipe's options, and each target's positive photos."""

    data: str
    photos: int
    recipe: dict[str, str | int | float | None]
    positives: dict[str, int]


@dataclass(frozen=True)
class VisionRecord:
    """What `model.json` holds. The method tells `classes` apart; `targets` are the foods that the model reports.

    A target is reported from a probability of `threshold`.
    """

    settings: MethodSettings
    threshold: Annotated[float, msgspec.Meta(ge=0, le=1)]
    classes: list[Target]
    targets: Annotated[list[Target], msgspec.Meta(min_length=1)]
    training: Training


def _one_to_two(stored: Raw) -> Raw:
    """Version 1 named only the encoder. Its method's other settings were these."""
    encoder = msgspec.convert(stored, _VersionOne).encoding
    paper = {"name": "paper", "heat_threshold": 0.3}
    default = {"name": "dinov2", "regions": 32, "spread": 0.1, "blend": 0.05, "unreported_weight": 0.2}
    settings = (paper if encoder.net == "resnet34" else default) | {"encoder": stored["encoding"]}
    training = stored["training"] or {"data": "", "photos": 0, "recipe": {}, "positives": {}}
    return stored | {"settings": settings, "training": training}


@dataclass(frozen=True)
class _VersionOne:
    encoding: EncoderId
    training: dict[str, object]


@dataclass(frozen=True)
class VisionModel(SavedModel, VisionRecord):
    """Its arrays are the method's, and `photos`, which identifies the training photos."""

    FORMAT: ClassVar = Format("vision", VisionRecord, REMEDY, {1: _one_to_two}, {"threshold": "a number from 0 to 1"})

    @classmethod
    def load(cls, path: PathLike | None = None, *, overlap: float | None = None) -> "VisionModel":
        """A saved model, or the bundled one. `overlap` changes how densely the paper's model looks."""
        model = cls._read(path or BUNDLED)
        return model if overlap is None else replace(model, settings=model.settings.with_overlap(overlap))

    def _misfit(self) -> str | None:
        if self.settings.OUTPUTS not in self.arrays:
            return "settings"
        if len(self.arrays[self.settings.OUTPUTS]) != len(self.classes):
            return "classes"
        return None if self.members.any(axis=0).all() else "targets"

    @cached_property
    def method(self) -> Method:
        return self.settings.build(self.arrays)

    @cached_property
    def members(self) -> np.ndarray:
        """(classes, targets): which classes make up each target."""
        return makeup(self.classes, self.targets)

    @cached_property
    def photos(self) -> frozenset[bytes]:
        """The `photo_id` of each training photo."""
        return frozenset(row.tobytes() for row in self.arrays["photos"])

    def predict(self, photo: PathLike | Image.Image, *, runtime: Runtime = DEFAULT_RUNTIME) -> Outline:
        """The foods in one photo, and their mask at its own size and upright."""
        try:
            image = as_photo(photo) if isinstance(photo, Image.Image) else load_photo(Path(photo))
        except BadFileError as error:
            raise BadFileError(f"{photo} {error}.") from error
        return self.outline(self.read([encoder.encode(image, runtime) for encoder in self.method.encoders]), image)

    def read(self, encoded: Sequence[Arrays]) -> Reading:
        """From the arrays of each of the method's encoders."""
        return self.method.read(encoded, self.members)

    def outline(
        self, reading: Reading, photo: Image.Image, *, longest: int | None = None, also: int | None = None
    ) -> Outline:
        """Outline the targets judged present, and target number `also`. `longest` shrinks the mask."""
        present = [
            index for index, chance in enumerate(reading.probabilities) if chance >= self.threshold or index == also
        ]
        scale = min(1, longest / max(photo.size)) if longest else 1
        size = (max(1, round(scale * photo.width)), max(1, round(scale * photo.height)))
        chances = dict(zip((target.name for target in self.targets), reading.probabilities.tolist(), strict=True))
        maps = self.method.outline(reading, present, photo).numpy()
        return draw_outline(maps, [self.targets[index] for index in present], chances, size)

    def reporting(self, targets: Sequence[Target]) -> "VisionModel":
        """The same model with other targets, which must be made of whole classes that it knows."""
        for target, parts in zip(targets, makeup(self.classes, targets).T, strict=True):
            covered = {key for index in np.flatnonzero(parts) for key in self.classes[index].member_keys}
            if missing := [member for member in target.members if food_key(member) not in covered]:
                known = listing(own.name for own in self.classes)
                raise UsageError(f"The model cannot tell '{missing[0]}' apart. It knows: {known}.")
        return replace(self, targets=list(targets))
