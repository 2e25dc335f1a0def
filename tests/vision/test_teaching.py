"""Teaching from whole meals."""

from pathlib import Path

import numpy as np
import torch
from PIL import Image

from benchmarks.teaching import write_folder
from dietsense import vision
from dietsense.vision.data.datasets import open_dataset
from dietsense.vision.training.whole_meals import are_whole_meals


def test_only_many_foods_that_share_photos_are_whole_meals():
    folder_per_food = torch.eye(12, dtype=torch.bool).repeat(5, 1)
    assert not are_whole_meals(folder_per_food)
    assert not are_whole_meals(torch.ones(40, 3, dtype=torch.bool))
    assert are_whole_meals(folder_per_food | folder_per_food.roll(1, dims=1))


def test_corrected_meals_replace_a_name_that_nobody_lists(foodseg_slice):
    """The reviewer has another name for one food, whose photos the model gets right by its own."""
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
    _, results = vision.train(folder, extend=base, out="model")
    assert results.metrics["whole_meals"]
    before, after = (
        {food.name for food in own.predict(held).foods} for own in (base, vision.VisionModel.load("model"))
    )
    vegetables = {"carrot", "Carrots, raw", "cucumber", "broccoli"}
    assert before & vegetables == vegetables - {"Carrots, raw"}
    assert after & vegetables == vegetables - {"carrot"}
