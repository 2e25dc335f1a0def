"""Teaching from whole meals."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

from dietsense import vision
from dietsense.runtime import Runtime
from dietsense.tables.writing import OutputTable, write_csv
from dietsense.vision.data.datasets import open_dataset
from dietsense.vision.training.teaching.logit_offsets import TaughtRegions
from dietsense.vision.training.teaching.whole_meals import are_whole_meals, renamed_foods


def write_folder(dishes, folder):
    """A data set of these photos, with a row for each of their foods."""
    folder.mkdir(parents=True)
    for photo in dishes:
        shutil.copyfile(photo, folder / photo.name)
    rows = [[photo.name, food] for photo, foods in dishes.items() for food in foods]
    write_csv(folder / "labels.csv", OutputTable(["file", "food_name"], rows))
    return folder


def test_only_many_foods_that_share_photos_are_whole_meals():
    folder_per_food = torch.eye(12, dtype=torch.bool).repeat(5, 1)
    assert not are_whole_meals(folder_per_food)
    assert not are_whole_meals(torch.ones(40, 3, dtype=torch.bool))
    assert are_whole_meals(folder_per_food | folder_per_food.roll(1, dims=1))


def test_a_food_is_renamed_only_where_a_new_name_takes_over_its_photos():
    def renamed(shown_in, new_in, old_in=(), is_new=True):
        chances, labels = torch.zeros(10, 1, 2), torch.zeros(10, 2, dtype=torch.bool)
        chances[shown_in, 0, 0], labels[list(old_in), 0], labels[new_in, 1] = 0.9, True, True
        taught_regions = TaughtRegions(None, chances, torch.ones(10, 1), None, labels, torch.arange(2))
        return renamed_foods(taught_regions, torch.tensor([False, is_new]))

    assert renamed([0, 1, 2, 3], [0, 1, 2]) == [[0, 1]]
    assert renamed([0, 1, 2], [0, 1, 2], old_in=[5]) == []
    assert renamed([0, 1, 2], [0, 1, 2], is_new=False) == []
    assert renamed([0, 1, 2], [0, 1, 2, 3, 4, 5]) == []
    assert renamed([0, 1], [0, 1]) == []


@pytest.mark.weights
@pytest.mark.parametrize("precision", ["auto", "fp32"])
def test_corrected_meals_replace_a_name_that_nobody_lists(foodseg, precision):
    """The reviewer has another name for one food, whose photos the model gets right by its own."""
    runtime = Runtime(precision=precision)
    data, base = open_dataset(foodseg), vision.VisionModel.load()
    reviewers_names = {"carrot": "Carrots, raw"}
    meals = {}
    for photo in data.splits["test"][:40]:
        names = [data.classes[value] for value in np.unique(Image.open(photo.mask)) if value]
        meals[photo.path] = [reviewers_names.get(name, name) for name in names]
    held, *others = (path for path, names in meals.items() if "Carrots, raw" in names)
    assert len(others) >= 5
    del meals[held]
    taught, results = vision.train(write_folder(meals, Path("meals")), extend=base, out="model", runtime=runtime)
    assert results.metrics["whole_meals"]
    before, after = (model.predict(held, runtime=runtime) for model in (base, vision.VisionModel.load("model")))
    vegetables = {"carrot", "Carrots, raw", "cucumber", "broccoli"}
    assert {food.name for food in before.foods} & vegetables == vegetables - {"Carrots, raw"}
    assert {food.name for food in after.foods} & vegetables == vegetables - {"carrot"}
    assert after.probabilities["carrot"] < taught.threshold / 2  # so far from the line that rounding cannot decide
