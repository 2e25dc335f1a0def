"""Outline many photos. `predict`, `evaluate` and the diary all go through `outline_photos`."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict

from PIL import Image

from dietsense.errors import BadFileError
from dietsense.reports.figures import jpeg, thumbnail_side
from dietsense.reports.report import Picture, Section
from dietsense.reports.results import Results
from dietsense.runtime import DEFAULT_RUNTIME, Runtime
from dietsense.storage.files import PathLike, safe_stems, unchanged
from dietsense.storage.finding import find_files
from dietsense.storage.intake import Intake, take_in
from dietsense.storage.runs import run_folder
from dietsense.tables.writing import Grid
from dietsense.vision.encoders.encoding import encode_photos
from dietsense.vision.masks.outlines import Outline, Reading
from dietsense.vision.masks.overlays import mask_image, overlay
from dietsense.vision.model import VisionModel
from dietsense.vision.photos import PHOTOS, load_photo, open_image

#: The longer side of a mask that serves only for areas and a report's picture.
MASK_SIDE = 400

_JPEG_LONGEST = 65_000
_FOOD_FIELDS = ("name", "id", "probability", "share", "alternatives")


def outline_photos(
    model: VisionModel, photos: Intake, runtime: Runtime, longest: int | None = None
) -> tuple[Intake, Iterator[tuple[str, Image.Image, Reading, Outline]]]:
    """Encode the photos that the cache lacks. The outlines then come one at a time; `longest` shrinks their masks.

    A photo that changes or vanishes before its outline is drawn moves to the returned intake's failures.
    """
    photos = encode_photos(photos, model.method.encoders, runtime)
    stores = [encoder.identity.store for encoder in model.method.encoders]

    def outlines() -> Iterator[tuple[str, Image.Image, Reading, Outline]]:
        for name, key in runtime.track("Outlining", list(photos.keys.items()), len(photos.keys)):
            try:
                with unchanged(photos.paths[name], key):
                    photo = load_photo(photos.paths[name])
            except BadFileError as error:
                photos.failed[name] = str(error)
                del photos.keys[name]
                continue
            reading = model.read([store.get(key) for store in stores], runtime)
            yield name, photo, reading, model.outline(reading, photo, longest=longest)

    return photos, outlines()


def predict(
    paths: PathLike | Iterable[PathLike],
    out: PathLike,
    model: VisionModel | None = None,
    *,
    force: bool = False,
    runtime: Runtime = DEFAULT_RUNTIME,
) -> Results:
    """Write `predictions.csv`, a report, and each photo's `masks/NAME.png` and `overlays/NAME.jpg`."""
    model, inputs = model or VisionModel.load(), find_files(paths, PHOTOS)
    files = inputs.paths
    stems, photos, rows, pictures = safe_stems(list(files)), {}, [], []
    with run_folder(out, force) as folder:
        batch, outlines = outline_photos(model, take_in(files, open_image, runtime), runtime)
        for kind in ("masks", "overlays"):
            (folder / kind).mkdir()
        for name, photo, _, outline in outlines:
            mask_name = f"masks/{stems[name]}.png"
            overlay_name = f"overlays/{stems[name]}.{'jpg' if max(photo.size) <= _JPEG_LONGEST else 'png'}"
            mask_image(outline.mask).save(folder / mask_name)
            picture = overlay(photo, outline)
            picture.save(folder / overlay_name, quality=90)
            foods = ", ".join(f"{food.name} {food.probability:.2f}" for food in outline.foods) or "no food"
            pictures.append(Picture(jpeg(picture, thumbnail_side(len(files))), f"{name}: {foods}"))
            photos[name] = {
                "foods": [{name: getattr(food, name) for name in _FOOD_FIELDS} for food in outline.foods],
                "mask": mask_name,
                "overlay": overlay_name,
            }
            found = [[name, f.name, f.id, round(f.probability, 4), round(f.share, 4)] for f in outline.foods]
            rows += found or [[name, None, None, None, None]]
        shares = [[name, food or "(no food)", chance, share] for name, food, _, chance, share in rows]
        results = Results(
            "Foods in the photos",
            {"photos": photos},
            Grid(["photo", "food", "probability", "share of food area"], shares),
            settings={
                "model": model.fingerprint(),
                "encoding": asdict(model.settings.encoder),
                "encoded": batch.encoded,
            },
            tables={"predictions.csv": Grid(["file", "food", "class_id", "probability", "area_share"], rows)},
            sections=[
                Section(
                    "Overlays", "Legends give shares of the food area; captions give probabilities.", pictures=pictures
                )
            ],
            notes=["A share is of the outlined area, not of weight."],
            left_out=inputs.left_out,
            failed=inputs.failed | batch.failed,
        )
        results.write(folder)
    return results
