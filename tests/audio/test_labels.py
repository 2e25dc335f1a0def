import numpy as np
import pytest

from dietsense.audio.corpus.labels import read_labels
from dietsense.audio.corpus.targets import read_speakers, read_targets, speaker_column
from dietsense.errors import InputError
from dietsense.tables.reading import read_table
from tests.helpers import TABLE_FORMS, save_table

CLIPS = ["audio/a é.wav", "audio/b.wav", "audio/c.WAV", "audio/d.flac"]
ROWS = [
    ["file_name", "subject_id", "food", "crunch"],
    ["a é", "03", "Crème", "1,5"],
    ["B.wav", "03", "Apple", "2"],
    ["audio\\c.wav", "10", "crème", "3,25"],
    ["'d'", "10", "Apple", "?"],
]


def labels_of(rows, clips=CLIPS, form="comma"):
    return read_labels([read_table(save_table("labels", rows, form))], clips)


@pytest.mark.parametrize("form", TABLE_FORMS)
def test_every_form_of_the_table_gives_the_same_labels(form):
    labels = labels_of(ROWS, form=form)
    group = speaker_column(labels, None, required=True)
    (food, crunch), _ = read_targets(labels, CLIPS, (), group, None)
    assert read_speakers(labels, group, CLIPS).tolist() == ["03", "03", "10", "10"]
    assert food.values.tolist() == ["Crème", "Apple", "Crème", "Apple"]
    np.testing.assert_equal(crunch.values, [1.5, 2, 3.25, np.nan])
    assert not labels.left_out


def test_rows_and_files_without_a_partner_are_named():
    labels = labels_of([*ROWS[:4], ["ghost", "10", "Apple", "1"]])
    assert set(labels.left_out) == {"ghost (labels.csv, line 5)", "audio/d.flac"}


def test_rows_that_disagree_are_both_named():
    assert labels_of([*ROWS, ["b", "03", "APPLE", "2.0"]]).text("food", "audio/b.wav") == "Apple"
    with pytest.raises(InputError, match=r"'Apple' \(labels.csv, line 3\) and 'Pear' \(labels.csv, line 6\)"):
        labels_of([*ROWS, ["b", "03", "Pear", "2"]])


def test_a_missing_column_names_the_fix():
    with pytest.raises(InputError, match=r"no column 'speaker'.*Pass --group subject_id"):
        speaker_column(labels_of(ROWS), "speaker", required=True)


def test_numbers_say_which_task_was_assumed():
    labels = labels_of([["file", "digit"], *([clip, str(index % 2)] for index, clip in enumerate(CLIPS))])
    (assumed,), _ = read_targets(labels, CLIPS, ["digit"], None, None)
    (told,), _ = read_targets(labels, CLIPS, ["digit"], None, "regression")
    assert (assumed.is_quantity, told.is_quantity) == (False, True)
    assert "treated as classification" in assumed.note


def test_class_folders_and_partitions():
    labels = read_labels([], [f"{part}/{food}/x.wav" for part in ("train", "test") for food in ("apple", "crisp")])
    assert labels.text("class", "test/crisp/x.wav") == "crisp"
    assert labels.test == {"test/apple/x.wav", "test/crisp/x.wav"}


@pytest.mark.parametrize(
    ("typed", "read"),
    [(["03", "NA", "-", "n/a"], ["03", "", "", ""]), (["JS", "NA", "?", "KB"], ["JS", "NA", "", "KB"])],
)
def test_a_missing_speaker_is_no_speaker(typed, read):
    labels = labels_of([["file", "speaker"], *zip(CLIPS, typed, strict=True)])
    assert read_speakers(labels, "speaker", CLIPS).tolist() == read


def test_compare_names_and_columns_beyond_eats_tasks():
    clips = [f"train_{number:04}.wav" for number in range(1, 5)]
    rows = [[clip, f"Prob0{n // 2}", ("Apple", "No_Food")[n % 2], f"{n}.5"] for n, clip in enumerate(clips)]
    labels = labels_of([["file_name", "subject_id", "food_type", "crunch"], *rows], clips)
    assert read_speakers(labels, "subject_id", clips).tolist() == ["Prob00", "Prob00", "Prob01", "Prob01"]
    (food,), (note,) = read_targets(labels, clips, (), "subject_id", None)
    assert food.name == "food_type"
    assert note.endswith("crunch.")
