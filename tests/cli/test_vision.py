import shutil
from pathlib import Path

import numpy as np
import pillow_heif
import pytest
from matplotlib import cbook
from PIL import ExifTags, Image
from sklearn.datasets import load_sample_image

from dietsense import vision
from dietsense.vision.model import BUNDLED
from tests.helpers import read_csv


def test_the_bundled_model_is_small_and_knows_103_foods():
    assert sum(file.stat().st_size for file in BUNDLED.glob("model.*")) < 5e6
    assert [target.id for target in vision.VisionModel.load(BUNDLED).targets] == list(range(1, 104))


@pytest.mark.weights
def test_evaluate_scores_the_masks_that_predict_writes(run, foodseg_slice):
    photos = foodseg_slice / "Images/img_dir/test"
    run("vision predict", photos, "--out out --model", BUNDLED)
    true, marked = [], []
    for photo in sorted(photos.iterdir()):
        mask = Image.open(f"out/masks/{photo.stem}.png")
        assert (mask.mode, mask.size) == ("P", Image.open(f"out/overlays/{photo.stem}.jpg").size)
        listed = {int(row["class_id"]) for row in read_csv("out/predictions.csv") if row["file"] == photo.name}
        assert set(np.unique(mask)) - {0} == listed
        marked.append(np.array(mask.resize((512, 512), 0)) % 104)  # unknown food is scored as background
        true.append(np.array(Image.open(foodseg_slice / f"Images/ann_dir/test/{photo.stem}.png").resize((512, 512), 0)))
    scores = run("vision evaluate", foodseg_slice, "--json").json
    assert scores["pixel_accuracy"] == pytest.approx(np.equal(true, marked).mean())
    assert scores["pixel_accuracy"] > 0.65
    assert run("vision evaluate", foodseg_slice, "--target meat --json").json["targets"]["meat"]["iou"] > 0.55
    assert "Worst cases" in Path("results/evaluate-2/report.html").read_text()


@pytest.mark.weights
def test_the_bundled_model_is_not_scored_on_its_training_photos(run, foodseg_slice):
    root = Path(shutil.copytree(foodseg_slice, "official"))
    for kind in ("img_dir", "ann_dir"):
        for file in sorted(root.glob(f"Images/{kind}/train/*"))[:3]:
            file.rename(root / "Images" / kind / "test" / file.name)
    outcome = run("vision evaluate official --target bakery --json")
    assert (outcome.json["photos"], outcome.json["trained_on"]) == (10, 3)
    assert "trained on 3" in outcome.err


@pytest.mark.weights
def test_the_paper_preset_on_real_photos(run, foodseg_slice):
    options = "--preset paper --target meat --pool 50 --epochs 30 --finetune-epochs 1 --finetune-photos 4 --overlap 0"
    assert "Expected time" in run("vision train", foodseg_slice, options, "--out model").err
    meat = run("vision evaluate", foodseg_slice, "--model model --json").json["targets"]["meat"]
    assert meat["ap"] > meat["every_pixel_iou"]
    assert (
        "cannot tell 'steak' apart"
        in run("vision evaluate", foodseg_slice, "--model model --target steak", status=2).err
    )


@pytest.mark.weights
def test_the_paper_preset_outlines_meat_clearly_better_than_marking_every_pixel(run, foodseg_slice):
    """The short schedule keeps its last epoch, so rounding cannot choose another one.

    Marking every pixel gives an IoU and an AP of 0.175. Three seeds give IoUs of 0.24 to 0.31 and APs of 0.40 to 0.46.
    """
    options = "--preset paper --schedule short --target meat --pool 50 --epochs 60 --overlap 0"
    run("vision train", foodseg_slice, options, "--out model")
    meat = run("vision evaluate", foodseg_slice, "--model model --json").json["targets"]["meat"]
    assert meat["iou"] > 1.25 * meat["every_pixel_iou"]
    assert meat["ap"] > 2 * meat["every_pixel_iou"]


@pytest.mark.weights
def test_heic_and_rotated_twins_give_the_clean_result(foodseg_slice):
    """A codec's loss can tip a food near the threshold, so each twin is compared with its own pixels, saved plainly."""
    model, exif = vision.VisionModel.load(), Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    for photo in map(Image.open, sorted(foodseg_slice.glob("Images/img_dir/test/*"))[:3]):
        photo.transpose(Image.Transpose.ROTATE_90).save("turned.jpg", exif=exif, quality=95)
        photo.save("phone.heic", quality=90)
        pixels = {
            "turned.jpg": np.rot90(Image.open("turned.jpg"), -1),
            "phone.heic": pillow_heif.open_heif("phone.heic"),
        }
        for twin, expected in pixels.items():
            assert np.abs(np.asarray(expected, int) - photo).mean() < 3
            clean = model.predict(Image.fromarray(np.asarray(expected)))
            assert clean.foods
            np.testing.assert_array_equal(model.predict(twin).mask, clean.mask)


@pytest.mark.weights
def test_photos_without_food_give_no_foods_and_a_bad_file_stops_nothing(run):
    Path("in/a").mkdir(parents=True)
    Image.fromarray(load_sample_image("china.jpg")).save("in/<script>.jpg")
    Image.fromarray(load_sample_image("flower.jpg")).save("in/=1+1.jpg")
    Image.open(cbook.get_sample_data("grace_hopper.jpg")).save("in/a/x.png")
    Image.new("L", (3000, 2), 200).save("in/x.png")
    Path("in/cut.jpg").write_bytes(Path("in/=1+1.jpg").read_bytes()[:3000])
    outcome = run("vision predict in --out in/out --json", status=1)
    assert [photo["foods"] for photo in outcome.json["photos"].values()] == [[]] * 4
    assert "cut.jpg is not a readable photo" in outcome.err
    assert len(list(Path("in/out/masks").iterdir())) == 4
    assert "<script" not in Path("in/out/report.html").read_text()
    assert run("vision predict in --skip-bad --json").json["photos"] == outcome.json["photos"]


@pytest.mark.weights
def test_a_48_megapixel_photo_is_outlined_at_its_own_size(foodseg_slice):
    photo, model = Image.open(min(foodseg_slice.glob("Images/img_dir/test/*"))), vision.VisionModel.load()
    large = model.predict(photo.resize((8000, 6000)))
    assert large.mask.shape == (6000, 8000)
    assert large.foods[0].name == model.predict(photo).foods[0].name
