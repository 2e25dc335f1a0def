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
    """True episodes by recording, and the rows and columns that were not used.

    The table has `start`, `end`, optionally `label`, and `file` unless there is one recording.
    """
    expected = expecting(recordings, AUDIO_SUFFIXES, *_STARTS, *_ENDS, *_LABELS)
    table = _label_track(existing(path), recordings) or read_table(path, expected)
    columns, rows = table.columns, table.rows
    start, end = find_column(columns, *_STARTS), find_column(columns, *_ENDS)
    if not (start and end):
        raise no_column(table.name, "end" if start else "start", columns, "It needs file, start and end.")
    check_thousands((row.cells[column], row.place) for row in rows for column in (start, end))
    file, by_file, left_out = None, {recordings[0]: rows}, {}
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
    for name, row in ((name, row) for name, own in by_file.items() for row in own):
        if is_missing(row.cells[start]) and is_missing(row.cells[end]):
            continue  # this lists a recording that has no episode
        episode = Episode(_seconds(row, start), _seconds(row, end), row.cells[label] if label else "", 1, 1)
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
    text = read_text(path).splitlines()
    lines = [
        (line, cells)
        for line, cells in clean_lines(enumerate((own.split("\t") for own in text), 1))
        if cells[0] != "\\"
    ]
    if not lines or len(lines[0][1]) < 2 or None in map(number, lines[0][1][:2]):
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


def score_episodes(found: dict[str, list[Episode]], truth: dict[str, list[Episode]]) -> dict[str, Any]:
    """An episode is a hit if it overlaps a true one by half of their union. Each is matched once at most."""
    pairs = [pair for name, episodes in found.items() for pair in _match(episodes, truth[name])]
    detected, true = sum(map(len, found.values())), sum(len(truth[name]) for name in found)
    scores = detection_scores(np.array([[0, detected - len(pairs)], [true - len(pairs), len(pairs)]]))
    labelled = [food_key(a.label) == food_key(b.label) for a, b in pairs if b.label]
    errors = np.array([[a.start - b.start, (a.end - a.start) - (b.end - b.start)] for a, b in pairs])
    onset, duration = np.median(np.abs(errors), axis=0) if pairs else (np.nan, np.nan)
    return {
        "true_episodes": true,
        **{name: scores[name] for name in ("precision", "recall", "f1")},
        "median_onset_error": float(onset),
        "median_duration_error": float(duration),
        "label_accuracy": float(np.mean(labelled)) if labelled else np.nan,
    }


def _match(found: list[Episode], truth: list[Episode]) -> list[tuple[Episode, Episode]]:
    from scipy.optimize import linear_sum_assignment

    ours, theirs = (np.reshape([(own.start, own.end) for own in side], (-1, 2)) for side in (found, truth))
    later, earlier = np.maximum(ours[:, None], theirs), np.minimum(ours[:, None], theirs)
    overlaps = (earlier[..., 1] - later[..., 0]) / (later[..., 1] - earlier[..., 0])  # (found, true)
    overlaps[overlaps < MIN_OVERLAP] = 0
    pairs = zip(*linear_sum_assignment(overlaps, maximize=True), strict=True)
    return [(found[i], truth[j]) for i, j in pairs if overlaps[i, j]]
