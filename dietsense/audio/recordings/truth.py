"""Compare episodes with a table of true ones."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from dietsense.audio.decoding import AUDIO_SUFFIXES
from dietsense.audio.recordings.episodes import Episode
from dietsense.errors import InputError
from dietsense.evaluation.metrics import detection_scores
from dietsense.storage.files import PathLike
from dietsense.tables.cells import check_thousands, number
from dietsense.tables.columns import FILE_COLUMNS, column_key, find_column, no_column
from dietsense.tables.matching import match_rows
from dietsense.tables.reading import Row, read_table

MIN_OVERLAP = 0.5


def read_truth(
    path: PathLike, recordings: Sequence[str], background: Sequence[str]
) -> tuple[dict[str, list[Episode]], dict[str, str]]:
    """True episodes by recording, and the rows that name no recording.

    The table has `start`, `end`, optionally `label`, and `file` unless there is one recording.
    """
    table = read_table(Path(path))
    columns, rows = table.columns, table.rows
    start, end = find_column(columns, "start", "onset"), find_column(columns, "end", "offset", "stop")
    if not (start and end):
        raise no_column(table.name, "end" if start else "start", columns, "It needs file, start and end.")
    check_thousands((row.cells[column], row.place) for row in rows for column in (start, end))
    if find_column(columns, *(name for name in FILE_COLUMNS if name != "id")) or len(recordings) > 1:
        matches = match_rows(table, recordings, AUDIO_SUFFIXES)
        by_file, left_out = matches.rows, matches.left_out()
        if not by_file:
            raise InputError(f"No row of {table.name} names one of the recordings, such as {recordings[0]}.")
    else:
        by_file, left_out = {recordings[0]: rows}, {}
    label, ignored = find_column(columns, "label", "food"), set(map(column_key, background))
    truth: dict[str, list[Episode]] = {name: [] for name in recordings}
    for name, own in by_file.items():
        for row in own:
            episode = Episode(_seconds(row, start), _seconds(row, end), row.cells[label] if label else "", 1, 1)
            if episode.end <= episode.start:
                raise InputError(f"{row.place}: the episode does not end after it starts.")
            if column_key(episode.label) not in ignored and episode not in truth[name]:
                truth[name].append(episode)
    return truth, left_out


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
    labelled = [column_key(a.label) == column_key(b.label) for a, b in pairs if b.label]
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
