"""Join one participant's photos and episodes into meals."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from dietsense.audio.recordings.episodes import SURE_FROM, UNSURE, Episode
from dietsense.diary.study.moments import Moment
from dietsense.foods.keys import FoodKey, food_key
from dietsense.vision.masks.outlines import Food

#: Less eating than this, with no photo, is listed for review and is not a meal.
MIN_HEARD_SECONDS = 10


@dataclass(frozen=True)
class Span:
    """A stretch of time in one file."""

    file: str
    start: Moment
    end: Moment


@dataclass(frozen=True)
class Seen(Span):
    """A photo. `picture` is its overlay as JPEG, unless photos are kept out of the report."""

    foods: Sequence[Food]
    picture: bytes | None


@dataclass(frozen=True)
class Heard(Span):
    episode: Episode


@dataclass(frozen=True)
class MealFood:
    key: FoodKey
    name: str
    evidence: str
    confidence: float
    share: float | None


@dataclass(frozen=True)
class Meal:
    """`audio` is `heard`, `not heard`, `unsure` or `no recording`."""

    start: Moment
    end: Moment
    photos: list[Seen]
    episodes: list[Heard]
    audio: str

    @property
    def evidence(self) -> str:
        return _evidence(bool(self.photos), bool(self.episodes))

    @property
    def possibly_unreported(self) -> bool:
        return not self.photos

    @property
    def eating_seconds(self) -> float:
        return sum(end - start for start, end in union(self.episodes))

    def foods(self) -> list[MealFood]:
        """Each food once: its best confidence, and its share of the food area averaged over the photos."""
        seen, heard = defaultdict(list), defaultdict(list)
        for food in (food for photo in self.photos for food in photo.foods):
            seen[food.key].append(food)
        for episode in (each.episode for each in self.episodes):
            heard[food_key(episode.label)].append(episode)
        if len(heard) > 1 or seen:
            heard.pop(food_key(UNSURE), None)
        foods = [
            MealFood(
                key,
                seen[key][0].name if seen[key] else heard[key][0].label,
                _evidence(bool(seen[key]), bool(heard[key])),
                max([food.probability for food in seen[key]] + [episode.confidence for episode in heard[key]]),
                sum(food.share for food in seen[key]) / len(self.photos) if seen[key] else None,
            )
            for key in dict.fromkeys([*seen, *heard])
        ]
        return sorted(foods, key=lambda food: -(food.share or 0))


def find_meals(
    photos: Sequence[Seen], episodes: Sequence[Heard], recordings: Sequence[Span], gap_seconds: float
) -> tuple[list[Meal], list[tuple[Span, str]]]:
    """The meals in order, and what a person should review, with the reason."""
    doubtful = [each for each in episodes if each.episode.eating < SURE_FROM]
    sure = [each for each in episodes if each.episode.eating >= SURE_FROM]
    review: list[tuple[Span, str]] = [(each, "A sound that may be eating; not counted.") for each in doubtful]
    review += [(photo, "No food was recognised in this photo.") for photo in photos if not photo.foods]
    meals, covered = [], union(recordings, gap_seconds=2)
    for group in _groups([*(photo for photo in photos if photo.foods), *sure], gap_seconds):
        start, end = group[0].start, max(each.end for each in group)
        heard = [each for each in group if isinstance(each, Heard)]
        if heard:
            audio = "heard"
        elif any(each.start - end <= gap_seconds and start - each.end <= gap_seconds for each in doubtful):
            audio = "unsure"
        else:
            recorded = any(start - first >= 0 and last - end >= 0 for first, last in covered)
            audio = "not heard" if recorded else "no recording"
        meal = Meal(start, end, [each for each in group if isinstance(each, Seen)], heard, audio)
        if not meal.photos and meal.eating_seconds < MIN_HEARD_SECONDS:
            review.append((group[0], f"Only {meal.eating_seconds:.0f} s of eating; not counted."))
            continue
        meals.append(meal)
        if meal.possibly_unreported:
            review.append((group[0], "Eating was heard but not photographed: possibly unreported."))
        elif audio == "not heard":
            review.append((group[0], "Photographed during a recording, but no eating was heard."))
    return meals, review


def union(spans: Iterable[Span], gap_seconds: float = 0) -> list[tuple[Moment, Moment]]:
    """The time that the spans cover, with overlaps counted once."""
    return [(group[0].start, max(span.end for span in group)) for group in _groups(spans, gap_seconds)]


def _groups(spans: Iterable[Span], gap_seconds: float) -> list[list[Span]]:
    groups: list[list[Span]] = []
    end = None
    for span in sorted(spans, key=lambda span: (span.start.instant, span.file)):
        if end is None or span.start - end > gap_seconds:
            groups.append([])
        groups[-1].append(span)
        end = max(end or span.end, span.end)
    return groups


def _evidence(seen: bool, heard: bool) -> str:
    return "both" if seen and heard else "seen" if seen else "heard"
