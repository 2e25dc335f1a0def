"""The foods that a reviewer can choose from, as they type. The coder and its index find them."""

import threading
from collections.abc import Iterable, Sequence
from typing import TypedDict

from dietsense.foods.catalogue import UNKNOWN, as_on_menu, default_menu
from dietsense.foods.keys import food_key
from dietsense.nutrition.coding.coder import Coder, ParsedFood, read_amount
from dietsense.nutrition.composition.database import FoodDatabase
from dietsense.nutrition.composition.search.index import index_of
from dietsense.nutrition.composition.search.terms import terms
from dietsense.nutrition.composition.words import JOINING, stem, words
from dietsense.nutrition.portions.measures import USUAL_ERROR, Grams
from dietsense.nutrition.portions.quantities import is_number, is_unit, take_quantity, tokens
from dietsense.review.aids.extras import denies_extra
from dietsense.review.views import FoodOption, food_option

_MOST_CHOICES = 12
_MOST_FREQUENT = 5
_MOST_NARROWER_NAMES = 3
#: Below a line of several foods stand so many single ones, in case it was the name of a dish.
_MOST_BESIDE_SEVERAL = 3
#: So many ways to finish a word are tried beside the word before it, and so many are searched.
_TRIED_COMPLETIONS = 10
_MOST_COMPLETIONS = 3
#: A word of fewer letters is taken to be unfinished.
_SHORTEST_WORD = 3
#: Coding a text with a slip and a vessel loads all that the coder loads on demand.
_FIRST_TEXT = "a bowl of spagetti and 1 ml of salt"

#: The name and the code of each food that a participant has had, the commonest first.
Frequent = Sequence[tuple[str, str | None]]


class FoodOffer(TypedDict):
    """A food to add, with its `grams`. Unless it `has_amount`, they are its usual portion, and are not saved."""

    choice: FoodOption
    grams: float | None
    has_amount: bool


class Choices:
    """Offers the rows of `database`, and a menu of the default foods and the study's `names`.

    A name on the menu comes before the table's rows where it fits: a model can learn it, and it is the same in every
    meal. Call `prepare` first.
    """

    def __init__(self, database: FoodDatabase, names: Iterable[str]) -> None:
        self._database = database
        self._table = database.composition
        self._study_names = list(names)
        self._lock = threading.Lock()
        self._is_prepared = False

    def prepare(self) -> None:
        """Build the index, or wait for the thread that is building it."""
        with self._lock:
            if self._is_prepared:
                return
            self._index = index_of(self._table)
            self._coder = Coder(self._table)
            self._coder.code(_FIRST_TEXT)
            names = [entry.name for entry in default_menu().values()] + self._study_names
            self._menu = {name: _telling(terms(name)) for name in names if name != UNKNOWN and as_on_menu(name) == name}
            self._menu_words = _words_by_length(self._menu)
            self._spelling = {
                stem(word): word for word in reversed(_words_by_length([*self._table.names, *self._menu]))
            }
            self._row_names = [" ".join(words(name)) for name in (*self._table.names, *self._menu)]
            self._is_prepared = True

    def search(self, text: str, frequent: Frequent = ()) -> list[FoodOption]:
        """Return the best foods for the name in `text`, whose last word may be unfinished. An amount is passed over.

        The participant's `frequent` foods come first, but one that the table does not offer follows an exact name.
        """
        found: list[FoodOption] = []
        for finished in self._finished(text) if text else ():
            if _is_only_amount(finished):
                continue
            foods = self._line(finished)
            found += self._foods_called(foods[0].name if len(foods) == 1 else finished)
        own = self._frequent(text, frequent)
        if not own:
            return _best(found)
        exact = [option for option in found if food_key(option["name"]) == food_key(text)]
        return _best([*(option for option in own if option in found), *exact, *own, *found])

    def additions(self, text: str, frequent: Frequent = ()) -> list[list[FoodOffer]]:
        """Return what the line `text` may add, the likeliest first. Each is one food or several, with their amounts.

        `frequent` is as in `search`.
        """
        read_amount(text)  # which refuses a negative one
        finished = self._finished(text)[0]
        foods = self._line(finished) if text else []
        options = self.search(text, frequent)
        if not foods:
            return [[self._offer(option, None)] for option in options]
        line = [self._offer(self._option(food, frequent), _own_amount(food)) for food in foods]
        if len(foods) > 1:
            return [line, *([self._offer(option, None)] for option in options[:_MOST_BESIDE_SEVERAL])]
        others = []
        for option in options:
            if option != line[0]["choice"]:
                row = self._database.profile(option["name"], option["code"]).row
                others.append([self._offer(option, self._coder.grams(finished, row))])
        return sorted([line, *others], key=lambda offers: offers[0]["choice"]["kcal"] is None)

    def _finished(self, text: str) -> list[str]:
        """What `text` may be once its last word is finished, the likeliest first."""
        *earlier, last = words(text) or [""]
        previous = earlier[-1] if earlier else ""
        is_joining = bool(earlier) and stem(last) in JOINING
        if not text[-1:].isalpha() or is_joining or (is_number(previous) and is_unit(last)):
            return [text]
        longer = [text[: -len(last)] + word for word in self._completions(last, previous)]
        is_synonym = terms(last) != [stem(last)]
        if len(last) >= _SHORTEST_WORD and (stem(last) in self._spelling or is_synonym):
            return [text, *longer]
        return [*longer, text]

    def _completions(self, start: str, previous: str) -> list[str]:
        """Longer words that begin with `start`. Those that share a row with the `previous` word come first."""

        def is_apart(word: str) -> bool:
            said = self._index.terms(f"{previous} {word}")
            return not any(
                all(self._index.has(match.row, term) for term in said) for match in self._index.rank(tuple(said))
            )

        nouns = [self._spelling[noun] for noun in self._index.completions(start) if noun in self._spelling]
        beside = _words_by_length(name for name, its_terms in self._menu.items() if stem(previous) in its_terms)
        known = dict.fromkeys([*beside, *nouns, *self._menu_words])
        longer = [word for word in known if word.startswith(start) and word != start][:_TRIED_COMPLETIONS]
        return sorted(longer, key=is_apart)[:_MOST_COMPLETIONS]

    def _line(self, text: str) -> list[ParsedFood]:
        """The foods of `text` if it has several, or an amount. A food's name, as `Soup, tomato`, is no such line."""
        start = " ".join(words(text))
        if any(name == start or ("," in text and name.startswith(start)) for name in self._row_names):
            return []
        foods = self._coder.code(text)
        return foods if len(foods) > 1 or any(food.is_stated for food in foods) else []

    def _foods_called(self, name: str) -> list[FoodOption]:
        """The menu's name for this very food, the table's best row, narrower names on the menu, and other rows."""
        said = _telling(self._index.terms(as_on_menu(name)))
        narrower = sorted((entry for entry, its_terms in self._menu.items() if said and said < its_terms), key=len)
        found = [self._table.preferred(match.row) for match in self._index.search(name, _MOST_CHOICES)]
        rows = [self._row_option(row, name) for row in found[:1]] + [self._row_option(row) for row in found[1:]]
        on_menu = [food_option(entry, None, self._database) for entry in narrower[:_MOST_NARROWER_NAMES]]
        return [*self._same_on_menu(name), *rows[:1], *on_menu, *rows[1:]][: _MOST_CHOICES - _MOST_COMPLETIONS]

    def _same_on_menu(self, name: str) -> list[FoodOption]:
        """The menu's names that mean just what `name` does, with the one that is spelled like it first."""
        name = as_on_menu(name)
        meanings = (_telling(terms(name)), _telling(self._index.terms(name)))
        same = [entry for entry, its_terms in self._menu.items() if its_terms and its_terms in meanings]
        same.sort(key=lambda entry: (food_key(entry) != food_key(name), entry[0] != name[0]))
        return [food_option(entry, None, self._database) for entry in same]

    def _frequent(self, text: str, frequent: Frequent) -> list[FoodOption]:
        """Those of the `frequent` foods whose name has a word that starts with each word of `text`."""
        starts = [stem(word) for word in words(text)]
        options = []
        for name, code in frequent:
            has_words = all(any(stem(word).startswith(start) for word in words(name)) for start in starts)
            if has_words and name != UNKNOWN and (code is None or self._table.row(code) is not None):
                options.append(food_option(name, code, self._database))
            if len(options) == _MOST_FREQUENT:
                break
        return options

    def _option(self, food: ParsedFood, frequent: Frequent) -> FoodOption:
        """A frequent food stands for `food` if its name has the same words, and the coder rates its row highly."""
        likely_rows = {self._table.names[row] for row in (food.row, *food.rivals) if row is not None}
        options = [option for option in self._frequent(food.name, frequent) if option["row"] in likely_rows]
        options += self._same_on_menu(food.name)
        if food.row is not None:
            options.append(self._row_option(food.row, food.name))
        return _best([*options, food_option(food.name, None, self._database)])[0]

    def _row_option(self, row: int, typed: str = "") -> FoodOption:
        """It keeps a `typed` name such as `black coffee`, which says more than the row's."""
        name = typed if denies_extra(typed, self._table.foods[row]) else self._table.names[row]
        return food_option(name, self._table.codes[row], self._database)

    def _offer(self, option: FoodOption, grams: Grams | None) -> FoodOffer:
        if grams:
            return FoodOffer(choice=option, grams=round(grams.value, 2), has_amount=True)
        usual_grams = self._database.profile(option["name"], option["code"]).usual_grams
        return FoodOffer(choice=option, grams=usual_grams, has_amount=False)


def _telling(all_terms: list[str]) -> frozenset[str]:
    return frozenset(all_terms) - JOINING


def _words_by_length(names: Iterable[str]) -> list[str]:
    return sorted({word for name in names for word in words(name)}, key=lambda word: (len(word), word))


def _is_only_amount(text: str) -> bool:
    quantity, other_words = take_quantity(tokens(text))
    return quantity.count is not None and not _telling(list(map(stem, other_words)))


def _own_amount(food: ParsedFood) -> Grams | None:
    """An amount that was typed, or that is surer than a usual portion, as that of the milk in tea is."""
    return food.grams if food.grams and (food.is_stated or food.grams.error < USUAL_ERROR) else None


def _best(options: list[FoodOption]) -> list[FoodOption]:
    """The first of the `options`, each once, and those with nutrients before those without."""
    distinct = {(option["name"], option["code"]): option for option in options}
    return sorted(list(distinct.values())[:_MOST_CHOICES], key=lambda option: option["kcal"] is None)
