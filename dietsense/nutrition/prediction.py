"""Grams and nutrients for photos."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from dietsense.foods.catalogue import UNKNOWN
from dietsense.nutrition.composition.database import FoodDatabase
from dietsense.nutrition.estimator.model import PortionModel, fallback_notes
from dietsense.nutrition.portions.intervals import cells, rounded
from dietsense.nutrition.portions.photo import PhotoAnalysis, reject_other_cameras
from dietsense.nutrition.portions.portion import (
    AMOUNT_COLUMNS,
    Portion,
    PortionSource,
    amount_cells,
    portion_of,
    seen_portion,
    summed,
)
from dietsense.nutrition.portions.usual import USUAL_NOTE
from dietsense.reports.figures import jpeg, thumbnail_side
from dietsense.reports.report import MOST_PICTURES, Picture, Section
from dietsense.reports.results import Results
from dietsense.runtime import DEFAULT_RUNTIME, Runtime
from dietsense.storage.batch import FileBatch, hash_files
from dietsense.storage.discovery import find_files
from dietsense.storage.engines import Engines
from dietsense.storage.files import PathLike
from dietsense.tables.writing import OutputTable
from dietsense.vision.encoders.encoding import engines_of
from dietsense.vision.encoders.prompts import HELPINGS, prompt_vectors
from dietsense.vision.masks.outlines import ClassMaps, Outline
from dietsense.vision.masks.overlays import overlay
from dietsense.vision.model import VisionModel
from dietsense.vision.photos import PHOTOS, open_image
from dietsense.vision.prediction import MASK_SIDE, outline_photos


class PhotoAnalyser:
    def __init__(self, vision_model: VisionModel, portions: PortionModel | None, runtime: Runtime) -> None:
        if portions:
            portions.check_fits(vision_model)
        self.portions, self.larger = portions, None
        if naming := vision_model.settings.naming:
            vectors = prompt_vectors(HELPINGS, naming.encoder, runtime)
            self.larger = 100 * (vectors[::2] - vectors[1::2]).mean(axis=0)

    def analysis(self, reading: ClassMaps, outline: Outline) -> PhotoAnalysis:
        if self.larger is None or not reading.scene:
            return PhotoAnalysis(outline.foods)
        helping = round(float(np.dot(reading.scene.regions.context[0].numpy(), self.larger)), 3)
        estimate = self.portions.estimator.estimate(reading.scene, outline) if self.portions else None
        return PhotoAnalysis(outline.foods, helping, estimate)


_INTERVALS = ("grams_low", "grams_high")


@dataclass(frozen=True)
class Served:
    """A food in a photo. Food that only the portion model saw has no `probability` and no `share`."""

    name: str
    probability: float | None
    share: float | None
    portion: Portion


@dataclass(frozen=True)
class PhotoPortions:
    """Each usable photo's foods, by its name, and overlays of the first photos."""

    photos: FileBatch
    foods: dict[str, list[Served]]
    pictures: dict[str, bytes]
    database: FoodDatabase
    settings: dict[str, object]
    notes: list[str]
    engines: Engines

    def total(self, name: str) -> Portion:
        return summed([food.portion for food in self.foods[name]])

    def tables(self) -> dict[str, OutputTable]:
        foods, photos = [], []
        for name, own in self.foods.items():
            for food in own:
                profile, portion = self.database.profile(food.name), food.portion.alone()
                seen = [rounded(food.probability, 4), rounded(food.share, 4), profile.usual_grams]
                foods.append([name, food.name, profile.code, *_amounts(portion), portion.nutrient_source, *seen])
            without = sum(food.portion.kcal is None for food in own)
            photos.append([name, "; ".join(food.name for food in own), *_amounts(self.total(name)), without])
        amounts = [AMOUNT_COLUMNS[0], *_INTERVALS, *AMOUNT_COLUMNS[1:], "portion_source"]
        further = ["nutrient_source", "probability", "area_share", "usual_grams"]
        return {
            "foods.csv": OutputTable(["file", "food", "code", *amounts, *further], foods),
            "photos.csv": OutputTable(["file", "foods", *amounts, "foods_without_energy"], photos),
        } | self.database.tables(food.name for own in self.foods.values() for food in own)


def _amounts(portion: Portion) -> list[float | str | None]:
    return [*cells(portion.grams), *amount_cells(portion)[1:], portion.source]


def _served(analysis: PhotoAnalysis, database: FoodDatabase) -> list[Served]:
    if analysis.estimate and not analysis.foods:
        return [
            Served(
                UNKNOWN,
                None,
                None,
                portion_of(PortionSource.ESTIMATED, analysis.estimate.totals, database.profile(UNKNOWN)),
            )
        ]
    return [
        Served(
            own.name,
            own.probability,
            own.share,
            seen_portion(analysis, [own.name], own.share, database.profile(own.name)),
        )
        for own in analysis.foods
    ]


def estimate_portions(
    photos: FileBatch,
    vision_model: VisionModel,
    portions: PortionModel | None,
    database: FoodDatabase,
    runtime: Runtime,
    pictures: int = 0,
) -> PhotoPortions:
    analyser, analyses, overlays = PhotoAnalyser(vision_model, portions, runtime), {}, dict[str, bytes]()
    photos, outlines = outline_photos(vision_model, photos, runtime, MASK_SIDE)
    for name, photo, reading, outline in outlines:
        analyses[name] = analyser.analysis(reading, outline)
        if len(overlays) < pictures:
            overlays[name] = jpeg(overlay(photo, outline), thumbnail_side(min(len(photos.keys), pictures)))
    foods = {name: _served(analysis, database) for name, analysis in reject_other_cameras(analyses).items()}
    fingerprints = {"vision": vision_model.fingerprint(), "portions": portions and portions.fingerprint()}
    settings: dict[str, object] = {
        "models": fingerprints,
        "composition": database.composition.name,
        "encoded": photos.encoded,
    }
    engines = engines_of(vision_model.encoders, photos.keys.values(), runtime)
    judged = PhotoPortions(photos, foods, overlays, database, settings, [], engines)
    sources = [judged.total(name).source for name in foods]
    notes = fallback_notes(len(sources) - sources.count(PortionSource.ESTIMATED), len(sources)) if portions else []
    notes += [USUAL_NOTE] * (PortionSource.USUAL in sources)
    return replace(judged, notes=notes + database.notes((food.name, None) for own in foods.values() for food in own))


def predict(
    paths: PathLike | Iterable[PathLike],
    portions: PortionModel | None = None,
    *,
    model: VisionModel | None = None,
    composition: PathLike | None = None,
    links: PathLike | None = None,
    runtime: Runtime = DEFAULT_RUNTIME,
) -> Results:
    """`foods.csv` has a row per photo and food, and `photos.csv` one per photo. Intervals are 80%."""
    inputs, database = find_files(paths, PHOTOS), FoodDatabase.open(composition, links)
    photos = hash_files(inputs.paths, open_image, runtime)
    judged = estimate_portions(photos, model or VisionModel.load(), portions, database, runtime, MOST_PICTURES)
    tables = judged.tables()
    rows = [[name, *_shown(judged.total(name), own)] for name, own in judged.foods.items()]
    pictures = [Picture(data, f"{name}: {_caption(judged.foods[name])}") for name, data in judged.pictures.items()]
    return Results(
        "Grams and energy in the photos",
        {"photos": tables["photos.csv"].records(), "foods": tables["foods.csv"].records()},
        OutputTable(["photo", "grams", "kcal", "80% interval", "source", "foods"], rows),
        settings=judged.settings,
        engines=judged.engines,
        tables=tables,
        sections=[Section("Photos", f"The first {MOST_PICTURES}." * (len(rows) > MOST_PICTURES), pictures=pictures)],
        notes=judged.notes,
        left_out=inputs.left_out,
        failed=inputs.failed | judged.photos.failed,
    )


def _shown(total: Portion, foods: Sequence[Served]) -> list[object]:
    grams, kcal = ([round(value) for value in own] if own else [None] * 3 for own in (total.grams, total.kcal))
    return [grams[0], kcal[0], kcal[1:], total.source, ", ".join(food.name for food in foods) or "(no food)"]


def _caption(foods: Sequence[Served]) -> str:
    texts = (f"{own.name} {own.portion.grams.value:.0f} g" if own.portion.grams else own.name for own in foods)
    return ", ".join(texts) or "no food"
