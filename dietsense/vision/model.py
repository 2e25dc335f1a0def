"""A trained vision model: a method's settings and arrays, its foods, and what it was trained on."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Annotated, ClassVar

import msgspec
import numpy as np
from PIL import Image

from dietsense.errors import BadFileError, UsageError
from dietsense.foods.catalogue import MenuEntry, default_menu
from dietsense.foods.keys import ALIASES, food_key
from dietsense.foods.menus import read_menu
from dietsense.runtime import DEFAULT_RUNTIME, Runtime
from dietsense.storage.files import PathLike, listing
from dietsense.storage.formats import Format, Raw
from dietsense.storage.models import REMEDY, SavedModel
from dietsense.storage.store import Arrays
from dietsense.vision.encoders.encoding import Encoder, EncoderId
from dietsense.vision.masks.drawing import draw_outline
from dietsense.vision.masks.outlines import ClassMaps, Food, Outline
from dietsense.vision.menus.editing import ModelFoods
from dietsense.vision.methods.method import Method, MethodSettings
from dietsense.vision.photos import as_photo, load_photo, reduced
from dietsense.vision.targets import Grouping, Target

BUNDLED = Path(__file__).parent / "bundled"

_ALTERNATIVES = 5
#: Unknown food is reported from this share of the food's area. Less is a rim between other foods.
_LEAST_UNKNOWN = 0.08


def photo_id(sha256: str) -> bytes:
    """The part of a photo's hash that a model remembers."""
    return bytes.fromhex(sha256[:24])


def photo_rows(keys: Iterable[str]) -> np.ndarray:
    """A model's array `photos`, from the hashes of those that it learns from."""
    return np.array([list(photo_id(key)) for key in keys], np.uint8)


def learnt_photos(arrays: Arrays) -> frozenset[bytes]:
    """The `photo_id` of each photo that a model has learnt from."""
    return frozenset(row.tobytes() for row in arrays["photos"])


@dataclass(frozen=True)
class VisionTraining:
    """The data set's name, its number of photos, the recipe's options, and each target's positive photos."""

    data: str
    photos: int
    recipe: dict[str, str | int | float | None]
    positives: dict[str, int]


@dataclass(frozen=True)
class VisionRecord:
    """What `model.json` holds. The method tells `classes` apart; `targets` are the foods that the model reports.

    A target is reported from a probability of `threshold`. Food that fits none is `unknown`, if the model has that.
    """

    settings: MethodSettings
    threshold: Annotated[float, msgspec.Meta(ge=0, le=1)]
    classes: list[Target]
    targets: Annotated[list[Target], msgspec.Meta(min_length=1)]
    training: VisionTraining
    unknown: Target | None = None


def _one_to_two(stored: Raw) -> Raw:
    """Version 1 named only the encoder. Its method's other settings were these."""
    encoder = msgspec.convert(stored, _VersionOne).encoding
    paper = {"name": "paper", "heat_threshold": 0.3}
    default = {"name": "dinov2", "regions": 32, "spread": 0.1, "blend": 0.05, "unreported_weight": 0.2, "naming": None}
    settings = (paper if encoder.net == "resnet34" else default) | {"encoder": stored["encoding"]}
    training = stored["training"] or {"data": "", "photos": 0, "recipe": {}, "positives": {}}
    return stored | {"settings": settings, "training": training, "unknown": None}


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
        """A saved model, or the bundled one with the default menu. `overlap` is how densely a paper model looks."""
        model = cls._read(path or BUNDLED)
        if overlap is not None:
            model = replace(model, settings=model.settings.with_overlap(overlap))
        if path:
            return model
        model = model.with_entries(list(default_menu().values()), DEFAULT_RUNTIME)
        return replace(model, targets=[replace(own, name=ALIASES.get(own.name, own.name)) for own in model.targets])

    def _misfit(self) -> str | None:
        if self.settings.outputs not in self.arrays:
            return "settings"
        if len(self.arrays[self.settings.outputs]) != len(self.classes):
            return "classes"
        return None if np.isin(np.arange(len(self.targets)), self.grouping.owners).all() else "targets"

    @cached_property
    def encoders(self) -> Sequence[Encoder]:
        """Those whose arrays the method reads, in order."""
        return self.settings.encoders(self.arrays)

    @cached_property
    def method(self) -> Method:
        return self.settings.build(self.arrays)

    @cached_property
    def grouping(self) -> Grouping:
        return Grouping.of(self.classes, self.targets)

    @cached_property
    def photos(self) -> frozenset[bytes]:
        """The `photo_id` of each training photo."""
        return learnt_photos(self.arrays)

    def predict(self, photo: PathLike | Image.Image, *, runtime: Runtime = DEFAULT_RUNTIME) -> Outline:
        """The foods in one photo, and their mask at its own size and upright."""
        try:
            image = as_photo(photo) if isinstance(photo, Image.Image) else load_photo(Path(photo))
        except BadFileError as error:
            raise BadFileError(f"{photo} {error}.") from error
        small = reduced(image)
        encoded = [encoder.encode(small, runtime) for encoder in self.encoders]
        return self.outline(self.read(encoded, runtime), small, size=image.size)

    def read(self, encoded: Sequence[Arrays], runtime: Runtime = DEFAULT_RUNTIME) -> ClassMaps:
        """From the arrays of each of the method's encoders."""
        return self.method.read(encoded, self.grouping, runtime)

    def outline(
        self,
        reading: ClassMaps,
        photo: Image.Image,
        *,
        size: tuple[int, int] | None = None,
        longest: int | None = None,
        also: int | None = None,
    ) -> Outline:
        """Outline the targets judged present, and target number `also`.

        The mask has the photo's size, or `size`. `longest` shrinks it.
        """
        probabilities = reading.probabilities.tolist()
        present = [index for index, chance in enumerate(probabilities) if chance >= self.threshold or index == also]
        width, height = size or photo.size
        scale = min(1, longest / max(width, height)) if longest else 1
        size = (max(1, round(scale * width)), max(1, round(scale * height)))
        chances = dict(zip((target.name for target in self.targets), probabilities, strict=True))
        chosen = [self.targets[index] for index in present]
        maps = self.method.outline(reading, present, self.unknown is not None, photo).numpy()
        if self.unknown and maps[-1].sum() > _LEAST_UNKNOWN * maps[1:].sum():
            chosen.append(self.unknown)
            chances[self.unknown.name] = float(np.average(reading.food, weights=_coarse(maps[-1], reading)))
        elif self.unknown:
            maps = np.concatenate([maps[:1] + maps[-1:], maps[1:-1]])
        outline = draw_outline(maps, chosen, chances, size)
        foods = [replace(food, alternatives=self._alternatives(food, outline, reading)) for food in outline.foods]
        return replace(outline, foods=foods)

    def _alternatives(self, food: Food, outline: Outline, reading: ClassMaps) -> tuple[tuple[str, float], ...]:
        area = _coarse(outline.heat[food.name], reading).ravel()
        means = np.einsum("tp,p->t", reading.maps.flatten(1).numpy(), area / area.sum())
        best = (index for index in np.argsort(-means)[: _ALTERNATIVES + 1] if self.targets[index].name != food.name)
        return tuple((self.targets[index].name, round(float(means[index]), 4)) for index in best)[:_ALTERNATIVES]

    def with_foods(
        self,
        foods: str | Sequence[str] = (),
        table: PathLike | None = None,
        *,
        only: bool = False,
        runtime: Runtime = DEFAULT_RUNTIME,
    ) -> "VisionModel":
        """The same model with more foods, by name: `foods`, and those of a `table` or of `fndds`.

        With `only`, they are the whole menu.
        """
        entries = read_menu(foods, table)
        if only and not entries:
            raise UsageError("--only needs a menu: name its foods with --food or --foods.")
        if not entries:
            return self
        model = self.with_entries(entries, runtime)
        return replace(model, **vars(model._foods.only(entries))) if only else model

    def with_entries(self, entries: Sequence[MenuEntry], runtime: Runtime, *, by_name: bool = True) -> "VisionModel":
        """Unless they are to be found `by_name`, the foods only get their places."""
        if not (naming := self.settings.naming):
            raise UsageError("This model cannot take more foods. Train it again, with the default preset.")
        return replace(self, **vars(self._foods.with_entries(entries, naming.encoder if by_name else None, runtime)))

    def limited_to(self, targets: Sequence[Target], others: float) -> "VisionModel":
        """With only these of its targets. If it has names, every other class gets the weight `others`."""
        if not self.settings.naming:
            return replace(self, targets=list(targets))
        return replace(self, **vars(self._foods.limited_to(targets, others)))

    @property
    def _foods(self) -> ModelFoods:
        return ModelFoods(self.classes, self.targets, self.unknown, self.arrays)

    def reporting(self, targets: Sequence[Target]) -> "VisionModel":
        """The same model with other targets, which must be made of whole classes that it knows, and no unknown food."""
        owners = Grouping.of(self.classes, targets).owners
        covered = {
            key
            for own, owner in zip(self.classes, owners, strict=True)
            if owner < len(targets)
            for key in own.member_keys
        }
        if missing := [member for target in targets for member in target.members if food_key(member) not in covered]:
            known = listing(own.name for own in self.classes)
            raise UsageError(f"The model cannot tell '{missing[0]}' apart. It knows: {known}.")
        return replace(self, targets=list(targets), unknown=None)


def _coarse(values: np.ndarray, reading: ClassMaps) -> np.ndarray:
    """A map at the size of the reading's own, above 0 everywhere so that it can serve as weights."""
    height, width = reading.food.shape
    return np.asarray(Image.fromarray(values).resize((width, height), Image.Resampling.BOX)) + 1e-9
