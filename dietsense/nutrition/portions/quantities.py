"""Amounts as people say them: `150 g`, `1½ cups`, `half a large glass`, `2 x 330 ml`, `a couple of slices`."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from dietsense.nutrition.composition.words import fold, word_set
from dietsense.nutrition.portions.set_phrases import with_set_phrases
from dietsense.nutrition.portions.units import MASS_UNITS, VOLUME_UNITS, Unit, unit_named

_NUMBER_NAMES = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen"
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_NUMBER_WORDS = (
    {name: float(value) for value, name in enumerate(f"{_NUMBER_NAMES} seventeen eighteen nineteen".split()) if value}
    | {name: 10.0 * value for value, name in enumerate(_TENS.split(), start=2)}
    | {"single": 1.0, "couple": 2.0, "pair": 2.0, "few": 3.0, "several": 4.0}
)
_MULTIPLES = {"dozen": 12.0, "hundred": 100.0, "thousand": 1000.0}
_FRACTION_WORDS = {"half": 1 / 2, "halves": 1 / 2, "third": 1 / 3, "thirds": 1 / 3, "quarter": 1 / 4, "quarters": 1 / 4}
ARTICLES = frozenset({"a", "an", "another"})

#: Each word for a size, with the size that tables call it.
SIZES = {
    **dict.fromkeys(["mini", "miniature", "tiny", "bitesize", "funsize"], "miniature"),
    **dict.fromkeys(word_set("small little sm thin snacksize kids child personal tall"), "small"),
    **dict.fromkeys(["medium", "med", "regular", "normal", "standard", "average", "grande"], "medium"),
    **dict.fromkeys(word_set("large big lg thick heaped heaping kingsize venti"), "large"),
    **dict.fromkeys(["extralarge", "xl", "huge", "giant", "jumbo"], "extralarge"),
}
#: Measures whose weight depends on the food.
HOUSEHOLD_MEASURES = word_set(
    "slice piece serving portion helping order plate plateful bowl bowlful glass mug can tin bottle "
    "carton box pouch packet pack package sachet bag pot tub container jar handful scoop spoon spoonful "
    "ladle shot pat knob square wedge chunk cube strip rasher link stalk sprig leaf clove ear bunch head "
    "bite mouthful sip splash dash drizzle dollop pinch sprinkle touch hint bit drop item unit each whole "
    "section segment spear cubicinch surfaceinch footlong tube"
)
#: These are measures before `of` or in a column of units, and otherwise part of a food's name.
_MEASURES_OR_FOODS = word_set("bar stick fillet filet patty roll loaf cone ball drink cob")
#: These are measures only before the food, as in `a bowl of rice`. A `burrito bowl` is a dish.
_LEADING_ONLY = word_set("bowl pot bite head leaf strip link ear square drop bit whole touch hint pat shot")
_PACKAGES = frozenset({"packet", "pack", "package", "box", "bag", "order", "serving", "portion", "plate"})
_IRREGULAR_PLURALS = {"leaves": "leaf", "loaves": "loaf", "patties": "patty"}

_TOKEN = re.compile(
    r"\d{1,2}:\d\d|\d+(?:\.\d+)? ?(?:%|percent\b)|7 ?-?up|\b[a-z]\d\b|\d+/\d+|\d+(?:[.,]\d+)?|(?<!\w)\.\d+"
    r"|[^\W\d]+(?:['’][^\W\d_]+)?(?:&[^\W\d_]\b)?|w/|[,;.!?:+&()\n]"
)
#: A number before one of these is no amount of food.
_NOT_AMOUNTS = word_set(
    "am pm o'clock min mins minute minutes hour hours inch inches in cm kcal cal calorie calories kj day "
    "days grain layer people types kinds"
)


@dataclass(frozen=True)
class Quantity:
    """An amount: a `count`, of a `unit` of mass or volume, or of a household `measure`, or of whole pieces.

    `size` is one of the values of `SIZES`. A quantity without a count has only a size or a measure, or an article.
    """

    count: float | None = None
    unit: Unit | None = None
    measure: str | None = None
    size: str | None = None
    has_article: bool = False

    @property
    def is_stated(self) -> bool:
        """Whether anything at all was said of the amount."""
        return self != Quantity()

    @property
    def is_definite(self) -> bool:
        """Whether more than an article or a size was said."""
        return bool(self.count is not None or self.unit or self.measure)


def tokens(text: str) -> list[str]:
    """Return the numbers, words and punctuation marks of `text`, in lower case and without accents."""
    text = re.sub("[¼-¾⅐-⅞]", lambda sign: " " + unicodedata.normalize("NFKD", sign[0]).replace("⁄", "/") + " ", text)
    return _TOKEN.findall(with_set_phrases(fold(text).replace("×", " x ")))


def is_unit(token: str) -> bool:
    """Return whether `token` is a unit of mass or of volume."""
    return _unit(token) is not None


def is_number(token: str) -> bool:
    """Return whether `token` is a number in digits."""
    return _digits(token) is not None


def take_quantity(phrase: Sequence[str], *, is_amount: bool = False) -> tuple[Quantity, list[str]]:
    """Return the quantity among the tokens of a `phrase`, and its other words.

    If the phrase `is_amount` and names no food, a word such as `bar` is a measure.
    """
    quantity = Quantity()
    rest: list[str] = []
    position = 0
    while position < len(phrase):
        token = phrase[position]
        value, end = _read_number(phrase, position)
        following = phrase[end] if end < len(phrase) else ""
        if value is not None and following in _NOT_AMOUNTS:
            end += 1
        elif value is not None and rest[-1:] == ["not"]:
            rest.pop()
        elif value is not None and (unit := _unit(following)):
            quantity = _with_unit(quantity, value, unit)
            end += 1
        elif value is not None:
            if not (quantity.unit and _starts_name(phrase[position - 1], following)):
                quantity = _with_count(quantity, value)
        else:
            end = position + 1
            is_measure = is_amount or phrase[end : end + 1] == ["of"]
            is_first = not rest or phrase[position - 1] in SIZES or phrase[position - 1] in ARTICLES
            if (read := _with_word(quantity, token, is_measure=is_measure, is_first=is_first)) is not None:
                quantity = read
            elif token != "x":
                rest += token.split("_")
        position = end
    return quantity, rest


def _starts_name(before: str, following: str) -> bool:
    """Whether a number after a weight or a volume multiplies nothing: `200 g 3 bean salad`, but not `330 ml 2 cans`."""
    is_measure = _with_word(Quantity(), following, is_measure=False, is_first=True) is not None
    return is_unit(before) and following not in ("", "x", "times") and not is_measure


def _with_count(quantity: Quantity, value: float) -> Quantity:
    """`half a dozen` multiplies, and `a packet of two biscuits` counts biscuits."""
    if quantity.measure in _PACKAGES and not quantity.unit:
        quantity = replace(quantity, measure=None)
    return replace(quantity, count=value * (1 if quantity.count is None else quantity.count))


def _with_unit(quantity: Quantity, value: float, unit: Unit) -> Quantity:
    """`2 x 330 ml` multiplies, `1 lb 4 oz` adds up, and a weight beside a volume is the surer of the two."""
    if not quantity.unit:
        times = 1 if quantity.count is None else quantity.count
        return replace(quantity, count=value * times, unit=unit)
    if (quantity.unit.symbol, unit.symbol) in (("lb", "oz"), ("kg", "g")):
        return replace(quantity, count=value + (quantity.count or 1) * quantity.unit.size / unit.size, unit=unit)
    is_surer = unit in MASS_UNITS or quantity.unit.symbol == "cup"
    return replace(quantity, count=value, unit=unit) if is_surer and quantity.unit not in MASS_UNITS else quantity


def _with_word(quantity: Quantity, token: str, *, is_measure: bool, is_first: bool) -> Quantity | None:
    """The quantity with a word that tells of it, or None for any other word."""
    if token in ARTICLES:
        return replace(quantity, has_article=True)
    if token in SIZES:
        return replace(quantity, size=quantity.size or SIZES[token])
    if (unit := _unit(token)) and (is_measure or (is_first and len(token) > 2 and unit.symbol != "lb")):
        return quantity if quantity.unit else replace(quantity, unit=unit)
    singular = _IRREGULAR_PLURALS.get(token) or re.sub(r"(?<=ss|sh|ch|.x)es$|(?<!s)s$", "", token)
    if singular in _MEASURES_OR_FOODS and not is_measure:
        return None
    if singular in _LEADING_ONLY and not is_measure and (not is_first or singular in ("whole", "pot")):
        return None
    if singular in HOUSEHOLD_MEASURES or singular in _MEASURES_OR_FOODS:
        is_vaguer = quantity.measure and singular in ("serving", "portion", "each", "bite", "piece")
        return quantity if is_vaguer else replace(quantity, measure=singular)
    return None


@lru_cache(10_000)
def _unit(token: str) -> Unit | None:
    return unit_named(token, (*MASS_UNITS, *VOLUME_UNITS))


def _read_number(phrase: Sequence[str], start: int) -> tuple[float | None, int]:
    """The number that starts at `start`, if one does, and where it ends."""

    def at(position: int) -> str:
        return phrase[position] if position < len(phrase) else ""

    value = _digits(at(start))
    end = start + 1
    if value is None:
        value = _NUMBER_WORDS.get(at(start)) or _MULTIPLES.get(at(start))
        if value is None:
            return _FRACTION_WORDS.get(at(start)), end
        if value >= 20 and _NUMBER_WORDS.get(at(end), 10) < 10:  # twenty five
            value += _NUMBER_WORDS[at(end)]
            end += 1
    if at(end) in _MULTIPLES:
        value *= _MULTIPLES[at(end)]
        end += 1
    if value >= 100 and at(end + (at(end) == "and")) in _NUMBER_WORDS:  # a hundred and fifty
        rest, end = _read_number(phrase, end + (at(end) == "and"))
        return value + (rest or 0), end
    if list(phrase[end : end + 3]) == ["and", "a", "half"]:
        return value + 0.5, end + 3
    if "/" in at(end) and (fraction := _digits(at(end))) is not None:
        return value + fraction, end + 1
    if at(end) in ("or", "to") and (upper := _digits(at(end + 1)) or _NUMBER_WORDS.get(at(end + 1))):
        return (value + upper) / 2, end + 2
    return value, end


@lru_cache(10_000)
def _digits(token: str) -> float | None:
    if not re.fullmatch(r"\d*[.,]?\d+(/\d*[1-9]\d*)?", token, re.ASCII):
        return None
    numerator, _, denominator = token.replace(",", ".").partition("/")
    return float(numerator) / float(denominator or 1)
