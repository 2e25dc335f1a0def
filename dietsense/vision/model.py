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
from dietsense.foods.keys import food_key
from dietsense.foods.menus import read_menu
from dietsense.runtime import DEFAULT_RUNTIME, Runtime
from dietsense.storage.files import PathLike, listing
from dietsense.storage.formats import Format, Raw
from dietsense.storage.models import REMEDY, SavedModel
from dietsense.storage.store import Arrays
from dietsense.vision.encoders.encoding import Encoder, EncoderId, prepare_encoders
from dietsense.vision.encoders.patches import PAPER_PATCH
from dietsense.vision.masks.drawing import draw_outline
from dietsense.vision.masks.outlines import ClassMaps, Food, Outline
from dietsense.vision.menus.editing import ModelFoods
from dietsense.vision.menus.whole_photo import whole_photo_arrays
from dietsense.vision.methods.method import Method
from dietsense.vision.methods.settings import MethodSettings, PaperSettings
from dietsense.vision.photos import as_photo, load_photo, reduced
from dietsense.vision.targets import Grouping, Target, with_ordinary_names

BUNDLED = Path(__file__).parent / "bundled"

_ALTERNATIVES = 5
_MOST_ABSENT_NAMES = 3
#: Unknown food is reported from this share of the food's area. Less is a rim between other foods.
_LEAST_UNKNOWN = 0.08


def photo_id(sha256: str) -> bytes:
    """Return the 12 bytes that a model remembers of a photo's hexadecimal `sha256` hash."""
    return bytes.fromhex(sha256[:24])


def photo_rows(keys: Iterable[str]) -> np.ndarray:
    """Return a model's (photos, 12) array `photos`, from the hashes `keys` of those that it learns from."""
    return np.array([list(photo_id(key)) for key in keys], np.uint8)


def learnt_photos(arrays: Arrays) -> frozenset[bytes]:
    """Return the `photo_id` of each photo that the model with these `arrays` has learnt from."""
    return frozenset(row.tobytes() for row in arrays["photos"])


@dataclass(frozen=True)
class VisionTraining:
    """The data set's name, its number of photos, the recipe's options, and each target's positive photos."""

    data: str
    photos: int
    recipe: dict[str, str | bool | int | float | None]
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


def _two_to_three(stored: Raw) -> Raw:
    """Until version 2, the paper's method always had patches of the paper's size, and no context."""
    settings = msgspec.convert(stored, _VersionTwo).settings
    if settings.get("name") != "paper":
        return stored
    return stored | {"settings": settings | {"patch": PAPER_PATCH, "context": None}}


@dataclass(frozen=True)
class _VersionTwo:
    settings: dict[str, object]


@dataclass(frozen=True)
class VisionModel(SavedModel, VisionRecord):
    """A model that names and outlines foods. Its arrays are the method's, and `photos` for the training photos."""

    FORMAT: ClassVar = Format(
        "vision", VisionRecord, REMEDY, {1: _one_to_two, 2: _two_to_three}, {"threshold": "a number from 0 to 1"}
    )

    @classmethod
    def load(
        cls, path: PathLike | None = None, *, overlap: float | None = None, heat_threshold: float | None = None
    ) -> "VisionModel":
        """Return the model saved at `path` or, without one, the bundled model with the default menu.

        Two options replace those of a model of the paper preset. `overlap` is the share by which the patches overlap
        in prediction, and `heat_threshold` is the value at which a heat map becomes a mask.
        """
        model = cls._read(path or BUNDLED)
        model = replace(
            model,
            classes=with_ordinary_names(model.classes, model.classes),
            targets=with_ordinary_names(model.targets, model.classes),
        )
        if overlap is not None or heat_threshold is not None:
            if not isinstance(model.settings, PaperSettings):
                raise UsageError("--overlap and --heat-threshold apply only to a model of the paper preset.")
            model = replace(model, settings=model.settings.predicting_with(overlap, heat_threshold))
        if path:
            return model
        model = model.with_entries(list(default_menu().values()), DEFAULT_RUNTIME)
        assert model.settings.naming
        whole_photo = whole_photo_arrays(model.classes, model.settings.naming.encoder, DEFAULT_RUNTIME)
        return replace(model, arrays={**model.arrays, **whole_photo})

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
        """The method that the settings describe. The first use imports PyTorch."""
        return _build_method(self.settings, self.arrays)

    @cached_property
    def grouping(self) -> Grouping:
        """Which target each class belongs to."""
        return Grouping.of(self.classes, self.targets)

    @property
    def absence(self) -> str:
        """What the model can say of a photo in which it finds nothing, such as "no food" or "no meat"."""
        names = [target.name for target in self.targets]
        if self.unknown:
            return "no food"
        if len(names) > _MOST_ABSENT_NAMES:
            return f"none of the model's {len(names)} foods"
        return f"no {' or '.join(names)}"

    @cached_property
    def photos(self) -> frozenset[bytes]:
        """The `photo_id` of each training photo."""
        return learnt_photos(self.arrays)

    def predict(self, photo: PathLike | Image.Image, *, runtime: Runtime = DEFAULT_RUNTIME) -> Outline:
        """Return the foods in one `photo`, and their mask, which is upright and has the photo's size.

        `photo` is a path or a Pillow image. The `runtime` says where the networks run. A file that cannot be read
        raises `BadFileError`.
        """
        try:
            image = as_photo(photo) if isinstance(photo, Image.Image) else load_photo(Path(photo))
        except BadFileError as error:
            raise BadFileError(f"{photo} {error}.") from error
        small = reduced(image)
        prepare_encoders(self.encoders, runtime)
        encoded = [encoder.encode(small, runtime) for encoder in self.encoders]
        return self.outline(self.read(encoded, runtime), small, size=image.size)

    def read(self, encoded: Sequence[Arrays], runtime: Runtime = DEFAULT_RUNTIME) -> ClassMaps:
        """Return each target's probability and coarse map, for a photo that the model's encoders have `encoded`.

        The `runtime` finds any further weights.
        """
        return self.method.read(encoded, self.grouping, runtime)

    def outline(
        self,
        class_maps: ClassMaps,
        photo: Image.Image,
        *,
        size: tuple[int, int] | None = None,
        longest: int | None = None,
        also: int | None = None,
    ) -> Outline:
        """Return the outline of the targets that `class_maps` show in the `photo`, and of target number `also`.

        The mask has the photo's size, or the (width, height) `size`. It is shrunk until no side exceeds `longest`
        pixels.
        """
        probabilities = class_maps.probabilities.tolist()
        present = [
            index for index, probability in enumerate(probabilities) if probability >= self.threshold or index == also
        ]
        width, height = size or photo.size
        scale = min(1, longest / max(width, height)) if longest else 1
        size = (max(1, round(scale * width)), max(1, round(scale * height)))
        by_name = dict(zip((target.name for target in self.targets), probabilities, strict=True))
        chosen = [self.targets[index] for index in present]
        maps = self.method.outline(class_maps, present, self.unknown is not None, photo).numpy()
        if self.unknown and maps[-1].sum() > _LEAST_UNKNOWN * maps[1:].sum():
            chosen.append(self.unknown)
            by_name[self.unknown.name] = float(np.average(class_maps.food, weights=_coarse(maps[-1], class_maps)))
        elif self.unknown:
            maps = np.concatenate([maps[:1] + maps[-1:], maps[1:-1]])
        outline = draw_outline(maps, chosen, by_name, size)
        foods = [replace(food, alternatives=self._alternatives(food, outline, class_maps)) for food in outline.foods]
        return replace(outline, foods=foods, absence=self.absence)

    def heat_maps(self, class_maps: ClassMaps, outline: Outline) -> dict[str, np.ndarray]:
        """Return, by name, a coarse map from 0 to 1 for each food in the `outline` that was drawn from `class_maps`.

        The paper's method has one for every target, found or not.
        """
        if isinstance(self.settings, PaperSettings):
            return {target.name: heat for target, heat in zip(self.targets, class_maps.maps.numpy(), strict=True)}
        return {food.name: outline.heat[food.name] for food in outline.foods}

    def _alternatives(self, food: Food, outline: Outline, class_maps: ClassMaps) -> tuple[tuple[str, float], ...]:
        area = _coarse(outline.heat[food.name], class_maps).ravel()
        means = np.einsum("tp,p->t", class_maps.maps.flatten(1).numpy(), area / area.sum())
        alternatives = [
            (self.targets[index].name, round(float(means[index]), 4))
            for index in np.argsort(-means)[: _ALTERNATIVES + 1]
            if self.targets[index].name != food.name
        ]
        return tuple(alternatives[:_ALTERNATIVES])

    def with_foods(
        self,
        foods: str | Sequence[str] = (),
        table: PathLike | None = None,
        *,
        only: bool = False,
        runtime: Runtime = DEFAULT_RUNTIME,
    ) -> "VisionModel":
        """Return the same model with more foods, which it finds by their names.

        `foods` is one name or several. `table` is the path of a table of foods, or `fndds` for those of that database.
        With `only`, these foods are the whole menu. The `runtime` says where new names are encoded.
        """
        entries = read_menu(foods, table)
        if only and not entries:
            raise UsageError("--only needs a menu: name its foods with --food or --foods.")
        if not entries:
            return self
        model = self.with_entries(entries, runtime)
        return model._with(model._foods.only(entries)) if only else model

    def with_entries(self, entries: Sequence[MenuEntry], runtime: Runtime, *, by_name: bool = True) -> "VisionModel":
        """Return the same model with these menu `entries`, whose new names the `runtime` encodes.

        Unless they are to be found `by_name`, the foods only get their places among the classes.
        """
        naming = self.settings.naming
        if not naming:
            raise UsageError("This model cannot take more foods. Train it again, with the default preset.")
        name_encoder = naming.encoder if by_name else None
        return self._with(self._foods.with_entries(entries, name_encoder, runtime))

    def limited_to(self, targets: Sequence[Target], others: float) -> "VisionModel":
        """Return the model with only these `targets`. If it has names, other classes get the weight `others`."""
        if not self.settings.naming:
            return replace(self, targets=list(targets))
        return self._with(self._foods.limited_to(targets, others))

    @property
    def _foods(self) -> ModelFoods:
        return ModelFoods(self.classes, self.targets, self.unknown, self.arrays)

    def _with(self, foods: ModelFoods) -> "VisionModel":
        return replace(self, classes=foods.classes, targets=foods.targets, unknown=foods.unknown, arrays=foods.arrays)

    def reporting(self, targets: Sequence[Target]) -> "VisionModel":
        """Return the same model with other `targets`, and without unknown food.

        The targets must be made of whole classes that the model knows.
        """
        owners = Grouping.of(self.classes, targets).owners
        covered = {
            key
            for food_class, owner in zip(self.classes, owners, strict=True)
            if owner < len(targets)
            for key in food_class.member_keys
        }
        if missing := [member for target in targets for member in target.members if food_key(member) not in covered]:
            known = listing(food_class.name for food_class in self.classes)
            raise UsageError(f"The model cannot tell '{missing[0]}' apart. It knows: {known}.")
        return replace(self, targets=list(targets), unknown=None)


def _build_method(settings: MethodSettings, arrays: Arrays) -> Method:
    """The methods are imported only here, so that loading a model does not import PyTorch."""
    if isinstance(settings, PaperSettings):
        from dietsense.vision.methods.paper import PaperMethod

        return PaperMethod(settings, arrays)
    if settings.naming is None:
        from dietsense.vision.methods.legacy import LegacyMethod

        return LegacyMethod(settings, arrays)
    from dietsense.vision.methods.default import DefaultMethod

    return DefaultMethod(settings, settings.naming, arrays)


def _coarse(values: np.ndarray, class_maps: ClassMaps) -> np.ndarray:
    """A map at the size of the class maps, above 0 everywhere so that it can serve as weights."""
    height, width = class_maps.food.shape
    return np.asarray(Image.fromarray(values).resize((width, height), Image.Resampling.BOX)) + 1e-9
