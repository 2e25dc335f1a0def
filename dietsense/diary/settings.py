"""The choices that a researcher makes for a diary."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta, tzinfo
from pathlib import Path

from dietsense.diary.study.typed_times import read_zone
from dietsense.errors import UsageError
from dietsense.storage.files import PathLike

_TABLES = ("times", "composition", "links", "weighed", "truth")


@dataclass(frozen=True)
class DiarySettings:
    """`times` is the table of overrides. Photos and episodes at most `gap` minutes apart are one meal.

    `weighed` takes the place of estimates, while `truth` is only compared with.
    """

    times: PathLike | None = None
    timezone: str | None = None
    gap: float = 15
    background: Sequence[str] = ()
    photos: bool = True
    day_starts: str = "04:00"
    composition: PathLike | None = None
    links: PathLike | None = None
    weighed: PathLike | None = None
    truth: PathLike | None = None

    def __post_init__(self) -> None:
        if not 0 <= self.gap <= 720:
            raise UsageError("--gap is in minutes, from 0 to 720.")
        if self.timezone:
            read_zone(self.timezone, "--timezone", UsageError)
        _after_midnight(self.day_starts)

    @property
    def zone(self) -> tzinfo | None:
        return read_zone(self.timezone, "--timezone") if self.timezone else None

    def saved(self) -> "SavedSettings":
        tables = {name: Path(path).name if (path := getattr(self, name)) else None for name in _TABLES}
        return SavedSettings(
            self.timezone, float(self.gap), list(self.background), self.photos, self.day_starts, tables
        )


@dataclass(frozen=True)
class SavedSettings:
    """The settings as a diary keeps them. Its `tables` are named without their folders, as results get shared."""

    timezone: str | None
    gap: float
    background: list[str]
    photos: bool
    day_starts: str
    tables: dict[str, str | None]

    @property
    def day_shift(self) -> timedelta:
        return _after_midnight(self.day_starts)


def _after_midnight(clock: str) -> timedelta:
    if not (parts := re.fullmatch(r"(0?\d|1[0-2])(?:[:.]([0-5]\d))?", str(clock).strip())):
        raise UsageError(f"--day-starts takes a time from 00:00 to 12:59, not '{clock}'.")
    return timedelta(hours=int(parts[1]), minutes=int(parts[2] or 0))
