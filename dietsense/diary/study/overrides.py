"""The diary's table: a time for a file, and a clock offset or time zone for a file, folder or device."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Any

from dietsense.audio.decoding import AUDIO_SUFFIXES
from dietsense.diary.study.typed_times import read_offset, read_times, read_zone
from dietsense.errors import InputError
from dietsense.storage.files import PathLike, listing
from dietsense.tables.cells import is_missing
from dietsense.tables.matching import FileIndex, disagreement
from dietsense.tables.reading import FILE_COLUMNS, Row, Table, find_column, no_column, read_table
from dietsense.vision.photos import PHOTO_SUFFIXES

_COLUMNS = {
    "file": (*(name for name in FILE_COLUMNS if name != "id"), "folder"),
    "participant": ("participant", "participant_id", "subject_id", "subject"),
    "device": ("device", "camera"),
    "time": ("time", "datetime", "timestamp", "start", "start_time"),
    "date": ("date", "day"),
    "offset": ("offset", "clock_offset", "offset_seconds", "offset_s"),
    "timezone": ("timezone", "zone", "tz"),
}


@dataclass
class Overrides:
    """`rules[setting][path][device]` is (value, place). The path '' is the whole study; the device '' is any."""

    rules: dict[str, dict[str, dict[str, tuple[Any, str]]]] = field(default_factory=lambda: defaultdict(dict))
    left_out: dict[str, str] = field(default_factory=dict)
    used: set[str] = field(default_factory=set)

    def get(self, setting: str, name: str, device: str) -> Any:
        """The value from the row nearest to the file, or None. A row for its device beats one for any."""
        parts = name.split("/")
        for path in ("/".join(parts[:depth]) for depth in range(len(parts), -1, -1)):
            rules = self.rules[setting].get(path, {})
            if fitting := [wanted for wanted in rules if wanted in device.casefold()]:
                value, place = rules[max(fitting, key=len)]
                self.used.add(place)
                return value
        return None

    def unused(self) -> dict[str, str]:
        """Rows for a device that no file came from."""
        rules = (rule for by_path in self.rules.values() for rules in by_path.values() for rule in rules.items())
        return {
            place: "names a device that made no file"
            for device, (_, place) in rules
            if device and place not in self.used
        }


def read_overrides(path: PathLike, files: Collection[str], alone: str | None) -> Overrides:
    """`alone` is the participant of a study without participants' folders."""
    table = read_table(path)
    rows = [Row(cells, row.place) for row, cells in zip(table.rows, _standard_cells(table), strict=True)]
    timed = [row for row in rows if row.cells["time"]]
    times = dict(
        zip((row.place for row in timed), read_times([(r.cells["time"], r.place) for r in timed]), strict=True)
    )
    folders = {str(folder) for name in files for folder in PurePosixPath(name).parents if folder.name}
    indexes = (FileIndex(files, AUDIO_SUFFIXES | PHOTO_SUFFIXES), FileIndex(folders, ()))
    unread = (column for column in table.columns if not any(find_column([column], *own) for own in _COLUMNS.values()))
    cause = f"is not a column that the diary reads ({', '.join(_COLUMNS)})"
    overrides = Overrides(left_out={f"'{column}' ({table.name})": cause for column in unread})
    for row in rows:
        cells = row.cells
        if alone and cells["participant"].casefold() == alone.casefold():
            cells["participant"] = ""
        values = {
            "time": times.get(row.place),
            "offset": read_offset(cells["offset"], row.place) if cells["offset"] else None,
            "timezone": read_zone(cells["timezone"], row.place) if cells["timezone"] else None,
        }
        target = _target(row, *indexes)
        if target is None:
            overrides.left_out[f"{cells['file'] or cells['participant']} ({row.place})"] = "has a row but no file"
            continue
        if values["time"] and (not target or target in folders):
            raise InputError(f"{row.place}: a time belongs to one file, and this row names none.")
        for setting, value in ((setting, value) for setting, value in values.items() if value is not None):
            device = "" if values["time"] else cells["device"].casefold()
            earlier = overrides.rules[setting].setdefault(target, {}).setdefault(device, (value, row.place))
            if earlier[0] != value:
                raise disagreement(target or "the study", f"the {setting}", earlier, (value, row.place))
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


def _target(row: Row, files: FileIndex, folders: FileIndex) -> str | None:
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
