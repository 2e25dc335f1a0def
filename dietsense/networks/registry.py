"""The one place where the name of an encoder is looked up, for sound and for photos.

A name is a built-in network's, `hf:OWNER/NAME`, `own:NAME` for an object of the user's, or else a timm model's.
It only ever leads to weights, or to an object that the caller has passed. So a stored name cannot run code.
"""

from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING, Any, Literal

from dietsense.errors import UsageError
from dietsense.networks.own import OwnEncoder, name_of
from dietsense.networks.weights import SOURCES, Weights, WeightsSource, fetch
from dietsense.runtime import Runtime

if TYPE_CHECKING:
    from torch import nn

Medium = Literal["sound", "photos"]

#: The family of each built-in encoder. The encoders of a family take the same options, and run in the same way.
BUILT_IN: dict[Medium, dict[str, str]] = {
    "sound": {
        "vgg16": "paper",
        "alexnet": "paper",
        "whisper-tiny": "whisper",
        "whisper-base": "whisper",
        "whisper-small": "whisper",
    },
    "photos": {
        "dinov2": "dinov2",
        "siglip2": "siglip2",
        "siglip2-large": "siglip2",
        "resnet34": "resnet34",
    },
}
#: The families that a name states before a colon. `ready` features were made elsewhere, and have no encoder.
_PREFIXES = ("hf", "own", "ready")


def family_of(name: str, medium: Medium) -> str:
    """Return the family of the encoder with this `name` for the `medium`: a built-in one, a prefix, or `timm`."""
    prefix, colon, _ = name.partition(":")
    if colon and prefix in _PREFIXES:
        return prefix
    return BUILT_IN[medium].get(name, "timm")


def built_in(family: str, medium: Medium) -> tuple[str, ...]:
    """Return the names of the built-in encoders of this `family` for the `medium`."""
    return tuple(name for name, its_family in BUILT_IN[medium].items() if its_family == family)


def find_weights(name: str, medium: Medium, runtime: Runtime, expect: str | None = None) -> Weights:
    """Return the weights of the built-in or timm encoder `name` for the `medium`, as the `runtime` finds them.

    `expect` is the hash that a stored model or feature set pins them to.
    """
    if name in BUILT_IN[medium]:
        return fetch(name, runtime.weights, expect=expect)
    location = timm_config(name, medium).hf_hub_id or f"timm/{_timm_name(name)}"
    pinned = (source for source in SOURCES.values() if source.location == location)
    source = next(pinned, WeightsSource(location, for_photos=medium == "photos"))
    return fetch(_timm_name(name), runtime.weights, source=source, expect=expect)


@cache
def timm_config(name: str, medium: Medium) -> Any:
    """Return timm's `PretrainedCfg` of the model `name`, with its `input_size`, `mean` and `std`.

    An unknown name is refused with the choices for the `medium`.
    """
    import timm

    try:
        return timm.models.get_pretrained_cfg(_timm_name(name), allow_unregistered=False)
    except RuntimeError as error:
        choices = list(BUILT_IN[medium])
        if medium == "sound":
            choices.append("hf:OWNER/NAME for an audio model of transformers")
        raise UsageError(
            f"Unknown network '{name}'. Choose {', '.join(choices)}, or a timm image model such as resnet18.a1_in1k."
        ) from error


def timm_model(name: str, weights: Weights) -> "nn.Module":
    """Return the timm model `name` with these `weights`, and without its classifier."""
    import timm

    from dietsense.networks.pytorch_engine import load_into

    model = timm.create_model(_timm_name(name), num_classes=0)
    load_into(model, weights.tensors(), name)
    return model


def _timm_name(name: str) -> str:
    """A timm model may also go by the name of its repository."""
    return name.removeprefix("timm/")


def register(encoder: object, runtime: Runtime) -> tuple[str, Runtime]:
    """Return the name that a user's `encoder` is stored under, and a copy of the `runtime` in which that finds it."""
    name = OwnEncoder.of(encoder).name
    others = [other for other in runtime.encoders if name_of(other) != name]
    return f"own:{name}", replace(runtime, encoders=(*others, encoder))


def find_own(name: str, runtime: Runtime) -> OwnEncoder:
    """Return the user's encoder that is stored under this `name`, from among those of the `runtime`."""
    wanted = name.removeprefix("own:")
    matches = [encoder for encoder in runtime.encoders if name_of(encoder) == wanted]
    if not matches:
        raise UsageError(
            f"This needs your own encoder '{wanted}', which no file holds. "
            "From Python, pass it as runtime=Runtime(encoders=[your_encoder])."
        )
    if len(matches) > 1:
        raise UsageError(f"Several encoders are called '{wanted}'. Give each a `name` of its own.")
    return OwnEncoder.of(matches[0])
