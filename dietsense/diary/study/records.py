"""A study's weighed record or recall: amounts for a participant's photo, or for their meal at a time."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime

from dietsense.diary.study.rows import COLUMNS, Subjects, standard_rows
from dietsense.diary.study.typed_times import read_times
from dietsense.errors import InputError
from dietsense.nutrition.portions.units import AMOUNT_COLUMNS
from dietsense.nutrition.portions.weighed import FOOD_COLUMNS, NO_AMOUNT, Weight, read_weights, whole_dish
from dietsense.storage.files import PathLike
from dietsense.tables.columns import find_column, no_column
from dietsense.tables.matching import expecting, unread_columns
from dietsense.tables.reading import NoRowsError, read_table
from dietsense.vision.photos import PHOTO_SUFFIXES

_COLUMNS = {name: COLUMNS[name] for name in ("participant", "time", "date")}
_COLUMNS["file"] = tuple(name for name in COLUMNS["file"] if name not in ("name", "folder"))


@dataclass(frozen=True)
class Record:
    """One row. It has the photo's `file`, or else the meal's `time`, as typed: a local clock, or with its offset."""

    participant: str
    file: str | None
    time: datetime | None
    weight: Weight


def read_records(
    source: PathLike, files: Collection[str], participants: Sequence[str], alone: str | None, *, needs_amounts: bool
) -> tuple[list[Record], dict[str, str]]:
    """The rows, and why any is left out. `alone` is the participant of a study without participants' folders."""
    known = (*(name for names in _COLUMNS.values() for name in names), *AMOUNT_COLUMNS, *FOOD_COLUMNS)
    try:
        table = read_table(source, expecting(files, PHOTO_SUFFIXES, *known))
    except NoRowsError:
        return [], {}
    columns = {name: find_column(table.columns, *spellings) for name, spellings in _COLUMNS.items()}
    if not columns["file"] and not columns["time"]:
        raise no_column(table.name, "file", table.columns, "Each row needs a photo's file or a meal's time.")
    (weights, read), rows = read_weights(table), standard_rows(table, columns)
    timed = [(row.cells["time"], row.place) for row in rows if row.cells["time"] and not row.cells["file"]]
    times = dict(zip((place for _, place in timed), read_times(timed), strict=True))
    subjects, left_out = Subjects(files, alone), unread_columns(table, [*columns.values(), *read])
    records: dict[tuple[str, str | datetime | None], list[Record]] = {}
    for row, weight in zip(rows, weights, strict=True):
        name, typed, path = row.cells["file"], row.cells["participant"], subjects.find(row)
        label = f"{name or typed or 'a row'} ({row.place})"
        if not weight.amounts.keys() & {"grams", "kcal"} and (needs_amounts or not weight.food):
            left_out[label] = NO_AMOUNT
        elif not name and row.place not in times:
            left_out[label] = "names neither a photo nor a time"
        elif path is None or (name and (path not in files or not path.lower().endswith(tuple(PHOTO_SUFFIXES)))):
            left_out[label] = "has a row but no photo" if name else "is not a participant of the study"
        elif not (participant := alone or path.split("/")[0] or (participants[0] if len(participants) == 1 else "")):
            raise InputError(f"{row.place} has a time but no participant.")
        else:
            record = Record(participant, path if name else None, times.get(row.place), weight)
            records.setdefault((participant, record.file or record.time), []).append(record)
    for (participant, subject), own in records.items():
        whole_dish(
            [record.weight for record in own], subject if isinstance(subject, str) else f"{participant} at {subject}"
        )
    return [record for own in records.values() for record in own], left_out
