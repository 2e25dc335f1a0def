"""Put a study's own weights in the place of estimates."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

import numpy as np

from dietsense.diary.corrections import CodedFood
from dietsense.diary.meals.grouping import Meal
from dietsense.diary.meals.plates import Plate
from dietsense.diary.meals.servings import Serving
from dietsense.diary.study.records import Record
from dietsense.foods.catalogue import UNKNOWN
from dietsense.foods.keys import food_key
from dietsense.nutrition.composition.database import FoodDatabase
from dietsense.nutrition.composition.words import content_stems
from dietsense.nutrition.portions.intervals import Amount, known_sum
from dietsense.nutrition.portions.photo import TARGETS
from dietsense.nutrition.portions.portion import NO_PORTION, PortionSource, portion_of, shared_out
from dietsense.nutrition.portions.weighed import Weight, by_food, whole_dish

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
    of_time = _pairs(times, [meal for meal in meals if not meal.exclusion_reason]) if times else {}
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


_WEIGHED = PortionSource.WEIGHED.value


def weigh_in(meal: Meal, servings: list[Serving], records: Sequence[Record], database: FoodDatabase) -> list[Serving]:
    """A photo's rows weigh what it shows: the plate as served, or its leftovers. A time's rows weigh what was eaten."""
    found = [own for own in servings if not own.plate]
    for plate in reversed(meal.plates):
        on_plate = [own for own in servings if own.plate is plate]
        served, left = plate_weights(plate, records)
        if served:
            on_plate = _weighed(on_plate, served, plate, database)
        found = (_with_leftovers(on_plate, left, database) if left else on_plate) + found
    if eaten := [record.weight for record in records if not record.file]:
        found = _weighed(
            [replace(own, served=own.eaten, left=None, left_source=None) for own in found], eaten, None, database
        )
    return found


def plate_weights(plate: Plate, records: Sequence[Record]) -> tuple[list[Weight], list[Weight]]:
    """The rows for the plate as served, and for its leftovers. Of several photos with rows, the last counts."""
    found: dict[bool, list[Weight]] = {False: [], True: []}
    for photo, role in plate.photos:
        found[role == "after"] = [own.weight for own in records if own.file == photo.file] or found[role == "after"]
    return found[False], found[True]


def match_foods(
    names: Sequence[str], servings: Sequence[Serving], database: FoodDatabase, loosely: bool = False
) -> list[int | None]:
    """Each name's serving, none twice: one of its name, or else of its row in the composition table.

    `loosely` also takes one whose name has its words, or that the model could have called so.
    """

    def near(name: str, own: Serving) -> bool:
        typed, found = content_stems(name.partition(",")[0]), content_stems(own.food.name)
        others = () if own.food.reviewed or not own.seen else own.seen.alternatives[:2]
        # Boiled rice is rice, but apple juice is no apple.
        by_words = (
            typed and found and (set(typed) <= set(found) or (set(found) <= set(typed) and found[-1] == typed[-1]))
        )
        return bool(by_words) or any(food_key(name) == food_key(other) for other, _ in others)

    tests = [
        lambda name, own: own.profile.key == food_key(name),
        lambda name, own: own.profile.code and own.profile.code == database.profile(name).code,
        *[near] * loosely,
    ]
    found: list[int | None] = [None] * len(names)
    for test in tests:
        for place, name in enumerate(names):
            if found[place] is None:
                found[place] = next(
                    (at for at, own in enumerate(servings) if at not in found and test(name, own)), None
                )
    return found


def _weighed(
    servings: list[Serving], weights: Sequence[Weight], plate: Plate | None, database: FoodDatabase
) -> list[Serving]:
    foods, found = [own for own in by_food(weights) if own.amounts.keys() & {"grams", "kcal"}], list(servings)
    fixed, keys = set(), set()
    for weight, at in zip(foods, match_foods([str(own.food) for own in foods], servings, database, True), strict=True):
        if at is None:
            at, name = len(found), str(weight.food)
            found.append(Serving(CodedFood(name), database.profile(name), NO_PORTION, plate))
        keys.add(found[at].profile.key)
        found[at] = _one_food(found[at], weight, database)
        fixed.add(at)
    # A food's weight stands for all its helpings.
    kept = [(own, at in fixed) for at, own in enumerate(found) if at in fixed or own.profile.key not in keys]
    whole = whole_dish(weights, plate.served.file if plate else "one meal")
    if not whole.keys() & {"grams", "kcal"}:
        return [own for own, _ in kept]
    return _filled(kept, whole, Serving(CodedFood(UNKNOWN), database.profile(UNKNOWN), NO_PORTION, plate))


def _one_food(own: Serving, weight: Weight, database: FoodDatabase) -> Serving:
    """The table knows better than the model what the food was, but not better than a reviewer."""
    name = str(weight.food)
    if own.profile.key != food_key(name) and not own.food.reviewed:
        profile = database.profile(name, None if database.profile(name).code else own.profile.code)
        own = replace(own, food=replace(own.food, name=name), profile=profile)
    exact = {target: Amount.exact(value) for target, value in weight.amounts.items()}
    return replace(own, served=portion_of(PortionSource.WEIGHED, exact, own.profile))


def _filled(servings: list[tuple[Serving, bool]], whole: dict[str, float], unknown: Serving) -> list[Serving]:
    """Give what remains of a `whole` dish to the servings that are not fixed, or else to `unknown` food.

    A reviewer's grams stay too, if they leave something for the others.
    """
    typed = [(own, is_fixed or own.served.source == PortionSource.REVIEWED) for own, is_fixed in servings]
    if not all(is_fixed for _, is_fixed in typed) and min(_less(whole, typed).values(), default=0) > 0:
        servings = typed
    remainder, rest = _less(whole, servings), [own for own, is_fixed in servings if not is_fixed]
    if not remainder.keys() & {"grams", "kcal"}:
        return [own for own, _ in servings]
    if len(rest) < len(servings) and not (remainder.get("grams") or remainder.get("kcal")):
        return [own for own, is_fixed in servings if is_fixed]
    if not rest:
        servings, rest = [*servings, (unknown, False)], [unknown]
    parts = iter(shared_out(remainder, [own.served for own in rest], [own.food.share for own in rest]))
    return [own if is_fixed else replace(own, served=next(parts)) for own, is_fixed in servings]


def _less(whole: dict[str, float], servings: Sequence[tuple[Serving, bool]]) -> dict[str, float]:
    """What remains of a total after the fixed servings. It is unknown where one of them is."""
    columns = {target: [own.served.values[target] for own, is_fixed in servings if is_fixed] for target in whole}
    return {target: max(whole[target] - (known_sum(own) or 0), 0) for target, own in columns.items() if None not in own}


def _with_leftovers(servings: list[Serving], weights: Sequence[Weight], database: FoodDatabase) -> list[Serving]:
    foods, result = by_food(weights), list(servings)
    places = match_foods([str(own.food) for own in foods], servings, database, True)
    for weight, at in zip(foods, places, strict=True):
        for name in ("kcal", "grams"):  # the later one wins
            if at is not None and name in weight.amounts and (served := servings[at].served.values[name]):
                result[at] = replace(result[at], left=min(weight.amounts[name] / served, 1), left_source=_WEIGHED)
    whole = whole_dish(weights, "the leftovers")
    if not (target := next((name for name in TARGETS[:2] if name in whole), None)):
        return result
    sizes = [own.served.values[target] or 0 for own in result]
    free = [at for at, own in enumerate(result) if own.left_source != _WEIGHED]
    wanted = whole[target] - sum(
        size * (own.left or 0) for at, (size, own) in enumerate(zip(sizes, result, strict=True)) if at not in free
    )
    room, shown = sum(sizes[at] for at in free), sum(sizes[at] * (result[at].left or 0) for at in free)
    wanted = min(max(wanted, 0), room)
    for at in free:  # the photo says which foods were left, and the weight how much
        left = result[at].left or 0
        left = (
            left * wanted / (shown or 1) if wanted <= shown else left + (1 - left) * (wanted - shown) / (room - shown)
        )
        result[at] = replace(result[at], left=left, left_source=_WEIGHED)
    return result
