"""Run the audio models over a study's recordings."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from dietsense.audio.model import AudioModel
from dietsense.audio.recordings.detection import EatingSearch, Finding
from dietsense.diary.meals.episodes import AudioModelInfo, Recording
from dietsense.runtime import Runtime
from dietsense.storage.batch import FileBatch

_CURVE_SECONDS = 60


@dataclass(frozen=True)
class StudyListener:
    search: EatingSearch
    ears: AudioModelInfo

    def listen(self, files: Mapping[str, Path], runtime: Runtime) -> tuple[FileBatch, dict[str, Recording]]:
        """The recordings go by their hash."""
        intake, findings = self.search.run(files, runtime, beside_others=True)
        return intake, {intake.keys[name]: _recording(finding) for name, finding in findings}


def study_listener(model: AudioModel | None, background: Sequence[str]) -> StudyListener:
    """Check the call, and load no network. Without a model, the bundled detector listens."""
    search = EatingSearch.using(model, background)
    return StudyListener(search, AudioModelInfo(search.fingerprint(), search.background, search.notes()))


def _recording(found: Finding) -> Recording:
    scan, steps = found.scan, round(_CURVE_SECONDS / found.scan.step)
    curve = [round(probability, 2) for probability in found.curve(steps).tolist()]
    whole = (scan.seconds, scan.stated_seconds, found.episodes)
    return Recording(*whole, curve, steps * scan.step, found.flaw, found.all_unknown)
