"""What a data set's folders and tables say of its files, the same for clips and photos: partitions and classes."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping

from dietsense.errors import InputError
from dietsense.tables.cells import is_missing
from dietsense.tables.columns import column_key

PARTITION_COLUMNS = ("partition", "split", "set")

_TRAIN = {"train", "training"}
_TEST = {"test", "testing"}
#: The first of these that a data set has is its test partition. The others train.
_HELD_OUT = (_TEST, {"eval", "evaluation", "holdout"}, {"val", "valid", "validation", "dev", "devel", "development"})
PARTITION_WORDS = frozenset(_TRAIN.union(*_HELD_OUT))


def words(name: str) -> list[str]:
    """The runs of the letters a to z in `name`, in lower case."""
    return re.split(r"[^a-z]+", name.casefold())


def folders(name: str) -> list[str]:
    """The folders in a file's `name`, which may have either slash, from the top down."""
    return re.split(r"[\\/]", name)[:-1]


def held_out(files: Collection[str], stated: Mapping[str, tuple[str, str]], tables: Mapping[str, str]) -> set[str]:
    """Those of the `files` that are in the test partition.

    A file's partition comes from its (text, place) cell in `stated`, else from the name of its table
    in `tables`, else from its folders, else from a word in its path.
    """
    by_path = _by_words({file: file for file in files})
    partitions = by_path | _by_folders(files) | _by_words(tables) | _by_cells(stated)
    used = set(partitions.values())
    test_words = next((spellings for spellings in _HELD_OUT if spellings & used), set())
    return {file for file, partition in partitions.items() if partition in test_words}


def folder_levels(files: Collection[str]) -> list[dict[str, str]]:
    """For each depth, a map from each of the `files` to its folder at that depth. Partitions' folders do not count."""
    partition_folders = _partition_folders(files)
    levels: defaultdict[int, dict[str, str]] = defaultdict(dict)
    for file in files:
        counted = [folder for folder in folders(file) if folder.casefold() not in partition_folders]
        for depth, folder in enumerate(counted):
            levels[depth][file] = folder
    return list(levels.values())


def _partition_folders(files: Iterable[str]) -> frozenset[str]:
    """Without a `train` or `test` folder, `Val` or `Dev` may be a person."""
    names = {folder.casefold() for file in files for folder in folders(file)}
    return PARTITION_WORDS if names & (_TRAIN | _TEST) else frozenset()


def _by_folders(files: Collection[str]) -> dict[str, str]:
    """The topmost partition folder of each file that has one."""
    partition_folders = _partition_folders(files)
    partitions: dict[str, str] = {}
    for file in files:
        for folder in map(str.casefold, folders(file)):
            if folder in partition_folders:
                partitions.setdefault(file, folder)
    return partitions


def _by_cells(stated: Mapping[str, tuple[str, str]]) -> dict[str, str]:
    """A column in which no cell is a partition is about something else."""
    partitions = {file: column_key(text) for file, (text, _) in stated.items() if not is_missing(text)}
    unknown = [stated[file] for file, partition in partitions.items() if partition not in PARTITION_WORDS]
    if unknown and len(unknown) < len(partitions):
        text, place = unknown[0]
        raise InputError(f"{place}: '{text}' is not a partition. Use train, validation or test.")
    return {} if unknown else partitions


def _by_words(names: Mapping[str, str]) -> dict[str, str]:
    """A word in a name counts only if other names hold the other side's."""
    partitions = {}
    for file, name in names.items():
        in_name = PARTITION_WORDS.intersection(words(name))
        if in_name:
            partitions[file] = min((in_name & _TRAIN) or (in_name & _TEST) or in_name)
    used = set(partitions.values())
    has_both_sides = bool(used & _TRAIN) and bool(used - _TRAIN)
    return partitions if has_both_sides else {}
