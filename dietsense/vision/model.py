"""A trained vision model: an encoder's identity, a head, and what they were trained on."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image

from dietsense.errors import BadFileError, UsageError
from dietsense.runtime import DEFAULT_RUNTIME, Runtime
from dietsense.storage.files import PathLike, content_hash, listing
from dietsense.storage.models import SavedModel, arrays_hash, read_model
from dietsense.storage.store import Store, read_arrays, write_arrays
from dietsense.tables.reading import column_key
from dietsense.vision.encoders.encoding import Encoding, patch_grid
from dietsense.vision.masks.outlines import Outline, draw_outline
from dietsense.vision.methods.default import PatchHead, Reading, RegionHead
from dietsense.vision.photos import as_photo, load_photo
from dietsense.vision.targets import Target, makeup

BUNDLED = Path(__file__).parent / "bundled"


def photo_id(sha256: str) -> str:
    """The part of a photo's hash that a model remembers."""
    return sha256[:24]


@dataclass(frozen=True)
class VisionModel(SavedModel):
    """The head has one output per entry of `classes`; `targets` are the foods that the model reports.

    `backbone` is the fine-tuned network, if there is one. `photos` identifies the training photos.
    """

    encoding: Encoding
    head: PatchHead | RegionHead
    classes: list[Target]
    targets: list[Target]
    threshold: float
    photos: frozenset[str]
    training: dict[str, Any]
    backbone: dict[str, np.ndarray] = field(default_factory=dict)

    def predict(self, photo: PathLike | Image.Image, *, runtime: Runtime = DEFAULT_RUNTIME) -> Outline:
        """The foods in one photo, and their mask at its own size and upright."""
        try:
            image = as_photo(photo) if isinstance(photo, Image.Image) else load_photo(Path(photo))
        except BadFileError as error:
            raise BadFileError(f"{photo} {error}.") from error
        encoding, runtime = self.encoder(runtime)
        return self.outline(self.read(encoding.encode(image, runtime)), image)

    @torch.no_grad()
    def read(self, bag: np.ndarray) -> Reading:
        return self.head.read(bag, self.members)

    def outline(
        self, reading: Reading, photo: Image.Image, *, longest: int | None = None, also: int | None = None
    ) -> Outline:
        """Outline the targets judged present, and target number `also`. `longest` shrinks the mask."""
        present = [
            index for index, chance in enumerate(reading.probabilities) if chance >= self.threshold or index == also
        ]
        scale = min(1, longest / max(photo.size)) if longest else 1
        size = (max(1, round(scale * photo.width)), max(1, round(scale * photo.height)))
        return draw_outline(reading, self.targets, present, photo, size)

    @cached_property
    def members(self) -> torch.Tensor:
        """(classes, targets): which of the head's outputs make up each target."""
        return torch.from_numpy(makeup(self.classes, self.targets))

    def reporting(self, targets: Sequence[Target]) -> "VisionModel":
        """The same model with other targets, which must be made of whole classes that it knows."""
        for target in targets:
            covered = {key for own in self.classes if own.keys <= target.keys for key in own.keys}
            if missing := [member for member in target.members if column_key(member) not in covered]:
                known = listing(own.name for own in self.classes)
                raise UsageError(f"The model cannot tell '{missing[0]}' apart. It knows: {known}.")
        return replace(self, targets=list(targets))

    def encoder(self, runtime: Runtime) -> tuple[Encoding, Runtime]:
        """What encodes this model's photos. A fine-tuned backbone becomes a weights file that workers can read."""
        if not self.backbone:
            return self.encoding, runtime
        path, digest = self._backbone_file
        return replace(self.encoding, weights=digest), replace(runtime, weights=path)

    @cached_property
    def _backbone_file(self) -> tuple[Path, str]:
        path = Store.cached("checkpoints", {"backbone": arrays_hash(self.backbone)}).path("backbone")
        if read_arrays(path) is None:
            write_arrays(path, self.backbone)
        return path, content_hash(path)

    @classmethod
    def load(cls, path: PathLike | None = None, *, overlap: float | None = None) -> "VisionModel":
        """A saved model, or the bundled one. `overlap` changes how densely the paper's model looks."""
        with read_model(path or BUNDLED, "vision") as (settings, arrays):
            encoding = Encoding(**settings["encoding"])
            if overlap is not None:
                if not encoding.is_paper:
                    raise UsageError("--overlap applies only to a model of the paper preset.")
                patch_grid(overlap)
                encoding = replace(encoding, overlap=overlap)
            classes, targets = (
                [Target(each["name"], each["id"], tuple(each["members"])) for each in settings[kind]]
                for kind in ("classes", "targets")
            )
            head = PatchHead(len(classes)) if encoding.is_paper else RegionHead(len(classes))
            head.load_state_dict({name: torch.from_numpy(arrays[f"head.{name}"]) for name in head.state_dict()})
            backbone = {name.removeprefix("backbone."): a for name, a in arrays.items() if name.startswith("backbone.")}
            photos = frozenset(row.tobytes().hex() for row in arrays["photos"])
            return cls(encoding, head, classes, targets, settings["threshold"], photos, settings["training"], backbone)

    def _settings(self) -> dict[str, Any]:
        return {
            "kind": "vision",
            "encoding": asdict(self.encoding),
            "threshold": self.threshold,
            "training": self.training,
            "classes": [asdict(each) for each in self.classes],
            "targets": [asdict(each) for each in self.targets],
        }

    def _arrays(self) -> dict[str, np.ndarray]:
        return {
            "photos": np.array([list(bytes.fromhex(key)) for key in sorted(self.photos)], np.uint8),
            **{f"head.{name}": tensor.numpy() for name, tensor in self.head.state_dict().items()},
            **{f"backbone.{name}": array for name, array in self.backbone.items()},
        }
