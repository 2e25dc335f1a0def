"""What is known of the EAT corpus (iHEARu-EAT, ICMI 2018): its tasks, its size and its submissions."""

from collections.abc import Sequence
from pathlib import PurePosixPath

from dietsense.audio.corpus.labels import Labels
from dietsense.tables.cells import is_missing
from dietsense.tables.columns import column_key, find_column

FOODS = ("Apple", "Banana", "Biscuit", "Crisp", "Haribo", "Nectarine", "No_Food")
TRAIN_CLIPS, TRAIN_SPEAKERS, TEST_CLIPS, TEST_SPEAKERS = 945, 20, 469, 10

_COLUMNS = {"food": ("food_type", "food"), "likability": ("likability", "likeability"), "difficulty": ("difficulty",)}

TASK_COLUMNS = tuple(name for names in _COLUMNS.values() for name in names)


def task_of(column: str) -> str | None:
    """Return `food`, `likability` or `difficulty`, if that is what the name of the `column` says, or else None."""
    key = column_key(column)
    if key in map(column_key, _COLUMNS["food"]):
        return "food"
    return next((task for task in ("likability", "difficulty") if any(name in key for name in _COLUMNS[task])), None)


def other_names(name: str) -> tuple[str, ...]:
    """Return the usual column names of the EAT task that `name` means, or none if it means no task."""
    return _COLUMNS.get(task_of(name) or "", ())


def task_columns(labels: Labels) -> list[str]:
    """Return the columns of the challenge's tasks, or none if the `labels` are not in EAT's layout."""
    if len(_foods(labels) & set(map(column_key, FOODS))) < 2:
        return []
    return [column for task in _COLUMNS for column in labels.cells if task_of(column) == task]


def has_its_foods(labels: Labels) -> bool:
    """Return whether the `labels` have all of EAT's seven classes of food, and no other."""
    return _foods(labels) == set(map(column_key, FOODS))


def _foods(labels: Labels) -> set[str]:
    column = find_column(labels.cells, "food_type")
    if column is None:
        return set()
    return {column_key(text) for text, _ in labels.cells[column].values() if not is_missing(text)}


def submission(clips: Sequence[str], predictions: Sequence[str]) -> bytes:
    """Return a file of the `clips` and their `predictions`, in the challenge's format: `'test_001';'Crisp'`.

    Names keep their folders only where they need them.
    """
    names = [PurePosixPath(clip).stem for clip in clips]
    names = names if len(set(names)) == len(names) else list(clips)

    def quoted(text: str) -> str:  # a spreadsheet must not find a cell boundary inside the text
        return "'" + "".join("_" if letter in "';,\t\r\n" else letter for letter in text) + "'"

    return "".join(
        f"{quoted(name)};{quoted(prediction)}\n" for name, prediction in zip(names, predictions, strict=True)
    ).encode()
