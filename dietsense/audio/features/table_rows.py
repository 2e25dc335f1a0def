"""A feature table's columns and rows, from CSV or ARFF. The format is known by its content, and rows are streamed."""

import itertools
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TextIO

from dietsense.tables.cells import clean_cell, number
from dietsense.tables.columns import find_column
from dietsense.tables.headers import SAMPLE, Expected, numbered_rows, sniff

NAME_COLUMNS = ("name", "file", "file_name", "clip")

_QUOTED = r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|\S+)\s*(.*)", re.IGNORECASE)
_CELL = re.compile(rf"(?:^|,)\s*({_QUOTED}|[^,]*)")


@dataclass(frozen=True)
class TableRows:
    """`rows` gives each line's number and cells. `not_numeric` has the columns that the file declares to be text."""

    columns: list[str]
    rows: Iterator[tuple[int, list[str]]]
    not_numeric: frozenset[str] = frozenset()


def table_rows(file: TextIO) -> TableRows:
    """Return the columns of the CSV or ARFF table in the open `file`, and its rows, which are read as needed."""
    head: list[str] = []
    while len(head) < 10 or (len(head) < SAMPLE and head[-1].lstrip()[:1] in ("", "%")):
        head.append(file.readline())
    lines = itertools.chain(filter(None, head), file)
    if any(re.match(r"\s*@(relation|attribute)\s", line, re.I) for line in head):
        return _arff(lines)
    return _csv(head, lines)


def _csv(head: list[str], lines: Iterable[str]) -> TableRows:
    delimiter, start = sniff(head, Expected(NAME_COLUMNS))
    rows = ((line, row) for line, row in numbered_rows(lines, delimiter) if any(map(str.strip, row)))
    early = [next(rows)]
    while early[-1][0] < start:
        early.append(next(rows))
    header = early[-1][1]
    if _holds_values(header):  # openXBOW writes no header
        names = [f"column {place}" for place in range(2, len(header) + 1)]
        first_rows = [(line, row) for line, row in early if len(row) == len(header)]
        return TableRows(["name", *names], itertools.chain(first_rows, rows))
    return TableRows([clean_cell(name) for name in header], rows)


def _holds_values(row: list[str]) -> bool:
    """Whether the `row` in a header's place is a clip's. pandas numbers the columns that have no names from 0."""
    parsed = [number(cell.strip()) for cell in row]
    numbers = [value for value in parsed if value is not None]
    counts_columns = len(numbers) > 1 and numbers == list(range(len(numbers)))
    return len(numbers) > 0.4 * len(row) and not find_column(row, *NAME_COLUMNS) and not counts_columns


def _arff(text: Iterable[str]) -> TableRows:
    lines = ((place, line.strip()) for place, line in enumerate(text, start=1) if line.strip()[:1] not in ("", "%"))
    header = itertools.takewhile(lambda line: not line[1].lower().startswith("@data"), lines)
    kinds = [(_unquoted(match[1]), match[2].lower()) for _, line in header if (match := _ATTRIBUTE.match(line))]
    text_columns = frozenset(name for name, kind in kinds if not kind.startswith(("numeric", "real", "integer")))
    rows = ((place, _cells(line, len(kinds))) for place, line in lines)
    return TableRows([name for name, _ in kinds], rows, not_numeric=text_columns)


def _cells(line: str, width: int) -> list[str]:
    if line.startswith("{"):  # sparse: each value that is not 0 follows its column's number
        cells = ["0"] * width
        for place, value in re.findall(rf"[{{,]\s*(\d+)\s+({_QUOTED}|[^,}}]*)", line):
            cells[int(place) : int(place) + 1] = [_unquoted(value)]
        return cells
    return [_unquoted(cell) if cell[:1] in "'\"" else cell for cell in _CELL.findall(line)]


def _unquoted(text: str) -> str:
    return re.sub(r"\\(.)", r"\1", text[1:-1]) if re.fullmatch(_QUOTED, text) else text
