"""What training may know of the data: each photo's file and its photo-level labels. No mask gets past here."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from dietsense.errors import BadFileError, InputError
from dietsense.files import content_hash
from dietsense.runtime import Runtime
from dietsense.vision.datasets import Dataset
from dietsense.vision.photos import open_image
from dietsense.vision.targets import EXCLUDED, NEGATIVE, POSITIVE, Target, membership, read_truth

MAX_PHOTOS = 100_000


@dataclass(frozen=True)
class Examples:
    """`keys` are content hashes. `labels` is (photos, classes): positive, negative or excluded."""

    names: list[str]
    keys: list[str]
    paths: list[Path]
    labels: np.ndarray

    def without(self, keys: set[str]) -> "Examples":
        kept = [index for index, key in enumerate(self.keys) if key not in keys]
        names, paths = [self.names[i] for i in kept], [self.paths[i] for i in kept]
        return Examples(names, [self.keys[i] for i in kept], paths, self.labels[kept])

    def split(self, share: float, random: torch.Generator) -> tuple[torch.Tensor, torch.Tensor]:
        """Training and validation photos. Training keeps a positive and a negative of each class that has one."""
        kinds = np.hstack([self.labels == POSITIVE, self.labels == NEGATIVE])
        left, held = kinds.sum(axis=0), np.zeros(len(kinds), bool)
        wanted = max(1, round(share * len(kinds)))
        for index in torch.randperm(len(kinds), generator=random).tolist():
            if wanted and (left[kinds[index]] > 1).all():
                held[index], wanted = True, wanted - 1
                left -= kinds[index]
        if not held.any():
            raise InputError(f"{len(kinds)} photos are too few to keep some for validation. Give each class several.")
        return torch.from_numpy(np.flatnonzero(~held)), torch.from_numpy(np.flatnonzero(held))


def read_examples(
    dataset: Dataset, classes: list[Target], by_area: bool, runtime: Runtime
) -> tuple[Examples, dict[str, str], dict[str, str]]:
    """The training split, what was left out, and what was unreadable.

    With `by_area`, labels follow the paper's 20,000-pixel rule. Otherwise any amount is positive.
    """
    photos = dataset.splits.get("train", [])
    if not 0 < len(photos) <= MAX_PHOTOS:
        raise InputError(f"{dataset.name} has {len(photos):,} training photos; training takes 1 to {MAX_PHOTOS:,}.")
    members = membership(classes, dataset.classes)
    found: dict[str, tuple[str, Path, np.ndarray]] = {}
    left_out, failed = {}, {}
    for photo in runtime.track("Reading labels", photos, len(photos)):
        try:
            with open_image(photo.path):
                key, truth = content_hash(photo.path), read_truth(photo, members)
        except BadFileError as error:
            failed[photo.name] = str(error)
            continue
        labels = truth.labels if by_area else truth.present.astype(np.int8)
        if key in found:  # one photo in two class folders holds both foods
            left_out[photo.name] = "is a copy of another photo, which takes its labels too"
            found[key][2][labels == POSITIVE] = POSITIVE
        elif (labels == EXCLUDED).all():
            left_out[photo.name] = "has too little of the target for the paper's rule"
        else:
            found[key] = (photo.name, photo.path, labels)
    names, paths = [name for name, _, _ in found.values()], [path for _, path, _ in found.values()]
    stacked = np.array([labels for _, _, labels in found.values()], np.int8).reshape(len(found), len(classes))
    return Examples(names, list(found), paths, stacked), left_out, failed
