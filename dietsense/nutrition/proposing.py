"""Propose a table's row for a food by its name. A wrong link is worse than none, so a doubt gives none."""

from functools import cached_property

import numpy as np

from dietsense.foods.keys import food_key
from dietsense.nutrition.composition import MACROS, Composition
from dietsense.nutrition.searching import UNREADY_COST, Index, Name, index_of
from dietsense.nutrition.words import COOKED, GENERAL, JOINING, MILD, RAW, UNSTATED, content_stems, stems_of

#: A table may say these in other words, or not at all.
_IMPLIED = GENERAL | stems_of("cooked")
_PLAIN = COOKED | GENERAL | JOINING | MILD | RAW
#: Tables put these before a food's own name, as in `Fish, cod`.
_KINDS = stems_of("fish nuts seeds crustaceans mollusks spices")
#: How far the names of a plain food, and of a kind of it, may go beyond what was asked, in the costs of a search.
_PLAIN_COST, _KIND_COST = 1.0, 3.5
_KCAL_PER_GRAM = np.array([4, 9, 4])


class Proposer:
    def __init__(self, composition: Composition) -> None:
        self.composition = composition

    def exact(self, name: str) -> int | None:
        """The one row that has this very name."""
        return self.composition.rows_by_name.get(food_key(name))

    def propose(self, names: list[str], like: np.ndarray | None = None) -> int | None:
        """The row for a food that goes by these names. `like` is its `MACROS` in FNDDS, if they are known.

        With them, a kind of the food will do (`Rice, long grain, boiled`), but only one of like composition. That
        keeps out dry rice, tea leaves, and the French `Raisin` for raisins. Without them, only the plain food does.
        """
        costs: dict[int, float] = {}
        for text in names:
            stems = tuple(own for own in content_stems(UNSTATED.sub("", text)) if own not in _IMPLIED)
            for name in self._index.holding(stems):
                if self.composition.is_bundled and not name.is_main:  # mostly a flavour or a brand
                    continue
                cost = _beyond(name, stems) + (0 if like is None else 2 * _distance(self._macros(name.row), like))
                if cost < (_PLAIN_COST if like is None else _KIND_COST):
                    costs[name.row] = min(cost, costs.get(name.row, cost))
        if not costs:
            return None
        best = min(costs, key=lambda row: costs[row])
        rivals = [row for row, cost in costs.items() if row != best and cost < costs[best] + 0.1]
        agree = all(np.isfinite(_distance(self._macros(row), self._macros(best))) for row in rivals)
        return best if agree else None

    def _macros(self, row: int) -> np.ndarray:
        return self.composition.values[row, : len(MACROS)]

    @cached_property
    def _index(self) -> Index:
        return index_of(self.composition)


def _beyond(name: Name, stems: tuple[str, ...]) -> float:
    """What a name says beyond the stems. It is infinite for another food, as `Pudding, rice` is for rice."""
    head = set(name.head) - _PLAIN - (_KINDS if len(name.head) == 1 else set())
    if not head <= set(stems) or (not head and not _KINDS.intersection(name.head)):
        return np.inf
    if [own for own in name.head if own in stems] != [own for own in stems if own in name.head]:
        return np.inf
    costs = [cost for own, cost in name.costs.items() if own not in stems and own not in _KINDS]
    return sum(costs) if max(costs, default=0) < UNREADY_COST else np.inf


def _distance(macros: np.ndarray, like: np.ndarray) -> float:
    """From 0 for equal energy and sources of energy, to 1. It is infinite for unlike foods, or without energy."""
    gaps = np.abs(macros - like)
    distance = np.nanmax([gaps[0], np.nansum(gaps[1:] * _KCAL_PER_GRAM) * 0.7]) / (0.35 * like[0] + 15)
    return float(distance) if distance <= 1 and np.isfinite(gaps[0]) else np.inf
