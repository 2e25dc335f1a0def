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
from dietsense.networks.weights import Weights, fetch
from dietsense.runtime import Runtime
from dietsense.storage.batch import FileBatch
from dietsense.storage.engines import Engines, stamp, stamped_engines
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
        """Return the store of this encoder's arrays, for the precision of the `runtime`.

        The default's store may hold any precision that agrees with fp32. A call for fp32 has a separate store.
        """
        exact = {} if runtime.precision == "auto" else {"precision": runtime.precision}
        # The side is part of the names in users' caches.
        return Store.cached("photos", {**asdict(self), "side": 392, **exact})


@dataclass(frozen=True)
class Encoder(ABC):
    """A frozen network with an input size and a store of its own. It is small enough to send to a worker."""

    identity: EncoderId

    def weights(self, runtime: Runtime) -> Weights:
        """Return the weights that the `runtime` finds or downloads, checked against the identity's hash."""
        return fetch(self.identity.net, runtime.weights, expect=self.identity.weights)

    @abstractmethod
    def network(self, runtime: Runtime) -> Network:
        """Return the network, with the weights that the `runtime` finds."""

    @abstractmethod
    def bag(self, photo: Image.Image, forward: Forward, key: str) -> np.ndarray:
        """Return the `photo`'s (instances, features) in float16, by the network's `forward` pass.

        `key` is the photo's hash, which seeds any random choice.
        """

    def encode(self, photo: Image.Image, runtime: Runtime, key: str = "0") -> Arrays:
        """Return the `photo`'s entry for the store, computed where the `runtime` says. `key` is as for `bag`."""
        network = load(self.network(runtime), runtime, runtime.precision)
        return {"bag": self.bag(photo, network, key), **stamp(network.engines)}


def stores_of(encoders: Sequence[Encoder], runtime: Runtime) -> list[Store]:
    """Return the store of each of the `encoders`, for the precision of the `runtime`."""
    return [encoder.identity.store(runtime) for encoder in encoders]


def engines_of(encoders: Sequence[Encoder], keys: Collection[str], runtime: Runtime) -> Engines:
    """Return the engines that ran the `encoders` on the photos with the hashes `keys`, in the `runtime`'s stores."""
    return stamped_engines(stores_of(encoders, runtime), keys)


def prepare_encoders(encoders: Sequence[Encoder], runtime: Runtime) -> None:
    """Fetch the weights of the `encoders`, and `prepare` their networks for the `runtime`."""
    for network in [encoder.network(runtime) for encoder in encoders]:
        prepare(network, runtime, runtime.precision)


def encode_photos(photos: FileBatch, encoders: Sequence[Encoder], runtime: Runtime) -> FileBatch:
    """Fill the stores of the `encoders` with `photos`, where the `runtime` says. A photo is decoded once for all.

    Returns the batch, in which unreadable photos have become failures.
    """
    prepare_encoders(encoders, runtime)
    encode = partial(_encode, encoders, runtime.for_worker())
    return photos.fill("Encoding photos", stores_of(encoders, runtime), encode, runtime, runtime.encoding_threads())


def _encode(encoders: Sequence[Encoder], runtime: Runtime, key: str, path: Path) -> list[Arrays | None]:
    photo = load_photo(path, WORKING_SIDE)
    return [
        None if encoder.identity.store(runtime).has(key) else encoder.encode(photo, runtime, key)
        for encoder in encoders
    ]
