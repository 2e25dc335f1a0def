"""Outline many photos. `predict`, `evaluate` and the diary all go through `outline_photos`."""

import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import asdict, replace
from typing import Any, NamedTuple, TypeVar

from PIL import Image

from dietsense.errors import BadFileError
from dietsense.networks.backends import load_in_background
from dietsense.reports.figures import jpeg, thumbnail_side
from dietsense.reports.report import Picture, Section
from dietsense.reports.results import Results
from dietsense.runtime import DEFAULT_RUNTIME, Runtime, map_in_threads
from dietsense.storage.batch import FileBatch, hash_files
from dietsense.storage.discovery import find_files
from dietsense.storage.files import PathLike, safe_stems, unchanged
from dietsense.storage.runs import run_folder
from dietsense.storage.store import Arrays, Store
from dietsense.tables.writing import OutputTable
from dietsense.vision.encoders.encoding import Encoder, encode_photos, engines_of, prepare_encoders, stores_of
from dietsense.vision.masks.outlines import ClassMaps, Food, Outline
from dietsense.vision.masks.overlays import mask_image, overlay
from dietsense.vision.model import VisionModel
from dietsense.vision.photos import PHOTOS, WORKING_SIDE, load_photo, open_image, reduced

#: The longer side of a mask that serves only for areas and a report's picture.
MASK_SIDE = 400

_JPEG_LONGEST = 65_000
_FOOD_FIELDS = ("name", "id", "probability", "share", "alternatives")
_Product = TypeVar("_Product")


class _DrawnPhoto(NamedTuple):
    """A photo's foods, the paths of its mask and its overlay within the results, and a small JPEG of the overlay."""

    name: str
    foods: list[Food]
    mask: str
    overlay: str
    thumbnail: bytes

    def record(self) -> dict[str, object]:
        """Return the photo's entry in the metrics."""
        foods = [{field: getattr(food, field) for field in _FOOD_FIELDS} for food in self.foods]
        return {"foods": foods, "mask": self.mask, "overlay": self.overlay}

    def rows(self) -> list[list[Any]]:
        """Return the photo's rows of `predictions.csv`. Without foods, it has one row with its name alone."""
        if not self.foods:
            return [[self.name, None, None, None, None]]
        return [
            [self.name, food.name, food.id, round(food.probability, 4), round(food.share, 4)] for food in self.foods
        ]

    def picture(self) -> Picture:
        """Return the thumbnail with its caption, for the report."""
        caption = ", ".join(f"{food.name} {food.probability:.2f}" for food in self.foods) or "no food"
        return Picture(self.thumbnail, f"{self.name}: {caption}")


def outline_photos(
    model: VisionModel, photos: FileBatch, runtime: Runtime, longest: int | None = None
) -> tuple[FileBatch, Iterator[tuple[str, Image.Image, ClassMaps, Outline]]]:
    """Outline `photos` with the `model`, where the `runtime` says.

    Returns a batch, and an iterator over each photo's name, pixels, class maps and outline. As the iterator advances,
    the batch counts the encoded photos, and moves unreadable ones to its failures.

    With `longest`, no side of a mask exceeds so many pixels, and the photos shrink to the working size.
    """
    return _use_outlines(model, photos, runtime, longest, lambda *outlined: outlined)


def _use_outlines(
    model: VisionModel,
    photos: FileBatch,
    runtime: Runtime,
    longest: int | None,
    use: Callable[[str, Image.Image, ClassMaps, Outline], _Product],
) -> tuple[FileBatch, Iterator[_Product]]:
    """Like `outline_photos`, but yields what `use` makes of each outline. `use` runs on the outlining threads.

    A photo is decoded once, for its outline and for any encoding that the cache lacks. So only a scheduler's workers
    go through `encode_photos`, which finishes every photo before the first can be outlined.
    """
    encoders = model.encoders
    prepare_encoders(encoders, runtime)
    if runtime.scheduler:
        photos = encode_photos(photos, encoders, runtime)
    batch = replace(photos, keys=dict(photos.keys), failed=dict(photos.failed))
    stores = stores_of(encoders, runtime)
    names = list(photos.keys)
    threads = min(runtime.encoding_threads(), len(names))  # the networks are loaded for the threads that will run
    if not all(store.path(key).exists() for store in stores for key in photos.keys.values()):
        load_in_background([encoder.network(runtime) for encoder in encoders], runtime, threads)
    _ = model.method  # it imports PyTorch, which takes as long as the networks take to load
    newly_encoded: set[str] = set()

    def stored_or_encoded(encoder: Encoder, store: Store, photo: Image.Image, key: str) -> Arrays:
        arrays = store.find(key)
        if arrays is None:
            arrays = encoder.encode(photo, runtime, key)
            store.put(key, arrays)
            newly_encoded.add(key)
        return arrays

    def outline_photo(name: str) -> _Product | BadFileError:
        path, key = photos.paths[name], photos.keys[name]
        try:
            with unchanged(path, key):
                photo = load_photo(path, WORKING_SIDE if longest else None)
        except BadFileError as error:
            return error
        small = reduced(photo)
        encoded = [
            stored_or_encoded(encoder, store, small, key) for encoder, store in zip(encoders, stores, strict=True)
        ]
        class_maps = model.read(encoded, runtime)
        outline = model.outline(class_maps, small, size=photo.size, longest=longest)
        return use(name, photo, class_maps, outline)

    def products() -> Iterator[_Product]:
        with closing(map_in_threads(outline_photo, names, threads, ahead=1)) as outcomes:
            for name, outcome in zip(names, runtime.track("Outlining", outcomes, len(names)), strict=True):
                batch.encoded = photos.encoded + len(newly_encoded)
                if isinstance(outcome, BadFileError):
                    batch.failed[name] = str(outcome)
                    del batch.keys[name]
                else:
                    yield outcome

    return batch, products()


def predict(
    paths: PathLike | Iterable[PathLike],
    out: PathLike,
    model: VisionModel | None = None,
    *,
    force: bool = False,
    runtime: Runtime = DEFAULT_RUNTIME,
) -> Results:
    """Name and outline the foods in the photos at `paths`, which are files or folders. Returns the results.

    The folder `out` gets `predictions.csv`, a report, and each photo's `masks/NAME.png` and `overlays/NAME.jpg`.
    With `force`, it may replace earlier results. Without a `model`, the bundled one is used. The `runtime` says where
    the networks run.
    """
    model = model or VisionModel.load()
    inputs = find_files(paths, PHOTOS)
    files = inputs.paths
    stems = safe_stems(list(files))
    with run_folder(out, force) as folder:
        for kind in ("masks", "overlays"):
            (folder / kind).mkdir()

        def draw(name: str, photo: Image.Image, _: ClassMaps, outline: Outline) -> _DrawnPhoto:
            suffix = "jpg" if max(photo.size) <= _JPEG_LONGEST else "png"
            mask_name = f"masks/{stems[name]}.png"
            overlay_name = f"overlays/{stems[name]}.{suffix}"
            mask_image(outline.mask).save(folder / mask_name, compress_type=zlib.Z_RLE)
            picture = overlay(photo, outline)
            picture.save(folder / overlay_name, quality=90)
            thumbnail = jpeg(picture, thumbnail_side(len(files)))
            return _DrawnPhoto(name, outline.foods, mask=mask_name, overlay=overlay_name, thumbnail=thumbnail)

        batch, drawing = _use_outlines(model, hash_files(files, open_image, runtime), runtime, None, draw)
        photos = list(drawing)
        rows = [row for photo in photos for row in photo.rows()]
        shares = [[name, food or "(no food)", probability, share] for name, food, _, probability, share in rows]
        overlays = Section(
            "Overlays",
            "Legends give shares of the food area; captions give probabilities.",
            pictures=[photo.picture() for photo in photos],
        )
        results = Results(
            "Foods in the photos",
            {"photos": {photo.name: photo.record() for photo in photos}},
            OutputTable(["photo", "food", "probability", "share of food area"], shares),
            settings={
                "model": model.fingerprint(),
                "encoding": asdict(model.settings.encoder),
                "encoded": batch.encoded,
            },
            engines=engines_of(model.encoders, batch.keys.values(), runtime),
            tables={"predictions.csv": OutputTable(["file", "food", "class_id", "probability", "area_share"], rows)},
            sections=[overlays],
            notes=["A share is of the outlined area, not of weight."],
            left_out=inputs.left_out,
            failed=inputs.failed | batch.failed,
        )
        results.write(folder)
    return results
