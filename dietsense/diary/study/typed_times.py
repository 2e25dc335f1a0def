"""Times, clock offsets and time zones as people type them."""

import re
import warnings
import zoneinfo
from collections.abc import Sequence
from datetime import datetime, timedelta, timezone, tzinfo
from functools import cache

from dateutil import parser

from dietsense.errors import DietsenseError, InputError
from dietsense.tables.cells import number

_YEAR_LAST = re.compile(r"(?<![\d:.-])(\d{1,2})([./-])(\d{1,2})\2(\d{4}|\d\d)(?!\d)")
_UNITS = {"": 1, "s": 1, "sec": 1, "second": 1, "m": 60, "min": 60, "minute": 60, "h": 3600, "hour": 3600}


def read_times(cells: Sequence[tuple[str, str]]) -> list[datetime]:
    """Read a column of (text, place). `03/04/2026` needs another cell that shows whether days come first."""
    dates = [match for text, _ in cells if (match := _YEAR_LAST.search(text))]
    orders = {True for date in dates if int(date[1]) > 12 or date[2] == "."} | {False for d in dates if int(d[3]) > 12}
    times = []
    for text, place in cells:
        date = _YEAR_LAST.search(text)
        if date and len(orders) != 1 and int(date[1]) != int(date[3]):
            raise InputError(f"{place}: '{text}' could have the day or the month first. Write it as YYYY-MM-DD HH:MM.")
        times.append(_read_time(text, place, day_first=bool(date) and orders == {True}))
    return times


def _read_time(text: str, place: str, day_first: bool) -> datetime:
    if re.fullmatch(r"[3-6]\d{4}[.,]\d+", text):  # a spreadsheet's date without its format: days, and their fraction
        return datetime(1899, 12, 30) + timedelta(seconds=round(86_400 * float(text.replace(",", "."))))
    spelled = re.sub(r"^(\d{4}):(\d\d):(\d\d)", r"\1-\2-\3", text)  # as EXIF viewers show it
    spelled = re.sub(r"(UTC|GMT) ?(?=[+-])", "", spelled)  # the parser would reverse the sign of UTC+2
    try:
        with warnings.catch_warnings(action="error"):
            # A part that the text leaves out shows as a difference between the two readings.
            first, second = (
                parser.parse(spelled, default=default, dayfirst=day_first, tzinfos=_only_utc)
                for default in (datetime(2001, 1, 1, 0, 0), datetime(2002, 3, 3, 3, 3))
            )
        if first == second and 1990 <= first.year < 2200:
            return first
    except (ValueError, OverflowError, Warning):
        pass
    raise InputError(f"{place}: '{text}' is not a date with a time of day. Write it as YYYY-MM-DD HH:MM.")


def _only_utc(name: str | None, offset: int | None) -> tzinfo | None:
    if offset is None and name:
        raise ValueError("abbreviations such as CST name several zones")
    return None if offset is None else timezone(timedelta(seconds=offset))


def read_offset(text: str, place: str) -> timedelta:
    """`-90`, `+2 min`, `1 h` or `-00:01:30`. A bare number is in seconds."""
    text = text.replace("−", "-")
    seconds = None
    if clock := re.fullmatch(r"([+-]?)(\d{1,4}):(\d\d):(\d\d)", text):
        seconds = (3600 * int(clock[2]) + 60 * int(clock[3]) + int(clock[4])) * (-1.0 if clock[1] == "-" else 1.0)
    elif amount := re.fullmatch(rf"(.*?) ?({'|'.join(filter(None, _UNITS))}|)s?", text.casefold()):
        value = number(amount[1])
        seconds = None if value is None or text.endswith("ms") else value * _UNITS[amount[2]]
    if seconds is None or abs(seconds) > 2e9:
        raise InputError(f"{place}: '{text}' is not a clock offset. Write seconds, '2 min', '1 h' or h:mm:ss.")
    return timedelta(seconds=seconds)


@cache
def _zone_names() -> dict[str, str]:
    return {name.casefold(): name for name in zoneinfo.available_timezones() - {"localtime"}}


def read_zone(text: str, place: str, error: type[DietsenseError] = InputError) -> tzinfo:
    """`Europe/Berlin`, `UTC` or `+02:00`. Other text raises `error`."""
    fixed = re.fullmatch(r"(?:UTC|GMT)? ?([+-])(0?\d|1[0-4])(?::?([0-5]\d))?", text, re.IGNORECASE)
    if fixed:
        return timezone(int(f"{fixed[1]}1") * timedelta(hours=int(fixed[2]), minutes=int(fixed[3] or 0)))
    if name := _zone_names().get(text.casefold().replace(" ", "_")):
        return zoneinfo.ZoneInfo(name)
    raise error(f"{place}: '{text}' is not a time zone. Write one such as Europe/Berlin or +02:00.")
