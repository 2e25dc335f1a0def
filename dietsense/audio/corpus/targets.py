"""From label columns to what a model learns: classes or a quantity, and who spoke."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dietsense.audio.corpus import eat
from dietsense.audio.corpus.labels import SPEAKER_COLUMNS, Labels
from dietsense.errors import InputError
from dietsense.evaluation.metrics import concordance_correlation, unweighted_average_recall
from dietsense.storage.files import listing
from dietsense.tables.cells import check_thousands, is_missing, number, usual_spellings
from dietsense.tables.columns import find_column, no_column
from dietsense.tables.layouts import PARTITION_COLUMNS, words

TASKS = ("classification", "regression")
_CLASS_NUMBER_SPAN = 10
_ID_WORDS = {"id", "index", "idx", "no", "nr", "number"}
_LABEL_WORDS = {"class", "label", "food", "category", "emotion", "target"}
_RECORD_WORDS = _ID_WORDS | {
    *("row", "unnamed", "uuid", "take", "session", "fold", "date", "datetime", "timestamp", "recorded", "created"),
    *("note", "notes", "comment", "comments", "remark", "remarks", "annotator", "rater", "coder"),
    *("path", "url", "licence", "license", "credit"),
}
_DATE_OR_TIME = re.compile(r"^(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{2,4}|\d\d?:\d\d)\b")
_NO_SPEAKERS = (
    "Add one that says which person or session each clip is from, or name it with --group. "
    "Without it, put some clips in a test partition: `audio train` scores those."
)


@dataclass(frozen=True)
class LabelColumn:
    """One value per clip: text for classes, floats for a quantity. A missing one is '' or NaN."""

    name: str
    values: np.ndarray
    note: str | None = None

    @property
    def is_quantity(self) -> bool:
        return self.values.dtype.kind == "f"

    @property
    def known(self) -> np.ndarray:
        return np.isfinite(self.values) if self.is_quantity else self.values != ""

    @property
    def metric(self) -> str:
        return "ccc" if self.is_quantity else "uar"

    def score(self, predicted: np.ndarray, among: np.ndarray) -> float:
        """CCC or UAR of the clips `among` (indices or a mask)."""
        return score(self.values[among], predicted[among])


def score(truth: np.ndarray, predicted: np.ndarray) -> float:
    """CCC for a quantity, UAR for classes."""
    return (concordance_correlation if truth.dtype.kind == "f" else unweighted_average_recall)(truth, predicted)


def speaker_column(labels: Labels, group: str | None, *, required: bool) -> str | None:
    """The column that `group` names or, without it, the one with a usual name for speakers."""
    column = find_column(labels.cells, *([group] if group else SPEAKER_COLUMNS))
    if column is None and (group or required):
        usual = find_column(labels.cells, *SPEAKER_COLUMNS)
        fix = f"Pass --group {usual}." if usual else _NO_SPEAKERS
        raise no_column(labels.source, group or "speaker", labels.cells, fix)
    return column


def read_speakers(labels: Labels, column: str, clips: Sequence[str]) -> np.ndarray:
    """Each clip's speaker as text, or ''. `NA` is a speaker only among other initials.

    Ids that a spreadsheet may have split in two are refused.
    """
    texts = [labels.text(column, clip) for clip in clips]
    spelling = usual_spellings(texts)
    has_initials = all(re.fullmatch(r"[^\W\d]{2,3}", text) for text in spelling if not is_missing(text))
    spelling |= {text: "" for text in spelling if is_missing(text) and not (has_initials and text.isalpha())}
    by_number = defaultdict(list)
    for speaker in sorted(set(spelling.values())):
        by_number[speaker.lstrip("0") if speaker.isdigit() else (speaker,)].append(speaker)
    if twins := next((ids for ids in by_number.values() if len(ids) > 1), None):
        raise InputError(f"{labels.source} has the speakers '{twins[0]}' and '{twins[1]}'. Spell one speaker one way.")
    return np.array([spelling[text] for text in texts], dtype=str)


def read_targets(
    labels: Labels, clips: Sequence[str], names: Sequence[str], group: str | None, task: str | None
) -> tuple[list[LabelColumn], list[str]]:
    """The named targets or, without names, every column that can be one. Also says which cannot."""
    if names:
        columns = dict.fromkeys(target_column(labels, name) for name in names)
        return [_learnable(read_target(labels, column, clips, task)) for column in columns], []
    others = (group, find_column(labels.cells, *PARTITION_COLUMNS), find_column(labels.cells, *SPEAKER_COLUMNS))
    candidates = [column for column in labels.cells if column not in others]
    in_tables = [column for column in candidates if column not in labels.from_folders]
    targets, problems, tasks = [], [], eat.task_columns(labels)
    if not tasks and (records := [column for column in in_tables if _is_bookkeeping(labels, column)]):
        problems.append(f"Skipped as bookkeeping, unless --target names them: {listing(records)}.")
        in_tables, candidates = ([column for column in own if column not in records] for own in (in_tables, candidates))
    if in_tables and labels.from_folders:
        problems.append(f"The folders are scored only if --target names them: {listing(labels.from_folders)}.")
    if tasks and (skipped := [column for column in in_tables if column not in tasks]):
        problems.append(f"Only EAT's tasks are scored unless --target names others: {listing(skipped)}.")
    for column in tasks or in_tables or candidates[:1]:
        target = read_target(labels, column, clips, task)
        try:
            targets.append(_learnable(target))
        except InputError as error:
            problems.append(f"Not scored: {error}")
    if not targets:
        raise InputError(" ".join(problems) or f"{labels.source} gives no labels. Pass --labels TABLE.")
    return targets, problems


def _is_bookkeeping(labels: Labels, column: str) -> bool:
    """Whether a column says which, when or by whom, or holds remarks: by its name, or else by what it holds."""
    named = words(re.sub("(?<=[a-z])(?=[A-Z])", " ", column))
    named = [word for word in named if word]
    if named and named[-1] in _RECORD_WORDS and not (named[-1] in _ID_WORDS and set(named[:-1]) & _LABEL_WORDS):
        return True
    texts = [text for text, _ in labels.cells[column].values() if not is_missing(text)]
    if texts and all(_DATE_OR_TIME.search(text) for text in texts):
        return True
    numbers = sorted(int(text) for text in texts if text.isdecimal())
    return len(numbers) == len(texts) > 10 and numbers == list(range(numbers[0], numbers[0] + len(numbers)))


def target_column(labels: Labels, name: str) -> str:
    """The column that `name` means."""
    if column := find_column(labels.cells, name, *eat.other_names(name)):
        return column
    raise no_column(labels.source, name, labels.cells, "Name one of them with --target.")


def read_target(labels: Labels, column: str, clips: Sequence[str], task: str | None) -> LabelColumn:
    """Read a column. Without `task`, whole numbers at most 10 apart are classes, others a quantity."""
    cells = {clip: cell for clip in clips if not is_missing((cell := labels.cells[column].get(clip, ("", "")))[0])}
    numbers = {clip: value for clip, (text, _) in cells.items() if (value := number(text)) is not None}
    distinct, note = set(numbers.values()), None
    if task is None and len(numbers) > 0.8 * len(cells):
        few = (len(distinct) == 2 or max(distinct) - min(distinct) <= _CLASS_NUMBER_SPAN) and all(
            value.is_integer() for value in distinct
        )
        task, other = TASKS if few and eat.task_of(column) != "difficulty" else TASKS[::-1]
        note = f"'{column}' holds numbers and is treated as {task}. Pass --task {other} if that is wrong."
    if task == "regression":
        if wrong := next((cell for clip, cell in cells.items() if clip not in numbers), None):
            raise InputError(f"{wrong[1]}: '{wrong[0]}' in column '{column}' is not a number.")
        check_thousands(cells.values())
        return LabelColumn(column, np.array([numbers.get(clip, np.nan) for clip in clips]), note)
    spelling = usual_spellings(text for text, _ in cells.values())
    values = [spelling[cells[clip][0]] if clip in cells else "" for clip in clips]
    return LabelColumn(column, np.array(values, dtype=str), note)


def _learnable(target: LabelColumn) -> LabelColumn:
    known = target.values[target.known]
    distinct = np.unique(known)
    if len(distinct) < 2:
        what = f"only one {'value' if target.is_quantity else 'class'}, '{distinct[0]}'" if len(known) else "no labels"
        raise InputError(f"'{target.name}' has {what}.")
    if not target.is_quantity and len(distinct) > 0.75 * len(known):
        raise InputError(f"'{target.name}' has {len(distinct)} classes for {len(known)} clips.")
    return target
