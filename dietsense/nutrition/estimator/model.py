"""A portion model: what `nutrition calibrate` learnt from one camera set-up. Loading one imports no network."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar

from dietsense.errors import UsageError
from dietsense.nutrition.portions.intervals import ErrorSpread
from dietsense.nutrition.portions.photo import TARGETS
from dietsense.storage.files import PathLike
from dietsense.storage.formats import Format
from dietsense.storage.models import SavedModel
from dietsense.vision.encoders.encoding import EncoderId
from dietsense.vision.methods.method import DefaultSettings
from dietsense.vision.model import VisionModel

if TYPE_CHECKING:
    from dietsense.nutrition.estimator.inference import Estimator


@dataclass(frozen=True)
class Regioning:
    """All that decides a photo's regions and their vectors."""

    encoders: tuple[EncoderId, EncoderId]
    regions: int
    spread: float
    blend: float

    @classmethod
    def of(cls, vision_model: VisionModel) -> "Regioning | None":
        own = vision_model.settings
        if not isinstance(own, DefaultSettings) or not own.naming:
            return None
        return cls((own.encoder, own.naming.encoder), own.regions, own.spread, own.blend)


@dataclass(frozen=True)
class PortionRecord:
    """What `model.json` holds. `spreads` has each target that was learnt, with its cross-validated errors."""

    regioning: Regioning
    spreads: dict[str, ErrorSpread]
    data: str
    dishes: int


@dataclass(frozen=True)
class PortionModel(SavedModel, PortionRecord):
    """Its array `photos` identifies the photos that it learnt from."""

    FORMAT: ClassVar = Format("portions", PortionRecord, "Copy it again, or calibrate it again.")
    MAKER: ClassVar = "nutrition calibrate"

    @classmethod
    def load(cls, path: PathLike) -> "PortionModel":
        return cls._read(path)

    def _misfit(self) -> str | None:
        if not self.spreads.keys() & {"grams", "kcal"} or not self.spreads.keys() <= set(TARGETS):
            return "spreads"
        return None if "network.scales" in self.arrays else "kind"

    def check_fits(self, vision_model: VisionModel) -> None:
        if Regioning.of(vision_model) != self.regioning:
            raise UsageError(
                "--portions needs a vision model with the encoders that it was calibrated on. "
                "Leave out --model, or train that model again with the default preset."
            )

    @cached_property
    def estimator(self) -> "Estimator":
        from dietsense.nutrition.estimator.inference import Estimator

        return Estimator(self.arrays, self.spreads)


def fallback_notes(unlike: int, photos: int) -> list[str]:
    """For a run with a portion model, which refused so many of its photos with food."""
    note = f"{unlike} of {photos} photos are unlike those that the portion model learnt from, and got usual portions."
    return [note] if unlike else []
