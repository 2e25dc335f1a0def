"""What forty corrected dishes teach: python -m benchmarks.teaching DATA [OPTION]...

DATA holds weighed-dishes and weighed-ingredients, and for --others foodseg103-subset and no-food.
Every second day gives the dishes that are taught, and the method was settled on those days alone.
The days between them give the scores.
"""

import argparse
import csv
import shutil
import tempfile
from dataclasses import replace
from datetime import date, timedelta
from pathlib import Path

import numpy as np

from benchmarks.measuring import seconds
from benchmarks.naming import foods_in, overall
from benchmarks.weighed import WRONG, ingredients
from dietsense import vision
from dietsense.diary import build_diary
from dietsense.foods.catalogue import UNKNOWN, as_on_menu, default_menu
from dietsense.foods.keys import food_key
from dietsense.review import ReviewServer, edits, export_labels
from dietsense.runtime import DEFAULT_RUNTIME
from dietsense.storage.batch import hash_files
from dietsense.vision.data.datasets import Dataset
from dietsense.vision.encoders.encoding import encode_photos, stores_of
from dietsense.vision.methods.regions import read_scene
from dietsense.vision.photos import load_photo, open_image
from dietsense.vision.prediction import MASK_SIDE
from dietsense.vision.scoring.evaluating import aimed_at

DISHES = 40
NAMINGS = ("menu", "visible", "all")
#: An ingredient counts as visible from so many grams, unless it is one of these.
LEAST_GRAMS = 5
UNSEEN = {"olive oil", "vegetable oil", "salt", "sugar", "vinegar", "lemon juice", "white wine", "wine", "flour"}
#: The menu's names for ingredients of Nutrition5k, where they differ by more than a plural. They are model-labelled.
ON_MENU = {
    "beef": "steak", "beets": "beetroot", "bell peppers": "pepper", "berries": "blueberry", "brownies": "brownie",
    "caesar dressing": "sauce", "celery": "celery stick", "cereal": "breakfast cereal", "chard": "spinach",
    "cheese": "cheese butter", "cheese pizza": "pizza", "cherry tomatoes": "tomato", "chicken": "chicken duck",
    "chicken apple sausage": "sausage", "chicken breast": "chicken duck", "chicken thighs": "chicken duck",
    "cilantro": "cilantro mint", "corn on the cob": "corn", "country rice": "rice", "garden salad": "salad",
    "greek yogurt": "yogurt", "green beans": "French beans", "green onions": "spring onion",
    "ground turkey": "turkey", "mandarin oranges": "orange",
    "mixed greens": "salad", "mushroom": "white button mushroom", "mustard greens": "kale", "nuts": "mixed nuts",
    "parmesan cheese": "cheese butter", "pepperoni pizza": "pizza", "roasted potatoes": "potato",
    "spinach (cooked)": "spinach", "spinach (raw)": "spinach", "squash": "zucchini", "tatsoi": "bok choy",
    "turkey bacon": "bacon", "vinaigrette": "sauce", "wheat berry": "bulgur", "white rice": "rice",
}  # fmt: skip


def on_menu(name):
    """The menu's name for an ingredient, or None."""
    spellings = (ON_MENU.get(name, name), name.removesuffix("s"), name.removesuffix("es"), f"{name[:-3]}y")
    return next((default_menu()[key].name for key in map(food_key, spellings) if key in default_menu()), None)


def true_foods(data, naming):
    """Each photo's foods: `all` its ingredients, the `visible` ones, or those under the names of the `menu`."""
    foods_by_photo = {}
    for file, rows in ingredients(data / "weighed-ingredients/side.csv").items():
        names = {name for name, grams in rows if naming == "all" or (grams >= LEAST_GRAMS and name not in UNSEEN)}
        if naming == "menu":
            names = set(filter(None, map(on_menu, names)))
        else:
            names = set(map(as_on_menu, names - {"deprecated"}))  # as the review page takes a typed name
        if names and file not in WRONG:
            foods_by_photo[data / "weighed-dishes/photos" / file] = sorted(names)
    return foods_by_photo


def split_days(data):
    """The days to teach from and the days to score on, each a list of photos."""
    days = {}
    with (data / "weighed-dishes/weights.csv").open(encoding="utf-8") as file:
        for row in csv.DictReader(file):
            days.setdefault(row["group"], []).append(data / "weighed-dishes/photos" / row["file"])
    ordered = [days[day] for day in sorted(days)]
    return ordered[::2], ordered[1::2]


def pick_dishes(days, truth, seed, whole_days=False):
    """Forty photos with their foods: from any of the days, or day after day until there are enough."""
    random = np.random.default_rng(seed)
    photos = [photo for day in random.permutation(len(days)) for photo in days[day] if photo in truth]
    order = range(len(photos)) if whole_days else random.permutation(len(photos))
    return {photos[number]: truth[photos[number]] for number in order[:DISHES]}


def corrected(dishes, folder):
    """Make these photos a diary, correct each meal as the review page would, and give the exported photos' folder."""
    (folder / "study").mkdir()
    for number, photo in enumerate(dishes):
        shutil.copyfile(photo, folder / f"study/IMG_{date(2026, 1, 1) + timedelta(days=number):%Y%m%d}_120000.jpg")
    with ReviewServer(build_diary(folder / "study").save(folder / "diary"), reviewer="script") as server:
        for entry, foods in zip(server.session.overview()["queue"]["study"], dishes.values(), strict=True):
            meal = server.session.meal("study", entry.id)
            names = [food["name"] for food in meal["foods"]]
            steps = [edits.Remove(place) for place in reversed(range(len(names))) if names[place] not in foods]
            steps += [edits.Add(name, photo=meal["photos"][0]["file"]) for name in foods if name not in names]
            for step in (*steps, edits.Accept()):
                meal = server.session.apply(edits.Request("study", step, meal["id"], meal["revision"]))["meal"]
    return export_labels(folder / "diary").folder / "photos"


def read_scenes(model, paths):
    """Each photo with its regions, which teaching does not change."""
    files = hash_files({str(path): path for path in paths}, open_image, DEFAULT_RUNTIME)
    scenes = {}
    for name, key in encode_photos(files, model.encoders, DEFAULT_RUNTIME).keys.items():
        encoded = [store.get(key) for store in stores_of(model.encoders, DEFAULT_RUNTIME)]
        scene = read_scene(encoded, model.settings, DEFAULT_RUNTIME)
        scenes[Path(name)] = load_photo(Path(name)), replace(scene, encoded=())
    return scenes


def rates(model, scenes, truth, asked):
    """The match and intrusion rates.

    The model is `asked` as by `vision evaluate`, as by that with all the true `names` in --foods, or as by `predict`.
    """
    photos = [path for path in scenes if path in truth]
    names = sorted({food for path in photos for food in truth[path]})
    if asked == "names":
        model = model.with_foods(names)
    if asked != "predict":
        model, _ = aimed_at(model, Dataset("", dict(enumerate(names, start=1)), {}))
    matched_count = true_count = reported_count = 0
    for path in photos:
        photo, scene = scenes[path]
        foods = model.outline(model.method.interpret(scene, model.grouping), photo, longest=MASK_SIDE).foods
        reported = {food.key for food in foods} - {food_key(UNKNOWN)}
        true = set(map(food_key, truth[path]))
        matched_count += len(reported & true)
        true_count += len(true)
        reported_count += len(reported)
    return np.array([np.divide(matched_count, true_count), 1 - np.divide(matched_count, reported_count)])


def other_photos(model, data):
    """What teaching costs on photos of another kind."""
    print(f"  FoodSeg103 afterwards: {overall(vision.evaluate(data / 'foodseg103-subset', model))}")
    foods_by_photo = foods_in(model, data / "no-food")
    print(
        f"  photos without food that get one: {sum(map(bool, foods_by_photo.values()))} of {len(foods_by_photo)}",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("data", type=Path)
    parser.add_argument("--draws", type=int, default=4, help="Every second one takes whole days.")
    parser.add_argument("--naming", action="append", choices=NAMINGS)
    parser.add_argument("--asked", default="evaluate", choices=("evaluate", "names", "predict"))
    parser.add_argument("--others", action="store_true", help="Also score the first draw on other photos.")
    options = parser.parse_args()
    base = vision.VisionModel.load()
    teaching, scoring = split_days(options.data)
    scenes = read_scenes(base, [photo for day in scoring for photo in day])
    for naming in options.naming or NAMINGS:
        truth = true_foods(options.data, naming)
        before = rates(base, scenes, truth, options.asked)
        print(f"{naming}, {len(truth.keys() & scenes)} dishes: match {before[0]:.3f}, intrusion {before[1]:.3f}")
        for seed in range(options.draws):
            with tempfile.TemporaryDirectory() as scratch:
                folder = corrected(pick_dishes(teaching, truth, seed, whole_days=seed % 2), Path(scratch))
                taken, (model, _) = seconds(lambda folder=folder: vision.train(folder, extend=base))
            match, intrusion = rates(model, scenes, truth, options.asked) - before
            drawn = "whole days" if seed % 2 else "any day"
            print(f"  {seed}, {drawn}, {taken:.0f} s: match {match:+.3f}, intrusion {intrusion:+.3f}", flush=True)
            if options.others and not seed:
                other_photos(model, options.data)


if __name__ == "__main__":
    main()
