"""Run the audio models over a study's recordings."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from dietsense.audio.model import AudioModel
from dietsense.audio.recordings.episodes import background_classes, find_episodes
from dietsense.audio.recordings.scanning import scan_recordings
from dietsense.diary.hearing import Ears, Recording
from dietsense.errors import UsageError
from dietsense.runtime import Runtime
from dietsense.storage.intake import Intake


@dataclass(frozen=True)
class StudyListener:
    model: AudioModel
    ears: Ears

    def listen(self, files: Mapping[str, Path], runtime: Runtime) -> tuple[Intake, dict[str, Recording]]:
        """The recordings go by their hash."""
        scans, found = scan_recordings(self.model, dict(files), runtime), {}
        for name, scan in scans:
            episodes = find_episodes(scan, self.model.classes, self.ears.background)
            found[scans.recordings.keys[name]] = Recording(scan.seconds, scan.stated_seconds, episodes)
        return scans.recordings, found


def study_listener(model: AudioModel | None, background: Sequence[str]) -> StudyListener | None:
    """Check the call, and load no network."""
    if not model:
        if background:
            raise UsageError("--background applies only with --audio-model.")
        return None
    return StudyListener(model, Ears(model.fingerprint(), background_classes(model.classes, background)))
