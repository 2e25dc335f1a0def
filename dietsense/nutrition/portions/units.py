"""Weights and energies as people type them: `250`, `250 g`, `0,25 kg`, `8 oz`, `1,046 kJ`."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from dietsense.errors import InputError
from dietsense.nutrition.portions.photo import TARGETS
from dietsense.tables.cells import check_thousands, is_missing, number
from dietsense.tables.columns import find_column, no_column
from dietsense.tables.reading import Table

_MASSES = {
    **dict.fromkeys(["g", "gr", "gm", "gram", "gramm", "gramme"], 1.0),
    **dict.fromkeys(["kg", "kilo", "kilogram", "kilogramme"], 1000.0),
    **dict.fromkeys(["oz", "ounce"], 28.349523125),
    **dict.fromkeys(["lb", "pound"], 453.59237),
    "mg": 0.001,
}
_ENERGIES = {
    **dict.fromkeys(["kcal", "cal", "calorie", "kilocalorie"], 1.0),
    **dict.fromkeys(["kj", "kilojoule"], 1 / 4.184),
}
_WORDS = {
    "grams": ("weight", "mass", "amount", "quantity", "portion", "wt"),
    "kcal": ("energy",),
    "protein_g": ("protein", "proteins"),
    "fat_g": ("fat",),
    "carb_g": ("carb", "carbs", "carbohydrate", "carbohydrates"),
}
_FILLERS = frozenset({"in", "total", "net", "food", "dish", "meal"})
#: No dish weighs more grams than this, or has more kilocalories.
_MOST = 50_000

#: Usual headings, by which a table's header is found.
AMOUNT_COLUMNS = (*TARGETS, "weight", "weight_g", "mass", "energy", "energy_kcal", "calories", "kj", "unit")


@dataclass(frozen=True)
class _Column:
    """`unit` is the one that its heading states."""

    name: str
    unit: str | None


def read_amounts(table: Table) -> tuple[list[dict[str, float]], list[str]]:
    """Each row's known `TARGETS`, in grams and kilocalories, and the columns that were read."""
    columns = {target: column for target in TARGETS if (column := _column(table, target))}
    if not columns.keys() & {"grams", "kcal"}:
        raise no_column(table.name, "grams", table.columns, "It needs grams or kcal.")
    unit_column = find_column(table.columns, "unit", "units")
    rows: list[dict[str, float]] = [{} for _ in table.rows]
    for target, column in columns.items():
        beside = unit_column if target == next(iter(columns)) else None
        cells = [
            (index, row.cells[column.name], row.cells[beside] if beside else "", row.place)
            for index, row in enumerate(table.rows)
            if not is_missing(row.cells[column.name])
        ]
        parsed = [_quantity(text, unit or column.unit, target, place) for _, text, unit, place in cells]
        if target in ("grams", "kcal"):  # 1,250 kg can only be a decimal
            small = [(digits, cell[3]) for (digits, factor), cell in zip(parsed, cells, strict=True) if factor <= 1]
            check_thousands(small, whole=True)
        for (digits, factor), (index, text, _, place) in zip(parsed, cells, strict=True):
            rows[index][target] = _checked((number(digits) or 0) * factor, text, target, place)
    return rows, [*(column.name for column in columns.values()), *filter(None, [unit_column])]


def read_grams(text: str, place: str) -> float:
    """One typed weight."""
    digits, factor = _quantity(text.strip(), None, "grams", place)
    check_thousands([(digits, place)] * (factor <= 1), whole=True)
    return _checked((number(digits) or 0) * factor, text, "grams", place)


def _units(target: str) -> dict[str, float]:
    return _ENERGIES if target == "kcal" else _MASSES


def _unit(word: str, units: dict[str, float]) -> str | None:
    word = word.casefold().removesuffix(".")
    return next((own for own in (word, word.removesuffix("s")) if own in units), None)


def _column(table: Table, target: str) -> _Column | None:
    found = [column for name in table.columns if (column := _heading(name, target))]
    best = [column for column in found if column.unit and _units(target).get(column.unit) == 1] or found
    if exact := find_column([column.name for column in best], target):
        return next(column for column in best if column.name == exact)
    if len(best) > 1:
        raise InputError(f"{table.name} has both '{best[0].name}' and '{best[1].name}'. Call the right one '{target}'.")
    return best[0] if best else None


def _heading(name: str, target: str) -> _Column | None:
    """A heading such as `grams`, `Weight (kg)` or `energy_kJ`. Any word in its brackets is a unit."""
    words: Sequence[str] = [word for word in re.findall(r"[^\W_]+", name.casefold()) if word not in _FILLERS]
    named = bool(words) and words[0] in _WORDS[target]
    rest = words[named:]
    if named and not rest:
        return _Column(name, None)
    if len(rest) != 1 or not (named or target in ("grams", "kcal")):
        return None
    unit = _unit(rest[0], _units(target))
    return _Column(name, unit or rest[0]) if unit or (named and re.search(r"[(\[]", name)) else None


def _quantity(text: str, unit: str | None, target: str, place: str) -> tuple[str, float]:
    """The cell's digits, and what to multiply them by."""
    units = _units(target)
    parts = re.fullmatch(r"(.*?) ?([^\W\d]+\.?)?", text)
    if not parts or "%" in text or number(parts[1]) is None:
        example = "500 or 2090 kJ" if target == "kcal" else "250, 0.25 kg or 8 oz"
        raise InputError(f"{place}: '{text}' is not a number. Write {target} as {example}.")
    if not (word := parts[2] or unit):
        return parts[1], 1.0
    if not (known := _unit(word, units)):
        usable = "kcal or kJ" if target == "kcal" else "g, kg, oz or lb"
        raise InputError(f"{place}: '{text}' has the unknown unit '{word}'. Use {usable}.")
    return parts[1], units[known]


def _checked(value: float, text: str, target: str, place: str) -> float:
    if value < 0:
        raise InputError(f"{place}: '{text}' is negative, which {target} cannot be.")
    if value > _MOST:
        raise InputError(f"{place}: '{text}' is more than the limit of {_MOST:,} for {target}.")
    return abs(value)
