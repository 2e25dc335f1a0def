"""What a table's cells mean: missing values, numbers, and one spelling per name."""

import math
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable

from dietsense.errors import InputError

#: Text that a spreadsheet would run, with any apostrophes that already guard it.
FORMULA = re.compile(r"'*(\s*[=+\-@]|[\t\r])")

_MISSING = frozenset({"", "?", "-", "–", "—", ".", "na", "n/a", "n.a.", "#n/a", "nan", "null", "<na>", "\\n"})
_GROUPED = {mark: re.compile(rf"[+-]?[1-9]\d{{0,2}}(\{mark}\d{{3}})+") for mark in ",."}


def clean_cell(text: str) -> str:
    """A cell without stray spaces, quotes, or the apostrophe that guards against formulas. Its lines become a list."""
    lines = unicodedata.normalize("NFC", re.sub("[\u200b\ufeff]", "", text)).splitlines()
    text = "; ".join(" ".join(line.split()) for line in lines if line.strip())
    if text.startswith("'") and FORMULA.match(text) and not text.endswith("'"):
        return text[1:]
    if len(text) > 1 and text[0] + text[-1] in ("''", '""', "“”", "‘’") and text[0] not in text[1:-1]:
        return text[1:-1].strip()
    return text


def is_missing(cell: str) -> bool:
    return cell.casefold() in _MISSING


def number(cell: str) -> float | None:
    """The value of `12.5`, `12,5`, `1.234,5`, `1 234` or `75 %`. None for other text."""
    text = re.sub(r"(?<=\d)[ '’](?=\d{3}\b)| ?%$", "", unicodedata.normalize("NFKC", cell)).replace("−", "-")
    decimal = max(",.", key=text.rfind)
    if text.count(decimal) > 1 and _GROUPED[decimal].fullmatch(text):
        text = text.replace(decimal, "")
    elif "," in text and "." in text:
        whole, _, fraction = text.rpartition(decimal)
        if not _GROUPED[",.".replace(decimal, "")].fullmatch(whole):
            return None
        text = f"{re.sub('[,.]', '', whole)}.{fraction}"
    if not re.fullmatch(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?", text):
        return None
    value = float(text.replace(",", "."))
    return value if math.isfinite(value) else None


def check_thousands(cells: Iterable[tuple[str, str]], *, whole: bool = False) -> None:
    """Refuse a column of (cell, place) in which `1,234` or `1.234` could be either size.

    `whole` marks a quantity that people seldom give to three decimals, such as grams or a clock's offset.
    """
    cells = list(cells)
    for mark, other in (",.", ".,"):
        marked = [(cell, place) for cell, place in cells if cell.count(mark) == 1 and other not in cell]
        doubtful = [(cell, place) for cell, place in marked if _GROUPED[mark].fullmatch(cell)]
        # A point is a decimal point unless the column also has commas, or hundreds without decimals.
        suspect = whole or mark == "," or any(re.search(r",|^[+-]?[1-9]\d\d$", cell) for cell, _ in cells)
        if doubtful and len(doubtful) == len(marked) and suspect:
            cell, place = doubtful[0]
            raise InputError(
                f"{place}: '{cell}' could be {cell.replace(mark, '')} or {cell.replace(mark, '.')}. "
                "Write it without a thousands mark, or with another number of decimals."
            )


def name_key(name: str) -> str:
    """Equal for names that differ only in case, spacing, or the punctuation of prose.

    All that can tell two names apart stays: accents, vowel signs, `+`, `%`, a final `-`, and a mark between digits.
    """
    text = re.sub(r"(?<=\d),(?=\d)", ".", unicodedata.normalize("NFKC", name).casefold())
    text = re.sub(r"(?<=[^\W\d])-(?=\w)|(?<=\d)-(?=[^\W\d])|\s-\s|_", " ", text)
    return re.sub(r"(?<!\w)(\.)(?=\d)|(?<=\d)([\s.])\s*(?=\d)|[\s.,;'’\"()]", r"\1\2", text) or text


def spelling_key(name: str) -> str:
    """Equal for names that differ only in case, a full stop, or as 1 and 1.0."""
    return re.sub(r"^(-?\d+)[.,]0+$", r"\1", unicodedata.normalize("NFKC", name).casefold().removesuffix("."))


def usual_spellings(names: Iterable[str], key: Callable[[str], str] = spelling_key) -> dict[str, str]:
    """Map each name to the most common spelling of those with its `key`."""
    groups: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for name in names:
        groups[key(name)][name] += 1
    return {name: min(group, key=lambda n: (-group[n], n)) for group in groups.values() for name in group}
