from datetime import UTC, datetime

import numpy as np
import pytest

from dietsense.audio.recordings.episodes import Episode
from dietsense.diary.days import Participant, diary_tables
from dietsense.diary.meals import Heard, Seen, Span, find_meals
from dietsense.diary.study.moments import Moment
from dietsense.vision import Food

START = Moment(datetime(2026, 3, 29, 0, 50, tzinfo=UTC), "Europe/Berlin")  # ten minutes before summer time


def seen(minute, **shares):
    at = START.after(60 * minute)
    return Seen(f"{minute}.jpg", at, at, [Food(name, 1, 0.7, share, share / 2) for name, share in shares.items()], None)


def heard(first, last, label="Apple", eating=0.9):
    return Heard("r.wav", START.after(60 * first), START.after(60 * last), Episode(0, 0, label, 0.8, eating))


def test_two_photos_of_one_plate_count_its_foods_once():
    (meal,), _ = find_meals([seen(0, rice=0.6, apple=0.4), seen(1, rice=1.0)], [heard(2, 20), heard(10, 22)], [], 900)
    assert [(f.name, f.evidence, f.confidence, f.share) for f in meal.foods()] == [
        ("rice", "seen", 0.7, 0.8),
        ("apple", "both", 0.8, 0.2),
    ]
    (row,) = diary_tables([Participant("p", [meal], [], [])], {})["meals.csv"].records()
    assert (row["time"], row["end"]) == ("2026-03-29 01:50:00", "2026-03-29 03:12:00")
    assert (row["duration"], row["eating_seconds"]) == (22 * 60, 20 * 60)


def test_only_a_recording_that_covers_a_meal_makes_it_not_heard():
    photos = [seen(10, rice=1), seen(60, rice=1), seen(200, rice=1), seen(300)]
    episodes = [heard(61, 62, "unsure", eating=0.55), heard(100, 105, "unsure"), heard(140, 140.1)]
    meals, review = find_meals(photos, episodes, [Span("r.wav", START, START.after(199 * 60))], 900)
    assert [(meal.audio, meal.possibly_unreported) for meal in meals] == [
        ("not heard", False), ("unsure", False), ("heard", True), ("no recording", False),
    ]  # fmt: skip
    assert len(review) == 5


@pytest.mark.parametrize("seed", range(10))
def test_meals_split_exactly_at_long_gaps(seed):
    minutes = np.random.default_rng(seed).choice(600, 30, replace=False).tolist()
    meals, _ = find_meals([seen(minute, rice=1) for minute in minutes], [], [], 900)
    assert len(meals) == 1 + (np.diff(sorted(minutes)) > 15).sum()
    assert sum(len(meal.photos) for meal in meals) == 30
