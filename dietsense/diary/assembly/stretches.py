"""Find a participant's meals stretch by stretch, so that a step has only its own stretch done again.

No rule for plates or meals looks across a long pause, such as a night. So their time is cut into pieces at those.
Pieces are tied into one stretch where words or a reviewer's decision reach from one to another.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from dietsense.diary.assembly.reuse import Reused
from dietsense.diary.assembly.timed_media import Timeline
from dietsense.diary.corrections import Claim, Decisions
from dietsense.diary.meals.episodes import TimedEpisode
from dietsense.diary.meals.grouping import Meal, find_meals, with_added
from dietsense.diary.meals.plates import LATE_SECONDS, Compare, TimedPhoto, find_plates, first_copies, wants_earlier
from dietsense.diary.meals.timed_words import TimedWords, place_words, within_reach
from dietsense.diary.study.spans import Span, groups, in_order
from dietsense.nutrition.composition.database import FoodDatabase


@dataclass(frozen=True)
class _Found:
    """A stretch's `meals`. They do not hold if it `wants_earlier` plates, which are in the stretch before it."""

    meals: list[Meal]
    wants_earlier: bool


class Stretches:
    """Finds the meals in one participant's `timeline`.

    `compare` says how two photos line up, and `database` which foods are alike.
    """

    def __init__(self, timeline: Timeline, compare: Compare, database: FoodDatabase) -> None:
        self._sounds = timeline.sounds
        self._compare = compare
        self._database = database
        self._originals = first_copies(timeline.photos)
        self._copies = timeline.copies
        self._word_order = {words.file: order for order, words in enumerate(timeline.words)}
        spans: list[Span] = [*timeline.photos, *timeline.sounds.eating, *timeline.words]
        self._pieces = groups(spans, max(LATE_SECONDS, timeline.sounds.gap_seconds)) or [[]]
        self._cuts = [piece[0].start.instant for piece in self._pieces[1:]]
        self._files = [[span.file for span in piece if isinstance(span, TimedPhoto)] for piece in self._pieces]
        self._photos = {photo.file: photo for photo in timeline.photos}
        self._tied_by_words = set(self._words_ties(timeline))
        self._claim_pieces = Reused(self._pieces_of_claim)
        self._mark_pieces = Reused(self._pieces_of_mark)
        self._found = Reused(self._find)

    def meals(self, decisions: Decisions) -> list[Meal]:
        """Return the meals under the reviewers' `decisions`, in order. An unchanged one is still the same object."""
        claims: defaultdict[int, list[tuple[int, Claim]]] = defaultdict(list)
        tied = self._tied_by_words | self._marks_ties(decisions)
        for order, claim in enumerate(decisions.claims):
            if claim.members:
                pieces = self._claim_pieces.get(claim.coding.id, claim)
                claims[pieces[0]].append((order, claim))
                tied.update(pieces[1:])

        meals: list[Meal] = []
        end = len(self._pieces)
        for start in reversed(range(end)):  # backwards, so that a stretch can take in the one before it
            if start in tied:
                continue
            pieces = range(start, end)
            own_claims = [claim for _, claim in sorted(pair for piece in pieces for pair in claims[piece])]
            own = decisions.about([file for piece in pieces for file in self._files[piece]], own_claims)
            found = self._found.get(pieces, pieces, own)
            if not found.wants_earlier or start == 0:
                meals += found.meals
                end = start
        return with_added(meals, decisions.claims, self._sounds)

    def _find(self, pieces: range, decisions: Decisions) -> _Found:
        spans = [span for piece in pieces for span in self._pieces[piece]]
        photos = [span for span in spans if isinstance(span, TimedPhoto)]
        episodes = [span for span in spans if isinstance(span, TimedEpisode)]
        words = [span for span in spans if isinstance(span, TimedWords)]
        words.sort(key=lambda span: self._word_order[span.file])
        gap_seconds = self._sounds.gap_seconds
        plates = find_plates(photos, self._compare, gap_seconds, decisions, self._originals)
        is_open = wants_earlier(plates, decisions)
        words = place_words(words, plates, episodes, gap_seconds, self._database)
        return _Found(find_meals(plates, episodes, self._sounds, decisions.claims, words), is_open)

    def _words_ties(self, timeline: Timeline) -> Iterator[int]:
        """The pieces that words tie to the one before: a caption to its photo, and a named meal to its hours."""
        candidates = in_order([*timeline.photos, *timeline.sounds.eating])
        for words in timeline.words:
            reached = [words, *within_reach(words, candidates)]
            if words.photo in self._photos:
                reached.append(self._photos[words.photo])
            yield from self._pieces_of(reached)[1:]

    def _marks_ties(self, decisions: Decisions) -> set[int]:
        """The pieces that are tied to the one before, because a reviewer has put a photo on another's plate."""
        tied: set[int] = set()
        for file, mark in decisions.marks.items():
            if mark.of and mark.role != "before" and file in self._photos:
                tied.update(self._mark_pieces.get(file, file, mark.of)[1:])
        return tied

    def _pieces_of_mark(self, file: str, served_key: str) -> range:
        return self._pieces_of([self._photos[file], *self._copies.get(served_key, ())])

    def _pieces_of_claim(self, claim: Claim) -> range:
        return self._pieces_of(claim.members)

    def _pieces_of(self, spans: Iterable[Span]) -> range:
        """The numbers of the pieces from the first of the `spans` to the last."""
        instants = [moment.instant for span in spans for moment in (span.start, span.end)]
        return range(bisect_right(self._cuts, min(instants)), bisect_right(self._cuts, max(instants)) + 1)
