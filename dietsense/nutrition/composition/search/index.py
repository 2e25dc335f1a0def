"""Rank the rows of a composition table for the name of one food.

A row loses points for each term that was said and that it lacks, and for each term of its name that was left unsaid.
It gains points for being a common food.
"""

import itertools
import math
import threading
import weakref
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from dietsense.nutrition.composition.categories import kind_word
from dietsense.nutrition.composition.default_links import DefaultLink, Fit, default_links
from dietsense.nutrition.composition.search.names import Name, head_of, is_noun, main_names, other_names, read_name
from dietsense.nutrition.composition.search.spelling import Speller, is_english
from dietsense.nutrition.composition.search.terms import NO, opposite, synonym_words, terms
from dietsense.nutrition.composition.search.vocabulary import CLASSES, MILD, NAMELESS, PLAIN, PRAISE, SHAPES
from dietsense.nutrition.composition.table import Composition, FoodRow
from dietsense.nutrition.composition.words import JOINING, WITH, stem, term_set, words

# What a row loses for lacking a term that was said.
_HEAD_WEIGHT = 11.0
_NOUN_WEIGHT = 5.0
_KIND_WEIGHT = 4.0
_PRAISE_WEIGHT = 0.8
_PLAIN_WEIGHT = 1.2
_ABSENCE_WEIGHT = 3.0
#: A term after `with` weighs this share.
_WITH_SHARE = 0.6
_CONTRADICTION_COST = 2.5
#: A term counts as this much said if it is only praise, and as this much present if only a row's other name has it.
_PRAISE_SHARE = 0.5
_OTHER_NAME_SHARE = 0.75
#: Under another name, a row has this cost, and this share of the costs of its main name.
_OTHER_NAME_COST = 0.6
_MAIN_NAME_SHARE = 0.55
# What a row gains: for each pair of terms in the order said, for the same head, and for being a bundled link.
_ORDER_GAIN = 1.0
_HEAD_GAIN = 0.8
_LINK_GAIN = 5.0
#: For `chocolate with nuts`, a row gains this if it is of the kind that `chocolate` is linked to, and has the nuts.
_SAME_KIND_GAIN = 2.5
_UNSPECIFIED_GAIN = 0.3
_RANK_GAIN = 0.5
_RAREST_RANK = 2500
#: A study's own food gains this where its whole name is said. A row that is no food of FNDDS is seldom eaten as it is.
_OWN_GAIN = 12.0
_NO_TWIN_COST = 2.0


@dataclass(frozen=True, slots=True)
class Match:
    """A `row` that a search found. A higher `score` is better, and differences of scores are logarithms of odds."""

    row: int
    score: float


@dataclass(frozen=True)
class _Posting:
    """The `places` at which a term stands, as numbers of names or of rows, with a value for each."""

    places: np.ndarray
    values: np.ndarray


class FoodIndex:
    """Searches the names of `composition`."""

    def __init__(self, composition: Composition) -> None:
        self._foods = composition.foods
        self._main_terms: list[set[str]] = []
        self._all_terms: list[set[str]] = []
        #: The terms that can name a food alone, and those of them that are more than a part of some brand's name.
        self.nouns: set[str] = set()
        self.common_nouns: set[str] = set()
        self._row_of_code = {food.code: row for row, food in enumerate(self._foods)}
        self._links = _links_by_terms(composition)
        linked_names: defaultdict[int | None, list[Name]] = defaultdict(list)
        for link in self._links.values():
            linked_names[composition.row(link.code)].append(read_name(link.food))
        entries: list[tuple[int, Name, dict[str, float], float]] = []
        all_main_names = [main_names(food) for food in self._foods]
        self._heads = [names[0].head for names in all_main_names]
        head_counts = Counter(self._heads)
        for row, (food, main) in enumerate(zip(self._foods, all_main_names, strict=True)):
            others, links = other_names(food), linked_names.get(row, [])
            gain = _usualness(food)
            if composition.stacked and food.category is None:
                gain -= _NO_TWIN_COST
            entries += [(row, name, name.costs, gain) for name in main]
            beside_other_name = {term: cost * _MAIN_NAME_SHARE for term, cost in main[0].costs.items()}
            for name in others:
                # `chicken` among the other names of a soup is a flavour, and no name for the soup.
                is_flavour = name.head != main[0].head and head_counts[name.head] > 2 and len(name.costs) == 1
                if name.head and not is_flavour:
                    entries.append((row, name, beside_other_name | name.costs, gain - _OTHER_NAME_COST))
            entries += [(row, name, name.costs, 0.0) for name in links]
            self._main_terms.append({term for name in main for term in name.costs} | term_set(kind_word(food) or ""))
            self._all_terms.append({term for name in (*others, *links) for term in name.costs} | self._main_terms[-1])
            self.nouns.update(noun for name in (*main, *others, *links) for noun in name.nouns)
            self.common_nouns.update(noun for name in (*main, *links) for noun in name.nouns)
        self._index_names(entries)
        self._own_names = {
            number: frozenset(name.costs)
            for number, (row, name, _, _) in enumerate(entries)
            if row < composition.layers[0].stop and composition.layers[0].is_own
        }
        counts = Counter(term for row_terms in self._all_terms for term in row_terms)
        self._synonym_words = set(synonym_words()) - JOINING - NAMELESS
        counts.update(synonym_words())
        self._speller = Speller(counts)
        self.rank = lru_cache(20_000)(self._rank)

    def _index_names(self, entries: Sequence[tuple[int, Name, dict[str, float], float]]) -> None:
        """Each of the `entries` is a row, a name of it, the costs of that name's terms, and its gain."""
        self._row_of_name = np.array([row for row, _, _, _ in entries], dtype=np.intp)
        self._base_scores = np.array([gain - sum(costs.values()) for _, _, costs, gain in entries], np.float32)
        costs_by_term: defaultdict[str, dict[int, float]] = defaultdict(dict)
        self._names_by_pair: defaultdict[tuple[str, str], list[int]] = defaultdict(list)
        self._names_by_head: defaultdict[str | None, list[int]] = defaultdict(list)
        for number, (_, name, costs, _) in enumerate(entries):
            for term, cost in costs.items():
                costs_by_term[term][number] = cost
            for pair in itertools.pairwise(name.costs):
                self._names_by_pair[pair].append(number)
            self._names_by_head[name.head].append(number)
        self._costs = {term: _posting(costs) for term, costs in costs_by_term.items()}
        shares_by_term: defaultdict[str, dict[int, float]] = defaultdict(dict)
        for row, row_terms in enumerate(self._all_terms):
            for term in row_terms:
                in_other_name = 0.0 if term.startswith(NO) else _OTHER_NAME_SHARE
                shares_by_term[term][row] = 1.0 if term in self._main_terms[row] else in_other_name
        self._shares = {term: _posting(shares) for term, shares in shares_by_term.items()}
        self._kind_of = _kinds((row, name) for row, name, costs, _ in entries if costs is name.costs)

    def terms(self, text: str) -> list[str]:
        """Return the terms of `text`, with slips of spelling mended."""
        return terms(" ".join(map(self._speller.mend, words(text.replace("%", " percent").replace("&", " and ")))))

    def knows(self, term: str) -> bool:
        """Return whether any name has `term`, or its opposite."""
        return term in self._costs or opposite(term) in self._costs

    def has(self, row: int, term: str) -> bool:
        """Return whether a name of `row` has `term`."""
        return term in self._all_terms[row]

    def is_food_word(self, word: str) -> bool:
        """Return whether `word` may be part of a food's name, and does more than join or praise."""
        return stem(word) in self._synonym_words or any(
            term not in JOINING and self._is_telling(term.removeprefix(NO)) for term in self.terms(word)
        )

    def link(self, said: Sequence[str]) -> DefaultLink | None:
        """Return the bundled link whose name is the terms that were `said`, but for any praise, or None."""
        weights = self._weights(said)
        telling = tuple(term for term, weight in weights.items() if weight > _PRAISE_WEIGHT)
        return self._links.get(tuple(weights)) or self._links.get(telling)

    def fit(self, said: Sequence[str], row: int) -> Fit:
        """Return whether `row` has all that matters of the terms that were `said`, or is only the nearest row."""
        link = self.link(said)
        if link and link.fit and self._row_of_code[str(link.code)] == row:
            return link.fit
        mattering = [term for term, weight in self._weights(said).items() if weight > _PLAIN_WEIGHT]
        lacking = [term for term in mattering if not self.has(row, term) and not term.startswith(NO)]
        return Fit.SAME if MILD.issuperset(lacking) else Fit.NEAREST

    def first_terms(self, row: int) -> list[str]:
        """Return the terms of the first part of the main name of `row`."""
        return list(read_name(self._foods[row].name.partition(",")[0]).costs)

    def search(self, text: str, most: int = 10) -> list[Match]:
        """Return at `most` so many rows for the food that `text` names, the best first."""
        return self.rank(tuple(self.terms(text)), most)

    def completions(self, start: str) -> list[str]:
        """Return the nouns that begin with the unfinished word `start`, the commonest first."""
        nouns = [noun for noun in self.nouns if noun.startswith(stem(start))]
        return sorted(nouns, key=lambda noun: (-len(self._shares[noun].places), noun))

    def _rank(self, said: tuple[str, ...], most: int = 10) -> list[Match]:
        """The best rows for the terms that were `said`. A row must have one of their nouns, if they have any."""
        weights = self._weights(said)
        scores = self._base_scores.copy()
        is_candidate = np.zeros(len(scores), bool)
        needed = [term for term in weights if is_noun(term)] or list(weights)
        for term, weight in weights.items():
            present = self._presence(term)
            scores -= weight * (1 - present)
            if term in needed:
                is_candidate |= present > 0
            if contrary := self._costs.get(opposite(term)):
                scores[contrary.places] -= _CONTRADICTION_COST
        for term, share in self._shares_said(weights).items():
            scores[self._costs[term].places] += share * self._costs[term].values
        for pair in itertools.pairwise(weights):
            scores[self._names_by_pair.get(pair, [])] += _ORDER_GAIN
        if head := head_of([term for term in said if term in weights or term in WITH]):
            scores[self._names_by_head.get(head, [])] += _HEAD_GAIN
        if link := self.link(said):
            scores[self._row_of_name == self._row_of_code[str(link.code)]] += _LINK_GAIN
        if rows := self._linked_kind_with(said):
            scores[np.isin(self._row_of_name, rows)] += _SAME_KIND_GAIN
        for number, own_terms in self._own_names.items():
            is_candidate[number] = own_terms <= weights.keys() and (not head or head in own_terms)
            scores[number] += _OWN_GAIN
        return self._best_rows(scores, np.flatnonzero(is_candidate), most)

    def _linked_kind_with(self, said: Sequence[str]) -> list[int]:
        """The rows that have all that was `said`, and are of the kind of the everyday food before its `with`."""
        before_with = list(itertools.takewhile(lambda term: term not in WITH, said))
        has_addition = not self.nouns.isdisjoint(said[len(before_with) :])
        link = self.link(before_with) if has_addition else None
        if not link:
            return []
        telling = {term for term in said if self._is_telling(term)} - JOINING
        linked_head = self._heads[self._row_of_code[str(link.code)]]
        return [row for row, head in enumerate(self._heads) if head == linked_head and telling <= self._main_terms[row]]

    def _weights(self, said: Sequence[str]) -> dict[str, float]:
        """What a row loses for lacking each known term."""
        known = [term for term in said if term in WITH or (term not in JOINING and self.knows(term))]
        head = head_of([term for term in known if term in self.nouns or term in WITH])
        if head and head not in self.common_nouns and is_english(head):  # water straight from the tap
            head = head_of([term for term in known if term in self.common_nouns or term in WITH]) or head
        weights: dict[str, float] = {}
        share = 1.0
        for term in known:
            if term in WITH:
                share = _WITH_SHARE if weights else share
            elif term == head:
                weights[term] = _KIND_WEIGHT if term in SHAPES else _HEAD_WEIGHT
            else:
                weights.setdefault(term, share * self._weight(term))
        return weights

    def _weight(self, term: str) -> float:
        if term.startswith(NO):
            return _ABSENCE_WEIGHT
        if term in PRAISE or not self._is_telling(term):
            return _PRAISE_WEIGHT
        if term in PLAIN and term != "raw":
            return _PLAIN_WEIGHT
        return _NOUN_WEIGHT if term in self.nouns else _KIND_WEIGHT

    def _is_telling(self, term: str) -> bool:
        """An adjective that only some brand's name has, as `delicious`, tells nothing of a food."""
        return is_noun(term) or self._shares[term].values.max() == 1 if term in self._shares else False

    def _presence(self, term: str) -> np.ndarray:
        """How far each name has `term`, from 0 to 1."""
        in_rows = np.zeros(len(self._foods), np.float32)
        if term not in self._costs:
            return in_rows[self._row_of_name]
        in_rows[self._shares[term].places] = self._shares[term].values
        in_names = in_rows[self._row_of_name]
        in_names[self._costs[term].places] = 1
        return in_names

    def _shares_said(self, said: Iterable[str]) -> dict[str, float]:
        """How far each term counts as said. `cheddar` all but says `cheese`."""
        shares = {term: _PRAISE_SHARE if term in PRAISE else 1.0 for term in said if term in self._costs}
        for term in list(shares):
            if term in self._kind_of:
                kind, share = self._kind_of[term]
                shares[kind] = max(share, shares.get(kind, 0))
        return shares

    def _best_rows(self, scores: np.ndarray, candidates: np.ndarray, most: int) -> list[Match]:
        best: dict[int, float] = {}
        for name in candidates[np.argsort(-scores[candidates], kind="stable")]:
            best.setdefault(int(self._row_of_name[name]), float(scores[name]))
            if len(best) == most:
                break
        return [Match(row, score) for row, score in best.items()]


_INDEXES: "weakref.WeakKeyDictionary[Composition, FoodIndex]" = weakref.WeakKeyDictionary()
_INDEXES_LOCK = threading.Lock()


def index_of(composition: Composition) -> FoodIndex:
    """Return the index of `composition`, which is built once."""
    with _INDEXES_LOCK:
        if composition not in _INDEXES:
            _INDEXES[composition] = FoodIndex(composition)
        return _INDEXES[composition]


def _posting(values: dict[int, float]) -> _Posting:
    return _Posting(np.fromiter(values, np.intp), np.fromiter(values.values(), np.float32))


def _usualness(food: FoodRow) -> float:
    """The gain of a food that is common, or that stands for any kind of it."""
    gain = 0.0 if food.rank is None else _RANK_GAIN * math.log(_RAREST_RANK / (food.rank + 15))
    is_unspecified = "NFS" in food.name or "NS as to" in food.name
    return gain + _UNSPECIFIED_GAIN * is_unspecified


def _links_by_terms(composition: Composition) -> dict[tuple[str, ...], DefaultLink]:
    """The everyday names that the bundled links give to rows of FNDDS."""
    links = {}
    for link in default_links().values():
        row = composition.row_in(composition.fndds_layer, link.code)
        if row is not None:
            links[tuple(read_name(link.food).costs)] = replace(link, code=composition.codes[row])
    return links


def _kinds(names: Iterable[tuple[int, Name]]) -> dict[str, tuple[str, float]]:
    """For a noun that mostly stands under one head, that head and how surely it follows: `cod` is a `fish`."""
    heads: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for _, name in names:
        if name.head:
            for term in name.costs:
                heads[term][name.head] += 1
    kinds = {}
    for term, counts in heads.items():
        head, count = counts.most_common(1)[0]
        is_attested = count > 2 or head in CLASSES
        if is_noun(term) and head != term and is_attested:
            kinds[term] = head, min(1.0, count / counts.total() / 0.7) * 0.9
    return kinds
