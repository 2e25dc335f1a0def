"""What a participant's recordings say about their meals."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Annotated

import msgspec

from dietsense.audio.decoding import cut_short
from dietsense.audio.recordings.episodes import EATING, SURE_FROM, UNSURE, Episode
from dietsense.audio.recordings.loudness import FLAWS, Flaw
from dietsense.diary.study.moments import Moment
from dietsense.diary.study.spans import Span, covered_seconds, groups, union

#: Episodes at most this many seconds apart are one bout.
BOUT_GAP = 120
#: Eating is sustained if some `WITHIN` seconds hold this much of it. The detector also takes some kitchen sounds for
#: eating, so it needs more than a food that a model has recognised.
WITHIN, NAMED_SECONDS, DETECTED_SECONDS = 300, 20, 40

NO_RECORDING, CANNOT_JUDGE = "no recording", "cannot judge"


@dataclass(frozen=True)
class AudioModelInfo:
    """The fingerprint of what listened, the classes that were taken as not eating, and what to know about it."""

    fingerprint: str
    background: list[str]
    caveats: list[str] = field(default_factory=list)

    def notes(self) -> list[str]:
        return self.caveats


@dataclass(frozen=True)
class Recording:
    """What is stored of one recording. `curve` has the mean probability of eating in each `curve_step` seconds.

    `flaw` says why its microphone cannot be judged. `all_unknown` says that a user's model knew none of its sound.
    """

    seconds: float
    stated_seconds: float
    episodes: list[Episode]
    curve: list[float] = field(default_factory=list)
    curve_step: Annotated[float, msgspec.Meta(gt=0)] = 60.0
    flaw: Flaw | None = None
    all_unknown: bool = False

    @property
    def fault(self) -> str | None:
        """What is wrong with it, as the rest of a sentence that starts with its name."""
        faults = [
            cut_short(self.seconds, self.stated_seconds),
            self.flaw and f"cannot be judged: {FLAWS[self.flaw]}",
            "holds no sound like the model's training clips" if self.all_unknown else None,
        ]
        return "; it ".join(filter(None, faults)) or None


@dataclass(frozen=True)
class TimedRecording(Span):
    recording: Recording

    def curve(self, start: Moment, seconds: float) -> Iterator[tuple[float, float]]:
        """Each point within `seconds` from `start`: its place among them from 0 to 1, and the probability of eating."""
        step = self.recording.curve_step
        for index, probability in enumerate(self.recording.curve):
            middle = (index * step + min((index + 1) * step, self.recording.seconds)) / 2
            if 0 <= (place := (self.start - start + middle) / seconds) < 1:
                yield place, probability


@dataclass(frozen=True)
class TimedEpisode(Span):
    episode: Episode

    @property
    def food(self) -> str | None:
        """The food's name, if the sound has one."""
        return None if self.episode.label in (EATING, UNSURE) else self.episode.label


@dataclass(frozen=True)
class AudioTimeline:
    """One participant's recordings. Photos and sounds at most `gap_seconds` apart are one meal."""

    recordings: Sequence[TimedRecording]
    gap_seconds: float

    @cached_property
    def episodes(self) -> list[TimedEpisode]:
        return [
            TimedEpisode(own.file, own.key, own.start.after(episode.start), own.start.after(episode.end), episode)
            for own in self.recordings
            for episode in own.recording.episodes
        ]

    @cached_property
    def eating(self) -> list[TimedEpisode]:
        """The episodes that can be part of a meal: those of a bout that is sustained, or in which a food is named."""
        bouts = groups((each for each in self.episodes if each.episode.eating >= SURE_FROM), BOUT_GAP)
        return [each for bout in bouts if is_sustained(bout) or any(own.food for own in bout) for each in bout]

    @cached_property
    def _doubtful(self) -> list[list[TimedEpisode]]:
        """The other episodes, in bouts."""
        counted = set(self.eating)
        return groups((each for each in self.episodes if each not in counted), BOUT_GAP)

    @cached_property
    def _covered(self) -> list[tuple[Moment, Moment]]:
        return union(self.recordings, gap_seconds=2)

    def review(self) -> list[tuple[Span, str]]:
        """The sounds and recordings that a person should look at, with the reason."""
        sounds = [_in_doubt(bout) for bout in self._doubtful]
        return sounds + [(own, f"This recording {fault}.") for own in self.recordings if (fault := own.recording.fault)]

    def exclusion_reason(self, heard: Sequence[TimedEpisode]) -> str | None:
        """Why these episodes are no meal without a photo, if they are none."""
        if is_sustained(heard):
            return None
        return f"Only {covered_seconds(_vouched_for(heard)):.0f} s of eating, not sustained; not counted."

    def status(self, start: Moment, end: Moment, heard: Sequence[TimedEpisode]) -> str:
        """A meal's `audio`: `heard`, `cannot judge`, `unsure`, `not heard`, `partly recorded` or `no recording`."""
        if heard:
            return "heard"
        if any(own.recording.flaw and _near(own, start, end, 0) for own in self.recordings):
            return CANNOT_JUDGE
        if any(_near(each, start, end, self.gap_seconds) for bout in self._doubtful for each in bout):
            return "unsure"
        if any(start - first >= 0 and last - end >= 0 for first, last in self._covered):
            return "not heard"
        partly = any(end - first > 0 and last - start > 0 for first, last in self._covered)
        return "partly recorded" if partly else NO_RECORDING


def is_sustained(heard: Sequence[TimedEpisode]) -> bool:
    """Whether some `WITHIN` seconds hold enough eating for a meal. What two recorders both heard counts once."""
    firm = _vouched_for(heard)
    named = [each for each in firm if each.food]
    return _most_within(named) >= NAMED_SECONDS or _most_within(firm) >= DETECTED_SECONDS


def _vouched_for(heard: Sequence[TimedEpisode]) -> list[TimedEpisode]:
    return [each for each in heard if each.episode.label != UNSURE]


def _most_within(heard: Sequence[TimedEpisode]) -> float:
    """The most seconds of eating in any `WITHIN` seconds. Such a window can be taken to start with an episode."""
    spans, most = union(heard), 0.0
    starts = [start for start, _ in spans]
    for index, opens in enumerate(starts):
        inside = spans[index : bisect_left(starts, opens.after(WITHIN))]
        most = max(most, sum(min(end - opens, WITHIN) - (start - opens) for start, end in inside))
    return most


def _near(span: Span, start: Moment, end: Moment, seconds: float) -> bool:
    return span.start - end <= seconds and start - span.end <= seconds


def _in_doubt(bout: Sequence[TimedEpisode]) -> tuple[Span, str]:
    if len(bout) == 1:
        return bout[0], "A sound that may be eating; not counted."
    return bout[0], f"{len(bout)} sounds that may be eating, {covered_seconds(bout):.0f} s in all; not counted."


def eating_seconds(status: str, heard: Sequence[TimedEpisode]) -> float | None:
    """Unknown, not zero, for a meal at which nothing could be heard."""
    return None if status in (NO_RECORDING, CANNOT_JUDGE) else covered_seconds(heard)


def doubt(status: str) -> str | None:
    """Why a photographed meal of this status goes to review, if it does."""
    return {
        "not heard": "Photographed during a recording, but no eating was heard.",
        "partly recorded": "Partly recorded, and no eating was heard in that part.",
    }.get(status)
