"""What a labelled photo truly holds, per target."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps

from dietsense.errors import BadFileError
from dietsense.vision.data.datasets import Photo
from dietsense.vision.data.foodseg import load_mask, resized
from dietsense.vision.encoders.patches import PAPER_SIDE
from dietsense.vision.photos import open_image

#: The paper leaves out a photo in which the target covers fewer pixels than this, at 512 × 512.
MIN_PIXELS = 20_000
NEGATIVE, POSITIVE, EXCLUDED = 0, 1, -1


@dataclass(frozen=True)
class Truth:
    """Per target: whether the photo holds it at all, and the paper's label. `mask` is 512 × 512.

    `may_be_turned` marks a photo with an EXIF rotation whose mask's shape does not show which way it lies.
    """

    present: np.ndarray
    labels: np.ndarray
    mask: np.ndarray | None
    may_be_turned: bool = False


def read_truth(photo: Photo, members: np.ndarray, size: tuple[int, int] | None = None) -> Truth:
    """Return a `photo`'s labels for the targets of `members`, which is a `membership` table.

    Its mask must fit the upright (width, height) `size`, if that is given.
    """
    if photo.mask is None:
        present = members[sorted(photo.foods)].sum(axis=0) > 0
        return Truth(present, present.astype(np.int8), None)
    mask = load_mask(photo.mask)
    may_be_turned = False
    if size:
        mask, may_be_turned = _upright(mask, size, _orientation(photo.path), _orientation(photo.mask))
    class_ids = np.flatnonzero(Image.fromarray(mask).histogram()) if mask.itemsize == 1 else np.unique(mask)
    if class_ids[-1] >= len(members):
        raise BadFileError(f"has a mask with the unknown class id {class_ids[-1]}")
    mask = resized(mask, PAPER_SIDE)
    pixels = np.bincount(mask.ravel(), minlength=len(members)) @ members
    labels = np.select([pixels >= MIN_PIXELS, pixels > 0], [POSITIVE, EXCLUDED], NEGATIVE)
    return Truth(members[class_ids].sum(axis=0) > 0, labels.astype(np.int8), mask, may_be_turned)


def _orientation(path: Path) -> int:
    with open_image(path) as image:
        return int(image.getexif().get(ExifTags.Base.Orientation, 1))


def _upright(mask: np.ndarray, size: tuple[int, int], of_photo: int, of_mask: int) -> tuple[np.ndarray, bool]:
    """The mask, turned like its photo if it fits only the stored pixels, and whether it fits both ways."""

    def fits(candidate: np.ndarray) -> bool:
        return bool(abs(np.log(size[0] / size[1] * candidate.shape[0] / candidate.shape[1])) <= 0.05)

    image = Image.fromarray(mask)
    image.getexif()[ExifTags.Base.Orientation] = of_photo
    turned = np.array(ImageOps.exif_transpose(image))
    if not (fits(mask) or fits(turned)):
        raise BadFileError("has a mask of another shape")
    fits_both_ways = of_photo in range(2, 9) and of_mask != of_photo and fits(mask) and fits(turned)
    upright = mask if fits(mask) else turned
    return upright, fits_both_ways
