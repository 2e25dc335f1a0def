"""One participant's photos, recordings and words, with what was found in them, and which photos are hidden."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from dietsense.diary.corrections import Step
from dietsense.diary.meals.episodes import AudioTimeline, TimedRecording
from dietsense.diary.meals.plates import TimedPhoto
from dietsense.diary.meals.timed_words import TimedWords
from dietsense.diary.observations import Observations
from dietsense.diary.study.spans import Span
from dietsense.diary.study.study import TimedFile


@dataclass(frozen=True)
class Timeline:
    """One participant's `photos`, `sounds` and `words`. No step changes them."""

    photos: list[TimedPhoto]
    sounds: AudioTimeline
    words: list[TimedWords]

    @cached_property
    def copies(self) -> dict[str, list[Span]]:
        """The photos, recordings and words that have each hash."""
        copies: dict[str, list[Span]] = {}
        for span in (*self.photos, *self.sounds.recordings, *self.words):
            copies.setdefault(span.key, []).append(span)
        return copies


def timeline_of(files: Sequence[TimedFile], words: list[TimedWords], observations: Observations) -> Timeline:
    """Return the timeline of the `words`, and of those of the `files` that `observations` have analysed."""
    photos = []
    recordings = []
    for file in files:
        key = observations.keys.get(file.name)
        if not key:
            continue
        start = file.moment
        if file.is_photo:
            photos.append(
                TimedPhoto(file=file.name, key=key, start=start, end=start, analysis=observations.photos[key])
            )
        else:
            recording = observations.recordings[key]
            end = start.after(recording.seconds)
            recordings.append(TimedRecording(file=file.name, key=key, start=start, end=end, recording=recording))
    return Timeline(photos, AudioTimeline(recordings, 60 * observations.settings.gap), words)


def hidden_names(
    files: Sequence[TimedFile], steps: Sequence[Step], keys: Mapping[str, str], hidden: set[str]
) -> set[str]:
    """Return the names of the `files` whose hash is among the `hidden` ones. `keys` has each file's hash.

    A hidden photo that is gone keeps the name that it has in `steps`, because a table's row may still have that.
    """
    if not hidden:
        return set()
    names = {file.name for file in files if keys.get(file.name) in hidden}
    marks = (mark for step in steps for mark in step.photos if mark.hidden)
    return names | {mark.photo.file for mark in marks if mark.photo.key in hidden and mark.photo.file not in keys}
