"""Feature sets: a corpus's bags under one setting, with the list of its clips and its label tables."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, overload

import numpy as np

from dietsense.audio.corpus.labels import CORPUS_TABLES, read_tables
from dietsense.audio.encoders.settings import FeatureSettings
from dietsense.audio.pooling import default_method
from dietsense.errors import InputError, UsageError
from dietsense.storage.engines import Engines, stamped_engines
from dietsense.storage.files import PathLike
from dietsense.storage.formats import Format, Raw
from dietsense.storage.store import Store
from dietsense.tables.finding import find_tables
from dietsense.tables.reading import Table

INDEX = "features.json"


def bag_hash(bag: np.ndarray) -> str:
    """Return the hash by which a clip is known whose `bag` came ready, with no sound to hash."""
    return hashlib.sha256(bag.data).hexdigest()


class Features(ABC):
    """Bags by clip name. `clips` maps each name to a hash of its content."""

    name: str
    clips: dict[str, str]
    failed: dict[str, str]
    notes: Sequence[str] = ()

    @property
    @abstractmethod
    def follows_position(self) -> bool:
        """Whether a frame depends on its place in the clip, as Whisper's do."""

    @property
    @abstractmethod
    def is_one_vector(self) -> bool:
        """Whether each clip has a single frame, and so needs no codebook."""

    @property
    def width(self) -> int:
        """The number of features in a frame."""
        return int(self.frames(next(iter(self.clips))).shape[1])

    @property
    def default_pooling(self) -> str:
        """The pooling method that is used unless another is asked for."""
        return default_method(self.follows_position, self.is_one_vector)

    @abstractmethod
    def frames(self, clip: str) -> np.ndarray:
        """Return the (frames, features) bag of the `clip` with this name."""

    @abstractmethod
    def label_tables(self) -> list[Table]:
        """Return the label tables that came with the features."""

    @abstractmethod
    def describe(self) -> dict[str, Any]:
        """Return the settings, for a run's record."""

    def engines(self) -> Engines:
        """Return the back ends that encoded the clips, where they are known."""
        return {}

    def bags(self, clips: Iterable[str]) -> "Bags":
        """Return the (frames, features) bags of the named `clips`, as a list that reads each one when asked."""
        return Bags(self, list(clips))


@dataclass(frozen=True)
class Bags(Sequence[np.ndarray]):
    """A list of bags that reads each one when it is asked for, so that a corpus need not fit in memory."""

    features: Features
    clips: list[str]

    def __len__(self) -> int:
        return len(self.clips)

    @overload
    def __getitem__(self, index: int) -> np.ndarray: ...
    @overload
    def __getitem__(self, index: slice) -> "Bags": ...
    def __getitem__(self, index: int | slice) -> "np.ndarray | Bags":
        if isinstance(index, slice):
            return Bags(self.features, self.clips[index])
        return self.features.frames(self.clips[index])


@dataclass
class FeatureIndex:
    """What `features.json` holds. Labels are looked for at `sources`. The clips were found at `roots`."""

    settings: FeatureSettings
    clips: dict[str, str] = field(default_factory=dict)
    failed: dict[str, str] = field(default_factory=dict)
    sources: list[str] = field(default_factory=list)
    table_copies: list[str] = field(default_factory=list)
    complete: bool = False
    roots: list[str] = field(default_factory=list)


def _one_to_two(stored: Raw) -> Raw:
    """Version 1 had only `sources`: the clips' paths, unless a table had been given."""
    return stored | {"roots": stored.get("sources", [])}


FORMAT = Format(
    "features", FeatureIndex, "Run `dietsense audio extract` again: it keeps what is encoded.", {1: _one_to_two}
)


@dataclass
class FeatureSet(FeatureIndex, Features):
    """What `audio extract` stores."""

    folder: Path = field(kw_only=True)

    def __post_init__(self) -> None:
        self.folder = self.folder.absolute()
        by_default = replace(self.settings, precision="auto").name  # that name does not tell the precision
        self.name = by_default if self.folder.name == by_default else self.settings.name

    @classmethod
    def load(cls, folder: PathLike) -> "FeatureSet":
        """Return the feature set in `folder`, or the only set in its subfolders."""
        folder = Path(folder)
        if not (folder / INDEX).is_file():
            return _only_set(folder)
        return cls(**vars(FORMAT.read(folder / INDEX)), folder=folder)

    def save(self) -> None:
        """Write the set's index to its folder. The bags are in `store` already."""
        FORMAT.write(self.folder / INDEX, self)

    @property
    def store(self) -> Store:
        """Where the bags are kept, by the content hash of each clip."""
        return Store(self.folder / f"bags-{str(self.settings.weights)[:12]}")

    @property
    def follows_position(self) -> bool:
        return self.settings.follows_position

    @property
    def is_one_vector(self) -> bool:
        return self.settings.is_one_vector

    def seconds(self, clip: str) -> float:
        """Return the time that the frames of the `clip` cover. For an own encoder, it is stored with them."""
        entry = self.store.get(self.clips[clip])
        return float(entry["seconds"][0]) if "seconds" in entry else self.settings.seconds(len(entry["bag"]))

    def frames(self, clip: str) -> np.ndarray:
        """Return the stored (frames, features) bag of the `clip` with this name."""
        return self.store.get(self.clips[clip])["bag"]

    def label_tables(self) -> list[Table]:
        """Return the corpus's tables as they are now or, if it has moved, as they were at extraction."""
        sources = [Path(source) for source in self.sources]
        paths = find_tables(sources, self.clips, CORPUS_TABLES) or [self.folder / copy for copy in self.table_copies]
        return read_tables(paths, sources, self.clips)

    def describe(self) -> dict[str, Any]:
        """Return the feature settings by name."""
        return asdict(self.settings)

    def engines(self) -> Engines:
        """Return the back ends that encoded the stored bags."""
        return stamped_engines([self.store], self.clips.values())


def _only_set(folder: Path) -> FeatureSet:
    sets = [FeatureSet.load(index.parent) for index in sorted(folder.glob(f"*/{INDEX}"))]
    if not sets:
        raise InputError(f"There are no features in {folder}. Run `dietsense audio extract` first.")
    if len(sets) > 1:
        differing = dict.fromkeys(name for later in sets[1:] for name in sets[0].settings.differences(later.settings))
        choices = " ".join(str(folder / feature_set.folder.name) for feature_set in sets)
        raise UsageError(
            f"{folder} holds {len(sets)} feature sets, which differ in {', '.join(differing)}. "
            f"Name one, or several to fuse them: {choices}"
        )
    return sets[0]
