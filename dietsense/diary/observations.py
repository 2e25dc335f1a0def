"""What the networks saw and heard in a study. A diary can be assembled again from this alone."""

import zipfile
from dataclasses import dataclass, field
from pathlib import Path

from dietsense.audio.recordings.episodes import Episode
from dietsense.diary.study.study import TimedFile
from dietsense.errors import DamagedError
from dietsense.foods.keys import FoodKey
from dietsense.storage.files import PathLike, atomic, existing
from dietsense.storage.formats import Format
from dietsense.vision.masks.outlines import Food

_RECORD, _IMAGES = "observations.json", "observations.zip"
_REMEDY = "Run `dietsense diary` again: it keeps what is encoded."


@dataclass(frozen=True)
class Recording:
    seconds: float
    stated_seconds: float
    episodes: list[Episode]


@dataclass(frozen=True)
class Models:
    """The models' fingerprints, each food's value in the masks, and the classes that were taken as not eating."""

    vision: str
    audio: str | None
    class_ids: dict[FoodKey, int]
    background: list[str]


@dataclass(frozen=True)
class ObservationsRecord:
    """`keys` has the content hash of each file that was analysed, by its name. `photos` and `recordings` go by hash.

    `untimed` has the (participant, name) of each file without a time. `encoded` counts the files that were new.
    """

    models: Models
    participants: list[str]
    files: list[TimedFile]
    untimed: list[tuple[str, str]]
    keys: dict[str, str]
    photos: dict[str, list[Food]]
    recordings: dict[str, Recording]
    encoded: dict[str, int]
    left_out: dict[str, str]
    failed: dict[str, str]


FORMAT = Format("observations", ObservationsRecord, _REMEDY)


@dataclass(frozen=True)
class Observations(ObservationsRecord):
    """`masks` (PNG) and `overlays` (JPEG) go by the photo's hash."""

    masks: dict[str, bytes] = field(default_factory=dict, repr=False)
    overlays: dict[str, bytes] = field(default_factory=dict, repr=False)

    @classmethod
    def load(cls, folder: PathLike) -> "Observations":
        """The observations in a diary's folder."""
        record, path = FORMAT.read(existing(Path(folder, _RECORD))), Path(folder, _IMAGES)
        if not set(record.keys.values()) <= record.photos.keys() | record.recordings.keys():
            raise FORMAT.damaged(
                Path(folder, _RECORD), "`keys` names a file that is in neither `photos` nor `recordings`"
            )
        try:
            with zipfile.ZipFile(path) as archive:
                masks, overlays = (
                    {Path(name).stem: archive.read(name) for name in archive.namelist() if name.startswith(kind)}
                    for kind in ("masks/", "overlays/")
                )
        except (OSError, zipfile.BadZipFile) as error:
            raise DamagedError(f"{path} is missing or damaged. {_REMEDY}") from error
        return cls(**vars(record), masks=masks, overlays=overlays)

    def write(self, folder: Path) -> None:
        FORMAT.write(folder / _RECORD, self)
        with atomic(folder / _IMAGES) as scratch, zipfile.ZipFile(scratch, "w") as archive:
            for pattern, images in (("masks/{}.png", self.masks), ("overlays/{}.jpg", self.overlays)):
                for key, data in images.items():
                    archive.writestr(zipfile.ZipInfo(pattern.format(key)), data)
