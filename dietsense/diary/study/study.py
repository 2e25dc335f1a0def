"""A study's files, each with its participant and its time."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from pathlib import Path

from dietsense.audio.decoding import AUDIO_SUFFIXES
from dietsense.diary.study.moments import Moment
from dietsense.diary.study.overrides import Overrides, read_overrides
from dietsense.diary.study.stamps import Stamp, photo_stamps, recording_stamps
from dietsense.errors import BadFileError, InputError
from dietsense.storage.files import PathLike, find_files, listing, relative_name, walk
from dietsense.tables.reading import TABLE_SUFFIXES
from dietsense.vision.photos import PHOTO_SUFFIXES

_KINDS = frozenset({"photo", "picture", "image", "dcim", "recording", "audio", "sound"})
#: Photos and recordings that a diary must not pass over in silence.
_UNREAD = frozenset(
    {".dng", ".cr2", ".cr3", ".nef", ".arw", ".gif", ".jxl", ".wma", ".dss", ".ds2", ".mov", ".mkv", ".avi"}
)


@dataclass(frozen=True)
class TimedFile:
    """`name` is the path below the study. `source` says where the time comes from."""

    name: str
    participant: str
    moment: Moment
    source: str

    @property
    def is_photo(self) -> bool:
        return Path(self.name).suffix.lower() in PHOTO_SUFFIXES


@dataclass(frozen=True)
class Study:
    """`untimed` has the (participant, name) of each file that is left out for want of a time."""

    paths: dict[str, Path]
    participants: list[str]
    files: list[TimedFile]
    untimed: list[tuple[str, str]]
    left_out: dict[str, str]
    failed: dict[str, str]


@dataclass(frozen=True)
class _Stamped:
    name: str
    stamps: list[Stamp]
    zone: tzinfo | None


def read_study(folder: PathLike, table: PathLike | None = None, zone: tzinfo | None = None) -> Study:
    """Each subfolder is a participant. A folder without such subfolders is a single participant."""
    folder = Path(folder)
    if folder.is_file():
        raise InputError(f"{folder} is a file. A study is a folder with a subfolder per participant.")
    paths = find_files(folder, PHOTO_SUFFIXES | AUDIO_SUFFIXES, "photos or recordings")
    table = table or _find_table(folder)
    alone = folder.resolve().name if _is_one_participant(paths) else None
    overrides = read_overrides(table, paths, alone) if table else Overrides()
    by_participant: defaultdict[str, list[_Stamped]] = defaultdict(list)
    left_out, failed = dict(overrides.left_out), {}
    left_out |= {relative_name(path, folder): "is in a format that is not read" for path in walk(folder, _UNREAD)}
    for name, path in paths.items():
        if not alone and "/" not in name:
            left_out[name] = "is in no participant's folder"
            continue
        own = by_participant[alone or name.split("/")[0]]
        try:
            own.append(_stamped(name, path, overrides, zone))
        except BadFileError as error:
            failed[name] = str(error)
    files, untimed = [], []
    for participant, stamped in by_participant.items():
        offsets = [s.time for file in stamped for s in file.stamps[:1] if s.time.tzinfo and not s.universal]
        offsets += [time for file in stamped for time in _implied_offset(file.stamps)]
        offsets += [s.time.replace(tzinfo=file.zone) for file in stamped for s in file.stamps[:1] if file.zone]
        for file in stamped:
            placed = _place(file, offsets)
            if isinstance(placed, str):
                left_out[file.name] = placed
                untimed.append((participant, file.name))
            else:
                files.append(TimedFile(file.name, participant, *placed))
    return Study(paths, list(by_participant), files, untimed, left_out | overrides.unused(), failed)


def _is_one_participant(names: Collection[str]) -> bool:
    """Folders such as `photos` and `recordings` are kinds of file, not people."""
    tops = {name.split("/")[0] for name in names if "/" in name}
    if any(top.casefold().removesuffix("s") not in _KINDS for top in tops):
        return False
    if deeper := next((name for name in names if name.count("/") > 1), None):
        raise InputError(
            f"The study's folders ({listing(sorted(tops))}) are not participants, and it is unclear whose {deeper} is. "
            "Put each participant's files in one folder of their own, at the top of the study."
        )
    return True


def _find_table(folder: Path) -> Path | None:
    tables = [
        path for path in folder.iterdir() if path.stem.casefold() == "times" and path.suffix.lower() in TABLE_SUFFIXES
    ]
    if len(tables) > 1:
        raise InputError(
            f"The study has several tables: {listing(sorted(p.name for p in tables))}. Choose with --times."
        )
    return tables[0] if tables else None


def _stamped(name: str, path: Path, overrides: Overrides, zone: tzinfo | None) -> _Stamped:
    """The file's times. A time from the table is final; the file's own are moved by its clock offset."""
    if path.suffix.lower() in PHOTO_SUFFIXES:
        stamps, camera = photo_stamps(path)
        device = f"photos camera {camera}"
    else:
        stamps, device = recording_stamps(path), "recordings recorder audio"
    offset = overrides.offset.get(name, device) or timedelta()
    stamps = [replace(stamp, time=stamp.time + offset) for stamp in stamps]
    if time := overrides.time.get(name, device):
        stamps = [Stamp(time, "table", universal=time.utcoffset() == timedelta())]
    return _Stamped(name, stamps, overrides.timezone.get(name, device) or zone)


def _implied_offset(stamps: list[Stamp]) -> list[datetime]:
    """A file that states both UTC and local time gives its offset away."""
    if len(stamps) < 2 or stamps[0].universal == stamps[-1].universal:
        return []
    universal, local = sorted((stamps[0], stamps[-1]), key=lambda stamp: not stamp.universal)
    apart = (local.time.replace(tzinfo=UTC) - universal.time).total_seconds()
    quarters = round(apart / 900)
    fits = local.time.tzinfo is None and abs(quarters) <= 56 and abs(apart - 900 * quarters) < 60
    return [local.time.replace(tzinfo=timezone(timedelta(minutes=15 * quarters)))] if fits else []


def _place(file: _Stamped, offsets: list[datetime]) -> tuple[Moment, str] | str:
    """The file's moment and its source, or why it has none.

    A file without a zone takes that of the participant's nearest file that has one.
    """
    for stamp in file.stamps:
        time, clock = stamp.time, stamp.time.replace(tzinfo=None)
        zone = file.zone or (None if stamp.universal else time.tzinfo)
        if zone is None and offsets:
            zone = min(offsets, key=lambda other: abs(other.replace(tzinfo=None) - clock)).tzinfo
        if time.tzinfo is None:
            time = time.replace(tzinfo=zone or UTC)
            if time.utcoffset() != time.replace(fold=1).utcoffset():
                return "has a time in the hour when the clocks change; give it with its UTC offset in times.csv"
        elif zone is None:
            continue
        return Moment.at(time, zone), stamp.source
    return "has a time in UTC only; pass --timezone" if file.stamps else "has no time; give one in times.csv"
