"""The one place that weighs a file's tags, name, length and zone, and settles on its time."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta, timezone, tzinfo

from dietsense.diary.study.moments import Moment
from dietsense.diary.study.stamps import Claims, Stamp

#: Two of a file's times that are further apart than this many seconds go to review.
DISAGREE_SECONDS = 120

_QUARTER = 900  # every zone's offset is a multiple of this
_FURTHEST_ZONE = 14 * 3600
_SHOWN = "%Y-%m-%d %H:%M:%S"


@dataclass(frozen=True)
class Verdict:
    """A file's start, best first, and the zone that the study gives it.

    `offset` is its local time with an offset, if the file gives that away. `doubt` says which of its times disagree.
    """

    stamps: list[Stamp]
    zone: tzinfo | None
    offset: datetime | None = None
    doubt: str | None = None


def weigh(claims: Claims, zone: tzinfo | None) -> Verdict:
    """Tags come before the name. The name, or else the kind of recorder, shows if a tag is the start or the end."""
    tags, name = claims.tags, claims.name
    if tags and claims.seconds:
        start = tags[0]
        stop = replace(start, time=start.time - timedelta(seconds=claims.seconds), source="metadata less length")
        readings = [stop, start] if claims.stops else [start, stop]
        if name:
            best = min(readings, key=lambda reading: _misfit(reading, name, zone))
            readings = [best] if _apart(best, name, zone)[0] <= DISAGREE_SECONDS else readings
        tags = [readings[0], *tags[1:]]
    stamps = [*tags, *filter(None, [name])]
    if not stamps:
        return Verdict([], zone)
    first, offset = stamps[0], None
    others = [stamp for stamp in stamps[1:] if _apart(first, stamp, zone)[0] > DISAGREE_SECONDS]
    doubt = f"Its times disagree: {' and '.join(map(_said, [first, *others]))}." if others else None
    if zone:
        offset = first.time.replace(tzinfo=zone)
    elif first.time.tzinfo and not first.universal:
        offset = first.time
    elif name and name not in others and (implied := _apart(first, name, None)[1]) is not None:
        local = name if first.universal else first
        offset = local.time.replace(tzinfo=timezone(timedelta(seconds=implied)))
    if name and name not in others and not name.rounding and first.source == "metadata less length":
        stamps = [name, *tags]  # the name is exact, and a stated length need not be
    return Verdict(stamps, zone, offset, doubt)


def place(verdict: Verdict, offsets: Sequence[datetime]) -> tuple[Moment, str] | str:
    """The file's moment and its source, or why it has none.

    A file without a zone takes the nearest of `offsets`, which are those of the participant's files.
    """
    for stamp in verdict.stamps:
        time, clock = stamp.time, stamp.time.replace(tzinfo=None)
        zone = verdict.zone or (verdict.offset and verdict.offset.tzinfo) or (None if stamp.universal else time.tzinfo)
        if zone is None and offsets:
            zone = min(offsets, key=lambda other: abs(other.replace(tzinfo=None) - clock)).tzinfo
        if time.tzinfo is None:
            time = time.replace(tzinfo=zone or UTC)
            if time.utcoffset() != time.replace(fold=1).utcoffset():
                return "has a time in the hour when the clocks change; give it with its UTC offset in times.csv"
        elif zone is None:
            continue
        return Moment.at(time, zone), stamp.source
    return "has a time in UTC only; pass --timezone" if verdict.stamps else "has no time; give one in times.csv"


def _misfit(reading: Stamp, name: Stamp, zone: tzinfo | None) -> tuple[float, bool]:
    """Lower for the reading that fits the name better. Of two that fit, one that needs an odd zone is the worse."""
    seconds, implied = _apart(reading, name, zone)
    return max(seconds, 5), bool((implied or 0) % 3600)


def _apart(first: Stamp, second: Stamp, zone: tzinfo | None) -> tuple[float, int | None]:
    """The seconds between two stamps, beyond the second's rounding.

    If one is in UTC and the other on an unknown clock, also the offset of the zone that brings them closest.
    """

    def seconds(times: Iterable[datetime], shift: float = 0) -> float:
        one, other = times
        later = (one.replace(tzinfo=None) - other.replace(tzinfo=None)).total_seconds() + shift
        return max(-later, later - second.rounding, 0)

    times = (first.time, second.time)
    if bool(first.time.tzinfo) == bool(second.time.tzinfo):
        return seconds(time.astimezone(UTC) if time.tzinfo else time for time in times), None
    aware = first if first.time.tzinfo else second
    clocks = [own for own in (zone, None if aware.universal else aware.time.tzinfo) if own]
    if clocks:
        return min(seconds(time.astimezone(own) if time.tzinfo else time for time in times) for own in clocks), None
    offsets = range(-_FURTHEST_ZONE, _FURTHEST_ZONE + 1, _QUARTER)
    return min((seconds(times, offset if aware is first else -offset), offset) for offset in offsets)


def _said(stamp: Stamp) -> str:
    return f"{stamp.source} {stamp.time.strftime(_SHOWN + (' UTC' if stamp.universal else ' %z')).strip()}"
