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
#: By thousands mark: a whole number in groups of three digits.
_GROUPED = {mark: re.compile(rf"[+-]?[1-9]\d{{0,2}}(\{mark}\d{{3}})+") for mark in ",."}
_OTHER_MARK = {",": ".", ".": ","}


def clean_cell(text: str) -> str:
    """A cell's `text` without stray spaces, quotes, or the apostrophe that guards against formulas.

    Its lines are joined by semicolons.
    """
    lines = unicodedata.normalize("NFC", re.sub("[\u200b\ufeff]", "", text)).splitlines()
    text = "; ".join(" ".join(line.split()) for line in lines if line.strip())
    if text.startswith("'") and FORMULA.match(text) and not text.endswith("'"):
        return text[1:]
    if len(text) > 1 and text[0] + text[-1] in ("''", '""', "“”", "‘’") and text[0] not in text[1:-1]:
        return text[1:-1].strip()
    return text


def is_missing(cell: str) -> bool:
    """Whether a `cell` is empty or says that there is no value, as `NA` and `-` do."""
    return cell.casefold() in _MISSING


def number(cell: str) -> float | None:
    """The value of a `cell` such as `12.5`, `12,5`, `1.234,5`, `1 234` or `75 %`. None for other text."""
    text = re.sub(r"(?<=\d)[ '’](?=\d{3}\b)| ?%$", "", unicodedata.normalize("NFKC", cell)).replace("−", "-")
    decimal = max(",.", key=text.rfind)
    if text.count(decimal) > 1 and _GROUPED[decimal].fullmatch(text):
        text = text.replace(decimal, "")
    elif "," in text and "." in text:
        whole, _, fraction = text.rpartition(decimal)
        if not _GROUPED[_OTHER_MARK[decimal]].fullmatch(whole):
            return None
        text = f"{re.sub('[,.]', '', whole)}.{fraction}"
    if not re.fullmatch(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?", text):
        return None
    value = float(text.replace(",", "."))
    return value if math.isfinite(value) else None


def check_thousands(cells: Iterable[tuple[str, str]], *, whole: bool = False) -> None:
    """Refuse a column in which `1,234` or `1.234` could be either size. `cells` gives each cell with its place.

    `whole` marks a quantity that people seldom give to three decimals, such as grams or a clock's offset.
    """
    cells = list(cells)
    for mark, other_mark in _OTHER_MARK.items():
        marked = [(cell, place) for cell, place in cells if cell.count(mark) == 1 and other_mark not in cell]
        ambiguous = [(cell, place) for cell, place in marked if _GROUPED[mark].fullmatch(cell)]
        # A point is a decimal point unless the column also has commas, or hundreds without decimals.
        may_mark_thousands = whole or mark == "," or any(re.search(r",|^[+-]?[1-9]\d\d$", cell) for cell, _ in cells)
        if ambiguous and len(ambiguous) == len(marked) and may_mark_thousands:
            cell, place = ambiguous[0]
            raise InputError(
                f"{place}: '{cell}' could be {cell.replace(mark, '')} or {cell.replace(mark, '.')}. "
                "Write it without a thousands mark, or with another number of decimals."
            )


def name_key(name: str) -> str:
    """A key for `name` that is equal for names that differ only in case, spacing, or the punctuation of prose.

    All that can tell two names apart stays: accents, vowel signs, `+`, `%`, a final `-`, and a mark between digits.
    """
    text = re.sub(r"(?<=\d),(?=\d)", ".", unicodedata.normalize("NFKC", name).casefold())
    text = re.sub(r"(?<=[^\W\d])-(?=\w)|(?<=\d)-(?=[^\W\d])|\s-\s|_", " ", text)
    return re.sub(r"(?<!\w)(\.)(?=\d)|(?<=\d)([\s.])\s*(?=\d)|[\s.,;'’\"()]", r"\1\2", text) or text


def spelling_key(name: str) -> str:
    """A key for `name` that is equal for names that differ only in case, a full stop, or as 1 and 1.0."""
    return re.sub(r"^(-?\d+)[.,]0+$", r"\1", unicodedata.normalize("NFKC", name).casefold().removesuffix("."))


def usual_spellings(names: Iterable[str], key: Callable[[str], str] = spelling_key) -> dict[str, str]:
    """Map each of the `names` to the most common spelling of those with its `key`."""
    groups: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for name in names:
        groups[key(name)][name] += 1
    return {name: _commonest(counts) for counts in groups.values() for name in counts}


def _commonest(counts: Counter[str]) -> str:
    """Of equally common spellings, the first in sorted order."""
    return min(counts, key=lambda spelling: (-counts[spelling], spelling))
