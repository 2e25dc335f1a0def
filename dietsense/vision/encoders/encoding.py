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
from dietsense.vision.photos import WORKING_SIDE, load_photo


@dataclass(frozen=True)
class EncoderId:
    """All that decides a photo's arrays. `weights` is their hash; `overlap` and `pool` choose the paper's patches."""

    net: str
    weights: str
    overlap: float | None = None
    pool: int | None = None

    def store(self, runtime: Runtime) -> Store:
        """The default's store may hold any arithmetic that agrees with fp32. A call for fp32 has its own."""
        exact = {} if runtime.precision == "auto" else {"precision": runtime.precision}
        # The side is part of the names in users' caches.
        return Store.cached("photos", {**asdict(self), "side": 392, **exact})


class Encoder(Protocol):
    """A frozen network with weights, an input size and a store of its own. It is small enough to send to a worker."""

    @property
    def identity(self) -> EncoderId: ...

    def weights(self, runtime: Runtime) -> Weights:
        """Find or download the weights, and check that they are the identity's."""

    def encode(self, photo: Image.Image, runtime: Runtime, key: str = "0") -> Arrays:
        """`key` is the photo's hash, which seeds any random choice."""


def stores_of(encoders: Sequence[Encoder], runtime: Runtime) -> list[Store]:
    return [encoder.identity.store(runtime) for encoder in encoders]


def encode_photos(photos: Intake, encoders: Sequence[Encoder], runtime: Runtime) -> Intake:
    """Fill the encoders' stores. A photo is decoded once for all of them."""
    for encoder in encoders:
        encoder.weights(runtime)
    encode = partial(_encode, encoders, runtime.for_worker())
    return photos.fill("Encoding photos", stores_of(encoders, runtime), encode, runtime, runtime.encoding_lanes())


def _encode(encoders: Sequence[Encoder], runtime: Runtime, key: str, path: Path) -> list[Arrays | None]:
    photo = load_photo(path, WORKING_SIDE)
    return [None if own.identity.store(runtime).has(key) else own.encode(photo, runtime, key) for own in encoders]
