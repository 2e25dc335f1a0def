"""A national food composition table, as its agency publishes it."""

from pathlib import Path

from dietsense.nutrition.composition import Composition, fndds
from dietsense.storage.files import PathLike


def load_composition(path: PathLike | None = None) -> Composition:
    """The table in a folder that `Composition.write` wrote. Without a path, the bundled FNDDS."""
    return fndds() if path is None else Composition.read(Path(path))
