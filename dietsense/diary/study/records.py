"""A study's weighed record or recall: amounts for a participant's photo, for their meal at a time, or for a day."""

from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, time
from itertools import groupby
from pathlib import PurePosixPath

from dietsense.diary.study.findings import Finding, doubt, lost, unused
from dietsense.diary.study.moments import Moment
from dietsense.diary.study.rows import COLUMNS, StudyPaths, standard_rows, times_by_place
from dietsense.diary.study.stamps import name_stamp
from dietsense.diary.study.typed_times import is_date_alone
from dietsense.errors import InputError
from dietsense.nutrition.coding.weights import read_weights
from dietsense.nutrition.composition.database import FoodDatabase
from dietsense.nutrition.portions.sums import MAIN_TARGETS, is_sum, names_food, says_day
from dietsense.nutrition.portions.units import AMOUNT_COLUMNS
from dietsense.nutrition.portions.weighed import (
    FOOD_COLUMNS,
    IS_PASTED,
    IS_SUM,
    NO_AMOUNT,
    Weight,
    dish_rows,
    dish_total,
    find_repeats,
)
from dietsense.storage.files import PathLike
from dietsense.tables.columns import find_column, no_column
from dietsense.tables.matching import expecting, unread_columns
from dietsense.tables.reading import NoRowsError, Row, read_table
from dietsense.vision.photos import PHOTO_SUFFIXES

#: Rows whose times lie at most so far apart are one meal, unless the diary has another gap.
GAP_SECONDS = 15 * 60

_COLUMNS = {name: COLUMNS[name] for name in ("participant", "time", "date")}
_COLUMNS["file"] = tuple(name for name in COLUMNS["file"] if name not in ("name", "folder"))
#: Stands for the time of a row that has only a day.
_NOON = time(12)


@dataclass(frozen=True)
class Record:
    """One row. It has the photo's `file`, or else the meal's `time`, or else only a `day`.

    The time is as typed: a local clock, or with its offset.
    """

    participant: str
    file: str | None
    time: datetime | None
    weight: Weight
    day: date | None = None

    def moment(self, known: Sequence[Moment] = ()) -> Moment | None:
        """Return its time, or the noon of its day, in the zone of the nearest of the participant's `known` moments."""
        if self.day:
            return typed_moment(datetime.combine(self.day, _NOON), known)
        return typed_moment(self.time, known) if self.time else None


def typed_moment(typed: datetime, known: Sequence[Moment] = ()) -> Moment:
    """Return the moment of a `typed` time, in the zone of the nearest of a participant's `known` moments."""
    as_utc = typed.replace(tzinfo=UTC)
    return min(known, key=lambda moment: abs(moment.instant - as_utc), default=Moment(as_utc)).typed(typed)


def zone_changes(moments: Iterable[Moment]) -> list[Moment]:
    """Return the first and the last of `moments` in each stay in a zone. `typed_moment` needs none of the others."""
    stays = (list(stay) for _, stay in groupby(sorted(moments), key=lambda moment: moment.zone))
    return [moment for stay in stays for moment in (stay[0], stay[-1])]


def sittings(records: Sequence[Record], gap_seconds: float) -> list[list[Record]]:
    """Return those of one participant's `records` that have a time, in groups that lie over `gap_seconds` apart."""
    timed = [(record.time.replace(tzinfo=None), record) for record in records if record.time]
    groups: list[list[Record]] = []
    previous = datetime.min
    for clock, record in sorted(timed, key=lambda pair: pair[0]):
        if (clock - previous).total_seconds() > gap_seconds:
            groups.append([])
        groups[-1].append(record)
        previous = clock
    return groups


def read_records(
    source: PathLike,
    files: Collection[str],
    participants: Sequence[str],
    sole_participant: str | None,
    *,
    needs_amounts: bool,
    gap_seconds: float = GAP_SECONDS,
    database: FoodDatabase | None = None,
    folder_owners: dict[str, str] | None = None,
) -> tuple[list[Record], list[Finding]]:
    """Read the table at `source`. Returns its records, and the findings about its other rows and columns.

    `files` and `participants` are the study's names. A study without participants' folders has a `sole_participant`.
    A table that `needs_amounts` gives the diary its weights. In any other, a row that names a food may go without
    grams and energy, and no day lacks food for a row that is left out. A row of sums may add up the rows whose times
    lie at most `gap_seconds` apart. `database` has the foods' household measures, by default those of FNDDS.
    `folder_owners` are as in `StudyPaths`.
    """
    headings = [heading for spellings in _COLUMNS.values() for heading in spellings]
    try:
        table = read_table(source, expecting(files, PHOTO_SUFFIXES, *headings, *AMOUNT_COLUMNS, *FOOD_COLUMNS))
    except NoRowsError:
        return [], []
    columns = {name: find_column(table.columns, *spellings) for name, spellings in _COLUMNS.items()}
    if not columns["file"] and not columns["time"] and not columns["date"]:
        raise no_column(table.name, "file", table.columns, "Each row needs a photo's file or a meal's time.")
    weights, weight_columns = read_weights(table, database)
    rows = standard_rows(table, columns)
    times = times_by_place([_with_time_of_day(row) for row in rows if not row.cells["file"]])
    study_paths = StudyPaths(files, sole_participant, folder_owners)
    findings = unused(unread_columns(table, [*columns.values(), *weight_columns]))
    records: list[Record] = []
    for row, weight in zip(rows, weights, strict=True):
        name = row.cells["file"]
        path = study_paths.find(row)
        typed = times.get(row.place)
        label = f"{name or row.cells['participant'] or 'a row'} ({row.place})"
        if not weight.amounts.keys() & MAIN_TARGETS and (needs_amounts or not weight.food):
            cause = NO_AMOUNT
        elif not name and not typed:
            cause = "names neither a photo nor a time"
        elif path is None and study_paths.lacks_participant(row):
            label = f"{row.cells['participant']} ({row.place})"
            cause = "is not a participant of the study"
        elif path is None or (name and not _is_photo(path, files)):
            cause = "has a row but no photo"
        else:
            participant = study_paths.owners.of(path) or _only_participant(participants, row.place)
            record = Record(participant, file=path if name else None, time=typed, weight=weight)
            if typed and (is_date_alone(row.cells["time"]) or says_day(weight.sum_name or "")):
                record = replace(record, time=None, day=typed.date())
            records.append(record)
            continue
        if not name and not typed and _sums_last_dishes(weight, records):
            findings += unused({label: IS_SUM})
        elif needs_amounts and (weight.food or weight.amounts):
            owner = _owner(row, study_paths, participants)
            findings.append(lost(label, cause, owner, _moment_of(row, typed)))
        else:
            findings += unused({label: cause})
    records, repeat_findings = _without_pasted(records, table.rows)
    records, day_findings = _without_days_totals(records, gap_seconds)
    records, sum_findings = _without_sums(records, gap_seconds)
    return records, findings + repeat_findings + day_findings + sum_findings


def _with_time_of_day(row: Row) -> Row:
    if not is_date_alone(row.cells["time"]):
        return row
    return Row(row.cells | {"time": f"{row.cells['time']} {_NOON}"}, row.place)


def _owner(row: Row, study_paths: StudyPaths, participants: Sequence[str]) -> str | None:
    """Whose a row is that cannot be used, if anything says so."""
    path = study_paths.find(row)
    if path is None:
        path = study_paths.find(Row(row.cells | {"file": ""}, row.place))
    if owner := study_paths.owners.of(path or row.cells["file"]):
        return owner
    return participants[0] if path == "" and len(participants) == 1 else None


def _moment_of(row: Row, typed: datetime | None) -> Moment | None:
    """An unused row's `typed` time, or else any time beside its file, or else that in the file's name."""
    if not typed:
        with suppress(InputError):
            typed = times_by_place([_with_time_of_day(row)]).get(row.place)
    typed = typed or _time_in_name(row.cells["file"])
    return typed_moment(typed) if typed else None


def _time_in_name(file: str) -> datetime | None:
    stamp = name_stamp(PurePosixPath(file).stem)
    return stamp.time if stamp else None


def _is_photo(path: str, files: Collection[str]) -> bool:
    return path in files and path.lower().endswith(tuple(PHOTO_SUFFIXES))


def _only_participant(participants: Sequence[str], place: str) -> str:
    """A row about the whole study is only clear if that has one participant."""
    if len(participants) == 1:
        return participants[0]
    raise InputError(f"{place} has a time but no participant.")


def _doubt(reason: str, record: Record) -> Finding:
    return doubt(reason, record.participant, record.moment(), record.file)


def _without_pasted(records: Sequence[Record], rows: Sequence[Row]) -> tuple[list[Record], list[Finding]]:
    """Rows with only a day may well repeat, as two coffees with milk do."""
    repeats = find_repeats(rows, [record.weight for record in records if not record.day])
    kept = []
    findings = []
    for record in records:
        place = record.weight.place
        if place in repeats.doubts:
            findings.append(_doubt(repeats.doubts[place], record))
        if place in repeats.pasted:
            findings += unused({f"a row ({place})": IS_PASTED})
        else:
            kept.append(record)
    return kept, findings


def _without_days_totals(records: Sequence[Record], gap_seconds: float) -> tuple[list[Record], list[Finding]]:
    """A day's first or last row may sum all its others, whatever time it was given."""
    days: dict[tuple[str, date], list[Record]] = {}
    for record in records:
        if not record.day and (day := _day_of(record)):
            days.setdefault((record.participant, day), []).append(record)
    totals = set()
    findings = []
    for (_, day), of_day in days.items():
        for total, others in ((of_day[-1], of_day[:-1]), (of_day[0], of_day[1:])):
            weight = total.weight
            if _meal_count(of_day, gap_seconds) == 1 or not _sums_all_dishes(weight, others, gap_seconds):
                continue
            if weight.sum_name and _meal_count(others, gap_seconds) > 1:
                totals.add(weight.place)
                findings += unused({f"{day} ({weight.place})": IS_SUM})
            elif weight.food and _meal_count(others, gap_seconds) > 1:
                totals.add(weight.place)
                findings.append(_doubt(f"'{weight.food}' ({weight.place}) sums its day, so it is no food.", total))
            elif all(other.weight.food for other in others):
                reason = f"A row ({weight.place}) equals the rest of its day, and counts. A sum is called 'day total'."
                findings.append(_doubt(reason, total))
    return [record for record in records if record.weight.place not in totals], findings


def _meal_count(records: Sequence[Record], gap_seconds: float) -> int:
    return len(sittings(records, gap_seconds)) + len({record.file for record in records if record.file})


def _sums_all_dishes(weight: Weight, records: Sequence[Record], gap_seconds: float) -> bool:
    """Whether `weight` names no known food, and is the sum of the dishes in `records`."""
    try:
        dishes = [dish_rows([record.weight for record in dish], "") for dish in _dishes(records, gap_seconds)]
    except InputError:  # a dish that contradicts itself is refused later, under its name
        return False
    return is_sum(weight.amounts, [dish_total(dish.weights, "") for dish in dishes]) and not names_food(weight.food)


def _without_sums(records: Sequence[Record], gap_seconds: float) -> tuple[list[Record], list[Finding]]:
    """The records, with those of one dish together and no sum taken for a food. Each dish is checked as a whole."""
    kept: list[Record] = []
    findings = []
    for dish in _dishes(records, gap_seconds):
        first = dish[0]
        name = first.file or f"{first.participant} at {first.time}"
        judged = dish_rows([record.weight for record in dish], name)
        kept += [replace(first, weight=weight) for weight in judged.weights]
        findings += unused({f"{name} ({weight.place})": IS_SUM for weight in judged.subtotals})
        findings += [_doubt(reason, first) for reason in judged.doubts]
    for record in records:
        if record.day and _sums_last_dishes(record.weight, [other for other in kept if _is_of_day(other, record)]):
            findings += unused({f"{record.day} ({record.weight.place})": IS_SUM})
        elif record.day:
            kept.append(record)
    return kept, findings


def _dishes(records: Sequence[Record], gap_seconds: float) -> list[list[Record]]:
    """The rows of each photo and of each time. A sitting whose last row sums all its others is one dish."""
    first_time_at: dict[str, datetime | None] = {}
    for participant in {record.participant for record in records}:
        for sitting in sittings([record for record in records if record.participant == participant], gap_seconds):
            *parts, last = (record.weight for record in sitting)
            if len(parts) > 1 and is_sum(last.amounts, [part.amounts for part in parts]) and not names_food(last.food):
                first_time_at |= {record.weight.place: sitting[0].time for record in sitting if parts[0].food}
    dishes: dict[tuple[str, str | datetime | None], list[Record]] = {}
    for record in records:
        if not record.day:
            typed = first_time_at.get(record.weight.place, record.time)
            dishes.setdefault((record.participant, record.file or typed), []).append(record)
    return list(dishes.values())


def _day_of(record: Record) -> date | None:
    typed = record.time or _time_in_name(record.file or "")
    return typed.date() if typed else record.day


def _is_of_day(record: Record, day_record: Record) -> bool:
    return record.participant == day_record.participant and _day_of(record) == day_record.day


def _sums_last_dishes(weight: Weight, records: Sequence[Record]) -> bool:
    """Whether `weight` names no food, and is the sum of the last dishes among `records`, as a day's total is."""
    if not weight.amounts or names_food(weight.food):
        return False
    dishes: dict[object, list[Weight]] = {}
    for record in records:
        dish = (record.participant, record.file or record.time or record.weight.place)
        dishes.setdefault(dish, []).append(record.weight)
    totals = [dish_total(weights, "one dish") for weights in dishes.values()]
    if weight.food:  # it may be an unknown food, so only the sum of all the dishes will do
        return len(records) > 1 and is_sum(weight.amounts, totals)
    return any(is_sum(weight.amounts, totals[start:]) for start in range(len(totals)))
