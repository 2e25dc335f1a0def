"""Join one participant's plates and episodes into meals."""

from collections.abc import Sequence
from dataclasses import dataclass

from dietsense.diary.corrections import Claim, MealCoding, Role
from dietsense.diary.meals.episodes import AudioTimeline, TimedEpisode
from dietsense.diary.meals.plates import Plate, TimedPhoto
from dietsense.diary.study.moments import Moment
from dietsense.diary.study.spans import Span, groups, in_order

NO_FOOD = "No food was recognised in this photo."
NOT_A_MEAL = "A reviewer marked this as not a meal."


@dataclass(frozen=True)
class Meal:
    """`audio` is from `Sounds.status`. With an `exclusion_reason`, it is shown to reviewers but not counted.

    `coding` is a reviewer's. The meal `has_grown` if it has photos that the reviewer did not see.
    """

    id: str
    start: Moment
    end: Moment
    plates: list[Plate]
    episodes: list[TimedEpisode]
    audio: str
    exclusion_reason: str | None = None
    coding: MealCoding | None = None
    has_grown: bool = False

    @property
    def photos(self) -> list[tuple[TimedPhoto, Role]]:
        return [photo for plate in self.plates for photo in plate.photos]

    @property
    def evidence(self) -> str:
        return evidence(bool(self.plates), bool(self.episodes))

    @property
    def possibly_unreported(self) -> bool:
        return self.evidence == "heard"

    @property
    def reviewed(self) -> bool:
        return bool(self.coding and self.coding.accepted and not self.has_grown)

    @property
    def first_file(self) -> str | None:
        return next((own.file for own in (*(plate.served for plate in self.plates), *self.episodes)), None)


def evidence(seen: bool, heard: bool) -> str:
    return "both" if seen and heard else "seen" if seen else "heard" if heard else "added"


def meal_id(first: Span) -> str:
    """Stays the same while the meal starts with the same file."""
    return f"{first.key[:12]}-{first.start.instant:%Y%m%dT%H%M%S}"


def find_meals(plates: Sequence[Plate], sounds: AudioTimeline, claims: Sequence[Claim] = ()) -> list[Meal]:
    """The meals in order. What a reviewer has put together or apart stays so, and anything new joins the nearest."""
    of_file = {plate.served.file: plate for plate in plates}
    owners = _owners(plates, sounds.eating, claims)
    empty = [plate.span for plate in plates if plate.is_empty]
    parts = [*(plate.span for plate in plates if not plate.is_empty), *sounds.eating]
    claimed: list[list[Span]] = [[] for _ in claims]
    free: list[list[Span]] = []
    for group in (*groups(parts, sounds.gap_seconds), *([span] for span in empty)):
        hosts = [span for span in group if _id(span) in owners and claims[owners[_id(span)]].coding.is_meal]
        rest = []
        for span in group:
            if _id(span) in owners:
                claimed[owners[_id(span)]].append(span)
            elif hosts:
                nearest = min(hosts, key=lambda host, own=span: max(host.start - own.end, own.start - host.end))  # type: ignore[misc]
                claimed[owners[_id(nearest)]].append(span)
            else:
                rest.append(span)
        free += groups(rest, sounds.gap_seconds)
    meals = [_meal(group, of_file, sounds, None) for group in free]
    for claim, group in zip(claims, claimed, strict=True):
        was_heard = any(own.start < own.end for own in claim.members)
        if group or was_heard or (claim.coding.time and not claim.coding.members):
            meals.append(_meal(in_order(group), of_file, sounds, claim))
    return sorted(meals, key=lambda meal: (meal.start.instant, meal.id))


def _id(span: Span) -> tuple[str, float | None]:
    return span.file, span.episode.start if isinstance(span, TimedEpisode) else None


def _owners(
    plates: Sequence[Plate], episodes: Sequence[TimedEpisode], claims: Sequence[Claim]
) -> dict[tuple[str, float | None], int]:
    """The number of the latest claim on each plate and episode."""
    of_file: dict[str, list[tuple[int, Span]]] = {}
    for number, claim in enumerate(claims):
        for member in claim.members:
            of_file.setdefault(member.file, []).append((number, member))
    owners = {}
    for plate in plates if of_file else ():
        names = (plate.served.file, *(photo.file for photo, _ in plate.photos))
        if name := next((name for name in names if name in of_file), None):
            owners[_id(plate.span)] = of_file[name][-1][0]
    for episode in episodes:
        for number, member in of_file.get(episode.file, ()):
            if member.start < episode.end and episode.start < member.end:
                owners[_id(episode)] = number
    return owners


def _meal(group: list[Span], of_file: dict[str, Plate], sounds: AudioTimeline, claim: Claim | None) -> Meal:
    heard = [span for span in group if isinstance(span, TimedEpisode)]
    plates = [of_file[span.file] for span in group if not isinstance(span, TimedEpisode)]
    coding = claim.coding if claim else None
    # What a reviewer heard stays a meal, whatever a later model hears.
    spans = group or (in_order(claim.members) if claim else [])
    times = [moment for span in spans for moment in (span.start, span.end)]
    start, end = (min(times), max(times)) if times else (None, None)
    if coding and coding.time:
        start, end = coding.time, coding.time.after(end - start if start and end else 0)
    assert start and end
    audio = sounds.status(start, end, heard)
    if claim and coding:
        known = {member.file for member in claim.members}
        grown = any(photo.file not in known for plate in plates for photo, _ in plate.photos)
        return Meal(coding.id, start, end, plates, heard, audio, None if coding.is_meal else NOT_A_MEAL, coding, grown)
    exclusion_reason = (NO_FOOD if plates[0].is_empty else None) if plates else sounds.exclusion_reason(heard)
    return Meal(meal_id(group[0]), start, end, plates, heard, audio, exclusion_reason)
