"""One sheet of a national table, as foods and their values per 100 g."""

import re
from dataclasses import dataclass, field

import numpy as np

from dietsense.errors import InputError
from dietsense.nutrition.composition.national.energy import KJ_PER_KCAL, calculated_kcal, energy_unit
from dietsense.nutrition.composition.national.headings import Heading, other_amount, says_per_100_g
from dietsense.nutrition.composition.national.layout import SheetLayout
from dietsense.nutrition.composition.national.values import amount, decimal_marks, without_thousands, without_unit
from dietsense.nutrition.composition.table import MACRO_NUTRIENTS, MACROS, FoodRow, Nutrient
from dietsense.storage.files import listing
from dietsense.tables.cells import check_thousands, is_missing
from dietsense.tables.headers import Lines

#: The most that 100 g can hold. Sugar counted as monosaccharides passes 100 g.
_MOST = {"kcal": 950, "kJ": 4000, "g": 115}


@dataclass
class Contents:
    """`values` has a value for each food by nutrient, `grams` the same by role, and `taken` says where they stood."""

    source: str
    foods: list[FoodRow]
    lines: list[int]
    values: dict[Nutrient, np.ndarray] = field(default_factory=dict)
    grams: dict[str, np.ndarray] = field(default_factory=dict)
    taken: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def read_contents(layout: SheetLayout, source: str) -> Contents:
    """`source` names the file and the sheet in messages."""
    places = [place for place, heading in enumerate(layout.headings) if heading.is_nutrient]
    body, notes = _food_lines(layout, places, source)
    contents = Contents(source, [_food(layout, cells) for _, cells in body], [line for line, _ in body], notes=notes)
    for role, place in (("names", layout.name), ("codes", layout.code)):
        if place is not None:
            contents.taken[role] = f"'{layout.headings[place].text}'"
    _check_amount(layout, body, contents)
    columns = _columns(layout.headings, places, body, contents)
    ranked = sorted(columns, key=lambda own: (np.isnan(own[1]).all(), own[0].rank, own[0].unit != "kcal"))
    macros = set()
    for heading, values in ranked:
        if heading.role and heading.role != "energy" and heading.role not in contents.grams:
            contents.grams[heading.role] = values / 1000 if heading.unit == "mg" else values
            if heading.role in MACROS:
                contents.values[MACRO_NUTRIENTS[MACROS.index(heading.role)]] = contents.grams[heading.role]
                contents.taken[heading.role] = f"'{heading.text}'"
                macros.add(id(values))
    _take_energy([own for own in ranked if own[0].role == "energy"], contents)
    used = set(MACROS)
    for heading, values in columns:
        if id(values) not in macros and heading.role != "energy" and not np.isnan(values).all():
            used.add(column := unused(heading.column, used))
            contents.values[Nutrient(column, heading.name, heading.unit or "g")] = values
    return contents


def unused(name: str, used: set[str]) -> str:
    """The name, or the first of `name_2`, `name_3` and so on that is free."""
    return next(own for n in range(1, len(used) + 2) if (own := f"{name}_{n}" if n > 1 else name) not in used)


def _food_lines(layout: SheetLayout, places: list[int], source: str) -> tuple[Lines, list[str]]:
    """The lines of foods. Those of groups and footnotes have no values."""
    body, unnamed = [], []
    for line, cells in layout.body:
        has_values = any(cells[place] and amount(cells[place]) is not None for place in places)
        has_code = layout.code is not None and cells[layout.code]
        if layout.name is not None and cells[layout.name] and (has_values or has_code):
            body.append((line, cells))
        elif has_values:
            unnamed.append(line)
    return body, [f"{source}: left out for want of a name: line {listing(unnamed)}."] * bool(unnamed)


def _food(layout: SheetLayout, cells: list[str]) -> FoodRow:
    name = cells[layout.name or 0]
    others = [cells[place] for place in layout.other_names if not is_missing(cells[place])]
    return FoodRow(name if layout.code is None else cells[layout.code] or name, name, tuple(others))


def _check_amount(layout: SheetLayout, body: Lines, contents: Contents) -> None:
    """Refuse values that may be per serving, unless the table says that they are per 100 g."""
    is_stated = any(map(says_per_100_g, [*layout.titles, *(own.text for own in layout.headings if own.role)]))
    fix = "Give the values per 100 g, and say so in the headings, as in 'Energy (kcal/100 g)'."
    if not is_stated and (title := next(filter(other_amount, layout.titles), None)):
        raise InputError(f"{contents.source} is headed '{title[:80]}'. {fix}")
    for place, heading in enumerate(layout.headings):
        amounts = [
            (line, cells[place]) for line, cells in body if heading.is_serving and re.search(r"\d", cells[place])
        ]
        if not is_stated and (
            odd := next((own for own in amounts if not re.search(r"(?<![\d.,])100(?!\d)", own[1])), None)
        ):
            raise InputError(f"{contents.source}, line {odd[0]}: the values may be for a serving of '{odd[1]}'. {fix}")
        if liquids := sum(bool(re.search(r"100 ?ml", cell, re.I)) for _, cell in amounts):
            contents.notes.append(f"{contents.source}: for {liquids:,} foods, 100 ml is taken as 100 g.")


def _columns(
    headings: list[Heading], places: list[int], body: Lines, contents: Contents
) -> list[tuple[Heading, np.ndarray]]:
    """Each nutrient's values. A cell that is no amount, or an impossible one, is unknown and is named in a note."""
    texts = {place: without_unit([cells[place] for _, cells in body], headings[place]) for place in places}
    marks = decimal_marks(set().union(*texts.values()))
    columns, unread = [], []
    for place, cells in texts.items():
        heading = headings[place]
        if len(marks) != 1:
            check_thousands(
                (cell, f"{contents.source}, line {line}") for cell, line in zip(cells, contents.lines, strict=True)
            )
        meanings = {cell: amount(without_thousands(cell, marks)) for cell in set(cells)}
        values = np.array([-1 if meanings[cell] is None else meanings[cell] for cell in cells], dtype=float)
        most = _MOST.get(heading.unit or ("kJ" if heading.role == "energy" else "g"), np.inf)
        wrong = np.flatnonzero((values < 0) | (values > most))
        if heading.role in ("energy", *MACROS) and len(wrong) > max(1, len(cells) / 10):
            raise InputError(
                f"{contents.source}, line {contents.lines[wrong[0]]}: '{cells[wrong[0]]}' is no amount of "
                f"'{heading.text}' in 100 g, and nor are {len(wrong) - 1:,} more. Check the column and its unit."
            )
        unread += [f"'{cells[at]}' (line {contents.lines[at]}, {heading.text})" for at in wrong]
        values[wrong] = np.nan
        columns.append((heading, values))
    if unread:
        contents.notes.append(f"{contents.source}: taken as unknown, being no amount in 100 g: {listing(unread, 3)}.")
    return columns


def _take_energy(columns: list[tuple[Heading, np.ndarray]], contents: Contents) -> None:
    """The best column in kcal. The others fill its gaps."""
    calculated, kcal = calculated_kcal(contents.grams, len(contents.foods)), np.full(len(contents.foods), np.nan)
    for heading, values in columns:
        gaps = np.isnan(kcal) & ~np.isnan(values)
        if not gaps.any():
            continue
        in_kj = energy_unit(heading, values, calculated, contents.source) == "kJ"
        kcal[gaps] = values[gaps] / KJ_PER_KCAL if in_kj else values[gaps]
        said = f"'{heading.text}'" + f" ÷ {KJ_PER_KCAL}" * in_kj
        first = contents.taken.get("kcal")
        contents.taken["kcal"] = f"{first}, or for {gaps.sum():,} without it {said}" if first else said
        contents.values[MACRO_NUTRIENTS[0]] = kcal
