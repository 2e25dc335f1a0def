"""The paper preset's options, its heat maps, and what it says of a photo without its food."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from dietsense import vision
from dietsense.errors import UsageError
from dietsense.vision import Recipe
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
        ({"heat_threshold": 30}, "--heat-threshold must lie between 0 and 1"),
        ({"heat_threshold": float("nan")}, "--heat-threshold must lie between 0 and 1"),
        ({"patch": 256}, "--bag must lie between 2 and the 25 patches"),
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


def test_what_a_model_says_of_an_empty_photo_follows_its_targets():
    model = vision.VisionModel.load(BUNDLED)
    absences = [model.reporting(model.targets[:count]).absence for count in (2, 4)]
    assert [model.absence, *absences] == ["no food", "no candy or egg tart", "none of the model's 4 foods"]
