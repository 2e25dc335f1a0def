"""FoodSeg103 (Wu et al. 2021), in its official layout and as Parquet files."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import ImageOps

from dietsense.errors import BadFileError, InputError, UsageError
from dietsense.storage.cache import UNPACKED
from dietsense.storage.discovery import walk
from dietsense.storage.files import atomic, content_hash, unchanged, write_json
from dietsense.storage.formats import read_json
from dietsense.storage.store import Store
from dietsense.tables.reading import read_text
from dietsense.vision.masks.drawing import resampled
from dietsense.vision.photos import PHOTO_SUFFIXES, open_image

_MaskedPhoto = tuple[str, Path, Path]


@dataclass(frozen=True)
class FoodSeg:
    """`classes` maps ids to names, `splits` hold (name, photo, mask), and `left_out` has a cause by name."""

    classes: dict[int, str]
    splits: dict[str, list[_MaskedPhoto]]
    left_out: dict[str, str]


def find(root: Path) -> FoodSeg | None:
    """Return the data set at `root` or one level below, or None if there is none."""
    for folder in (root, *sorted(root.glob("[!.]*/"))):
        if (folder / "Images" / "img_dir").is_dir():
            return _official(folder)
        if (folder / "id2label.json").is_file() or (folder == root and any(folder.glob("data/*.parquet"))):
            return _parquet(folder)
    return None


def load_mask(path: Path) -> np.ndarray:
    """Return the (height, width) class ids of the mask at `path`, turned if it has an EXIF rotation of its own."""
    try:
        with open_image(path) as image:
            mask = np.array(ImageOps.exif_transpose(image))
    except BadFileError as error:
        raise BadFileError(f"has a mask that {error}") from error
    if mask.ndim == 3 and (mask[..., :3] != mask[..., :1]).any():
        raise BadFileError("has a mask in colours, not in class ids")
    if mask.ndim == 3:
        mask = mask[..., 0]
    return mask.astype(np.uint8 if mask.itemsize == 1 else np.uint16)


def resized(mask: np.ndarray, side: int) -> np.ndarray:
    """Return a `mask` squeezed to a square of `side` pixels, as the paper scores it."""
    return resampled(mask, (side, side))


def _official(root: Path) -> FoodSeg:
    if not (root / "category_id.txt").is_file():
        raise InputError(f"{root} looks like FoodSeg103 but has no category_id.txt.")
    lines = re.findall(r"^\s*(\d+)[ \t,;]+(\S.*)$", read_text(root / "category_id.txt"), re.MULTILINE)
    splits = defaultdict(list)
    left_out = {}
    for split in ("train", "test"):
        photos = {path.stem: path for path in walk(root / "Images" / "img_dir" / split, PHOTO_SUFFIXES)}
        index = root / "ImageSets" / f"{split}.txt"
        listed = {Path(name).stem for name in read_text(index).split()} if index.is_file() else set(photos)
        for stem in sorted(listed | photos.keys()):
            name = f"{split}/{photos[stem].name if stem in photos else stem}"
            mask = root / "Images" / "ann_dir" / split / f"{stem}.png"
            if stem not in listed:
                left_out[name] = f"is not listed in {index.name}"
            elif stem not in photos or not mask.is_file():
                left_out[name] = "has no mask" if stem in photos else "is listed but has no photo"
            else:
                splits[split].append((name, photos[stem], mask))
    return FoodSeg(_classes(lines, root / "category_id.txt"), dict(splits), left_out)


def _classes(pairs: Iterable[tuple[str, object]], source: Path) -> dict[int, str]:
    classes = {int(number): str(name).strip() for number, name in pairs if number.isdecimal() and int(number)}
    if not classes:
        raise InputError(f"{source} lists no class ids with their names. Download it again.")
    return dict(sorted(classes.items()))


def _parquet(root: Path) -> FoodSeg:
    if not (root / "id2label.json").is_file():
        raise InputError(f"{root} has Parquet files but no id2label.json with the class names.")
    names = read_json(root / "id2label.json", dict[str, str], "Download it again.")
    classes = _classes(names.items(), root / "id2label.json")
    splits = {}
    for split, prefix in (("train", "train"), ("test", "validation")):
        if shards := sorted(root.glob(f"**/{prefix}-*.parquet")):
            splits[split] = sorted(photo for shard in shards for photo in _unpack(shard, split))
    return FoodSeg(classes, splits, left_out={})


def _unpack(shard: Path, split: str) -> list[_MaskedPhoto]:
    """Copy a shard's photos and masks into the cache, once, so that any one can be read on its own."""
    key = content_hash(shard)
    store = Store.cached("photos", {"parquet": key})
    folder = store.folder
    try:
        sizes = read_json(folder / UNPACKED, dict[str, int], "")
        whole = all((folder / name).stat().st_size == size for name, size in sizes.items())
    except (InputError, FileNotFoundError):
        whole = False
    if not whole:
        store.create()
        sizes = {}
        try:
            with unchanged(shard, key):
                for name, data in _parquet_files(shard):
                    with atomic(folder / name) as scratch:
                        sizes[name] = scratch.write_bytes(data)
        except BadFileError as error:
            raise InputError(f"{shard} {error}.") from error
        write_json(folder / UNPACKED, sizes)
    return [
        (f"{split}/{name}", folder / name, (folder / name).with_suffix(".png"))
        for name in sizes
        if name.endswith("jpg")
    ]


def _parquet_files(shard: Path) -> Iterator[tuple[str, bytes]]:
    try:
        import pyarrow
        import pyarrow.parquet
    except ImportError as error:
        raise UsageError(
            f"Reading {shard.name} needs pyarrow. Install dietsense with its parquet extra: pip install '.[parquet]'"
        ) from error

    try:
        for batch in pyarrow.parquet.ParquetFile(shard).iter_batches(16, columns=["id", "image", "label"]):
            for row in batch.to_pylist():
                for column, suffix in (("image", "jpg"), ("label", "png")):
                    yield f"{int(row['id']):08}.{suffix}", row[column]["bytes"]
    except (pyarrow.ArrowException, KeyError, TypeError, ValueError) as error:
        raise BadFileError("is not a readable Parquet file with the columns id, image and label") from error
