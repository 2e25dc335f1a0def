"""What decides a clip's features."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

from dietsense.audio.encoders.hf.files import folder_name, with_full_path
from dietsense.errors import UsageError
from dietsense.networks.registry import built_in, family_of
from dietsense.storage.files import settings_hash

PAPER_NETS = built_in("paper", "sound")
WHISPER_NETS = built_in("whisper", "sound")
PAPER_CMAPS = ("viridis", "magma")
LAYERS = ("fc6", "fc7", "fc8")
RANGE_DB = 80
WHISPER_RATE = 16_000
WHISPER_STEP = 0.02
RATES = (8_000, 96_000)

_PLOT_DEFAULTS = {"cmap": "viridis", "window": 0.16, "hop": 0.08, "bands": 128, "rate": 16_000, "mel": "htk"}
_RANGES = {"window": (0.064, 30), "hop": (0.01, 30), "bands": (8, 256), "rate": RATES}
_FLOATS = ("auto", "fp32", "bf16", "fp16")
_PRECISIONS = (*_FLOATS, "int8", "fp32-pruned", "int8-pruned")


@dataclass(frozen=True)
class _Family:
    """What holds for every encoder of a family in the registry. `options` has those that apply, with their defaults.

    One that `states_rate` has its `rate` and `hop` filled in with its weights. One that `changes` is the user's work.
    """

    options: Mapping[str, Any]
    precisions: tuple[str, ...]
    follows_position: bool = False
    states_rate: bool = False
    changes: bool = False


_FAMILIES = {
    "paper": _Family({"layer": "fc6", **_PLOT_DEFAULTS}, _PRECISIONS),
    "timm": _Family(_PLOT_DEFAULTS, _FLOATS),
    "whisper": _Family({}, (*_FLOATS, "int8"), follows_position=True),
    "hf": _Family({"layer": None}, _FLOATS, follows_position=True, states_rate=True),
    "own": _Family({}, ("auto", "fp32"), states_rate=True, changes=True),
    "ready": _Family({}, ("auto", "fp32"), states_rate=True, changes=True),
}


@dataclass(frozen=True)
class FeatureSettings:
    """A network and its options. One left out takes the paper's value; one that does not apply is an error.

    `net` is one of `PAPER_NETS` or `WHISPER_NETS`, a timm image model, or `hf:` and an audio model of transformers. The
    `layer` of the paper's networks is fc6, fc7 or fc8, and that of an `hf:` model is the number of a hidden state.
    Image networks see plots in the matplotlib colour map `cmap`. A plot shows `window` seconds, and one starts
    every `hop` seconds. It has so many Mel `bands`, on the `mel` scale `htk` or `slaney`, of the sound at `rate` hertz.

    `weights` is the hash of the weights, which extraction fills in. It also settles a `precision` of `auto`, and the
    `rate` and `hop` of an encoder that has its own. A number keeps the type that it was given in, as folders are named
    after its hash.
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
        if not isinstance(self.net, str):
            raise UsageError("FeatureSettings takes a network's name. Pass an encoder of your own in their place.")
        family = _FAMILIES[self.family]
        self._check_precision()
        stated = ("rate", "hop") if family.states_rate and self.weights else ()
        for option in ("layer", *_PLOT_DEFAULTS):
            if getattr(self, option) is None:
                object.__setattr__(self, option, family.options.get(option))
            elif option not in (*family.options, *stated):
                raise UsageError(f"--{option} does not apply to {self.net}.")
        if self.family == "hf":
            self._settle_hub_model()
        if self.takes_plots:
            self._check_plots()

    def _check_precision(self) -> None:
        if self.precision not in _PRECISIONS:
            raise UsageError(f"--precision must be one of {', '.join(_PRECISIONS)}, not '{self.precision}'.")
        if self.precision.endswith("-pruned") and self.net != "vgg16":
            raise UsageError(f"--precision {self.precision} does not apply to {self.net}, only to vgg16.")
        if self.precision not in (precisions := _FAMILIES[self.family].precisions):
            raise UsageError(
                f"--precision {self.precision} does not apply to {self.net}: take {', '.join(precisions)}."
            )

    def _settle_hub_model(self) -> None:
        if not self.weights:
            object.__setattr__(self, "net", with_full_path(self.net))
        if self.layer is not None:
            if not str(self.layer).isdecimal():
                raise UsageError(f"--layer of {self.net} is a hidden state's number, from 0, not '{self.layer}'.")
            object.__setattr__(self, "layer", str(int(self.layer)))

    def _check_plots(self) -> None:
        for option, choices in {"layer": LAYERS, "mel": ("htk", "slaney")}.items():
            if getattr(self, option) not in (None, *choices):
                raise UsageError(f"--{option} must be one of {', '.join(choices)}, not '{getattr(self, option)}'.")
        for option, (low, high) in _RANGES.items():
            value = getattr(self, option)
            if not low <= value <= high:
                raise UsageError(f"--{option} must lie between {low} and {high}, not {value}.")
        if self.cmap not in PAPER_CMAPS:
            import matplotlib

            if self.cmap not in matplotlib.colormaps:
                raise UsageError(f"'{self.cmap}' is not a matplotlib colour map. The paper uses viridis and magma.")

    @property
    def family(self) -> str:
        """The encoder's family in the registry: `paper`, `whisper`, `timm`, `hf`, `own` or `ready`."""
        return family_of(self.net, "sound")

    @property
    def is_whisper(self) -> bool:
        """Whether the network is a built-in Whisper encoder."""
        return self.net in WHISPER_NETS

    @property
    def takes_plots(self) -> bool:
        """Whether it is an image network, which sees plots of the sound."""
        return "cmap" in _FAMILIES[self.family].options

    @property
    def follows_position(self) -> bool:
        """Whether a frame depends on its place in the clip, as a transformer's does."""
        return _FAMILIES[self.family].follows_position

    @property
    def changes(self) -> bool:
        """Whether the user makes the features, and so may make others under the same name."""
        return _FAMILIES[self.family].changes

    @property
    def is_one_vector(self) -> bool:
        """Whether a whole clip is known to give a single frame."""
        return self.changes and bool(self.weights) and not self.hop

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
        suffix = [] if precision == "fp32" else [precision]
        if self.family == "hf":
            layer = [f"layer{self.layer}"] if self.layer else []
            return "-".join([folder_name(self.net), *layer, *suffix])
        if self.changes:
            return self.net.replace(":", "-")
        parts = [part for part in (self.net.removeprefix("timm/"), self.layer, self.cmap, *suffix) if part]
        as_given = replace(self, precision=precision, weights=None)
        as_named = FeatureSettings(self.net, self.layer, self.cmap, precision=precision)
        if as_given != as_named:
            parts.append(settings_hash(asdict(as_given))[:6])
        return "-".join(parts)

    def differences(self, other: "FeatureSettings") -> list[str]:
        """Return the names of the settings whose values differ in `other`."""
        return [name for name, value in asdict(self).items() if value != getattr(other, name)]
