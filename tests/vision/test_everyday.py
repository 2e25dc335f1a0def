"""Snacks, fruit and packages, and the ordinary names of FoodSeg103's classes."""

import pytest

from dietsense import nutrition
from dietsense.foods.catalogue import default_menu
from dietsense.nutrition.composition.database import FoodDatabase
from dietsense.vision.encoders.names import prompts
from dietsense.vision.encoders.names.scene_prompts import SCENE_PROMPTS
from dietsense.vision.model import BUNDLED, VisionModel
from dietsense.vision.targets import Target, parse_targets, with_ordinary_names

RENAMED = [
    (48, "chicken duck", "chicken"),
    (89, "cilantro mint", "herbs"),
    (77, "rape", "leafy greens"),
    (9, "cheese butter", "cheese"),
]


@pytest.mark.parametrize("path", [None, BUNDLED])
def test_a_model_reports_ordinary_names_under_the_same_mask_values(path):
    names = {target.id: target.name for target in VisionModel.load(path).targets}
    assert [names[number] for number, _, _ in RENAMED] == [name for _, _, name in RENAMED]
    assert (names[95], names[96]) == ("peas", "French beans")


@pytest.mark.parametrize(("number", "old", "name"), RENAMED)
def test_an_old_name_still_finds_its_target_and_its_row(number, old, name):
    classes = {entry.id: entry.name for entry in default_menu().values()}
    assert [target.id for target in parse_targets(old, classes)] == [number]
    database = FoodDatabase.open()
    assert database.profile(old).code == database.profile(name).code is not None


def test_green_beans_are_peas_only_in_foodseg103():
    own = [Target("green beans", 1, ("green beans",)), Target("soy", 2, ("soy",))]
    assert with_ordinary_names(own, own) == own
    database = FoodDatabase.open()
    assert database.composition.names[database.profile("green beans").row].startswith("Green beans")
    assert database.composition.names[database.profile("peas").row].startswith("Green peas")


def test_every_sentence_about_a_whole_photo_is_shipped():
    shipped = prompts._shipped("menu", VisionModel.load().settings.naming.encoder.weights)
    assert [text for text in SCENE_PROMPTS if prompts._prompt_id(text) not in shipped] == []


@pytest.mark.weights
def test_one_fruit_on_a_plate_is_named_and_weighed_as_one(shared):
    fruits = {
        "weighed-overhead/photos/dish_1559242568.jpg": ("pear", None),
        "weighed-dishes/photos/dish_1559243704.jpg": ("pear", None),
        "weighed-dishes/photos/dish_1558640074.jpg": ("apple", None),
        "weighed-dishes/photos/dish_1559239985.jpg": ("pear", 203),
        "weighed-dishes/photos/dish_1550862217.jpg": ("banana", 166),
    }
    for path, (name, grams) in fruits.items():
        (row,) = nutrition.predict(shared / "data" / path).metrics["foods"]
        assert row["food"] == name
        if grams:
            assert row["grams_low"] <= grams <= row["grams_high"]
            assert row["grams"] == pytest.approx(grams, rel=0.25)


@pytest.mark.weights
def test_a_carton_is_its_product_and_not_the_fruit_on_it(shared):
    cartons = {
        "Tropicana-Golden-Grapefruit_001.jpg": ("juice", "juice"),
        "Arla-Standard-Milk_001.jpg": ("milk", "milk"),
        "Valio-Vanilla-Yoghurt_001.jpg": ("yoghurt", "yogurt"),
    }
    paths = [shared / "data/packages" / folder / file for file, (folder, _) in cartons.items()]
    results = nutrition.predict([*paths, shared / "cases/inputs/carton.jpg"])
    found = {row["file"].rpartition("/")[2]: row["foods"] for row in results.metrics["photos"]}
    assert found == {file: product for file, (_, product) in cartons.items()} | {"carton.jpg": "milk"}
    assert any(note.startswith("Photos of a package") and "(4)" in note for note in results.notes)
