"""A corpus's labels: from its tables, its class folders and its partitions."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from dietsense.audio.decoding import AUDIO_SUFFIXES
from dietsense.errors import InputError
from dietsense.storage.files import PathLike, listing
from dietsense.tables.cells import is_missing, number
from dietsense.tables.columns import find_column
from dietsense.tables.finding import TableSearch, find_tables
from dietsense.tables.layouts import PARTITION_COLUMNS, PARTITION_WORDS, folder_levels, folders, held_out, words
from dietsense.tables.matching import disagreement, match_rows
from dietsense.tables.reading import Table

SPEAKER_COLUMNS = ("subject_id", "speaker", "speaker_id", "subject", "participant", "participant_id")
FOLDER_COLUMNS = ("class", "subfolder")
#: How a corpus's label tables are found. A wider table holds features.
CORPUS_TABLES = TableSearch(AUDIO_SUFFIXES, SPEAKER_COLUMNS, anywhere=True, most_columns=100)


@dataclass(frozen=True)
class Labels:
    """`cells[column][clip]` is (text, place). `clips` are those with a row or a class folder."""

    source: str
    clips: list[str]
    cells: dict[str, dict[str, tuple[str, str]]]
    from_folders: list[str]
    test: set[str]
    left_out: dict[str, str]

    def text(self, column: str, clip: str) -> str:
        """Return the text in this `column` for this `clip`, or '' if there is none."""
        return self.cells[column].get(clip, ("", ""))[0]


def read_tables(paths: Iterable[Path], sources: Sequence[Path], clips: Collection[str]) -> list[Table]:
    """Return the label tables at `paths`, for the `clips` that were found at `sources`.

    For a source such as `corpus/test`, rows and tables of other partitions are dropped. Partitions often number their
    clips alike, and the clips' names lack the name of the source.
    """
    tables = [CORPUS_TABLES.read(path, clips) for path in paths]
    source_names = {source.name.casefold() for source in sources}
    if not source_names or not source_names <= PARTITION_WORDS:
        return tables
    clip_folders = {folder.casefold() for clip in clips for folder in folders(clip)}
    # Three letters tell a partition, so that `val` matches `validation`.
    wanted = {name[:3] for name in (source_names | clip_folders) & PARTITION_WORDS}

    def is_foreign(names: Iterable[str]) -> bool:
        partitions = PARTITION_WORDS.intersection(map(str.casefold, names))
        return bool(partitions) and not any(partition[:3] in wanted for partition in partitions)

    kept = []
    for table in tables:
        if is_foreign(words(table.name)):
            continue
        rows = [row for row in table.rows if not any(is_foreign(folders(cell)) for cell in row.cells.values())]
        if rows:
            kept.append(replace(table, rows=rows))
    return kept


def corpus_labels(sources: Sequence[Path], clips: Collection[str], table: PathLike | None) -> Labels:
    """Return the labels of the `clips`: those in `table` or, without one, those of the corpus at `sources`."""
    paths = [Path(table)] if table else find_tables(sources, clips, CORPUS_TABLES)
    return read_labels(read_tables(paths, sources, clips), clips)


def read_labels(tables: Sequence[Table], clips: Collection[str]) -> Labels:
    """Return the labels of the `clips`, with the `tables` joined by clip.

    Class folders add the column `class`, and `subfolder` below it.
    """
    cells: dict[str, dict[str, tuple[str, str]]] = {}
    left_out: dict[str, str] = {}
    listed_in: dict[str, str] = {}
    for table in tables:
        matches = match_rows(table, clips, AUDIO_SUFFIXES)
        left_out |= matches.left_out()
        listed_in |= dict.fromkeys(matches.rows, table.name)
        for column in (column for column in table.columns if column != matches.column):
            column_cells = cells.setdefault(find_column(cells, column) or column, {})
            for clip, rows in matches.rows.items():
                for row in rows:
                    _add(column_cells, clip, column, (row.cells[column], row.place))
    source = listing(table.name for table in tables) or "The corpus (no label table)"
    if tables and not listed_in:
        raise InputError(f"No row of {source} names one of the clips, such as {next(iter(clips))}.")
    by_folder = {name: column for name, column in _folder_columns(clips).items() if not find_column(cells, name)}
    cells |= by_folder
    labelled = listed_in or by_folder.get("class", {})
    partition = find_column(cells, *PARTITION_COLUMNS)
    test = held_out(clips, cells[partition] if partition else {}, listed_in)
    cause = "has no row in the label table" if tables else "is in no class folder"
    left_out |= {clip: cause for clip in clips if clip not in labelled and cells}
    return Labels(
        source=source,
        clips=sorted(labelled),
        cells=cells,
        from_folders=list(by_folder),
        test=test if len(test) < len(clips) else set(),
        left_out=left_out,
    )


def _add(column_cells: dict[str, tuple[str, str]], clip: str, column: str, cell: tuple[str, str]) -> None:
    """Note the `clip`'s `cell` in a column. It may fill a missing value, but not contradict an earlier one."""
    earlier = column_cells.setdefault(clip, cell)
    value = number(cell[0])
    same = earlier[0].casefold() == cell[0].casefold() or (value is not None and value == number(earlier[0]))
    if is_missing(earlier[0]) and cell[0]:
        column_cells[clip] = cell
    elif not (same or is_missing(cell[0])):
        raise disagreement(clip, column, earlier, cell)


def _folder_columns(clips: Collection[str]) -> dict[str, dict[str, tuple[str, str]]]:
    """The first two folder levels that tell clips apart."""
    telling = (level for level in folder_levels(clips) if len(set(level.values())) > 1)
    return {
        column: {clip: (folder, f"the folder of {clip}") for clip, folder in level.items()}
        for column, level in zip(FOLDER_COLUMNS, telling, strict=False)
    }
