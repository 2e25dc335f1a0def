"""What training may know of the data: each photo's file and its photo-level labels. No mask gets past here."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from PIL import Image

from dietsense.errors import KEPT, BadFileError, InputError
from dietsense.runtime import Runtime
from dietsense.storage.batch import FileBatch, hash_files
from dietsense.storage.files import unchanged
from dietsense.vision.data.datasets import Dataset
from dietsense.vision.data.truth import EXCLUDED, NEGATIVE, POSITIVE, read_truth
from dietsense.vision.photos import load_photo, open_image
from dietsense.vision.targets import Target, membership

MAX_PHOTOS = 100_000


@dataclass(frozen=True)
class Examples:
    """`labels` is (photos, classes), in the order of `photos.keys`: positive, negative or excluded."""

    photos: FileBatch
    labels: np.ndarray

    @cached_property
    def keys(self) -> list[str]:
        """Each photo's content hash."""
        return list(self.photos.keys.values())

    @cached_property
    def paths(self) -> list[Path]:
        """Each photo's file."""
        return [self.photos.paths[name] for name in self.photos.keys]

    def photo(self, number: int) -> Image.Image:
        """Return the photo with this `number`, in the midst of training, when it can no longer be left out."""
        try:
            with unchanged(self.paths[number], self.keys[number]):
                return load_photo(self.paths[number])
        except BadFileError as error:
            raise InputError(f"{self.paths[number]} {error}. {KEPT}") from error

    def truth(self, members: np.ndarray) -> np.ndarray:
        """Return the (photos, targets) labels, from (classes, targets) `members`."""
        conditions = [(self.labels == kind).astype(np.float32) @ members > 0 for kind in (POSITIVE, EXCLUDED)]
        return np.select(conditions, [POSITIVE, EXCLUDED], NEGATIVE)

    def failing(self, causes: dict[str, str]) -> "Examples":
        """Return the examples without the photos that `causes` names."""
        return Examples(self.photos.failing(causes), self.labels[[name not in causes for name in self.photos.keys]])


def read_examples(
    dataset: Dataset, classes: list[Target], by_area: bool, runtime: Runtime
) -> tuple[Examples, dict[str, str]]:
    """Return the `dataset`'s training split, labelled with `classes`, and why each other photo was left out.

    With `by_area`, labels follow the paper's 20,000-pixel rule. Otherwise any amount is positive. The `runtime` reports
    progress.
    """
    photos = {photo.name: photo for photo in dataset.splits.get("train", [])}
    if not 0 < len(photos) <= MAX_PHOTOS:
        raise InputError(f"{dataset.name} has {len(photos):,} training photos; training takes 1 to {MAX_PHOTOS:,}.")
    members = membership(classes, dataset.classes)
    files = hash_files({name: photo.path for name, photo in photos.items()}, open_image, runtime)
    by_key: dict[str, tuple[str, np.ndarray]] = {}
    left_out = {}
    failed = {}
    for name, key in runtime.track("Reading labels", files.keys.items(), len(files.keys)):
        try:
            with open_image(photos[name].path):  # so that two empty files are two faults, not copies
                truth = read_truth(photos[name], members)
        except BadFileError as error:
            failed[name] = str(error)
            continue
        labels = truth.labels if by_area else truth.present.astype(np.int8)
        if key in by_key:  # one photo in two class folders holds both foods
            left_out[name] = "is a copy of another photo, which takes its labels too"
            by_key[key][1][labels == POSITIVE] = POSITIVE
        elif (labels == EXCLUDED).all():
            left_out[name] = "has too little of the target for the paper's rule"
        else:
            by_key[key] = (name, labels)
    stacked = np.array([labels for _, labels in by_key.values()], np.int8).reshape(len(by_key), len(classes))
    return Examples(files.failing(failed).only(name for name, _ in by_key.values()), stacked), left_out
