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
_CELLS_LOOKED_AT = 100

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
    """Split the lines of `text` at `delimiter`. Yields each row's line number, from 1, and its cells."""
    reader = csv.reader(text, delimiter=delimiter, skipinitialspace=True)
    return ((reader.line_num, row) for row in reader)


def clean_lines(rows: Iterable[tuple[int, Iterable[str]]]) -> Lines:
    """The numbered `rows` with each cell cleaned, and without empty rows or empty cells at a row's end."""
    clean = lru_cache(maxsize=2**16)(clean_cell)
    lines = []
    for number, row in rows:
        cells = list(map(clean, row))
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            lines.append((number, cells))
    return lines


def find_header(lines: Lines, expected: Expected) -> tuple[Fit, int]:
    """How well the `lines` fit the `expected` table, and the index of their header.

    That is the early line with the most known column names; of equals, the last above the first row that names a
    file. Without one, it is the first line about as full as most lines are.
    """
    rows = [cells for _, cells in lines[:SAMPLE]]
    widths = [sum(map(bool, cells)) for cells in rows]
    usual_width, usual_rows = Counter(widths).most_common(1)[0]
    known_names = _count_known_names(rows[:HEADER_WITHIN], expected)
    file_rows = [index for index, cells in enumerate(rows) if _names_a_file(cells, expected)]
    candidates = []
    for index, count in enumerate(known_names):
        needed = 2 if index in file_rows else 1  # a row of data may hold one such name by chance
        if count >= needed and widths[index] >= usual_width / 2:
            candidates.append(index)
    if candidates:
        header = _best_header(candidates, known_names, widths, file_rows)
        has_columns = widths[header] > 1
        size = widths[header]
    else:
        header = _first_full_row(rows, widths, usual_width)
        has_columns = usual_width > 1
        size = usual_rows
    rows_of_files = sum(index > header for index in file_rows)
    fit = Fit(has_columns=has_columns, rows_of_files=rows_of_files, known_columns=known_names[header], size=size)
    return fit, header


def _count_known_names(rows: Sequence[list[str]], expected: Expected) -> list[int]:
    """For each row, how many different names of expected columns it holds."""
    expected_keys = set(map(column_key, expected.columns))
    counts = []
    for cells in rows:
        known = set()
        for cell in cells[:_CELLS_LOOKED_AT]:
            key = column_key(cell)
            if key in expected_keys or expected.is_column(cell):
                known.add(key)
        counts.append(len(known))
    return counts


def _names_a_file(cells: list[str], expected: Expected) -> bool:
    return any(expected.is_file(cell) for cell in cells[:_CELLS_LOOKED_AT] if cell)


def _best_header(candidates: list[int], known_names: list[int], widths: list[int], file_rows: list[int]) -> int:
    """Of the rows that hold known column names, the index of the one that is the header."""
    first_file_row = next((index for index in file_rows if index > candidates[0]), None)
    if first_file_row is None:
        return max(candidates, key=lambda index: (known_names[index], widths[index], -index))
    above_files = [index for index in candidates if index < first_file_row]
    return max(above_files, key=lambda index: (known_names[index], widths[index], index))


def _first_full_row(rows: Sequence[list[str]], widths: list[int], usual_width: int) -> int:
    for index, cells in enumerate(rows[:HEADER_WITHIN]):
        width = widths[index]
        if cells[0] == "" and width > 1:  # pandas leaves its index's name empty
            width += 1
        if width >= usual_width:
            return index
    return 0


def sniff(head: Sequence[str], expected: Expected) -> tuple[str, int]:
    """The delimiter and the header's line number by which a text's first lines, `head`, best fit what is `expected`."""
    delimiters = [mark for mark in DELIMITERS if any(mark in line for line in head)]
    attempts = []
    for delimiter in delimiters or [","]:
        with suppress(csv.Error):
            if lines := clean_lines(numbered_rows(head, delimiter)):
                fit, header = find_header(lines, expected)
                line_number, _ = lines[header]
                attempts.append((fit, delimiter, line_number))
    if not attempts:
        return ",", 0
    _, delimiter, line_number = max(attempts, key=lambda attempt: attempt[0])
    return delimiter, line_number
