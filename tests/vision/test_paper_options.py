"""The paper preset's options, its heat maps, and what it says of a photo without its food."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

from dietsense import vision
from dietsense.demo.study import MEALS, write_study
from dietsense.errors import UsageError
from dietsense.vision import Recipe
from dietsense.vision.encoders.patches import patch_grid, surroundings
from dietsense.vision.methods.attention import AttentionMIL
from dietsense.vision.model import BUNDLED
from tests.helpers import DISHES

PAPER_MODEL = Path(__file__).parents[1] / "fixtures/format-1/paper-model"


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"patch": 16}, "--patch must lie between 32 and 256"),
        ({"overlap": 1.0}, "a share from 0 to below 1"),
        ({"train_overlap": 75}, "a share from 0 to below 1"),
        ({"overlap": 0.99}, "the limit is 12,769"),
        ({"heat_threshold": 30}, "--heat-threshold must be above 0 and below 1"),
        ({"heat_threshold": float("nan")}, "--heat-threshold must be above 0 and below 1"),
        ({"patch": 256, "bag": 50}, "--bag must lie between 2 and the 25 patches"),
        ({"bag": 100, "pool": 60}, "--pool must lie between the bag's 100"),
        ({"backbone": "dinov2"}, "takes a timm model"),
    ],
)
def test_a_wrong_option_is_named(options, said):
    with pytest.raises(UsageError, match=said):
        Recipe("paper", **options)


@pytest.mark.weights
def test_the_options_reach_training_and_the_saved_model(plates, monkeypatch):
    bags = []
    forward = AttentionMIL.forward
    monkeypatch.setattr(AttentionMIL, "forward", lambda mil, bag: bags.append(bag.shape[1]) or forward(mil, bag))
    options = {"patch": 128, "bag": 9, "train_overlap": 0.0, "overlap": 0.5, "heat_threshold": 0.6}
    vision.train(plates, ["rice"], Recipe("paper", epochs=1, finetune_epochs=0, **options), out="model")
    assert set(bags) == {9}
    model = vision.VisionModel.load("model")
    assert (model.settings.patch, model.settings.heat_threshold, model.training.recipe["pool"]) == (128, 0.6, 16)
    model.predict(DISHES[0])
    assert bags[-1] == 7 * 7  # (512 − 128) / 64 + 1 along each side


@pytest.mark.parametrize(("side", "patch"), [(16, 64), (8, 100), (32, 32)])
def test_a_patchs_context_is_the_mean_over_its_pixels(side, patch):
    tokens = np.random.default_rng(0).standard_normal((side, side, 3))
    by_pixel = tokens.repeat(512 // side, axis=0).repeat(512 // side, axis=1)
    corners = patch_grid(0.3, patch)
    means = [by_pixel[top : top + patch, left : left + patch].mean(axis=(0, 1)) for top, left in corners]
    np.testing.assert_allclose(surroundings(tokens.reshape(-1, 3), corners, patch), means, atol=1e-5)


@pytest.mark.weights
@pytest.mark.parametrize("finetune_epochs", [0, 1])
def test_training_gives_a_patch_the_context_that_prediction_gives_it(finetune_epochs, plates, monkeypatch):
    bags = []
    forward = AttentionMIL.forward
    monkeypatch.setattr(AttentionMIL, "forward", lambda mil, bag: bags.append(bag.detach()) or forward(mil, bag))
    options = {"patch": 128, "bag": 3, "pool": 8, "train_overlap": 0.0, "overlap": 0.0, "context": True}
    recipe = Recipe("paper", epochs=1, finetune_epochs=finetune_epochs, finetune_photos=1, **options)
    model, _ = vision.train(plates, ["rice"], recipe)
    trained_on = bags[-1].flatten(0, 1)
    bags.clear()
    vision.predict(plates / "Images/img_dir/train", "out", model)
    predicted_from = torch.cat(bags).flatten(0, 1)
    assert trained_on.shape[1] == predicted_from.shape[1] == 2 * 512
    same_context = torch.cdist(trained_on[:, 512:], predicted_from[:, 512:]).min(dim=1)
    assert same_context.values.max() < 0.1
    own_features = torch.cosine_similarity(trained_on[:, :512], predicted_from[same_context.indices, :512])
    assert own_features.min() > 0.97  # fine-tuning runs in fp32, and prediction perhaps in int8


def test_only_the_short_schedule_has_context_unless_asked():
    assert (Recipe("paper").context, Recipe("paper", schedule="short").context) == (False, True)
    assert not Recipe("paper", schedule="short", context=False).context


@pytest.mark.weights
@pytest.mark.parametrize("threshold", [0.3, 0.6])
def test_a_mask_is_the_saved_heat_map_above_the_threshold(threshold):
    model = replace(vision.VisionModel.load(PAPER_MODEL, overlap=0, heat_threshold=threshold), threshold=0)
    (record,) = vision.predict(DISHES[0], "out", model, heat_maps=True).metrics["photos"].values()
    heat = Image.open(Path("out", record["heat_maps"]["rice"]))
    assert (heat.mode, heat.size, heat.getextrema()) == ("L", Image.open(DISHES[0]).size, (0, 255))
    is_marked = np.array(Image.open(Path("out", record["mask"]))) > 0
    assert 0 < is_marked.mean() < 1
    assert (is_marked == (np.array(heat) > 255 * threshold)).mean() > 0.99
    assert "Heat maps" in Path("out/report.html").read_text()


@pytest.mark.weights
def test_the_default_method_saves_a_heat_map_for_each_food_that_it_reports():
    (record,) = vision.predict(DISHES[0], "out", heat_maps=True).metrics["photos"].values()
    assert list(record["heat_maps"]) == [food["name"] for food in record["foods"]] != []
    mask = np.array(Image.open(Path("out", record["mask"])))
    for food in record["foods"]:
        heat = np.array(Image.open(Path("out", record["heat_maps"][food["name"]])))
        assert heat[mask == food["id"]].mean() > 2 * heat[mask != food["id"]].mean()
    vision.predict(DISHES[0], "plain")
    assert not Path("plain/heat_maps").exists()


@pytest.mark.weights
@pytest.mark.parametrize("command", ["vision predict", "nutrition predict"])
def test_a_model_of_one_food_denies_only_that_food(command, run):
    replace(vision.VisionModel.load(PAPER_MODEL, overlap=0), threshold=1.0).save("rice")
    assert "(no rice)" in run(command, DISHES[0], "--model rice --out out").out
    report = Path("out/report.html").read_text()
    assert "no rice" in report
    assert "no food" not in report


@pytest.mark.weights
def test_a_diary_says_what_its_model_cannot_see(run):
    write_study(Path("study"), meals=MEALS[:1])
    for recording in Path("study").rglob("*.flac"):
        recording.unlink()
    vision.VisionModel.load(PAPER_MODEL, overlap=0).save("rice")
    notes = run("diary study --model rice --out diary").err
    for text in (notes, Path("diary/methods.md").read_text()):
        assert "knows only rice" in text
        assert "cannot compare photos" in text


def test_a_large_patch_shrinks_the_default_bag():
    recipe = Recipe("paper", schedule="short", patch=256)
    assert (recipe.bag, recipe.pool) == (25, 25)


def test_what_a_model_says_of_an_empty_photo_follows_its_targets():
    model = vision.VisionModel.load(BUNDLED)
    absences = [model.reporting(model.targets[:count]).absence for count in (2, 4)]
    assert [model.absence, *absences] == ["no food", "no candy or egg tart", "none of the model's 4 foods"]
