from dataclasses import replace
from pathlib import Path

import arff
import numpy as np
import pandas
import pytest

from dietsense import audio
from dietsense.audio import Design
from dietsense.audio.features.peers import read_features
from dietsense.errors import InputError
from dietsense.tables.writing import OutputTable, write_csv
from tests.helpers import toy_features


@pytest.fixture
def stored(tmp_path):
    """Toy frames as a feature set, with awkward labels."""
    toy, features = toy_features(), audio.FeatureSet(audio.FeatureSettings(), complete=True, folder=tmp_path / "set")
    for name, bag in toy.by_clip.items():
        features.store.put(toy.clips[name], {"bag": bag})
    awkward = {"a": "it's, 100%", "b": "=1+1", "c": 'crème "x"'}
    rows = [list((row.cells | {"kind": awkward[row.cells["kind"]]}).values()) for row in toy.tables[0].rows]
    write_csv(tmp_path / "labels.csv", OutputTable(toy.tables[0].columns, rows))
    return replace(features, clips=toy.clips, sources=[str(tmp_path / "labels.csv")])


@pytest.mark.slow
@pytest.mark.parametrize("name", ["frames.csv", "frames.arff"])
def test_exported_frames_read_back_give_the_same_scores(stored, name):
    audio.export(stored, name)
    assert audio.loso(name).metrics == audio.loso(stored).metrics


def test_whisper_frames_read_back_keep_their_pooling_and_partition(eat_features):
    few = {name: key for name, key in eat_features.clips.items() if int(name[-7:-4]) % 7 in (1, 2)}
    features = replace(eat_features, clips=few)
    audio.export(features, "frames.csv")
    design = Design(targets=["food_type"])
    assert audio.loso("frames.csv", design).metrics == audio.loso(features, design).metrics


def test_exports_open_in_independent_readers(stored):
    audio.export(stored, "frames.arff")
    audio.export(stored, "bags.csv", Design(pooling=audio.Pooling(words=20, assignments=2)), bags=True)
    data = arff.loads(Path("frames.arff").read_text())
    names = [name for name, _ in data["attributes"]]
    assert names == ["name", "timeStamp", *(f"neuron_{i}" for i in range(12)), "speaker", "kind", "amount"]
    name, time, *values, speaker, kind, _ = data["data"][1]
    assert (name, time, speaker, kind) == ("s0_00.wav", 0.08, "s0", "it's, 100%")
    np.testing.assert_array_equal(np.float32(values), stored.frames("s0_00.wav")[1])
    bags = pandas.read_csv("bags.csv")
    counts = (10 ** bags.filter(like="bag_") - 1).sum(axis=1)
    np.testing.assert_allclose(counts, [2 * len(stored.frames(clip)) for clip in bags["name"]], rtol=1e-4)
    assert "'=1+1" in set(bags["kind"])


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("smile.csv", "name;frameTime;F0;loud\n'a';0.0;1.5e+00;2\n'a';0.01;3;4\n"),
        ("smile.csv", "\ufeffname;frameIndex;F0;loud;score\r\na;0;1,5;2;7\r\na;1;3;4;7\r\n"),
        ("python.csv", "file,start,end,F0,loud\na,0 days,0 days 00:00:01,1.5,2\na,0 days,0 days 00:00:02,3,4\n"),
        ("pandas.csv", "Exported today\n,F0,name,loud\n0,1.5,a,2\n  \n1,3,a,4\n"),
        ("xbow.csv", "'a';1.5;2\n'a';3;4\n"),
        ("smile.arff", "% c\n@relation r\n@attribute name string\n@attribute F0 numeric\n@attribute loud numeric\n"
         "@attribute class numeric\n\n@data\n'a',1.5,2,0\n'a',3,4,0\n"),
    ],
)  # fmt: skip
def test_peers_tables_give_their_features_and_never_their_labels(name, text):
    Path(name).write_bytes(text.encode())
    assert read_features(Path(name), ["score"]).frames("a").tolist() == [[1.5, 2], [3, 4]]


@pytest.mark.parametrize("row", ["b,1", "b,1,nan", "b,1,x"])
def test_a_bad_row_is_named(row):
    Path("t.csv").write_text(f"name,f,g\na,1,2\n{row}\n")
    with pytest.raises(InputError, match="line 3"):
        read_features(Path("t.csv"))
