"""One food as a text mentions it, and what a composition table makes of its words."""

from dataclasses import dataclass, field

from dietsense.nutrition.composition.default_links import Fit
from dietsense.nutrition.composition.search.index import Match, index_of
from dietsense.nutrition.composition.search.names import head_of
from dietsense.nutrition.composition.search.spelling import is_english
from dietsense.nutrition.composition.search.vocabulary import NAMELESS, SHAPES
from dietsense.nutrition.composition.table import Composition, FoodRow
from dietsense.nutrition.composition.words import JOINING, stem, term_set
from dietsense.nutrition.portions.quantities import Quantity
from dietsense.nutrition.portions.units import MASS_UNITS

#: Measures that only say that there was a little of something.
TRACES = frozenset({"touch", "hint", "bit", "sprinkle", "dash"})

#: A phrase that ends in one of these tells of the food before it.
_QUALITIES = term_set("flavored taste texture goodness filled coating topping crust center kick aroma base shell")
#: Ordinary words that only some row's other name has are a food if they score above this.
_SURE_SCORE = -1.5


@dataclass
class Mention:
    """One food of a text: its `words` as typed, their `terms`, and its `quantity`.

    `unknown` has its words that are neither English nor in any food's name. It may be `added_to` an earlier food, as
    milk is to tea, or it `stands_apart` from those. While it `takes_contents`, a list goes on to say what is in it.
    `joiner` is the word or sign before it.
    """

    words: list[str]
    terms: list[str]
    quantity: Quantity
    unknown: list[str] = field(default_factory=list)
    added_to: "Mention | None" = None
    takes_contents: bool = False
    stands_apart: bool = False
    joiner: str = ""

    @property
    def is_weighed(self) -> bool:
        """Whether its amount is a weight."""
        return self.quantity.unit in MASS_UNITS

    @property
    def is_all_unknown(self) -> bool:
        """Whether it has words, and nobody knows any of them."""
        return bool(self.words) and self.unknown == self.words


class MentionReader:
    """Reads mentions against the names of `composition`."""

    def __init__(self, composition: Composition) -> None:
        self.foods = composition.foods
        self.index = index_of(composition)

    def mention(self, words: list[str], quantity: Quantity) -> Mention:
        """Return the mention of one food by these `words`, in this `quantity`."""
        terms = self.index.terms(" ".join(words))
        unknown = [word for word in words if self._is_unknown(word)]
        return Mention(words=list(words), terms=terms, quantity=quantity, unknown=unknown)

    def matches(self, terms: list[str]) -> list[Match]:
        """Return the best rows for the `terms` of a mention."""
        return self.index.rank(tuple(terms))

    def best(self, mention: Mention) -> FoodRow | None:
        """Return the best row for `mention`, or None if no row has its words."""
        matches = self.matches(mention.terms)
        return self.foods[matches[0].row] if matches else None

    def has_own_row(self, mention: Mention) -> bool:
        """Return whether the best row for `mention` has all that it says."""
        matches = self.matches(mention.terms) if self.nouns(mention) else []
        return bool(matches) and self.index.fit(mention.terms, matches[0].row) == Fit.SAME

    def nouns(self, mention: Mention) -> list[str]:
        """Return the terms of `mention` that could name a food alone."""
        return [term for term in mention.terms if term in self.index.nouns and term not in SHAPES]

    def head(self, mention: Mention) -> str | None:
        """Return the noun of `mention` that says what the food is."""
        return head_of([term for term in mention.terms if term in self.index.nouns or term == "with"])

    def known_terms(self, mention: Mention) -> list[str]:
        """Return the terms of `mention` that some food's name has, without those that only join others."""
        return [term for term in mention.terms if self.index.knows(term) and term not in JOINING]

    def names_food(self, mention: Mention) -> bool:
        """Return whether `mention` has a noun that some food goes by, or is a row's whole name, as `frozen dinner`."""
        if self.nouns(mention) or self.index.link(mention.terms):
            return True
        as_typed = filter(self.index.knows, map(stem, mention.words))  # a synonym may have made one term of them
        known = {*self.known_terms(mention), *as_typed} - JOINING
        matches = self.matches(mention.terms) if len(known) > 1 and mention.quantity.is_stated else []
        return bool(matches) and all(term in known for term in self.index.first_terms(matches[0].row))

    def is_food(self, mention: Mention) -> bool:
        """Return whether `mention` is of a food. A thing that was counted or weighed is one even if no table has it."""
        has_amount = mention.quantity.is_definite
        if has_amount and mention.unknown:
            return True
        if not self.names_food(mention):
            is_thing = "of" in mention.words[:-1] or not SHAPES.isdisjoint(mention.terms[1:][-1:])
            return mention.is_weighed and is_thing and not NAMELESS.issuperset(mention.terms[-1:])
        if has_amount:
            return True
        if self.index.common_nouns.isdisjoint(mention.terms) and not self._is_evident(mention):
            matches = self.matches(mention.terms)
            return not self.nouns(mention) or any(match.score > _SURE_SCORE for match in matches)
        content = [term for term in mention.terms if self.index.knows(term) or term in _QUALITIES]
        return _QUALITIES.isdisjoint(content[-1:])

    def _is_evident(self, mention: Mention) -> bool:
        """Whether a rare noun is surely meant as a food: it stands alone, or is a brand or an everyday name."""
        is_brand = any(not is_english(word) for word in mention.words if word.isalpha())
        return is_brand or len(mention.words) == 1 or bool(self.index.link(mention.terms))

    def _is_unknown(self, word: str) -> bool:
        if not word.isalpha() or len(word) < 3:
            return False
        return not any(map(self.index.knows, self.index.terms(word))) and not is_english(word)
