"""Which photos show one plate: as served, once more, and with what was left.

Food is taken away only on clear evidence. Otherwise it counts, and its plate has a doubt.
"""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from dietsense.diary.corrections import CodedFood, Decisions, Role
from dietsense.diary.meals.plate_changes import UNEATEN, Compare, Comparison, PlateChange, TimedPhoto, plate_change
from dietsense.diary.study.spans import Span, in_order
from dietsense.nutrition.portions.photo import photo_foods

__all__ = [
    "LATE_SECONDS",
    "Compare",
    "Comparison",
    "Plate",
    "TimedPhoto",
    "find_plates",
    "first_copies",
    "wants_earlier",
]

#: Leftovers belong to a plate for so long after its last photo, whatever the gap between meals.
_AFTER_SECONDS = 3600
#: For so long, a photo that looks like a plate's leftovers counts as food, and a person is asked.
#: No rule looks further back.
LATE_SECONDS = 6 * 3600
_BURST_SECONDS = 60  # nothing is eaten sooner
_HELPING_SECONDS = 300  # nobody takes a second helping sooner
#: A photo is compared with so many of the latest plates.
_RECENT_PLATES = 6
#: Over this multiple of a plate's food, some was added.
_ADDED = 1.25
#: A table of many dishes has so many foods, in so many separate places.
_MANY_FOODS = 3
_MANY_DISHES = 5

_SECOND_HELPING = "A photo like an earlier one was taken for a second helping."
_MAYBE_LEFTOVERS = "{later} may show the leftovers of {earlier}, or another view of it. Both count as eaten."
_MAYBE_REPEAT = "{later} may be another view of {earlier}. Both count as eaten."
_UNCLEAR_REPEAT = "{later} was taken for another view of {earlier}, so only one counts. Check that they show one plate."
_UNCLEAR_AFTER = "{later} was taken for the empty plate of {earlier}. Check that it shows no other food."
_COPY = "{later} is a copy of {earlier}, whose food is already counted."
_PACKAGE = "{file} shows a package. Check the product, and how much of it was had."
_COLLAGE = "{file} looks like a screenshot or a collage. Check that its food was eaten."
_TABLE = "{file} shows many separate dishes. Check that one person ate them all."


@dataclass
class Plate:
    """The `photos` of one plate, in order and each with its role. `served` is the one whose foods count.

    A photo with no food to count makes a plate that `is_empty`. So does a copy, and its `copy_reason` says so.
    `left` has each food's share that the last after photo shows, by the model's name, and `left_in_all` that of all.
    `doubts` are the reasons why a person should check its photos.
    `recall` works out the foods, if any, that it gets from reviewed or weighed plates that look the same.
    """

    served: TimedPhoto
    photos: list[tuple[TimedPhoto, Role]]
    is_empty: bool = False
    copy_reason: str | None = None
    left: dict[str, float] = field(default_factory=dict)
    left_in_all: float | None = None
    doubts: list[str] = field(default_factory=list)
    recall: Callable[[], list[CodedFood]] | None = None

    @property
    def last(self) -> TimedPhoto:
        """The latest photo."""
        return self.photos[-1][0]

    @property
    def span(self) -> Span:
        """The time from the first photo to the last, under the served photo's name."""
        return Span(file=self.served.file, key=self.served.key, start=self.photos[0][0].start, end=self.last.end)


@dataclass(frozen=True)
class _Verdict:
    """A photo's `role` on an earlier plate, or None if it is a plate of its own. `doubt` is what to ask about that."""

    role: Role | None = None
    doubt: str | None = None


def find_plates(
    photos: Sequence[TimedPhoto],
    compare: Compare,
    gap_seconds: float,
    decisions: Decisions,
    originals: Mapping[str, TimedPhoto] | None = None,
) -> list[Plate]:
    """Return the plates that one participant's `photos` show. Every photo is in one plate.

    `compare` says how two photos line up. A second helping follows within `gap_seconds`. The roles that reviewers
    gave, which are in `decisions`, come first. If these are only some of their photos, `originals` has the
    `first_copies` of them all.
    """
    plates: list[Plate] = []
    with_food: list[Plate] = []
    # Repeats that were taken before the photo of their plate as served, by that photo's hash.
    early_repeats: dict[str, list[tuple[TimedPhoto, Role]]] = {}
    photos_to_come = Counter(photo.key for photo in photos)
    originals = originals or first_copies(photos)
    for photo in in_order(photos):
        original = originals[photo.picture]
        mark = decisions.marks.get(photo.file)
        photos_to_come[photo.key] -= 1
        if mark and mark.role == "repeat" and mark.of and _is_ahead(mark.of, photos_to_come, with_food):
            early_repeats.setdefault(mark.of, []).append((photo, "repeat"))
            continue
        if mark and mark.role and mark.role != "before" and with_food:
            marked_plate = next((plate for plate in reversed(with_food) if plate.served.key == mark.of), with_food[-1])
            _attach(photo, mark.role, marked_plate, compare)
            continue
        is_coded = photo.file in decisions.plates
        is_marked_as_served = mark.role == "before" if mark and mark.role else is_coded
        if not is_marked_as_served and photo.start - original.start >= _HELPING_SECONDS:
            plates.append(_copy(photo, original))
            continue
        candidates = [] if is_marked_as_served else with_food[-_RECENT_PLATES:]
        earlier, verdict = _best_verdict(candidates, photo, compare, gap_seconds, decisions)
        doubts = []
        if earlier and verdict.doubt:
            doubts.append(verdict.doubt.format(earlier=earlier.served.file, later=photo.file))
        if earlier and verdict.role:
            _attach(photo, verdict.role, earlier, compare)
            earlier.doubts += doubts
            continue
        plate = Plate(
            served=photo,
            photos=[*early_repeats.pop(photo.key, []), (photo, "before")],
            is_empty=not is_coded and not photo_foods(photo.analysis),
            doubts=doubts,
        )
        plates.append(plate)
        if not plate.is_empty:
            with_food.append(plate)
    # A view whose fuller one has since been given another role stands for itself.
    for repeats in early_repeats.values():
        for photo, _ in repeats:
            plates.append(Plate(served=photo, photos=[(photo, "before")], is_empty=not photo_foods(photo.analysis)))
    for plate in plates:
        plate.doubts += _layout_doubts(plate.served)
    return plates


def first_copies(photos: Sequence[TimedPhoto]) -> dict[str, TimedPhoto]:
    """Return the earliest of the `photos` that show each picture, by that picture's hash."""
    return {photo.picture: photo for photo in reversed(in_order(photos))}


def wants_earlier(plates: Sequence[Plate], decisions: Decisions) -> bool:
    """Return whether `decisions` make a photo a repeat or leftovers before any of these `plates` with food is served.

    `find_plates` gives such a photo to the last plate with food, however early. So it needs the photos before these.
    """
    served = {plate.served.file for plate in plates if not plate.is_empty}
    for photo in in_order(photo for plate in plates for photo, _ in plate.photos):
        mark = decisions.marks.get(photo.file)
        if mark and mark.role in ("repeat", "after"):
            return True
        if photo.file in served:
            return False
    return False


def _copy(photo: TimedPhoto, original: TimedPhoto) -> Plate:
    """A copy is a plate apart, because as a repeat it would stretch its meal over the time between the two."""
    if not photo_foods(photo.analysis):
        return Plate(served=photo, photos=[(photo, "before")], is_empty=True)
    reason = _COPY.format(earlier=original.file, later=photo.file)
    return Plate(served=photo, photos=[(photo, "before")], is_empty=True, copy_reason=reason, doubts=[reason])


def _layout_doubts(photo: TimedPhoto) -> list[str]:
    """Why the photo may not show one person's plate."""
    if photo.analysis.is_package:
        return [_PACKAGE.format(file=photo.file)]
    if photo.analysis.is_collage:
        return [_COLLAGE.format(file=photo.file)]
    if photo.analysis.dishes >= _MANY_DISHES and len(photo.analysis.foods) >= _MANY_FOODS:
        return [_TABLE.format(file=photo.file)]
    return []


def _is_ahead(key: str, photos_to_come: Mapping[str, int], plates: Sequence[Plate]) -> bool:
    """Whether the photo that shows a plate as served, whose hash is `key`, comes after this view of it."""
    return photos_to_come.get(key, 0) > 0 and all(plate.served.key != key for plate in plates[-_RECENT_PLATES:])


def _best_verdict(
    plates: Sequence[Plate], photo: TimedPhoto, compare: Compare, gap_seconds: float, decisions: Decisions
) -> tuple[Plate | None, _Verdict]:
    """The latest of the `plates` on which the photo has a clear role, else an unclear one, else only a doubt."""
    in_doubt = []
    for plate in reversed(plates):
        verdict = _verdict(plate, photo, compare, gap_seconds, is_coded=plate.served.file in decisions.plates)
        if verdict.doubt:
            in_doubt.append((plate, verdict))
        elif verdict.role:
            return plate, verdict
    return min(in_doubt, key=lambda pair: pair[1].role is None, default=(None, _Verdict()))


def _verdict(plate: Plate, photo: TimedPhoto, compare: Compare, gap_seconds: float, is_coded: bool) -> _Verdict:
    """What the photo is to this plate. If a reviewer has listed its foods, it `is_coded` and keeps its served photo."""
    pause = photo.start - plate.last.end
    if pause > LATE_SECONDS:
        return _Verdict()
    change = plate_change(plate.served, photo, compare)
    comparison = change.comparison
    has_food = bool(photo.analysis.foods)
    if not comparison.is_one_place(has_food):
        return _Verdict()
    if pause > _AFTER_SECONDS:
        was_compared = compare(plate.served, photo) is not None  # like foods alone say nothing after hours
        if was_compared and comparison.lines_up and (change.has_less_food or not has_food):
            return _Verdict(doubt=_MAYBE_LEFTOVERS)
        return _Verdict()
    is_burst = photo.start - plate.served.start < _BURST_SECONDS
    if not has_food:
        return _without_food(comparison, is_burst)
    has_after_photo = plate.left_in_all is not None
    is_refilled = plate.left_in_all is not None and change.left_in_all > _ADDED * plate.left_in_all
    if change.has_less_food and not is_refilled and (has_after_photo or not is_burst):
        return _Verdict("after") if change.is_clearly_eaten else _Verdict(doubt=_MAYBE_LEFTOVERS)
    if pause > max(gap_seconds, _BURST_SECONDS):
        return _Verdict()
    is_soon = photo.start - plate.served.start < _HELPING_SECONDS
    if not has_after_photo and (comparison.untouched or (change.has_same_food and is_soon)):
        return _another_view(
            change, is_burst, is_fuller=not is_coded and _is_fuller(photo, plate.served, comparison.scale)
        )
    return _Verdict(doubt=_SECOND_HELPING) if change.has_same_food else _Verdict()


def _without_food(comparison: Comparison, is_burst: bool) -> _Verdict:
    """A photo without food that joins no plate is listed for review by itself."""
    if is_burst:
        return _Verdict("repeat")
    if comparison.is_clear:
        return _Verdict("after")
    if comparison.is_likely:
        return _Verdict("after", _UNCLEAR_AFTER)
    return _Verdict()


def _another_view(change: PlateChange, is_burst: bool, is_fuller: bool) -> _Verdict:
    """For a photo that seems to show the plate as served once more."""
    if not is_fuller and not change.has_same_food:
        return _Verdict()
    role: Role = "before" if is_fuller else "repeat"
    if change.comparison.is_clear:
        return _Verdict(role)
    if is_burst:
        return _Verdict(role, _UNCLEAR_REPEAT)
    return _Verdict(doubt=_MAYBE_REPEAT)


def _is_fuller(photo: TimedPhoto, served: TimedPhoto, scale: float | None) -> bool:
    """Whether `photo` shows clearly more food than `served`. Without a `scale`, that cannot be told."""
    if not scale:
        return False
    area = sum(food.area for food in photo.analysis.foods)
    served_area = sum(food.area for food in served.analysis.foods)
    return area * scale > _ADDED * served_area


def _attach(photo: TimedPhoto, role: Role, plate: Plate, compare: Compare) -> None:
    """Add the photo to the plate. A fuller view of the same plate takes the place of the first."""
    if role == "before":
        plate.served = photo
        plate.photos = [(earlier, "repeat") for earlier, _ in plate.photos]
    elif role == "after":
        change = plate_change(plate.served, photo, compare)
        plate.left = {name: 1.0 if share >= UNEATEN else share for name, share in change.left.items()}
        plate.left_in_all = min(change.left_in_all, 1)
    plate.photos.append((photo, role))
