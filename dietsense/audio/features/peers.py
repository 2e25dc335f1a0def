"""Read the feature tables of DeepSpectrum, openSMILE and openXBOW: CSV or ARFF, frames or clips."""

import csv
import hashlib
import itertools
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from dietsense.audio.corpus.labels import SPEAKER_COLUMNS
from dietsense.audio.encoders.settings import WHISPER_STEP
from dietsense.audio.features.features import Features
from dietsense.errors import InputError
from dietsense.storage.files import listing
from dietsense.tables.cells import clean_cell, number
from dietsense.tables.columns import column_key, find_column
from dietsense.tables.layouts import PARTITION_COLUMNS
from dietsense.tables.reading import Row, Table

MAX_VALUES = 600_000_000  # 2.4 GB; EAT's fc6 frames are 370 million

_NAME_COLUMNS = ("name", "file", "file_name", "clip")
_TIME_COLUMNS = ("timeStamp", "frameTime", "frameIndex", "start", "end")
_LABEL_COLUMNS = ("class", "label", "target", "fold", *SPEAKER_COLUMNS, *PARTITION_COLUMNS)
_NUMBERED = re.compile(r"(neuron|bag)_\d+")
_WHISPER_WIDTHS = (1920, 3584, 9984)

_Rows = Iterator[tuple[int, list[str]]]


@dataclass
class TableFeatures(Features):
    """Features held in memory. The table's other columns serve as labels."""

    name: str
    by_clip: dict[str, np.ndarray]
    tables: list[Table] = field(default_factory=list)
    step: float | None = None
    notes: Sequence[str] = ()

    def __post_init__(self) -> None:
        self.failed = {}
        self.clips = {clip: hashlib.sha256(bag.data).hexdigest() for clip, bag in self.by_clip.items()}

    @property
    def follows_position(self) -> bool:
        return self.step == WHISPER_STEP and next(iter(self.by_clip.values())).shape[1] in _WHISPER_WIDTHS

    @property
    def default_pooling(self) -> str:
        return "mean-std" if all(len(bag) == 1 for bag in self.by_clip.values()) else super().default_pooling

    def frames(self, clip: str) -> np.ndarray:
        return self.by_clip[clip]

    def label_tables(self) -> list[Table]:
        return self.tables

    def describe(self) -> dict[str, Any]:
        return {"table": self.name}


def read_features(path: Path, label_columns: Sequence[str] = ()) -> TableFeatures:
    """`name` or `file`, else the first column, names the clip. Times, text and `label_columns` are no features."""
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            columns, rows = _arff(file) if path.suffix.lower() == ".arff" else _csv(file)
            return _collect(path.name, columns, rows, label_columns)
    except (UnicodeError, csv.Error, StopIteration) as error:
        raise InputError(f"{path.name} is not a feature table: expected CSV or ARFF in UTF-8, with rows.") from error


def _csv(file: TextIO) -> tuple[list[str], _Rows]:
    early = list(itertools.islice(file, 10))
    start = next(
        (index for index, line in enumerate(early) if find_column(re.split("[,;\t]", line), *_NAME_COLUMNS)), 0
    )
    first = next(iter(early[start:]))
    delimiter = "\t" if "\t" in first else ";" if first.count(";") * 2 > first.count(",") else ","
    reader = csv.reader(itertools.chain(early[start:], file), delimiter=delimiter)
    rows = ((start + reader.line_num, row) for row in reader if any(map(str.strip, row)))
    line, header = next(rows)
    if sum(number(cell.strip()) is not None for cell in header) > 0.4 * len(header):  # openXBOW writes no header
        names = [f"value_{i}" if number(cell.strip()) is not None else "class" for i, cell in enumerate(header)]
        return ["name", *names[1:]], itertools.chain([(line, header)], rows)
    return [clean_cell(name) for name in header], rows


def _arff(file: TextIO) -> tuple[list[str], _Rows]:
    lines = ((place, line.strip()) for place, line in enumerate(file, start=1) if line.strip()[:1] not in ("", "%"))
    header = itertools.takewhile(lambda line: not line[1].lower().startswith("@data"), lines)
    attributes = (re.match(r"""@attribute\s+('(?:\\.|[^'])*'|"[^"]*"|\S+)""", line, re.I) for _, line in header)
    columns = [re.sub(r"\\(.)", r"\1", match[1].strip("'\"")) for match in attributes if match]

    def cells(line: str) -> list[str]:
        return next(csv.reader([line], quotechar="'", escapechar="\\", skipinitialspace=True))

    return columns, ((place, cells(line)) for place, line in lines)


def _collect(name: str, columns: list[str], rows: _Rows, label_columns: Sequence[str]) -> TableFeatures:
    first, key = next(rows), columns.index(find_column(columns, *_NAME_COLUMNS) or columns[0])
    times = [i for i, column in enumerate(columns) if find_column([column], *_TIME_COLUMNS)]
    used = _feature_columns(
        columns, first[1], ["", "Unnamed: 0", columns[key], *_TIME_COLUMNS, *_LABEL_COLUMNS, *label_columns]
    )
    if not used:
        raise InputError(f"{name} has no numeric feature columns. Its columns: {listing(columns)}.")
    others = sorted({i for i, column in enumerate(columns) if column} - {key, *used, *times})
    frames: defaultdict[str, list[np.ndarray]] = defaultdict(list)
    labels: dict[tuple[str, ...], Row] = {}
    step = None
    for count, (line, row) in enumerate(itertools.chain([first], rows), start=1):
        place = f"{name}, line {line}"
        if len(row) != len(columns):
            raise InputError(f"{place} has {len(row)} values, but there are {len(columns)} columns.")
        if count * len(used) > MAX_VALUES:
            raise InputError(f"{name} holds more than the limit of {MAX_VALUES:,} values.")
        clip = clean_cell(row[key]).replace("\\", "/")
        frames[clip].append(_numbers([row[i] for i in used], place))
        cells = {"file_name": clip, **{columns[i]: clean_cell(row[i]) for i in others}}
        labels.setdefault(tuple(cells.values()), Row(cells, place))
        if step is None and times and len(frames[clip]) == 2:
            step = number(row[times[0]])
    tables = [Table(name, list(cells), list(labels.values()))] if others else []
    note = f"{name}: the {len(used)} columns from '{columns[used[0]]}' to '{columns[used[-1]]}' are the features."
    return TableFeatures(name, {clip: np.stack(frames.pop(clip)) for clip in sorted(frames)}, tables, step, [note])


def _feature_columns(columns: list[str], row: list[str], never: Sequence[str]) -> list[int]:
    if numbered := [i for i, column in enumerate(columns) if _NUMBERED.fullmatch(column)]:
        return numbered
    barred = set(map(column_key, never))
    numeric = [
        i for i, cell in enumerate(row[: len(columns)]) if number(cell.strip()) is not None or cell.lower() == "nan"
    ]
    return [i for i in numeric if column_key(columns[i]) not in barred]


def _numbers(cells: list[str], place: str) -> np.ndarray:
    try:
        values = np.array(cells, dtype=np.float32)
    except ValueError:
        values = np.array([number(cell.strip()) for cell in cells], dtype=np.float32)
    if not np.isfinite(values).all():
        raise InputError(f"{place}: the feature value '{cells[int(np.isfinite(values).argmin())]}' is not a number.")
    return values
