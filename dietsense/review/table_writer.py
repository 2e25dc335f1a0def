"""Keep a diary's tables in step with its corrections: python -m dietsense.review.table_writer DIARY STUDY

The page starts this in a process of its own, so that a large diary never slows a reviewer down.
"""

import os
import subprocess
import sys
import threading
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from dietsense.diary.corrections_file import CorrectionsFile
from dietsense.diary.observations import Observations
from dietsense.diary.outputs.results import Diary, assemble
from dietsense.errors import DietsenseError, InputError
from dietsense.reports.figures import jpeg, thumbnail_side
from dietsense.review.media import Media
from dietsense.runtime import garbage_collection_paused
from dietsense.storage.runs import claimed
from dietsense.vision.masks.outlines import Outline
from dietsense.vision.masks.overlays import tinted
from dietsense.vision.photos import load_photo

#: Steps that come within this time of each other share one writing.
_PAUSE_SECONDS = 0.3
_RETRY_SECONDS = 3.0
#: How long to wait for another run that holds the diary's folder.
_PATIENCE_SECONDS = 60


def refresh(folder: Path, study: Path) -> None:
    """Write the diary in `folder` again, with the corrections that `study` has now.

    The folder is held throughout, so that an old diary never takes the place of a newer run.
    """
    with claimed(folder, force=True, patience=_PATIENCE_SECONDS):
        observations = Observations.load(folder, CorrectionsFile(study).read())
        diary = assemble(observations)
        _restore_pictures(diary, study)
        has_same_pictures = set(diary.observations.overlays) == set(observations.overlays)
        diary.stored = folder if has_same_pictures else None
        diary.save(folder, force=True)


def _restore_pictures(diary: Diary, study: Path) -> None:
    """A photo that is no longer hidden gets its picture back."""
    observations = diary.observations
    if not observations.settings.photos:
        return
    with_food = {key for key, analysis in observations.photos.items() if analysis.foods}
    media = Media(observations, study)
    pictures = {}
    for key in with_food - set(observations.overlays) - diary.hidden:
        with suppress(InputError):
            outline = Outline(observations.photos[key].foods, media.mask(key), {}, {})
            picture = tinted(load_photo(media.path(key)), outline)
            pictures[key] = jpeg(picture, thumbnail_side(len(observations.photos)))
    if pictures:
        diary.observations = replace(observations, overlays={**observations.overlays, **pictures})


class TableWriter:
    """Runs `refresh` on `folder` and `study` after each `wake`, one run at a time.

    After a failure, `error` says why, and it tries again.
    """

    def __init__(self, folder: Path, study: Path) -> None:
        self.error: str | None = None
        self._command = [sys.executable, "-m", __name__, str(folder.resolve()), str(study)]
        self._woken = threading.Event()
        self._closing = threading.Event()
        self._wakes = 0
        self._wakes_written = 0
        self._thread = threading.Thread(target=self._work, daemon=True)
        self._thread.start()

    @property
    def is_current(self) -> bool:
        """Whether the tables have been written since the last `wake`."""
        return self._wakes_written == self._wakes

    def wake(self) -> None:
        """Ask for the tables to be written, without waiting for them."""
        self._wakes += 1
        self._woken.set()

    def close(self) -> None:
        """Wait for the tables, and stop."""
        self._closing.set()
        self._woken.set()
        self._thread.join()

    def _work(self) -> None:
        while True:
            self._woken.wait(_RETRY_SECONDS if self.error else None)
            is_last = self._closing.wait(_PAUSE_SECONDS)
            self._woken.clear()
            if not self.is_current:
                self._write()
            if is_last:
                return
            if self._closing.is_set():
                self._woken.set()

    def _write(self) -> None:
        wakes = self._wakes  # one that comes during the run needs another run
        with subprocess.Popen(
            self._command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, **_own_process_group()
        ) as run:
            _give_way(run.pid)
            _, errors = run.communicate()
        if run.returncode:
            lines = errors.strip().splitlines()
            self.error = lines[-1] if lines else "It was stopped."
        else:
            self.error = None
            self._wakes_written = wakes


def _own_process_group() -> dict[str, Any]:
    """The options of `subprocess.Popen` that keep Ctrl-C in the terminal from stopping the writing half-way."""
    if sys.platform == "win32":
        return {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP}
    return {"process_group": 0}


def _give_way(pid: int) -> None:
    """Lower the priority of the process `pid` from outside, so that its imports do not slow the page either."""
    if sys.platform != "win32":
        with suppress(OSError):  # it has ended already
            os.setpriority(os.PRIO_PROCESS, pid, 19)


def _main(folder: str, study: str) -> None:
    try:
        with garbage_collection_paused():  # collecting would take a third of the time, and the process is short
            refresh(Path(folder), Path(study))
    except DietsenseError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    _main(*sys.argv[1:])
