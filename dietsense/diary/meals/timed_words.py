"""Where a participant's words stand among their photos and sounds."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, time, timedelta
from functools import cached_property
from typing import TypeVar

from dietsense.diary.meals.plates import Plate
from dietsense.diary.meals.same_food import is_ingredient, likeness, named_food
from dietsense.diary.study.moments import Moment
from dietsense.diary.study.spans import Span, in_order
from dietsense.diary.words.descriptions import DescribedFood, Description
from dietsense.diary.words.meal_names import MEAL_HOURS, MealHours
from dietsense.foods.keys import food_key
from dietsense.nutrition.composition.database import FoodDatabase
from dietsense.storage.files import settings_hash

_AnySpan = TypeVar("_AnySpan", bound=Span)


@dataclass(frozen=True)
class SaidFood:
    """A `food` of a `description`. Corrections know it by its `id`, which changes with its name or stated amount."""

    id: str
    food: DescribedFood
    description: Description


@dataclass(frozen=True)
class TimedWords(Span):
    """The `descriptions` of one moment, named meal or photo. The `key` is a hash of that, so it outlives an edit."""

    descriptions: list[Description]

    @property
    def photo(self) -> str | None:
        """The name of the photo whose caption they are."""
        return self.descriptions[0].photo

    @cached_property
    def foods(self) -> list[SaidFood]:
        """All their foods, in order."""
        repeats: Counter[str] = Counter()
        foods = []
        for description in self.descriptions:
            for food in description.foods:
                name = f"{food_key(food.name)} {round(food.grams or 0) if food.is_stated else ''}"
                repeats[name] += 1
                foods.append(SaidFood(settings_hash([self.key, name, repeats[name]])[:12], food, description))
        return foods


def timed_words(descriptions: Sequence[Description], photo_keys: Mapping[str, str]) -> list[TimedWords]:
    """Return one participant's `descriptions`, with those of one occasion together. `photo_keys` has photos' hashes."""
    occasions: dict[tuple[str, str | None, str | None], list[Description]] = {}
    for description in descriptions:
        occasion = (str(description.moment.clock), description.meal_name, photo_keys.get(description.photo or ""))
        occasions.setdefault(occasion, []).append(description)
    spans = []
    for occasion, together in occasions.items():
        moment = together[0].moment
        key = settings_hash([together[0].participant, *occasion])
        name = f"the entry of {moment.clock:%Y-%m-%d %H:%M} ({key[:8]})"
        spans.append(TimedWords(file=name, key=key, start=moment, end=moment, descriptions=together))
    return spans


def place_words(
    words: Sequence[TimedWords],
    plates: Sequence[Plate],
    episodes: Sequence[Span],
    gap_seconds: float,
    database: FoodDatabase,
) -> list[TimedWords]:
    """Return the `words`, with those that name their meal moved to its plate or its sound.

    `plates` and `episodes` are the participant's. A plate without food stops being empty if it has a caption, or words
    within `gap_seconds`. `database` tells which foods are alike.
    """
    if not words:
        return []
    originals = {plate.served.file: plate for plate in plates if not plate.copy_reason}
    plate_of_photo = {photo.file: plate for plate in originals.values() for photo, _ in plate.photos}
    plate_spans = in_order(plate.span for plate in originals.values())
    with_food = [span for span in plate_spans if not originals[span.file].is_empty]
    sounds = in_order(episodes)
    placed = []
    for span in words:
        if plate := plate_of_photo.get(span.photo or ""):
            plate.is_empty = False
        elif near := _between(plate_spans, span.start.after(-gap_seconds), span.start.after(gap_seconds)):
            for other in near if span.descriptions[0].has_time else ():
                originals[other.file].is_empty = False
        if not plate and not (span.descriptions[0].has_time and near):
            moment = _time_of_named_meal(span, with_food, originals, sounds, database)
            span = replace(span, start=moment, end=moment) if moment else span
        placed.append(span)
    return placed


def within_reach(words: TimedWords, spans: Sequence[Span]) -> Sequence[Span]:
    """Return those of the sorted `spans` that the `words` may be moved to, because they name their meal."""
    meal_name = words.descriptions[0].meal_name
    if not meal_name:
        return []
    first, _, last = _named_hours(words, MEAL_HOURS[meal_name])
    return _between(spans, first, last)


def _named_hours(words: TimedWords, hours: MealHours) -> list[Moment]:
    """The first, the usual and the last of these `hours` on the day of the `words`."""
    midnight = datetime.combine((words.start.clock - timedelta(hours=MEAL_HOURS["breakfast"].first)).date(), time())
    return [words.start.at_clock(midnight + timedelta(hours=hour)) for hour in (hours.first, hours.usual, hours.last)]


def _between(spans: Sequence[_AnySpan], first: Moment, last: Moment) -> Sequence[_AnySpan]:
    """Those of the sorted `spans` that start from `first` to `last`."""
    start = bisect_left(spans, first.instant, key=lambda span: span.start.instant)
    return spans[start : bisect_right(spans, last.instant, key=lambda span: span.start.instant)]


def _time_of_named_meal(
    words: TimedWords,
    spans: Sequence[Span],
    plates: Mapping[str, Plate],
    sounds: Sequence[Span],
    database: FoodDatabase,
) -> Moment | None:
    """When the meal that the `words` name was seen or heard on their day. `spans` are those of the `plates`."""
    description = words.descriptions[0]
    if not description.meal_name:
        return None
    hours = MEAL_HOURS[description.meal_name]
    first, usual, last = _named_hours(words, hours)
    shares = {span.start: _share_said(plates[span.file], words, database) for span in _between(spans, first, last)}
    is_told_later = not description.has_time or last < words.start
    if not hours.is_main:  # a day has many snacks, so only its foods tell which one a photo shows
        shares = {moment: share for moment, share in shares.items() if share == 1}
    elif not is_told_later:
        shares = {moment: share for moment, share in shares.items() if share}
    elif not shares:
        shares = {sound.start: 0 for sound in _between(sounds, first, last)}
    return min(shares, key=lambda moment: (not shares[moment], abs(moment - usual)), default=None)


def _share_said(plate: Plate, words: TimedWords, database: FoodDatabase) -> float:
    """The share of the foods on `plate` that the `words` have too."""
    table = database.composition
    said = [named_food(said.food.name, said.food.code, table) for said in words.foods]
    seen = [named_food(food.name, database.profile(food.name).code, table) for food in plate.served.analysis.foods]
    shared = [part for part in seen if any(likeness(food, part, []) or is_ingredient(part, food) for food in said)]
    return len(shared) / max(len(seen), 1)
