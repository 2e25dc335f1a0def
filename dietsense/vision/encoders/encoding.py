"""What every photo encoder is, and how its arrays reach its store."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from dietsense.networks.backends import load, prepare
from dietsense.networks.network import Forward, Network
from dietsense.networks.own import EncoderError, naming
from dietsense.networks.registry import find_weights
from dietsense.networks.weights import Weights
from dietsense.runtime import Runtime
from dietsense.storage.batch import FileBatch
from dietsense.storage.engines import Engines, stamp, stamped_engines
from dietsense.storage.store import Arrays, Store
from dietsense.vision.photos import WORKING_SIDE, load_photo


@dataclass(frozen=True)
class EncoderId:
    """An encoder's name, and what decides its arrays. `weights` is a hash. `overlap` and `pool` choose patches."""

    net: str
    weights: str
    overlap: float | None = None
    pool: int | None = None

    def store(self, runtime: Runtime, **options: object) -> Store:
        """Return the store of this encoder's arrays, for the precision of the `runtime` and any further `options`.

        The default's store may hold any precision that agrees with fp32. A call for fp32 has a separate store.
        """
        exact = {} if runtime.precision == "auto" else {"precision": runtime.precision}
        # The side is part of the names in users' caches.
        return Store.cached("photos", {**asdict(self), "side": 392, **exact, **options})


@dataclass(frozen=True)
class Encoder(ABC):
    """Turns a photo into a bag of instances, and has a store of its own. It is small enough to send to a worker."""

    identity: EncoderId

    def store(self, runtime: Runtime) -> Store:
        """Return the store of its arrays, for the precision of the `runtime`."""
        return self.identity.store(runtime)

    @abstractmethod
    def prepare(self, runtime: Runtime) -> None:
        """Check that the `runtime` has the weights that the identity pins, and get ready to encode."""

    @abstractmethod
    def encode(self, photo: Image.Image, runtime: Runtime, key: str = "0") -> Arrays:
        """Return the `photo`'s entry for the store, computed where the `runtime` says.

        Its `bag` is (instances, features) in float16. `key` is the photo's hash, which seeds any random choice.
        """


@dataclass(frozen=True)
class NetworkEncoder(Encoder):
    """A pretrained network, which runs on the fastest back end."""

    def weights(self, runtime: Runtime) -> Weights:
        """Return the weights that the `runtime` finds or downloads, checked against the identity's hash."""
        return find_weights(self.identity.net, "photos", runtime, expect=self.identity.weights)

    @abstractmethod
    def network(self, runtime: Runtime) -> Network:
        """Return the network, with the weights that the `runtime` finds."""

    @abstractmethod
    def bag(self, photo: Image.Image, forward: Forward, key: str) -> np.ndarray:
        """Return the `photo`'s (instances, features), by the network's `forward` pass. `key` is as for `encode`."""

    def prepare(self, runtime: Runtime) -> None:
        prepare(self.network(runtime), runtime, runtime.precision)

    def encode(self, photo: Image.Image, runtime: Runtime, key: str = "0") -> Arrays:
        network = load(self.network(runtime), runtime, runtime.precision)
        return {"bag": storable(self.bag(photo, network, key), self.identity.net), **stamp(network.engines)}


def storable(bag: np.ndarray, name: str) -> np.ndarray:
    """Return a `bag` in float16. If that cannot hold it, the error names the encoder `name`."""
    with np.errstate(over="ignore"):
        halves = bag.astype(np.float16, copy=False)
    if not np.isfinite(halves).all():
        raise EncoderError(f"The encoder '{name}' returned NaN, or a value beyond ±65,504, which a store cannot hold.")
    return halves


def stores_of(encoders: Sequence[Encoder], runtime: Runtime) -> list[Store]:
    """Return the store of each of the `encoders`, for the precision of the `runtime`."""
    return [encoder.store(runtime) for encoder in encoders]


def engines_of(encoders: Sequence[Encoder], keys: Collection[str], runtime: Runtime) -> Engines:
    """Return the engines that ran the `encoders` on the photos with the hashes `keys`, in the `runtime`'s stores."""
    return stamped_engines(stores_of(encoders, runtime), keys)


def prepare_encoders(encoders: Sequence[Encoder], runtime: Runtime) -> None:
    """Fetch the weights of the `encoders`, and then `prepare` each for the `runtime`."""
    networks_of(encoders, runtime)  # so that missing weights show before any network is timed
    for encoder in encoders:
        encoder.prepare(runtime)


def networks_of(encoders: Sequence[Encoder], runtime: Runtime) -> list[Network]:
    """Return the networks of those `encoders` that are not the user's own, with the weights of the `runtime`."""
    return [encoder.network(runtime) for encoder in encoders if isinstance(encoder, NetworkEncoder)]


def encode_photos(photos: FileBatch, encoders: Sequence[Encoder], runtime: Runtime) -> FileBatch:
    """Fill the stores of the `encoders` with `photos`, where the `runtime` says. A photo is decoded once for all.

    Returns the batch, in which unreadable photos have become failures.
    """
    prepare_encoders(encoders, runtime)
    encode = partial(_encode, encoders, runtime.for_worker())
    return photos.fill("Encoding photos", stores_of(encoders, runtime), encode, runtime, runtime.encoding_threads())


def _encode(encoders: Sequence[Encoder], runtime: Runtime, key: str, path: Path) -> list[Arrays | None]:
    photo = load_photo(path, WORKING_SIDE)
    with naming(path):
        return [
            None if encoder.store(runtime).has(key) else encoder.encode(photo, runtime, key) for encoder in encoders
        ]
