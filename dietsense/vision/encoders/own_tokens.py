"""A user's own encoder on the whole photo."""

from dataclasses import dataclass

import numpy as np
from PIL import Image

from dietsense.networks.own import EncoderError, OwnEncoder, stated_count
from dietsense.networks.registry import find_own
from dietsense.runtime import Runtime
from dietsense.storage.engines import stamp
from dietsense.storage.store import Arrays
from dietsense.vision.encoders.encoding import Encoder, storable

#: Regions are found from the distances between all tokens, so their cost grows with the grid's fourth power.
_GRIDS = range(2, 65)


@dataclass(frozen=True)
class OwnTokens(Encoder):
    """Its `bag` is the `grid` × `grid` rows that the user's object gives. The runtime holds that object."""

    def prepare(self, runtime: Runtime) -> None:
        own_pin(self.identity.net, runtime, expect=self.identity.weights)

    def encode(self, photo: Image.Image, runtime: Runtime, key: str = "0") -> Arrays:
        own = find_own(self.identity.net, runtime)
        tokens = own(photo.copy())
        grid = _grid_of(own)
        if len(tokens) != grid**2:
            raise EncoderError(
                f"The encoder '{own.name}' returned {len(tokens)} rows, but its `grid` of {grid} needs {grid**2}."
            )
        return {"bag": storable(tokens, own.name), **stamp(own.engines)}


def own_pin(name: str, runtime: Runtime, expect: str | None = None) -> str:
    """Return what stands for the weights' hash of the user's encoder `name`, which the `runtime` holds.

    `expect` is the pin in a stored model.
    """
    own = find_own(name, runtime)
    _grid_of(own)
    return own.pin([_probe(640, 480), _probe(360, 540)], expect)


def _grid_of(own: OwnEncoder) -> int:
    grid = stated_count(own.encoder, "grid", "the number of tokens along each side of the photo")
    if grid not in _GRIDS:
        raise EncoderError(f"The encoder '{own.name}' has a `grid` of {grid}. Use {_GRIDS[0]} to {_GRIDS[-1]}.")
    return grid


def _probe(width: int, height: int) -> Image.Image:
    """Rings, stripes and ramps. Stored models depend on these very pixels, so they are made from integers alone."""
    rows, columns = np.indices((height, width))
    channels = [(rows**2 + columns**2) // 512, 3 * rows + columns, rows * columns // 1024]
    return Image.fromarray((np.stack(channels, axis=2) % 256).astype(np.uint8))
