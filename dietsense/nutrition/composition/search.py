"""Find a food in a composition table by what a person types."""

import difflib
import re
import unicodedata
from collections import defaultdict
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from dietsense.foods.catalogue import as_on_menu
from dietsense.nutrition.composition.default_links import default_link, default_links
from dietsense.nutrition.composition.table import MACROS, Composition
from dietsense.nutrition.composition.words import (
    COOKED,
    EGGS,
    GENERAL,
    HEATED,
    JOINING,
    MILD,
    RAW,
    STARCHY,
    UNREADY,
    UNSTATED,
    content_stems,
    stem,
    words,
)

#: A match costs what its name says that was not asked for. A word before the first comma makes another food of it.
_HEAD, _DETAIL, _MILD, UNREADY_COST = 2.0, 1.0, 0.3, 2.5
_SLIGHT = dict.fromkeys(MILD, _MILD) | dict.fromkeys(HEATED, 0.5)
_SLIGHT |= dict.fromkeys(JOINING | COOKED, 0.05) | dict.fromkeys(GENERAL, -0.6)
#: What it costs to match by another name, by a word's start, or by a like word, and to lack a word.
_OTHER_NAME, _STARTED, _ALIKE, _ABSENT = 2.0, 2.5, 4.0, 100.0
_MOST_WORDS = 30


@dataclass(frozen=True)
class Name:
    """One of a row's names. `head` holds the stems before its first comma, and `costs` what each stem adds."""

    row: int
    text: str
    head: tuple[str, ...]
    costs: dict[str, float]
    is_main: bool


class FoodIndex:
    """The names of a table's foods, by their words."""

    def __init__(self, composition: Composition) -> None:
        self.composition = composition
        protein, carb = (composition.values[:, MACROS.index(column)] for column in ("protein_g", "carb_g"))
        needs_cooking = ((protein > 8) | (carb > 40)).tolist()  # meat, fish, eggs, dry pulses and grains
        self.names = [
            _name(row, text, needs_cooking[row], is_main=not place)
            for row, food in enumerate(composition.foods)
            for place, text in enumerate((food.name, *food.other_names))
        ]
        self._holders: defaultdict[str, dict[int, float]] = defaultdict(dict)
        for place, name in enumerate(self.names):
            for own, cost in name.costs.items():
                self._holders[own][place] = cost
        self._costs = self._unasked()
        self._defaults = {frozenset(content_stems(link.food)): link for link in default_links().values()}

    def search(self, text: str, most: int = 10) -> list[int]:
        """The rows that match, best first: the plain food as it is eaten, and then its special kinds."""
        typed = words(text)[:_MOST_WORDS]
        asked = list(dict.fromkeys(word for word in typed if stem(word) not in JOINING or word is typed[-1]))
        if not asked or most < 1:
            return []
        costs = np.minimum.reduce([self._match(own) for own in (asked, *self._joined(asked))])
        lacking = (costs + _ABSENT / 4) // _ABSENT
        found = np.flatnonzero((lacking == lacking.min()) & (lacking <= len(asked) / 2))
        best = found[np.argsort(costs[found], kind="stable")[: 20 * most]].tolist()
        best.sort(key=lambda place: costs[place] + _unlike(self.names[place], text, asked))
        return list(dict.fromkeys([*self._linked(text), *(self.names[place].row for place in best)]))[:most]

    def holding(self, stems: tuple[str, ...]) -> list[Name]:
        """The names that have every one of the stems."""
        first, *others = sorted((self._holders.get(own, {}) for own in stems), key=len) or [{}]
        return [self.names[place] for place in first if all(place in other for other in others)]

    def _unasked(self) -> np.ndarray:
        """What each name costs if none of its words is asked for. A row without energy comes after one with it."""
        rows, is_main = np.array([name.row for name in self.names]), np.array([name.is_main for name in self.names])
        costs = np.array([sum(name.costs.values()) for name in self.names])
        costs += _MILD * np.isnan(self.composition.values[rows, 0])
        # In FNDDS another name is a food that the row also stands for. Elsewhere it is a translation.
        return costs + ~is_main * (_OTHER_NAME + costs[is_main][rows] / 4 if self.composition.is_bundled else 0.01)

    def _linked(self, text: str) -> list[int]:
        text = as_on_menu(text)
        link = default_link(text) or self._defaults.get(frozenset(content_stems(text)))
        row = self.composition.row(link.code) if link and self.composition.is_bundled else None
        return [] if row is None else [row]

    def _joined(self, asked: list[str]) -> list[list[str]]:
        """The words again with two made one, or one made two, where the table spells them so: `meat loaf`."""
        forms = []
        for at, word in enumerate(asked):
            if at and stem(asked[at - 1] + word) in self._holders:
                forms.append([*asked[: at - 1], asked[at - 1] + word, *asked[at + 1 :]])
            halves = ((word[:cut], word[cut:]) for cut in range(3, min(len(word), 20) - 2))
            forms += [[*asked[:at], *two, *asked[at + 1 :]] for two in halves if self._side_by_side(*two)]
        return forms

    def _side_by_side(self, first: str, second: str) -> bool:
        return any(f"{first} {second}" in name.text.casefold() for name in self.holding((stem(first), stem(second))))

    def _match(self, asked: list[str]) -> np.ndarray:
        """Each name's cost."""
        costs = self._costs.copy()
        for word in asked:
            is_optional = stem(word) in JOINING and len(asked) > 1
            own = np.full(len(costs), _STARTED if is_optional else _ABSENT)
            for known, price in self._spellings(word, is_last=word is asked[-1]).items():
                holders = self._holders[known]
                places = np.fromiter(holders, int, len(holders))
                own[places] = np.minimum(own[places], price - np.fromiter(holders.values(), float, len(holders)))
            costs += own
        return costs

    def _spellings(self, word: str, *, is_last: bool) -> dict[str, float]:
        """The table's stems that a word may mean, each with its price."""
        own = stem(word)
        found = {known: _STARTED for known in self._holders if known.startswith(word)} if is_last else {}
        if own in self._holders:
            return found | {own: 0.0}
        if not found and (len(own) > 3 or not own.isascii()):  # part of a compound, another plural, or a slip
            near = [known for known in self._holders if known[0] == own[0]]
            alike = [known for known in self._holders if known.endswith(own) or (not own.isascii() and own in known)]
            alike += [
                known
                for known in near
                if len(known) > 3 and re.fullmatch("[ae]?[nr]|[ie]", own[len(known) :]) and own.startswith(known)
            ]
            found = dict.fromkeys(alike or difflib.get_close_matches(own, near, 3, 0.82), _ALIKE)
        return found


@lru_cache(maxsize=4)
def index_of(composition: Composition) -> FoodIndex:
    """The table's index. Building one takes as long as a hundred searches, so the last few are kept."""
    _ = composition.rows_by_name  # built now, so that no later look-up waits for it
    return FoodIndex(composition)


def _name(row: int, text: str, needs_cooking: bool, *, is_main: bool) -> Name:
    before, *after = re.split(r",(?!\d)|[;(]", text, maxsplit=1)
    head, details = content_stems(before), [stem(word) for part in after for word in words(part)]
    costs = dict.fromkeys(details, _DETAIL) | dict.fromkeys(head, _HEAD)
    is_cooked = not COOKED.isdisjoint(costs)
    for own in costs:
        if own in RAW:
            costs[own] = UNREADY_COST if needs_cooking or not STARCHY.isdisjoint(head) else -0.1
        elif own in UNREADY:
            costs[own] = _MILD if is_cooked else costs[own] + UNREADY_COST
        elif own not in MILD or EGGS.isdisjoint(head):
            costs[own] = _MILD if own[0].isdigit() else _SLIGHT.get(own, costs[own])
    for unstated in UNSTATED.findall(text):
        costs |= dict.fromkeys(map(stem, words(unstated)), 0.0)
    if head:  # a word alone may be a group, as in `Fish, cod`; before others it is the food, as in `Gratin de pâtes`
        costs[head[0]] = _HEAD + (0.2 if len(head) == 1 else 1.5)
    return Name(row, text, head, costs, is_main)


def _unlike(name: Name, text: str, asked: list[str]) -> float:
    """Settles near ties by order and spelling: milk chocolate is not chocolate milk, nor pâté pâtes."""
    stems = [stem(word) for word in asked]
    reordered = [own for own in name.head if own in stems] != [own for own in stems if own in name.head]
    spelt = words if text.isascii() else lambda own: re.findall(r"\w+", unicodedata.normalize("NFC", own).casefold())
    return 0.5 * reordered + (1.0 if text.isascii() else 4.0) * (not set(spelt(text)) <= set(spelt(name.text)))
