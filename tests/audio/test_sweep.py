"""A sweep's cells against plain runs, on made-up features."""

from pathlib import Path

import numpy as np
import pytest

from dietsense import audio
from dietsense.audio import Design, Pooling, Sweep
from dietsense.audio.codebooks import Codebook
from dietsense.audio.training import cross_validation, folds
from dietsense.audio.training.experiment import prepare
from dietsense.audio.training.nearest_words import SharedSearch
from dietsense.audio.training.sweeps.rows import SweepRow, best_row, nested_choice
from dietsense.errors import WeightsError
from dietsense.networks import weights
from dietsense.runtime import Runtime
from tests.helpers import read_csv, save_table, toy_features
from tests.sweeps import made_up_corpus

SWEEP = "audio sweep EAT --weights weights --device cpu --json"
ONE_SET = "--net alexnet --layer fc6 --cmap viridis"
FC6 = "features/alexnet-fc6-viridis"


@pytest.fixture
def corpus(monkeypatch):
    return made_up_corpus(monkeypatch)


def count_calls(monkeypatch, owner, name):
    calls, method = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *given: calls.append(1) or method(*given))
    return calls


@pytest.mark.slow
@pytest.mark.parametrize(
    ("method", "sizes", "nearest", "products"),
    [
        ("random", (30, 200), (8, 3), (1, 0)),
        ("random", (30, 200), (40, 3), (0, 5)),
        ("kmeans", (9, 20), (4, 2), (0, 10)),
    ],
)
def test_every_cell_is_a_plain_loso_and_the_cells_share_a_product(
    corpus, monkeypatch, method, sizes, nearest, products
):
    shared, per_fold = count_calls(monkeypatch, SharedSearch, "bounds"), count_calls(monkeypatch, Codebook, "distances")
    grid = Sweep(["alexnet"], ["fc6"], ["viridis"], words=sizes, assignments=nearest)
    targets, runtime = ["food_type", "difficulty"], Runtime("cpu", Path("weights"))
    swept = audio.sweep(corpus, grid, Design(targets=targets, pooling=Pooling(method), seed=4), runtime=runtime)
    assert (len(shared), len(per_fold)) == products
    predictions = swept.tables["predictions.csv"].rows
    for place, (words, assignments) in enumerate((words, count) for words in sizes for count in nearest):
        alone = audio.loso(FC6, Design(targets=targets, pooling=Pooling(method, words, assignments), seed=4))
        if assignments >= words:
            assignments = words // 2
        cell = [row[-1] for row in predictions if row[1] == f"{method} {words}/{assignments}"]
        assert cell == [row[-1] for row in alone.tables["predictions.csv"].rows]
        row, scores = swept.metrics["targets"]["food_type"]["rows"][place], alone.metrics["targets"]["food_type"]
        assert (row["words"], row["assignments"], row["uar"]) == (words, assignments, scores["uar"])
        assert row["at_best_fixed_c"] == max(scores["by_c"].values())


@pytest.mark.slow
def test_a_wider_grid_keeps_finished_cells_and_little_memory_changes_no_score(run, corpus, monkeypatch):
    narrow = f"{ONE_SET} --target food_type --words 100 --words 200 --words 200 --assignments 3"
    first = run(SWEEP, narrow).json["targets"]["food_type"]["rows"]
    assert [row["pooling"] for row in first] == ["random 100", "random 200"]
    fits, searches = count_calls(monkeypatch, folds, "fit"), count_calls(monkeypatch, SharedSearch, "bounds")
    wider = run(SWEEP, narrow, "--assignments 5").json
    assert (len(fits), len(searches)) == (2 * 5, 1)
    assert [row["uar"] for row in wider["targets"]["food_type"]["rows"][::2]] == [row["uar"] for row in first]
    monkeypatch.setattr(cross_validation, "_ALL_COUNT_CELLS", 35 * 5 * 300)
    assert run(SWEEP, narrow, "--assignments 5 --features other").json == wider
    assert len(searches) == 1 + 3


@pytest.mark.slow
def test_choosing_the_row_inside_each_fold_is_at_chance_where_the_best_row_is_not():
    best, nested = [], []
    for seed in range(4):
        sets = [toy_features(100 * seed + number, takes=2, noise=1000, dim=40) for number in range(12)]
        design = Design(targets=["kind"], pooling=Pooling("mean-std"), c=1e-4)
        experiments = prepare(sets, design, needs_speakers=True).members()
        validations = cross_validation.cross_validate(experiments, Runtime("cpu"))
        rows = [SweepRow(one, "features", found) for one, (found, _) in zip(experiments, validations, strict=True)]
        (target,) = experiments[0].targets
        predicted, chosen = nested_choice(rows, 0)
        for speaker, row in chosen.items():
            own = experiments[0].speakers == speaker
            np.testing.assert_array_equal(predicted[own], rows[row].predictions[0].final[own])
        best.append(rows[best_row(rows, 0)].score(0))
        nested.append(target.score(predicted, target.known))
    assert np.mean(best) > 0.43
    assert np.mean(nested) == pytest.approx(1 / 3, abs=0.08)


def test_the_nested_score_finds_the_row_that_works_and_is_reported(run, corpus):
    found = run(SWEEP, ONE_SET, "--target food_type --words 1 --words 100 --assignments 5").json
    scores = found["targets"]["food_type"]
    assert set(scores["nested"]["rows"].values()) == {1}
    assert scores["nested"]["uar"] == scores["rows"][1]["uar"] > 0.5
    for file in ("sweep.md", "report.html"):
        text = Path("results/sweep", file).read_text()
        assert "best of many rows is optimistic" in text
        assert f"UAR of {scores['nested']['uar']:.3f}" in text


@pytest.mark.slow
def test_fused_layers_reuse_their_members_folds_and_equal_a_loso(run, corpus, monkeypatch):
    grid = "--net alexnet --cmap viridis --words 100 --assignments 3 --assignments 5 --target difficulty"
    run(SWEEP, grid)
    with monkeypatch.context() as patch:
        patch.setattr(folds, "fit", None)
        rows = run(SWEEP, grid, "--fusion decisions").json["targets"]["difficulty"]["rows"]
    layers = [f"alexnet-{layer}-viridis" for layer in ("fc6", "fc7", "fc8")]
    assert [row["features"] for row in rows[6:]] == [" + ".join(layers) + " (decisions)"] * 2
    options = "--words 100 --assignments 5 --target difficulty --fusion decisions --json"
    alone = run("audio loso", *(Path("features", name) for name in layers), options).json["targets"]["difficulty"]
    assert (alone["ccc"], alone["weights"]) == (rows[7]["ccc"], rows[7]["weights"])


@pytest.mark.parametrize(
    ("grid", "fused"),
    [
        (Sweep(["vgg16"], ["fc6", "fc8"], fusion="features"), ["vgg16-fc6-X vgg16-fc8-X"]),
        (Sweep(["vgg16", "whisper-tiny"], fusions=["fc8 + fc6"]), ["vgg16-fc8-X vgg16-fc6-X"]),
        (
            Sweep(["vgg16", "whisper-tiny"], fusions=["whisper-tiny+vgg16-fc7-magma"] * 2),
            ["whisper-tiny vgg16-fc7-magma"],
        ),
    ],
)
def test_what_is_fused(grid, fused):
    expected = dict.fromkeys(row.replace("X", cmap) for row in fused for cmap in ("viridis", "magma"))
    assert [" ".join(names) for names in grid.combinations() if len(names) > 1] == list(expected)


def test_each_network_takes_the_layers_that_it_has():
    grid = Sweep(["vgg16", "hf:a/b", "whisper-tiny"], ["fc7", "2", "4"], ["magma"], fusion="decisions")
    layers = ("hf-a_b-layer2", "hf-a_b-layer4")
    assert grid.combinations() == [("vgg16-fc7-magma",), layers[:1], layers[1:], ("whisper-tiny",), layers]


def test_cells_that_would_run_alike_are_one_row():
    poolings = Sweep(words=[20], assignments=[10, 20, 30]).poolings(Pooling())
    assert poolings == [Pooling(None, 20, 10)]


@pytest.mark.slow
def test_an_own_encoder_is_a_row_that_equals_its_loso(eat):
    class Spectrum:
        rate = 8000
        width = 17

        def encode(self, samples):
            return np.log1p(np.abs(np.fft.rfft(samples[:3200].reshape(-1, 32))))

    design = Design(targets=["food_type"], pooling=Pooling("mean-std"))
    (row,) = audio.sweep(eat, Sweep([Spectrum()]), design).metrics["targets"]["food_type"]["rows"]
    assert row["uar"] == audio.loso("features/own-Spectrum", design).metrics["targets"]["food_type"]["uar"]


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        ("--fusion votes", 2, "features or decisions, not 'votes'"),
        ("--layer fc6 --fusion decisions", 2, "two layers or more"),
        ("--fuse fc6+fc6", 2, "two different"),
        ("--layer fc6 --layer fc7 --fuse fc6+fc8", 2, "not in this sweep"),
        ("--assignments 5 --assignments 0", 2, "between 1 and"),
        ("--net whisper-base --assignments 5", 2, "apply only to --pooling"),
        ("--net hf:a/b --words 50", 2, "apply only to --pooling"),
        ("--net hf:a/b --layer fc6", 2, "fc6 fits no network"),
        ("--net vgg16 --layer 3", 2, "3 fits no network"),
        ("--test", 1, "needs a test partition"),
        ("--weights EAT/audio/train_001.wav", 2, "can serve only one network"),
    ],
)
def test_a_wrong_call_is_refused_before_any_encoding(run, monkeypatch, options, status, message):
    made_up_corpus(monkeypatch, speakers=2, test_speakers=0)
    monkeypatch.setattr(weights, "_download", lambda net, *_: Path("weights", f"{net}.pth"))
    monkeypatch.setattr(weights, "_hash", lambda path, _: weights.SOURCES[path.stem].sha256)
    assert message in run("audio sweep EAT", options, status=status).err
    assert not Path("features").exists()


@pytest.mark.slow
@pytest.mark.parametrize("has_alexnet", [True, False])
def test_the_default_grid_has_the_networks_that_can_be_had(run, monkeypatch, has_alexnet):
    def download(net, *_):
        raise WeightsError(f"Could not download the {net} weights.")

    made_up_corpus(monkeypatch, speakers=2, test_speakers=0)
    monkeypatch.setattr(weights, "_download", download)
    if not has_alexnet:
        Path("weights/alexnet.pth").unlink()
    found = run("audio sweep EAT --weights weights/vgg16.pth --target likability --fusion decisions --json").json
    nets = [row["features"].partition("-")[0] for row in found["targets"]["likability"]["rows"]]
    assert [nets.count(net) for net in ("alexnet", "vgg16", "whisper")] == [8 * has_alexnet, 8, 1]
    assert ("No rows for alexnet" in str(found["notes"])) != has_alexnet


@pytest.mark.slow
def test_the_best_row_scores_the_test_partition_as_a_trained_model_does(run, corpus):
    swept = run(SWEEP, ONE_SET, "--words 1 --words 100 --assignments 5 --test").json["targets"]
    for target in ("food_type", "difficulty"):
        trained = run("audio train", FC6, f"--words 100 --assignments 5 --target {target} --out {target} --json").json
        metric = "uar" if target == "food_type" else "ccc"
        assert swept[target]["test"]["row"] == 1
        assert swept[target]["test"][metric] == pytest.approx(trained["targets"][target][metric], abs=1e-5)
    assert Path("results/sweep/submission-food_type.csv").read_text() == Path("food_type/submission.csv").read_text()
    assert [bool(row["test"]) for row in read_csv("results/sweep/sweep.csv")] == [False, True] * 3


@pytest.mark.slow
def test_test_labels_change_no_prediction_and_overlaps_are_named(run, corpus):
    options = "--net alexnet --cmap magma --pooling mean-std --target food_type --fusion decisions --test"
    Path("EAT/audio/test_001.wav").write_bytes(Path("EAT/audio/train_001.wav").read_bytes())
    table = Path("EAT/labels/synthetic_test.csv")
    table.write_text(table.read_text().replace(";06;", ";05;"))
    known = run(SWEEP, options, "--out known").json
    assert known["targets"]["food_type"]["test"]["row"] == 3
    assert known["targets"]["food_type"]["test"]["uar"] > 0.7
    assert "training and test, which inflates the score: 05." in str(known["notes"])
    assert "copies of training clips, which inflates the score: audio/test_001.wav" in str(known["notes"])
    save_table(table.with_suffix(""), [["file_name", "food_type"], *([f"test_{n:03}", "?"] for n in range(1, 15))])
    withheld = run(SWEEP, options, "--out withheld").json
    assert "test" not in withheld["targets"]["food_type"]
    assert "are withheld" in str(withheld["notes"])
    assert len({Path(out, "submission-food_type.csv").read_text() for out in ("known", "withheld")}) == 1
    assert "speaker of every test clip" in run(SWEEP, options, "--normalize speaker", status=1).err
