"""The one place that weighs a file's tags, name, length and zone, and settles on its time."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from typing import NamedTuple

from dietsense.diary.study.moments import Moment
from dietsense.diary.study.stamps import Stamp, StatedTimes

#: Two of a file's times that are further apart than this many seconds go to review.
DISAGREE_SECONDS = 120

_QUARTER_HOUR = 900  # every zone's offset is a multiple of this
_FURTHEST_ZONE = 14 * 3600
_TIME_FORMAT = "%Y-%m-%d %H:%M:%S"
_END_LESS_LENGTH = "metadata less length"


@dataclass(frozen=True)
class RankedTimes:
    """The `stamps` of a file's start, best first, and the `zone` that the study gives it.

    `zoned_time` is its local time with an offset, if the file gives that away. `disagreement` says which of its times
    disagree.
    """

    stamps: list[Stamp]
    zone: tzinfo | None
    zoned_time: datetime | None = None
    disagreement: str | None = None


class _Distance(NamedTuple):
    """The `seconds` between two stamps, beyond the second's rounding.

    If one is in UTC and the other on an unknown clock, `implied_offset` is that of the zone that brings them closest.
    """

    seconds: float
    implied_offset: int | None = None


def rank_times(stated: StatedTimes, zone: tzinfo | None) -> RankedTimes:
    """Return the times that a file has `stated`, the best first. `zone` is the one that the study gives it, if any.

    Tags come before the name.
    """
    tags, name = stated.tags, stated.name
    if tags and stated.seconds:
        tags = [_recording_start(stated, zone), *tags[1:]]
    stamps = [*tags, name] if name else list(tags)
    if not stamps:
        return RankedTimes(stamps=[], zone=zone)
    best = stamps[0]
    disagreeing = [stamp for stamp in stamps[1:] if _distance(best, stamp, zone).seconds > DISAGREE_SECONDS]
    disagreement = None
    if disagreeing:
        disagreement = f"Its times disagree: {' and '.join(map(_describe, [best, *disagreeing]))}."
    agreeing_name = None if name in disagreeing else name
    if agreeing_name and not agreeing_name.rounding and best.source == _END_LESS_LENGTH:
        stamps = [agreeing_name, *tags]  # the name is exact, and a stated length need not be
    zoned_time = _zoned_time(best, agreeing_name, zone)
    return RankedTimes(stamps=stamps, zone=zone, zoned_time=zoned_time, disagreement=disagreement)


def _recording_start(stated: StatedTimes, zone: tzinfo | None) -> Stamp:
    """The name, or else the kind of recorder, shows whether the best tag is the recording's start or its end."""
    if_start = stated.tags[0]
    if_end = replace(if_start, time=if_start.time - timedelta(seconds=stated.seconds), source=_END_LESS_LENGTH)
    candidates = [if_end, if_start] if stated.stamps_end else [if_start, if_end]
    if name := stated.name:
        closest = min(candidates, key=lambda candidate: _mismatch(candidate, name, zone))
        if _distance(closest, name, zone).seconds <= DISAGREE_SECONDS:
            return closest
    return candidates[0]


def _zoned_time(best: Stamp, name: Stamp | None, zone: tzinfo | None) -> datetime | None:
    """The local time with its offset: from the study's zone, from the stamp, or from a local time beside one in UTC."""
    if zone:
        return best.time.replace(tzinfo=zone)
    if best.time.tzinfo and not best.universal:
        return best.time
    if not name:
        return None
    implied_offset = _distance(best, name, None).implied_offset
    if implied_offset is None:
        return None
    local = name if best.universal else best
    return local.time.replace(tzinfo=timezone(timedelta(seconds=implied_offset)))


def settle_time(ranked: RankedTimes, zoned_times: Sequence[datetime]) -> tuple[Moment, str] | str:
    """Return the moment of the file with these `ranked` times and the moment's source, or else why it has none.

    A file without a zone takes that of the nearest of `zoned_times`, which are those of the participant's files.
    """
    for stamp in ranked.stamps:
        time = stamp.time
        zone = _zone_of(stamp, ranked, zoned_times)
        if time.tzinfo is None:
            time = time.replace(tzinfo=zone or UTC)
            if time.utcoffset() != time.replace(fold=1).utcoffset():
                return "has a time in the hour when the clocks change; give it with its UTC offset in times.csv"
        elif zone is None:
            continue
        return Moment.at(time, zone), stamp.source
    return "has a time in UTC only; pass --timezone" if ranked.stamps else "has no time; give one in times.csv"


def _zone_of(stamp: Stamp, ranked: RankedTimes, zoned_times: Sequence[datetime]) -> tzinfo | None:
    if ranked.zone:
        return ranked.zone
    if ranked.zoned_time:
        return ranked.zoned_time.tzinfo
    if stamp.time.tzinfo and not stamp.universal:
        return stamp.time.tzinfo
    if not zoned_times:
        return None
    clock = stamp.time.replace(tzinfo=None)
    return min(zoned_times, key=lambda zoned_time: abs(zoned_time.replace(tzinfo=None) - clock)).tzinfo


def _mismatch(candidate: Stamp, name: Stamp, zone: tzinfo | None) -> tuple[float, bool]:
    """Lower for the candidate that fits the name better. Of two that fit, one that needs an odd zone is the worse."""
    seconds, implied_offset = _distance(candidate, name, zone)
    needs_odd_zone = bool((implied_offset or 0) % 3600)
    return max(seconds, 5), needs_odd_zone


def _distance(first: Stamp, second: Stamp, zone: tzinfo | None) -> _Distance:
    def lead_in(clock_zone: tzinfo | None) -> float:
        """How far `first` is ahead of `second` on the clocks of a zone, or with None, as they are written."""
        return (_clock_in(first.time, clock_zone) - _clock_in(second.time, clock_zone)).total_seconds()

    def beyond_rounding(lead: float) -> float:
        return max(-lead, lead - second.rounding, 0)

    if bool(first.time.tzinfo) == bool(second.time.tzinfo):
        return _Distance(beyond_rounding(lead_in(UTC)))
    aware = first if first.time.tzinfo else second
    known_zones = [zone] if zone else []
    if aware.time.tzinfo and not aware.universal:
        known_zones.append(aware.time.tzinfo)
    if known_zones:
        return _Distance(min(beyond_rounding(lead_in(known_zone)) for known_zone in known_zones))
    written_lead = lead_in(None)
    sign = 1 if aware is first else -1
    offsets = range(-_FURTHEST_ZONE, _FURTHEST_ZONE + 1, _QUARTER_HOUR)
    return min(_Distance(beyond_rounding(written_lead + sign * offset), offset) for offset in offsets)


def _clock_in(time: datetime, zone: tzinfo | None) -> datetime:
    """What the clocks of `zone` show at `time`. Without a zone or an offset, the time stays as it is written."""
    if zone and time.tzinfo:
        time = time.astimezone(zone)
    return time.replace(tzinfo=None)


def _describe(stamp: Stamp) -> str:
    zone_format = "UTC" if stamp.universal else "%z"
    time = stamp.time.strftime(f"{_TIME_FORMAT} {zone_format}").strip()
    return f"{stamp.source} {time}"
