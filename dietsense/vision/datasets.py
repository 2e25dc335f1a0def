"""Labelled photos in any of the four layouts, behind one description."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from dietsense.cells import usual_spellings
from dietsense.errors import InputError
from dietsense.files import PathLike, find_files, listing, walk
from dietsense.tables import TABLE_SUFFIXES, column_key
from dietsense.vision import foodseg
from dietsense.vision.food_tables import NO_FOOD, read_food_table
from dietsense.vision.photos import PHOTO_SUFFIXES

_SPLITS = {"train": "train", "training": "train", "test": "test", "testing": "test"}
_VALIDATION = ("val", "valid", "validation", "dev", "devel")


@dataclass(frozen=True)
class Photo:
    """The classes come from `mask` if there is one, and are in `foods` otherwise."""

    name: str
    path: Path
    mask: Path | None = None
    foods: frozenset[int] = frozenset()


@dataclass(frozen=True)
class Dataset:
    """`classes` maps ids to names; 0, the background, is not among them."""

    name: str
    classes: dict[int, str]
    splits: dict[str, list[Photo]]
    left_out: dict[str, str] = field(default_factory=dict)


def open_dataset(data: PathLike, labels: PathLike | None = None) -> Dataset:
    """FoodSeg103 (official or Parquet), photos with a table, or a folder per class."""
    root = Path(data)
    if root.is_file() and root.suffix.lower() in TABLE_SUFFIXES:
        root, labels = root.parent, root
    if not root.is_dir():
        raise InputError(f"{root} is not a folder.")
    name = root.resolve().name
    if not labels and (found := foodseg.find(root)):
        splits = {split: [Photo(*item) for item in items] for split, items in found.splits.items()}
        return Dataset(name, found.classes, splits, found.left_out)
    files = find_files(root, PHOTO_SUFFIXES, "photos")
    tables = [Path(labels)] if labels else _find_tables(root)
    foods, split_names, left_out = read_food_table(tables, files) if tables else _class_folders(files)
    spelling = usual_spellings(food for own in foods.values() for food in own)
    ids = {food: number for number, food in enumerate(sorted(set(spelling.values()), key=str.casefold), start=1)}
    if not ids:
        raise InputError(f"{root} has photos but no labels. Use a folder per class, or pass --labels TABLE.")
    marks = {photo: column_key(split_names.get(photo) or _split_folder(photo.split("/"))) for photo in foods}
    # A validation split serves as the test split only where there is no other.
    meanings = _SPLITS | dict.fromkeys(_VALIDATION, "train" if {"test", "testing"} & set(marks.values()) else "test")
    by_split = defaultdict(list)
    for photo, own in sorted(foods.items()):
        if marks[photo] and marks[photo] not in meanings:
            raise InputError(f"The split of {photo} is '{split_names[photo]}'. Use train or test.")
        numbers = frozenset(ids[spelling[food]] for food in own)
        by_split[meanings.get(marks[photo], "train")].append(Photo(photo, files[photo], foods=numbers))
    return Dataset(name, {number: food for food, number in ids.items()}, dict(by_split), left_out)


def _find_tables(root: Path) -> list[Path]:
    tables = [path for path in walk(root, TABLE_SUFFIXES - {".txt"}) if path.parent in (root, root / "labels")]
    named = [path for path in tables if "label" in str(path.relative_to(root)).casefold()]
    if len(tables) > 1 and not named:
        raise InputError(f"{root} has several tables: {listing(path.name for path in tables)}. Choose with --labels.")
    return named or tables


def _split_folder(folders: Iterable[str]) -> str:
    return next((name for name in folders if name.casefold() in (*_SPLITS, *_VALIDATION)), "")


def _class_folders(files: Iterable[str]) -> tuple[dict[str, set[str]], dict[str, str], dict[str, str]]:
    """The class is the first folder level that differs between photos, splits aside."""
    folders = {name: [part for part in name.split("/")[:-1] if not _split_folder([part])] for name in files}
    depth = 0
    while len({tuple(own[depth : depth + 1]) for own in folders.values() if own}) == 1 and any(
        len(own) > depth + 1 for own in folders.values()
    ):
        depth += 1
    foods = {
        name: set() if column_key(own[depth]) in NO_FOOD else {own[depth].strip()}
        for name, own in folders.items()
        if len(own) > depth
    }
    return foods, {}, {name: "is in no class folder" for name in folders if name not in foods}
