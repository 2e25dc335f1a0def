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
    head: list[str] = []
    while len(head) < 10 or (len(head) < SAMPLE and head[-1].lstrip()[:1] in ("", "%")):
        head.append(file.readline())
    lines = itertools.chain(filter(None, head), file)
    return (
        _arff(lines) if any(re.match(r"\s*@(relation|attribute)\s", line, re.I) for line in head) else _csv(head, lines)
    )


def _csv(head: list[str], lines: Iterable[str]) -> TableRows:
    delimiter, start = sniff(head, Expected(NAME_COLUMNS))
    rows = ((line, row) for line, row in numbered_rows(lines, delimiter) if any(map(str.strip, row)))
    early = [next(rows)]
    while early[-1][0] < start:
        early.append(next(rows))
    header = early[-1][1]
    numbers = [number(cell.strip()) for cell in header]
    counted = [value for value in numbers if value is not None]
    # openXBOW writes no header. pandas numbers the columns that have no names.
    if len(counted) > 0.4 * len(header) and not (
        find_column(header, *NAME_COLUMNS) or counted == [*range(len(counted))] != [0]
    ):
        names = [f"column {place}" for place in range(2, len(header) + 1)]
        return TableRows(["name", *names], itertools.chain((own for own in early if len(own[1]) == len(header)), rows))
    return TableRows([clean_cell(name) for name in header], rows)


def _arff(text: Iterable[str]) -> TableRows:
    lines = ((place, line.strip()) for place, line in enumerate(text, start=1) if line.strip()[:1] not in ("", "%"))
    header = itertools.takewhile(lambda line: not line[1].lower().startswith("@data"), lines)
    kinds = [(_unquoted(match[1]), match[2].lower()) for _, line in header if (match := _ATTRIBUTE.match(line))]
    text_columns = frozenset(name for name, kind in kinds if not kind.startswith(("numeric", "real", "integer")))
    return TableRows(
        [name for name, _ in kinds], ((place, _cells(line, len(kinds))) for place, line in lines), text_columns
    )


def _cells(line: str, width: int) -> list[str]:
    if line.startswith("{"):  # sparse: each value that is not 0 follows its column's number
        cells = ["0"] * width
        for place, value in re.findall(rf"[{{,]\s*(\d+)\s+({_QUOTED}|[^,}}]*)", line):
            cells[int(place) : int(place) + 1] = [_unquoted(value)]
        return cells
    return [_unquoted(cell) if cell[:1] in "'\"" else cell for cell in _CELL.findall(line)]


def _unquoted(text: str) -> str:
    return re.sub(r"\\(.)", r"\1", text[1:-1]) if re.fullmatch(_QUOTED, text) else text
