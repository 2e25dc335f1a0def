"""The diary's table: a time for a file, and a clock offset or time zone for a file, folder or device."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import datetime, timedelta, tzinfo
from typing import Generic, TypeVar

from dietsense.audio.decoding import AUDIO_SUFFIXES
from dietsense.diary.study.rows import COLUMNS, Subjects, standard_rows
from dietsense.diary.study.typed_times import read_offset, read_times, read_zone
from dietsense.errors import InputError
from dietsense.storage.files import PathLike
from dietsense.tables.cells import check_thousands
from dietsense.tables.columns import find_column, no_column
from dietsense.tables.matching import disagreement, expecting
from dietsense.tables.reading import read_table
from dietsense.vision.photos import PHOTO_SUFFIXES

Value = TypeVar("Value")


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
    subjects = Subjects(files, alone)
    known = (name for names in COLUMNS.values() for name in names)
    table = read_table(source, expecting([*files, *subjects.folders], AUDIO_SUFFIXES | PHOTO_SUFFIXES, *known))
    columns = {name: find_column(table.columns, *spellings) for name, spellings in COLUMNS.items()}
    for needed in (("time", "date", "offset", "timezone"), ("file", "participant", "device")):
        if not any(columns[name] for name in needed):
            raise no_column(table.name, needed[0], table.columns, f"It needs one of: {', '.join(needed)}.")
    rows = standard_rows(table, columns)
    timed = [row for row in rows if row.cells["time"]]
    times = dict(
        zip((row.place for row in timed), read_times([(r.cells["time"], r.place) for r in timed]), strict=True)
    )
    amounts = ((re.sub(r" ?[a-z]+$", "", row.cells["offset"].casefold().replace("−", "-")), row.place) for row in rows)
    check_thousands(amounts, whole=True)
    unread = (column for column in table.columns if not any(find_column([column], *own) for own in COLUMNS.values()))
    cause = f"is not a column that the diary reads ({', '.join(COLUMNS)})"
    overrides = Overrides(left_out={f"'{column}' ({table.name})": cause for column in unread})
    for row in rows:
        cells = row.cells
        time = times.get(row.place)
        offset = read_offset(cells["offset"], row.place) if cells["offset"] else None
        zone = read_zone(cells["timezone"], row.place) if cells["timezone"] else None
        path, device = subjects.find(row), "" if time else cells["device"].casefold()
        if path is None:
            overrides.left_out[f"{cells['file'] or cells['participant']} ({row.place})"] = "has a row but no file"
            continue
        if time and (not path or path in subjects.folders):
            raise InputError(f"{row.place}: a time belongs to one file, and this row names none.")
        if time:
            overrides.time.add(path, device, time, row.place)
        if offset is not None:
            overrides.offset.add(path, device, offset, row.place)
        if zone:
            overrides.timezone.add(path, device, zone, row.place)
    return overrides
