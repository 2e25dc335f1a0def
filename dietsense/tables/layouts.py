"""What a data set's folders and tables say of its files, the same for clips and photos: partitions and classes."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping

from dietsense.errors import InputError
from dietsense.tables.cells import is_missing
from dietsense.tables.columns import column_key

PARTITION_COLUMNS = ("partition", "split", "set")

_TRAIN, _TEST = {"train", "training"}, {"test", "testing"}
#: The first of these that a data set has is its test partition. The others train.
_HELD_OUT = (_TEST, {"eval", "evaluation", "holdout"}, {"val", "valid", "validation", "dev", "devel", "development"})
PARTITION_WORDS = frozenset(_TRAIN.union(*_HELD_OUT))


def words(name: str) -> list[str]:
    return re.split(r"[^a-z]+", name.casefold())


def folders(name: str) -> list[str]:
    return re.split(r"[\\/]", name)[:-1]


def held_out(files: Collection[str], stated: Mapping[str, tuple[str, str]], tables: Mapping[str, str]) -> set[str]:
    """The files of the test partition.

    A file's partition comes from its (text, place) cell in `stated`, else from the name of its table
    in `tables`, else from its folders, else from a word in its path.
    """
    named = _partition_folders(files)
    in_folders = {
        file: folder.casefold() for file in files for folder in reversed(folders(file)) if folder.casefold() in named
    }
    marks = _by_words({file: file for file in files}) | in_folders | _by_words(tables) | _by_cells(stated)
    used = set(marks.values())
    test = next((kind for kind in _HELD_OUT if kind & used), set())
    return {file for file, mark in marks.items() if mark in test}


def folder_levels(files: Collection[str]) -> list[dict[str, str]]:
    """Each file's folder at each depth, partitions aside."""
    named = _partition_folders(files)
    levels: defaultdict[int, dict[str, str]] = defaultdict(dict)
    for file in files:
        for depth, folder in enumerate(folder for folder in folders(file) if folder.casefold() not in named):
            levels[depth][file] = folder
    return list(levels.values())


def _partition_folders(files: Iterable[str]) -> frozenset[str]:
    """Without a `train` or `test` folder, `Val` or `Dev` may be a person."""
    names = {folder.casefold() for file in files for folder in folders(file)}
    return PARTITION_WORDS if names & (_TRAIN | _TEST) else frozenset()


def _by_cells(stated: Mapping[str, tuple[str, str]]) -> dict[str, str]:
    marks = {file: column_key(text) for file, (text, _) in stated.items() if not is_missing(text)}
    unknown = [stated[file] for file, mark in marks.items() if mark not in PARTITION_WORDS]
    if unknown and len(unknown) < len(marks):
        text, place = unknown[0]
        raise InputError(f"{place}: '{text}' is not a partition. Use train, validation or test.")
    return {} if unknown else marks


def _by_words(names: Mapping[str, str]) -> dict[str, str]:
    """A word in a name counts only if other names hold the other side's."""
    found = {file: PARTITION_WORDS.intersection(words(name)) for file, name in names.items()}
    marks = {file: min(own & _TRAIN or own & _TEST or own) for file, own in found.items() if own}
    used = set(marks.values())
    return marks if used & _TRAIN and used - _TRAIN else {}
