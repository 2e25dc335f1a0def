"""Outline many photos. `predict`, `evaluate` and the diary all go through `PhotoBatch`."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict
from pathlib import Path

from PIL import Image

from dietsense.errors import BadFileError
from dietsense.evaluation.figures import jpeg
from dietsense.evaluation.report import Picture, Section
from dietsense.evaluation.results import Results
from dietsense.files import PathLike, content_hash, find_files, safe_stems
from dietsense.runs import run_folder
from dietsense.runtime import DEFAULT_RUNTIME, Runtime
from dietsense.tables import Grid
from dietsense.vision.encoders import encode_photos
from dietsense.vision.heads import Reading
from dietsense.vision.model import VisionModel
from dietsense.vision.outlines import Outline
from dietsense.vision.overlays import mask_image, overlay
from dietsense.vision.photos import PHOTO_SUFFIXES, load_photo
from dietsense.weights import fetch

_THUMBNAIL = 480
_JPEG_LONGEST = 65_000


class PhotoBatch:
    """Encodes the photos that the cache lacks. `failed` grows with every file that proves unreadable."""

    def __init__(self, model: VisionModel, files: dict[str, Path], runtime: Runtime) -> None:
        self.model, self.files, self.runtime = model, files, runtime
        self.keys: dict[str, str] = {}
        self.failed: dict[str, str] = {}
        for name, path in files.items():
            try:
                self.keys[name] = content_hash(path)
            except BadFileError as error:
                self.failed[name] = str(error)
        encoding, encoder_runtime = model.encoder(runtime)
        fetch(encoding.net, encoder_runtime.weights, expect=encoding.weights)
        self.store = encoding.store
        self.encoded, bad = encode_photos(
            {key: files[name] for name, key in self.keys.items()}, encoding, encoder_runtime
        )
        self.failed |= {name: bad[key] for name, key in self.keys.items() if key in bad}

    def outlines(self, longest: int | None = None) -> Iterator[tuple[str, Image.Image, Reading, Outline]]:
        """One photo at a time. `longest` shrinks the masks."""
        names = [name for name in self.keys if name not in self.failed]
        for name in self.runtime.track("Outlining", names, len(names)):
            photo, reading = load_photo(self.files[name]), self.model.read(self.store.get(self.keys[name]))
            yield name, photo, reading, self.model.outline(reading, photo, longest=longest)


def predict(
    paths: PathLike | Iterable[PathLike],
    out: PathLike,
    model: VisionModel | None = None,
    *,
    force: bool = False,
    runtime: Runtime = DEFAULT_RUNTIME,
) -> Results:
    """Write `predictions.csv`, a report, and each photo's `masks/NAME.png` and `overlays/NAME.jpg`."""
    model, files = model or VisionModel.load(), find_files(paths, PHOTO_SUFFIXES, "photos")
    stems, photos, rows, pictures = safe_stems(list(files)), {}, [], []
    with run_folder(out, force) as folder:
        batch = PhotoBatch(model, files, runtime)
        for kind in ("masks", "overlays"):
            (folder / kind).mkdir()
        for name, photo, _, outline in batch.outlines():
            mask_name = f"masks/{stems[name]}.png"
            overlay_name = f"overlays/{stems[name]}.{'jpg' if max(photo.size) <= _JPEG_LONGEST else 'png'}"
            mask_image(outline.mask).save(folder / mask_name)
            picture = overlay(photo, outline)
            picture.save(folder / overlay_name, quality=90)
            foods = ", ".join(f"{food.name} {food.probability:.2f}" for food in outline.foods) or "no food"
            pictures.append(Picture(jpeg(picture, _THUMBNAIL), f"{name}: {foods}"))
            photos[name] = {
                "foods": [asdict(food) for food in outline.foods],
                "mask": mask_name,
                "overlay": overlay_name,
            }
            rows += [[name, f.name, f.id, round(f.probability, 4), round(f.share, 4)] for f in outline.foods] or [
                [name, *[None] * 4]
            ]
        shares = [[name, food or "(no food)", chance, share] for name, food, _, chance, share in rows]
        results = Results(
            "Foods in the photos",
            {"photos": photos},
            Grid(["photo", "food", "probability", "share of food area"], shares),
            settings={"model": model.fingerprint(), "encoding": asdict(model.encoding), "encoded": batch.encoded},
            tables={"predictions.csv": Grid(["file", "food", "class_id", "probability", "area_share"], rows)},
            sections=[
                Section(
                    "Overlays", "Legends give shares of the food area; captions give probabilities.", pictures=pictures
                )
            ],
            notes=["A share is of the outlined area, not of weight."],
            failed=batch.failed,
        )
        results.write(folder)
    return results
