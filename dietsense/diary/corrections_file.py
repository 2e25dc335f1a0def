"""The file in a study that holds its corrections. A step is appended as one line, and no line is ever rewritten."""

import codecs
import os
from contextlib import suppress
from pathlib import Path

import msgspec

from dietsense.diary.corrections import CORRECTIONS, STEP_FORMAT, Corrections, Step
from dietsense.errors import DamagedError, InputError
from dietsense.storage.files import FileState, file_state, unreadable, writing_in
from dietsense.storage.formats import LaterVersionError

#: So many bytes before the place where reading goes on are read again, to notice that the file was edited.
_TAIL_BYTES = 2000


class CorrectionsFile:
    """The corrections in the folder `study`. Lines are only ever appended, so `read` goes on from where it was."""

    def __init__(self, study: Path) -> None:
        self.path = study / CORRECTIONS
        self._start_again()
        self._last_state: FileState | None = None
        self._last_read = self._complete

    def _start_again(self) -> None:
        """`_complete` has the first `_line_count` lines, which end at `_offset` with the bytes `_tail`."""
        self._complete = Corrections()
        self._line_count = 0
        self._offset = 0
        self._tail = b""

    def read(self) -> Corrections:
        """Return the corrections that are on disk: the same object for as long as the file stays the same.

        Lines of earlier releases are migrated in memory. A line of a later release raises `InputError`.
        """
        state = file_state(self.path) if self.path.exists() else None
        earlier = self._last_state
        if state != earlier:
            has_grown = state and earlier and state.inode == earlier.inode and state.size > earlier.size
            if not has_grown:
                self._start_again()
            self._last_read = self._read_new_lines() if state else self._complete
            self._last_state = state
        return self._last_read

    def _read_new_lines(self) -> Corrections:
        try:
            with self.path.open("rb") as file:
                file.seek(self._offset - len(self._tail))
                if file.read(len(self._tail)) != self._tail:  # somebody has edited it
                    self._start_again()
                    file.seek(0)
                lines, newline, unfinished_line = file.read().rpartition(b"\n")
        except OSError as error:
            raise InputError(f"{self.path} {unreadable(error)}.") from error
        if newline:
            self._complete = self._followed_by(lines)
            self._tail = lines[-_TAIL_BYTES:] + newline
            self._line_count += lines.count(newline) + 1
            self._offset += len(lines) + 1
        return self._followed_by(unfinished_line) if unfinished_line else self._complete

    def _followed_by(self, lines: bytes) -> Corrections:
        steps, damaged = [], []
        for number, line in enumerate(lines.split(b"\n"), start=1 + self._line_count):
            line = line.removeprefix(codecs.BOM_UTF8).strip()
            if not line:
                continue
            try:
                steps.append(STEP_FORMAT.decode(line))
            except LaterVersionError as error:
                raise InputError(f"{self.path}, line {number}, is from a later release. Upgrade dietsense.") from error
            except DamagedError:
                damaged.append(number)
        return self._complete.extended(steps, damaged)

    def append(self, step: Step) -> None:
        """Add `step` to the file. It is on disk when this returns, and not in the file if this fails.

        It starts a new line, also after one that was cut short.
        """
        with writing_in(self.path.parent), self.path.open("a+b", buffering=0) as file:
            size = file.seek(0, os.SEEK_END)
            file.seek(max(size - 1, 0))
            line = msgspec.json.encode(step) + b"\n"
            if file.read(1) not in (b"", b"\n"):
                line = b"\n" + line
            written = 0
            try:
                while written < len(line):
                    written += file.write(line[written:])
                os.fsync(file.fileno())
                if not size and os.name == "posix":  # a new file's name must reach the disk too
                    _sync(self.path.parent)
            except OSError:
                if file.seek(0, os.SEEK_END) == size + written:  # nobody else has written since
                    file.truncate(size)
                raise


def _sync(folder: Path) -> None:
    handle = os.open(folder, os.O_RDONLY)
    with suppress(OSError):  # a network drive may not offer it
        os.fsync(handle)
    os.close(handle)
