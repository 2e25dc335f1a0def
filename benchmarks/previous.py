"""Meals that come again: python -m benchmarks.previous DATA

Each day of `home-diary` is scored with all earlier days corrected from the log. The photos of `phone-meals` are one
person's, three a day, corrected from their menus. Each photo is a meal of its own. The folds are every fifth day.
"""

import argparse
import csv
import itertools
import shutil
import tempfile
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from unittest.mock import patch

import numpy as np

from dietsense.diary import DiarySettings, observe
from dietsense.diary.assembly.assembler import Assembler
from dietsense.diary.corrections import VERSION, CodedFood, Corrections, Step
from dietsense.diary.meals.codes import fingerprint
from dietsense.diary.memory import recall
from dietsense.review.changes import MealState

FIRST_DAY = 15
FOLDS = 5
RULES = [
    replace(recall.RULE, least_likeness=least, reach=reach)
    for least, reach in itertools.product((0.775, 0.8, 0.825, 0.85, 0.875), (0.001, 0.02, 0.05))
]


def read(path):
    with path.open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def observed(data, rows, study):
    """The photos of `rows` under their own names, a day apart."""
    (study / "p").mkdir(parents=True)
    lines = ["file,time"]
    for number, row in enumerate(rows):
        shutil.copy(data / "photos" / row["file"], study / "p")
        lines.append(f"p/{row['file']},{datetime(2026, 1, 1, 12) + timedelta(days=number)}")
    (study / "times.csv").write_text("\n".join(lines))
    return observe(study, DiarySettings(times=study / "times.csv", photos=False))


def logged_foods(data, rows, database):
    """Each photo's foods as a reviewer would give them, with the grams that have the logged energy."""
    foods = {row["file"]: [] for row in rows}
    if (data / "foods.csv").exists():
        entries = [(row["file"], row["food"], row["code"], row["kcal"]) for row in read(data / "foods.csv")]
    else:
        entries = [(row["file"], row["menu_items"], "", row["kcal"]) for row in rows]
    stand_in = database.profile("rice").code
    for file, name, code, kcal in entries:
        if database.composition.row(code) is None or not database.profile(name, code).per_gram[0]:
            code = stand_in
        grams = float(kcal or 0) / database.profile(name, code).per_gram[0]
        foods[file].append(CodedFood(name, code=code, table=fingerprint(database.composition, code), grams=grams))
    return foods


def accepting(state, foods):
    """The step that accepts the meal of `state` with these `foods`."""
    plate = state.plate_coding(state.meal.plates[0], foods)
    meal = replace(state.coding(), accepted=True)
    return Step(VERSION, meal.id, datetime.now(UTC), "log", "p", "Accepted", meal.id, plates=[plate], meals=[meal])


def outcomes(intakes, foods):
    """A row for each meal: its energy, the ends of its interval, and whether it is `previous` and has the `foods`."""
    return [
        (
            *(intake.total.kcal or (0, 0, 0)),
            intake.total.source == "previous",
            {food.name for food in intake.foods} == {food.name for food in foods[file]},
        )
        for file, intake in intakes.items()
    ]


def meals_of(assembler, files):
    meals = {Path(intake.meal.first_file).name: intake for intake in assembler.participant("p").all_meals}
    return {file: meals[file] for file in files}


def report(name, table, truth):
    kcal, low, high, is_previous, is_right = table.T
    line = f"  {name}: error {np.abs(kcal - truth).sum() / truth.sum():.3f}, bias {kcal.sum() / truth.sum() - 1:+.0%}"
    if is_previous.any():
        covered = ((low <= truth) & (truth <= high))[is_previous > 0]
        line += f", previous {is_previous.mean():.0%}, right foods {is_right.mean():.0%}, covered {covered.mean():.0%}"
    print(line)


def measure(data, folder, rules):
    rows = read(data / "weights.csv")
    days = np.array([int(row.get("group", number // 3 + 1)) for number, row in enumerate(rows)])
    files = np.array([row["file"] for row in rows])
    is_scored = days >= FIRST_DAY
    truth = np.array([float(row["kcal"]) for row in rows])[is_scored]
    assembler = Assembler(observed(data, rows, folder / data.name))
    foods = logged_foods(data, rows, assembler.database)
    person = assembler.participant("p")
    steps = [accepting(MealState(person, meal), foods[file]) for file, meal in meals_of(assembler, files).items()]
    print(f"{data.name}, {len(truth)} photos")
    report("no memory", np.array(outcomes(meals_of(assembler, files[is_scored]), foods), float), truth)

    found = {rule: [] for rule in rules}
    for rule in rules:
        assembler = Assembler(assembler.observations)  # the last one has kept what another rule gave
        with patch.object(recall, "RULE", rule):
            for day in np.unique(days[is_scored]):
                assembler.correct(Corrections(list(itertools.compress(steps, days < day))))
                found[rule] += outcomes(meals_of(assembler, files[days == day]), foods)
    tables = {rule: np.array(found[rule], float) for rule in rules}
    report("shipped", tables[recall.RULE], truth)
    if len(rules) > 1:
        report("in folds", in_folds(tables, truth, days[is_scored] % FOLDS), truth)


def in_folds(tables, truth, folds):
    """Each fold's outcomes, by the rule and the width of interval that the other folds choose."""
    held_out = np.zeros_like(tables[recall.RULE])
    for fold in range(FOLDS):
        others = folds != fold
        errors = {rule: np.abs(table[:, 0] - truth)[others].sum() for rule, table in tables.items()}
        rule = min(errors, key=errors.get)
        table = tables[rule].copy()
        kcal = table[:, 0]
        error = np.quantile(np.abs(np.log1p(kcal) - np.log1p(truth))[others & (table[:, 3] > 0)], 0.8)
        table[:, 1], table[:, 2] = kcal * np.exp(-error), kcal * np.exp(error)
        held_out[~others] = table[~others]
        print(f"  fold {fold}: {replace(rule, error=round(float(error), 2))}")
    return held_out


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    with tempfile.TemporaryDirectory() as folder:
        measure(data / "home-diary", Path(folder), RULES)
        measure(data / "phone-meals", Path(folder), [recall.RULE])


if __name__ == "__main__":
    main()
