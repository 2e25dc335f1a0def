"""A study's files, each with its participant and its time."""

import os
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from datetime import timedelta, tzinfo
from pathlib import Path

from dietsense.audio.decoding import AUDIO, NO_SOUND, open_audio, stated_seconds
from dietsense.diary.study.moments import Moment
from dietsense.diary.study.overrides import Device, Overrides, read_overrides
from dietsense.diary.study.resolving import Verdict, place, weigh
from dietsense.diary.study.stamps import Claims, Stamp, photo_claims, recording_claims
from dietsense.errors import BadFileError, InputError
from dietsense.storage.discovery import Found, Kind, find_files, is_system_folder, relative_name
from dietsense.storage.files import FileState, PathLike, file_state, listing
from dietsense.storage.ownership import MANIFEST
from dietsense.tables.finding import named_tables
from dietsense.vision.photos import PHOTO_SUFFIXES, PHOTOS

MEDIA = Kind("photos or recordings", PHOTOS.suffixes | AUDIO.suffixes, PHOTOS.unread | AUDIO.unread)
#: A video of at most so many seconds, beside a photo of its name, is part of that photo.
_LIVE_SECONDS = 10
_KINDS = frozenset({"photo", "picture", "image", "dcim", "recording", "audio", "sound"})


@dataclass(frozen=True)
class TimedFile:
    """`name` is the path below the study. `source` says where the time is from, and `doubt` what is against it."""

    name: str
    participant: str
    moment: Moment
    source: str
    doubt: str | None

    @property
    def is_photo(self) -> bool:
        return Path(self.name).suffix.lower() in PHOTO_SUFFIXES


@dataclass(frozen=True)
class Study:
    """`untimed` has the (participant, name) of each file that is left out for want of a time.

    `states` has each file's state when its time was read. `alone` is the participant of a study without their folders.
    """

    paths: dict[str, Path]
    states: dict[str, FileState]
    participants: list[str]
    files: list[TimedFile]
    untimed: list[tuple[str, str]]
    left_out: dict[str, str]
    failed: dict[str, str]
    alone: str | None


def read_study(folder: PathLike, table: PathLike | None = None, zone: tzinfo | None = None) -> Study:
    """Each subfolder is a participant. A folder without such subfolders is a single participant."""
    folder = Path(folder)
    if folder.is_file():
        raise InputError(f"{folder} is a file. A study is a folder with a subfolder per participant.")
    found = find_files(folder, MEDIA)
    paths, table = found.paths, table or study_table(folder, "times")
    alone = folder.resolve().name if _is_one_participant(paths) else None
    overrides = read_overrides(table, paths, alone) if table else Overrides()
    left_out, failed = overrides.left_out | found.left_out | _empty_folders(folder, found), found.failed
    photos = {_stem(name) for name, path in paths.items() if path.suffix.lower() in PHOTO_SUFFIXES}
    verdicts: defaultdict[str, dict[str, Verdict]] = defaultdict(dict)
    states = {}
    for name, path in paths.items():
        if not alone and "/" not in name:
            left_out[name] = "is in no participant's folder"
        elif path.suffix.lower() == ".mp4" and _stem(name) in photos and _is_brief(path):
            left_out[name] = "is the video of a live photo"
        else:
            own = verdicts[alone or name.split("/")[0]]
            try:
                states[name] = file_state(path)
                own[name] = _verdict(name, path, overrides, zone)
            except BadFileError as error:
                failed[name] = str(error)
    files, untimed = [], []
    for participant, own in verdicts.items():
        offsets = [verdict.offset for verdict in own.values() if verdict.offset]
        for name, verdict in own.items():
            placed = place(verdict, offsets)
            if isinstance(placed, str):
                left_out[name] = placed
                untimed.append((participant, name))
            else:
                files.append(TimedFile(name, participant, *placed, verdict.doubt))
    return Study(paths, states, list(verdicts), files, untimed, left_out | overrides.unused(), failed, alone)


def _empty_folders(folder: Path, found: Found) -> dict[str, str]:
    """The participants who would otherwise vanish without a word. A folder of results is none."""
    tops = {name.split("/")[0] for name in (*found.paths, *found.failed)}
    paths = (path for path in folder.iterdir() if os.path.isdir(path) and not is_system_folder(path.name))  # noqa: PTH112
    empty = (path for path in paths if relative_name(path, folder) not in tops and not any(path.rglob(MANIFEST)))
    return {relative_name(path, folder): "holds no photo or recording that is read" for path in sorted(empty)}


def _stem(name: str) -> str:
    return name.rpartition(".")[0].casefold()


def _is_brief(video: Path) -> bool:
    try:
        with open_audio(video) as container:
            return stated_seconds(container) <= _LIVE_SECONDS
    except BadFileError as error:
        return str(error) == NO_SOUND


def _verdict(name: str, path: Path, overrides: Overrides, zone: tzinfo | None) -> Verdict:
    """A time from the table is final. The file's own are moved by its clock offset."""
    is_photo = path.suffix.lower() in PHOTO_SUFFIXES
    claims = photo_claims(path) if is_photo else recording_claims(path)
    device = Device("photos camera" if is_photo else "recordings recorder audio", claims.device.casefold())
    claims = claims.moved(overrides.offset.get(name, device) or timedelta())
    if time := overrides.time.get(name, device):
        claims = Claims([Stamp(time, "table", universal=time.utcoffset() == timedelta())], None)
    return weigh(claims, overrides.timezone.get(name, device) or zone)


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


def study_table(folder: Path, name: str) -> Path | None:
    """The table at the top of a study that the option `--name` defaults to."""
    tables = named_tables(folder, name)
    if len(tables) > 1:
        raise InputError(
            f"The study has several tables: {listing(sorted(p.name for p in tables))}. Choose with --{name}."
        )
    return tables[0] if tables else None
