"""Which delimiter, sheet and line make a table: the ones that fit the files and the columns that are expected."""

import csv
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from dietsense.tables.cells import clean_cell
from dietsense.tables.columns import FILE_COLUMNS, column_key

DELIMITERS = "\t;,|"
#: A header is looked for in so many lines, and a table's form is judged by `SAMPLE` of them.
HEADER_WITHIN = 30
SAMPLE = 200

#: Each line's number and cells.
Lines = list[tuple[int, list[str]]]


@dataclass(frozen=True)
class Expected:
    """What a reader knows of a table beforehand: usual names of its columns, and whether a cell names a file.

    `is_column` tells the names of columns that have too many spellings to list.
    """

    columns: Sequence[str] = FILE_COLUMNS
    is_file: Callable[[str], bool] = lambda _: False
    is_column: Callable[[str], bool] = lambda _: False


class Fit(NamedTuple):
    """How much like the expected table some lines look. A higher one is better."""

    has_columns: bool
    rows_of_files: int
    known_columns: int
    size: int


def numbered_rows(text: Iterable[str], delimiter: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(text, delimiter=delimiter, skipinitialspace=True)
    return ((reader.line_num, row) for row in reader)


def clean_lines(rows: Iterable[tuple[int, Iterable[str]]]) -> Lines:
    """Clean each cell, and drop empty rows and empty cells at a row's end."""
    lines, clean = [], lru_cache(maxsize=2**16)(clean_cell)
    for number, row in rows:
        cells = list(map(clean, row))
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            lines.append((number, cells))
    return lines


def find_header(lines: Lines, expected: Expected) -> tuple[Fit, int]:
    """The lines' fit, and the index of their header.

    That is the early line with the most known column names; of equals, the last above the first row that names a
    file. Without one, it is the first line about as full as most lines are.
    """
    rows, keys = [cells for _, cells in lines[:SAMPLE]], set(map(column_key, expected.columns))
    filled = [sum(map(bool, cells)) for cells in rows]
    usual, count = Counter(filled).most_common(1)[0]
    known = [
        len({key for cell in cells[:100] if (key := column_key(cell)) in keys or expected.is_column(cell)})
        for cells in rows[:HEADER_WITHIN]
    ]
    of_files = [i for i, cells in enumerate(rows) if any(map(expected.is_file, filter(None, cells[:100])))]
    named = [i for i, hits in enumerate(known) if hits > (i in of_files) and filled[i] >= usual / 2]
    if named:
        first_row = next((i for i in of_files if i > named[0]), 0)
        start = max(named, key=lambda i: (not first_row or i < first_row, known[i], filled[i], i if first_row else -i))
    else:  # pandas leaves its index's name empty
        start = next((i for i in range(len(known)) if filled[i] + (rows[i][0] == "" and filled[i] > 1) >= usual), 0)
    size = filled[start] if named else count
    return Fit(filled[start] > 1 if named else usual > 1, sum(i > start for i in of_files), known[start], size), start


def sniff(head: Sequence[str], expected: Expected) -> tuple[str, int]:
    """From a text's first lines, its delimiter and the number of its header's line."""
    readings = []
    for delimiter in [mark for mark in DELIMITERS if any(mark in line for line in head)] or ",":
        with suppress(csv.Error):
            if lines := clean_lines(numbered_rows(head, delimiter)):
                fit, start = find_header(lines, expected)
                readings.append((fit, delimiter, lines[start][0]))
    return max(readings, key=lambda reading: reading[0])[1:] if readings else (",", 0)
