"""What the networks saw and heard in a study, and what its tables say. A diary is assembled from this alone."""

import io
import zipfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path

import msgspec

from dietsense.diary.corrections import CORRECTIONS, STEP_FORMAT, Corrections, DamagedLine, Step
from dietsense.diary.meals.episodes import AudioModelInfo, Recording
from dietsense.diary.meals.plates import Comparison
from dietsense.diary.migrations import rename_observed
from dietsense.diary.people.visits import Visit
from dietsense.diary.settings import SavedSettings
from dietsense.diary.study.findings import Finding, Outcome
from dietsense.diary.study.records import Record
from dietsense.diary.study.study import TimedFile
from dietsense.diary.words.descriptions import Description
from dietsense.errors import DamagedError, InputError
from dietsense.foods.keys import FoodKey
from dietsense.nutrition.composition.layers.stacking import layered
from dietsense.nutrition.composition.table import Composition, fndds
from dietsense.nutrition.portions.photo import PhotoAnalysis
from dietsense.storage.engines import Engines
from dietsense.storage.files import PathLike, atomic, existing
from dietsense.storage.formats import Format, Raw

_RECORD = "observations.json"
_IMAGES = "observations.zip"
#: A file apart, because the first meal needs the looks, and to list a large archive takes half a second.
_LOOKS = "looks.msgpack"
APPLIED = "applied.json"
_REMEDY = "Run `dietsense diary` again: it keeps what is encoded."


@dataclass(frozen=True)
class _ImageKind:
    """An image's name in the archive is `prefix`, the hash of its photo, and `suffix`."""

    prefix: str
    suffix: str


_MASK = _ImageKind(prefix="masks/", suffix=".png")
_OVERLAY = _ImageKind(prefix="overlays/", suffix=".jpg")
#: Earlier diaries have their looks in the archive.
_LOOK = _ImageKind(prefix="looks/", suffix=".int8")


@dataclass(frozen=True)
class Models:
    """The models' fingerprints, and each food's value in the masks."""

    vision: str
    audio: AudioModelInfo
    portions: str | None
    class_ids: dict[FoodKey, int]


@dataclass(frozen=True)
class StudyTables:
    """The user's `links`, and the rows of `weighed` and of `truth`, which is None if there is no such table.

    `visits` are the rows of the table of participants.
    """

    has_composition: bool
    links: dict[str, str | None]
    weighed: list[Record]
    truth: list[Record] | None
    visits: list[Visit] = field(default_factory=list)


@dataclass(frozen=True)
class ObservationsRecord:
    """`keys` has the content hash of each file that was analysed, by its name. `photos` and `recordings` go by hash,
    and `comparisons` by `pair_key`.

    `study` is its folder's name. `untimed` has the (participant, name) of each file without a time. `findings` are
    those from reading the study, and `failed` gives the cause for each file that was unreadable. `encoded` counts the
    files that were new. `remarks` come first among the notes of every diary that is made from this.
    `descriptions` are the participants' words about food.
    """

    study: str
    settings: SavedSettings
    models: Models
    tables: StudyTables
    participants: list[str]
    files: list[TimedFile]
    untimed: list[tuple[str, str]]
    findings: list[Finding]
    failed: dict[str, str]
    keys: dict[str, str]
    photos: dict[str, PhotoAnalysis]
    comparisons: dict[str, Comparison]
    recordings: dict[str, Recording]
    encoded: dict[str, int]
    remarks: list[str]
    engines: Engines
    descriptions: list[Description] = field(default_factory=list)


def _one_to_two(stored: Raw) -> Raw:
    """Version 1 did not say what ran the networks."""
    return stored | {"engines": {}}


def _two_to_three(stored: Raw) -> Raw:
    """Version 2 named what was left out, but not whose it was. Its records had no days."""
    rename_observed(stored)
    causes = stored["left_out"].items()
    findings = [{"outcome": Outcome.UNUSED, "subject": name, "reason": cause} for name, cause in causes]
    return stored | {"findings": findings}


FORMAT = Format("observations", ObservationsRecord, _REMEDY, {1: _one_to_two, 2: _two_to_three}, is_large=True)


def applied_format(step_format: Format[Step]) -> Format[Corrections]:
    """Return the format of a diary's copy of its corrections, with the versions and migrations of `step_format`."""

    def migrate_steps(stored: Raw) -> Raw:
        steps = [step_format.migrate(step) for step in stored["steps"]]
        if stored["format_version"] > 1:
            return stored | {"steps": steps}
        damaged = [vars(DamagedLine(CORRECTIONS, number)) for number in stored["damaged"]]
        return stored | {"steps": steps, "damaged": damaged, "unclear": [], "outdated": {}, "also_hidden": []}

    migrations = dict.fromkeys(step_format.migrations, migrate_steps)
    return Format("applied corrections", Corrections, _REMEDY, migrations, is_large=True)


APPLIED_FORMAT = applied_format(STEP_FORMAT)


def pair_key(earlier: str, later: str) -> str:
    """Return the key in `comparisons` for two photos, from the hashes of the `earlier` and the `later` one."""
    return f"{earlier[:16]} {later[:16]}"


@dataclass(frozen=True)
class Observations(ObservationsRecord):
    """`masks` (PNG), `overlays` (JPEG) and `looks` go by the photo's hash.

    `corrections` are the study's, as they were.
    """

    corrections: Corrections = field(default_factory=Corrections, repr=False)
    composition: Composition = field(default_factory=fndds, repr=False)
    masks: Mapping[str, bytes] = field(default_factory=dict, repr=False)
    overlays: Mapping[str, bytes] = field(default_factory=dict, repr=False)
    looks: Mapping[str, bytes] = field(default_factory=dict, repr=False)

    @classmethod
    def load(cls, folder: PathLike, corrections: Corrections | None = None) -> "Observations":
        """Return the observations that are saved with the diary in `folder`.

        `corrections` take the place of those that the diary has applied, which are the default. Raises `InputError` if
        the folder is not a diary, or is damaged.
        """
        record_path = Path(folder, _RECORD)
        if not Path(existing(folder), _RECORD).is_file():
            raise InputError(f"{folder} is not a diary of this release. `dietsense diary STUDY` makes one.")
        record = FORMAT.read(record_path)
        if not set(record.keys.values()) <= record.photos.keys() | record.recordings.keys():
            raise FORMAT.damaged(record_path, "`keys` names a file that is in neither `photos` nor `recordings`")
        archive_path = Path(folder, _IMAGES)
        if not zipfile.is_zipfile(archive_path):
            raise DamagedError(f"{archive_path} is missing or damaged. {_REMEDY}")
        archive_bytes = archive_path.read_bytes()  # the folder may be replaced meanwhile
        archive = cache(lambda: zipfile.ZipFile(io.BytesIO(archive_bytes)))
        looks_path = Path(folder, _LOOKS)
        composition = fndds()
        if record.tables.has_composition:
            composition = layered([Composition.read(Path(folder))], runtime=None)
        return cls(
            **vars(record),
            corrections=APPLIED_FORMAT.read(Path(folder, APPLIED)) if corrections is None else corrections,
            composition=composition,
            masks=_ArchivedImages(archive, _MASK),
            overlays=_ArchivedImages(archive, _OVERLAY),
            looks=_read_looks(looks_path) if looks_path.exists() else _ArchivedImages(archive, _LOOK),
        )

    def write(self, folder: Path, stored: Path | None = None) -> None:
        """Write the observations into `folder`.

        `stored` is a folder that has the same observations, but for the corrections. Its large files are linked
        instead of written, if they can be.
        """
        APPLIED_FORMAT.write(folder / APPLIED, self.corrections)
        if self.tables.has_composition:
            self.composition.write(folder)
        if stored:
            with suppress(OSError):
                for name in (_RECORD, _IMAGES):
                    (folder / name).hardlink_to(stored / name)
                if (stored / _LOOKS).exists():
                    (folder / _LOOKS).hardlink_to(stored / _LOOKS)
                return
        FORMAT.write(folder / _RECORD, self)
        with atomic(folder / _LOOKS) as scratch:
            scratch.write_bytes(msgspec.msgpack.encode(dict(self.looks)))
        with atomic(folder / _IMAGES) as scratch, zipfile.ZipFile(scratch, "w") as archive:
            for kind, images in ((_MASK, self.masks), (_OVERLAY, self.overlays)):
                for key, data in images.items():
                    archive.writestr(zipfile.ZipInfo(kind.prefix + key + kind.suffix), data)


def _read_looks(path: Path) -> dict[str, bytes]:
    try:
        return msgspec.msgpack.decode(path.read_bytes(), type=dict[str, bytes])
    except (msgspec.MsgspecError, UnicodeError) as error:
        raise DamagedError(f"{path} is damaged. {_REMEDY}") from error


@dataclass(frozen=True, eq=False)
class _ArchivedImages(Mapping[str, bytes]):
    """One kind of image in the archive. Nothing is unpacked until it is wanted."""

    archive: Callable[[], zipfile.ZipFile]
    kind: _ImageKind

    @cached_property
    def _names(self) -> dict[str, str]:
        with _reporting_damage():
            names = self.archive().namelist()
        prefix, suffix = self.kind.prefix, self.kind.suffix
        return {name[len(prefix) : -len(suffix)]: name for name in names if name.startswith(prefix)}

    def __getitem__(self, key: str) -> bytes:
        with _reporting_damage():
            return self.archive().read(self._names[key])

    def __contains__(self, key: object) -> bool:
        return key in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)


@contextmanager
def _reporting_damage() -> Iterator[None]:
    try:
        yield
    except zipfile.BadZipFile as error:
        raise DamagedError(f"{_IMAGES} is damaged. {_REMEDY}") from error
