"""An instant, and the clock on which a participant saw it."""

import zoneinfo
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta, timezone, tzinfo


@dataclass(frozen=True)
class Moment:
    """An instant in UTC, and the zone whose clocks show it: a name such as `Europe/Berlin`, or seconds east of UTC.

    Without a zone, `instant` is the local clock.
    """

    instant: datetime
    zone: str | int | None = None

    @classmethod
    def at(cls, time: datetime, zone: tzinfo | None) -> "Moment":
        """Return the moment of `time`, which has an offset, in `zone`: one of `zoneinfo`, a fixed offset or None."""
        if isinstance(zone, zoneinfo.ZoneInfo):
            return cls(time.astimezone(UTC), zone.key)
        offset = zone.utcoffset(None) if zone else None
        return cls(time.astimezone(UTC), None if offset is None else round(offset.total_seconds()))

    @property
    def local(self) -> datetime:
        """The time on the participant's clock, with its zone if that is known."""
        if self.zone is None:
            return self.instant.replace(tzinfo=None)
        if isinstance(self.zone, str):
            return self.instant.astimezone(zoneinfo.ZoneInfo(self.zone))
        return self.instant.astimezone(timezone(timedelta(seconds=self.zone)))

    @property
    def clock(self) -> datetime:
        """The local time without its zone."""
        return self.local.replace(tzinfo=None)

    def typed(self, time: datetime) -> "Moment":
        """Return the moment that a person in this zone means by `time`. Its offset counts if the zone is known."""
        return Moment(time, self.zone) if time.tzinfo and self.zone is not None else self.at_clock(time)

    def at_clock(self, clock: datetime) -> "Moment":
        """Return the moment at which this zone's clocks show `clock`."""
        return replace(self, instant=clock.replace(tzinfo=self.local.tzinfo or UTC).astimezone(UTC))

    def after(self, seconds: float) -> "Moment":
        """Return the moment so many `seconds` later, in the same zone."""
        return replace(self, instant=self.instant + timedelta(seconds=seconds))

    def __lt__(self, other: "Moment") -> bool:
        return self.instant < other.instant

    def __sub__(self, other: "Moment") -> float:
        """Return the seconds from `other` to this moment."""
        return (self.instant - other.instant).total_seconds()
