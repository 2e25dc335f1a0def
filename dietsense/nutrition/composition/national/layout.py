"""Where a sheet of a national table has its headings, its foods' names and their codes."""

from collections import Counter
from dataclasses import dataclass
from itertools import takewhile

from dietsense.nutrition.composition.national.headings import (
    Heading,
    is_about_others,
    is_code,
    is_heading,
    is_other_name,
    is_unit,
    name_rank,
    read_heading,
)
from dietsense.nutrition.composition.national.values import amount
from dietsense.tables.cells import number
from dietsense.tables.headers import Expected, Lines, find_header

EXPECTED = Expected((), is_column=is_heading)
_MOST_HEADER_ROWS = 4


@dataclass(frozen=True)
class SheetLayout:
    """`titles` is the text above the header. Each line of `body` has at least a cell for each heading."""

    titles: list[str]
    headings: list[Heading]
    body: Lines
    code: int | None
    name: int | None
    other_names: list[int]


def find_layout(lines: Lines) -> SheetLayout:
    _, at = find_header(lines, EXPECTED)
    main = lines[at][1]
    following = (cells for _, cells in lines[at + 1 : at + _MOST_HEADER_ROWS])
    below = list(takewhile(lambda cells: _continues(main, cells), following))
    preceding = (cells for _, cells in reversed(lines[max(0, at - _MOST_HEADER_ROWS + 1) : at]))
    above = list(takewhile(lambda cells: len(cells) > 2, preceding))[::-1]
    width = max(map(len, (main, *below)))
    header = [(cells + [""] * width)[:width] for cells in (*above, main, *below)]
    body = [(n, cells + [""] * (width - len(cells))) for n, cells in lines[at + 1 + len(below) :]]
    body = [(n, cells) for n, cells in body if cells not in header]  # a header that is repeated on every page
    headings = [read_heading(text) for text in _joined(header, len(above))]
    others = [place for place, heading in enumerate(headings) if not heading.is_nutrient]
    variety = {place: _variety([cells[place] for _, cells in body]) for place in others}
    texts = [place for place in others if _is_text([cells[place] for _, cells in body])]
    codes = [place for place in others if is_code(headings[place].text)]
    code = max(codes, key=lambda place: round(variety[place], 1), default=None)
    name = _name(headings, {place: variety[place] for place in texts if place != code})
    other_names = [place for place in texts if place not in (name, code) and is_other_name(headings[place].text)]
    return SheetLayout([cell for _, cells in lines[:at] for cell in cells], headings, body, code, name, other_names)


def _continues(main: list[str], cells: list[str]) -> bool:
    """Whether a row below the main header still belongs to it, with units, translations or the nutrients' codes."""
    pairs = [(main[place] if place < len(main) else "", cell) for place, cell in enumerate(cells) if cell]
    if any(is_code(cell) for _, cell in pairs) and any(name_rank(cell) == 0 for _, cell in pairs):
        return True
    under = [cell for top, cell in pairs if not top or read_heading(top).is_nutrient]
    has_values = any(number(cell) is not None for _, cell in pairs)
    return not has_values and 2 * sum(amount(cell) is None for cell in under) > len(under) and len(pairs) > 1


def _joined(header: list[list[str]], main: int) -> list[str]:
    """One heading for each column. The other rows add the unit, and what the main row leaves open."""
    counts, texts, spanning = Counter(header[main]), [], ""
    below = [any(row[place] for row in header[main + 1 :]) for place in range(len(header[main]))]
    for place, own in enumerate(header[main]):
        parts = [row[place] for row in header if row[place] and number(row[place]) is None]
        units = [part for part in parts if is_unit(part)]
        labels = [part for part in parts if is_code(part) or name_rank(part) is not None]
        spans = header[main][place + 1 : place + 2] == [""] and below[place + 1]
        spanning = own if spans else "" if own else spanning
        if labels and not units and not read_heading(own).is_nutrient:
            texts.append(own if is_about_others(own) else labels[-1])
        elif not own or spans or counts[own] > 1 or own in units:
            texts.append(" ".join(dict.fromkeys(filter(None, [spanning * below[place], *parts]))))
        else:
            texts.append(f"{own} ({units[0].strip('()[]')})" if units and not read_heading(own).unit else own)
    return texts


def _variety(cells: list[str]) -> float:
    return len(set(filter(None, cells))) / max(1, len(cells))


def _is_text(cells: list[str]) -> bool:
    filled = list(filter(None, cells))
    return 2 * sum(amount(cell) is None for cell in filled) > len(filled)


def _name(headings: list[Heading], variety: dict[int, float]) -> int | None:
    """The column of names. A column of groups is told by its heading, and by how often its cells repeat."""
    own = {place: share for place, share in variety.items() if not is_about_others(headings[place].text)}
    varied = [place for place, share in own.items() if share > 0.6 * max(own.values())]
    ranks = {place: rank for place in varied if (rank := name_rank(headings[place].text)) is not None}
    return min(ranks, key=lambda place: ranks[place]) if ranks else varied[0] if len(varied) == 1 else None
