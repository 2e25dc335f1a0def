"""The settings of training."""

from dataclasses import dataclass
from typing import Any

from dietsense.errors import UsageError
from dietsense.vision.encoders.encoding import patch_grid

BAG = 50
TRAINING_OVERLAP = 0.75

_DEFAULTS: dict[str, dict[str, Any]] = {
    "dinov2": {"epochs": 30, "validation": 0.2},
    "paper": {
        "epochs": 50,
        "finetune_epochs": 80,
        "finetune_photos": None,
        "pool": 841,
        "overlap": 0.875,
        "validation": 0.1,
    },
}
_RANGES = {
    "epochs": (1, 10_000),
    "finetune_epochs": (0, 10_000),
    "finetune_photos": (1, 10**7),
    "pool": (BAG, 841),
    "validation": (0.01, 0.5),
}


@dataclass(frozen=True)
class Recipe:
    """A preset and its options. One left out takes the preset's value; one that does not apply is an error.

    For the paper preset, `pool` is how many of a photo's 841 patches are encoded for the frozen
    phase, `finetune_photos` the length of a fine-tuning epoch, and `overlap` that of prediction.
    """

    preset: str = "dinov2"
    epochs: int | None = None
    finetune_epochs: int | None = None
    finetune_photos: int | None = None
    pool: int | None = None
    overlap: float | None = None
    validation: float | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        if self.preset not in _DEFAULTS:
            raise UsageError(f"--preset must be {' or '.join(_DEFAULTS)}, not '{self.preset}'.")
        for name in _DEFAULTS["paper"]:
            value, option = getattr(self, name), f"--{name.replace('_', '-')}"
            if value is None:
                object.__setattr__(self, name, _DEFAULTS[self.preset].get(name))
            elif name not in _DEFAULTS[self.preset]:
                raise UsageError(f"{option} applies only to --preset paper.")
            elif name == "overlap":
                patch_grid(value)
            elif not _RANGES[name][0] <= value <= _RANGES[name][1]:
                raise UsageError(f"{option} must lie between {_RANGES[name][0]} and {_RANGES[name][1]}.")

    @property
    def is_paper(self) -> bool:
        return self.preset == "paper"
