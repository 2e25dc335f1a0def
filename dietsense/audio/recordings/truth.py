"""Compare episodes with a table of true ones."""

import re
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from dietsense.audio.decoding import AUDIO_SUFFIXES
from dietsense.audio.recordings.episodes import Episode
from dietsense.errors import InputError
from dietsense.evaluation.metrics import detection_scores
from dietsense.foods.keys import food_key
from dietsense.storage.files import PathLike, existing
from dietsense.tables.cells import check_thousands, is_missing, number
from dietsense.tables.columns import FILE_COLUMNS, find_column, no_column
from dietsense.tables.headers import clean_lines
from dietsense.tables.matching import expecting, match_rows, unread_columns
from dietsense.tables.reading import MAX_TABLE_BYTES, Row, Table, read_table, read_text

MIN_OVERLAP = 0.5

_STARTS = ("start", "onset", "start_time", "start (s)", "begin", "Begin Time (s)", "tmin")
_ENDS = ("end", "offset", "stop", "end_time", "end (s)", "End Time (s)", "tmax")
_LABELS = ("label", "food", "event_label", "food_type", "class", "annotation", "event", "activity", "text")


def read_truth(
    path: PathLike, recordings: Sequence[str], background: Sequence[str]
) -> tuple[dict[str, list[Episode]], dict[str, str]]:
    """Return the true episodes of each of the `recordings`, and the rows and columns that were not used.

    The table at `path` has `start`, `end`, optionally `label`, and `file` unless there is one recording. Rows of the
    `background` classes and of `No_Food` are not episodes.
    """
    expected = expecting(recordings, AUDIO_SUFFIXES, *_STARTS, *_ENDS, *_LABELS)
    table = _label_track(existing(path), recordings) or read_table(path, expected)
    columns, rows = table.columns, table.rows
    start, end = find_column(columns, *_STARTS), find_column(columns, *_ENDS)
    if not (start and end):
        raise no_column(table.name, "end" if start else "start", columns, "It needs file, start and end.")
    check_thousands((row.cells[column], row.place) for row in rows for column in (start, end))
    file = None
    by_file = {recordings[0]: rows}
    left_out = {}
    if find_column(columns, *(name for name in FILE_COLUMNS if name != "id")) or len(recordings) > 1:
        matches = match_rows(table, recordings, AUDIO_SUFFIXES)
        file, by_file, left_out = matches.column, matches.rows, matches.left_out()
        if not by_file:
            raise InputError(f"No row of {table.name} names one of the recordings, such as {recordings[0]}.")
    ignored = set(map(food_key, [*background, "No_Food"]))
    # Whatever it is called, a column that holds a background class says what each row is.
    telling = (name for name in columns if name != file and any(food_key(row.cells[name]) in ignored for row in rows))
    label = next(telling, None) or find_column(columns, *_LABELS)
    left_out |= unread_columns(table, [file, start, end, label])
    truth: dict[str, list[Episode]] = {name: [] for name in recordings}
    for name, row in ((name, row) for name, file_rows in by_file.items() for row in file_rows):
        if is_missing(row.cells[start]) and is_missing(row.cells[end]):
            continue  # this lists a recording that has no episode
        episode = Episode(
            start=_seconds(row, start),
            end=_seconds(row, end),
            label=row.cells[label] if label else "",
            confidence=1,
            eating=1,
        )
        if episode.end < episode.start:
            raise InputError(f"{row.place}: the episode ends before it starts.")
        if episode.end == episode.start:
            left_out[row.place] = "marks a moment, not an episode"
        elif food_key(episode.label) not in ignored and episode not in truth[name]:
            truth[name].append(episode)
    return truth, left_out


def _label_track(path: Path, recordings: Sequence[str]) -> Table | None:
    """Audacity's labels: start, end and text between tabs, with no header. A backslash starts a frequency range."""
    if not path.is_file() or zipfile.is_zipfile(path) or path.stat().st_size > MAX_TABLE_BYTES:
        return None
    split_lines = (text.split("\t") for text in read_text(path).splitlines())
    lines = [(line, cells) for line, cells in clean_lines(enumerate(split_lines, 1)) if cells[0] != "\\"]
    first_cells = lines[0][1] if lines else []
    if len(first_cells) < 2 or None in map(number, first_cells[:2]):
        return None
    if len(recordings) > 1:
        raise InputError(f"{path.name} is the label track of one recording, and there are {len(recordings)}.")
    columns = ["start", "end", "label"]
    rows = [
        Row(dict(zip(columns, [*cells, "", ""], strict=False)), f"{path.name}, line {line}") for line, cells in lines
    ]
    return Table(path.name, columns, rows)


def _seconds(row: Row, column: str) -> float:
    text = row.cells[column]
    if clock := re.fullmatch(r"(\d+):(\d\d):(\d\d([.,]\d+)?)", text):
        return 3600 * int(clock[1]) + 60 * int(clock[2]) + float(clock[3].replace(",", "."))
    if (value := number(text)) is None or value < 0:
        raise InputError(f"{row.place}: '{text}' is neither seconds nor h:mm:ss.")
    return value


def score_episodes(detected: dict[str, list[Episode]], truth: dict[str, list[Episode]]) -> dict[str, Any]:
    """Return the scores of the `detected` episodes against the `truth`, both by recording. Errors are in seconds.

    An episode is a hit if it overlaps a true one by half of their union. Each is matched once at most.
    """
    pairs = [pair for name, episodes in detected.items() for pair in _match(episodes, truth[name])]
    hits = len(pairs)
    detected_count = sum(map(len, detected.values()))
    true_count = sum(len(truth[name]) for name in detected)
    scores = detection_scores(np.array([[0, detected_count - hits], [true_count - hits, hits]]))
    labels_agree = [food_key(hit.label) == food_key(true.label) for hit, true in pairs if true.label]
    errors = [[hit.start - true.start, (hit.end - hit.start) - (true.end - true.start)] for hit, true in pairs]
    onset, duration = np.median(np.abs(errors), axis=0) if pairs else (np.nan, np.nan)
    return {
        "true_episodes": true_count,
        **{name: scores[name] for name in ("precision", "recall", "f1")},
        "median_onset_error": float(onset),
        "median_duration_error": float(duration),
        "label_accuracy": float(np.mean(labels_agree)) if labels_agree else np.nan,
    }


def _match(detected: list[Episode], truth: list[Episode]) -> list[tuple[Episode, Episode]]:
    from scipy.optimize import linear_sum_assignment

    detected_spans = _spans(detected)[:, None]
    true_spans = _spans(truth)
    later = np.maximum(detected_spans, true_spans)
    earlier = np.minimum(detected_spans, true_spans)
    overlaps = (earlier[..., 1] - later[..., 0]) / (later[..., 1] - earlier[..., 0])  # (detected, true)
    overlaps[overlaps < MIN_OVERLAP] = 0
    pairs = zip(*linear_sum_assignment(overlaps, maximize=True), strict=True)
    return [(detected[i], truth[j]) for i, j in pairs if overlaps[i, j]]


def _spans(episodes: list[Episode]) -> np.ndarray:
    """The (episodes, 2) starts and ends."""
    return np.reshape([(episode.start, episode.end) for episode in episodes], (-1, 2))
