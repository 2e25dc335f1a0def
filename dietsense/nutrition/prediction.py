"""Grams and nutrients for photos."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from dietsense.nutrition.composition.database import FoodDatabase, FoodProfile
from dietsense.nutrition.composition.layers.stacking import TablePaths
from dietsense.nutrition.estimator.model import PortionModel, fallback_notes
from dietsense.nutrition.portions.intervals import Amount, rounded
from dietsense.nutrition.portions.photo import PhotoAnalysis, PhotoFood, photo_foods, reject_other_cameras
from dietsense.nutrition.portions.portion import Portion, PortionSource, seen_portion, summed
from dietsense.nutrition.portions.sizes import counted_pieces, drink_volumes
from dietsense.nutrition.portions.usual import USUAL_NOTE
from dietsense.reports.figures import jpeg, thumbnail_side
from dietsense.reports.gaps import lacking
from dietsense.reports.report import MOST_PICTURES, Picture, Section
from dietsense.reports.results import Results, left_out_notes
from dietsense.runtime import DEFAULT_RUNTIME, Runtime
from dietsense.storage.batch import FileBatch, hash_files
from dietsense.storage.discovery import find_files
from dietsense.storage.engines import Engines
from dietsense.storage.files import PathLike, listing
from dietsense.tables.writing import OutputTable
from dietsense.vision.encoders.encoding import engines_of
from dietsense.vision.encoders.names.prompts import HELPINGS, prompt_vectors
from dietsense.vision.encoders.names.scene_prompts import VESSELS
from dietsense.vision.masks.outlines import ClassMaps, Outline
from dietsense.vision.masks.overlays import overlay
from dietsense.vision.model import VisionModel
from dietsense.vision.photos import PHOTOS, open_image
from dietsense.vision.prediction import MASK_SIDE, outline_photos

_Row = TypeVar("_Row")


class PhotoAnalyser:
    """Adds what a photo says about amounts to the foods that the vision model outlined in it."""

    def __init__(self, vision_model: VisionModel, portions: PortionModel | None, runtime: Runtime) -> None:
        """Prepare for the photos of `vision_model`. `portions` is a portion model that fits it, or None.

        `runtime` says where the prompts about the size of a helping are encoded.
        """
        if portions:
            portions.check_fits(vision_model)
        self.portions = portions
        #: In the space of photos and texts, this points from a small helping to a large one. It gives logits.
        self._helping_direction = None
        if naming := vision_model.settings.naming:
            vectors = prompt_vectors(HELPINGS, naming.encoder, runtime)
            self._helping_direction = 100 * (vectors[::2] - vectors[1::2]).mean(axis=0)
            self._vessels = prompt_vectors(list(VESSELS), naming.encoder, runtime)

    def analysis(self, reading: ClassMaps, outline: Outline) -> PhotoAnalysis:
        """Return one photo's analysis, from the vision model's class maps, `reading`, and its `outline` of them."""
        if self._helping_direction is None or not reading.scene:
            return PhotoAnalysis(outline.foods)
        photo_vector = reading.scene.regions.context[0].numpy()
        helping = round(float(np.dot(photo_vector, self._helping_direction)), 3)
        estimate = self.portions.estimator.estimate(reading.scene, outline) if self.portions else None
        vessel_fits = np.exp(100 * self._vessels @ photo_vector)
        vessel_ml = round(float(np.average(list(VESSELS.values()), weights=vessel_fits)))
        return PhotoAnalysis(
            outline.foods,
            helping,
            estimate,
            pieces=counted_pieces(outline, reading.pieces),
            millilitres=drink_volumes(outline, vessel_ml),
            is_package=reading.is_package,
        )


@dataclass(frozen=True)
class FoodPortion:
    """A food in a photo, and how much of it there is."""

    food: PhotoFood
    portion: Portion
    has_stand_in: bool = False

    @property
    def label(self) -> str:
        """The food's name as it is shown, which says if its row is a stand-in."""
        return f"{self.food.name} (stand-in)" if self.has_stand_in else self.food.name


@dataclass(frozen=True)
class _FoodRow:
    """A row of `foods.csv`. `portion` has the intervals of the food by itself."""

    file: str
    food: PhotoFood
    profile: FoodProfile
    portion: Portion


@dataclass(frozen=True)
class _PhotoRow:
    """A row of `photos.csv`. `portion` is the sum of the `foods`."""

    file: str
    foods: Sequence[FoodPortion]
    portion: Portion

    @property
    def foods_without_energy(self) -> int:
        return sum(served.portion.kcal is None for served in self.foods)


# Each table is its columns in order: the column's name, and how a row gives its value.
_AMOUNT_COLUMNS: dict[str, Callable[[_FoodRow | _PhotoRow], object]] = {
    "grams": lambda row: rounded(row.portion.values["grams"]),
    "grams_low": lambda row: _low(row.portion.grams),
    "grams_high": lambda row: _high(row.portion.grams),
    "kcal": lambda row: rounded(row.portion.values["kcal"]),
    "kcal_low": lambda row: _low(row.portion.kcal),
    "kcal_high": lambda row: _high(row.portion.kcal),
    "protein_g": lambda row: rounded(row.portion.values["protein_g"]),
    "fat_g": lambda row: rounded(row.portion.values["fat_g"]),
    "carb_g": lambda row: rounded(row.portion.values["carb_g"]),
    "portion_source": lambda row: row.portion.source,
}
_FOOD_COLUMNS: dict[str, Callable[[_FoodRow], object]] = {
    "file": lambda row: row.file,
    "food": lambda row: row.food.name,
    "code": lambda row: row.profile.spelled_code,
    **_AMOUNT_COLUMNS,
    "nutrient_source": lambda row: row.portion.nutrient_source,
    "probability": lambda row: rounded(row.food.probability, 4),
    "area_share": lambda row: rounded(row.food.share, 4),
    "usual_grams": lambda row: row.profile.usual_grams,
    "fit": lambda row: row.profile.fit,
    "composition": lambda row: row.profile.table,
}
_PHOTO_COLUMNS: dict[str, Callable[[_PhotoRow], object]] = {
    "file": lambda row: row.file,
    "foods": lambda row: "; ".join(served.food.name for served in row.foods),
    **_AMOUNT_COLUMNS,
    "foods_without_energy": lambda row: row.foods_without_energy,
}
#: The table that is printed.
_SUMMARY_COLUMNS: dict[str, Callable[[_PhotoRow], object]] = {
    "photo": lambda row: row.file,
    "grams": lambda row: _whole_numbers(row.portion.grams)[0],
    "kcal": lambda row: _whole_numbers(row.portion.kcal)[0],
    "80% interval": lambda row: _whole_numbers(row.portion.kcal)[1:],
    "lacks": lambda row: lacking(row.foods_without_energy),
    "source": lambda row: row.portion.source,
}


def _low(amount: Amount | None) -> float | None:
    return rounded(amount.low) if amount else None


def _high(amount: Amount | None) -> float | None:
    return rounded(amount.high) if amount else None


def _whole_numbers(amount: Amount | None) -> list[int | None]:
    """The value and the two ends of its interval."""
    return [round(number) for number in amount] if amount else [None, None, None]


def _table(columns: Mapping[str, Callable[[_Row], object]], rows: Iterable[_Row]) -> OutputTable:
    return OutputTable(list(columns), [[value(row) for value in columns.values()] for row in rows])


@dataclass(frozen=True)
class PhotoPortions:
    """Each usable photo's `foods`, by its name, and in `pictures` the first photos' overlays as JPEG."""

    photos: FileBatch
    foods: dict[str, list[FoodPortion]]
    pictures: dict[str, bytes]
    database: FoodDatabase
    settings: dict[str, object]
    notes: list[str]
    engines: Engines

    def total(self, name: str) -> Portion:
        """Return the sum of the foods in the photo `name`."""
        return _total(self.foods[name])

    def tables(self) -> dict[str, OutputTable]:
        """Return `foods.csv`, `photos.csv` and `links.csv`, by those names."""
        food_rows = [
            _FoodRow(
                file=name,
                food=served.food,
                profile=self.database.profile(served.food.name),
                portion=served.portion.alone(),
            )
            for name, foods in self.foods.items()
            for served in foods
        ]
        return {
            "foods.csv": _table(_FOOD_COLUMNS, food_rows),
            "photos.csv": _table(_PHOTO_COLUMNS, _photo_rows(self.foods)),
            **self.database.tables(row.food.name for row in food_rows),
        }


def _total(foods: Sequence[FoodPortion]) -> Portion:
    return summed([served.portion for served in foods])


def _photo_rows(foods_by_photo: Mapping[str, Sequence[FoodPortion]]) -> list[_PhotoRow]:
    return [_PhotoRow(file=name, foods=foods, portion=_total(foods)) for name, foods in foods_by_photo.items()]


def _food_portions(analysis: PhotoAnalysis, database: FoodDatabase) -> list[FoodPortion]:
    portions = []
    for food in photo_foods(analysis):
        profile = database.profile(food.name)
        portion = seen_portion(analysis, [food.name], food.share, profile)
        portions.append(FoodPortion(food, portion, profile.has_stand_in))
    return portions


def estimate_portions(
    photos: FileBatch,
    vision_model: VisionModel,
    portions: PortionModel | None,
    database: FoodDatabase,
    runtime: Runtime,
    pictures: int = 0,
) -> PhotoPortions:
    """Return the foods that `vision_model` finds in `photos`, each with its portion.

    Amounts come from the portion model `portions` where it applies, and are otherwise the usual ones. `database` gives
    the nutrients, and `runtime` says where the networks run. Overlays are drawn for the first `pictures` photos.
    """
    analyser = PhotoAnalyser(vision_model, portions, runtime)
    analyses: dict[str, PhotoAnalysis] = {}
    overlays: dict[str, bytes] = {}
    photos, outlines = outline_photos(vision_model, photos, runtime, MASK_SIDE)
    for name, photo, class_maps, outline in outlines:
        analyses[name] = analyser.analysis(class_maps, outline)
        if len(overlays) < pictures:
            overlays[name] = jpeg(overlay(photo, outline), thumbnail_side(min(len(photos.keys), pictures)))
    foods = {name: _food_portions(analysis, database) for name, analysis in reject_other_cameras(analyses).items()}
    unused_links = database.unused_links(target.key for target in vision_model.targets)
    notes = _notes(foods, database, has_portion_model=portions is not None) + left_out_notes(unused_links)
    if packages := [name for name, analysis in analyses.items() if analysis.is_package]:
        notes.append(f"Photos of a package, which count as one portion of it ({len(packages)}): {listing(packages)}.")
    fingerprints = {"vision": vision_model.fingerprint(), "portions": portions and portions.fingerprint()}
    return PhotoPortions(
        photos=photos,
        foods=foods,
        pictures=overlays,
        database=database,
        settings={"models": fingerprints, "composition": database.composition.name, "encoded": photos.encoded},
        notes=notes,
        engines=engines_of(vision_model.encoders, photos.keys.values(), runtime),
    )


def _notes(
    foods_by_photo: Mapping[str, Sequence[FoodPortion]], database: FoodDatabase, has_portion_model: bool
) -> list[str]:
    """What a reader must know of the portions' sources and of the composition table."""
    sources = [_total(foods).source for foods in foods_by_photo.values()]
    notes: list[str] = []
    if has_portion_model:
        not_estimated = len(sources) - sources.count(PortionSource.ESTIMATED)
        notes += fallback_notes(not_estimated, len(sources))
    if PortionSource.USUAL in sources:
        notes.append(USUAL_NOTE)
    return notes + database.notes((served.food.name, None) for foods in foods_by_photo.values() for served in foods)


def predict(
    paths: PathLike | Iterable[PathLike],
    portions: PortionModel | None = None,
    *,
    model: VisionModel | None = None,
    composition: TablePaths = None,
    links: PathLike | None = None,
    runtime: Runtime = DEFAULT_RUNTIME,
) -> Results:
    """Estimate the grams, energy and macronutrients of the food in photos.

    `paths` are photos, or folders of them. `portions` is a portion model from `calibrate`. Without one, and in photos
    unlike those that it learnt from, foods get their usual portions. `model` finds the foods, and is by default the
    bundled vision model. `composition` is the path of a food composition table to use instead of the bundled one, and
    `links` that of a table with the code of each food in it. `runtime` says where the networks run.

    Returns results in which `foods.csv` has a row per photo and food, `photos.csv` one per photo, and `links.csv` each
    food's row in the composition table. Intervals are 80%.
    """
    inputs = find_files(paths, PHOTOS)
    database = FoodDatabase.open(composition, links, runtime)
    photos = hash_files(inputs.paths, open_image, runtime)
    model = model or VisionModel.load()
    estimated = estimate_portions(photos, model, portions, database, runtime, MOST_PICTURES)
    tables = estimated.tables()
    pictures = [
        Picture(data, f"{name}: {_caption(estimated.foods[name]) or model.absence}")
        for name, data in estimated.pictures.items()
    ]
    picture_limit = f"The first {MOST_PICTURES}." if len(estimated.foods) > MOST_PICTURES else ""
    return Results(
        "Grams and energy in the photos",
        {"photos": tables["photos.csv"].records(), "foods": tables["foods.csv"].records()},
        _summary(estimated.foods, model.absence),
        settings=estimated.settings,
        engines=estimated.engines,
        tables=tables,
        sections=[Section("Photos", picture_limit, pictures=pictures)],
        notes=estimated.notes,
        left_out=inputs.left_out,
        failed=inputs.failed | estimated.photos.failed,
    )


def _summary(foods_by_photo: Mapping[str, Sequence[FoodPortion]], absence: str) -> OutputTable:
    def labels(row: _PhotoRow) -> str:
        return ", ".join(served.label for served in row.foods) or f"({absence})"

    return _table(_SUMMARY_COLUMNS | {"foods": labels}, _photo_rows(foods_by_photo))


def _caption(foods: Sequence[FoodPortion]) -> str:
    texts = []
    for served in foods:
        grams = served.portion.grams
        texts.append(f"{served.label} {grams.value:.0f} g" if grams else served.label)
    return ", ".join(texts)
