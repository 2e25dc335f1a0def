"""Put a study's own weights in the place of estimates."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import datetime, timedelta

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
from dietsense.nutrition.portions.portion import NO_PORTION, PortionSource, portion_of, shared_out
from dietsense.nutrition.portions.weighed import Weight, by_food, whole_dish

#: A typed time lies at most so far from its meal.
WITHIN_SECONDS = 3600

_WEIGHED = PortionSource.WEIGHED.value


def place_records(records: Sequence[Record], meals: Sequence[Meal]) -> tuple[dict[str, list[Record]], list[Record]]:
    """Give each of one participant's `records`, the rows of a table of weights, to one of their `meals`.

    A row names a photo or a time. Times and counted meals are paired one to one, so that they lie as close as can be.
    Returns the rows by their meal's id, and the rows that have no meal.
    """
    if not records:
        return {}, []
    meal_of_file = {photo.file: meal.id for meal in meals for photo, _ in meal.photos}
    times = list(dict.fromkeys(record.time for record in records if record.time and not record.file))
    counted_meals = [meal for meal in meals if not meal.exclusion_reason]
    meal_of_time = _pair_times(times, counted_meals) if times else {}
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
    return placed, unplaced


def _pair_times(times: Sequence[datetime], meals: Sequence[Meal]) -> dict[datetime, str]:
    """The id of the meal that each typed time belongs to, if it has one."""
    from scipy.optimize import linear_sum_assignment

    # A time with an offset is compared in UTC, and any other on the participant's clock.
    typed = np.array([_clock_seconds(time, time.utcoffset()) for time in times])
    has_offset = np.array([time.tzinfo is not None for time in times])
    utc_starts = np.array([_clock_seconds(meal.start.instant) for meal in meals])
    local_starts = np.array([_clock_seconds(meal.start.local) for meal in meals])
    since_start = typed[:, None] - np.where(has_offset[:, None], utc_starts, local_starts)  # (times, meals)
    since_end = since_start - [meal.end - meal.start for meal in meals]
    distances = np.maximum(np.maximum(-since_start, since_end), 0)
    # The root keeps an exact time with its meal, where passing it on would pair one more.
    time_indices, meal_indices = linear_sum_assignment(np.sqrt(np.minimum(distances, WITHIN_SECONDS + 1)))
    return {
        times[time_index]: meals[meal_index].id
        for time_index, meal_index in zip(time_indices, meal_indices, strict=True)
        if distances[time_index, meal_index] <= WITHIN_SECONDS
    }


def _clock_seconds(time: datetime, offset: timedelta | None = None) -> float:
    """What the clock shows at `time`, less any `offset`, in seconds since the year 2000."""
    return (time.replace(tzinfo=None) - datetime(2000, 1, 1) - (offset or timedelta())).total_seconds()


def weigh_in(meal: Meal, servings: list[Serving], records: Sequence[Record], database: FoodDatabase) -> list[Serving]:
    """Return the `servings` of `meal` with the amounts in its `records`. `database` gives the foods' nutrients.

    A photo's rows weigh what it shows: the plate as served, or its leftovers. A time's rows weigh what was eaten.
    """
    weighed: list[Serving] = []
    for plate in meal.plates:
        on_plate = [serving for serving in servings if serving.plate is plate]
        served_weights, left_weights = plate_weights(plate, records)
        if served_weights:
            on_plate = _with_weights(on_plate, served_weights, plate, database)
        if left_weights:
            on_plate = _with_leftovers(on_plate, left_weights, database)
        weighed += on_plate
    weighed += [serving for serving in servings if not serving.plate]
    eaten_weights = [record.weight for record in records if not record.file]
    if not eaten_weights:
        return weighed
    as_eaten = [replace(serving, served=serving.eaten, left=None, left_source=None) for serving in weighed]
    return _with_weights(as_eaten, eaten_weights, None, database)


def plate_weights(plate: Plate, records: Sequence[Record]) -> tuple[list[Weight], list[Weight]]:
    """Return the weights among `records` for `plate` as served, and those for its leftovers.

    Of several photos with rows, the last counts.
    """
    served: list[Weight] = []
    left: list[Weight] = []
    for photo, role in plate.photos:
        weights = [record.weight for record in records if record.file == photo.file]
        if role == "after":
            left = weights or left
        else:
            served = weights or served
    return served, left


def match_foods(
    names: Sequence[str], servings: Sequence[Serving], database: FoodDatabase, loosely: bool = False
) -> list[int | None]:
    """Return the index in `servings` for each of the typed `names`, or None where none fits. No serving is taken twice.

    A name takes a serving of that name, or else one with the same row in the composition table of `database`.
    Matched `loosely`, it may also take one whose name has its words, or that the model could have called so.
    """

    def has_name(name: str, serving: Serving) -> bool:
        return serving.profile.key == food_key(name)

    def has_row(name: str, serving: Serving) -> bool:
        return bool(serving.profile.code) and serving.profile.code == database.profile(name).code

    tests: list[Callable[[str, Serving], bool]] = [has_name, has_row]
    if loosely:
        tests.append(_is_similar)
    matches: list[int | None] = [None] * len(names)
    for fits in tests:
        for position, name in enumerate(names):
            if matches[position] is None:
                untaken = (index for index in range(len(servings)) if index not in matches)
                matches[position] = next((index for index in untaken if fits(name, servings[index])), None)
    return matches


def _is_similar(name: str, serving: Serving) -> bool:
    """Whether the typed `name` has the words of the serving's, or is one of the model's next two names for it."""
    typed_words = content_stems(name.partition(",")[0])
    serving_words = content_stems(serving.food.name)
    if typed_words and serving_words:
        if set(typed_words) <= set(serving_words):
            return True
        # Boiled rice is rice, but apple juice is no apple.
        if set(serving_words) <= set(typed_words) and serving_words[-1] == typed_words[-1]:
            return True
    if serving.food.reviewed or not serving.outlined:
        return False
    return any(food_key(name) == food_key(alternative) for alternative, _ in serving.outlined.alternatives[:2])


def _with_weights(
    servings: list[Serving], weights: Sequence[Weight], plate: Plate | None, database: FoodDatabase
) -> list[Serving]:
    """Apply the rows that weigh single foods, and then the row that weighs the whole dish."""
    food_weights = [weight for weight in by_food(weights) if weight.amounts.keys() & {"grams", "kcal"}]
    matches = match_foods([str(weight.food) for weight in food_weights], servings, database, loosely=True)
    updated = list(servings)
    weighed_indices = set()
    weighed_keys = set()
    for weight, index in zip(food_weights, matches, strict=True):
        if index is None:
            index = len(updated)
            updated.append(_new_serving(str(weight.food), plate, database))
        weighed_keys.add(updated[index].profile.key)
        updated[index] = _with_food_weight(updated[index], weight, database)
        weighed_indices.add(index)
    # A food's weight stands for all its helpings. Weighed foods that no model found are what an unnamed dish held.
    has_new_foods = None in matches
    kept = []
    for index, serving in enumerate(updated):
        is_replaced = serving.profile.key in weighed_keys or (has_new_foods and serving.is_unnamed_dish)
        if index in weighed_indices or not is_replaced:
            kept.append((serving, index in weighed_indices))
    whole = whole_dish(weights, plate.served.file if plate else "one meal")
    if not whole.keys() & {"grams", "kcal"}:
        return [serving for serving, _ in kept]
    return _share_remainder(kept, whole, _new_serving(UNKNOWN, plate, database))


def _new_serving(name: str, plate: Plate | None, database: FoodDatabase) -> Serving:
    """A food that only the table of weights knows of, so far without an amount."""
    return Serving(food=CodedFood(name), profile=database.profile(name), served=NO_PORTION, plate=plate)


def _with_food_weight(serving: Serving, weight: Weight, database: FoodDatabase) -> Serving:
    """The table knows better than the model what the food was, but not better than a reviewer."""
    name = str(weight.food)
    if serving.profile.key != food_key(name) and not serving.food.reviewed:
        fallback_code = None if database.profile(name).code else serving.profile.code
        serving = replace(serving, food=replace(serving.food, name=name), profile=database.profile(name, fallback_code))
    exact = {target: Amount.exact(value) for target, value in weight.amounts.items()}
    return replace(serving, served=portion_of(PortionSource.WEIGHED, exact, serving.profile))


def _share_remainder(servings: list[tuple[Serving, bool]], whole: dict[str, float], unknown: Serving) -> list[Serving]:
    """Give what remains of a `whole` dish to the servings that are not fixed, or else to `unknown` food.

    Each of the `servings` comes with whether its amount is fixed. A reviewer's grams stay too, if they leave something
    for the others.
    """
    with_reviewed_fixed = [
        (serving, is_fixed or serving.served.source == PortionSource.REVIEWED) for serving, is_fixed in servings
    ]
    has_others = not all(is_fixed for _, is_fixed in with_reviewed_fixed)
    if has_others and min(_remainder(whole, with_reviewed_fixed).values(), default=0) > 0:
        servings = with_reviewed_fixed
    remainder = _remainder(whole, servings)
    if not remainder.keys() & {"grams", "kcal"}:
        return [serving for serving, _ in servings]
    fixed = [serving for serving, is_fixed in servings if is_fixed]
    if fixed and not (remainder.get("grams") or remainder.get("kcal")):
        return fixed
    if len(fixed) == len(servings):
        servings = [*servings, (unknown, False)]
    free = [serving for serving, is_fixed in servings if not is_fixed]
    portions = shared_out(remainder, [serving.served for serving in free], [serving.food.share for serving in free])
    return [serving if is_fixed else replace(serving, served=portions.pop(0)) for serving, is_fixed in servings]


def _remainder(whole: dict[str, float], servings: Sequence[tuple[Serving, bool]]) -> dict[str, float]:
    """What remains of each total after the fixed servings. It is unknown where one of them is."""
    remainder = {}
    for target, amount in whole.items():
        fixed_amounts = [serving.served.values[target] for serving, is_fixed in servings if is_fixed]
        if None not in fixed_amounts:
            remainder[target] = max(amount - (known_sum(fixed_amounts) or 0), 0)
    return remainder


def _with_leftovers(servings: list[Serving], weights: Sequence[Weight], database: FoodDatabase) -> list[Serving]:
    """Apply the rows that weigh the leftovers of single foods, and then the row that weighs them all."""
    food_weights = by_food(weights)
    matches = match_foods([str(weight.food) for weight in food_weights], servings, database, loosely=True)
    updated = list(servings)
    for weight, index in zip(food_weights, matches, strict=True):
        if index is None:
            continue
        for target in ("grams", "kcal"):
            served = servings[index].served.values[target]
            if target in weight.amounts and served:
                left = min(weight.amounts[target] / served, 1)
                updated[index] = replace(servings[index], left=left, left_source=_WEIGHED)
                break
    whole = whole_dish(weights, "the leftovers")
    for target in ("grams", "kcal"):
        if target in whole:
            return _share_leftovers(updated, target, whole[target])
    return updated


def _share_leftovers(servings: list[Serving], target: str, total_left: float) -> list[Serving]:
    """Divide `total_left`, in the unit of `target`, among the servings whose leftovers were not weighed singly.

    The photo says which foods were left, and the weight how much.
    """

    def served(serving: Serving) -> float:
        return serving.served.values[target] or 0

    weighed = [serving for serving in servings if serving.left_source == _WEIGHED]
    free = [serving for serving in servings if serving.left_source != _WEIGHED]
    left_by_scale = total_left - sum(served(serving) * (serving.left or 0) for serving in weighed)
    left_by_photo = sum(served(serving) * (serving.left or 0) for serving in free)
    free_served = sum(served(serving) for serving in free)
    left_by_scale = min(max(left_by_scale, 0), free_served)

    def corrected(serving: Serving) -> Serving:
        share = serving.left or 0
        if left_by_scale <= left_by_photo:
            share = share * left_by_scale / (left_by_photo or 1)
        else:  # the excess comes out of what the photo shows as eaten
            share += (1 - share) * (left_by_scale - left_by_photo) / (free_served - left_by_photo)
        return replace(serving, left=share, left_source=_WEIGHED)

    return [serving if serving.left_source == _WEIGHED else corrected(serving) for serving in servings]
