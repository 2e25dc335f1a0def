"""Outline many photos. `predict`, `evaluate` and the diary all go through `outline_photos`."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import asdict, replace
from typing import TypeVar

from PIL import Image

from dietsense.errors import BadFileError
from dietsense.networks.backends import load_in_background
from dietsense.networks.own import naming
from dietsense.reports.figures import thumbnail_side
from dietsense.reports.report import Section
from dietsense.reports.results import Results
from dietsense.runtime import DEFAULT_RUNTIME, Runtime, map_in_threads
from dietsense.storage.batch import FileBatch, hash_files
from dietsense.storage.discovery import find_files
from dietsense.storage.files import PathLike, safe_stems, unchanged
from dietsense.storage.runs import run_folder
from dietsense.storage.store import Arrays, Store
from dietsense.tables.writing import OutputTable
from dietsense.vision.encoders.encoding import (
    Encoder,
    encode_photos,
    engines_of,
    networks_of,
    prepare_encoders,
    stores_of,
)
from dietsense.vision.masks.outlines import ClassMaps, Outline
from dietsense.vision.masks.saving import PhotoSaver, SavedPhoto
from dietsense.vision.model import VisionModel
from dietsense.vision.photos import PHOTOS, WORKING_SIDE, load_photo, open_image, reduced

#: The longer side of a mask that serves only for areas and a report's picture.
MASK_SIDE = 400

_Product = TypeVar("_Product")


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
        load_in_background(networks_of(encoders, runtime), runtime, threads)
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
        with naming(path):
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
    heat_maps: bool = False,
    force: bool = False,
    runtime: Runtime = DEFAULT_RUNTIME,
) -> Results:
    """Name and outline the foods in the photos at `paths`, which are files or folders. Returns the results.

    The folder `out` gets `predictions.csv`, a report, and each photo's `masks/NAME.png` and `overlays/NAME.jpg`.
    With `heat_maps`, it also gets `heat_maps/NAME/FOOD.png`. With `force`, it may replace earlier results. Without a
    `model`, the bundled one is used. The `runtime` says where the networks run.
    """
    model = model or VisionModel.load()
    inputs = find_files(paths, PHOTOS)
    files = inputs.paths
    with run_folder(out, force) as folder:
        saver = PhotoSaver(folder, safe_stems(list(files)), thumbnail_side(len(files)))

        def save(name: str, photo: Image.Image, class_maps: ClassMaps, outline: Outline) -> SavedPhoto:
            return saver.save(name, photo, outline, model.heat_maps(class_maps, outline) if heat_maps else None)

        batch, saving = _use_outlines(model, hash_files(files, open_image, runtime), runtime, None, save)
        photos = list(saving)
        rows = [row for photo in photos for row in photo.rows()]
        shares = [
            [name, food or f"({model.absence})", probability, share] for name, food, _, probability, share in rows
        ]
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
            sections=_sections(photos),
            notes=["A share is of the outlined area, not of weight."],
            left_out=inputs.left_out,
            failed=inputs.failed | batch.failed,
        )
        results.write(folder)
    return results


def _sections(photos: list[SavedPhoto]) -> list[Section]:
    overlays = [photo.picture for photo in photos]
    legend = "Legends give shares of the food area; captions give probabilities."
    sections = [Section("Overlays", legend, pictures=overlays)]
    if heat_pictures := [picture for photo in photos for picture in photo.heat_pictures]:
        sections.append(Section("Heat maps", "Brighter means more of the food.", pictures=heat_pictures))
    return sections
