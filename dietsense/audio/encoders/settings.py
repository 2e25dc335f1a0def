"""What decides a clip's features."""

from dataclasses import asdict, dataclass, replace
from typing import Any

from dietsense.errors import UsageError
from dietsense.networks.registry import built_in
from dietsense.storage.files import settings_hash

PAPER_NETS = built_in("paper", "sound")
WHISPER_NETS = built_in("whisper", "sound")
PAPER_CMAPS = ("viridis", "magma")
LAYERS = ("fc6", "fc7", "fc8")
RANGE_DB = 80
WHISPER_RATE = 16_000
WHISPER_STEP = 0.02

_PLOT_DEFAULTS = {"cmap": "viridis", "window": 0.16, "hop": 0.08, "bands": 128, "rate": 16_000, "mel": "htk"}
_RANGES = {"window": (0.064, 30), "hop": (0.01, 30), "bands": (8, 256), "rate": (8_000, 96_000)}
_PRECISIONS = ("auto", "fp32", "bf16", "fp16", "int8", "fp32-pruned", "int8-pruned")
_CHOICES = {"layer": LAYERS, "mel": ("htk", "slaney"), "precision": _PRECISIONS}


@dataclass(frozen=True)
class FeatureSettings:
    """A network and its options. One left out takes the paper's value; one that does not apply is an error.

    `net` is one of `PAPER_NETS` or `WHISPER_NETS`, or a timm image model. The paper's networks have a `layer`: fc6, fc7
    or fc8. Image networks see plots in the matplotlib colour map `cmap`. A plot shows `window` seconds, and one starts
    every `hop` seconds. It has so many Mel `bands`, on the `mel` scale `htk` or `slaney`, of the sound at `rate` hertz.

    `weights` is the hash of the weights file, which extraction fills in. It also settles a `precision` of `auto`. A
    number keeps the type that it was given in, as folders are named after its hash.
    """

    net: str = "vgg16"
    layer: str | None = None
    cmap: str | None = None
    window: int | float | None = None
    hop: int | float | None = None
    bands: int | None = None
    rate: int | float | None = None
    mel: str | None = None
    precision: str = "auto"
    weights: str | None = None

    def __post_init__(self) -> None:
        defaults: dict[str, Any] = {} if self.is_whisper else dict(_PLOT_DEFAULTS)
        if self.net in PAPER_NETS:
            defaults["layer"] = "fc6"
        if self.precision == "int8" and not self.has_int8:
            raise UsageError(f"--precision int8 does not apply to {self.net}, only to vgg16, alexnet and Whisper.")
        if self.precision.endswith("-pruned") and self.net != "vgg16":
            raise UsageError(f"--precision {self.precision} does not apply to {self.net}, only to vgg16.")
        for option in ("layer", *_PLOT_DEFAULTS):
            if getattr(self, option) is None:
                object.__setattr__(self, option, defaults.get(option))
            elif option not in defaults:
                raise UsageError(f"--{option} does not apply to {self.net}.")
        self._check_values()

    def _check_values(self) -> None:
        for option, choices in _CHOICES.items():
            if getattr(self, option) not in (None, *choices):
                raise UsageError(f"--{option} must be one of {', '.join(choices)}, not '{getattr(self, option)}'.")
        for option, (low, high) in _RANGES.items():
            value = getattr(self, option)
            if value is not None and not low <= value <= high:
                raise UsageError(f"--{option} must lie between {low} and {high}, not {value}.")
        if self.cmap not in (None, *PAPER_CMAPS):
            import matplotlib

            if self.cmap not in matplotlib.colormaps:
                raise UsageError(f"'{self.cmap}' is not a matplotlib colour map. The paper uses viridis and magma.")

    @property
    def is_whisper(self) -> bool:
        """Whether the network is a Whisper encoder, which takes no plots."""
        return self.net in WHISPER_NETS

    @property
    def has_int8(self) -> bool:
        """Whether the network can run in 8-bit integers."""
        return self.net in PAPER_NETS + WHISPER_NETS

    @property
    def sample_rate(self) -> int:
        """The rate of the samples that the network takes, in hertz."""
        return int(self.rate or WHISPER_RATE)

    @property
    def step(self) -> float:
        """Seconds from one frame to the next."""
        return self.hop or WHISPER_STEP

    def seconds(self, frames: float) -> float:
        """Return the seconds that so many consecutive `frames` cover."""
        return float((frames - 1) * self.step + (self.window or self.step))

    @property
    def name(self) -> str:
        """A folder name such as `vgg16-fc6-viridis`. A precision other than `auto` or `fp32` is added to it.

        Any other option that is not at its default adds a short digest.
        """
        precision = "fp32" if self.precision == "auto" else self.precision
        parts = [part for part in (self.net, self.layer, self.cmap) if part]
        if precision != "fp32":
            parts.append(precision)
        as_given = replace(self, precision=precision, weights=None)
        as_named = FeatureSettings(self.net, self.layer, self.cmap, precision=precision)
        if as_given != as_named:
            parts.append(settings_hash(asdict(as_given))[:6])
        return "-".join(parts)

    def differences(self, other: "FeatureSettings") -> list[str]:
        """Return the names of the settings whose values differ in `other`."""
        return [name for name, value in asdict(self).items() if value != getattr(other, name)]
