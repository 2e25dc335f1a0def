"""The foods that a reviewer can choose from, as they type."""

import threading
from collections.abc import Iterable

from dietsense.foods.catalogue import UNKNOWN, as_on_menu, default_menu
from dietsense.nutrition.composition.search import FoodIndex, index_of
from dietsense.nutrition.composition.table import Composition
from dietsense.nutrition.composition.words import stem, words

_MOST_NAMES, _MOST = 4, 12


class Choices:
    """The menu's names come before the table's rows: a model can learn those, and they are the same in every meal."""

    def __init__(self, composition: Composition, names: Iterable[str]) -> None:
        self._composition, self._lock = composition, threading.Lock()
        self._index: FoodIndex | None = None
        menu = dict.fromkeys([*(entry.name for entry in default_menu().values()), *names])
        self._names = {name: words(name) for name in menu if name != UNKNOWN and as_on_menu(name) == name}

    def index(self) -> FoodIndex:
        with self._lock:
            self._index = self._index or index_of(self._composition)
            return self._index

    def search(self, text: str) -> list[tuple[str, str | None]]:
        """Each choice's name, and its code if it is a row of the table."""
        if not (typed := words(as_on_menu(text))):
            return []

        def fits(name: str) -> bool:
            return all(
                any(own.startswith(word) or stem(own) == stem(word) for own in self._names[name]) for word in typed
            )

        names = sorted(filter(fits, self._names), key=lambda name: (len(self._names[name]), len(name)))[:_MOST_NAMES]
        table, rows = self._composition, self.index().search(text, _MOST - len(names))
        # After one typed word, a name of several is a narrower food than the table's best row.
        whole = [(name, None) for name in names if len(typed) > 1 or len(self._names[name]) == 1]
        narrower = [(name, None) for name in names if (name, None) not in whole]
        found = [(table.names[row], table.codes[row]) for row in rows]
        return [*whole, *found[:1], *narrower, *found[1:]]
