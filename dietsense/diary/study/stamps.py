"""Every time that a file itself states. Its modification time is never used: copying changes it."""

import re
import unicodedata
import wave
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

import guano
from PIL import ExifTags, Image

from dietsense.audio.decoding import open_audio, stated_seconds
from dietsense.diary.study.typed_times import read_times, read_zone
from dietsense.errors import InputError
from dietsense.vision.photos import open_image

_HALVES = {"am": 0, "pm": 12, "上午": 0, "下午": 12, "午前": 0, "午後": 12, "오전": 0, "오후": 12}
_HALF = r"[ap]\.?\s?m\.?|[上下]午|午[前後]|오[전후]"
_IN_NAME = re.compile(
    r"(?P<in_utc>PXL_|GMT|UTC[_ -]?)?(?<!\d)(?P<year>20\d\d)(?P<dash>[-_.]?)(?P<month>\d\d)(?P=dash)(?P<day>\d\d)"
    r"(?P<gap>[T\s_-]|,?\s(?:at|um|om|à|às|a las?|alle|kl\.?|-)\s|)"
    rf"(?:(?P<half_before>{_HALF})\s?)?"
    r"(?P<hour>\d\d|\d(?=\D))(?P<colon>[-_.:h]?)(?P<minute>\d\d)(?:[-_.:m]?(?P<second>\d\d)(?:\.?\d{3})?)?(?!\d)"
    rf"(?:[\s_-]?(?P<half>{_HALF})(?![a-z\d]))?"
    r"(?P<utc>Z(?![a-z])|[\s_-]?\(?(?:UTC|GMT)(?![a-z]))?"
    r"(?P<offset>(?(utc)[+-]\d\d?(?::?\d\d)?|(?:\s?\+\d\d:?\d\d|\s?-(?:0[1-9]|1[0-2]):?[03]0))(?!\d))?",
    re.IGNORECASE,
)
_AUDIOMOTH = re.compile(r"Recorded at (\d\d:\d\d:\d\d) (\d\d)/(\d\d)/(\d{4}) \((UTC[-+:\d]*)\)")
_EXIF_TIMES = (
    (ExifTags.Base.DateTimeOriginal, ExifTags.Base.OffsetTimeOriginal),
    (ExifTags.Base.DateTimeDigitized, ExifTags.Base.OffsetTimeDigitized),
)
_XMP_TIMES = ("DateTimeOriginal", "DateCreated", "CreateDate")
_EARLIEST_YEAR = 1990  # unset clocks and encoders write 1904 or 1970


@dataclass(frozen=True)
class Stamp:
    """A time, with an offset if the source gives one. `universal` marks UTC, which says nothing of local time.

    The true time may be up to `rounding` seconds later.
    """

    time: datetime
    source: str
    universal: bool = False
    rounding: float = 0


@dataclass(frozen=True)
class Claims:
    """What a file says of its time: in its `tags`, best first, and in its `name`.

    `stops` says that the recorder is known to write the time at which it stopped, `seconds` after it started.
    """

    tags: list[Stamp]
    name: Stamp | None
    device: str = ""
    seconds: float = 0
    stops: bool = False

    def moved(self, offset: timedelta) -> "Claims":
        tags = [replace(stamp, time=stamp.time + offset) for stamp in self.tags]
        return replace(self, tags=tags, name=self.name and replace(self.name, time=self.name.time + offset))


def photo_claims(path: Path) -> Claims:
    """EXIF's plain DateTime is a time of editing, and so may XMP's and PNG's be if EXIF has a time of capture."""
    with open_image(path) as image:
        exif = image.getexif()
        tags = {**exif, **exif.get_ifd(ExifTags.IFD.Exif)}
        text = {tag: value.strip("\0 ") for tag, value in tags.items() if isinstance(value, str)}
        stamps = _exif_stamps(text) or _xmp_stamps(image) or _written(image.info.get("Creation Time", ""), "PNG text")
    camera = " ".join(text.get(tag, "") for tag in (ExifTags.Base.Make, ExifTags.Base.Model))
    return Claims(stamps[:1], name_stamp(path.stem), camera)


def recording_claims(path: Path) -> Claims:
    with open_audio(path) as container:
        pairs = (container.streams.audio[0].metadata | container.metadata).items()
        tags, seconds = {key.casefold(): value for key, value in pairs}, stated_seconds(container)
    named, stamps = name_stamp(path.stem), _guano_stamps(path)
    if moth := _AUDIOMOTH.match(tags.get("comment", "")):
        stamps += _written(f"{moth[4]}-{moth[3]}-{moth[2]} {moth[1]} {moth[5]}", "metadata")
    if named and any(stamp.time.replace(tzinfo=None) == named.time for stamp in stamps):
        named = None  # these recorders name a file by the clock of its tag, so the name is no local time
    date, created = tags.get("date", ""), tags.get("creation_time", "")
    broadcast_wave = f"{re.sub(r'[:_./]', '-', date)} {re.sub(r'[-_.]', ':', created)}"
    for written in (tags.get("com.apple.quicktime.creationdate", ""), created, broadcast_wave, date):
        if time := _iso(written):
            stamps.append(Stamp(time, "metadata", universal=written.endswith("Z")))
            break
    return Claims(stamps, named, seconds=seconds, stops="com.android.version" in tags)


def name_stamp(stem: str) -> Stamp | None:
    """The time in a name such as `IMG_20260302_123000` or `2026-03-02 at 7.15.02 p.m.`. Pixel phones name in UTC."""
    match = _IN_NAME.search(unicodedata.normalize("NFC", stem))
    # In IMG_20260302_0001, the last digits are a counter.
    if not match or not (match["second"] or match["colon"] or match["gap"].upper() == "T"):
        return None
    hour, half = int(match["hour"]), re.sub(r"[.\s]", "", match["half"] or match["half_before"] or "").lower()
    if half and hour <= 12:
        hour = hour % 12 + _HALVES[half]
    time = _iso(
        f"{match['year']}-{match['month']}-{match['day']}T{hour:02}:{match['minute']}:{match['second'] or '00'}"
    )
    try:
        zone = read_zone(match["offset"].strip(), stem) if match["offset"] else None
    except InputError:  # a plus and a number, but no offset
        zone = None
    universal = bool(match["utc"] or match["in_utc"]) and not zone
    rounding = 0 if match["second"] else 60
    return Stamp(time.replace(tzinfo=UTC if universal else zone), "file name", universal, rounding) if time else None


def _exif_stamps(text: dict[int, str]) -> list[Stamp]:
    stamps = []
    for time_tag, offset_tag in _EXIF_TIMES:
        written = text.get(time_tag, "")
        written = written[:10].replace(":", "-") + written[10:]
        if time := _iso(written + text.get(offset_tag, "")) or _iso(written):
            stamps.append(Stamp(time, "EXIF"))
    return stamps


def _xmp_stamps(image: Image.Image) -> list[Stamp]:
    def leaves(tree: object) -> Iterator[tuple[str, str]]:
        for key, value in tree.items() if isinstance(tree, dict) else enumerate(tree) if isinstance(tree, list) else ():
            yield from [(str(key), value)] if isinstance(value, str) else leaves(value)

    try:
        values = dict(leaves(image.getxmp()))
    except (SyntaxError, ValueError):  # broken XMP leaves a good photo
        return []
    return [stamp for name in _XMP_TIMES for stamp in _written(values.get(name, ""), "XMP")]


def _guano_stamps(path: Path) -> list[Stamp]:
    if path.suffix.lower() != ".wav":
        return []
    try:
        return _written(str(guano.GuanoFile(str(path)).get("Timestamp", "")), "metadata")
    except (ValueError, EOFError, OSError, wave.Error):
        return []


def _written(text: str, source: str) -> list[Stamp]:
    """A tag in any of the forms that programs write, if it holds a date and a time of day."""
    try:
        (time,) = read_times([(text, source)])
    except InputError:
        return []
    return [Stamp(time, source, universal=time.utcoffset() == timedelta())]


def _iso(text: str) -> datetime | None:
    try:
        time = datetime.fromisoformat(text)
    except ValueError:
        return None
    return time if time.year >= _EARLIEST_YEAR and re.search(r"[T ]\d\d:?\d\d", text) else None
