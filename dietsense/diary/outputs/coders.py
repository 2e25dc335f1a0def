"""How well coders agree on the meals that they coded without seeing each other's steps."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np

from dietsense.diary.assembly.participant import Participant
from dietsense.diary.coders.versions import Version
from dietsense.evaluation.agreement import Agreement, agreement
from dietsense.nutrition.portions.portion import summed
from dietsense.reports.report import Section
from dietsense.tables.writing import OutputTable

_TARGETS = ("grams", "kcal")
_LEAST_MEALS = 10
_TEXT = (
    "These meals were accepted or rejected by both coders, and neither had seen the other's steps. Each version is as "
    "it was before anybody settled a clash. Differences are the first coder's less the second's, and a rejected meal "
    "counts as 0. Both started from the same suggestions, which raises their agreement. "
    f"Limits and the ICC need {_LEAST_MEALS} meals."
)


@dataclass(frozen=True)
class CoderAgreement:
    """The scores of each pair of coders for `metrics.json`, and the report's section."""

    metrics: list[dict[str, Any]]
    section: Section


def coder_agreement(participants: Sequence[Participant]) -> CoderAgreement | None:
    """Return the agreement of those who coded the meals of the `participants`, or None if no meal was coded twice."""
    pairs: dict[tuple[str, str], list[tuple[Version, Version]]] = {}
    for person in participants:
        for coding in person.twice_coded:
            finished = [version for version in coding.first if version.is_finished]
            for first, second in combinations(sorted(finished, key=lambda version: version.coder), 2):
                pairs.setdefault((first.coder, second.coder), []).append((first, second))
    if not pairs:
        return None
    metrics = [{"coders": list(coders), **_scores(pairs[coders])} for coders in sorted(pairs)]
    return CoderAgreement(metrics, _section(metrics))


def _foods(version: Version) -> set[str]:
    """Two names for one row of the composition table are one food."""
    return {serving.profile.code or serving.profile.key for intake in version.counted for serving in intake.servings}


def _amount(version: Version, target: str) -> float | None:
    if not version.counted:
        return 0
    return summed([intake.total for intake in version.counted]).values[target]


def _scores(pairs: Sequence[tuple[Version, Version]]) -> dict[str, Any]:
    foods = [(_foods(first), _foods(second)) for first, second in pairs]
    of_both = sum(len(first & second) for first, second in foods)
    of_either = sum(len(first | second) for first, second in foods)
    scores: dict[str, Any] = {
        "meals": len(pairs),
        "foods": {
            "meals_with_same_foods": sum(first == second for first, second in foods),
            "named_by_both": of_both,
            "named_by_one": of_either - of_both,
            "agreement": of_both / of_either if of_either else None,
        },
    }
    for target in _TARGETS:
        amounts = [(_amount(first, target), _amount(second, target)) for first, second in pairs]
        known = np.array([pair for pair in amounts if None not in pair], float)
        if len(known):
            found = agreement(known[:, 0], known[:, 1])
            if len(known) < _LEAST_MEALS:
                found = found._replace(lower=np.nan, upper=np.nan, icc=np.nan)
            scores[target] = {"meals": len(known), **found._asdict()}
    return scores


def _section(metrics: Sequence[dict[str, Any]]) -> Section:
    food_rows, amount_rows = [], []
    for scores in metrics:
        coders = " and ".join(scores["coders"])
        food_rows.append([coders, scores["meals"], *scores["foods"].values()])
        for target in _TARGETS:
            if target in scores:
                *amounts, icc = (scores[target][name] for name in Agreement._fields)
                whole = [round(amount) if np.isfinite(amount) else None for amount in amounts]
                amount_rows.append([coders, f"{target} per meal", scores[target]["meals"], *whole, icc])
    food_headings = ["coders", "meals", "with the same foods", "foods named by both", "by only one", "agreement"]
    amount_headings = ["coders", "amount", "meals", "bias", "lower limit", "upper limit", "ICC"]
    tables = [OutputTable(food_headings, food_rows), OutputTable(amount_headings, amount_rows)]
    return Section("Agreement between coders", _TEXT, tables)
