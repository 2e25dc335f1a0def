"""When sound makes a meal, and what the diary says when it cannot tell."""

import re
import shutil
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from dietsense.audio.decoding import load_clip
from dietsense.audio.recordings.episodes import Episode
from dietsense.diary.meals.episodes import (
    DETECTED_SECONDS,
    WINDOW_SECONDS,
    AudioTimeline,
    Recording,
    TimedRecording,
    eating_seconds,
    is_sustained,
)
from dietsense.diary.meals.grouping import find_meals
from dietsense.diary.study.moments import Moment
from tests.helpers import read_csv

START = Moment(datetime(2026, 3, 2, 8, tzinfo=UTC))
RATE = 16_000


def recorded(*episodes, name="r.wav", **fields):
    """An hour with (start, seconds, label) episodes."""
    stored = [Episode(start, start + seconds, label, 0.9, 0.9) for start, seconds, label in episodes]
    return TimedRecording(name, name, START, START.after(3600), Recording(3600, 3600, stored, **fields))


def counted(*recordings):
    sounds = AudioTimeline(recordings, 900)
    return [meal for meal in find_meals([], sounds.eating, sounds) if not meal.exclusion_reason]


@pytest.mark.parametrize(
    ("episodes", "meals"),
    [
        ([(0, 6, "eating")], 0),
        ([(0, 6, "Apple")], 0),
        ([(0, 25, "Apple")], 1),
        ([(0, 25, "eating")], 0),
        ([(20 * number, 6, "eating") for number in range(9)], 1),
        ([(100 * number, 6, "eating") for number in range(30)], 0),
        ([(100 * number, 6, "Apple") for number in range(30)], 0),
        ([(0, 600, "unsure")], 0),
        ([(0, 600, "unsure"), (600, 5, "Apple")], 0),
        ([(0, 600, "unsure"), (600, 30, "Apple")], 1),
    ],
)
def test_a_meal_needs_sustained_eating(episodes, meals):
    assert len(counted(recorded(*episodes))) == meals


def test_two_recorders_do_not_double_a_crunch():
    assert not counted(recorded((0, 25, "eating")), recorded((0, 25, "eating"), name="other.wav"))


def test_stray_sounds_neither_join_nor_lengthen_meals_and_go_to_review():
    strays = [(start, 5, "eating") for start in (600, 610, 1200, 1800, 2400)]
    day = recorded((0, 120, "eating"), *strays, (3000, 90, "eating"))
    assert [(meal.start - START, meal.end - START) for meal in counted(day)] == [(0, 120), (3000, 3090)]
    assert [span.start - START for span, _ in AudioTimeline([day], 900).review()] == [600, 1200, 1800, 2400]


@given(st.lists(st.tuples(st.integers(0, 600), st.integers(1, 30)), max_size=10))
def test_sustained_equals_counting_seconds_in_every_window(spans):
    marked = np.zeros(900)
    for start, seconds in spans:
        marked[start : start + seconds] = 1
    episodes = AudioTimeline([recorded(*((*span, "eating") for span in spans))], 900).episodes
    assert is_sustained(episodes) == (np.convolve(marked, np.ones(WINDOW_SECONDS)).max() >= DETECTED_SECONDS)


def test_unsure_and_eating_are_no_foods():
    sounds = AudioTimeline([recorded((0, 30, "unsure"), (30, 30, "eating"), (60, 30, "Apple"))], 900)
    assert [episode.food for episode in sounds.eating] == [None, None, "Apple"]


@pytest.mark.parametrize(
    ("day", "span", "status", "seconds"),
    [
        (recorded(), (60, 120), "not heard", 0),
        (recorded(), (3500, 3700), "partly recorded", 0),
        (recorded(flaw="muffled"), (4000, 4000), "no recording", None),
        (recorded((300, 60, "unsure")), (60, 60), "unsure", 0),
        (recorded(flaw="muffled"), (60, 60), "cannot judge", None),
        (recorded(flaw="faint"), (3500, 3700), "cannot judge", None),
    ],
)
def test_the_status_of_a_meal_that_was_only_seen(day, span, status, seconds):
    assert AudioTimeline([day], 900).status(*map(START.after, span), []) == status
    assert eating_seconds(status, []) == seconds


def test_a_curve_is_cut_to_the_day():
    day = recorded(curve=[0.1, 0.9, 0.3], curve_step=1500)
    assert list(day.curve(START.after(1000), 2500)) == [(0.5, 0.9), (0.92, 0.3)]


def concatenated(paths, seconds):
    return np.resize(np.concatenate([load_clip(path, RATE) for path in sorted(paths)[:16]]), seconds * RATE)


@pytest.mark.weights
def test_the_diary_hears_with_no_model_and_names_a_microphone_that_it_cannot_judge(run, shared):
    Path("study").mkdir()
    soundfile.write("study/REC_20260302_120000.wav", concatenated(shared.glob("data/eating-sounds/burger/*"), 48), RATE)
    shutil.copyfile(shared / "data/quiet-microphone/audio/240307_e4.flac", "study/REC_20260303_120000.flac")
    messages = run("diary study --out d").err
    (meal,) = read_csv("d/meals.csv")
    assert (meal["time"], meal["audio"], meal["foods"]) == ("2026-03-02 12:00:00", "heard", "")
    assert not read_csv("d/foods.csv")
    assert "REC_20260303_120000.flac cannot be judged" in messages
    assert [day["eating_minutes"] for day in read_csv("d/days.csv")] == ["0.8", ""]
    bars = re.findall(r'd="M(\d+)\.\d 100v-(\d+)"', Path("d/report.html").read_text())
    assert [(int(minute), int(height) > 80) for minute, height in bars] == [(480, True), (480, False)]


def test_a_melody_is_only_in_the_review_list(run, shared, spliceable):
    Path("study").mkdir()
    shutil.copyfile(shared / "cases/work/17/melody.flac", "study/REC_20260302_230000.flac")
    run("diary study --out d --audio-model", spliceable[0])
    assert not read_csv("d/meals.csv")
    (row,) = read_csv("d/review.csv")
    assert "no sound like the model's training clips" in row["reason"]
