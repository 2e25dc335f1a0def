"""Which of the diary's meals each row of a weighed record or a recall is about."""

from collections.abc import Sequence
from datetime import datetime

import numpy as np

from dietsense.diary.meals import Meal
from dietsense.diary.study.records import Record

#: A typed time lies at most so far from its meal.
WITHIN_SECONDS = 3600


def place_records(records: Sequence[Record], meals: Sequence[Meal]) -> tuple[dict[str, list[Record]], list[Record]]:
    """One participant's rows by their meal's id, and the rows that have no meal.

    Times and counted meals are paired one to one, so that they lie as close as can be.
    """
    if not records:
        return {}, []
    of_file = {photo.file: meal.id for meal in meals for photo, _ in meal.photos}
    times = list(dict.fromkeys(record.time for record in records if record.time and not record.file))
    of_time = _pairs(times, [meal for meal in meals if not meal.objection]) if times else {}
    placed: dict[str, list[Record]] = {}
    rest: list[Record] = []
    for record in records:
        meal = of_file.get(record.file) if record.file else record.time and of_time.get(record.time)
        (placed.setdefault(meal, []) if meal else rest).append(record)
    return placed, rest


def _pairs(times: Sequence[datetime], meals: Sequence[Meal]) -> dict[datetime, str]:
    from scipy.optimize import linear_sum_assignment

    origin = datetime(2000, 1, 1)
    # A time with an offset is compared in UTC, and any other on the participant's clock.
    typed = np.array(
        [(time.replace(tzinfo=None) - origin - (time.utcoffset() or origin - origin)).total_seconds() for time in times]
    )
    in_utc = np.array([time.tzinfo is not None for time in times])
    clocks = [
        [(own.replace(tzinfo=None) - origin).total_seconds() for own in (meal.start.local, meal.start.instant)]
        for meal in meals
    ]
    late = typed[:, None] - np.array(clocks).reshape(-1, 2)[:, in_utc.astype(int)].T
    distances = np.maximum(np.maximum(-late, late - [meal.end - meal.start for meal in meals]), 0)
    # The root keeps an exact time with its own meal, where passing it on would pair one more.
    rows, columns = linear_sum_assignment(np.sqrt(np.minimum(distances, WITHIN_SECONDS + 1)))
    return {
        times[row]: meals[at].id for row, at in zip(rows, columns, strict=True) if distances[row, at] <= WITHIN_SECONDS
    }
