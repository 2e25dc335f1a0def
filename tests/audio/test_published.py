"""Published scores stand beside ours only on EAT, and only beside the setting that they are for."""

import re
from pathlib import Path

import numpy as np
import pytest

from dietsense.audio import FeatureSettings, Pooling, published
from dietsense.audio.corpus.eat import FOODS
from dietsense.audio.corpus.labels import Labels
from dietsense.audio.corpus.targets import LabelColumn
from tests.helpers import read_csv
from tests.sweeps import made_up_corpus

TASKS = ("food_type", "likability", "difficulty")
SIZES = {"loso": (945, 20), "test": (469, 10)}
ALEXNET = FeatureSettings("alexnet")
BASELINE = {"challenge": 0.643}
BOTH = {"paper": 0.77, "challenge": 0.643}


def beside(protocol="loso", task="food_type", features=(ALEXNET,), foods=FOODS, size=None, speaker=str, **other):
    clips, speakers = size or SIZES[protocol]
    cells = {"food_type": {str(clip): (foods[clip % len(foods)], "") for clip in range(clips)}}
    labels = Labels("", list(cells["food_type"]), cells, [], set(), {})
    target = LabelColumn(task, np.zeros(1, other.get("kind", float if task == "difficulty" else str)))
    names = np.array([speaker(clip % speakers) for clip in range(clips)])
    pooling = other.get("pooling", Pooling("random", 11_000, 60))
    return published.published_on_eat(protocol, labels, names, target, features, [pooling] * len(features))


def numbers(text, width):
    """A table's last `width` cells in each line that has so many scores, as fractions."""
    lines = [re.findall(r"\t(\d*\.\d+)", line) for line in text.splitlines()]
    return [[float(cell) / (1 if cell[0] == "." else 100) for cell in line] for line in lines if len(line) == width]


def test_the_scores_are_those_in_the_paper(shared):
    text = (shared / "papers/amiriparian-deep-spectrum-eat.txt").read_text()
    columns = [(net, layer) for net in ("alexnet", "vgg16") for layer in ("fc6", "fc7", "fc8")]
    table_2 = [
        [beside(task=task, features=[FeatureSettings(net, layer, cmap)]).scores["paper"] for net, layer in columns]
        for task in TASKS
        for cmap in ("viridis", "magma")
    ]
    np.testing.assert_allclose(table_2, numbers(text, 6))
    table_3 = [
        [beside(protocol, task).scores[source] for source in ("challenge", "paper") for protocol in SIZES]
        for task in TASKS
    ]
    np.testing.assert_allclose(table_3, numbers(text, 4))


@pytest.mark.parametrize(
    ("case", "scores", "note"),
    [
        ({}, BOTH, None),
        ({"features": [FeatureSettings("vgg16", "fc7", "magma", precision="int8")]}, BOTH | {"paper": 0.749}, None),
        ({"foods": [food.upper() for food in (*FOODS, "?")]}, BOTH, None),
        ({"task": "Likeability"}, {"paper": 0.591, "challenge": 0.665}, None),
        ({"protocol": "test", "speaker": lambda _: ""}, {"paper": 0.799, "challenge": 0.672}, None),
        ({"pooling": Pooling("random", 2000, 60)}, BOTH, "11,000 words, 60 nearest"),
        ({"features": [FeatureSettings("alexnet", window=1)]}, BOTH, "other plots"),
        ({"features": [FeatureSettings("alexnet", cmap="jet")]}, BASELINE, None),
        ({"features": [FeatureSettings("whisper-base")]}, BASELINE, None),
        ({"features": [ALEXNET, FeatureSettings("alexnet", "fc7")]}, BASELINE, None),
        ({"features": [None]}, BASELINE, None),
        ({"protocol": "test", "features": [FeatureSettings("vgg16")]}, {"challenge": 0.672}, None),
        ({"task": "gender"}, {}, None),
        ({"task": "difficulty", "kind": str}, {}, None),
        ({"task": "likability", "kind": float}, {}, None),
        ({"foods": ["anger", "sadness"]}, {}, None),
        ({"foods": FOODS[:6]}, {}, "other classes"),
        ({"foods": [*FOODS, "Pizza"]}, {}, "other classes"),
        ({"size": (944, 20)}, {}, "944 training clips, not EAT's 945"),
        ({"size": (945, 21)}, {}, "21 training speakers, not EAT's 20"),
        ({"protocol": "test", "size": (945, 20)}, {}, "945 test clips, not EAT's 469"),
    ],
)
def test_which_scores_apply(case, scores, note):
    found = beside(**case)
    assert found.scores == scores
    assert [note in text for text in found.notes] == ([True] if note else [])


@pytest.fixture
def small_eat(monkeypatch):
    """A small corpus, and the sizes by which EAT is known made as small."""
    monkeypatch.setattr(published, "_PARTITIONS", {"loso": ("training", 21, 3), "test": ("test", 14, 2)})
    return made_up_corpus(monkeypatch, speakers=3)


@pytest.mark.slow
def test_on_eat_each_row_has_its_own_score(run, small_eat):
    printed = run("audio sweep EAT --weights weights --layer fc7 --target food_type")
    assert "paper on EAT" in printed.out
    rows = read_csv("results/sweep/sweep.csv")
    assert {row["features"]: row["paper_on_eat"] for row in rows} == {
        "alexnet-fc7-viridis": "0.742",
        "alexnet-fc7-magma": "0.76",
        "vgg16-fc7-viridis": "0.738",
        "vgg16-fc7-magma": "0.749",
        "whisper-base": "",
    }
    assert {row["challenge_on_eat"] for row in rows} == {"0.643"}
    alone = run("audio loso features/vgg16-fc7-magma --json").json["targets"]
    assert [alone[task]["published_on_eat"]["paper"] for task in TASKS] == [0.749, 0.581, 0.303]


@pytest.mark.slow
def test_a_trained_model_has_the_papers_score_only_on_eat_and_with_its_features(run, small_eat):
    def published_beside(layer):
        command = f"audio train features/alexnet-{layer}-viridis --weights weights --out model --force --json"
        return run(command).json["targets"]["food_type"].get("published_on_eat")

    make_features = "audio sweep EAT --weights weights --net alexnet --layer fc6 --layer fc7 --cmap viridis"
    run(make_features)
    assert published_beside("fc6") == {"paper": 0.799, "challenge": 0.672}
    assert published_beside("fc7") == {"challenge": 0.672}
    Path("EAT/audio/test_001.wav").unlink()
    run(make_features)
    assert published_beside("fc6") is None
    assert not re.search("on.EAT", Path("model/report.html").read_text())


@pytest.mark.slow
def test_one_command_gives_table_3_on_eat_and_no_published_score_elsewhere(run, small_eat):
    command = "audio sweep EAT --weights weights --net alexnet --layer fc6 --cmap viridis --test"
    run(command)
    columns = ("challenge_on_eat", "challenge_on_eat_test", "paper_on_eat", "paper_on_eat_test")
    assert [" ".join(row[column] for column in columns) for row in read_csv("results/sweep/sweep.csv")] == [
        "0.643 0.672 0.77 0.799",
        "0.665 0.542 0.591 0.561",
        "0.47 0.506 0.317 0.509",
    ]
    for partition in ("train", "test"):
        Path(f"EAT/audio/{partition}_001.wav").unlink()
    printed = run(command, "--out other")
    written = "".join(
        Path("other", name).read_text() for name in ("report.html", "metrics.json", "sweep.csv", "sweep.md")
    )
    assert not re.search("on.EAT", printed.out + written, re.IGNORECASE)
    assert "20 training clips" in printed.err and "13 test clips" in printed.err
