"""Usual portions: python -m benchmarks.usual DATA

DATA holds phone-meals, weighed-dishes, weighed-overhead and weighed-ingredients. Prints the constants of
`nutrition/usual.py`, and the scores on phone-meals in five folds, each with constants chosen without it.
"""

import sys
from pathlib import Path

import numpy as np
from scipy.optimize import minimize
from scipy.stats import spearmanr

from benchmarks.portions import single_foods
from benchmarks.weighed import WRONG, analyses, read_dishes, relative_error
from dietsense.nutrition.composition.database import FoodDatabase
from dietsense.nutrition.portions.intervals import ErrorSpread
from dietsense.nutrition.portions.portion import summed, usual_portion
from dietsense.nutrition.portions.usual import USUAL, UsualRule

#: Phone photos count most, and the canteen keeps the rule sane for small plates.
WEIGHTS = {"phone-meals": 1, "weighed-dishes": 0.3, "weighed-overhead": 0.1}
OWN_WEIGHTS = (0.25, 0.5, 0.75, 1)
PANTRY = FoodDatabase.open()


def totals(seen, rule, target="kcal"):
    foods = ([usual_portion(PANTRY.profile(f.name), f.share, own.helping, rule) for f in own.foods] for own in seen)
    return np.array([amount.value if (amount := getattr(summed(own), target)) else np.nan for own in foods])


def choose(sets):
    """The rule with the least weighted error in energy."""

    def error(rule):
        return sum(WEIGHTS[name] * relative_error(totals(seen, rule), kcal) for name, (seen, kcal) in sets.items())

    def best(own):
        found = minimize(
            lambda at: error(UsualRule(400 * at[0], at[1], own)),
            [1, 0.5],
            method="Nelder-Mead",
            options={"xatol": 0.02, "fatol": 1e-3},
        )
        return UsualRule(round(400 * float(found.x[0]), -1), round(float(found.x[1]), 2), own)

    return min(map(best, OWN_WEIGHTS), key=error)


def show(name, value, truth, spreads):
    inside = np.mean(
        [(own := spread.around(x)).low <= y <= own.high for x, y, spread in zip(value, truth, spreads, strict=True)]
    )
    print(
        f"{name} ({len(truth)}): error {relative_error(value, truth):.3f} (their own mean: "
        f"{relative_error(truth.mean(), truth):.3f}), bias {value.sum() / truth.sum() - 1:+.3f}, "
        f"rank correlation {spearmanr(value, truth)[0]:.3f}, in the interval {inside:.3f}"
    )


def main(data):
    dishes, sets = {}, {}
    for name in WEIGHTS:
        every = [dish for dish in read_dishes(data / name) if dish.path.name not in WRONG]
        seen = analyses(every)
        kept = np.flatnonzero(np.isfinite(totals(seen, USUAL)))
        print(f"{name}: {len(every) - len(kept)} of {len(every)} photos have no food with a usual portion")
        dishes[name] = [every[at] for at in kept]
        sets[name] = np.array([seen[at] for at in kept]), np.array([dish.amounts["kcal"] for dish in dishes[name]])
    phone, kcal = sets["phone-meals"]
    value, spreads = np.empty(len(kcal)), np.empty(len(kcal), object)
    for fold in np.array_split(np.random.default_rng(0).permutation(len(kcal)), 5):
        rest = np.setdiff1d(np.arange(len(kcal)), fold)
        rule = choose(sets | {"phone-meals": (phone[rest], kcal[rest])})
        value[fold], spreads[fold] = (
            totals(phone[fold], rule),
            ErrorSpread.measured(totals(phone[rest], rule), kcal[rest]),
        )
    show("phone-meals, in folds", value, kcal, spreads)
    plain = totals(phone, UsualRule(own_weight=1))
    show("phone-meals, FNDDS's portions alone", plain, kcal, [ErrorSpread.measured(plain, kcal)] * len(kcal))
    print(rule := choose(sets))
    print("kcal", spread := ErrorSpread.measured(totals(phone, rule), kcal))
    canteen, true_kcal = sets["weighed-dishes"]
    show("weighed-dishes", totals(canteen, rule), true_kcal, [spread] * len(canteen))
    grams, true_grams = (
        totals(canteen, rule, "grams"),
        np.array([own.amounts["grams"] for own in dishes["weighed-dishes"]]),
    )
    print("grams", ErrorSpread.measured(grams, true_grams))
    print("density", ErrorSpread.measured(totals(canteen, rule) * true_grams / grams, true_kcal))
    single_foods(dishes["weighed-dishes"], canteen, data / "weighed-ingredients/side.csv")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
