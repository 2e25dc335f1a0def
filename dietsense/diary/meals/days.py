"""A participant's meals and recordings by day."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime, time, timedelta
from functools import cached_property

from dietsense.diary.meals.episodes import TimedRecording
from dietsense.diary.meals.intake import MealIntake, Period
from dietsense.diary.study.moments import Moment
from dietsense.diary.study.spans import covered_seconds, union

DAY_SECONDS = 86_400


@dataclass(frozen=True)
class Bar:
    """A mark on a day's timeline, in percent of 24 hours from the day's start."""

    kind: str
    left: float
    width: float


@dataclass
class Day:
    """A meal belongs to the day on which it starts. `recordings` are those that touch the day."""

    start: Moment
    meals: list[MealIntake] = field(default_factory=list)
    bars: list[Bar] = field(default_factory=list)
    recordings: list[TimedRecording] = field(default_factory=list)
    recorded_hours: float = 0.0

    @cached_property
    def intake(self) -> Period:
        return Period(self.meals)

    @property
    def window_hours(self) -> float | None:
        """From the first meal's start to the last one's end."""
        return (max(own.meal.end for own in self.meals) - self.meals[0].meal.start) / 3600 if self.meals else None

    @property
    def eating_minutes(self) -> float | None:
        """Unknown, not zero, on a day without a recording in which eating could be heard."""
        seconds = sum(covered_seconds(own.meal.episodes) for own in self.meals)
        return seconds / 60 if seconds or any(not own.recording.flaw for own in self.recordings) else None

    def bar(self, kind: str, start: Moment, end: Moment) -> Bar:
        clocks = start.clock - self.start.clock
        left = max(100 * clocks.total_seconds() / DAY_SECONDS, 0)
        return Bar(kind, left, min(100 - left, 100 * (end - start) / DAY_SECONDS))


def day_of(moment: Moment, shift: timedelta) -> date:
    """A day starts `shift` after midnight, on the participant's clock."""
    return (moment.clock - shift).date()


def by_day(meals: Sequence[MealIntake], recordings: Sequence[TimedRecording], shift: timedelta) -> dict[date, Day]:
    days: dict[date, Day] = {}

    def day(moment: Moment) -> Day:
        if (when := day_of(moment, shift)) not in days:
            days[when] = Day(day_start(when, moment, shift))
        return days[when]

    for start, end in union(recordings):
        for first, last in _pieces(start, end, shift):
            day(first).bars.append(day(first).bar("recorded", first, last))
            day(first).recorded_hours += (last - first) / 3600
    for recording in recordings:
        for first, _ in _pieces(recording.start, recording.end, shift):
            day(first).recordings.append(recording)
    for own in meals:
        day(own.meal.start).meals.append(own)
    for meal in (own.meal for own in meals):
        for first, last in _pieces(meal.start, meal.end, shift):
            if day_of(first, shift) in days:  # a meal's last minutes alone make no day
                day(first).bars.append(day(first).bar(meal.evidence, first, last))
    return dict(sorted(days.items()))


def day_start(when: date, zoned: Moment, shift: timedelta) -> Moment:
    return zoned.at_clock(datetime.combine(when, time()) + shift)


def _pieces(start: Moment, end: Moment, shift: timedelta) -> Iterator[tuple[Moment, Moment]]:
    """A span, cut at each day's start."""
    while start < end and start < (cut := day_start(day_of(start, shift) + timedelta(days=1), start, shift)) < end:
        yield start, cut
        start = cut
    yield start, end
