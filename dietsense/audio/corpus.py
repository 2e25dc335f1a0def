"""A corpus's labels: from its tables, its class folders and its partitions."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from dietsense.audio.decoding import AUDIO_SUFFIXES
from dietsense.cells import is_missing, number
from dietsense.errors import InputError
from dietsense.files import listing, walk
from dietsense.matching import disagreement, match_rows
from dietsense.tables import MAX_TABLE_BYTES, TABLE_SUFFIXES, Table, column_key, find_column, read_table

SPEAKER_COLUMNS = ("subject_id", "speaker", "speaker_id", "subject", "participant", "participant_id")
PARTITION_COLUMNS = ("partition", "split", "set")
FOLDER_COLUMNS = ("class", "subfolder")

_TRAIN, _TEST = ("train", "training"), ("test", "testing")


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
        return self.cells[column].get(clip, ("", ""))[0]


def find_tables(sources: Sequence[Path], clips: Collection[str]) -> list[Path]:
    """The label tables of the corpus at `sources`.

    A table among the sources wins, then those with `label` in their path.
    Otherwise, any table counts that names some of the clips.
    """
    if given := [path for path in sources if path.suffix.lower() in TABLE_SUFFIXES]:
        return [path for path in given if path.is_file()]
    paths: dict[Path, bool] = {}
    for source in filter(Path.exists, sources):
        folder = source.parent if source.is_file() else source
        near = [folder.parent] if folder.name.casefold() in ("audio", "wav", *_TRAIN, *_TEST) else []
        for root in (folder, *near):
            inside = walk(root, TABLE_SUFFIXES) if root == source else _tables_beside(root)
            paths |= {path: "label" in str(path.relative_to(root)).casefold() for path in inside}
    if named := [path for path, is_named in paths.items() if is_named and path.suffix.lower() != ".txt"]:
        return named
    return [path for path in paths if _names_clips(path, clips)]


def _tables_beside(folder: Path) -> list[Path]:
    paths = (*folder.glob("[Ll]abel*"), *folder.glob("[Ll]abels/[!.~]*"))
    return sorted(path for path in paths if path.suffix.lower() in TABLE_SUFFIXES)


def _names_clips(path: Path, clips: Collection[str]) -> bool:
    if path.stat().st_size > MAX_TABLE_BYTES:
        return False
    try:
        table = read_table(path)
        return 1 < len(table.columns) <= 100 and bool(match_rows(table, clips, AUDIO_SUFFIXES).rows)
    except InputError:
        return False


def read_labels(tables: Sequence[Table], clips: Collection[str]) -> Labels:
    """Join the tables by clip. Class folders add the column `class`, and `subfolder` below it."""
    cells: dict[str, dict[str, tuple[str, str]]] = {}
    left_out: dict[str, str] = {}
    listed_in: dict[str, str] = {}
    for table in tables:
        matches = match_rows(table, clips, AUDIO_SUFFIXES)
        left_out |= matches.left_out()
        listed_in |= dict.fromkeys(matches.rows, table.name)
        for column in (column for column in table.columns if column != matches.column):
            known = cells.setdefault(find_column(cells, column) or column, {})
            for clip, rows in matches.rows.items():
                for row in rows:
                    _add(known, clip, column, (row.cells[column], row.place))
    source = listing(table.name for table in tables) or "The corpus, which has no label table,"
    if tables and not listed_in:
        raise InputError(f"No row of {source} names one of the clips, such as {next(iter(clips))}.")
    folders = {name: column for name, column in _folder_columns(clips).items() if not find_column(cells, name)}
    cells |= folders
    labelled = listed_in or folders.get("class", {})
    test = _test_partition(clips, cells, listed_in)
    cause = "has no row in the label table" if tables else "is in no class folder"
    left_out |= {clip: cause for clip in clips if clip not in labelled and cells}
    return Labels(source, sorted(labelled), cells, list(folders), test, left_out)


def _add(known: dict[str, tuple[str, str]], clip: str, column: str, cell: tuple[str, str]) -> None:
    earlier = known.setdefault(clip, cell)
    same = earlier[0].casefold() == cell[0].casefold() or number(cell[0]) == number(earlier[0]) is not None
    if is_missing(earlier[0]) and cell[0]:
        known[clip] = cell
    elif not (same or is_missing(cell[0])):
        raise disagreement(clip, column, earlier, cell)


def _folder_columns(clips: Collection[str]) -> dict[str, dict[str, tuple[str, str]]]:
    """The first two folder levels that tell clips apart."""
    levels: defaultdict[int, dict[str, tuple[str, str]]] = defaultdict(dict)
    for clip in clips:
        folders = [part for part in clip.split("/")[:-1] if part.casefold() not in (*_TRAIN, *_TEST)]
        for depth, folder in enumerate(folders):
            levels[depth][clip] = (folder, f"the folder of {clip}")
    telling = [level for level in levels.values() if len({folder for folder, _ in level.values()}) > 1]
    return dict(zip(FOLDER_COLUMNS, telling, strict=False))


def _test_partition(
    clips: Collection[str], cells: dict[str, dict[str, tuple[str, str]]], listed_in: dict[str, str]
) -> set[str]:
    """Test clips, by a partition column, else by the name of their table, else by their own path."""
    column = find_column(cells, *PARTITION_COLUMNS)
    if column and (test := {clip for clip, (text, _) in cells[column].items() if column_key(text) in _TEST}):
        return test
    for names in (listed_in, {clip: clip for clip in clips}):
        words = {clip: set(re.split(r"[^a-z]+", name.casefold())) for clip, name in names.items()}
        train = {clip for clip in words if words[clip].intersection(_TRAIN)}
        if train and (test := {clip for clip in words if words[clip].intersection(_TEST)} - train):
            return test
    return set()
