"""The settings of training."""

from collections.abc import Mapping
from dataclasses import dataclass

from dietsense.errors import UsageError
from dietsense.vision.encoders.patches import patch_grid
from dietsense.vision.methods.settings import DefaultSettings, MethodSettings, PaperSettings

BAG = 50
TRAINING_OVERLAP = 0.75


@dataclass(frozen=True)
class Preset:
    """A method, and for each of its schedules the options that apply to it with their defaults.

    With `labels_by_area`, a mask gives labels by the paper's 20,000-pixel rule. Otherwise any amount is positive.
    """

    method: type[MethodSettings]
    labels_by_area: bool
    schedules: Mapping[str, Mapping[str, float | None]]


_PAPER = {
    "epochs": 50,
    "finetune_epochs": 80,
    "finetune_photos": None,
    "pool": 841,
    "overlap": 0.875,
    "validation": 0.1,
}
PRESETS = {
    "dinov2": Preset(DefaultSettings, labels_by_area=False, schedules={"full": {"epochs": 30, "validation": 0.2}}),
    "paper": Preset(
        PaperSettings,
        labels_by_area=True,
        schedules={"full": _PAPER, "short": _PAPER | {"epochs": 30, "finetune_epochs": 0, "pool": 256}},
    ),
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

    `preset` is `dinov2` or `paper`. `epochs` are those with the encoder frozen, `validation` is the share of photos
    kept for validation, and `seed` decides every random choice.

    For the paper preset, `pool` is how many of a photo's 841 patches are encoded for the frozen phase. Fine-tuning
    takes `finetune_epochs` epochs of `finetune_photos` photos each, and `overlap` is that of prediction. Its `schedule`
    is the paper's `full` one, or a `short` one for CPUs.
    """

    preset: str = "dinov2"
    epochs: int | None = None
    finetune_epochs: int | None = None
    finetune_photos: int | None = None
    pool: int | None = None
    overlap: float | None = None
    validation: float | None = None
    seed: int = 0
    schedule: str = "full"

    def __post_init__(self) -> None:
        if self.preset not in PRESETS:
            raise UsageError(f"--preset must be {' or '.join(PRESETS)}, not '{self.preset}'.")
        if self.schedule not in PRESETS["paper"].schedules:
            raise UsageError(f"--schedule must be full or short, not '{self.schedule}'.")
        defaults = PRESETS[self.preset].schedules.get(self.schedule)
        if defaults is None:
            raise UsageError(f"--schedule {self.schedule} applies only to --preset paper.")
        for name in _PAPER:
            value = getattr(self, name)
            option = f"--{name.replace('_', '-')}"
            if value is None:
                object.__setattr__(self, name, defaults.get(name))
            elif name not in defaults:
                raise UsageError(f"{option} applies only to --preset paper.")
            elif name == "overlap":
                patch_grid(value)
            elif not _RANGES[name][0] <= value <= _RANGES[name][1]:
                raise UsageError(f"{option} must lie between {_RANGES[name][0]} and {_RANGES[name][1]}.")
