"""What a labelled photo truly holds, per target."""

from dataclasses import dataclass

import numpy as np
from PIL import Image

from dietsense.errors import BadFileError
from dietsense.vision.data.datasets import Photo
from dietsense.vision.data.foodseg import load_mask, resized
from dietsense.vision.encoders.patches import PAPER_SIDE

#: The paper leaves out a photo in which the target covers fewer pixels than this, at 512 × 512.
MIN_PIXELS = 20_000
NEGATIVE, POSITIVE, EXCLUDED = 0, 1, -1


@dataclass(frozen=True)
class Truth:
    """Per target: whether the photo holds it at all, and the paper's label. `mask` is 512 × 512."""

    present: np.ndarray
    labels: np.ndarray
    mask: np.ndarray | None


def read_truth(photo: Photo, members: np.ndarray, size: tuple[int, int] | None = None) -> Truth:
    """A photo's labels for the targets of a `membership` table. Its mask must fit `size`, if given."""
    if photo.mask is None:
        present = members[sorted(photo.foods)].sum(axis=0) > 0
        return Truth(present, present.astype(np.int8), None)
    mask = load_mask(photo.mask)
    if size and abs(np.log(size[0] / size[1] * mask.shape[0] / mask.shape[1])) > 0.05:
        raise BadFileError("has a mask of another shape")
    found = np.flatnonzero(Image.fromarray(mask).histogram()) if mask.itemsize == 1 else np.unique(mask)
    if found[-1] >= len(members):
        raise BadFileError(f"has a mask with the unknown class id {found[-1]}")
    mask = resized(mask, PAPER_SIDE)
    pixels = np.bincount(mask.ravel(), minlength=len(members)) @ members
    labels = np.select([pixels >= MIN_PIXELS, pixels > 0], [POSITIVE, EXCLUDED], NEGATIVE)
    return Truth(members[found].sum(axis=0) > 0, labels.astype(np.int8), mask)
