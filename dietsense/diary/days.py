"""A participant's meals by day, as tables and as what the report draws."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime, time, timedelta

from dietsense.diary.meals import Meal, Span, union
from dietsense.diary.study.moments import Moment
from dietsense.foods.keys import FoodKey
from dietsense.tables.writing import Grid


@dataclass(frozen=True)
class Bar:
    """A mark on a day's timeline, in percent of 24 hours."""

    kind: str
    left: float
    width: float


@dataclass
class Day:
    """A meal belongs to the day on which it starts. `meals` are keyed by their number."""

    meals: dict[int, Meal] = field(default_factory=dict)
    bars: list[Bar] = field(default_factory=list)
    recorded_hours: float = 0.0

    @property
    def window_hours(self) -> float | None:
        """From the first meal's start to the last one's end."""
        meals = list(self.meals.values())
        return (meals[-1].end - meals[0].start) / 3600 if meals else None

    @property
    def eating_minutes(self) -> float | None:
        """Unknown, not zero, on a day without a recording."""
        return sum(meal.eating_seconds for meal in self.meals.values()) / 60 if self.recorded_hours else None


@dataclass(frozen=True)
class Participant:
    """`unheard` marks one whose recordings were not analysed."""

    name: str
    meals: list[Meal]
    recordings: Sequence[Span]
    review: list[tuple[Span, str]]
    unheard: bool = False

    def days(self) -> dict[date, Day]:
        days: defaultdict[date, Day] = defaultdict(Day)
        for start, end in union(self.recordings):
            for first, last in _by_day(start, end):
                days[first.local.date()].bars.append(_bar("recorded", first, last))
                days[first.local.date()].recorded_hours += (last - first) / 3600
        for number, meal in enumerate(self.meals, start=1):
            days[meal.start.local.date()].meals[number] = meal
            for first, last in _by_day(meal.start, meal.end):
                days[first.local.date()].bars.append(_bar(meal.evidence, first, last))
        return dict(sorted(days.items()))


def _by_day(start: Moment, end: Moment) -> Iterator[tuple[Moment, Moment]]:
    """A span, cut at each midnight."""
    while (midnight := start.at_clock(datetime.combine(start.local.date() + timedelta(days=1), time()))) < end:
        yield start, midnight
        start = midnight
    yield start, end


def _bar(kind: str, start: Moment, end: Moment) -> Bar:
    left = 100 * (start.local.hour * 3600 + start.local.minute * 60 + start.local.second) / 86_400
    return Bar(kind, left, min(100 - left, 100 * (end - start) / 86_400))


def clock(moment: Moment) -> str:
    """Local time in the one form that R, pandas and Excel all read as a time."""
    return moment.local.strftime("%Y-%m-%d %H:%M:%S")


def utc_offset_hours(moment: Moment) -> float | None:
    offset = moment.local.utcoffset()
    return None if offset is None else offset / timedelta(hours=1)


def diary_tables(participants: Sequence[Participant], class_ids: Mapping[FoodKey, int]) -> dict[str, Grid]:
    """The tidy tables by file name. Durations are in seconds."""
    meals, foods, days, review = [], [], [], []
    for person in participants:
        for number, meal in enumerate(person.meals, start=1):
            key = [person.name, number, clock(meal.start), round(meal.end - meal.start, 1)]
            own = meal.foods()
            meals.append([
                *key, clock(meal.end), utc_offset_hours(meal.start),
                meal.evidence, meal.audio, meal.possibly_unreported,
                round(meal.eating_seconds, 1) if meal.audio != "no recording" else None, len(meal.photos),
                "; ".join(food.name for food in own),
            ])  # fmt: skip
            foods += [
                [*key, f.name, class_ids.get(f.key), f.evidence, _round(f.confidence, 4), _round(f.share, 4)]
                for f in own
            ]
        for when, day in person.days().items():
            unreported = sum(meal.possibly_unreported for meal in day.meals.values())
            amounts = (day.window_hours, day.eating_minutes, None if person.unheard else day.recorded_hours)
            days.append([person.name, str(when), len(day.meals), unreported, *(_round(a, 3) for a in amounts)])
        review += [[person.name, clock(span.start), span.file, reason] for span, reason in person.review]
    key_columns = ["participant", "meal", "time", "duration"]
    meal_columns = [
        "end",
        "utc_offset",
        "evidence",
        "audio",
        "possibly_unreported",
        "eating_seconds",
        "photos",
        "foods",
    ]
    day_columns = ["meals", "possibly_unreported", "eating_window_hours", "eating_minutes", "recorded_hours"]
    return {
        "meals.csv": Grid(key_columns + meal_columns, meals),
        "foods.csv": Grid([*key_columns, "food", "class_id", "evidence", "confidence", "area_share"], foods),
        "days.csv": Grid(["participant", "date", *day_columns], days),
        "review.csv": Grid(["participant", "time", "file", "reason"], review),
    }


def _round(value: float | None, places: int) -> float | None:
    return None if value is None else round(value, places)
