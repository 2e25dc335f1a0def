"""Read the feature tables of DeepSpectrum, openSMILE and openXBOW: CSV or ARFF, frames or clips."""

import csv
import itertools
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from dietsense.audio.corpus import eat
from dietsense.audio.corpus.labels import SPEAKER_COLUMNS
from dietsense.audio.encoders.settings import WHISPER_STEP
from dietsense.audio.features.features import Features, bag_hash
from dietsense.audio.features.table_rows import NAME_COLUMNS, TableRows, table_rows
from dietsense.errors import InputError
from dietsense.storage.files import listing
from dietsense.tables.cells import clean_cell, is_missing, number
from dietsense.tables.columns import column_key, find_column
from dietsense.tables.layouts import PARTITION_COLUMNS
from dietsense.tables.reading import Row, Table

MAX_VALUES = 600_000_000  # 2.4 GB; EAT's fc6 frames are 370 million

_TIME_COLUMNS = ("timeStamp", "frameTime", "frameIndex", "start", "end")
_LABEL_COLUMNS = ("class", "label", "target", "fold", *eat.TASK_COLUMNS, *SPEAKER_COLUMNS, *PARTITION_COLUMNS)
NUMBERED = re.compile(r"(neuron|bag)_\d+")
_WHISPER_WIDTHS = (1920, 3584, 9984)


@dataclass
class TableFeatures(Features):
    """Features held in memory, under the names in `columns`. The table's other columns serve as labels."""

    name: str
    by_clip: dict[str, np.ndarray]
    tables: list[Table] = field(default_factory=list)
    step: float | None = None
    columns: Sequence[str] = ()
    notes: Sequence[str] = ()

    def __post_init__(self) -> None:
        self.failed = {}
        self.clips = {clip: bag_hash(bag) for clip, bag in self.by_clip.items()}

    @property
    def follows_position(self) -> bool:
        """Whether the table's step and width are those of Whisper's frames."""
        return self.step == WHISPER_STEP and self.width in _WHISPER_WIDTHS

    @property
    def is_one_vector(self) -> bool:
        return all(len(bag) == 1 for bag in self.by_clip.values())

    def frames(self, clip: str) -> np.ndarray:
        """Return the (frames, features) rows of the `clip` with this name."""
        return self.by_clip[clip]

    def label_tables(self) -> list[Table]:
        """Return the table's other columns as a label table, if it has any."""
        return self.tables

    def describe(self) -> dict[str, Any]:
        """Return the table's name, for a run's record."""
        return {"table": self.name}


def read_features(path: Path, label_columns: Sequence[str] = ()) -> TableFeatures:
    """Return the features in the CSV or ARFF file at `path`.

    The column `name` or `file`, or else the first one, names the clip. Times, text and the `label_columns` are not
    features.
    """
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            return _collect(path.name, table_rows(file), label_columns)
    except (UnicodeError, csv.Error, StopIteration, IndexError) as error:
        raise InputError(f"{path.name} is not a feature table: expected CSV or ARFF in UTF-8, with rows.") from error


@dataclass(frozen=True)
class _ColumnRoles:
    """The places of a table's columns, by what they hold.

    `unconfirmed` columns could be features by their names, but the first row has no number in them.
    """

    clip: int
    times: list[int]
    features: list[int]
    unconfirmed: list[int]
    labels: list[int]


def _column_roles(table: TableRows, first_row: list[str], label_columns: Sequence[str]) -> _ColumnRoles:
    """The first row only suggests which columns hold numbers. All the rows must bear it out."""
    columns = table.columns
    clip = columns.index(find_column(columns, *NAME_COLUMNS) or columns[0])
    keys = list(map(column_key, columns))
    time_keys = set(map(column_key, _TIME_COLUMNS))
    times = [i for i, key in enumerate(keys) if key in time_keys]
    barred = time_keys | set(map(column_key, ["", "Unnamed: 0", columns[clip], *_LABEL_COLUMNS, *label_columns]))
    features = [i for i, column in enumerate(columns) if NUMBERED.fullmatch(column)]
    unconfirmed = []
    if not features:
        possible = [i for i, key in enumerate(keys) if key not in barred and columns[i] not in table.not_numeric]
        features = [i for i in possible if i < len(first_row) and number(first_row[i].strip()) is not None]
        unconfirmed = sorted(set(possible) - set(features))
    labels = sorted({i for i, column in enumerate(columns) if column} - {clip, *features, *times})
    return _ColumnRoles(clip=clip, times=times, features=features, unconfirmed=unconfirmed, labels=labels)


def _collect(name: str, table: TableRows, label_columns: Sequence[str]) -> TableFeatures:
    columns = table.columns
    first_line, first_row = next(table.rows)
    roles = _column_roles(table, first_row, label_columns)
    numbers_in = dict.fromkeys(roles.unconfirmed, 0)
    frames: defaultdict[str, list[np.ndarray]] = defaultdict(list)
    labels: dict[tuple[str, ...], Row] = {}
    step = None
    for count, (line, row) in enumerate(itertools.chain([(first_line, first_row)], table.rows), start=1):
        place = f"{name}, line {line}"
        if len(row) != len(columns):
            raise InputError(f"{place} has {len(row)} values, but there are {len(columns)} columns.")
        if count * len(roles.features) > MAX_VALUES:
            raise InputError(f"{name} holds more than the limit of {MAX_VALUES:,} values.")
        clip = clean_cell(row[roles.clip]).replace("\\", "/")
        values = _numbers([row[i] for i in roles.features])
        if not np.isfinite(values).all():
            wrong = roles.features[int(np.isfinite(values).argmin())]
            raise _not_a_number(place, row[wrong], columns[wrong])
        frames[clip].append(values)
        for i in numbers_in:
            numbers_in[i] += number(row[i].strip()) is not None
        cells = {"file_name": clip, **{columns[i]: clean_cell(row[i]) for i in roles.labels}}
        labels.setdefault(tuple(cells.values()), Row(cells, place))
        if step is None and roles.times and len(frames[clip]) == 2:
            step = number(row[roles.times[0]])
    for i, numbers in numbers_in.items():
        if numbers >= count / 2 or (numbers and is_missing(first_row[i].strip())):
            raise _not_a_number(f"{name}, line {first_line}", first_row[i], columns[i])
    if not roles.features:
        raise InputError(f"{name} has no numeric feature columns. Its columns: {listing(columns)}.")
    tables = [Table(name, list(cells), list(labels.values()))] if roles.labels else []
    by_clip = {clip: np.stack(frames.pop(clip)) for clip in sorted(frames)}
    return TableFeatures(name, by_clip, tables=tables, step=step, columns=[columns[i] for i in roles.features])


def _numbers(cells: list[str]) -> np.ndarray:
    try:
        return np.array(cells, dtype=np.float32)
    except ValueError:
        return np.array([number(cell.strip()) for cell in cells], dtype=np.float32)


def _not_a_number(place: str, cell: str, column: str) -> InputError:
    return InputError(f"{place}: the feature value '{cell}' under '{column}' is not a number.")
