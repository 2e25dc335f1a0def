"""Outline many photos. `predict`, `evaluate` and the diary all go through `outline_photos`."""

import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import asdict
from typing import NamedTuple, TypeVar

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
from dietsense.tables.writing import OutputTable
from dietsense.vision.encoders.encoding import encode_photos, engines_of, prepare_encoders, stores_of
from dietsense.vision.masks.outlines import ClassMaps, Food, Outline
from dietsense.vision.masks.overlays import mask_image, overlay
from dietsense.vision.model import VisionModel
from dietsense.vision.photos import PHOTOS, WORKING_SIDE, load_photo, open_image, reduced

#: The longer side of a mask that serves only for areas and a report's picture.
MASK_SIDE = 400

_JPEG_LONGEST = 65_000
_FOOD_FIELDS = ("name", "id", "probability", "share", "alternatives")
_Made = TypeVar("_Made")


class _Drawn(NamedTuple):
    name: str
    foods: list[Food]
    mask: str
    overlay: str
    thumbnail: bytes


def outline_photos(
    model: VisionModel, photos: FileBatch, runtime: Runtime, longest: int | None = None
) -> tuple[FileBatch, Iterator[tuple[str, Image.Image, ClassMaps, Outline]]]:
    """Each photo's name, pixels, reading and outline, one at a time."""
    return _use_outlines(model, photos, runtime, longest, lambda *seen: seen)


def _use_outlines(
    model: VisionModel,
    photos: FileBatch,
    runtime: Runtime,
    longest: int | None,
    use: Callable[[str, Image.Image, ClassMaps, Outline], _Made],
) -> tuple[FileBatch, Iterator[_Made]]:
    """What `use` makes of each outline. A photo is decoded once, for that and for any encoding that the cache lacks.

    With `longest`, the masks shrink to that and the photos to the working size.
    As the outlines come, the returned intake counts the encoded photos, and moves unreadable ones to its failures.
    """
    encoders = model.encoders
    prepare_encoders(encoders, runtime)
    photos = encode_photos(photos, encoders, runtime) if runtime.scheduler else photos.failing({})
    stores, items, new = stores_of(encoders, runtime), list(photos.keys.items()), set[str]()
    threads = min(runtime.encoding_threads(), len(items))
    if not all(store.path(key).exists() for store in stores for _, key in items):
        load_in_background([encoder.network(runtime) for encoder in encoders], runtime, threads)
    _ = model.method  # it imports PyTorch, which takes as long as the networks take to load

    def look(item: tuple[str, str]) -> _Made | BadFileError:
        path, key = photos.paths[item[0]], item[1]
        try:
            with unchanged(path, key):
                photo = load_photo(path, WORKING_SIDE if longest else None)
        except BadFileError as error:
            return error
        small, encoded = reduced(photo), []
        for encoder, store in zip(encoders, stores, strict=True):
            if (arrays := store.find(key)) is None:
                store.put(key, arrays := encoder.encode(small, runtime, key))
                new.add(key)
            encoded.append(arrays)
        reading = model.read(encoded, runtime)
        return use(item[0], photo, reading, model.outline(reading, small, size=photo.size, longest=longest))

    def outlines() -> Iterator[_Made]:
        looks, before = map_in_threads(look, items, threads, ahead=1), photos.encoded
        with closing(looks):
            for (name, _), seen in zip(items, runtime.track("Outlining", looks, len(items)), strict=True):
                photos.encoded = before + len(new)
                if isinstance(seen, BadFileError):
                    photos.failed[name] = str(seen)
                    del photos.keys[name]
                else:
                    yield seen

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
        for kind in ("masks", "overlays"):
            (folder / kind).mkdir()

        def draw(name: str, photo: Image.Image, _: ClassMaps, outline: Outline) -> _Drawn:
            mask_name = f"masks/{stems[name]}.png"
            overlay_name = f"overlays/{stems[name]}.{'jpg' if max(photo.size) <= _JPEG_LONGEST else 'png'}"
            mask_image(outline.mask).save(folder / mask_name, compress_type=zlib.Z_RLE)
            picture = overlay(photo, outline)
            picture.save(folder / overlay_name, quality=90)
            return _Drawn(name, outline.foods, mask_name, overlay_name, jpeg(picture, thumbnail_side(len(files))))

        batch, drawn = _use_outlines(model, hash_files(files, open_image, runtime), runtime, None, draw)
        for name, foods, mask_name, overlay_name, thumbnail in drawn:
            caption = ", ".join(f"{food.name} {food.probability:.2f}" for food in foods) or "no food"
            pictures.append(Picture(thumbnail, f"{name}: {caption}"))
            photos[name] = {
                "foods": [{name: getattr(food, name) for name in _FOOD_FIELDS} for food in foods],
                "mask": mask_name,
                "overlay": overlay_name,
            }
            found = [[name, f.name, f.id, round(f.probability, 4), round(f.share, 4)] for f in foods]
            rows += found or [[name, None, None, None, None]]
        shares = [[name, food or "(no food)", chance, share] for name, food, _, chance, share in rows]
        results = Results(
            "Foods in the photos",
            {"photos": photos},
            OutputTable(["photo", "food", "probability", "share of food area"], shares),
            settings={
                "model": model.fingerprint(),
                "encoding": asdict(model.settings.encoder),
                "encoded": batch.encoded,
            },
            engines=engines_of(model.encoders, batch.keys.values(), runtime),
            tables={"predictions.csv": OutputTable(["file", "food", "class_id", "probability", "area_share"], rows)},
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
