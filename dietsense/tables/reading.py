"""Tables with a row per file, read as people save them."""

import csv
import io
import math
import zipfile
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import chardet

from dietsense.errors import InputError
from dietsense.storage.files import PathLike, existing, unreadable
from dietsense.tables.columns import column_key, find_column
from dietsense.tables.headers import DELIMITERS, SAMPLE, Expected, Lines, clean_lines, find_header, numbered_rows, sniff

TABLE_SUFFIXES = frozenset({".csv", ".tsv", ".txt", ".xlsx", ".xls"})
MAX_TABLE_BYTES = 50_000_000

_END = "\0"
_XLS_START = bytes.fromhex("d0cf11e0")
#: What a table may be in, with each one's weight. A few accents fit several code pages, of which 1252 is the commonest.
_ENCODINGS = dict.fromkeys(["ascii", "utf-8", "utf-8-sig", "utf-16"], 99) | {"windows-1252": 3}
_ENCODINGS |= dict.fromkeys(["cp1250", "cp1251", "cp932", "cp949", "gb18030"], 1)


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


class Sheet(NamedTuple):
    """A text file is one sheet without a title."""

    title: str
    lines: Lines


class TooWideError(InputError):
    """A table has more columns than its reader takes."""


class NoRowsError(InputError):
    """A table has a header, and nothing below it."""


def read_table(
    path: PathLike,
    expected: Expected | None = None,
    *,
    list_columns: Sequence[str] = (),
    most_columns: float = math.inf,
) -> Table:
    """Read CSV (comma, semicolon or tab) or a workbook.

    If the last column is one of `list_columns`, surplus cells join it: a list typed without quotes.
    """
    path, expected = _table_file(path), expected or Expected()
    if is_workbook(path):
        lines = _best_sheet(path, _plain_sheets(path) if _is_xls(path) else _shown_sheets(path), expected)
    else:
        lines, start = _text_lines(path, expected, most_columns)
        lines = [line for line in lines if line[0] >= start]
    if not lines:
        raise InputError(f"{path.name} is empty.")
    header, body = lines[0][1], lines[1:]
    body = [(n, cells) for n, cells in body if cells != header and not (cells[0].startswith("# ") and len(header) > 1)]
    header = [name or _made_up_name(place, body) for place, name in enumerate(header)]
    columns = [name for name in header if name]
    counts = Counter(map(column_key, columns))
    if twice := [name for name in columns if counts[column_key(name)] > 1]:
        raise InputError(f"{path.name} has two columns called '{twice[0]}'. Rename one.")
    rows = []
    for line, cells in body:
        place = f"{path.name}, line {line}"
        if len(cells) > len(header):
            if not find_column(header[-1:], *list_columns):
                raise InputError(
                    f"{place} has {len(cells)} cells, but the header has {len(header)}. "
                    "Put quotes around a value that contains the delimiter, or name every column."
                )
            cells = [*cells[: len(header) - 1], ",".join(cells[len(header) - 1 :])]
        cells = cells + [""] * (len(header) - len(cells))
        rows.append(Row({name: cell for name, cell in zip(header, cells, strict=True) if name}, place))
    if not rows:
        raise NoRowsError(f"{path.name} has a header but no rows.")
    return Table(path.name, columns, rows)


def read_sheets(path: PathLike, expected: Expected) -> list[Sheet]:
    """All the lines of a text table or of each sheet, for a reader that knows more than one header row.

    It is quick for a large workbook, as it takes no number formats.
    """
    if is_workbook(path := _table_file(path)):
        return _plain_sheets(path)
    return [Sheet("", _text_lines(path, expected, math.inf)[0])]


def _table_file(path: PathLike) -> Path:
    if not (path := existing(path)).is_file():
        raise InputError(f"{path} is a folder, not a table.")
    _check_size(path, path.stat().st_size)
    return path


def is_workbook(path: Path) -> bool:
    return zipfile.is_zipfile(path) or path.suffix.lower() in (".xlsx", ".xlsm") or _is_xls(path)


def _is_xls(path: Path) -> bool:
    """By its bytes, as many a file called .xls is text."""
    try:
        with path.open("rb") as file:
            return file.read(len(_XLS_START)) == _XLS_START
    except OSError as error:
        raise InputError(f"{path.name} {unreadable(error)}.") from error


def _made_up_name(place: int, body: Lines) -> str:
    """A name for a column that has none. One that is empty, or only numbers the rows, needs none."""
    cells = [cells[place] for _, cells in body if len(cells) > place and cells[place]]
    return "" if all(map(str.isdigit, cells)) and len(set(cells)) == len(cells) else f"column {place + 1}"


def _check_size(path: Path, size: int, factor: int = 1) -> None:
    if size > factor * MAX_TABLE_BYTES:
        raise InputError(f"{path.name} is larger than the limit of {MAX_TABLE_BYTES // 10**6} MB for a table.")


def read_text(path: Path) -> str:
    """A text file in UTF-8, UTF-16 or a Windows code page."""
    try:
        data = path.read_bytes()
        # Plain lines would drown the few that tell code pages apart.
        lines = [data] if b"\0" in data else data.splitlines()
        telling = b"".join(line + b"\n\n" for line in lines if not line.isascii())
        guesses = chardet.detect_all(telling, True, max_bytes=len(telling) + 1, include_encodings=list(_ENCODINGS))
        best = max(guesses, key=lambda guess: guess["confidence"] * _ENCODINGS.get(str(guess["encoding"]).lower(), 1))
        if "\0" not in (text := data.decode(best["encoding"] or "")):
            return text
    except OSError as error:
        raise InputError(f"{path.name} {unreadable(error)}.") from error
    except (UnicodeError, LookupError):
        pass
    raise InputError(f"{path.name} is not a text table. Save it as CSV (UTF-8) or xlsx.")


def _text_lines(path: Path, expected: Expected, most_columns: float) -> tuple[Lines, int]:
    """The file's lines, and the number of its header's."""
    # The end mark gets a line of its own, unless an open quote swallows it.
    text = io.StringIO(f"{read_text(path)}\n{_END}", newline=None).readlines()
    if any(max(map(line.count, DELIMITERS)) > 10 * most_columns for line in text[:2]):
        raise TooWideError(f"{path.name} has more than {most_columns} columns.")
    delimiter, start = sniff(text[: min(SAMPLE, len(text) - 1)], expected)
    try:
        lines = clean_lines(numbered_rows(text, delimiter))
    except csv.Error as error:
        raise InputError(f"{path.name} has a quote that is never closed.") from error
    if lines[-1][1] != [_END]:
        raise InputError(f"{path.name} has a quote that is never closed, before '{lines[-1][1][-1][:20]}'.")
    return lines[:-1], start


def _best_sheet(path: Path, every: list[Sheet], expected: Expected) -> Lines:
    """The lines of the sheet that fits best, from its header on."""
    sheets = [(*find_header(lines, expected), title, lines) for title, lines in every if lines]
    if not sheets:
        return []
    (_, start, title, lines), *others = sorted(sheets, key=lambda sheet: sheet[0], reverse=True)
    for own, at, other, rest in others:
        alike = list(map(column_key, rest[at][1])) == list(map(column_key, lines[start][1]))
        if alike and own.rows_of_files and [cells for _, cells in rest[at:]] != [cells for _, cells in lines[start:]]:
            raise InputError(
                f"The sheets '{title}' and '{other}' of {path.name} both list the files. Keep one, or join them."
            )
    return lines[start:]


def _check_unpacked(path: Path, factor: int) -> None:
    with zipfile.ZipFile(path) as archive:
        _check_size(path, sum(member.file_size for member in archive.infolist()), factor)


def _plain_sheets(path: Path) -> list[Sheet]:
    """The visible sheets of an xls, xlsx or ods workbook, with numbers as they are stored."""
    import python_calamine as calamine

    try:
        if not _is_xls(path):
            _check_unpacked(path, factor=8)
        with path.open("rb") as file:
            book = calamine.CalamineWorkbook.from_filelike(file)
        titles = [own.name for own in book.sheets_metadata if own.visible == calamine.SheetVisibleEnum.Visible]
        text = lru_cache(maxsize=2**16, typed=True)(_value_text)
        sheets = (book.get_sheet_by_name(title, load_merged_cells=False) for title in titles)
        grids = ((sheet.name, sheet.to_python(skip_empty_area=False)) for sheet in sheets)
        return [Sheet(title, clean_lines(enumerate((map(text, row) for row in grid), 1))) for title, grid in grids]
    except (calamine.CalamineError, zipfile.BadZipFile, OSError) as error:
        raise InputError(f"{path.name} is not a readable workbook.") from error


def _shown_sheets(path: Path) -> list[Sheet]:
    """The visible sheets of an xlsx workbook, with numbers as they are shown."""
    import openpyxl

    try:
        _check_unpacked(path, factor=4)
        with path.open("rb") as file:
            sheets = openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets
            for sheet in sheets:
                sheet.reset_dimensions()
            return [
                Sheet(
                    sheet.title,
                    clean_lines((number, map(_cell_text, row)) for number, row in enumerate(sheet.rows, start=1)),
                )
                for sheet in sheets
                if sheet.sheet_state == "visible"
            ]
    except (zipfile.BadZipFile, KeyError, ValueError, SyntaxError, OSError) as error:
        raise InputError(f"{path.name} is not a readable xlsx workbook.") from error


def _cell_text(cell: Any) -> str:
    """A workbook's cell as it is shown: 3 formatted as `00` is `03`."""
    text = _value_text(cell.value)
    is_padded = type(cell.value) in (int, float) and cell.value % 1 == 0 and set(cell.number_format) == {"0"}
    return text.zfill(len(cell.number_format)) if is_padded else text


def _value_text(value: Any) -> str:
    return "" if value is None else str(int(value) if isinstance(value, float) and value % 1 == 0 else value)
