"""The coder of words, against FNDDS's own rows and measures."""

import csv
import json
import math
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks import words as benchmark
from dietsense import nutrition
from dietsense.errors import InputError, UsageError
from dietsense.nutrition.coding.coder import LONGEST_TEXT, Coder
from dietsense.nutrition.coding.entries import Wording
from dietsense.nutrition.coding.speech import as_typed
from dietsense.nutrition.composition.default_links import default_links
from dietsense.nutrition.composition.search.index import index_of
from dietsense.nutrition.composition.table import fndds
from dietsense.nutrition.portions.quantities import take_quantity, tokens
from tests.helpers import TABLE_FORMS, save_table


def code(text):
    return Coder(fndds()).code(text)


def names(text):
    return [fndds().names[food.row] for food in code(text)]


def grams(text):
    return [round(food.grams.value) for food in code(text)]


@pytest.mark.parametrize(
    ("text", "row"),
    [
        ("cashew nuts", "Cashews, NFS"),
        ("Butter, Salted", "Butter, NFS"),
        ("coffee black no sugar", "Coffee, brewed"),
        ("Zucchini, Raw", "Summer squash, green, raw"),
        ("mug of tea", "Tea, hot, leaf, black"),
        ("large glass water", "Water, NFS"),
        ("paneer", "Cheese, paneer"),
        ("diet coke", "Soft drink, cola, diet"),
        ("Blackberries, Fresh", "Blackberries, raw"),
        ("semi-skimmed milk", "Milk, reduced fat (2%)"),
        ("wholemeal bread", "Bread, whole wheat"),
        ("mince", "Beef, ground"),
        ("aple", "Apple, raw"),
        ("spagetti", "Pasta, cooked"),
        ("slice of toast", "Bread, NS as to major flour, toasted"),
        ("chocolate milk", "Chocolate milk, NFS"),
        ("milk chocolate", "Chocolate candy"),
        ("root beer", "Soft drink, root beer"),
        ("beef broth", "Soup, broth"),
        ("a packet of crisps", "Potato chips, NFS"),
        ("gin and tonic", "Gin and tonic"),
        ("m&ms", "Chocolate candy"),
        ("200 ml milk, whole", "Milk, whole"),
        ("7up", "Soft drink, fruit flavored, caffeine free"),
    ],
)
def test_a_name_finds_the_food_as_it_is_usually_eaten(text, row):
    assert names(text) == [row]


@pytest.mark.parametrize(
    ("text", "starts"),
    [
        ("2 slices of toast with butter and a mug of tea", ["Bread", "Butter", "Tea"]),
        ("Lunch: ham and cheese sandwich, an apple", ["Ham sandwich", "Apple"]),
        ("a turkey sandwich filled with cheese, lettuce and tomato, and a cola", ["Turkey sandwich", "Soft drink"]),
        ("eggs and bacon", ["Egg", "Bacon"]),
        ("twix and kit kat", ["Chocolate candy", "Chocolate candy"]),
        ("cheerios, weetabix", ["Cereal, O", "Cereal, shredded"]),
        ("crumpet with butter", ["Muffin, English", "Butter"]),
        ("avo on sourdough", ["Avocado", "Bread, sour dough"]),
        ("tea 2 sugars", ["Tea, hot", "Sugar"]),
        ("oats 40g milk 200ml banana", ["Oats", "Milk", "Banana"]),
        ("2 weetabix semi skimmed milk", ["Cereal", "Milk, reduced fat"]),
        ("mac and cheese 1 cup", ["Macaroni or noodles with cheese"]),
        ("☕ + 🥐", ["Coffee", "Croissant"]),
        ("cofee", ["Coffee"]),
        ("rice, carrot", ["Rice", "Carrots"]),
        ("eggs bacon toast", ["Egg", "Bacon", "Bread"]),
        ("fish and chips", ["Fish", "Potato, french fries"]),
        ("rice 150g chicken 200g peas 80 g", ["Rice", "Chicken", "Green peas"]),
        ("no cake for me today, just a banana", ["Banana"]),
        ("I didn't have the soup but had a pear", ["Pear"]),
        ("eggs with salt and pepper", ["Egg"]),
    ],
)
def test_a_text_is_split_into_its_foods(text, starts):
    found = names(text)
    assert len(found) == len(starts), found
    assert all(map(str.startswith, found, starts)), found


def test_tea_with_milk_is_tea_and_a_little_milk():
    assert names("tea with milk") == ["Tea, hot, leaf, black", "Milk, NFS"]
    assert grams("tea with milk") == [360, 30]
    assert [food.is_stated for food in code("a cup of tea with milk")] == [True, False]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("0,25 l milk", 258),  # 30.5 g in a fluid ounce
        ("15 ml olive oil", 14),
        ("1½ cups rice", 237),  # 158 g in a cup
        ("1 1/2 cups of rice", 237),
        ("8 oz orange juice", 248),  # a drink's ounces are fluid
        ("steak (8 oz)", 227),
        ("1 lb 4 oz beef", 567),
        ("2 x 330 ml cola", 692),
        ("two slices of cheddar", 42),
        ("2 eggs", 100),
        ("2 onions", 296),
        ("half a dozen eggs", 300),
        ("one and a half bananas", 189),
        ("2-3 eggs", 125),
        ("a hundred and fifty grams of rice", 150),
        ("1,250 g potatoes", 1250),
        ("1.500 g potatoes", 1500),
        ("rice 150", 150),
        ("porridge at 7.30", 240),
        ("chicken soup from Mrs Abernathy at 14 Elm Road", 245),
        ("a diet coke", 360),
        ("a packet of two cookies", 60),
        ("200 g pizza, shared with my son", 100),
        ("Shared 300 g of pasta with my wife and son", 100),
        ("300 g lasagne. Ate half.", 150),
        ("200 g rice, left a quarter", 150),
    ],
)
def test_an_amount_goes_through_the_foods_own_measures(text, expected):
    assert grams(text) == [expected]


@pytest.mark.parametrize(("text", "kcal"), [("100 g dry pasta", 371), ("100 g uncooked rice", 365)])
def test_a_dry_weight_has_the_energy_of_the_dry_food(text, kcal):
    """The values are those of the dry foods in the USDA's Standard Reference."""
    (food,) = code(text)
    assert food.grams.value * fndds().values[food.row, 0] / 100 == pytest.approx(kcal, rel=0.05)


@pytest.mark.parametrize(
    "text",
    [
        "",
        " \n ",
        "Hi Sam, how are you? Sorry I forgot to send the photo yesterday",
        "Thanks! See you on Monday at 10:30",
        "My son has a fever so we are at the doctor, will call later",
        "I didn't have lunch today",
        "Is hummus ok?",
        "need to buy milk",
        "blood sugar 180",
        "my daughter Anjali had fish fingers",
    ],
)
def test_a_text_without_food_has_none(text):
    assert code(text) == []


@pytest.mark.parametrize("text", ["200 g blorptang", "200 g of mangosteen", "200 g rice flour"])
def test_an_unknown_food_is_declined_and_keeps_its_weight(text):
    (food,) = code(text)
    assert (food.row, food.grams.value) == (None, 200)
    assert food.confidence < 0.2
    assert "no nutrients" in food.doubt


@pytest.mark.parametrize("name", ["Cheese, Cheddar", "Soup, tomato", "Pie, apple", "Fish, salmon, smoked"])
def test_a_food_in_a_cell_may_be_spelled_as_tables_spell_it(name):
    assert [fndds().names[food.row] for food in Coder(fndds()).code_wording(Wording(food=name))] == [name]


def test_a_name_holds_no_other_words_and_an_unknown_word_is_not_dropped():
    assert [food.name for food in code("Rajesh made Olga's funeral cake")] == ["cake"]
    assert [(food.name, food.row) for food in code("toast, blorptang")][1:] == [("unknown food", None)]
    assert "unknown unit" in code("3 blorps of rice")[0].doubt
    assert [food.grams.value for food in code("900456 apples")] == [200]


def test_doubts_name_their_cause():
    coder = Coder(fndds())
    assert "far more than the usual" in code("5 kg of rice")[0].doubt
    assert code("400 g of rice")[0].doubt is None
    (food,) = coder.code_wording(Wording(food="rice", amount="2 zorks"))
    assert (food.is_stated, "unknown unit" in food.doubt) == (False, True)
    for amount in ("g", "#DIV/0! g"):
        (food,) = coder.code_wording(Wording(food="rice", amount=amount))
        assert (food.grams.value, "has no number" in food.doubt) == (118, True)
    assert "has no code 1" in coder.code_wording(Wording(food="rice", code="1"))[0].doubt
    with pytest.raises(InputError, match="negative"):
        coder.code_wording(Wording(food="rice", amount="-50 g"))
    with pytest.raises(InputError, match="100,000 characters is past the limit"):
        code("rice " * 20_000)


def test_a_weight_is_surer_than_a_measure_and_that_than_no_amount():
    confidences = [code(text)[0].confidence for text in ("250 g lasagne", "a cup of lasagne", "lasagne")]
    assert confidences == sorted(confidences, reverse=True)
    assert len(set(confidences)) == 3


@given(st.integers(1, 999), st.sampled_from(["g", " g", " grams of", "G", " gr."]), st.sampled_from(["rice", "milk"]))
def test_a_weight_is_read_in_every_spelling_and_place(number, unit, food):
    assert grams(f"{number}{unit} {food}") == [number]
    assert grams(f"I had {food}, {number} g") == [number]


@given(st.lists(st.sampled_from(["an apple", "200 g rice", "2 eggs", "a can of cola", "1 banana"]), max_size=5))
def test_a_list_is_the_sum_of_its_parts(parts):
    assert grams(", ".join(parts)) == [amount for part in parts for amount in grams(part)]


_WORDS = "a half 0 1/0 2 1,5 ½ g oz cup of with and , . ( no rice tea milk sandwich shared ate x % é 米 large".split()  # noqa: SIM905


@given(st.one_of(st.text(max_size=60), st.lists(st.sampled_from(_WORDS), max_size=12).map(" ".join)))
def test_any_text_gives_finite_amounts(text):
    take_quantity(tokens(text))
    for food in [*code(text), *Coder(fndds()).code_wording(Wording(food=text or "x", amount="2"))]:
        assert 0 <= food.confidence <= 1
        assert food.grams is None or (math.isfinite(food.grams.value) and food.grams.value >= 0)


@pytest.mark.parametrize("form", TABLE_FORMS)
def test_every_form_of_a_table_gives_the_same_entries(form):
    rows = [
        ["who", "Food", "Amount", "Unit"],
        ["a", "crème brûlée", "100", "g"],
        ["a", "milk", "0,25", "l"],
        ["b", "egg", "2", ""],
        ["b", "Standard", "", ""],
    ]
    entries = nutrition.parse(table=save_table("entries", rows, form)).tables["entries.csv"].records()
    assert [(entry["entry"], entry["grams"]) for entry in entries] == [(1, 100), (2, 257.8), (3, 100), (4, None)]


def test_the_command_writes_both_tables_and_goes_on_after_a_bad_entry(run):
    done = run(
        "nutrition parse", Path("100 g banana"), Path(" "), "x" * (LONGEST_TEXT + 1), "--out out --json", status=1
    )
    assert "entry 3 is not coded" in done.err
    assert [(food["entry"], food["kcal"], food["portion_source"]) for food in json.loads(done.out)["foods"]] == [
        (1, 97, "stated")
    ]
    with Path("out/entries.csv").open(encoding="utf-8-sig") as file:
        assert [row["kcal"] for row in csv.DictReader(file)] == ["97", "", ""]
    with pytest.raises(UsageError):
        nutrition.parse()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("table", "most_error"), [("described-meals/us-grams.csv", 0.08), ("typed-diaries/entries.csv", 0.45)]
)
def test_real_entries_are_within_their_error(shared, table, most_error):
    path = shared / "data" / table
    entries = nutrition.parse(table=path).tables["entries.csv"].records()
    assert benchmark.scores(benchmark.read(path), entries)["energy"] <= most_error


@pytest.mark.parametrize(
    ("transcript", "typed"),
    [
        ("a peanut, butter sandwich", "a peanut butter sandwich"),
        ("a juicy, grilled chicken", "a juicy grilled chicken"),
        ("a can of color", "a can of cola"),
        ("rice, beans and a glass of water for dinner", "rice, beans and a glass of water for dinner"),
    ],
)
def test_a_transcript_loses_its_pauses_and_keeps_its_lists(transcript, typed):
    assert as_typed(transcript, index_of(fndds())) == typed


def test_a_recipe_is_a_food_where_its_name_is_said():
    rows = [["recipe", "ingredient", "amount", "servings"], ["Nan's mash", "banana", "400 g", "2"]]
    results = nutrition.parse(["a serving of nan's mash", "100 g mash"], recipes=save_table("recipes", rows))
    first, second = results.tables["foods.csv"].records()
    assert (first["composition"], first["grams"], first["kcal"]) == ("recipes.csv", 200, 194)
    assert second["name"] == "Potato, mashed, NFS"


@pytest.mark.parametrize(
    ("text", "starts"),
    [
        ("toast with peanut butter", ["Bread", "Peanut butter"]),
        ("banana peanut butter toast", ["Banana", "Peanut butter", "Bread"]),
        ("corn bread", ["Cornbread"]),
        ("rice 150g, tea with milk", ["Rice, cooked", "Tea", "Milk"]),
        ("150g rice and tea with milk", ["Rice, cooked", "Tea", "Milk"]),
        ("150 g rice, milk", ["Rice, cooked", "Milk"]),
        ("150g rice, apple and milk", ["Rice, cooked", "Apple", "Milk"]),
        ("fruit smoothie 400ml, tea with milk", ["Fruit smoothie", "Tea", "Milk"]),
        ("128g egg, cheese, and sausage on a biscuit", ["Egg sandwich"]),
        ("42g of cooked crayfish, prepared with moist heat", ["Crayfish"]),
        ("11g of milk chocolate with nuts, a plain muffin weighing 130g", ["Chocolate", "Muffin"]),
        ("119g of cheese pizza, along with 133g of the veggie version", ["Pizza, cheese", "Pizza"]),
        ("16 baby carrots", ["Carrots, raw"]),
        ("baby peas", ["Green peas"]),
        ("baby food carrots", ["Baby Toddler carrots"]),
    ],
)
def test_words_are_joined_only_where_they_name_one_food(text, starts):
    assert [name[: len(start)] for name, start in zip(names(text), starts, strict=True)] == starts


def test_no_linked_name_is_split_into_foods():
    assert [name for name in default_links() if len(code(name)) > 1] == []


@pytest.mark.parametrize(
    ("text", "start"),
    [
        ("chocolate with nuts", "Chocolate candy with nuts"),
        ("11g of chocolate with nuts", "Chocolate candy with nuts"),
        ("a scone with fruit", "Scone, with fruit"),
        ("a hamburger on a white bun", "Hamburger, on white bun"),
        ("a tamale stuffed with meat", "Tamale, "),
        ("a jar of baby food", "Baby Toddler food"),
        ("2 pouches of baby food", "Baby Toddler food"),
        ("100 g baby food", "Baby Toddler food"),
    ],
)
def test_a_food_stays_of_its_kind_and_a_rows_whole_name_is_a_food(text, start):
    assert [name[: len(start)] for name in names(text)] == [start]


@pytest.mark.parametrize(
    ("text", "weight"),
    [
        ("43g 100 GRAND Bar", 43),
        ("56g 5th Avenue bar", 56),
        ("a 23g Special K bar", 23),
        ("200g 3 bean salad", 200),
        ("30g 1000 island dressing", 30),
        ("150 g x 2 rice", 300),
        ("100 g 2 packs of rice", 200),
    ],
)
def test_a_weighed_food_keeps_its_weight_whatever_its_name(text, weight):
    assert grams(text) == [weight]
