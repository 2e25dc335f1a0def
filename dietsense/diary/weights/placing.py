"""Which meal each row of a table of weights belongs to."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import lru_cache

import numpy as np

from dietsense.diary.corrections import Claim
from dietsense.diary.meals.episodes import AudioTimeline
from dietsense.diary.meals.grouping import NOT_A_MEAL, Meal, by_start, meal_without_files
from dietsense.diary.meals.servings import Serving
from dietsense.diary.study.findings import Finding, doubt, lost
from dietsense.diary.study.moments import Moment
from dietsense.diary.study.records import GAP_SECONDS, Record, sittings, typed_moment, zone_changes
from dietsense.diary.study.study import TimedFile
from dietsense.diary.weights.sizes import share_of_seen
from dietsense.foods.keys import food_key
from dietsense.nutrition.portions.weighed import Weight, dish_total

#: A typed time lies at most so far from its meal.
WITHIN_SECONDS = 3600
#: Rows that make a meal of their own may belong to a meal without weights that lies so near.
_DOUBT_SECONDS = 2 * 3600
#: A total beyond the gap from a meal is a snack of its own if it is under this share of what was seen.
_SNACK_SHARE = 0.5


@dataclass(frozen=True)
class Placement:
    """One participant's `meals`, in order, and the `records` of each by its id. `findings` name the other rows."""

    meals: list[Meal]
    records: dict[str, list[Record]]
    findings: list[Finding]


def place_weights(
    records: Sequence[Record],
    meals: Sequence[Meal],
    files: Sequence[TimedFile],
    sounds: AudioTimeline,
    claims: Sequence[Claim],
    seen_in: Callable[[Meal], Sequence[Serving]],
) -> Placement:
    """Give one participant's weighed `records` to their `meals`. Rows whose time fits none make a meal of their own.

    `files` and `sounds` are the participant's, and `claims` are the meals that reviewers have coded.
    `seen_in` gives a meal's servings before any weights.
    """
    if not records:
        return Placement(list(meals), {}, [])
    not_rejected = [meal for meal in meals if meal.exclusion_reason != NOT_A_MEAL]
    placed, unplaced = place_records(records, not_rejected, sounds.gap_seconds)
    findings = []
    for meal in not_rejected:
        far = _far_total(placed.get(meal.id, []), meal, sounds.gap_seconds)
        if not far:
            continue
        seen = seen_in(meal)
        share = share_of_seen(dish_total([record.weight for record in far], "one meal"), seen)
        named = {food_key(record.weight.food) for record in far if record.weight.food}
        if share is None or any(serving.profile.key in named for serving in seen):
            continue
        if share < _SNACK_SHARE:
            unplaced += far
            if of_photos := [record for record in placed.pop(meal.id) if record.file]:
                placed[meal.id] = of_photos
        elif not meal.reviewed:
            places = "; ".join(record.weight.place for record in far)
            reason = f"Weights from another time ({places}) replace this meal's amounts. Check that they are its own."
            findings.append(doubt(reason, far[0].participant, meal.start, meal.first_file))
    unweighed = [meal for meal in meals if meal.id not in placed and not meal.exclusion_reason]
    file_moments = {file.name: file.moment for file in files}
    meals_by_id = {meal.id: meal for meal in meals}
    findings += [_without_meal(record, file_moments) for record in unplaced if not record.time]
    zoned = zone_changes(file_moments.values())
    for sitting in sittings(unplaced, sounds.gap_seconds):
        moments = [typed_moment(record.time, zoned) for record in sitting if record.time]
        meal = meal_without_files(sitting[0].participant, min(moments), max(moments), sounds, claims)
        meal = meals_by_id.setdefault(meal.id, meal)  # it is there already if a reviewer has moved it
        if meal.exclusion_reason:
            findings += [_without_meal(record, file_moments) for record in sitting]
            continue
        placed[meal.id] = _with_one_total(sitting)
        if not meal.reviewed and any(abs(other.start - meal.start) <= _DOUBT_SECONDS for other in unweighed):
            places = "; ".join(record.weight.place for record in sitting)
            reason = f"Weights count as a meal of their own ({places}). Check that they are not those of a meal nearby."
            findings.append(doubt(reason, sitting[0].participant, meal.start))
    return Placement(by_start(meals_by_id.values()), placed, findings)


def _far_total(records: Sequence[Record], meal: Meal, gap_seconds: float) -> list[Record]:
    """The `records` that have a time, if one weighs a whole meal, and all lie beyond the gap from `meal`."""
    timed = [record for record in records if record.time]
    if all(record.weight.food for record in timed):
        return []
    moments = [meal.start.typed(record.time) for record in timed if record.time]
    is_near = any(max(meal.start - moment, moment - meal.end) <= gap_seconds for moment in moments)
    return [] if is_near else timed


def _without_meal(record: Record, file_moments: dict[str, Moment]) -> Finding:
    subject = f"{record.file or record.time or record.day} ({record.weight.place})"
    reason = "has a day but no time" if record.day else "has a weight but no meal"
    moment = file_moments.get(record.file or "") or record.moment(list(file_moments.values()))
    return lost(subject, reason, record.participant, moment, record.file)


def place_records(
    records: Sequence[Record], meals: Sequence[Meal], gap_seconds: float = GAP_SECONDS
) -> tuple[dict[str, list[Record]], list[Record]]:
    """Give each of one participant's `records`, the rows of a table of weights, to one of their `meals`.

    A row names a photo or a time. Times at most `gap_seconds` apart go together. Returns the rows by their meal's id,
    and the rows that have no meal.
    """
    if not records:
        return {}, []
    meal_of_file = {photo.file: meal.id for meal in meals for photo, _ in meal.photos}
    counted = tuple((meal.id, meal.start, meal.end) for meal in meals if not meal.exclusion_reason)
    groups = tuple(tuple(record.time for record in group if record.time) for group in sittings(records, gap_seconds))
    meal_of_time = _pair_times(groups, counted, gap_seconds)
    placed: dict[str, list[Record]] = {}
    unplaced: list[Record] = []
    for record in records:
        meal_id = None
        if record.file:
            meal_id = meal_of_file.get(record.file)
        elif record.time:
            meal_id = meal_of_time.get(record.time)
        if meal_id:
            placed.setdefault(meal_id, []).append(record)
        else:
            unplaced.append(record)
    return {meal_id: _with_one_total(rows) for meal_id, rows in placed.items()}, unplaced


def _with_one_total(records: list[Record]) -> list[Record]:
    """A row without a food weighs what was eaten at its own time. A meal with several times gets their sum."""
    weights_at: dict[datetime, list[Weight]] = {}
    for record in records:
        if record.time:
            weights_at.setdefault(record.time, []).append(record.weight)
    totals = [record for record in records if record.time and not record.weight.food]
    if not totals or len(weights_at) == 1:
        return records
    helpings = [Weight("helping", dish_total(weights, ""), "") for weights in weights_at.values()]
    places = "; ".join(record.weight.place for record in totals)
    total = replace(totals[0], weight=Weight(None, dish_total(helpings, ""), places))
    return [*(record for record in records if record not in totals), total]


@lru_cache(maxsize=8)  # most steps of a reviewer change no meal's times
def _pair_times(
    groups: tuple[tuple[datetime, ...], ...], meals: tuple[tuple[str, Moment, Moment], ...], gap_seconds: float
) -> Mapping[datetime, str]:
    """The id of the meal that each typed time belongs to, if it has one. Each of the `meals` is an id, start and end.

    A group of rows that touches meals joins them. The other groups and meals are paired one to one, as near as can be.
    """
    if not groups or not meals:
        return {}
    from scipy.optimize import linear_sum_assignment

    ids, starts, ends = zip(*meals, strict=True)
    zones = zone_changes(starts)
    start_seconds = np.array([start.instant.timestamp() for start in starts])
    end_seconds = np.array([end.instant.timestamp() for end in ends])
    meal_of_time = {}
    far_times = []
    far_distances = []
    for times in groups:
        zoned = typed_moment(times[0], zones)
        typed = np.array([[zoned.typed(time).instant.timestamp()] for time in times])
        distances = np.maximum(np.maximum(start_seconds - typed, typed - end_seconds), 0)  # (times, meals)
        touched = np.flatnonzero(distances.min(axis=0) <= min(gap_seconds, WITHIN_SECONDS))
        if len(touched):
            for time, row in zip(times, distances, strict=True):
                meal_of_time[time] = ids[touched[row[touched].argmin()]]
        else:
            far_times.append(times)
            far_distances.append(distances.min(axis=0))
    if not far_times:
        return meal_of_time
    taken = set(meal_of_time.values())
    costs = np.minimum(far_distances, WITHIN_SECONDS + 1)
    costs[:, [meal_id in taken for meal_id in ids]] = WITHIN_SECONDS + 1
    # The root keeps a near time with its meal, where passing it on would pair one more.
    for group_index, meal_index in zip(*linear_sum_assignment(np.sqrt(costs)), strict=True):
        if costs[group_index, meal_index] <= WITHIN_SECONDS:
            meal_of_time.update(dict.fromkeys(far_times[group_index], ids[meal_index]))
    return meal_of_time
