"""The settings of training."""

from collections.abc import Mapping
from dataclasses import dataclass

from dietsense.errors import UsageError
from dietsense.networks.registry import family_of
from dietsense.vision.encoders.patches import PAPER_NET, PAPER_PATCH, patch_grid
from dietsense.vision.methods.settings import DefaultSettings, MethodSettings, PaperSettings, check_heat_threshold


@dataclass(frozen=True)
class Preset:
    """A method, and for each of its schedules the options that apply to it with their defaults.

    With `labels_by_area`, a mask gives labels by the paper's 20,000-pixel rule. Otherwise any amount is positive.
    The default method divides a photo into so many `regions`, and the network `names` compares those with foods' names.
    """

    method: type[MethodSettings]
    labels_by_area: bool
    schedules: Mapping[str, Mapping[str, str | float | None]]
    names: str = "siglip2"
    regions: int = 32


_PAPER: Mapping[str, str | float | None] = {
    "backbone": PAPER_NET,
    "epochs": 50,
    "finetune_epochs": 80,
    "finetune_photos": None,
    "patch": PAPER_PATCH,
    "bag": 50,
    "train_overlap": 0.75,
    "pool": None,
    "overlap": 0.875,
    "heat_threshold": 0.3,
    "context": False,
    "validation": 0.1,
}
_SHORT = {**_PAPER, "epochs": 30, "finetune_epochs": 0, "context": True}
_SHORT_POOL = 256
_DEFAULT: Mapping[str, str | float | None] = {"backbone": "dinov2", "epochs": 30, "validation": 0.2}
PRESETS = {
    "dinov2": Preset(DefaultSettings, labels_by_area=False, schedules={"full": _DEFAULT}),
    "large": Preset(
        DefaultSettings, labels_by_area=False, schedules={"full": _DEFAULT}, names="siglip2-large", regions=64
    ),
    "paper": Preset(PaperSettings, labels_by_area=True, schedules={"full": _PAPER, "short": _SHORT}),
}
_RANGES = {
    "epochs": (1, 10_000),
    "finetune_epochs": (0, 10_000),
    "finetune_photos": (1, 10**7),
    "validation": (0.01, 0.5),
}


@dataclass(frozen=True)
class Recipe:
    """A preset and its options. One left out takes the preset's value; one that does not apply is an error.

    `preset` is `dinov2`, `large` or `paper`. `backbone` is the name of a timm model, or an encoder of your own, in
    place of the preset's. `epochs` are those with the backbone frozen, `validation` is the share of photos kept for
    validation, and `seed` decides every random choice.

    The rest are for the paper preset. Its `schedule` is the paper's `full` one, or a `short` one for CPUs. Patches are
    `patch` pixels wide, and overlap by the share `train_overlap` in training and by `overlap` in prediction. Of a
    photo's patches, a `pool` is encoded for the frozen phase, and a `bag` is drawn at each step. Fine-tuning takes
    `finetune_epochs` epochs of `finetune_photos` photos each. A heat map becomes a mask at `heat_threshold`. With
    `context`, a patch also has the features that the backbone finds at its place in the whole photo.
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
    backbone: object = None
    patch: int | None = None
    bag: int | None = None
    train_overlap: float | None = None
    heat_threshold: float | None = None
    context: bool | None = None

    def __post_init__(self) -> None:
        if self.preset not in PRESETS:
            raise UsageError(f"--preset must be one of {', '.join(PRESETS)}, not '{self.preset}'.")
        if self.schedule not in PRESETS["paper"].schedules:
            raise UsageError(f"--schedule must be full or short, not '{self.schedule}'.")
        defaults = PRESETS[self.preset].schedules.get(self.schedule)
        if defaults is None:
            raise UsageError(f"--schedule {self.schedule} applies only to --preset paper.")
        has_own_bag = self.bag is not None
        for name in _PAPER:
            value = getattr(self, name)
            option = f"--{name.replace('_', '-')}"
            if value is None:
                object.__setattr__(self, name, defaults.get(name))
            elif name not in defaults:
                raise UsageError(f"{option} applies only to --preset paper.")
            elif name in _RANGES and not _RANGES[name][0] <= value <= _RANGES[name][1]:
                raise UsageError(f"{option} must lie between {_RANGES[name][0]} and {_RANGES[name][1]}.")
        self._settle_backbone()
        if self.preset == "paper":
            self._settle_patches(has_own_bag)

    def _settle_backbone(self) -> None:
        family = "own"
        if isinstance(self.backbone, str):
            object.__setattr__(self, "backbone", self.backbone.removeprefix("timm/"))
            family = family_of(str(self.backbone), "photos")
        if family in ("hf", "ready"):
            raise UsageError(f"--backbone takes a timm model, such as resnet18.a1_in1k, not '{self.backbone}'.")
        if self.preset == "paper" and family not in (PAPER_NET, "timm"):
            raise UsageError("The paper preset takes a timm model as its --backbone, such as resnet18.a1_in1k.")

    def _settle_patches(self, has_own_bag: bool) -> None:
        """The defaults and limits of the bag and the pool depend on the other options."""
        assert self.patch is not None and self.bag is not None and self.heat_threshold is not None
        patch_grid(self.overlap or 0, self.patch)
        check_heat_threshold(self.heat_threshold)
        positions = len(patch_grid(self.train_overlap or 0, self.patch))
        if not has_own_bag:
            object.__setattr__(self, "bag", min(self.bag, positions))
        grid = f"the {positions} patches that --patch and --train-overlap give a photo"
        if not 2 <= self.bag <= positions:
            raise UsageError(f"--bag must lie between 2 and {grid}, not {self.bag}.")
        if self.pool is None:
            pool = positions if self.schedule == "full" else min(positions, max(_SHORT_POOL, self.bag))
            object.__setattr__(self, "pool", pool)
        elif not self.bag <= self.pool <= positions:
            raise UsageError(f"--pool must lie between the bag's {self.bag} and {grid}, not {self.pool}.")
