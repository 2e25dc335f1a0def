"""The time that a file itself states. Its modification time is never used: copying changes it."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from PIL import ExifTags

from dietsense.audio.decoding import open_audio, stated_seconds
from dietsense.vision.photos import open_image

_IN_NAME = re.compile(
    r"(?<!\d)(?P<year>20\d\d)(?P<dash>[-_.]?)(?P<month>\d\d)(?P=dash)(?P<day>\d\d)(?P<gap>[T _-]| at |)"
    r"(?P<hour>\d\d|\d(?=\D))(?P<colon>[-_.:h]?)(?P<minute>\d\d)(?:[-_.:m]?(?P<second>\d\d)(?:\.?\d{3})?)?(?!\d)"
    r"(?:\s?(?P<half>[AP]M)\b)?(?P<zone>Z(?![a-z])|\+\d\d:?\d\d|(?<=T\d{6})-\d{4})?",
    re.IGNORECASE,
)
_EXIF_TIMES = (
    (ExifTags.Base.DateTimeOriginal, ExifTags.Base.OffsetTimeOriginal),
    (ExifTags.Base.DateTimeDigitized, ExifTags.Base.OffsetTimeDigitized),
)
_EARLIEST_YEAR = 1990  # unset clocks and encoders write 1904 or 1970


@dataclass(frozen=True)
class Stamp:
    """A time, with an offset if the source gives one. `universal` marks UTC, which says nothing of local time."""

    time: datetime
    source: str
    universal: bool = False


def photo_stamps(path: Path) -> tuple[list[Stamp], str]:
    """The photo's times, best first, and its camera's name. EXIF's plain DateTime is a time of editing."""
    with open_image(path) as image:
        exif = image.getexif()
        tags = {**exif, **exif.get_ifd(ExifTags.IFD.Exif)}
    text = {tag: value.strip("\0 ") for tag, value in tags.items() if isinstance(value, str)}
    stamps = []
    for time_tag, offset_tag in _EXIF_TIMES:
        written = text.get(time_tag, "")
        written = written[:10].replace(":", "-") + written[10:]
        if time := _iso(written + text.get(offset_tag, "")) or _iso(written):
            stamps.append(Stamp(time, "EXIF"))
    camera = " ".join(text.get(tag, "") for tag in (ExifTags.Base.Make, ExifTags.Base.Model))
    return stamps + name_stamps(path.stem), camera


def recording_stamps(path: Path) -> list[Stamp]:
    """The times at which the recording may have started, best first."""
    with open_audio(path) as container:
        tags = {
            key.casefold(): value for key, value in (container.streams.audio[0].metadata | container.metadata).items()
        }
        length = timedelta(seconds=stated_seconds(container))
    named = name_stamps(path.stem)
    date, created = tags.get("date", ""), tags.get("creation_time", "")
    broadcast_wave = f"{re.sub(r'[:_./]', '-', date)} {re.sub(r'[-_.]', ':', created)}"
    for written in (tags.get("com.apple.quicktime.creationdate", ""), created, broadcast_wave, date):
        if time := _iso(written):
            if (
                named
                and _same_but_for_zone(time - length, named[0].time)
                and not _same_but_for_zone(time, named[0].time)
            ):
                return named  # this recorder writes the time at which it stopped
            return [Stamp(time, "metadata", universal=written.endswith("Z")), *named]
    return named


def name_stamps(stem: str) -> list[Stamp]:
    """The time in a name such as `IMG_20260302_123000` or `2026-03-02 at 12.30`."""
    match = _IN_NAME.search(stem)
    # In IMG_20260302_0001, the last digits are a counter.
    if not match or not (match["second"] or match["colon"] or match["gap"].upper() == "T"):
        return []
    hour = int(match["hour"])
    if match["half"]:
        hour = hour % 12 + 12 * (match["half"].upper() == "PM")
    zone = (match["zone"] or ("Z" if stem.startswith("PXL_") else "")).upper()  # Pixel phones name files in UTC
    clock = f"{hour:02}:{match['minute']}:{match['second'] or '00'}"
    time = _iso(f"{match['year']}-{match['month']}-{match['day']}T{clock}{zone}")
    return [Stamp(time, "file name", universal=zone == "Z")] if time else []


def _iso(text: str) -> datetime | None:
    try:
        time = datetime.fromisoformat(text)
    except ValueError:
        return None
    return time if time.year >= _EARLIEST_YEAR and re.search(r"[T ]\d\d:?\d\d", text) else None


def _same_but_for_zone(first: datetime, second: datetime) -> bool:
    apart = (first.replace(tzinfo=UTC) - second.replace(tzinfo=UTC)).total_seconds()
    return abs(apart) < 15 * 3600 and abs((apart + 450) % 900 - 450) < 5
