"""Calibrated portions: python -m benchmarks.portions DATA [folds] [few] [setups] [--crop FOLDER]

DATA holds weighed-dishes, weighed-overhead, weighed-ingredients and phone-meals.
With --crop, every photo is first cut to one square size, and kept in FOLDER.
"""

import argparse
import shutil
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from benchmarks.measuring import seconds
from benchmarks.weighed import WRONG, analyses, ingredients, portions_of, read_dishes, relative_error, write_dishes
from dietsense import nutrition
from dietsense.foods.keys import food_key
from dietsense.nutrition.composition.database import FoodDatabase
from dietsense.nutrition.portions.portion import summed

SETS = ("weighed-dishes", "weighed-overhead", "phone-meals")
TARGETS = ("grams", "kcal")


def folds(data, dishes, scratch):
    """What `nutrition calibrate` reports, without the two wrong rows."""
    took, (_, results) = seconds(lambda: nutrition.calibrate(data / SETS[0]))
    rows = [row for row in results.tables["predictions.csv"].records() if not row["file"].endswith(WRONG)]
    for target in TARGETS:
        truth, value, low, high = (
            np.array([row[name] for row in rows if row["target"] == target])
            for name in ("truth", "prediction", "low", "high")
        )
        inside = ((low <= truth) & (truth <= high)).mean()
        print(f"five folds by day, {target}: error {relative_error(value, truth):.3f}, in the interval {inside:.3f}")
    print(f"calibrating on {results.metrics['dishes']} encoded dishes took {took:.0f} s")


def total_of(analysis, target, database):
    if analysis.estimate:
        return analysis.estimate.totals[target]
    return getattr(summed(portions_of(analysis, database)), target)


def share_falling_back(photo_analyses):
    return np.mean([analysis.estimate is None for analysis in photo_analyses])


def errors(dishes, photo_analyses):
    """Of what a user gets: a photo that falls back counts with its usual portions, and one with no food is left out."""
    database = FoodDatabase.open()
    by_target = []
    for target in TARGETS:
        totals = (total_of(analysis, target, database) for analysis in photo_analyses)
        pairs = zip(totals, dishes, strict=True)
        known = [(total.value, dish.amounts[target]) for total, dish in pairs if total and dish.path.name not in WRONG]
        by_target.append(relative_error(*zip(*known, strict=True)))
    return [*by_target, share_falling_back(photo_analyses)]


def few(data, dishes, scratch):
    """Five draws of 50 dishes from half of the days, each scored on the days that it has no dish of."""
    for name in SETS[:2]:
        all_dishes = dishes(name)
        scores = []
        for seed in range(5):
            random = np.random.default_rng(seed)
            days = list(random.permutation(sorted({dish.group for dish in all_dishes})))
            by_day = sorted(all_dishes, key=lambda dish: days.index(dish.group))
            pool = by_day[: max(50, len(all_dishes) // 2)]
            drawn = [pool[index] for index in random.permutation(len(pool))[:50]]
            folder = write_dishes(drawn, scratch / f"{name}-{seed}")
            took, (model, _) = seconds(lambda: nutrition.calibrate(folder, seed=seed))  # noqa: B023
            drawn_days = {dish.group for dish in drawn}
            rest = [dish for dish in all_dishes if dish.group not in drawn_days]
            scores.append([*errors(rest, analyses(rest, model)), took])
        print("50 of {}: grams {:.3f}, kcal {:.3f}, usual {:.3f}, {:.0f} s".format(name, *np.mean(scores, axis=0)))


def setups(data, dishes, scratch):
    """Calibrate on four fifths of the days. Which photos fall back to usual portions, and how good are the rest?"""
    all_dishes = dishes(SETS[0])
    days = set(np.random.default_rng(0).permutation(sorted({dish.group for dish in all_dishes}))[::5])
    model, _ = nutrition.calibrate(
        write_dishes([dish for dish in all_dishes if dish.group not in days], scratch / "days")
    )
    unseen = [dish for dish in all_dishes if dish.group in days]
    photo_analyses = analyses(unseen, model)
    print(
        "{} dishes of unseen days: grams {:.3f}, kcal {:.3f}, usual {:.3f}".format(
            len(unseen), *errors(unseen, photo_analyses)
        )
    )
    for name in SETS[1:]:
        together = share_falling_back(analyses(dishes(name), model))
        alone = share_falling_back(analyses(dishes(name), model, alone=True))
        print(f"{name}: usual {together:.3f}, and {alone:.3f} of photos judged alone")
    single_foods(unseen, photo_analyses, data / "weighed-ingredients/side.csv")


def single_foods(dishes, photo_analyses, table):
    """The foods that are named as an ingredient is, against its own weight."""
    truth = ingredients(table)
    database = FoodDatabase.open()
    pairs = []
    for dish, analysis in zip(dishes, photo_analyses, strict=True):
        weights = {food_key(name).removesuffix("s"): grams for name, grams in truth.get(dish.path.name, [])}
        for food, portion in zip(analysis.foods, portions_of(analysis, database), strict=True):
            grams = weights.get(food.key.removesuffix("s"))
            if portion.grams and grams:
                pairs.append((*portion.alone().grams, grams))
    value, low, high, grams = np.transpose(pairs)
    inside = ((low <= grams) & (grams <= high)).mean()
    print(f"{len(pairs)} single foods: grams {relative_error(value, grams):.3f}, in the interval {inside:.3f}")


def cropped(data, folder):
    shutil.copytree(
        data / "weighed-ingredients", folder / "weighed-ingredients", copy_function=shutil.copyfile, dirs_exist_ok=True
    )
    for name in SETS:
        (folder / name / "photos").mkdir(parents=True, exist_ok=True)
        shutil.copyfile(data / name / "weights.csv", folder / name / "weights.csv")
        for photo in (data / name / "photos").iterdir():
            square = ImageOps.fit(Image.open(photo), (288, 288), Image.Resampling.LANCZOS)
            square.save(folder / name / "photos" / photo.name, quality=92)
    return folder


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", default=["folds", "few", "setups"])
    parser.add_argument("--crop", type=Path)
    arguments = parser.parse_args()
    root = cropped(arguments.data, arguments.crop) if arguments.crop else arguments.data
    read = cache(lambda name: read_dishes(root / name))
    with tempfile.TemporaryDirectory() as temporary:
        for part in arguments.parts:
            {"folds": folds, "few": few, "setups": setups}[part](root, read, Path(temporary))
