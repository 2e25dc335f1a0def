"""One door to every network that turns samples into a bag of frames."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from dietsense.audio.decoding import as_samples
from dietsense.audio.encoders.deep_spectrum import PaperNetwork, TimmNetwork
from dietsense.audio.encoders.settings import PAPER_NETS, WHISPER_NETS, FeatureSettings
from dietsense.audio.encoders.whisper import WhisperNetwork
from dietsense.errors import UsageError
from dietsense.networks.backends import choose, load, prepare
from dietsense.networks.weights import SOURCES, Weights, WeightsSource, fetch
from dietsense.runtime import DEFAULT_RUNTIME, Runtime
from dietsense.storage.engines import Engines

AudioNetwork = PaperNetwork | TimmNetwork | WhisperNetwork


def with_weights(settings: FeatureSettings, runtime: Runtime) -> FeatureSettings:
    """The settings with the hash of the weights that they will run on."""
    return replace(settings, weights=weights_of(settings, runtime).sha256)


def with_precision(settings: FeatureSettings, runtime: Runtime) -> FeatureSettings:
    """The settings with a precision of `auto` settled: that of the fastest back end that agrees with fp32 here."""
    if settings.precision != "auto":
        return settings
    return replace(settings, precision=choose(network_of(settings, runtime), runtime, runtime.precision).precision)


def network_of(settings: FeatureSettings, runtime: Runtime) -> AudioNetwork:
    """The network for `settings`, with the weights that the `runtime` finds. It is shared by all of its layers."""
    weights = weights_of(settings, runtime)
    if settings.is_whisper:
        return WhisperNetwork(settings.net, weights)
    plots = replace(settings, layer=None, hop=None, precision="auto", weights=None)
    return (PaperNetwork if settings.net in PAPER_NETS else TimmNetwork)(settings.net, weights, plots)


def prepare_networks(features: Sequence[FeatureSettings], runtime: Runtime) -> None:
    """Fetch the weights for these `features`, and `prepare` their networks."""
    for settings in features:
        prepare(network_of(settings, runtime), runtime, _precision(settings, runtime))


def chosen_engines(features: Sequence[FeatureSettings], runtime: Runtime) -> Engines:
    """What runs the networks of these `features` in this process."""
    return {
        settings.net: choose(network_of(settings, runtime), runtime, _precision(settings, runtime)).record()
        for settings in features
    }


def encode(
    samples: np.ndarray, rate: int, settings: FeatureSettings, *, runtime: Runtime = DEFAULT_RUNTIME
) -> np.ndarray:
    """The (frames, features) bag of an array of samples: float or integer PCM, mono or multi-channel."""
    return encode_all({settings.sample_rate: as_samples(samples, rate, settings.sample_rate)}, [settings], runtime)[0]


def encode_all(
    by_rate: Mapping[int, np.ndarray], features: Sequence[FeatureSettings], runtime: Runtime
) -> list[np.ndarray]:
    """One bag per setting, from a sound at each setting's rate. The layers of a network share a pass."""
    bags: dict[FeatureSettings, np.ndarray] = {}
    for settings in (settings for settings in features if settings not in bags):
        shared = [other for other in features if settings.differences(other) in ([], ["layer"])]
        network = network_of(settings, runtime)
        forward = load(network, runtime, _precision(settings, runtime))
        encoded = network.encode(by_rate[settings.sample_rate], shared, forward)
        bags.update(zip(shared, encoded, strict=True))
    return [bags[settings] for settings in features]


def _precision(settings: FeatureSettings, runtime: Runtime) -> str:
    return runtime.precision if settings.precision == "auto" else settings.precision


def weights_of(settings: FeatureSettings, runtime: Runtime) -> Weights:
    """Find or download the weights of the settings' network, and check that they are those that it names."""
    source = SOURCES[settings.net] if settings.net in PAPER_NETS + WHISPER_NETS else _timm_source(settings.net)
    return fetch(settings.net, runtime.weights, source=source, expect=settings.weights)


@cache
def _timm_source(net: str) -> WeightsSource:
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
    return next((source for source in SOURCES.values() if source.location == location), WeightsSource(location))


def _timm_mentions(architecture: str) -> bool:
    """Importing timm takes seconds. A typo shows sooner: each model is a function, or a quoted alias, in its source."""
    spec = find_spec("timm")
    marks = [mark.format(architecture).encode() for mark in ("def {}(", "'{}':")]
    sources = map(Path.read_bytes, Path(str(spec and spec.origin)).parent.glob("models/*.py"))
    return any(mark in source for source in sources for mark in marks)
