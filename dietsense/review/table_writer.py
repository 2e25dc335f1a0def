"""Keep a diary's tables in step with its corrections: python -m dietsense.review.table_writer DIARY STUDY

The page starts this in a process of its own, so that a large diary never slows a reviewer down.
"""

import gc
import os
import subprocess
import sys
import threading
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from dietsense.diary.corrections import CorrectionsFile
from dietsense.diary.observations import Observations
from dietsense.diary.outputs.results import Diary, assemble
from dietsense.errors import DietsenseError, InputError
from dietsense.reports.figures import jpeg, thumbnail_side
from dietsense.review.labels import withdraw_hidden
from dietsense.review.media import Media
from dietsense.storage.runs import claimed
from dietsense.vision.masks.outlines import Outline
from dietsense.vision.masks.overlays import overlay
from dietsense.vision.photos import load_photo

_PAUSE_SECONDS, _RETRY_SECONDS, _PATIENCE_SECONDS = 0.3, 3.0, 60
_GROUP = 0 if os.name == "posix" else None


def refresh(folder: Path, study: Path) -> None:
    """The folder is held throughout, so that an old diary never takes the place of a newer run."""
    with claimed(folder, force=True, patience=_PATIENCE_SECONDS):
        seen = Observations.load(folder, CorrectionsFile(study).read())
        diary = _with_pictures(assemble(seen), study)
        diary.stored = folder if set(diary.observations.overlays) == set(seen.overlays) else None
        diary.save(folder, force=True)
        withdraw_hidden(diary, folder, study)


def _with_pictures(diary: Diary, study: Path) -> Diary:
    """A photo that is no longer hidden gets its picture back."""
    seen = diary.observations
    lacking = {key for key, analysis in seen.photos.items() if analysis.foods} - set(seen.overlays) - diary.hidden
    media, pictures = Media(seen, study), {}
    for key in lacking if seen.settings.photos else ():
        with suppress(InputError):
            outline = Outline(seen.photos[key].foods, media.mask(key), {}, {})
            pictures[key] = jpeg(overlay(load_photo(media.path(key)), outline), thumbnail_side(len(seen.photos)))
    if pictures:
        diary.observations = replace(seen, overlays={**seen.overlays, **pictures})
    return diary


class Refresher:
    """Runs `refresh` after each `wake`, one at a time. After a failure, `error` says why, and it tries again."""

    def __init__(self, folder: Path, study: Path) -> None:
        self._command = [sys.executable, "-m", __name__, str(folder.resolve()), str(study)]
        self._wanted, self._closing = threading.Event(), threading.Event()
        self._asked = self._done = 0
        self.error: str | None = None
        self._thread = threading.Thread(target=self._work, daemon=True)
        self._thread.start()

    @property
    def is_current(self) -> bool:
        return self._done == self._asked

    def wake(self) -> None:
        self._asked += 1
        self._wanted.set()

    def close(self) -> None:
        """Wait for the tables."""
        self._closing.set()
        self._wanted.set()
        self._thread.join()

    def _work(self) -> None:
        while True:
            self._wanted.wait(_RETRY_SECONDS if self.error else None)
            is_last = self._closing.wait(_PAUSE_SECONDS)
            self._wanted.clear()
            if (asked := self._asked) != self._done:
                # Its own process group keeps Ctrl-C from stopping it half-way.
                run = subprocess.run(self._command, capture_output=True, text=True, process_group=_GROUP)
                self.error = (run.stderr.strip().splitlines() or ["It was stopped."])[-1] if run.returncode else None
                self._done = self._done if self.error else asked
            if is_last:
                return
            if self._closing.is_set():
                self._wanted.set()


if __name__ == "__main__":
    if hasattr(os, "nice"):
        os.nice(19)
    gc.disable()  # it would take a third of the time, and the process is short
    try:
        refresh(*map(Path, sys.argv[1:]))
    except DietsenseError as error:
        sys.exit(str(error))
