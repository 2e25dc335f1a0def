"""Tables with a row per file, read as people save them."""

import csv
import io
import zipfile
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import charset_normalizer

from dietsense.errors import InputError
from dietsense.storage.files import PathLike, existing
from dietsense.tables.cells import clean_cell
from dietsense.tables.columns import FILE_COLUMNS, column_key, find_column

TABLE_SUFFIXES = frozenset({".csv", ".tsv", ".txt", ".xlsx"})
MAX_TABLE_BYTES = 50_000_000

_DELIMITERS = "\t;,|"
_END = "\0"
_HEADER_WITHIN = 30

_Lines = list[tuple[int, list[str]]]


@dataclass(frozen=True)
class Row:
    """Cells by column name, and where they stand, as in `labels.csv, line 7`."""

    cells: dict[str, str]
    place: str


@dataclass(frozen=True)
class Table:
    """Every cell is text."""

    name: str
    columns: list[str]
    rows: list[Row]


def read_table(path: PathLike, *, list_columns: Sequence[str] = ()) -> Table:
    """Read CSV (comma, semicolon or tab) or xlsx.

    If the last column is one of `list_columns`, surplus cells join it: a list typed without quotes.
    """
    if not (path := existing(path)).is_file():
        raise InputError(f"{path} is a folder, not a table.")
    _check_size(path, path.stat().st_size)
    readings = _sheets(path) if path.suffix.lower() in (".xlsx", ".xlsm") else _splits(path)
    headers = [(*_find_header(lines), delimiter, lines) for delimiter, lines in readings if lines]
    if not headers:
        raise InputError(f"{path.name} is empty.")
    _, start, delimiter, lines = max(headers, key=lambda header: header[0])
    if lines[-1][1][-1].endswith(_END):
        raise InputError(f"{path.name} has a quote that is never closed, before '{lines[-1][1][-1][:20]}'.")
    header = lines[start][1]
    columns = [name for name in header if name]
    if twice := [name for name in columns if sum(column_key(name) == column_key(c) for c in columns) > 1]:
        raise InputError(f"{path.name} has two columns called '{twice[0]}'. Rename one.")
    rows = []
    for number, cells in lines[start + 1 :]:
        place = f"{path.name}, line {number}"
        if cells == header or (cells[0].startswith("# ") and len(header) > 1):
            continue
        if len(cells) > len(header):
            if not find_column(header[-1:], *list_columns):
                raise InputError(
                    f"{place} has {len(cells)} cells, but the header has {len(header)}. "
                    f"Put quotes around a value that contains '{delimiter}', or name every column."
                )
            cells = [*cells[: len(header) - 1], ",".join(cells[len(header) - 1 :])]
        cells = cells + [""] * (len(header) - len(cells))
        rows.append(Row({name: cell for name, cell in zip(header, cells, strict=True) if name}, place))
    if not rows:
        raise InputError(f"{path.name} has a header but no rows.")
    return Table(path.name, columns, rows)


def _check_size(path: Path, size: int, factor: int = 1) -> None:
    if size > factor * MAX_TABLE_BYTES:
        raise InputError(f"{path.name} is larger than the limit of {MAX_TABLE_BYTES // 10**6} MB for a table.")


def _lines(rows: Iterable[tuple[int, Iterable[str]]]) -> _Lines:
    """Clean each cell, and drop empty rows and empty cells at a row's end."""
    lines = []
    for number, row in rows:
        cells = [clean_cell(cell) for cell in row]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            lines.append((number, cells))
    return lines


def read_text(path: Path) -> str:
    """A text file in UTF-8, UTF-16 or Windows-1252."""
    decoded = charset_normalizer.from_bytes(
        path.read_bytes(), cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=10, enable_fallback=False
    ).best()
    if decoded is None or "\0" in (text := str(decoded)):
        raise InputError(f"{path.name} is not a text table. Save it as CSV (UTF-8) or xlsx.")
    return text


def _splits(path: Path) -> list[tuple[str, _Lines]]:
    """The file's lines under each delimiter that it might use."""
    text = read_text(path)
    splits = []
    for delimiter in [mark for mark in _DELIMITERS if mark in text] or ",":
        # The end mark gets a line of its own, unless an open quote swallows it.
        source = io.StringIO(f"{text}\n{_END}", newline=None)
        reader = csv.reader(source, delimiter=delimiter, skipinitialspace=True)
        try:
            lines = _lines((reader.line_num, row) for row in reader)
        except csv.Error as error:
            raise InputError(f"{path.name} has a quote that is never closed.") from error
        splits.append((delimiter, lines[:-1] if lines[-1][1] == [_END] else lines))
    return splits


def _sheets(path: Path) -> list[tuple[str, _Lines]]:
    import openpyxl

    try:
        with zipfile.ZipFile(path) as archive:
            _check_size(path, sum(member.file_size for member in archive.infolist()), factor=4)
        with path.open("rb") as file:
            sheets = openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets
            for sheet in sheets:
                sheet.reset_dimensions()
            return [
                ("", _lines((number, map(_cell_text, row)) for number, row in enumerate(sheet.rows, start=1)))
                for sheet in sheets
                if sheet.sheet_state == "visible"
            ]
    except (zipfile.BadZipFile, KeyError, ValueError, SyntaxError) as error:
        raise InputError(f"{path.name} is not a readable xlsx workbook.") from error


def _cell_text(cell: Any) -> str:
    """A workbook's cell as it is shown: 3 formatted as `00` is `03`."""
    if isinstance(cell.value, int | float) and not isinstance(cell.value, bool) and cell.value % 1 == 0:
        return str(int(cell.value)).zfill(len(cell.number_format) if set(cell.number_format) == {"0"} else 0)
    return "" if cell.value is None else str(cell.value)


def _find_header(lines: _Lines) -> tuple[tuple[bool, bool, int], int]:
    """How much like a table these lines look, and which of them is the header.

    The header is the fullest early line that names a file column. Failing that, it is the first
    line about as full as most lines are.
    """
    filled = [sum(map(bool, cells)) for _, cells in lines]
    early = range(min(len(lines), _HEADER_WITHIN))
    usual, count = Counter(filled).most_common(1)[0]
    if named := [
        index for index in early if find_column(lines[index][1], *FILE_COLUMNS) and filled[index] >= usual / 2
    ]:
        start = max(named, key=lambda index: filled[index])
        return (filled[start] > 1, True, filled[start]), start
    start = next((index for index in early if filled[index] >= usual), 0)
    return (usual > 1, False, count), start
