"""Which photos show one plate: as served, once more, and with what was left."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from dietsense.diary.corrections import Decisions, Role
from dietsense.diary.study.spans import Span, in_order
from dietsense.foods.catalogue import UNKNOWN
from dietsense.nutrition.portions.photo import PhotoAnalysis

#: Leftovers belong to a plate for so long after its last photo, whatever the gap between meals.
AFTER_SECONDS = 3600

_BURST_SECONDS = 60  # nothing is eaten sooner
_HELPING_SECONDS = 300  # nobody takes a second helping sooner
_CANDIDATES = 6
#: So many of 784 patches match between photos of one place: with food in both, and with none in the later one.
_MATCHES, _MATCHES_EMPTY = 50, 20
#: This share of a photo's food must have been on the plate before.
_CARRIED = 0.6
#: Outlines vary. So from `_ALL` of a food nothing went, or from `_LESS` at an unknown distance. Over `_MORE` was added.
_LESS, _MORE, _ALL = 0.8, 1.25, 0.9


@dataclass(frozen=True)
class TimedPhoto(Span):
    """A photo."""

    analysis: PhotoAnalysis


@dataclass(frozen=True)
class Comparison:
    """A later photo against an earlier one. `matches` counts the patches that are each other's nearest.

    If those line up, `scale` turns a later area into an earlier one, and `visible` has the share of each earlier
    food's place that is still in the frame. `lookalikes` gives the earlier food that a later one resembles.
    `untouched` says that the food lies as it lay.
    """

    matches: int = _MATCHES
    scale: float | None = None
    visible: dict[str, float] = field(default_factory=dict)
    lookalikes: dict[str, str] = field(default_factory=dict)
    untouched: bool = False


#: From an earlier and a later photo. None leaves the judgement to the foods' names and areas.
Compare = Callable[[TimedPhoto, TimedPhoto], Comparison | None]


@dataclass
class Plate:
    """`photos` are in order, each with its role. One in which no food is known makes a plate that `is_empty`.

    `left` has each food's share that the last after photo shows, by the model's name, and `left_in_all` that of all.
    `is_second` marks a plate like an earlier one, which was taken for a second helping.
    """

    served: TimedPhoto
    photos: list[tuple[TimedPhoto, Role]]
    is_empty: bool = False
    is_second: bool = False
    left: dict[str, float] = field(default_factory=dict)
    left_in_all: float | None = None

    @property
    def last(self) -> TimedPhoto:
        return self.photos[-1][0]

    @property
    def span(self) -> Span:
        return Span(self.served.file, self.served.key, self.photos[0][0].start, self.last.end)


@dataclass(frozen=True)
class _Change:
    """What became of a plate's food. `carried` is the share of the later photo's food that was there before."""

    comparison: Comparison
    left: dict[str, float]
    left_in_all: float
    carried: float

    @classmethod
    def of(cls, served: PhotoAnalysis, later: PhotoAnalysis, comparison: Comparison) -> "_Change":
        before = {food.name: food.area for food in served.foods}
        after: defaultdict[str, float] = defaultdict(float)
        named = [food for food in later.foods if food.name != UNKNOWN] or later.foods
        origins = {
            food.name: food.name if food.name in before else comparison.lookalikes.get(food.name)
            for food in later.foods
        }
        for food in later.foods:
            if origin := origins[food.name]:
                after[origin] += _size(food.name, food.area * (comparison.scale or 1), later, served)
        shown = {
            name: _size(name, area, served, later) * comparison.visible.get(name, 1) for name, area in before.items()
        }
        left = {
            name: after[name] / size for name, size in shown.items() if size and comparison.visible.get(name, 1) > 0.3
        }
        carried = sum(food.area for food in named if origins[food.name]) / (sum(food.area for food in named) or 1)
        return cls(comparison, left, sum(after.values()) / (sum(shown.values()) or 1), carried)


def _size(name: str, area: float, own: PhotoAnalysis, other: PhotoAnalysis) -> float:
    """A food's estimated grams if both photos have them, as those allow for its height. Otherwise its area."""
    if own.estimate and other.estimate and "grams" in own.estimate.totals:
        return own.estimate.totals["grams"].value * own.estimate.parts[name]["grams"]
    return area


def find_plates(photos: Sequence[TimedPhoto], compare: Compare, gap_seconds: float, decided: Decisions) -> list[Plate]:
    """Every photo is in one plate. The roles that a reviewer gave come first."""
    plates: list[Plate] = []
    with_food: list[Plate] = []
    waiting: dict[str, list[tuple[TimedPhoto, Role]]] = {}
    to_come = Counter(photo.key for photo in photos)
    for photo in in_order(photos):
        mark = decided.marks.get(photo.file)
        to_come[photo.key] -= 1
        if mark and mark.role == "repeat" and mark.of and _is_ahead(mark.of, to_come, with_food):
            waiting.setdefault(mark.of, []).append((photo, "repeat"))
            continue
        role: Role | None = (mark and mark.role) or ("before" if photo.file in decided.plates else None)
        is_second = False
        if mark and role in ("repeat", "after") and with_food:
            _attach(
                photo, role, next((own for own in with_food[::-1] if own.served.key == mark.of), with_food[-1]), compare
            )
            continue
        for plate in () if role == "before" else with_food[: -_CANDIDATES - 1 : -1]:
            if (verdict := _judge(plate, photo, compare, gap_seconds, decided.plates)) == "second":
                is_second = True
            elif verdict:
                _attach(photo, verdict, plate, compare)  # type: ignore[arg-type]
                break
        else:
            is_empty = not photo.analysis.foods and photo.file not in decided.plates
            plates.append(Plate(photo, [*waiting.pop(photo.key, []), (photo, "before")], is_empty, is_second))
            with_food += plates[-1:] * (not is_empty)
    # A view whose fuller one has since been given another role stands for itself.
    alone = (photo for own in waiting.values() for photo, _ in own)
    return plates + [Plate(photo, [(photo, "before")], not photo.analysis.foods) for photo in alone]


def _is_ahead(key: str, to_come: Mapping[str, int], plates: Sequence[Plate]) -> bool:
    """Whether the photo that shows a plate as served comes after this view of it."""
    return to_come.get(key, 0) > 0 and all(own.served.key != key for own in plates[-_CANDIDATES:])


def _change(plate: Plate, photo: TimedPhoto, compare: Compare) -> _Change:
    return _Change.of(plate.served.analysis, photo.analysis, compare(plate.served, photo) or Comparison())


def _judge(
    plate: Plate, photo: TimedPhoto, compare: Compare, gap_seconds: float, coded: Mapping[str, object]
) -> str | None:
    """The photo's role on this plate; `second` for another helping of it; or None if it is of something else."""
    pause, since_served = photo.start - plate.last.end, photo.start - plate.served.start
    if pause > AFTER_SECONDS:
        return None
    change = _change(plate, photo, compare)
    if change.comparison.matches < (_MATCHES if photo.analysis.foods else _MATCHES_EMPTY):
        return None
    soon = since_served < _BURST_SECONDS
    if not photo.analysis.foods:
        return "repeat" if soon else "after"
    same = change.carried >= _CARRIED
    less = change.left_in_all < (_ALL if change.comparison.scale else _LESS)
    if plate.left_in_all is not None:
        if same and change.left_in_all <= _MORE * plate.left_in_all and less:
            return "after"
        return "second" if same and pause <= gap_seconds else None
    if same and less and not soon:
        return "after"
    if pause > max(gap_seconds, _BURST_SECONDS):
        return None
    if change.comparison.untouched or (same and since_served < _HELPING_SECONDS):
        area, before = (sum(food.area for food in own.analysis.foods) for own in (photo, plate.served))
        fuller = change.comparison.scale and area * change.comparison.scale > _MORE * before
        return "before" if fuller and plate.served.file not in coded else "repeat" if same else None
    return "second" if same else None


def _attach(photo: TimedPhoto, role: Role, plate: Plate, compare: Compare) -> None:
    """A fuller view of the same plate takes the place of the first."""
    if role == "before":
        plate.served, plate.photos = photo, [(own, "repeat") for own, _ in plate.photos]
    elif role == "after":
        change = _change(plate, photo, compare)
        plate.left = {name: 1.0 if share >= _ALL else share for name, share in change.left.items()}
        plate.left_in_all = min(change.left_in_all, 1)
    plate.photos.append((photo, role))
