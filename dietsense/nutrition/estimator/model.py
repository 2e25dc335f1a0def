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
from dietsense.vision.methods.settings import DefaultSettings
from dietsense.vision.model import VisionModel

if TYPE_CHECKING:
    from dietsense.nutrition.estimator.inference import Estimator


@dataclass(frozen=True)
class RegionSettings:
    """All that decides a photo's regions and their vectors."""

    encoders: tuple[EncoderId, EncoderId]
    regions: int
    spread: float
    blend: float

    @classmethod
    def of(cls, vision_model: VisionModel) -> "RegionSettings | None":
        """Return the settings of `vision_model`, or None if it lacks the two encoders that a portion model needs."""
        settings = vision_model.settings
        if not isinstance(settings, DefaultSettings) or not settings.naming:
            return None
        return cls(
            encoders=(settings.encoder, settings.naming.encoder),
            regions=settings.regions,
            spread=settings.spread,
            blend=settings.blend,
        )


@dataclass(frozen=True)
class PortionRecord:
    """What `model.json` holds.

    `spreads` has each target that was learnt, with its cross-validated errors. `data` is the name of the weighed dishes
    that it learnt from, and `dishes` their number.
    """

    regioning: RegionSettings
    spreads: dict[str, ErrorSpread]
    data: str
    dishes: int


@dataclass(frozen=True)
class PortionModel(SavedModel, PortionRecord):
    """Estimates a dish's grams, energy and macronutrients from a photo taken with one camera set-up.

    Its array `photos` identifies the photos that it learnt from.
    """

    FORMAT: ClassVar = Format("portions", PortionRecord, "Copy it again, or calibrate it again.")
    MAKER: ClassVar = "nutrition calibrate"

    @classmethod
    def load(cls, path: PathLike) -> "PortionModel":
        """Return the model that `nutrition calibrate` saved in the folder `path`."""
        return cls._read(path)

    def _misfit(self) -> str | None:
        if not self.spreads.keys() & {"grams", "kcal"} or not self.spreads.keys() <= set(TARGETS):
            return "spreads"
        return None if "network.scales" in self.arrays else "kind"

    def check_fits(self, vision_model: VisionModel) -> None:
        """Raise a `UsageError` unless `vision_model` finds regions as the one used for calibration did."""
        if RegionSettings.of(vision_model) != self.regioning:
            raise UsageError(
                "--portions needs a vision model with the encoders that it was calibrated on. "
                "Leave out --model, or train that model again with the default preset."
            )

    @cached_property
    def estimator(self) -> "Estimator":
        """The networks that apply this model to a photo. The first use imports PyTorch."""
        from dietsense.nutrition.estimator.inference import Estimator

        return Estimator(self.arrays, self.spreads)


def fallback_notes(unlike: int, photos: int) -> list[str]:
    """Return the note of a run whose portion model refused `unlike` of its `photos` with food, if it refused any."""
    note = f"{unlike} of {photos} photos are unlike those that the portion model learnt from, and got usual portions."
    return [note] if unlike else []
