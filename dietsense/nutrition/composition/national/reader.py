"""A national food composition table, as its agency publishes it."""

from collections import defaultdict
from pathlib import Path

import msgspec
import numpy as np

from dietsense.errors import InputError
from dietsense.nutrition.composition.national.energy import calculated_kcal
from dietsense.nutrition.composition.national.headings import is_about_others, other_amount
from dietsense.nutrition.composition.national.layout import EXPECTED, SheetLayout, find_layout
from dietsense.nutrition.composition.national.sheets import Contents, read_contents, unused
from dietsense.nutrition.composition.table import MACRO_NUTRIENTS, MACROS, Composition, FoodRow, Nutrient, fndds
from dietsense.storage.files import PathLike, listing
from dietsense.tables.cells import name_key, number
from dietsense.tables.columns import no_column
from dietsense.tables.reading import read_sheets

FILLED = Nutrient("kcal_filled", "Energy, calculated from the macronutrients where the table has none", "kcal")
#: Two rows for one food agree if no value differs by more than this share, as kJ ÷ 4.184 and kcal do.
_ROUNDING = 0.02


def load_composition(path: PathLike | None = None) -> Composition:
    """Read a table with a row per food and a column per nutrient. Without a path, the bundled FNDDS.

    A workbook's sheets are joined by the foods' codes.
    """
    if path is None or (str(path) == "fndds" and not Path(path).exists()):
        return fndds()
    name = Path(path).name
    layouts = {title: find_layout(lines) for title, lines in read_sheets(path, EXPECTED) if lines}
    if not layouts:
        raise InputError(f"{name} is empty.")
    first = max(layouts, key=lambda title: _has_energy(layouts[title]) and not other_amount(title))
    _check(layouts[first], name, first)
    titles = [first, *(title for title, own in layouts.items() if title != first and _can_join(title, own))]
    sheets = [read_contents(layouts[own], f"{name}, sheet '{own}'" if len(layouts) > 1 else name) for own in titles]
    if MACRO_NUTRIENTS[0] not in sheets[0].values:
        raise InputError(f"{sheets[0].source} has no food with a value for energy.")
    table = _Joined(sheets)
    notes = [
        *_taken(name, sheets[0], len(table.foods), len(table.nutrients)),
        *_left(layouts, titles),
        *(note for sheet in sheets for note in sheet.notes),
    ]
    if table.renamed:
        notes.append(f"Rows that repeat a code, with another name or other values, are {listing(table.renamed)}.")
    return _with_filled_energy(Composition(name, table.nutrients, table.foods, table.values, notes), table.calculated)


def _has_energy(layout: SheetLayout) -> bool:
    return any(heading.role == "energy" and heading.is_nutrient for heading in layout.headings)


def _can_join(title: str, layout: SheetLayout) -> bool:
    has_nutrients = any(heading.is_nutrient for heading in layout.headings)
    return has_nutrients and layout.name is not None and not other_amount(title)


def _check(layout: SheetLayout, name: str, title: str) -> None:
    headings = [heading.text for heading in layout.headings if heading.text]
    if not _has_energy(layout):
        fix = "It needs a row per food, and columns per 100 g with headings such as 'Energy (kcal)' and 'Protein (g)'."
        raise no_column(name, "energy", headings, fix)
    if other_amount(title):
        raise InputError(f"{name} has its energy only on the sheet '{title}'. Give the values per 100 g.")
    if not layout.body:
        raise InputError(f"{name} has a header but no rows.")
    if layout.name is None:
        raise InputError(f"{name} has no column that holds the foods' names, such as 'name': {listing(headings, 20)}.")
    for line, cells in layout.body:
        if not title and len(cells) > len(layout.headings):  # in a workbook, no cell can have slipped
            raise InputError(
                f"{name}, line {line} has {len(cells)} cells, but the header has {len(layout.headings)}. "
                "Put quotes around a value that contains the delimiter, or name every column."
            )


class _Joined:
    """The sheets as one table. A later sheet fills what is unknown, and adds foods if it has their energy."""

    def __init__(self, sheets: list[Contents]) -> None:
        nutrients = {own.column: own for own in MACRO_NUTRIENTS}
        for sheet in sheets:
            nutrients |= {own.column: own for own in sheet.values if own.column not in nutrients}
        self.nutrients = list(nutrients.values())
        self.foods: list[FoodRow] = []
        self.renamed: list[str] = []
        self._rows: list[np.ndarray] = []
        self._by_code: defaultdict[str, list[int]] = defaultdict(list)
        self._codes = {food.code for sheet in sheets for food in sheet.foods}
        for sheet in sheets:
            known = {nutrient.column: values for nutrient, values in sheet.values.items()}
            unknown, earlier = np.full(len(sheet.foods), np.nan), len(self.foods)
            columns = [*(known.get(own, unknown) for own in nutrients), calculated_kcal(sheet.grams, len(unknown))]
            for food, values in zip(sheet.foods, np.stack(columns, axis=1), strict=True):
                self._add(food, values, earlier, is_whole="kcal" in known)
        rows = np.array(self._rows)
        self.values, self.calculated = rows[:, :-1], rows[:, -1]

    def _add(self, food: FoodRow, values: np.ndarray, earlier: int, *, is_whole: bool) -> None:
        """The rows before `earlier` came from other sheets."""
        rows = self._by_code[food.code]
        for row in rows:
            is_same = name_key(self.foods[row].name) == name_key(food.name) or (not is_whole and len(rows) == 1)
            own = self._rows[row]
            if is_same and (row < earlier or not (np.abs(own - values) > _ROUNDING * own).any()):
                is_fuller = row >= earlier and np.isnan(values).sum() < np.isnan(own).sum()
                np.copyto(own, values, where=~np.isnan(values) if is_fuller else np.isnan(own))
                return
        if is_whole:
            if rows:
                food = msgspec.structs.replace(food, code=unused(food.code, self._codes))
                self._codes.add(food.code)
                self.renamed.append(food.code)
            rows.append(len(self.foods))
            self.foods.append(food)
            self._rows.append(values)


def _taken(name: str, first: Contents, foods: int, nutrients: int) -> list[str]:
    taken = "; ".join(f"{own} from {first.taken[own]}" for own in ("names", "codes", *MACROS) if own in first.taken)
    notes = [f"{name} has {foods:,} foods and {nutrients} nutrients, per 100 g. Columns taken: {taken}."]
    if "codes" not in first.taken:
        notes.append("It has no column of codes, so a food's name is its code.")
    if absent := [column for column in MACROS if column not in first.taken]:
        notes.append(f"No column was taken for {listing(absent)}: it is unknown. A heading like 'Fat (g)' is read.")
    return notes


def _left(layouts: dict[str, SheetLayout], titles: list[str]) -> list[str]:
    """Name the columns of numbers and the sheets that were not read."""
    columns = [
        f"'{heading.text}'"
        for layout in map(layouts.__getitem__, titles)
        for place, heading in enumerate(layout.headings)
        if heading.text and not heading.is_nutrient and place != layout.code and not is_about_others(heading.text)
        if any(number(cells[place]) is not None for _, cells in layout.body[:50])
    ]
    notes = [f"Columns left, for want of a unit per 100 g: {listing(dict.fromkeys(columns))}."] * bool(columns)
    if len(titles) > 1:
        notes.append(f"Sheets joined: {listing(titles, 20)}.")
    if others := [title for title in layouts if title not in titles]:
        notes.append(f"Sheets left: {listing(others)}.")
    return notes


def _with_filled_energy(table: Composition, calculated: np.ndarray) -> Composition:
    """`kcal` stays the agency's. Where it has gaps that the macronutrients can fill, a nutrient of its own does so."""
    kcal = table.values[:, 0]
    if not (gaps := np.isnan(kcal)).any():
        return table
    note = f"{gaps.sum():,} of its foods have no energy, so their kcal is empty."
    if not (filled := gaps & ~np.isnan(calculated)).any():
        return Composition(table.name, table.nutrients, table.foods, table.values, [*table.notes, note])
    note += f" For {filled.sum():,} of them, the nutrient {FILLED.column} has it from their macronutrients."
    values = np.column_stack([table.values, np.where(gaps, calculated.round(1), kcal)])
    return Composition(table.name, [*table.nutrients, FILLED], table.foods, values, [*table.notes, note])
