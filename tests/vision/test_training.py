import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from dietsense import vision
from dietsense.errors import InputError, UsageError
from dietsense.networks.weights import fetch
from dietsense.runtime import Runtime
from dietsense.vision import Recipe
from dietsense.vision.data.datasets import open_dataset
from tests.helpers import PAPER, save_table

PIZZA = 61
QUICK = Recipe(epochs=2)
SHORT = Recipe("paper", epochs=2, pool=50, overlap=0.5, schedule="short")


def backbone_of(model):
    return {name.removeprefix("backbone."): array for name, array in model.arrays.items() if "backbone." in name}


@pytest.fixture(scope="module")
def quick_model(plates):
    return vision.train(plates, recipe=QUICK)[0]


def same_head(first, second):
    return all(np.array_equal(array, second.arrays[name]) for name, array in first.arrays.items())


@pytest.mark.weights
def test_scrambled_masks_give_the_same_model(plates, quick_model):
    random = np.random.default_rng(0)
    for path in Path(shutil.copytree(plates, plates.name)).glob("Images/ann_dir/train/*"):
        mask = np.array(Image.open(path))
        classes = np.unique(mask)
        Image.fromarray(random.choice(classes, mask.shape, p=random.dirichlet(np.full(len(classes), 5)))).save(path)
    assert vision.train(plates.name, recipe=QUICK)[0].fingerprint() == quick_model.fingerprint()
    assert not same_head(vision.train(plates, recipe=replace(QUICK, seed=1))[0], quick_model)


@pytest.mark.weights
def test_a_table_of_foods_trains_and_scores_without_masks(plates):
    data = open_dataset(plates)
    rows = [["file", "foods", "split"]]
    for split, photos in data.splits.items():
        for photo in photos:
            rows.append([photo.name, ";".join(data.classes[n] for n in np.unique(Image.open(photo.mask))[1:]), split])
    model, _ = vision.train(plates / "Images/img_dir", recipe=Recipe(epochs=16), labels=save_table("labels", rows))
    scores = vision.evaluate(plates / "Images/img_dir", model, labels="labels.csv").metrics
    assert (scores["photos"], scores["miou"]) == (4, None)
    assert scores["map"] > 0.85


@pytest.mark.weights
def test_few_photos_outline_the_food_and_not_the_plate(plates):
    assert vision.evaluate(plates, vision.train(plates, recipe=Recipe(epochs=16))[0]).metrics["miou"] > 0.4


@pytest.mark.weights
def test_a_class_in_no_training_photo_is_found_by_its_name(foodseg_slice, shared):
    data = Path(shutil.copytree(foodseg_slice, "data"))
    for mask in data.glob("Images/ann_dir/train/*"):
        if PIZZA in np.array(Image.open(mask)):
            mask.unlink()
            (data / "Images/img_dir/train" / f"{mask.stem}.jpg").unlink()
    model, _ = vision.train(data, recipe=Recipe(epochs=8))
    assert model.training.positives["pizza"] == 0
    found = [[food.name for food in model.predict(photo).foods] for photo in sorted(shared.glob("data/dishes/pizza/*"))]
    assert sum("pizza" in foods for foods in found) >= len(found) / 2 > 0


@pytest.mark.weights
def test_class_folders_train_and_training_photos_are_never_scored(plates):
    for index, path in enumerate(sorted(plates.glob("Images/img_dir/train/*"))):
        Path("data", f"kind {index % 6}").mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, Path("data", f"kind {index % 6}", path.name))
    model, _ = vision.train("data", ["pair=kind 0,kind 1"], QUICK, out="model")
    assert vision.VisionModel.load("model").fingerprint() == model.fingerprint()
    with pytest.raises(InputError, match="no test photo that the model was not trained on"):
        vision.evaluate("data", model)
    shutil.copyfile(next(plates.glob("Images/img_dir/test/*")), "data/kind 0/new.jpg")
    results = vision.evaluate("data", model)
    assert (results.metrics["photos"], results.metrics["trained_on"]) == (1, 18)
    assert "trained on 18" in str(results.notes)
    with pytest.raises(InputError, match="is in every training photo"):
        vision.train("data", [f"all={','.join(f'kind {n}' for n in range(6))}"])


@pytest.mark.weights
def test_thin_and_misspelt_foods_are_named(plates):
    photos = sorted(plates.glob("Images/img_dir/train/*"))
    foods = ["brocoli", *["Broccoli"] * 8, *["rice"] * 9]
    table = save_table("labels", [["file", "foods"], *zip((photo.name for photo in photos), foods, strict=True)])
    notes = vision.train(photos[0].parent, recipe=QUICK, labels=table)[1].notes
    assert notes[1].endswith("(1): brocoli.")
    assert notes[2].startswith("'brocoli' and 'Broccoli'")


@pytest.mark.weights
def test_the_backbone_changes_only_in_the_second_phase(plates):
    pretrained = {name: tensor.numpy() for name, tensor in fetch("resnet34", None).tensors().items()}
    frozen, _ = vision.train(plates, ["rice"], replace(PAPER, finetune_epochs=0))
    assert frozen.encoders[0].identity.weights == fetch("resnet34", None).sha256
    tuned, results = vision.train(plates, ["rice"], PAPER)
    changed = {name for name, array in backbone_of(tuned).items() if not np.array_equal(array, pretrained[name])}
    assert changed == {name for name in backbone_of(tuned) if name.endswith(("weight", "bias"))}
    assert (
        max(np.abs(backbone_of(tuned)[name] - pretrained[name]).max() for name in changed) < 1e-4
    )  # two small steps from ImageNet
    assert [row[0] for row in results.tables["history.csv"].rows] == ["Frozen backbone"] * 3 + ["Fine-tuning"] * 2


@pytest.mark.weights
@pytest.mark.parametrize(
    ("recipe", "stage"), [(QUICK, "Final head, which food"), (PAPER, "Fine-tuning"), (SHORT, "Frozen backbone")]
)
def test_a_stopped_training_resumes_to_the_same_model(plates, recipe, stage):
    totals = []

    def stop_once(name, done, total):
        if name == stage and not done:
            totals.append(total)
        if name == stage and done == 1 and len(totals) == 1:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        vision.train(plates, ["rice"], recipe, runtime=Runtime(progress=stop_once))
    resumed, _ = vision.train(plates, ["rice"], recipe, runtime=Runtime(progress=stop_once))
    assert totals == [2, 1]
    assert resumed.fingerprint() == vision.train(plates, ["rice"], recipe)[0].fingerprint()


@pytest.mark.weights
def test_the_short_schedule_learns_where_a_food_is_and_leaves_the_papers_defaults(plates):
    def options(recipe):
        return recipe.epochs, recipe.finetune_epochs, recipe.pool, recipe.overlap

    assert options(Recipe("paper")) == (50, 80, 841, 0.875)
    assert options(Recipe("paper", schedule="short")) == (30, 0, 256, 0.875)
    model, results = vision.train(plates, ["rice"], replace(SHORT, epochs=150))
    assert (model.settings.heat_threshold, backbone_of(model)) == (0.3, {})
    assert "chose the epoch" not in str(results.notes)
    scores = vision.evaluate(plates, model).metrics["targets"]["rice"]
    assert scores["ap"] > 0.5


def test_options_of_the_other_preset_are_errors():
    with pytest.raises(UsageError, match="--pool applies only"):
        Recipe(pool=100)
    with pytest.raises(UsageError, match="--schedule short applies only"):
        Recipe(schedule="short")
    with pytest.raises(UsageError, match="--patch applies only"):
        Recipe(patch=96)
