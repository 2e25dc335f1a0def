"""The diary's table: a time for a file, and a clock offset or time zone for a file, folder or device."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import datetime, timedelta, tzinfo
from pathlib import PurePosixPath
from typing import Generic, TypeVar

from dietsense.audio.decoding import AUDIO_SUFFIXES
from dietsense.diary.study.typed_times import read_offset, read_times, read_zone
from dietsense.errors import InputError
from dietsense.storage.files import PathLike, listing
from dietsense.tables.cells import check_thousands, is_missing
from dietsense.tables.columns import FILE_COLUMNS, find_column, no_column
from dietsense.tables.matching import FileIndex, disagreement, expecting
from dietsense.tables.reading import Row, Table, read_table
from dietsense.vision.photos import PHOTO_SUFFIXES

Value = TypeVar("Value")

_COLUMNS = {
    "file": (*(name for name in FILE_COLUMNS if name != "id"), "folder"),
    "participant": ("participant", "participant_id", "subject_id", "subject"),
    "device": ("device", "camera"),
    "time": ("time", "datetime", "timestamp", "start", "start_time"),
    "date": ("date", "day"),
    "offset": ("offset", "clock_offset", "offset_seconds", "offset_s"),
    "timezone": ("timezone", "zone", "tz"),
}


@dataclass(frozen=True)
class Device:
    """In lower case: the words for a kind of device, and its make and model."""

    kind: str
    model: str


@dataclass
class Rules(Generic[Value]):
    """One setting's rows, as `by_path[path][device]` = (value, place).

    The path '' is the whole study, and the device '' is any.
    """

    setting: str
    by_path: dict[str, dict[str, tuple[Value, str]]] = field(default_factory=dict)
    fitted: set[str] = field(default_factory=set)

    def add(self, path: str, device: str, value: Value, place: str) -> None:
        earlier = self.by_path.setdefault(path, {}).setdefault(device, (value, place))
        if earlier[0] != value:
            raise disagreement(path or "the study", f"the {self.setting}", earlier, (value, place))

    def get(self, name: str, device: Device) -> Value | None:
        """The value from the row nearest to the file. Of those, a make or model beats a kind, and a kind beats any."""
        parts, fitting = name.split("/"), []
        for depth in range(len(parts) + 1):
            for wanted, (value, place) in self.by_path.get("/".join(parts[:depth]), {}).items():
                if wanted in device.kind or wanted in device.model:
                    fitting.append(((depth, wanted not in device.kind, len(wanted)), value))
                    self.fitted.add(place)
        return max(fitting, key=lambda rule: rule[0])[1] if fitting else None

    def unfitted(self) -> list[str]:
        """The places of the rows for a device that no file came from."""
        rules = (rule for own in self.by_path.values() for rule in own.items())
        return [place for device, (_, place) in rules if device and place not in self.fitted]


@dataclass
class Overrides:
    time: Rules[datetime] = field(default_factory=lambda: Rules("time"))
    offset: Rules[timedelta] = field(default_factory=lambda: Rules("offset"))
    timezone: Rules[tzinfo] = field(default_factory=lambda: Rules("timezone"))
    left_out: dict[str, str] = field(default_factory=dict)

    def unused(self) -> dict[str, str]:
        return dict.fromkeys(self.offset.unfitted() + self.timezone.unfitted(), "names a device that made no file")


def read_overrides(source: PathLike, files: Collection[str], alone: str | None) -> Overrides:
    """`alone` is the participant of a study without participants' folders."""
    folders = {str(folder) for name in files for folder in PurePosixPath(name).parents if folder.name}
    known = (name for names in _COLUMNS.values() for name in names)
    table = read_table(source, expecting([*files, *folders], AUDIO_SUFFIXES | PHOTO_SUFFIXES, *known))
    rows = [Row(cells, row.place) for row, cells in zip(table.rows, _standard_cells(table), strict=True)]
    timed = [row for row in rows if row.cells["time"]]
    times = dict(
        zip((row.place for row in timed), read_times([(r.cells["time"], r.place) for r in timed]), strict=True)
    )
    amounts = ((re.sub(r" ?[a-z]+$", "", row.cells["offset"].casefold().replace("−", "-")), row.place) for row in rows)
    check_thousands(amounts, whole=True)
    indexes = (FileIndex(files, AUDIO_SUFFIXES | PHOTO_SUFFIXES), FileIndex(folders, ()))
    unread = (column for column in table.columns if not any(find_column([column], *own) for own in _COLUMNS.values()))
    cause = f"is not a column that the diary reads ({', '.join(_COLUMNS)})"
    overrides = Overrides(left_out={f"'{column}' ({table.name})": cause for column in unread})
    for row in rows:
        cells = row.cells
        if alone and cells["participant"].casefold() == alone.casefold():
            cells["participant"] = ""
        time = times.get(row.place)
        offset = read_offset(cells["offset"], row.place) if cells["offset"] else None
        zone = read_zone(cells["timezone"], row.place) if cells["timezone"] else None
        path, device = _subject(row, *indexes), "" if time else cells["device"].casefold()
        if path is None:
            overrides.left_out[f"{cells['file'] or cells['participant']} ({row.place})"] = "has a row but no file"
            continue
        if time and (not path or path in folders):
            raise InputError(f"{row.place}: a time belongs to one file, and this row names none.")
        if time:
            overrides.time.add(path, device, time, row.place)
        if offset is not None:
            overrides.offset.add(path, device, offset, row.place)
        if zone:
            overrides.timezone.add(path, device, zone, row.place)
    return overrides


def _standard_cells(table: Table) -> list[dict[str, str]]:
    """Each row under the standard column names, with a separate date joined to its time."""
    columns = {name: find_column(table.columns, *spellings) for name, spellings in _COLUMNS.items()}
    for needed in (("time", "date", "offset", "timezone"), ("file", "participant", "device")):
        if not any(columns[name] for name in needed):
            raise no_column(table.name, needed[0], table.columns, f"It needs one of: {', '.join(needed)}.")
    rows = []
    for row in table.rows:
        cells = {name: row.cells[column] if column else "" for name, column in columns.items()}
        cells = {name: "" if is_missing(text) and name != "participant" else text for name, text in cells.items()}
        if cells["date"]:
            day = cells["date"].removesuffix(" 00:00:00")  # a workbook's date cell
            cells["time"] = f"{day} {cells['time']}".strip()
        rows.append(cells)
    return rows


def _subject(row: Row, files: FileIndex, folders: FileIndex) -> str | None:
    """The file or folder that a row is about. None if there is no such thing."""
    name, participant = row.cells["file"], row.cells["participant"]
    home = [folder for folder in folders.find(participant)[0] if "/" not in folder] if participant else []
    if participant and not home:
        return None
    if not name:
        return home[0] if home else ""
    for index in (files, folders):
        for spelled in (f"{participant}/{name}", name):
            found, agree = index.find(spelled)
            # Phones number their photos alike, so a row never reaches into another participant's folder.
            found = [path for path in found if agree and (not home or path.split("/")[0] in home)]
            if len(found) == 1:
                return found[0]
            if found and spelled == name:
                raise InputError(f"{row.place}: '{name}' matches {listing(found)}. Give its folder and extension.")
    return None
