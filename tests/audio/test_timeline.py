import itertools
from pathlib import Path

import numpy as np
import pytest
import soundfile

from benchmarks.splicing import splice
from dietsense import audio
from dietsense.audio.recordings import scanning
from dietsense.audio.recordings.episodes import Episode, best_path, find_episodes
from dietsense.audio.recordings.scanning import Scan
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


def test_episodes_bridge_pauses_ignore_blips_and_mark_doubt():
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
    chances = np.concatenate([np.tile(row, (2 * seconds, 1)) for row, seconds in parts])
    episodes = find_episodes(Scan(chances, np.empty(0), len(chances) / 2, 0.5), ["apple", "crisp", "talk"], ["talk"])
    expected = [(5, 27, "apple"), (27, 47, "crisp"), (55, 64, "crisp"), (83, 93, "unsure")]
    assert [(e.start, e.end, e.label) for e in episodes] == expected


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
    encoded, encode = [], scanning.encode_all
    monkeypatch.setattr(
        scanning, "encode_all", lambda by_rate, *rest: encoded.append(len(by_rate[16000])) or encode(by_rate, *rest)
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


def test_a_fused_codebook_model_slides_too(alexnet_weights, tmp_path):
    runtime = Runtime("cpu", alexnet_weights.parent)
    corpus = write_eat_corpus(tmp_path / "eat", speakers=2, test_speakers=0, seconds=2)
    settings = [audio.FeatureSettings("alexnet", rate=22050, hop=0.16), audio.FeatureSettings("whisper-tiny")]
    model, _ = audio.train(audio.extract(corpus, settings, runtime=runtime).sets, runtime=runtime)
    recording("r.wav")
    (episode,) = audio.timeline(model, "r.wav", runtime=runtime).metrics["episodes"]
    assert (episode["start"], episode["end"]) == pytest.approx((6, 14), abs=1.5)


def test_training_clips_of_one_odd_length_slide_as_well(tmp_path):
    corpus = write_eat_corpus(tmp_path / "eat", speakers=3, test_speakers=0, seconds=1.2)
    model, _ = audio.train(audio.extract(corpus, audio.FeatureSettings("whisper-tiny")).sets)
    recording("r.wav")
    (episode,) = audio.timeline(model, "r.wav").metrics["episodes"]
    assert (episode["start"], episode["end"]) == pytest.approx((6, 14), abs=0.7)
    assert episode["label"] == "Crisp"


def test_real_sounds_spliced(spliceable):
    model, clips = audio.AudioModel.load(spliceable[0]), spliceable[1]
    truth = save_table("truth", [["start", "end", "label"], *splice("r.flac", clips, 6, seed=0)])
    scores = audio.timeline(model, "r.flac", truth=truth).metrics
    assert scores["f1"] >= 0.85
    assert scores["median_onset_error"] < 3
