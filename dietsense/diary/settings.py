"""The choices that a researcher makes for a diary."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import tzinfo

from dietsense.diary.study.typed_times import read_zone
from dietsense.errors import UsageError
from dietsense.storage.files import PathLike


@dataclass(frozen=True)
class DiarySettings:
    """`times` is the table of overrides. Photos and episodes at most `gap` minutes apart are one meal."""

    times: PathLike | None = None
    timezone: str | None = None
    gap: float = 15
    background: Sequence[str] = ()
    photos: bool = True

    def __post_init__(self) -> None:
        if not 0 <= self.gap <= 720:
            raise UsageError("--gap is in minutes, from 0 to 720.")
        if self.timezone:
            read_zone(self.timezone, "--timezone", UsageError)

    @property
    def zone(self) -> tzinfo | None:
        return read_zone(self.timezone, "--timezone") if self.timezone else None
