"""Energy in kcal, checked against what protein, fat and carbohydrate give."""

from collections.abc import Mapping

import numpy as np

from dietsense.errors import InputError
from dietsense.nutrition.composition.national.headings import Heading

KJ_PER_KCAL = 4.184
#: The kcal in a gram, by Annex XIV of Regulation (EU) No 1169/2011.
KCAL_PER_GRAM = {"protein_g": 4, "fat_g": 9, "carb_g": 4}
_MINOR_KCAL_PER_GRAM = {"fibre": 2, "alcohol": 7}


def calculated_kcal(grams: Mapping[str, np.ndarray], foods: int) -> np.ndarray:
    """Return the (foods,) kcal that the macronutrients, fibre and alcohol of so many `foods` give.

    `grams` has each food's grams, by a heading's role. The energy is NaN where protein, fat or carbohydrate is unknown.
    """
    total = np.zeros(foods)
    for role, factor in KCAL_PER_GRAM.items():
        total += factor * grams.get(role, np.nan)
    for role, factor in _MINOR_KCAL_PER_GRAM.items():
        total += factor * np.nan_to_num(grams.get(role, 0))
    return total


def energy_unit(heading: Heading, values: np.ndarray, calculated: np.ndarray, source: str) -> str:
    """Return `kcal` or `kJ` for a column of energy: the unit in its `heading`, or else the one that fits.

    The column's `values` are compared with the `calculated` kcal of the same foods. A unit that plainly misfits is an
    error, which names the file and sheet by `source`.
    """
    known = (calculated > 20) & (values > 0)
    ratio = float(np.median(values[known] / calculated[known])) if known.any() else np.nan
    fitting = _fitting_unit(ratio)
    unit = heading.unit or fitting
    if not unit:
        raise InputError(f"{source}: '{heading.text}' has no unit. Add (kcal) or (kJ) to that heading.")
    if fitting not in (None, unit) and known.sum() >= 3:
        raise InputError(
            f"{source}: '{heading.text}' holds {fitting}, to judge by the protein, fat and carbohydrate beside it. "
            "Mend that heading."
        )
    return unit


def _fitting_unit(ratio: float) -> str | None:
    """The unit of values that are `ratio` times the calculated kcal, if either fits."""
    if 0.7 < ratio < 1.4:
        return "kcal"
    if 0.8 < ratio / KJ_PER_KCAL < 1.25:
        return "kJ"
    return None
