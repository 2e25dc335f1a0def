"""A mask turns with its photo where its shape shows that it fits the stored pixels."""

from pathlib import Path

import numpy as np
import pytest
from PIL import ExifTags, Image

from dietsense import vision
from dietsense.demo.plates import plate
from dietsense.errors import InputError

pytestmark = pytest.mark.weights

TO_STORED = {
    1: np.array,
    2: np.fliplr,
    3: lambda a: np.rot90(a, 2),
    5: lambda a: a.swapaxes(0, 1),
    6: np.rot90,
    8: lambda a: np.rot90(a, 3),
}
MODEL = Path(__file__).parents[1] / "fixtures/format-1/grouped-model"


def evaluate(orientation, mask="stored", size=(240, 160)):
    photo, truth = plate(["rice", "steak"], np.random.default_rng(0))
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    for image, folder, form in ((photo, "img_dir", "tagged"), (truth, "ann_dir", mask)):
        pixels = np.array(image.resize(size, Image.Resampling.NEAREST))
        Path("data/Images", folder, "test").mkdir(parents=True, exist_ok=True)
        stored = Image.fromarray(pixels if form == "upright" else TO_STORED[orientation](pixels))
        stored.save(f"data/Images/{folder}/test/1.png", **{"exif": exif} if form == "tagged" else {})
    Path("data/category_id.txt").write_text("46\tsteak\n66\trice\n")
    results = vision.evaluate("data", vision.VisionModel.load(MODEL))
    return results.metrics["miou"], "either way (1): test/1.png" in str(results.notes)


@pytest.fixture
def clean():
    miou, named = evaluate(1)
    assert miou > 0.5 and not named
    return miou


@pytest.mark.parametrize(
    ("orientation", "mask"), [(6, "stored"), (8, "stored"), (5, "stored"), (6, "upright"), (3, "tagged")]
)
def test_a_mask_that_shows_how_it_lies_scores_like_a_clean_one(orientation, mask, clean):
    assert evaluate(orientation, mask) == (clean, False)


@pytest.mark.parametrize(("orientation", "size"), [(3, (240, 160)), (2, (240, 160)), (6, (200, 200))])
def test_photos_whose_masks_could_lie_either_way_are_named(orientation, size):
    assert evaluate(orientation, size=size)[1]


def test_a_mask_that_fits_neither_way_is_refused():
    evaluate(6)
    Image.new("L", (100, 100)).save("data/Images/ann_dir/test/1.png")
    with pytest.raises(InputError, match="a mask of another shape"):
        vision.evaluate("data", vision.VisionModel.load(MODEL))
