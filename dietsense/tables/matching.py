"""Pair a table's rows with files, however the table spells their names."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass

from dietsense.errors import InputError
from dietsense.storage.files import listing
from dietsense.tables.columns import FILE_COLUMNS, find_column
from dietsense.tables.headers import Expected
from dietsense.tables.reading import Row, Table

_Parts = tuple[str, ...]


@dataclass(frozen=True)
class Matches:
    """The column that names files, each file's rows, and the rows that have no file."""

    column: str
    rows: dict[str, list[Row]]
    unmatched: list[Row]

    def left_out(self) -> dict[str, str]:
        """The rows without a file, for a run's record."""
        return {f"{row.cells[self.column]} ({row.place})": "has a row but no file" for row in self.unmatched}


class FileIndex:
    """Finds a file by a name with or without folder or extension, in any case, with either slash."""

    def __init__(self, files: Iterable[str], suffixes: Collection[str]) -> None:
        def bare(name: str) -> str:
            stem, dot, suffix = name.casefold().rpartition(".")
            return stem if dot + suffix in suffixes else name.casefold()

        def unpadded(name: str) -> str:  # spreadsheets turn 00004406 into 4406
            return re.sub(r"(^|/)0+(?=\d+$)", r"\1", bare(name))

        self.spellings: list[Callable[[str], str]] = [str, str.casefold, bare, unpadded]
        self.by_last: list[defaultdict[str, list[tuple[_Parts, str]]]] = [defaultdict(list) for _ in self.spellings]
        for file in files:
            for spell, index in zip(self.spellings, self.by_last, strict=True):
                parts = _parts(spell(file))
                index[parts[-1]].append((parts, file))

    def find(self, name: str) -> tuple[list[str], bool]:
        """The best files for `name`, and whether their folders agree with the ones that it gives."""
        elsewhere: list[str] = []
        for spell, index in zip(self.spellings, self.by_last, strict=True):
            parts = _parts(spell(name.replace("\\", "/")))
            candidates = index.get(parts[-1], [])
            if exact := [file for own, file in candidates if own == parts]:
                return exact, True
            shared = {file: n for own, file in candidates if own[-(n := min(len(own), len(parts))) :] == parts[-n:]}
            if shared:
                return [file for file, n in shared.items() if n == max(shared.values())], True
            elsewhere = elsewhere or [file for _, file in candidates]
        return elsewhere, False


def expecting(files: Iterable[str], suffixes: Collection[str], *columns: str) -> Expected:
    """What to expect of a table about `files`, which may have these `columns` beside that of the files' names."""
    index = FileIndex(files, suffixes)
    return Expected((*FILE_COLUMNS, *columns), lambda cell: bool(index.find(cell)[0]))


def unread_columns(table: Table, read: Collection[str | None]) -> dict[str, str]:
    """The other columns that hold anything, for a run's record."""
    unread = (name for name in table.columns if name not in read and any(row.cells[name] for row in table.rows))
    return {f"'{name}' ({table.name})": "is a column that is not read" for name in unread}


def match_rows(table: Table, files: Iterable[str], suffixes: Collection[str]) -> Matches:
    """Give each row to the one file that it names. A name that fits two files is an error."""
    index = FileIndex(files, suffixes)
    column = _file_column(table, index)
    if column is None:
        raise InputError(
            f"No column of {table.name} names the files. Its columns: {listing(table.columns)}. Call one 'file'."
        )
    found = [(row, *index.find(row.cells[column])) for row in table.rows]
    claimed = {files[0] for _, files, agree in found if agree and len(files) == 1}
    # A table may come from another layout. But if some of its folders are the files', all are meant.
    same_layout = any(
        agree and "/" in files[0] and re.search(r"\w[\\/]", row.cells[column]) for row, files, agree in found
    )
    rows: defaultdict[str, list[Row]] = defaultdict(list)
    unmatched: list[Row] = []
    for row, candidates, agree in found:
        if not agree:
            candidates = [file for file in candidates if not same_layout and file not in claimed]
        if len(candidates) > 1:
            raise InputError(
                f"{row.place}: '{row.cells[column]}' matches {len(candidates)} files: {listing(candidates)}. "
                "Give its folder and extension in the table."
            )
        (rows[candidates[0]] if candidates else unmatched).append(row)
    return Matches(column, dict(rows), unmatched)


def names_files(table: Table, files: Iterable[str], suffixes: Collection[str]) -> bool:
    """Whether any row names one of the files."""
    index = FileIndex(files, suffixes)
    column = _file_column(table, index)
    return column is not None and any(index.find(row.cells[column])[0] for row in table.rows)


def disagreement(file: str, what: str, first: tuple[object, str], second: tuple[object, str]) -> InputError:
    """The error for two rows, each given as (value, place), that contradict each other."""
    return InputError(
        f"Two rows for {file} disagree on {what}: '{first[0]}' ({first[1]}) and '{second[0]}' ({second[1]})."
    )


def _parts(name: str) -> _Parts:
    return tuple(" ".join(part.split()) for part in name.split("/") if part not in ("", ".", "..")) or ("",)


def _file_column(table: Table, index: FileIndex) -> str | None:
    """The column that names the most files. A usual name for it settles a tie."""
    named = [column for name in FILE_COLUMNS if (column := find_column(table.columns, name))]
    sample = table.rows[:: max(1, len(table.rows) // 500)]
    hits = {
        column: len({file for row in sample if row.cells[column] for file in index.find(row.cells[column])[0][:1]})
        for column in (*named, *table.columns)
    }
    best = max(hits, key=lambda column: hits[column])
    if not hits[best] and not named:
        return None
    if best not in named and index.find(best)[0]:
        raise InputError(f"{table.name} has no header: its first line names the file {best}. Add column names.")
    return best
