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
    """How a study's files become meals and days.

    `times` is a table that gives or corrects the files' times. By default it is the study's table of that name.
    `timezone`, such as `Europe/Berlin` or `+02:00`, applies to every file that this table gives no zone.
    Photos and episodes of eating at most `gap` minutes apart are one meal, and a day starts at the local time
    `day_starts`. `background` names the audio model's classes that are not eating. If `photos` is false, the diary
    holds no pictures.

    `composition` is a food composition table to use instead of the bundled one, and `links` is a table that gives
    foods their codes in it. `weighed` is a table of weights that take the place of estimates, and by default the
    study's table of that name. `truth` is a weighed record or a recall that the diary is only compared with.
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
        """The time zone that `timezone` names, if any."""
        return read_zone(self.timezone, "--timezone") if self.timezone else None

    def saved(self) -> "SavedSettings":
        """Return the settings as a diary keeps them."""
        paths = {name: getattr(self, name) for name in _TABLES}
        return SavedSettings(
            timezone=self.timezone,
            gap=float(self.gap),
            background=list(self.background),
            photos=self.photos,
            day_starts=self.day_starts,
            tables={name: Path(path).name if path else None for name, path in paths.items()},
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
        """How long after midnight a day starts."""
        return _after_midnight(self.day_starts)


def _after_midnight(clock: str) -> timedelta:
    if not (parts := re.fullmatch(r"(0?\d|1[0-2])(?:[:.]([0-5]\d))?", str(clock).strip())):
        raise UsageError(f"--day-starts takes a time from 00:00 to 12:59, not '{clock}'.")
    return timedelta(hours=int(parts[1]), minutes=int(parts[2] or 0))
