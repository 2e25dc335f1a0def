"""What the rows of a study's tables have in common: whose file they are about, and when."""

from collections.abc import Collection, Mapping
from pathlib import PurePosixPath

from dietsense.audio.decoding import AUDIO_SUFFIXES
from dietsense.errors import InputError
from dietsense.storage.files import listing
from dietsense.tables.cells import is_missing
from dietsense.tables.columns import FILE_COLUMNS
from dietsense.tables.matching import FileIndex
from dietsense.tables.reading import Row, Table
from dietsense.vision.photos import PHOTO_SUFFIXES

COLUMNS = {
    "file": (*(name for name in FILE_COLUMNS if name != "id"), "folder"),
    "participant": ("participant", "participant_id", "subject_id", "subject"),
    "device": ("device", "camera"),
    "time": ("time", "datetime", "timestamp", "start", "start_time", "meal_time"),
    "date": ("date", "day"),
    "offset": ("offset", "clock_offset", "offset_seconds", "offset_s"),
    "timezone": ("timezone", "zone", "tz"),
}


def standard_rows(table: Table, columns: Mapping[str, str | None]) -> list[Row]:
    """Each row under the standard names of its `columns`, with a separate date joined to its time."""
    rows = []
    for row in table.rows:
        cells = {name: row.cells[column] if column else "" for name, column in columns.items()}
        cells = {name: "" if is_missing(text) and name != "participant" else text for name, text in cells.items()}
        day = cells["date"].removesuffix(" 00:00:00")  # a workbook's date cell
        if day and not cells["time"].startswith(day):
            cells["time"] = f"{day} {cells['time']}".strip()
        rows.append(Row(cells, row.place))
    return rows


class Subjects:
    """A study's files and folders. `alone` is the participant of a study without participants' folders."""

    def __init__(self, files: Collection[str], alone: str | None) -> None:
        self.folders = {str(folder) for name in files for folder in PurePosixPath(name).parents if folder.name}
        self._indexes = (FileIndex(files, AUDIO_SUFFIXES | PHOTO_SUFFIXES), FileIndex(self.folders, ()))
        self._alone = (alone or "").casefold()

    def find(self, row: Row) -> str | None:
        """The file or folder that a row is about: '' for the whole study, and None if there is no such thing."""
        name, participant = row.cells["file"], row.cells["participant"]
        participant = "" if participant.casefold() == self._alone else participant
        home = [folder for folder in self._indexes[1].find(participant)[0] if "/" not in folder] if participant else []
        if participant and not home:
            return None
        if not name:
            return home[0] if home else ""
        for index in self._indexes:
            for spelled in (f"{participant}/{name}", name):
                found, agree = index.find(spelled)
                # Phones number their photos alike, so a row never reaches into another participant's folder.
                found = [path for path in found if agree and (not home or path.split("/")[0] in home)]
                if len(found) == 1:
                    return found[0]
                if found and spelled == name:
                    raise InputError(f"{row.place}: '{name}' matches {listing(found)}. Give its folder and extension.")
        return None
