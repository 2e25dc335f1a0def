"""The foods to learn or score, and each photo's label for them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches

import numpy as np
from PIL import Image

from dietsense.errors import BadFileError, UsageError
from dietsense.storage.files import listing
from dietsense.tables.reading import column_key
from dietsense.vision.data.datasets import Photo
from dietsense.vision.data.foodseg import GROUPS, load_mask, resized
from dietsense.vision.encoders.encoding import PAPER_SIDE

#: The paper leaves out a photo in which the target covers fewer pixels than this, at 512 × 512.
MIN_PIXELS = 20_000
NEGATIVE, POSITIVE, EXCLUDED = 0, 1, -1


@dataclass(frozen=True)
class Target:
    """A class or a group of classes. `id` is its value in masks: the class's own, or a new one for a group."""

    name: str
    id: int
    members: tuple[str, ...]

    @property
    def keys(self) -> frozenset[str]:
        return frozenset(map(column_key, self.members))


def parse_targets(specs: str | Sequence[str], classes: Mapping[int, str], known: Sequence[Target] = ()) -> list[Target]:
    """Targets from `rice`, `meat` or `fruit=apple,banana`; without any, one per class.

    `known` are a model's targets, whose names may be used too.
    """
    ids = {column_key(name): number for number, name in classes.items()}
    groups = GROUPS | {column_key(target.name): target.members for target in known}

    def members_of(name: str) -> list[str]:
        key = column_key(name.strip())
        if key in ids:
            return [classes[ids[key]]]
        if found := [classes[ids[own]] for own in map(column_key, groups.get(key, ())) if own in ids]:
            return found
        if key in groups:
            own = ",".join(list(classes.values())[:2])
            raise UsageError(
                f"'{key}' stands for {listing(groups[key])}, and the data has none of them. "
                f"Name your own classes, as in --target {key}={own}."
            )
        close = get_close_matches(name.casefold(), [*classes.values(), *groups], n=3)
        advice = f"Did you mean {' or '.join(close)}?" if close else f"Its classes: {listing(classes.values(), 12)}."
        raise UsageError(f"The data has no class '{name.strip()}'. {advice}")

    if not specs:
        return [Target(name, number, (name,)) for number, name in classes.items()]
    targets: list[Target] = []
    for spec in dict.fromkeys([specs] if isinstance(specs, str) else specs):
        name, equals, listed = (part.strip() for part in spec.partition("="))
        parts = [part for part in listed.split(",") if part.strip()] if equals else [name]
        members = tuple(dict.fromkeys(member for part in parts for member in members_of(part)))
        if not name or not members or any(column_key(name) == column_key(other.name) for other in targets):
            raise UsageError(f"--target '{spec}' needs a name of its own and classes, as in fruit=apple,banana.")
        if len(members) == 1:
            spelled = members[0] if column_key(name) in ids and not equals else name
            targets.append(Target(spelled, ids[column_key(members[0])], members))
        else:
            targets.append(Target(name, max([*classes, *(other.id for other in targets)]) + 1, members))
    return targets


def check_disjoint(targets: Sequence[Target]) -> None:
    """A pixel has one label, so no class may belong to two targets."""
    owners: dict[str, str] = {}
    for target in targets:
        for member in target.members:
            if (owner := owners.setdefault(member, target.name)) != target.name:
                raise UsageError(f"'{member}' is in both '{owner}' and '{target.name}'. Use them in separate runs.")


def membership(targets: Sequence[Target], classes: Mapping[int, str]) -> np.ndarray:
    """(class ids, targets): whether the class belongs to the target."""
    keys = [target.keys for target in targets]
    table = np.zeros((max(classes) + 1, len(targets)), bool)
    for number, name in classes.items():
        table[number] = [column_key(name) in own for own in keys]
    return table


def makeup(parts: Sequence[Target], targets: Sequence[Target]) -> np.ndarray:
    """(parts, targets): whether the part lies wholly within the target."""
    wholes = [target.keys for target in targets]
    return np.array([[keys <= whole for whole in wholes] for keys in (part.keys for part in parts)])


@dataclass(frozen=True)
class Truth:
    """Per target: whether the photo holds it at all, and the paper's label. `mask` is 512 × 512."""

    present: np.ndarray
    labels: np.ndarray
    mask: np.ndarray | None


def read_truth(photo: Photo, members: np.ndarray, size: tuple[int, int] | None = None) -> Truth:
    """A photo's labels for the targets of a `membership` table. Its mask must fit `size`, if given."""
    if photo.mask is None:
        present = members[sorted(photo.foods)].sum(axis=0) > 0
        return Truth(present, present.astype(np.int8), None)
    mask = load_mask(photo.mask)
    if size and abs(np.log(size[0] / size[1] * mask.shape[0] / mask.shape[1])) > 0.05:
        raise BadFileError("has a mask of another shape")
    found = np.flatnonzero(Image.fromarray(mask).histogram()) if mask.itemsize == 1 else np.unique(mask)
    if found[-1] >= len(members):
        raise BadFileError(f"has a mask with the unknown class id {found[-1]}")
    mask = resized(mask, PAPER_SIDE)
    pixels = np.bincount(mask.ravel(), minlength=len(members)) @ members
    labels = np.select([pixels >= MIN_PIXELS, pixels > 0], [POSITIVE, EXCLUDED], NEGATIVE)
    return Truth(members[found].sum(axis=0) > 0, labels.astype(np.int8), mask)
