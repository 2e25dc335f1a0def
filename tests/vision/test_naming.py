"""Foods by name: SigLIP 2 against transformers' own model, menus, unknown food, and teaching."""

import shutil
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import save_file
from torch.nn.functional import normalize
from transformers import AutoTokenizer, SiglipConfig, SiglipModel

from dietsense import vision
from dietsense.errors import InputError
from dietsense.foods.catalogue import MenuEntry, default_menu
from dietsense.foods.keys import food_key
from dietsense.foods.menus import read_menu
from dietsense.networks.weights import SOURCES, fetch
from dietsense.runtime import Runtime
from dietsense.vision.data.datasets import open_dataset
from dietsense.vision.encoders.backbones import pinned, token_encoder
from dietsense.vision.encoders.names import prompts
from dietsense.vision.encoders.names.prompts import prompt, prompt_vectors
from dietsense.vision.encoders.names.siglip2_text import Siglip2TextNetwork
from dietsense.vision.encoders.samples import sample_pictures
from dietsense.vision.encoders.siglip2 import SHAPES
from dietsense.vision.encoders.siglip2_pooling import pool_regions
from dietsense.vision.model import BUNDLED
from dietsense.vision.targets import Target
from dietsense.vision.training import default
from tests.helpers import TABLE_FORMS, read_csv, save_table

FIXTURES = Path(__file__).parents[1] / "fixtures"
PLATE = FIXTURES / "inputs/plate.png"


@pytest.fixture(scope="module")
def bundled():
    return vision.VisionModel.load()


@pytest.fixture(scope="module")
def dishes(shared):
    return {folder.name: sorted(folder.iterdir()) for folder in sorted((shared / "data/dishes").iterdir())}


@pytest.mark.weights
@torch.no_grad()
def test_vectors_equal_those_of_transformers(bundled, empty_cache):
    source, encoder = SOURCES["siglip2"], bundled.encoders[1]
    reference = SiglipModel.from_pretrained(source.location, revision=source.revision)
    tokenizer = AutoTokenizer.from_pretrained(source.location, revision=source.revision)
    texts = [prompt("Ẹ̀fọ́ with snails"), prompt("jollof rice"), prompt("Milk, whole")]  # new, shipped, and of FNDDS
    photo = Image.open(PLATE)
    pixels = (
        torch.from_numpy(np.array(photo.resize((224, 224), Image.Resampling.BILINEAR))).permute(2, 0, 1) / 127.5 - 1
    )
    ids = tokenizer(texts, padding="max_length", max_length=64, return_tensors="pt").input_ids
    expected = reference(input_ids=ids, pixel_values=pixels[None])
    vectors = torch.from_numpy(prompt_vectors(texts, encoder.identity, Runtime()))
    assert (vectors * expected.text_embeds).sum(dim=1).min() > 0.9998
    encoded = encoder.encode(photo, Runtime("cpu", precision="fp32"))
    (region,), whole = pool_regions(encoder, encoded, torch.eye(196)[90:91], Runtime())
    assert whole @ expected.image_embeds[0] > 0.9999
    one_token = expected.vision_model_output.last_hidden_state[:, 90:91]
    assert region @ normalize(reference.vision_model.head(one_token)[0], dim=0) > 0.9999


@pytest.mark.parametrize("net", SHAPES)
@torch.no_grad()
def test_each_size_of_siglip_equals_transformers_on_seeded_weights(net, monkeypatch, empty_cache):
    """With one layer in each half, so that the large one needs no download of 3.5 GB."""
    shape = replace(SHAPES[net], depth=1)
    monkeypatch.setitem(SHAPES, net, shape)
    sizes = {"hidden_size": shape.width, "intermediate_size": 4 * shape.width, "num_hidden_layers": 1}
    sizes["num_attention_heads"] = {"siglip2": 12, "siglip2-large": 16}[net]
    text = sizes | {"vocab_size": 50, "bos_token_id": 2, "eos_token_id": 1}
    torch.manual_seed(0)
    reference = SiglipModel(SiglipConfig(text_config=text, vision_config=sizes | {"image_size": shape.side})).eval()
    save_file(reference.state_dict(), f"{net}.safetensors")
    runtime = Runtime("cpu", Path(f"{net}.safetensors").absolute(), precision="fp32")
    encoder = token_encoder(pinned(net, runtime))

    pixels = sample_pictures(1, shape.side, seed=1)
    ids = torch.randint(50, (2, 64))
    expected = reference(input_ids=ids, pixel_values=torch.from_numpy(pixels).permute(0, 3, 1, 2) / 127.5 - 1)
    encoded = encoder.encode(Image.fromarray(pixels[0]), runtime)
    _, whole = pool_regions(encoder, encoded, torch.ones(1, shape.grid**2), runtime)
    assert whole @ expected.image_embeds[0] > 0.9999
    names = Siglip2TextNetwork(net, encoder.weights(runtime), 50, shape).module()(ids)
    assert torch.cosine_similarity(names, expected.text_embeds).min() > 0.9999


@pytest.mark.weights
def test_shipped_and_cached_names_load_no_text_model(bundled, empty_cache, monkeypatch):
    bundled.with_foods("a food of my own")
    monkeypatch.setattr(prompts, "_encode", None)
    model = vision.VisionModel.load().with_foods("A food of my own", "fndds")
    assert len(model.targets) > 5700
    assert len({target.id for target in (*model.targets, model.unknown)}) == len(model.targets) + 1


def test_the_default_menu_keeps_foodsegs_mask_values(bundled, foodseg):
    ids = {target.key: target.id for target in bundled.targets}
    assert {number: ids[food_key(name)] for number, name in open_dataset(foodseg).classes.items()} == {
        n: n for n in range(1, 104)
    }
    assert (bundled.unknown.id, len(ids), min(sorted(ids.values())[103:])) == (104, len(default_menu()), 105)
    assert bundled.with_foods("sushi").targets == bundled.targets


@pytest.mark.weights
def test_a_dish_is_reported_as_the_dish_with_its_next_best_names(bundled, dishes):
    for dish in ("fried rice", "hamburger", "pizza"):
        outline = bundled.predict(dishes[dish][0])
        (food,) = (food for food in outline.foods if food.name == dish)
        assert set(np.unique(outline.mask)) - {0} == {food.id for food in outline.foods}
        names, chances = zip(*food.alternatives, strict=True)
        assert len(names) == 5 and dish not in names
        assert list(chances) == sorted(chances, reverse=True)


@pytest.mark.weights
def test_a_local_name_is_found_by_its_description_and_other_food_is_unknown(run, dishes):
    save_table("menu", [["Name", "Description"], ["Ìrẹsì", "fried rice"], ["Ọbẹ̀", "okra soup"]], "xlsx")
    for dish in ("fried rice", "pizza"):
        shutil.copyfile(dishes[dish][0], f"{dish}.jpg")
    rice, pizza = (
        photo["foods"] for photo in run("vision predict --foods menu.xlsx --only --json").json["photos"].values()
    )
    assert rice[0]["name"] == "Ìrẹsì"
    assert [(food["name"], food["id"]) for food in pizza] == [("unknown food", 104)]


@pytest.mark.parametrize("form", TABLE_FORMS)
def test_every_form_of_a_menu_gives_the_same_foods(form):
    rows = [
        ["food", "description"],
        ["Crème brûlée", ""],
        ["Rice, fried", "rice; with egg"],
        ["crème  brûlée", "custard"],
    ]
    entries = read_menu(table=save_table("menu", rows, form))
    assert [(entry.name, entry.description) for entry in entries] == [
        ("Crème brûlée", "custard"),
        ("Rice, fried", "rice; with egg"),
    ]


@pytest.mark.parametrize(
    "text", ["Rice, fried\nsoup\n", "Our menu\n\nDish\r\nRice, fried\r\nsoup", 'food\n"Rice, fried"\nsoup']
)
def test_a_plain_list_is_a_menu(text):
    Path("menu.txt").write_bytes(text.encode())
    assert [entry.name for entry in read_menu(table="menu.txt")] == ["Rice, fried", "soup"]


@pytest.mark.parametrize(
    ("menu", "message"),
    [
        ("", "menu.csv is empty"),
        ("food\n", "no rows"),
        ("food\n" + "x" * 10_000, "line 2: 'xxxxxxxxxxxxxxxxxxxxxxxxxxxxxx…' has 10,000 characters"),
        ("food,description\nfufu,dough\nFufu,soup", "disagree on its description"),
        ("food,description\n,soup", "line 2: '' is not the name of a food"),
        ("price,day\n1,2", "no column 'food'"),
        ("\n".join(f"food {number}" for number in range(20_001)), "limit of 20,000"),
    ],
    ids=range(7),
)
def test_a_bad_menu_gets_a_clear_answer(run, menu, message):
    Path("menu.csv").write_text(menu)
    assert message in run("vision predict", PLATE, "--foods menu.csv", status=1).err


@pytest.mark.weights
def test_wrong_calls_and_repeats(run):
    assert "--only needs a menu" in run("vision predict", PLATE, "--only", status=2).err
    assert "10,000 characters" in run("vision predict", PLATE, "--food", "x" * 10_000, status=2).err
    assert (
        "Train it again"
        in run("vision predict", PLATE, "--food soup --model", FIXTURES / "format-1/grouped-model", status=2).err
    )
    assert "taken once: Sushi" in run("vision predict", PLATE, "--food sushi --food Sushi").err
    assert "only with --extend" in run("vision train --model", BUNDLED, status=2).err
    assert "no preset" in run("vision train --extend --epochs 3", status=2).err


@pytest.mark.weights
def test_evaluation_asks_only_for_the_labelled_foods(dishes, run):
    for dish, name in (("hamburger", "Hamburger"), ("steak", "steak"), ("pizza", "flatbread with cheese")):
        Path("data", name).mkdir(parents=True)
        shutil.copyfile(dishes[dish][0], f"data/{name}/1.jpg")
    unnamed = run("vision evaluate data --json")
    assert "not scored: flatbread with cheese" in unnamed.err
    assert unnamed.json["match_rate"] == 2 / 3
    scores = run("vision evaluate data --out named --json --food", Path("flatbread with cheese")).json
    assert set(scores["targets"]) == {"Hamburger", "steak", "flatbread with cheese"}
    rows = [(row["present"] == "TRUE", row["reported"] == "TRUE") for row in read_csv("named/predictions.csv")]
    hits = rows.count((True, True))
    assert scores["match_rate"] == hits / 3 == 1
    assert scores["intrusion_rate"] == pytest.approx(1 - hits / (hits + rows.count((False, True))))


@pytest.mark.weights
def test_a_few_photos_teach_new_foods_and_leave_the_rest(run, dishes, bundled, foodseg_slice):
    for name, dish in (("class_01", "fried rice"), ("class_02", "pizza")):
        Path("few", name).mkdir(parents=True)
        for photo in dishes[dish][:5]:
            shutil.copyfile(photo, Path("few", name, photo.name))
    taught = run("vision train few --extend --out model --json").json["taught"]
    model = vision.VisionModel.load("model")
    assert model.targets[:-2] == bundled.targets
    assert [row["class_id"] for row in taught] == [target.id for target in model.targets[-2:]]
    reported = [{food.name for food in model.predict(dishes[dish][-1]).foods} for dish in ("fried rice", "pizza")]
    assert [names & {"class_01", "class_02"} for names in reported] == [{"class_01"}, {"class_02"}]
    clear_photos = 0
    for photo in sorted((foodseg_slice / "Images/img_dir/test").iterdir()):
        before, after = bundled.predict(photo), model.predict(photo)
        known = {target.name: before.probabilities[target.name] for target in bundled.targets}
        assert {name: after.probabilities[name] for name in known} == pytest.approx(known, abs=0.01)
        if min(abs(probability - bundled.threshold) for probability in known.values()) > 0.01:  # no food is on the line
            assert [(food.name, food.id) for food in after.foods] == [(food.name, food.id) for food in before.foods]
            clear_photos += 1
    assert clear_photos >= 5
    with pytest.raises(InputError, match="no test photo that the model was not trained on"):
        vision.evaluate("few", model)
    run("vision train few --extend --model model --out again")
    assert vision.VisionModel.load("again").targets == model.targets


@pytest.mark.weights
def test_only_names_that_find_their_class_are_used(bundled):
    """Each class's photos show the second of its pair."""
    pairs = [("carrot", "carrot"), ("toasted bread", "toast"), ("class_07", "tomato"), ("steak", "lemon")]
    encoder, shown = bundled.settings.naming.encoder, torch.arange(40) % 4
    names, looks = (
        torch.from_numpy(prompt_vectors([prompt(MenuEntry(name).text) for name in foods], encoder, Runtime()))
        for foods in zip(*pairs, strict=True)
    )
    noise = 0.01 * torch.randn(40, 3, 768, generator=torch.Generator().manual_seed(0))
    meanings = 0.5 * looks[shown, None] + noise
    regions = type("Stored", (), {"__getitem__": lambda _, at: SimpleNamespace(meanings=meanings[at])})()
    rivals = torch.from_numpy(bundled.arrays["menu.vectors"]).float()
    classes = [Target(name, 1, (name,)) for name, _ in pairs]
    useful = default._useful_names(names, rivals, classes, regions, torch.eye(4)[shown], torch.arange(40))
    assert useful.tolist() == [True, True, False, False]


@pytest.mark.weights
def test_a_lone_weights_file_is_the_first_encoders(bundled):
    runtime = Runtime(weights=fetch("dinov2", None).path)
    assert [encoder.weights(runtime).sha256 for encoder in bundled.encoders] == [
        SOURCES[net].sha256 for net in ("dinov2", "siglip2")
    ]
