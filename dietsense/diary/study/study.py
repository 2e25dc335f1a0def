"""A study's files, each with its participant and its time."""

import os
from collections.abc import Collection
from dataclasses import dataclass
from datetime import timedelta, tzinfo
from pathlib import Path

from dietsense.audio.decoding import AUDIO, NO_SOUND, open_audio, stated_seconds
from dietsense.diary.study.moments import Moment
from dietsense.diary.study.overrides import Device, Overrides, read_overrides
from dietsense.diary.study.resolving import RankedTimes, rank_times, settle_time
from dietsense.diary.study.stamps import Stamp, StatedTimes, photo_times, recording_times
from dietsense.errors import BadFileError, InputError
from dietsense.storage.discovery import FileKind, FoundFiles, find_files, is_system_folder, relative_name
from dietsense.storage.files import FileState, PathLike, file_state, listing
from dietsense.storage.ownership import MANIFEST
from dietsense.tables.finding import named_tables
from dietsense.vision.photos import PHOTO_SUFFIXES, PHOTOS

MEDIA = FileKind("photos or recordings", PHOTOS.suffixes | AUDIO.suffixes, PHOTOS.unread | AUDIO.unread)
#: A video of at most so many seconds, beside a photo of its name, is part of that photo.
_LIVE_SECONDS = 10
_MEDIA_FOLDER_NAMES = frozenset({"photo", "picture", "image", "dcim", "recording", "audio", "sound"})


@dataclass(frozen=True)
class TimedFile:
    """`name` is the path below the study. `source` says where the time is from, and `doubt` which times disagree."""

    name: str
    participant: str
    moment: Moment
    source: str
    doubt: str | None

    @property
    def is_photo(self) -> bool:
        """Whether it is a photo. Any other file is a recording."""
        return Path(self.name).suffix.lower() in PHOTO_SUFFIXES


@dataclass(frozen=True)
class Study:
    """What a study's folder holds. `paths` has every file by its name, and `files` those that have a time.

    `untimed` has the (participant, name) of each file that is left out for want of a time. `states` has each file's
    state when its time was read. A study without participants' folders has a `sole_participant`.
    """

    paths: dict[str, Path]
    states: dict[str, FileState]
    participants: list[str]
    files: list[TimedFile]
    untimed: list[tuple[str, str]]
    left_out: dict[str, str]
    failed: dict[str, str]
    sole_participant: str | None


def read_study(folder: PathLike, table: PathLike | None = None, zone: tzinfo | None = None) -> Study:
    """Return the files of the study in `folder`, each with its participant and its time.

    Each subfolder is a participant, and a folder without such subfolders is a single participant. `table` gives or
    corrects times, and is by default the study's table named `times`. `zone` is for files that it gives no zone.
    """
    folder = Path(folder)
    if folder.is_file():
        raise InputError(f"{folder} is a file. A study is a folder with a subfolder per participant.")
    media = find_files(folder, MEDIA)
    paths = media.paths
    table = table or study_table(folder, "times")
    sole_participant = folder.resolve().name if _is_one_participant(paths) else None
    overrides = read_overrides(table, paths, sole_participant) if table else Overrides()
    left_out = overrides.left_out | media.left_out | _empty_folders(folder, media)
    photo_stems = {_stem(name) for name, path in paths.items() if path.suffix.lower() in PHOTO_SUFFIXES}

    times_by_participant: dict[str, dict[str, RankedTimes]] = {}
    states = {}
    for name, path in paths.items():
        if not sole_participant and "/" not in name:
            left_out[name] = "is in no participant's folder"
        elif path.suffix.lower() == ".mp4" and _stem(name) in photo_stems and _is_brief(path):
            left_out[name] = "is the video of a live photo"
        else:
            times_by_file = times_by_participant.setdefault(sole_participant or name.split("/")[0], {})
            try:
                states[name] = file_state(path)
                times_by_file[name] = _ranked_times(name, path, overrides, zone)
            except BadFileError as error:
                media.failed[name] = str(error)

    files, untimed = [], []
    for participant, times_by_file in times_by_participant.items():
        timed_files, causes = _settle_times(participant, times_by_file)
        files += timed_files
        untimed += [(participant, name) for name in causes]
        left_out.update(causes)
    return Study(
        paths=paths,
        states=states,
        participants=list(times_by_participant),
        files=files,
        untimed=untimed,
        left_out=left_out | overrides.unused(),
        failed=media.failed,
        sole_participant=sole_participant,
    )


def _settle_times(participant: str, times_by_file: dict[str, RankedTimes]) -> tuple[list[TimedFile], dict[str, str]]:
    """One participant's files that have a time, and the cause for each that has none."""
    zoned_times = [ranked.zoned_time for ranked in times_by_file.values() if ranked.zoned_time]
    files, causes = [], {}
    for name, ranked in times_by_file.items():
        settled = settle_time(ranked, zoned_times)
        if isinstance(settled, str):
            causes[name] = settled
        else:
            moment, source = settled
            files.append(
                TimedFile(name=name, participant=participant, moment=moment, source=source, doubt=ranked.disagreement)
            )
    return files, causes


def _empty_folders(folder: Path, media: FoundFiles) -> dict[str, str]:
    """The participants who would otherwise vanish without a word. A folder of results is none."""
    with_media = {name.split("/")[0] for name in (*media.paths, *media.failed)}
    causes = {}
    for path in sorted(folder.iterdir()):
        if not os.path.isdir(path) or is_system_folder(path.name):  # noqa: PTH112
            continue
        name = relative_name(path, folder)
        if name not in with_media and not any(path.rglob(MANIFEST)):
            causes[name] = "holds no photo or recording that is read"
    return causes


def _stem(name: str) -> str:
    return name.rpartition(".")[0].casefold()


def _is_brief(video: Path) -> bool:
    try:
        with open_audio(video) as container:
            return stated_seconds(container) <= _LIVE_SECONDS
    except BadFileError as error:
        return str(error) == NO_SOUND


def _ranked_times(name: str, path: Path, overrides: Overrides, zone: tzinfo | None) -> RankedTimes:
    """A time from the table is final. Those that the file states are moved by its clock offset."""
    is_photo = path.suffix.lower() in PHOTO_SUFFIXES
    stated = photo_times(path) if is_photo else recording_times(path)
    device = Device(kind="photos camera" if is_photo else "recordings recorder audio", model=stated.device.casefold())
    stated = stated.moved(overrides.offset.get(name, device) or timedelta())
    if time := overrides.time.get(name, device):
        stated = StatedTimes(tags=[Stamp(time, "table", universal=time.utcoffset() == timedelta())], name=None)
    return rank_times(stated, overrides.timezone.get(name, device) or zone)


def _is_one_participant(names: Collection[str]) -> bool:
    """Folders such as `photos` and `recordings` are kinds of file, not people."""
    top_folders = {name.split("/")[0] for name in names if "/" in name}
    if any(folder.casefold().removesuffix("s") not in _MEDIA_FOLDER_NAMES for folder in top_folders):
        return False
    if deeper := next((name for name in names if name.count("/") > 1), None):
        folders = listing(sorted(top_folders))
        raise InputError(
            f"The study's folders ({folders}) are not participants, and it is unclear whose {deeper} is. "
            "Put each participant's files in one folder of their own, at the top of the study."
        )
    return True


def study_table(folder: Path, name: str) -> Path | None:
    """Return the table called `name` at the top of the study's `folder`, or None. It is the default of `--name`."""
    tables = named_tables(folder, name)
    if len(tables) > 1:
        file_names = listing(sorted(path.name for path in tables))
        raise InputError(f"The study has several tables: {file_names}. Choose with --{name}.")
    return tables[0] if tables else None
