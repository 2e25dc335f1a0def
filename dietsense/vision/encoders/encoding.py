"""What every photo encoder is, and how its arrays reach its store."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Protocol

from PIL import Image

from dietsense.networks.weights import Weights
from dietsense.runtime import Runtime
from dietsense.storage.intake import Intake
from dietsense.storage.store import Arrays, Store
from dietsense.vision.photos import load_photo


@dataclass(frozen=True)
class EncoderId:
    """All that decides a photo's arrays. `weights` is their hash; `overlap` and `pool` choose the paper's patches."""

    net: str
    weights: str
    overlap: float | None = None
    pool: int | None = None

    @property
    def store(self) -> Store:
        return Store.cached("photos", {**asdict(self), "side": 392})  # the side is part of the names in users' caches


class Encoder(Protocol):
    """A frozen network with weights, an input size and a store of its own. It is small enough to send to a worker."""

    @property
    def identity(self) -> EncoderId: ...

    def weights(self, runtime: Runtime) -> Weights:
        """Find or download the weights, and check that they are the identity's."""

    def encode(self, photo: Image.Image, runtime: Runtime, key: str = "0") -> Arrays:
        """`key` is the photo's hash, which seeds any random choice."""


def encode_photos(photos: Intake, encoders: Sequence[Encoder], runtime: Runtime) -> Intake:
    """Fill the encoders' stores. A photo is decoded once for all of them."""
    for encoder in encoders:
        encoder.weights(runtime)
    encode, stores = partial(_encode, encoders, runtime.for_worker()), [each.identity.store for each in encoders]
    return photos.fill("Encoding photos", stores, encode, runtime, runtime.encoding_lanes())


def _encode(encoders: Sequence[Encoder], runtime: Runtime, key: str, path: Path) -> list[Arrays | None]:
    photo = load_photo(path)
    return [None if own.identity.store.has(key) else own.encode(photo, runtime, key) for own in encoders]
