"""What a participant's recordings say about their meals."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from dietsense.audio.decoding import cut_short
from dietsense.audio.recordings.episodes import SURE_FROM, UNSURE, Episode, background_notes
from dietsense.diary.spans import Span, covered_seconds, union
from dietsense.diary.study.moments import Moment

#: Less eating than this, with no photo, is listed for review and is not a meal.
MIN_HEARD_SECONDS = 10

NO_RECORDING = "no recording"


@dataclass(frozen=True)
class Ears:
    """The fingerprint of what listened, and the classes that were taken as not eating."""

    fingerprint: str
    background: list[str]

    def notes(self) -> list[str]:
        return background_notes(self.background)


@dataclass(frozen=True)
class Recording:
    """What is stored of one recording."""

    seconds: float
    stated_seconds: float
    episodes: list[Episode]

    @property
    def fault(self) -> str | None:
        """What is wrong with it, as the rest of a sentence that starts with its name."""
        return cut_short(self.seconds, self.stated_seconds)


@dataclass(frozen=True)
class Recorded(Span):
    recording: Recording


@dataclass(frozen=True)
class Heard(Span):
    episode: Episode

    @property
    def food(self) -> str | None:
        """The food's name, if the sound has one."""
        return None if self.episode.label == UNSURE else self.episode.label


@dataclass(frozen=True)
class Sounds:
    """One participant's recordings. Photos and sounds at most `gap_seconds` apart are one meal."""

    recordings: Sequence[Recorded]
    gap_seconds: float

    @cached_property
    def episodes(self) -> list[Heard]:
        return [
            Heard(own.file, own.key, own.start.after(episode.start), own.start.after(episode.end), episode)
            for own in self.recordings
            for episode in own.recording.episodes
        ]

    @cached_property
    def eating(self) -> list[Heard]:
        """The episodes that can be part of a meal."""
        return [each for each in self.episodes if each.episode.eating >= SURE_FROM]

    @cached_property
    def _doubtful(self) -> list[Heard]:
        return [each for each in self.episodes if each.episode.eating < SURE_FROM]

    @cached_property
    def _covered(self) -> list[tuple[Moment, Moment]]:
        return union(self.recordings, gap_seconds=2)

    def review(self) -> list[tuple[Span, str]]:
        """The sounds and recordings that a person should look at, with the reason."""
        sounds: list[tuple[Span, str]] = [(each, "A sound that may be eating; not counted.") for each in self._doubtful]
        return sounds + [(own, f"This recording {fault}.") for own in self.recordings if (fault := own.recording.fault)]

    def objection(self, heard: Sequence[Heard]) -> str | None:
        """Why these episodes are no meal without a photo, if they are none."""
        seconds = covered_seconds(heard)
        return f"Only {seconds:.0f} s of eating; not counted." if seconds < MIN_HEARD_SECONDS else None

    def status(self, start: Moment, end: Moment, heard: Sequence[Heard]) -> str:
        """A meal's `audio`: `heard`, `unsure`, `not heard`, `partly recorded` or `no recording`."""
        if heard:
            return "heard"
        if any(each.start - end <= self.gap_seconds and start - each.end <= self.gap_seconds for each in self._doubtful):
            return "unsure"
        if any(start - first >= 0 and last - end >= 0 for first, last in self._covered):
            return "not heard"
        partly = any(end - first > 0 and last - start > 0 for first, last in self._covered)
        return "partly recorded" if partly else NO_RECORDING


def eating_seconds(status: str, heard: Sequence[Heard]) -> float | None:
    """Unknown, not zero, for a meal at which nothing could be heard."""
    return None if status == NO_RECORDING else covered_seconds(heard)


def doubt(status: str) -> str | None:
    """Why a photographed meal of this status goes to review, if it does."""
    return {
        "not heard": "Photographed during a recording, but no eating was heard.",
        "partly recorded": "Partly recorded, and no eating was heard in that part.",
    }.get(status)
