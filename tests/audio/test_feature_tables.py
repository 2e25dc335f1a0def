"""A label never becomes a feature, no column is dropped on the evidence of one row, and content decides the format."""

from pathlib import Path

import numpy as np
import pytest

from dietsense import audio
from dietsense.audio.corpus.labels import CORPUS_TABLES
from dietsense.errors import InputError
from dietsense.tables import headers
from dietsense.tables.finding import find_tables
from tests.helpers import save_table

CLIPS = 96
NOISE = np.random.default_rng(0).normal(size=(CLIPS, 6)).round(4)
CRUNCHY = np.arange(CLIPS) % 2
LIKED = np.arange(CLIPS) // 2 % 2
AMOUNT = np.random.default_rng(1).normal(size=CLIPS).round(3)
SIGNAL = NOISE + np.outer(CRUNCHY, [0, 0, 9, 0, 0, 0])


@pytest.fixture(autouse=True)
def _labels(_own_folder):
    rows = [[f"c{i}", f"s{i // 12}", ("no", "yes")[CRUNCHY[i]], LIKED[i], AMOUNT[i]] for i in range(CLIPS)]
    save_table("labels", [["file", "speaker", "crunchy", "liked", "amount"], *rows])


def write(values, header=None, frames=1):
    rows = [[f"'c{i}'", *row] for i, row in enumerate(values.tolist()) for _ in range(frames)]
    return save_table("features", [["name", *header], *rows] if header else rows, "semicolon-crlf")


def scores(path):
    return audio.loso(path, audio.Design("labels.csv", pooling=audio.Pooling("mean-std")))


@pytest.mark.slow
@pytest.mark.parametrize(
    "columns",
    [
        [NOISE, CRUNCHY],
        [NOISE, CRUNCHY, LIKED],
        [CRUNCHY + 1, NOISE],
        [NOISE[:, :3], 0.5 - CRUNCHY, NOISE[:, 3:]],
        [NOISE[:, :3], CRUNCHY, 1 - CRUNCHY, NOISE[:, 3:]],
        [NOISE, 10 * AMOUNT + 3],
        [NOISE, np.where(np.arange(CLIPS) < 3, 1 - CRUNCHY, CRUNCHY)],
    ],
    ids=["last", "two", "first", "recoded", "one-hot", "rescaled quantity", "an older labelling"],
)
@pytest.mark.parametrize("named", [False, True])
def test_a_label_in_any_place_or_coding_is_no_feature(columns, named):
    clean, values = scores(write(NOISE)).metrics, np.column_stack(columns)
    with_labels = scores(write(values, [f"x{i}" for i in range(values.shape[1])] * named))
    assert with_labels.metrics == clean
    assert with_labels.metrics["targets"]["crunchy"]["uar"] < 0.7
    assert str(with_labels.notes).count("is a label and no feature") == values.shape[1] - 6


def test_a_column_that_never_changes_within_a_clip_is_no_feature():
    random = np.random.default_rng(0)
    rows = [[f"c{i}", random.normal(), CRUNCHY[i] + i / 1000, random.normal()] for i in range(CLIPS) for _ in range(3)]
    assert "'column 3' is the same in all" in str(scores(save_table("features", rows)).notes)


@pytest.mark.slow
def test_counts_and_a_telling_feature_stay_features():
    assert scores(write(SIGNAL)).metrics["targets"]["crunchy"]["uar"] == 1
    assert "6 columns" in str(scores(write(np.abs(2 * NOISE).astype(int))).notes)


@pytest.mark.parametrize("cell", ["-Inf", "nan", "", "NA", "#NUM!"])
@pytest.mark.parametrize("line", [1, 9])
def test_a_bad_value_is_refused_alike_on_any_line(cell, line):
    values = SIGNAL.astype(object)
    values[line - 1, 2] = cell
    with pytest.raises(InputError, match=f"line {line}: the feature value '{cell}' under 'column 4'"):
        scores(write(values))


def arff(name, row, path="features.arff", start=""):
    header = ["@relation r", "@attribute name string", *(f'@ATTRIBUTE "band {i}" REAL' for i in range(6))]
    header += ["@attribute speaker string", "@attribute code {0,1}", "@attribute food {a,b}", "@data"]
    cells = [[name(i), *map(str, SIGNAL[i]), f"s{i // 12}", str(LIKED[i]), "ab"[CRUNCHY[i]]] for i in range(CLIPS)]
    Path(path).write_text(start + "\n".join([*header, *map(row, cells)]))
    return audio.loso(path, audio.Design(targets=["food"]))


@pytest.mark.slow
@pytest.mark.parametrize(
    "form",
    [
        ('"c{}, take 1"'.format, ",".join),
        ("'c{}, Ann\\'s'".format, ", ".join),
        ("c{}".format, ",".join, "features.csv"),
        ("c{}".format, ",".join, "features.txt", "% a remark\n" * 40),
        ("'c{}'".format, lambda row: "{" + ", ".join(f"{i} {cell}" for i, cell in enumerate(row) if cell != "0") + "}"),
    ],
    ids=["double quotes", "escapes", "named csv", "long comments", "sparse"],
)
def test_arff_in_any_form_and_under_any_name(form):
    results = arff(*form)
    assert results.metrics["targets"]["food"]["uar"] == 1
    assert "6 columns from 'band 0' to 'band 5'" in str(results.notes)


def test_a_missing_value_in_arffs_first_row_is_named():
    with pytest.raises(InputError, match=r"line 13: the feature value '\?' under 'band 2'"):
        arff("c{}".format, lambda row: ",".join([*row[:3], "?" if row[0] == "c0" else row[3], *row[4:]]))


def test_a_csv_named_arff_and_columns_that_pandas_numbered():
    path = write(SIGNAL, list(range(6))).rename("features.arff")
    assert "6 columns from '0' to '5'" in str(scores(path).notes)


def test_a_wide_table_beside_clips_is_passed_over_unparsed(monkeypatch):
    Path("corpus").mkdir()
    save_table("corpus/features", [["name", *range(20_000)], ["a", *range(20_000)]])
    monkeypatch.setattr(headers, "clean_cell", None)
    assert find_tables([Path("corpus")], ["a.wav"], CORPUS_TABLES) == []
