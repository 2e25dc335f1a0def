"""Join one participant's plates, episodes and words into meals."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import timedelta
from functools import cached_property

from dietsense.diary.corrections import Claim, CodedFood, MealCoding, Role
from dietsense.diary.meals.episodes import AudioTimeline, TimedEpisode
from dietsense.diary.meals.plates import Plate, TimedPhoto
from dietsense.diary.meals.timed_words import SaidFood, TimedWords
from dietsense.diary.study.moments import Moment
from dietsense.diary.study.spans import Span, groups, in_order
from dietsense.storage.files import settings_hash

NO_FOOD = "No food was recognised in this photo."
NOT_A_MEAL = "A reviewer marked this as not a meal."
_BESIDE_ADDED = "A reviewer added a meal at {time:%H:%M}. If that is this meal, merge them, or it counts twice."
#: A time that a reviewer typed from a participant's memory may be off by so much.
_TYPED_ERROR_SECONDS = 3600

#: Tells a meal's parts apart: the file, and for an episode its start in seconds.
_SpanId = tuple[str, float | None]


@dataclass(frozen=True)
class JoinedFoods:
    """A meal's foods with those of its words. `lists` go by the plate's photo, and by None outside the photos."""

    lists: dict[str | None, list[CodedFood]]
    doubts: list[str]


@dataclass(frozen=True)
class Meal:
    """The plates, episodes of eating and words that belong together. `audio` is from `AudioTimeline.status`.

    With an `exclusion_reason`, the meal is shown to reviewers but not counted.
    `coding` is a reviewer's. The meal `has_grown` if it has photos that the reviewer did not see. `changes` says in
    sentences what else has changed since, and `weights` is a hash of its rows in the table of weights.
    A meal with `words` has its foods in `joined`. `doubts` are reasons to check it against other meals.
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
    changes: tuple[str, ...] = ()
    weights: str = ""
    words: list[TimedWords] = field(default_factory=list)
    joined: JoinedFoods | None = None
    doubts: tuple[str, ...] = ()

    @cached_property
    def said(self) -> dict[str, SaidFood]:
        """The foods in its words, by their ids."""
        return {said.id: said for words in self.words for said in words.foods}

    @property
    def words_hash(self) -> str | None:
        """A hash of the foods in its words, if it has any."""
        return settings_hash(sorted(self.said)) if self.words else None

    @property
    def free_words(self) -> list[TimedWords]:
        """Its words that are no caption of one of its photos."""
        photos = {photo.file for photo, _ in self.photos}
        return [words for words in self.words if words.photo not in photos]

    @property
    def sources(self) -> list[str]:
        """Those of `photo`, `sound` and `words` that tell of it."""
        return sources(is_seen=bool(self.plates), is_heard=bool(self.episodes), is_said=bool(self.words))

    @property
    def photos(self) -> list[tuple[TimedPhoto, Role]]:
        """The photos of all its plates, each with its role."""
        return [photo for plate in self.plates for photo in plate.photos]

    @property
    def evidence(self) -> str:
        """What the meal rests on: `seen`, `heard`, `both` or `added`."""
        return evidence(is_seen=bool(self.plates), is_heard=bool(self.episodes))

    @property
    def possibly_unreported(self) -> bool:
        """Whether it was heard, but neither photographed nor described."""
        return self.evidence == "heard" and not self.words

    @property
    def reviewed(self) -> bool:
        """Whether a reviewer has accepted it as it is now."""
        return bool(self.coding and self.coding.accepted and not self.has_grown and not self.changes)

    @property
    def first_file(self) -> str | None:
        """The photo of its first plate, or else its first recording. An added meal has none."""
        if self.plates:
            return self.plates[0].served.file
        return self.episodes[0].file if self.episodes else None


def evidence(is_seen: bool, is_heard: bool) -> str:
    """Return the `evidence` column of a meal or a food that `is_seen` in a photo or `is_heard` in a recording."""
    if is_seen:
        return "both" if is_heard else "seen"
    return "heard" if is_heard else "added"


def sources(is_seen: bool, is_heard: bool, is_said: bool) -> list[str]:
    """Return the sources of a meal or a food that `is_seen` in a photo, `is_heard` in a recording, or `is_said`."""
    return [name for name, is_source in (("photo", is_seen), ("sound", is_heard), ("words", is_said)) if is_source]


def meal_id(first: Span) -> str:
    """Return the id of a meal that starts with `first`. It stays the same while the meal starts with that file."""
    return f"{first.key[:12]}-{first.start.instant:%Y%m%dT%H%M%S}"


def meal_without_files(
    participant: str, start: Moment, end: Moment, sounds: AudioTimeline, claims: Sequence[Claim]
) -> Meal:
    """Return a meal of `participant`, from `start` to `end`, that only a table knows of.

    `sounds` are their recordings. What a reviewer has decided about the meal is among `claims`.
    """
    stamp = f"-{start.instant:%Y%m%dT%H%M%S}"
    # The rest of the id comes from the participant's name, which may have changed.
    codings = (claim.coding for claim in reversed(claims) if not claim.coding.members)
    coding = next((coding for coding in codings if coding.id.endswith(stamp)), None)
    return Meal(
        id=coding.id if coding else settings_hash([participant])[:12] + stamp,
        start=start,
        end=end,
        plates=[],
        episodes=[],
        audio=sounds.status(start, end, []),
        exclusion_reason=NOT_A_MEAL if coding and not coding.is_meal else None,
        coding=coding,
    )


def find_meals(
    plates: Sequence[Plate],
    episodes: Sequence[TimedEpisode],
    sounds: AudioTimeline,
    claims: Sequence[Claim] = (),
    words: Sequence[TimedWords] = (),
) -> list[Meal]:
    """Return, in order, the meals that one participant's `plates`, `episodes` of eating and `words` make.

    `sounds` are all their recordings. `claims` are the meals that reviewers have coded. What they put together or
    apart stays so, and anything new joins the nearest.
    """
    plate_of_file = {plate.served.file: plate for plate in plates}
    captions, free_words = _captions(plates, words)
    claimed_groups, free_groups = _group_spans(plates, episodes, free_words, claims, sounds.gap_seconds)
    meals = [_meal(group, plate_of_file, captions, sounds, None) for group in free_groups]
    for claim, group in zip(claims, claimed_groups, strict=True):
        was_heard = not claim.coding.is_undecided and any(member.start < member.end for member in claim.members)
        if group or was_heard:
            meals.append(_meal(in_order(group), plate_of_file, captions, sounds, claim))
    return by_start(meals)


def by_start(meals: Iterable[Meal]) -> list[Meal]:
    """Return the `meals` in order of time."""
    return sorted(meals, key=lambda meal: (meal.start.instant, meal.id))


def with_added(meals: Sequence[Meal], claims: Sequence[Claim], sounds: AudioTimeline) -> list[Meal]:
    """Return, in order, one participant's `meals` and those that the reviewers' `claims` add. `sounds` are theirs.

    An added meal follows the study's time zone. A meal near an added one has a doubt.
    """
    near = timedelta(seconds=max(sounds.gap_seconds, _TYPED_ERROR_SECONDS))
    zones = {meal.start.zone for meal in meals}
    found = list(meals)
    added = []
    for claim in claims:
        if not claim.coding.time or claim.coding.members:
            continue
        meal = _meal([], {}, {}, sounds, claim)
        start = meal.start
        if meals and start.zone not in zones:
            start = min(meals, key=lambda other: abs(other.start - meal.start)).start.at_clock(start.clock)
        added.append(replace(meal, start=start, end=start))
        earliest, latest = start.instant - near, start.instant + near
        for index, other in enumerate(found):
            if other.start.instant <= latest and earliest <= other.end.instant and not meal.exclusion_reason:
                found[index] = replace(other, doubts=(*other.doubts, _BESIDE_ADDED.format(time=start.local)))
    return by_start(found + added)


def _captions(
    plates: Sequence[Plate], words: Sequence[TimedWords]
) -> tuple[dict[str, list[TimedWords]], list[TimedWords]]:
    """The captions by the photo of their plate as served, and the other words. A caption goes where its plate goes."""
    if not words:
        return {}, []
    served = {photo.file: plate.served.file for plate in plates if not plate.is_empty for photo, _ in plate.photos}
    captions: dict[str, list[TimedWords]] = {}
    free_words = []
    for span in words:
        if span.photo in served:
            captions.setdefault(served[span.photo], []).append(span)
        else:
            free_words.append(span)
    return captions, free_words


def _group_spans(
    plates: Sequence[Plate],
    episodes: Sequence[TimedEpisode],
    words: Sequence[TimedWords],
    claims: Sequence[Claim],
    gap_seconds: float,
) -> tuple[list[list[Span]], list[list[Span]]]:
    """The plates, episodes and words of each claim, and those of each meal that no reviewer has coded."""
    claim_index = _claim_indices(plates, episodes, words, claims)
    plates_with_food = [plate.span for plate in plates if not plate.is_empty]
    close_groups = groups([*plates_with_food, *episodes, *words], gap_seconds)
    close_groups += [[plate.span] for plate in plates if plate.is_empty]
    claimed_groups: list[list[Span]] = [[] for _ in claims]
    free_groups: list[list[Span]] = []
    for group in close_groups:
        claimed = [span for span in group if _span_id(span) in claim_index]
        in_coded_meals = [span for span in claimed if _takes_in(claims[claim_index[_span_id(span)]])]
        unclaimed = []
        for span in group:
            if _span_id(span) in claim_index:
                claimed_groups[claim_index[_span_id(span)]].append(span)
            elif in_coded_meals:
                neighbour = _nearest(span, in_coded_meals)
                claimed_groups[claim_index[_span_id(neighbour)]].append(span)
            else:
                unclaimed.append(span)
        free_groups += groups(unclaimed, gap_seconds)
    return claimed_groups, free_groups


def _takes_in(claim: Claim) -> bool:
    """Whether files nearby join it. A meal that was moved is no longer where its files are."""
    return claim.coding.is_meal and not claim.coding.is_undecided and not claim.coding.time


def _nearest(span: Span, candidates: Sequence[Span]) -> Span:
    return min(candidates, key=lambda candidate: max(candidate.start - span.end, span.start - candidate.end))


def _span_id(span: Span) -> _SpanId:
    return span.file, span.episode.start if isinstance(span, TimedEpisode) else None


def _claim_indices(
    plates: Sequence[Plate], episodes: Sequence[TimedEpisode], words: Sequence[TimedWords], claims: Sequence[Claim]
) -> dict[_SpanId, int]:
    """The index of the latest claim on each plate, episode and stretch of words that has one."""
    claims_on_file: dict[str, list[tuple[int, Span]]] = {}
    for index, claim in enumerate(claims):
        for member in claim.members:
            claims_on_file.setdefault(member.file, []).append((index, member))
    if not claims_on_file:
        return {}
    indices = {}
    for plate in plates:
        files = [plate.served.file, *(photo.file for photo, _ in plate.photos)]
        if claimed_files := [file for file in files if file in claims_on_file]:
            latest_index, _ = claims_on_file[claimed_files[0]][-1]
            indices[_span_id(plate.span)] = latest_index
    for episode in episodes:
        for index, member in claims_on_file.get(episode.file, ()):
            if member.start < episode.end and episode.start < member.end:
                indices[_span_id(episode)] = index
    for span in words:
        if span.file in claims_on_file:
            indices[_span_id(span)], _ = claims_on_file[span.file][-1]
    return indices


def _meal(
    group: list[Span],
    plate_of_file: dict[str, Plate],
    captions: dict[str, list[TimedWords]],
    sounds: AudioTimeline,
    claim: Claim | None,
) -> Meal:
    episodes = [span for span in group if isinstance(span, TimedEpisode)]
    plates = [plate_of_file[span.file] for span in group if not isinstance(span, TimedEpisode | TimedWords)]
    words = [span for plate in plates for span in captions.get(plate.served.file, ())]
    words += [span for span in group if isinstance(span, TimedWords)]
    start, end = _start_and_end(group, claim)
    has_grown = False
    if claim:
        coded_files = {member.file for member in claim.members}
        has_grown = any(photo.file not in coded_files for plate in plates for photo, _ in plate.photos)
    if claim and not claim.coding.is_undecided:
        exclusion_reason = None if claim.coding.is_meal else NOT_A_MEAL
    elif words:
        exclusion_reason = None
    elif plates:
        exclusion_reason = plates[0].copy_reason or (NO_FOOD if plates[0].is_empty else None)
    else:
        exclusion_reason = sounds.exclusion_reason(episodes)
    return Meal(
        id=claim.coding.id if claim else meal_id(group[0]),
        start=start,
        end=end,
        plates=plates,
        episodes=episodes,
        audio=sounds.status(start, end, episodes),
        exclusion_reason=exclusion_reason,
        coding=claim.coding if claim else None,
        has_grown=has_grown,
        words=words,
    )


def _start_and_end(group: list[Span], claim: Claim | None) -> tuple[Moment, Moment]:
    """A meal that a reviewer has moved keeps its length. One that they added has none."""
    spans = group
    if claim and not group:  # what a reviewer heard stays a meal, whatever a later model hears
        spans = in_order(claim.members)
    times = [moment for span in spans for moment in (span.start, span.end)]
    if not claim or not claim.coding.time:
        return min(times), max(times)
    start = claim.coding.time
    if not spans:
        return start, start
    if all(time.zone != start.zone for time in times):  # the study has been given another time zone
        start = times[0].at_clock(start.clock)
    offsets = claim.coding.offsets
    times = [moment.after(offsets.get(span.key, 0)) for span in spans for moment in (span.start, span.end)]
    return start, start.after(max(times) - min(times))
