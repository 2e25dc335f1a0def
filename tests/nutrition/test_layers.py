"""Several composition tables as one."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from dietsense.diary.corrections import CodedFood
from dietsense.diary.meals.codes import fingerprint, in_table
from dietsense.networks.weights import SOURCES
from dietsense.nutrition import look_up, parse
from dietsense.nutrition.composition.database import FoodDatabase
from dietsense.nutrition.composition.layers.meanings import meanings
from dietsense.nutrition.composition.layers.stacking import layered, open_tables, with_own_foods
from dietsense.nutrition.composition.national.reader import load_composition
from dietsense.nutrition.composition.table import Composition, fndds
from dietsense.runtime import Runtime
from tests.helpers import save_table

HEADER = ["code", "name", "Energy (kcal)", "Protein (g)", "Fat (g)", "Available carbohydrate (g)", "Fer (mg)"]
FNDDS = fndds().name


@pytest.fixture
def french():
    rows = [
        ["1", "Riz blanc, cru", 352, 7.4, 0.9, 78, 1.5],
        ["2", "Riz blanc, cuit, non salé", 145, 2.9, 0.4, 31.8, 0.1],
        ["3", "Raisin, cru", 70, 0.6, 0.2, 16, 0.3],
        ["4", "Pomme de terre, cuite", 80, 1.8, 0.3, 16.7, 0.3],
        ["5", "Banane, pulpe, crue", "-", 1.1, 0.3, 19.7, 0.2],
    ]
    return save_table("french", [HEADER, *rows])


@pytest.fixture
def british():
    rows = [
        ["2", "Bananas, flesh only", 81, 1.2, 0.1, 20.3, 0.3],
        ["7", "Rice, white, boiled", 131, 2.8, 0.4, 31.1, 0.3],
    ]
    return save_table("british", [HEADER, *rows])


def sources(database, names):
    return [(database.profile(name).table, database.profile(name).spelled_code) for name in names]


def test_the_first_table_that_has_a_food_with_its_energy_wins(french, british):
    names = ["rice", "banana", "grape", "raisins", "apple"]
    from_fndds = sources(FoodDatabase.open(), ["raisins", "apple"])
    expected = [("french.csv", "2"), ("british.csv", "2"), ("french.csv", "3"), *from_fndds]
    assert sources(FoodDatabase.open([french, british]), names) == expected
    assert sources(FoodDatabase.open([british, french]), ["rice"]) == [("british.csv", "7")]


def test_values_take_the_first_tables_definitions(french):
    almonds, as_published = (look_up("almonds", table).foods[0].nutrients for table in (french, None))
    assert almonds["carb_g"] == pytest.approx(as_published["carb_g"] - as_published["fiber_total_dietary_g"])
    assert almonds["fer_mg"] == as_published["iron_mg"]


@pytest.mark.parametrize("text", ["1 cup of rice", "1 cup of riz"])
def test_words_and_household_measures_reach_a_national_row(french, text):
    (food,) = parse(text, composition=french).tables["foods.csv"].records()
    assert (food["composition"], food["code"]) == ("french.csv", "2") and 150 < food["grams"] < 170


def test_a_stack_is_stored_whole_and_needs_no_second_linking(french, british, tmp_path):
    stack = open_tables([french, british])
    stack.write(tmp_path)
    stored = Composition.read(tmp_path)
    assert (stored.layers, stored.replacements, stored.foods) == (stack.layers, stack.replacements, stack.foods)
    assert layered([stored]) is stored


def test_a_reviewers_code_outlives_a_new_layer(french, british):
    chosen = CodedFood("fruit", code="2", table=fingerprint(load_composition(british), "2"))
    stack = open_tables([french, british])
    in_stack = in_table(chosen, stack)
    assert stack.names[stack.row(in_stack.code)] == "Bananas, flesh only"
    assert in_table(in_stack, open_tables(british)) == chosen
    of_fndds = CodedFood("grain", code="56205000", table=fingerprint(fndds(), "56205000"))
    assert in_table(of_fndds, stack) == of_fndds
    assert in_table(chosen, open_tables(french)).code is None


def test_an_own_food_wins_only_where_its_name_is_said():
    own = load_composition(save_table("own", [HEADER, ["r1", "Nana rice", 200, 4, 8, 28, 1]]))
    database = FoodDatabase(with_own_foods(replace(own, carb_includes_fibre=None), fndds()))
    assert sources(database, ["nana rice", "rice"]) == [("own.csv", "r1"), (FNDDS, "56205000")]
    assert [look_up(name, database.composition).foods[0].code for name in ("Nana Rice", "rice")] == ["r1", "56205000"]


@pytest.mark.parametrize(
    ("file", "expected"),
    [
        ("substitutes", {"chicken": "05013", "bacon": "10862", "milk": "01077", "potato": "13-490"}),
        ("substitutes", {"rice": "11-862", "chocolate mousse": "12-401"}),
        ("terse-names", {"apple": "875", "egg": "84", "potato": "982", "tomato": "2734", "carrot": "71"}),
        ("terse-names", {"coffee": "644"}),
    ],
)
def test_the_plain_food_is_linked(shared, file, expected):
    database = FoodDatabase.open(Path(shared, "cases/inputs", f"{file}.csv"))
    assert {name: database.profile(name).code for name in expected} == expected


def test_a_substitute_is_not_linked_for_want_of_the_food():
    rows = [
        ["1", "SAUSAGE,MEATLESS", 300, 18, 24, 4, 1],
        ["2", "Rice, pilau, homemade", 134, 2.5, 3.7, 24.3, 0.3],
        ["3", "Salmon, raw", 217, 20.4, 15, 0, 0.3],
        ["4", "Juice, apple", 46, 0.1, 0.1, 11.5, 0.1],
    ]
    database = FoodDatabase.open(save_table("t", [HEADER, *rows]))
    assert {table for table, _ in sources(database, ["sausage", "rice", "salmon", "apple"])} == {FNDDS}


def test_a_typed_name_gets_a_sure_row_or_none():
    expected = {"paneer": "Cheese, paneer", "diet coke": "Soft drink, cola, diet", "coffee black": "Coffee, "}
    expected |= {"Blackberries, Fresh": "Blackberries, raw", "Brown Rice, Steamed": "Rice, brown, cooked"}
    database = FoodDatabase.open()
    for name, start in expected.items():
        assert fndds().names[database.profile(name).row].startswith(start)
    for name in ("rice, dry", "cauliflower rice", "raw rice", "uncooked pasta", "freeze-dried banana", "raw chicken"):
        assert database.profile(name).row is None, name


@pytest.mark.weights
def test_meanings_are_those_of_the_published_network():
    from transformers import AutoModel, AutoTokenizer

    names = ["fromage", "riz blanc cuit"]
    source = SOURCES["minilm"]
    tokenizer = AutoTokenizer.from_pretrained(source.location, revision=source.revision)
    network = AutoModel.from_pretrained(source.location, revision=source.revision)
    for name, vector in zip(names, meanings(names, Runtime(precision="fp32")), strict=True):
        expected = network(**tokenizer(name, return_tensors="pt")).last_hidden_state[0].mean(0).detach().numpy()
        assert vector @ expected / np.linalg.norm(expected) > 0.999


def test_a_note_quotes_a_food_once_whatever_its_commas():
    notes = " ".join(FoodDatabase.open().notes([("herbs", None), ("xyzzy, fried", None)]))
    assert "(1): 'herbs' (Cilantro, raw)." in notes
    assert "(1): 'xyzzy, fried'." in notes
