"""The columns of `nutrients.csv`, which has each day's nutrients, and of `nutrient_gaps.csv`."""

import datetime
import math
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from dietsense.diary.meals.intake import Period
from dietsense.diary.outputs.columns import AMOUNTS, DATE, GAPS, PARTICIPANT, Column, DiaryTable, tabulate
from dietsense.diary.outputs.rows import DayRow
from dietsense.nutrition.composition.table import Composition, Nutrient


@dataclass(slots=True)
class NutrientRow:
    """One day. `sums` has a value for each nutrient of the composition table, and NaN if no food has that one."""

    participant: str
    date: datetime.date
    period: Period
    sums: list[float]


@dataclass(slots=True)
class GapRow:
    """One nutrient on one day. Of the day's `foods`, `foods_unknown` are missing from its sum."""

    participant: str
    date: datetime.date
    nutrient: Nutrient
    foods: int
    foods_unknown: int


GAP_COLUMNS: list[Column[GapRow]] = [
    PARTICIPANT,
    DATE,
    Column("nutrient", "text", "A column of nutrients.csv", lambda row: row.nutrient.column),
    Column(
        "foods_unknown",
        "count",
        "The day's foods that lack this nutrient or an amount, and so are not in its sum",
        lambda row: row.foods_unknown,
    ),
    Column("foods_known", "count", "The day's foods that are in its sum", lambda row: row.foods - row.foods_unknown),
]


def nutrient_tables(days: Iterable[DayRow], composition: Composition) -> dict[str, DiaryTable]:
    """Return both tables by file name, with the sums of the `days` for each nutrient of `composition`.

    `nutrient_gaps.csv` lists the sums that lack more foods than the day's energy does.
    """
    nutrient_rows, gap_rows = [], []
    for row in days:
        sums, foods_unknown = row.period.nutrients(composition)
        nutrient_rows.append(
            NutrientRow(participant=row.participant, date=row.date, period=row.period, sums=sums.round(3).tolist())
        )
        foods = sum(len(intake.servings) for intake in row.day.meals)
        foods_without_energy = foods_unknown[0]
        gap_rows += [
            GapRow(
                participant=row.participant,
                date=row.date,
                nutrient=composition.nutrients[index],
                foods=foods,
                foods_unknown=int(foods_unknown[index]),
            )
            for index in np.flatnonzero(foods_unknown > foods_without_energy)
        ]
    nutrients = [_nutrient_column(index, nutrient) for index, nutrient in enumerate(composition.nutrients)]
    return {
        "nutrients.csv": tabulate([PARTICIPANT, DATE, *GAPS, *nutrients], nutrient_rows),
        "nutrient_gaps.csv": tabulate(GAP_COLUMNS, gap_rows),
    }


def _nutrient_column(index: int, nutrient: Nutrient) -> Column[NutrientRow]:
    """Energy and the macronutrients are described as in the other tables, and the rest as the composition has them."""

    def cell(row: NutrientRow) -> float | None:
        return None if math.isnan(row.sums[index]) else row.sums[index]

    for column in AMOUNTS:
        if column.name == nutrient.column:
            return replace(column, value=cell)
    return Column(nutrient.column, nutrient.unit, f"{nutrient.name} eaten; empty if unknown", cell)
