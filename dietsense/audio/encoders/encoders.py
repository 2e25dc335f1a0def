"""One door to every network that turns samples into a bag of frames."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Protocol

import numpy as np

from dietsense.audio.decoding import as_samples
from dietsense.audio.encoders.settings import PAPER_NETS, WHISPER_NETS, FeatureSettings
from dietsense.errors import UsageError
from dietsense.networks.loading import once_per_process
from dietsense.networks.weights import SOURCES, Source, Weights, fetch
from dietsense.runtime import DEFAULT_RUNTIME, Runtime


class Encoder(Protocol):
    def encode(self, samples: np.ndarray, layers: Sequence[str | None]) -> list[np.ndarray]:
        """One (frames, features) array per layer, from mono float32 samples at the settings' rate."""


def with_weights(settings: FeatureSettings, runtime: Runtime) -> FeatureSettings:
    """The settings with the hash of the weights that they will run on."""
    return replace(settings, weights=_weights(settings, runtime).sha256)


def with_arithmetic(settings: FeatureSettings, runtime: Runtime) -> FeatureSettings:
    """The settings with a precision of `auto` settled: int8 if that is faster here and agrees, and else fp32."""
    return replace(settings, precision=_fastest(replace(settings, layer=None), runtime.for_worker()))


def load_encoder(settings: FeatureSettings, runtime: Runtime) -> Encoder:
    """The network for `settings`. It is shared by all of its layers."""
    return _load(with_arithmetic(replace(settings, layer=None), runtime), runtime.for_worker())


def encode(
    samples: np.ndarray, rate: int, settings: FeatureSettings, *, runtime: Runtime = DEFAULT_RUNTIME
) -> np.ndarray:
    """The (frames, features) bag of an array of samples: float or integer PCM, mono or multi-channel."""
    samples = as_samples(samples, rate, settings.sample_rate)
    return load_encoder(settings, runtime).encode(samples, [settings.layer])[0]


def encode_all(
    by_rate: Mapping[int, np.ndarray], features: Sequence[FeatureSettings], runtime: Runtime
) -> list[np.ndarray]:
    """One bag per setting, from a sound at each setting's rate. The layers of a network share a pass."""
    bags: dict[FeatureSettings, np.ndarray] = {}
    for settings in (settings for settings in features if settings not in bags):
        shared = [other for other in features if settings.differences(other) in ([], ["layer"])]
        encoded = load_encoder(settings, runtime).encode(by_rate[settings.sample_rate], [each.layer for each in shared])
        bags.update(zip(shared, encoded, strict=True))
    return [bags[settings] for settings in features]


def _fastest(settings: FeatureSettings, runtime: Runtime) -> str:
    if settings.precision != "auto":
        return settings.precision
    return "int8" if settings.has_int8 and _gains(replace(settings, precision="int8"), runtime) else "fp32"


@once_per_process
def _gains(quantised: FeatureSettings, runtime: Runtime) -> bool:
    """VGG16 in fp32 has Winograd's algorithm, which only VNNI outruns."""
    from dietsense.networks.int8 import has_vnni, int8_if_better

    return bool(int8_if_better(runtime, lambda: (quantised.net != "vgg16" or has_vnni()) and _load(quantised, runtime)))


@once_per_process
def _load(settings: FeatureSettings, runtime: Runtime) -> Encoder:
    device = (replace(runtime, device="cpu") if settings.precision == "int8" else runtime).torch_device()
    arguments = (settings, _weights(settings, runtime), device)
    if settings.is_whisper:
        from dietsense.audio.encoders.whisper import WhisperEncoder

        return WhisperEncoder(*arguments)
    from dietsense.audio.encoders.deep_spectrum import PaperEncoder, TimmEncoder

    return PaperEncoder(*arguments) if settings.net in PAPER_NETS else TimmEncoder(*arguments)


def _weights(settings: FeatureSettings, runtime: Runtime) -> Weights:
    source = SOURCES[settings.net] if settings.net in PAPER_NETS + WHISPER_NETS else _timm_source(settings.net)
    return fetch(settings.net, runtime.weights, source=source, expect=settings.weights)


def _timm_source(net: str) -> Source:
    unknown = UsageError(
        f"Unknown network '{net}'. Choose {', '.join(PAPER_NETS + WHISPER_NETS)}, "
        "or a timm image model such as resnet18.a1_in1k."
    )
    if not _timm_mentions(net.partition(".")[0]):
        raise unknown
    import timm

    try:
        config = timm.models.get_pretrained_cfg(net, allow_unregistered=False)
    except RuntimeError as error:
        raise unknown from error
    location = config.hf_hub_id or f"timm/{net}"
    return next((source for source in SOURCES.values() if source.location == location), Source(location))


def _timm_mentions(architecture: str) -> bool:
    """Importing timm takes seconds. A typo shows sooner: each model is a function, or a quoted alias, in its source."""
    spec = find_spec("timm")
    marks = [mark.format(architecture).encode() for mark in ("def {}(", "'{}':")]
    sources = map(Path.read_bytes, Path(str(spec and spec.origin)).parent.glob("models/*.py"))
    return any(mark in source for source in sources for mark in marks)
