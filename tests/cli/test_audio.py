import json
import shutil
from pathlib import Path

import audmetric
import numpy as np
import pandas
import pytest
import soundfile
from PIL import Image

from benchmarks import plain
from dietsense import audio
from dietsense.audio.decoding import load_clip
from dietsense.audio.encoders import deep_spectrum
from dietsense.audio.training import folds
from dietsense.demo.sounds import write_eat_corpus
from dietsense.tables.reading import read_table
from tests.helpers import read_csv, save_table

TINY = "--net whisper-tiny"


@pytest.fixture
def corpus(tmp_path):
    return write_eat_corpus(tmp_path / "EAT", speakers=3, test_speakers=1, seconds=0.3)


@pytest.mark.weights
def test_two_commands_score_the_three_eat_tasks(run, corpus):
    run("audio extract EAT --layer fc6 --cmap viridis")
    printed = run("audio loso")
    assert [line.split()[0] for line in printed.out.splitlines()[1:]] == ["food_type", "likability", "difficulty"]
    assert "on EAT" not in printed.out
    assert "21 training clips, not EAT's 945. So no published score is shown." in printed.err
    targets = json.loads(Path("results/loso/metrics.json").read_text())["targets"]
    assert targets["food_type"]["uar"] > 0.4
    assert "ccc" in targets["difficulty"]
    assert {row["file"][:11] for row in read_csv("results/loso/predictions.csv")} == {"audio/train"}
    assert json.loads(Path("results/loso/run.json").read_text())["features"][0]["weights"].startswith("57b02691")


@pytest.mark.weights
def test_real_speech_with_real_weights(run, shared):
    source = shared / "data" / "emodb4"
    Path("clips").mkdir()
    for file in (file for speaker in ("03", "08", "11", "13") for file in source.glob(f"audio/{speaker}a0[24][WT]*")):
        samples, rate = soundfile.read(file)
        soundfile.write(f"clips/{file.name}", samples[rate // 4 : 5 * rate // 4], rate)
    run("audio extract clips --labels", source / "labels.csv")
    targets = run("audio loso --json").json["targets"]
    assert targets["emotion"]["uar"] > 0.75
    rated = pandas.read_csv("results/loso/predictions.csv").query("target == 'naturalness'")
    expected = audmetric.concordance_cc(rated["truth"].astype(float), rated["prediction"].astype(float))
    assert targets["naturalness"]["ccc"] == pytest.approx(expected, abs=1e-6)


@pytest.mark.weights
def test_extraction_does_only_what_is_new_and_keeps_the_rest(run, corpus):
    assert run("audio extract EAT --json", TINY).json["encoded"] == 28
    before = audio.FeatureSet.load("features").frames("audio/train_002.wav")
    soundfile.write("EAT/audio/train_001.wav", np.full(4000, 0.1), 16000)
    Path("EAT/audio/empty.wav").touch()
    outcome = run("audio extract EAT --json", TINY, status=1)
    assert outcome.json["encoded"] == 1
    assert outcome.err.count("empty.wav") == 1
    assert "empty.wav is empty" in outcome.err
    assert run("audio extract EAT --json --skip-bad", TINY).json["encoded"] == 0
    run("audio extract EAT/audio/train_002.wav --out alone", TINY)
    np.testing.assert_array_equal(audio.FeatureSet.load("alone").frames("train_002.wav"), before)


@pytest.mark.weights
def test_labels_are_read_afresh_and_outlive_the_corpus(run, corpus):
    run("audio extract EAT/audio", TINY)
    for table in Path("EAT/labels").iterdir():
        table.write_text(table.read_text().replace("likability", "Likeability"))
    assert "Likeability" in run("audio loso --target likability --json").json["targets"]
    shutil.rmtree(corpus)
    assert "likability" in run("audio loso --json").json["targets"]


@pytest.mark.slow
def test_other_settings_are_never_mixed(run, corpus, alexnet_weights):
    run("audio extract EAT/audio/train_001.wav --net alexnet --layer fc6 --layer fc7 --weights", alexnet_weights)
    assert "differ in layer" in run("audio loso", status=2).err
    Path("other.pth").write_bytes(b"other")
    assert "other weights" in run("audio extract EAT --net alexnet --weights other.pth", status=1).err


def test_train_and_predict_agree_and_keep_the_test_partition_apart(run, eat, eat_features):
    trained = run("audio train", eat_features.folder, "--out model --json").json
    predicted = run("audio predict model", eat, "--out out --json").json
    assert trained["targets"] == predicted["targets"]
    assert trained["targets"]["food_type"]["clips"] == 14
    assert trained["targets"]["food_type"]["uar"] > 0.8
    assert "trained on them (28)" in str(predicted["notes"])
    assert Path("model/submission.csv").read_text().startswith("'test_001';'Apple'\n")
    row = predicted["predictions"][0]
    assert sum(value for name, value in row.items() if name.startswith("p_")) == pytest.approx(1)
    samples, rate = soundfile.read(eat / row["file"], dtype="int16")
    assert audio.AudioModel.load("model").predict(samples, rate).probabilities["Apple"] == pytest.approx(
        row["p_Apple"], abs=1e-4
    )
    assert "--force" in run("audio train", eat_features.folder, "--out model", status=2).err


@pytest.mark.weights
def test_withheld_labels_shared_speakers_and_regression(run, corpus):
    table = Path("EAT/labels/synthetic_test.csv")
    table.write_text(table.read_text().replace(";04;", ";03;"))
    run("audio extract EAT", TINY)
    assert "Speakers in both training and test" in run("audio train --target difficulty --out a").err
    assert "quantity" in run("audio timeline a EAT", status=2).err
    save_table(table.with_suffix(""), [["file_name", "food_type"], *([f"test_00{i}", "?"] for i in range(1, 8))])
    withheld = run("audio train --pooling kmeans --words 8 --out b --json").json
    assert (withheld["targets"], len(withheld["predictions"])) == ({}, 7)
    again = run("audio predict b EAT --json").json["predictions"][:7]
    assert [row["confidence"] for row in again] == pytest.approx([row["confidence"] for row in withheld["predictions"]])


@pytest.mark.weights
def test_users_text_stays_text(run, corpus):
    names = ["<script>alert(1)<", "=1+1", "$\\bad{$"]
    for index, file in enumerate(sorted(corpus.glob("audio/*"))[:9]):
        Path("own", names[index % 3]).mkdir(parents=True, exist_ok=True)
        file.rename(Path("own", names[index % 3], f"={index}.wav"))
    run("audio extract own", TINY)
    assert "--group" in run("audio loso", status=1).err
    run("audio train --out model")
    run("audio predict model own --out out")
    assert "<script" not in Path("out/report.html").read_text()
    assert not any(cell.startswith("=") for row in read_csv("out/predictions.csv") for cell in row.values())


def test_plot_writes_what_the_network_sees(run, corpus):
    run("audio plot EAT/audio/train_001.wav --cmap magma --out out")
    window = plain.windows(load_clip(corpus / "audio/train_001.wav", 16000))[1]
    np.testing.assert_array_equal(Image.open("out/train_001/window-00001.png"), plain.plot(window, "magma"))
    assert Image.open("out/train_001/spectrogram.png").width > 800


@pytest.mark.weights
def test_sweep_shares_passes_resumes_and_matches_loso(run, corpus, alexnet_weights, monkeypatch):
    passes, encode = [], deep_spectrum.PaperNetwork.encode
    monkeypatch.setattr(
        deep_spectrum.PaperNetwork, "encode", lambda *given, **named: passes.append(1) or encode(*given, **named)
    )
    command = (
        "audio sweep EAT --net alexnet --layer fc6 --layer fc8 --words 20 --words 30 --target food_type --json",
        TINY, "--fuse alexnet-fc6-magma+whisper-tiny --weights", alexnet_weights.parent,
    )  # fmt: skip
    first = run(*command).json
    rows = first["targets"]["food_type"]["rows"]
    assert (len(passes), len(rows)) == (2 * 28, 4 * 2 + 1 + 2)
    best = max(rows, key=lambda row: row["uar"])
    assert best["difference_interval"] == [0, 0]
    assert [row["difference"] for row in rows] == pytest.approx([row["uar"] - best["uar"] for row in rows])
    alone = run("audio loso features/alexnet-fc6-viridis --words 20 --json").json["targets"]["food_type"]
    assert (alone["uar"], alone["intervals"]["uar"]) == (rows[0]["uar"], rows[0]["interval"])
    assert "optimistic" in Path("results/sweep/sweep.md").read_text()
    assert len(read_csv("results/sweep/sweep.csv")) == 11
    assert Path("results/sweep/heatmap-food_type.png").is_file()
    monkeypatch.setattr(folds, "fit", None)
    assert run(*command).json == first
    assert len(passes) == 2 * 28


@pytest.mark.weights
def test_a_table_given_once_stays_with_the_features(run, corpus):
    Path("EAT/labels").rename("tables")
    run("audio extract EAT --labels tables/synthetic_train.csv", TINY)
    run("audio extract EAT", TINY)
    assert run("audio loso --json").json["speakers"] == 3
    assert "Written without labels (7)" in run("audio export --bags").err


def test_test_labels_in_another_spelling_are_scored_alike(run, eat, eat_features):
    rows = [row for table in sorted(eat.glob("labels/*")) for row in read_table(table).rows]
    for name, ending, speaker in (("clean", "", "09"), ("respelt", ".0", "1")):
        lines = [["file", "speaker", "crisp"]]
        for cells in (row.cells for row in rows):
            is_test, value = "test" in cells["file_name"], str(int(cells["food_type"] == "Crisp"))
            lines.append(
                [cells["file_name"], *([speaker, value + ending] if is_test else [cells["subject_id"], value])]
            )
        save_table(name, lines)
    clean, respelt = (
        run("audio train", eat_features.folder, f"--labels {name}.csv --out {name} --json")
        for name in ("clean", "respelt")
    )
    assert respelt.json["targets"]["crisp"]["uar"] == clean.json["targets"]["crisp"]["uar"] > 0.5
    assert ["Speakers in both" in outcome.err for outcome in (clean, respelt)] == [False, True]


def test_a_partitions_clips_never_take_another_partitions_labels(run, eat, eat_model):
    for folder in ("train", "test"):
        Path("corpus", folder).mkdir(parents=True)
        shutil.copyfile(eat / f"audio/{folder}_001.wav", f"corpus/{folder}/001.wav")
    rows = [["file", "food_type"], ["train/001.wav", "Crisp"], ["test/001.wav", "Apple"]]
    save_table("corpus/labels", rows[:2])
    assert run("audio predict", eat_model, "corpus/test --json").json["targets"] == {}
    save_table("corpus/labels", rows)
    assert run("audio predict", eat_model, "corpus/test --json").json["targets"]["food_type"]["uar"] == 1
    run("audio predict", eat_model, "corpus --out both")
    assert Path("both/submission.csv").read_text().startswith("'test/001.wav';")
