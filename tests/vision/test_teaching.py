"""Teaching from whole meals."""

import shutil
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from dietsense import vision
from dietsense.runtime import Runtime
from dietsense.tables.writing import Grid, write_csv
from dietsense.vision.data.datasets import open_dataset
from dietsense.vision.training.whole_meals import are_whole_meals


def write_folder(dishes, folder):
    """A data set of these photos, with a row for each of their foods."""
    folder.mkdir(parents=True)
    for photo in dishes:
        shutil.copyfile(photo, folder / photo.name)
    rows = [[photo.name, food] for photo, foods in dishes.items() for food in foods]
    write_csv(folder / "labels.csv", Grid(["file", "food_name"], rows))
    return folder


def test_only_many_foods_that_share_photos_are_whole_meals():
    folder_per_food = torch.eye(12, dtype=torch.bool).repeat(5, 1)
    assert not are_whole_meals(folder_per_food)
    assert not are_whole_meals(torch.ones(40, 3, dtype=torch.bool))
    assert are_whole_meals(folder_per_food | folder_per_food.roll(1, dims=1))


def test_corrected_meals_replace_a_name_that_nobody_lists(foodseg_slice):
    """The reviewer has another name for one food, whose photos the model gets right by its own.

    Three photos leave the two names close, so only fp32 is sure to drop the old one altogether.
    """
    exact = Runtime(precision="fp32")
    data, base = open_dataset(foodseg_slice), vision.VisionModel.load()
    own_name = {"carrot": "Carrots, raw"}
    meals = {}
    for photo in data.splits["test"]:
        names = [data.classes[number] for number in np.unique(Image.open(photo.mask)) if number]
        meals[photo.path] = [own_name.get(name, name) for name in names]
    held, *others = (path for path, names in meals.items() if "Carrots, raw" in names)
    assert others
    del meals[held]
    folder = write_folder(meals, Path("meals"))
    _, results = vision.train(folder, extend=base, out="model", runtime=exact)
    assert results.metrics["whole_meals"]
    before, after = (
        {food.name for food in own.predict(held, runtime=exact).foods}
        for own in (base, vision.VisionModel.load("model"))
    )
    vegetables = {"carrot", "Carrots, raw", "cucumber", "broccoli"}
    assert before & vegetables == vegetables - {"Carrots, raw"}
    assert after & vegetables == vegetables - {"carrot"}
    assert "Carrots, raw" in {food.name for food in vision.train(folder, extend=base)[0].predict(held).foods}
