import itertools
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile

from benchmarks.splicing import splice
from dietsense import audio
from dietsense.audio.decoding import load_clip
from dietsense.audio.recordings import scanning
from dietsense.audio.recordings.detection import weigh
from dietsense.audio.recordings.episodes import Episode, best_path, find_episodes
from dietsense.audio.recordings.loudness import Loudness
from dietsense.audio.recordings.scans import Scan
from dietsense.audio.recordings.truth import score_episodes
from dietsense.demo.sounds import sound, write_eat_corpus
from dietsense.runtime import Runtime
from tests.helpers import read_csv, save_table


@pytest.mark.parametrize("seed", range(5))
def test_viterbi_equals_brute_force(seed):
    evidence = np.random.default_rng(seed).normal(size=(7, 3))
    paths = itertools.product(range(3), repeat=7)
    best = max(paths, key=lambda path: evidence[range(7), path].sum() - 0.8 * np.count_nonzero(np.diff(path)))
    assert tuple(best_path(evidence, 0.8)) == best


def scan_of(scores):
    """Rows of zeros are silence."""
    heard = np.any(scores, axis=1)
    return Scan(np.array(scores), Loudness(np.where(heard, -20, -120), 10 * heard, np.empty(0)), len(scores) / 2, 0.5)


def episodes_of(scores, detected=None):
    evidence = weigh(scan_of(scores), ["apple", "crisp", "talk"], ["talk"], detected and scan_of([[detected]] * 20))
    return [(e.start, e.end, e.label) for e in find_episodes(evidence)]


@pytest.mark.parametrize(
    ("row", "detected", "label"),
    [
        ([0.96, 0.02, 0.02, 0.7], 0.001, "apple"),  # plainly the model's own, whatever the detector says
        ([0.96, 0.02, 0.02, 0.9], None, "apple"),
        ([0.96, 0.02, 0.02, 0.9], 0.001, None),
        ([0.96, 0.02, 0.02, 1.1], None, None),
        ([0.96, 0.02, 0.02, 1.1], 0.999, "eating"),  # but not surely an apple
        ([0.96, 0.02, 0.02, 1.5], 0.999, None),
        ([0.02, 0.02, 0.96, 0.7], 0.999, None),
        ([0.5, 0.48, 0.02, 0.7], 0.999, "eating"),
        ([0.5, 0.48, 0.02, 0.7], 0.3, "unsure"),
    ],
)
def test_first_whether_then_what(row, detected, label):
    assert episodes_of([row] * 20, detected) == ([(0, 10, label)] if label else [])


def test_episodes_bridge_pauses_ignore_blips_and_mark_unsure_foods():
    apple, crisp, torn, talk, quiet = (
        [0.96, 0.02, 0.02],
        [0.02, 0.96, 0.02],
        [0.5, 0.48, 0.02],
        [0.01, 0.01, 0.98],
        [0, 0, 0],
    )
    parts = [
        (quiet, 5),
        (apple, 10),
        (quiet, 2),
        (apple, 10),
        (crisp, 20),
        (quiet, 8),
        (crisp, 9),
        (talk, 9),
        (apple, 1),
        (talk, 9),
        (torn, 10),
    ]
    chances = np.concatenate([np.tile([*row, 0], (2 * seconds, 1)) for row, seconds in parts])
    assert episodes_of(chances) == [(5, 27, "apple"), (27, 47, "crisp"), (55, 64, "crisp"), (83, 93, "unsure")]


def test_a_true_episode_is_matched_once():
    def episodes(*spans):
        return {"r": [Episode(start, end, "x", 1, 1) for start, end in spans]}

    scores = score_episodes(episodes((2, 11), (0, 6), (50, 60)), episodes((0, 10), (20, 30)))
    assert (scores["precision"], scores["recall"], scores["f1"]) == pytest.approx((1 / 3, 1 / 2, 0.4))
    assert (scores["median_onset_error"], scores["median_duration_error"]) == (2, 1)


def recording(path):
    random = np.random.default_rng(3)
    parts = [np.zeros(6 * 16000), sound("Crisp", 8, 1, random), sound("No_Food", 6.3, 1, random)]
    soundfile.write(path, np.concatenate(parts), 16000)


def test_the_command_encodes_each_sound_once_and_writes_every_output(run, eat_model, monkeypatch, empty_cache):
    recording("r.wav")
    encoded, encode = [], scanning.LoadedEncoders.__call__
    monkeypatch.setattr(
        scanning.LoadedEncoders,
        "__call__",
        lambda encoders, by_rate: encoded.append(len(by_rate[16000])) or encode(encoders, by_rate),
    )
    save_table(
        "truth", [["file", "start", "end", "label"], ["r", "6", "0:00:14", "crisp"], ["r", "14", "20", "No_Food"]]
    )
    scores = run("audio timeline", eat_model, "r.wav --truth truth.csv --out out --json").json
    assert (scores["f1"], scores["label_accuracy"], scores["median_onset_error"]) == (1, 1, 0)
    (row,) = read_csv("out/episodes.csv")
    assert list(row) == ["file", "start", "end", "label", "confidence"]
    assert Path("out/r.labels.txt").read_text() == f"6.000000\t{float(row['end']):.6f}\tCrisp\n"
    assert Path("out/r.png").stat().st_size > 5000
    assert run("audio timeline", eat_model, "r.wav --background crisp --json").json["episodes"] == []
    assert sum(encoded) == 16 * 16000  # 14.3 s of sound, in whole stretches of 2 s
    assert "no class 'Soup'" in run("audio timeline", eat_model, "r.wav --background Soup", status=2).err


@pytest.mark.weights
def test_a_fused_codebook_model_slides_too(alexnet_weights, tmp_path):
    runtime = Runtime("cpu", alexnet_weights.parent)
    corpus = write_eat_corpus(tmp_path / "eat", speakers=2, test_speakers=0, seconds=2)
    settings = [audio.FeatureSettings("alexnet", rate=22050, hop=0.16), audio.FeatureSettings("whisper-tiny")]
    model, _ = audio.train(audio.extract(corpus, settings, runtime=runtime).sets, runtime=runtime)
    recording("r.wav")
    (episode,) = audio.timeline(model, "r.wav", runtime=runtime).metrics["episodes"]
    assert (episode["start"], episode["end"]) == pytest.approx((6, 14), abs=1.5)


@pytest.mark.weights
def test_training_clips_of_one_odd_length_slide_as_well(tmp_path):
    corpus = write_eat_corpus(tmp_path / "eat", speakers=3, test_speakers=0, seconds=1.2)
    model, _ = audio.train(audio.extract(corpus, audio.FeatureSettings("whisper-tiny")).sets)
    recording("r.wav")
    (episode,) = audio.timeline(model, "r.wav").metrics["episodes"]
    assert (episode["start"], episode["end"]) == pytest.approx((6, 14), abs=0.7)
    assert episode["label"] == "Crisp"


def chords(seconds):
    time = np.arange(16000) / 16000
    roots = np.random.default_rng(0).uniform(200, 500, seconds)
    return np.concatenate(
        [0.1 * np.exp(-2 * time) * np.sin(np.outer([4, 5, 6], root * time) * np.pi / 2).sum(axis=0) for root in roots]
    )


def test_unknown_sounds_are_not_eating_and_a_new_speakers_food_is(eat_model):
    random = np.random.default_rng(0)
    knocks = random.normal(0, 0.1, 6 * 16000) * np.exp(-(np.arange(6 * 16000) % 7000) / 900)
    soundfile.write("r.wav", np.concatenate([chords(6), knocks, sound("Crisp", 8, 5, random)]), 16000)
    soundfile.write("chords.wav", chords(4), 16000)
    results = audio.timeline(audio.AudioModel.load(eat_model), ["r.wav", "chords.wav"])
    (episode,) = results.metrics["episodes"]
    assert (episode["start"], episode["end"], episode["label"]) == (pytest.approx(12, abs=1), 20, "Crisp")
    assert "Unlike the model's training clips throughout (1): chords.wav." in results.notes


def test_a_model_keeps_its_background(run, eat_features):
    assert "no class 'Soup'" in run("audio train", eat_features.folder, "--background Soup --out m", status=2).err
    assert (
        "quantity"
        in run("audio train", eat_features.folder, "--target difficulty --background 1 --out m", status=2).err
    )
    run("audio train", eat_features.folder, "--background crisp --out m")
    assert audio.AudioModel.load("m").background == ["Crisp", "No_Food"]
    recording("r.wav")
    assert run("audio timeline m r.wav --json").json["episodes"] == []


@pytest.mark.weights
def test_a_model_trains_without_its_clips_and_says_so(tmp_path):
    corpus = write_eat_corpus(tmp_path / "eat", speakers=2, test_speakers=0, seconds=0.3)
    sets = audio.extract(corpus, audio.FeatureSettings("whisper-tiny")).sets
    shutil.rmtree(corpus)
    model, results = audio.train(sets)
    assert (len(model.reach), model.asks_detector) == (7, False)
    assert "judge alone" in str(results.notes)


def test_everyday_sounds_are_no_food(spliceable, shared):
    model = audio.AudioModel.load(spliceable[0])
    assert model.asks_detector
    for kind in ("Rain", "Dog bark", "Fire crackling"):
        clips = sorted((shared / "data/everyday-sounds/esc10" / kind).iterdir())[:4]
        soundfile.write(f"{kind}.wav", np.concatenate([load_clip(clip, 16000) for clip in clips]), 16000)
    shutil.copyfile(shared / "cases/work/23/chords.flac", "chords.flac")
    rows = audio.timeline(model, ".").metrics["recordings"]
    assert [row["eating_seconds"] < 0.1 * row["seconds"] for row in rows] == [True] * 4


@pytest.mark.weights
def test_a_model_of_a_microphone_that_the_detector_cannot_judge(shared):
    rows = read_csv(shared / "data/quiet-microphone/labels.csv")
    clips = {row["file"]: shared / "data/quiet-microphone/audio" / row["file"] for row in rows}
    for row in rows[:10]:
        Path("corpus", row["sound"]).mkdir(parents=True, exist_ok=True)
        shutil.copyfile(clips[row["file"]], Path("corpus", row["sound"], row["file"]))
    model, _ = audio.train(audio.extract("corpus", audio.FeatureSettings("whisper-tiny")).sets, background=["speaking"])
    chewing = [row["file"] for row in rows[-3:] if row["sound"] == "chewing"]
    metrics = audio.timeline(model, [clips[name] for name in chewing]).metrics
    assert (
        {episode["file"] for episode in metrics["episodes"] if episode["label"] == "chewing"} == set(chewing) != set()
    )
    assert not metrics["cannot_judge"]


def test_real_sounds_spliced(spliceable):
    model, clips = audio.AudioModel.load(spliceable[0]), spliceable[1]
    truth = save_table("truth", [["start", "end", "label"], *splice("r.flac", clips, 6, seed=0)])
    scores = audio.timeline(model, "r.flac", truth=truth).metrics
    assert scores["f1"] >= 0.85
    assert scores["median_onset_error"] < 3
