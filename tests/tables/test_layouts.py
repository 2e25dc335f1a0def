"""Clips and photos get their partitions and classes by the same rules."""

from pathlib import Path

import pytest

from dietsense.audio.corpus.labels import corpus_labels
from dietsense.errors import InputError
from dietsense.vision.data.datasets import open_dataset
from tests.helpers import save_table


@pytest.fixture(params=["wav", "jpg"])
def read(request):
    """Create files, and return each one's (class, is in the test partition)."""

    def call(*stems):
        names = [f"{stem}.{request.param}" for stem in stems]
        for name in names:
            Path("data", name).parent.mkdir(parents=True, exist_ok=True)
            Path("data", name).touch()
        if request.param == "wav":
            labels = corpus_labels([Path("data").absolute()], names, None)
            return [(labels.text("class", name), name in labels.test) for name in names]
        data = open_dataset("data")
        by_name = {
            photo.name: (data.classes[min(photo.foods)], split == "test")
            for split, photos in data.splits.items()
            for photo in photos
        }
        return [by_name[name] for name in names]

    Path("data/labels").mkdir(parents=True)
    return call


def test_a_validation_folder_is_no_class_and_is_held_out_only_without_a_test_folder(read):
    assert read("train/a/1", "val/b/1") == [("a", False), ("b", True)]
    assert read("train/a/1", "val/b/1", "Test/a/1") == [("a", False), ("b", False), ("a", True)]


def test_a_lone_folder_called_val_is_a_class(read):
    assert read("Val/1", "Sam/1") == [("Val", False), ("Sam", False)]


@pytest.mark.parametrize("folder", ["data", "data/labels"])
def test_tables_named_train_and_test(read, folder):
    save_table(f"{folder}/train", [["file", "class"], ["x", "a"]])
    save_table(f"{folder}/test", [["file", "class"], ["y", "b"]])
    assert read("x", "y") == [("a", False), ("b", True)]


def test_a_partition_column_is_understood_or_refused(read):
    save_table("data/labels", [["file", "class", "split"], ["x", "a", "Train"], ["y", "b", "eval"]])
    assert read("x", "y") == [("a", False), ("b", True)]
    save_table("data/labels", [["file", "class", "split"], ["x", "a", "train"], ["y", "b", "tset"]])
    with pytest.raises(InputError, match="line 3: 'tset' is not a partition"):
        read("x", "y")


def test_a_table_about_something_else_is_passed_over(read):
    save_table("data/nutrients", [["name", "kcal"], ["a", "52"], ["b", "89"]])
    assert read("a/x", "b/y") == [("a", False), ("b", False)]
