"""One sheet of a national table, as foods and their values per 100 g."""

import re
from dataclasses import dataclass, field

import numpy as np

from dietsense.errors import InputError
from dietsense.nutrition.composition.national.energy import KJ_PER_KCAL, calculated_kcal, energy_unit
from dietsense.nutrition.composition.national.headings import Heading, is_for_other_amount, says_per_100_g
from dietsense.nutrition.composition.national.layout import SheetLayout
from dietsense.nutrition.composition.national.values import amount, decimal_marks, without_thousands, without_unit
from dietsense.nutrition.composition.table import MACRO_NUTRIENTS, MACROS, FoodRow, Nutrient
from dietsense.storage.files import listing
from dietsense.tables.cells import check_thousands, is_missing
from dietsense.tables.headers import Lines

#: The most that 100 g can hold. Sugar counted as monosaccharides passes 100 g.
_MOST_PER_100_G = {"kcal": 950, "kJ": 4000, "g": 115}


@dataclass
class SheetContents:
    """What was read from the sheet that `source` names. `lines` has the line number of each of the `foods`.

    `values` has a value for each food by nutrient, and `grams` the same by a heading's role. `taken` says under which
    headings the names, the codes and the `MACROS` stood.
    """

    source: str
    foods: list[FoodRow]
    lines: list[int]
    values: dict[Nutrient, np.ndarray] = field(default_factory=dict)
    grams: dict[str, np.ndarray] = field(default_factory=dict)
    taken: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True, eq=False)
class _Column:
    """A nutrient's heading, and its (foods,) values in the heading's unit."""

    heading: Heading
    values: np.ndarray

    @property
    def is_empty(self) -> bool:
        return bool(np.isnan(self.values).all())


def read_contents(layout: SheetLayout, source: str) -> SheetContents:
    """Return the foods and values of the sheet with this `layout`. `source` names its file and itself in messages."""
    nutrient_indices = [index for index, heading in enumerate(layout.headings) if heading.is_nutrient]
    body, unnamed = _food_lines(layout, nutrient_indices)
    contents = SheetContents(
        source=source, foods=[_food(layout, cells) for _, cells in body], lines=[line for line, _ in body]
    )
    if unnamed:
        contents.notes.append(f"{source}: left out for want of a name: line {listing(unnamed)}.")
    for role, index in (("names", layout.name), ("codes", layout.code)):
        if index is not None:
            contents.taken[role] = f"'{layout.headings[index].text}'"
    _check_per_100_g(layout, body, contents)

    columns = _read_columns(layout.headings, nutrient_indices, body, contents)
    best_first = sorted(
        columns, key=lambda column: (column.is_empty, column.heading.rank, column.heading.unit != "kcal")
    )
    macro_columns = _take_macronutrients(best_first, contents)
    _take_energy([column for column in best_first if column.heading.role == "energy"], contents)
    _take_other_nutrients([column for column in columns if column not in macro_columns], contents)
    return contents


def unused_name(name: str, used: set[str]) -> str:
    """Return `name`, or the first of `name_2`, `name_3` and so on that is not among the `used`."""
    candidate = name
    suffix = 1
    while candidate in used:
        suffix += 1
        candidate = f"{name}_{suffix}"
    return candidate


def _food_lines(layout: SheetLayout, nutrient_indices: list[int]) -> tuple[Lines, list[int]]:
    """The lines of foods, and the numbers of lines with values but no name. Groups and footnotes have no values."""
    body = []
    unnamed = []
    for line, cells in layout.body:
        has_values = any(cells[index] and amount(cells[index]) is not None for index in nutrient_indices)
        has_code = layout.code is not None and cells[layout.code]
        if layout.name is not None and cells[layout.name] and (has_values or has_code):
            body.append((line, cells))
        elif has_values:
            unnamed.append(line)
    return body, unnamed


def _food(layout: SheetLayout, cells: list[str]) -> FoodRow:
    name = cells[layout.name or 0]
    code = "" if layout.code is None else cells[layout.code]
    other_names = tuple(cells[index] for index in layout.other_names if not is_missing(cells[index]))
    return FoodRow(code=code or name, name=name, other_names=other_names)


def _check_per_100_g(layout: SheetLayout, body: Lines, contents: SheetContents) -> None:
    """Refuse values that may be per serving, unless the table says that they are per 100 g."""
    main_headings = [heading.text for heading in layout.headings if heading.role]
    is_stated = any(says_per_100_g(text) for text in layout.titles + main_headings)
    fix = "Give the values per 100 g, and say so in the headings, as in 'Energy (kcal/100 g)'."
    for title in layout.titles:
        if not is_stated and is_for_other_amount(title):
            raise InputError(f"{contents.source} is headed '{title[:80]}'. {fix}")
    for index, heading in enumerate(layout.headings):
        if not heading.is_serving:
            continue
        servings = [(line, cells[index]) for line, cells in body if re.search(r"\d", cells[index])]
        for line, serving in servings:
            if not is_stated and not re.search(r"(?<![\d.,])100(?!\d)", serving):
                raise InputError(
                    f"{contents.source}, line {line}: the values may be for a serving of '{serving}'. {fix}"
                )
        if liquids := sum(bool(re.search(r"100 ?ml", serving, re.I)) for _, serving in servings):
            contents.notes.append(f"{contents.source}: for {liquids:,} foods, 100 ml is taken as 100 g.")


def _read_columns(
    headings: list[Heading], nutrient_indices: list[int], body: Lines, contents: SheetContents
) -> list[_Column]:
    """Each nutrient's values. A cell that is no amount, or an impossible one, is unknown and is named in a note."""
    cells_by_index = {
        index: without_unit([cells[index] for _, cells in body], headings[index]) for index in nutrient_indices
    }
    marks = decimal_marks(set().union(*cells_by_index.values()))
    columns = []
    unread = []
    for index, cells in cells_by_index.items():
        heading = headings[index]
        if len(marks) != 1:
            check_thousands(
                (cell, f"{contents.source}, line {line}") for cell, line in zip(cells, contents.lines, strict=True)
            )
        amounts = {cell: amount(without_thousands(cell, marks)) for cell in set(cells)}
        # Text that is no amount becomes -1, to be caught with the impossible amounts.
        values = np.array([-1 if amounts[cell] is None else amounts[cell] for cell in cells], dtype=float)
        default_unit = "kJ" if heading.role == "energy" else "g"
        most = _MOST_PER_100_G.get(heading.unit or default_unit, np.inf)
        wrong = np.flatnonzero((values < 0) | (values > most))
        if heading.role in ("energy", *MACROS) and len(wrong) > max(1, len(cells) / 10):
            raise InputError(
                f"{contents.source}, line {contents.lines[wrong[0]]}: '{cells[wrong[0]]}' is no amount of "
                f"'{heading.text}' in 100 g, and nor are {len(wrong) - 1:,} more. Check the column and its unit."
            )
        unread += [f"'{cells[row]}' (line {contents.lines[row]}, {heading.text})" for row in wrong]
        values[wrong] = np.nan
        columns.append(_Column(heading=heading, values=values))
    if unread:
        contents.notes.append(f"{contents.source}: taken as unknown, being no amount in 100 g: {listing(unread, 3)}.")
    return columns


def _take_macronutrients(best_first: list[_Column], contents: SheetContents) -> list[_Column]:
    """Keep the grams of the best column for each role but energy. Return the columns taken for `MACROS`."""
    macro_columns = []
    for column in best_first:
        role = column.heading.role
        if not role or role == "energy" or role in contents.grams:
            continue
        contents.grams[role] = column.values / 1000 if column.heading.unit == "mg" else column.values
        if role in MACROS:
            contents.values[MACRO_NUTRIENTS[MACROS.index(role)]] = contents.grams[role]
            contents.taken[role] = f"'{column.heading.text}'"
            macro_columns.append(column)
    return macro_columns


def _take_energy(best_first: list[_Column], contents: SheetContents) -> None:
    """Keep the best column of energy, in kcal. The others fill its gaps."""
    calculated = calculated_kcal(contents.grams, len(contents.foods))
    kcal = np.full(len(contents.foods), np.nan)
    for column in best_first:
        gaps = np.isnan(kcal) & ~np.isnan(column.values)
        if not gaps.any():
            continue
        origin = f"'{column.heading.text}'"
        if energy_unit(column.heading, column.values, calculated, contents.source) == "kJ":
            kcal[gaps] = column.values[gaps] / KJ_PER_KCAL
            origin += f" ÷ {KJ_PER_KCAL}"
        else:
            kcal[gaps] = column.values[gaps]
        if "kcal" in contents.taken:
            contents.taken["kcal"] += f", or for {gaps.sum():,} without it {origin}"
        else:
            contents.taken["kcal"] = origin
        contents.values[MACRO_NUTRIENTS[0]] = kcal


def _take_other_nutrients(columns: list[_Column], contents: SheetContents) -> None:
    """Keep each column that has a value and is not energy, under a name that no other has."""
    used_names = set(MACROS)
    for column in columns:
        heading = column.heading
        if heading.role == "energy" or column.is_empty:
            continue
        name = unused_name(heading.column, used_names)
        used_names.add(name)
        contents.values[Nutrient(column=name, name=heading.name, unit=heading.unit or "g")] = column.values
