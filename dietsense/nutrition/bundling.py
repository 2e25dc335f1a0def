"""Rebuild the bundled FNDDS: python -m dietsense.nutrition.bundling FOLDER

FOLDER holds the "FNDDS At A Glance" workbooks of the US Department of Agriculture.
"""

import csv
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np

from dietsense.errors import InputError
from dietsense.foods.catalogue import FNDDS_NAMES
from dietsense.nutrition.composition.national.reader import load_composition
from dietsense.nutrition.composition.table import BUNDLED, Composition, FoodRow
from dietsense.tables.headers import Expected
from dietsense.tables.reading import read_table

_CODE, _NAME, _USUAL = "Food code", "Main food description", "Quantity not specified"


def build_fndds(folder: Path) -> Composition:
    """Every food of the database, also one without nutrient values, with its portions."""
    nutrients = load_composition(workbook := _workbook(folder, "Nutrient Values"))
    measures: defaultdict[str, dict[str, float]] = defaultdict(dict)
    for row in _rows(folder, "Portions and Weights"):
        if grams := float(row["Portion weight; (g)"]):
            measures[row[_CODE]][row["Portion description"]] = grams
    foods = []
    for row in _rows(folder, "Foods and Beverages"):
        others = tuple(filter(None, map(str.strip, row["Additional food description"].split(";"))))
        own = measures[row[_CODE]]
        foods.append(FoodRow(row[_CODE], row[_NAME], others, own.pop(_USUAL, None), tuple(own.items())))
    unknown = np.full(len(nutrients.nutrients), np.nan)
    values = [unknown if (at := nutrients.row(food.code)) is None else nutrients.values[at] for food in foods]
    return Composition(f"FNDDS {workbook.name.split()[0]}", nutrients.nutrients, foods, np.array(values), [], True)


def _workbook(folder: Path, part: str) -> Path:
    found = list(folder.glob(f"[0-9]*FNDDS*{part}.xlsx"))
    if len(found) != 1:
        raise InputError(f"{folder} needs one workbook called like '2021-2023 FNDDS At A Glance - {part}.xlsx'.")
    return found[0]


def _rows(folder: Path, part: str) -> list[dict[str, str]]:
    return [row.cells for row in read_table(_workbook(folder, part), Expected((_CODE, _NAME))).rows]


def main(folder: str) -> None:
    table = build_fndds(Path(folder))
    table.write(BUNDLED)
    with FNDDS_NAMES.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([("code", "name"), *zip(table.codes, table.names, strict=True)])


if __name__ == "__main__":
    main(*sys.argv[1:])
