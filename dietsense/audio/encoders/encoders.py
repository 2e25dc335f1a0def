"""Turn samples into a bag of frames, with whichever network the settings name."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from dietsense.audio.decoding import as_samples
from dietsense.audio.encoders.deep_spectrum import PaperNetwork, TimmNetwork
from dietsense.audio.encoders.settings import PAPER_NETS, FeatureSettings
from dietsense.audio.encoders.whisper import WhisperNetwork
from dietsense.errors import UsageError
from dietsense.networks.backends import candidates, choose, load, prepare
from dietsense.networks.registry import find_weights
from dietsense.networks.weights import Weights
from dietsense.runtime import DEFAULT_RUNTIME, Runtime
from dietsense.storage.engines import Engines

AudioNetwork = PaperNetwork | TimmNetwork | WhisperNetwork


def with_weights(settings: FeatureSettings, runtime: Runtime) -> FeatureSettings:
    """Return the `settings` with the hash of the weights that the `runtime` finds for them."""
    return replace(settings, weights=weights_of(settings, runtime).sha256)


def with_precision(settings: FeatureSettings, runtime: Runtime) -> FeatureSettings:
    """Return the `settings` with a precision of `auto` settled.

    It becomes that of the fastest back end on the `runtime` that agrees with fp32. 16-bit floats that the machine
    lacks are refused, so that a new feature set never names a precision that did not run.
    """
    if settings.precision not in ("auto", "bf16", "fp16"):
        return settings
    network = network_of(settings, runtime)
    if settings.precision == "auto":
        return replace(settings, precision=choose(network, runtime, runtime.precision).precision)
    if candidates(network, runtime, settings.precision)[0].precision != settings.precision:
        raise UsageError(f"{settings.net} cannot run in {settings.precision} on this machine. Leave --precision out.")
    return settings


def network_of(settings: FeatureSettings, runtime: Runtime) -> AudioNetwork:
    """Return the network for `settings`, with the weights that the `runtime` finds. All of its layers share it."""
    weights = weights_of(settings, runtime)
    if settings.is_whisper:
        return WhisperNetwork(settings.net, weights)
    plots = replace(settings, layer=None, hop=None, precision="auto", weights=None)
    if settings.net in PAPER_NETS:
        return PaperNetwork(settings.net, weights, plots)
    return TimmNetwork(settings.net, weights, plots)


def prepare_networks(features: Sequence[FeatureSettings], runtime: Runtime) -> None:
    """Fetch the weights for these `features`, and `prepare` their networks on the `runtime`."""
    for settings in features:
        prepare(network_of(settings, runtime), runtime, _precision(settings, runtime))


def chosen_engines(features: Sequence[FeatureSettings], runtime: Runtime) -> Engines:
    """Return, by network, the back end that runs these `features` on the `runtime` in this process."""
    return {
        settings.net: choose(network_of(settings, runtime), runtime, _precision(settings, runtime)).record()
        for settings in features
    }


def encode(
    samples: np.ndarray, rate: int, settings: FeatureSettings, *, runtime: Runtime = DEFAULT_RUNTIME
) -> np.ndarray:
    """Return the (frames, features) bag of one clip.

    `samples` are floats or integer PCM, mono or with several channels, at `rate` hertz. `settings` names the network
    and its options. The `runtime` says where the network runs, and where its weights are.
    """
    by_rate = {settings.sample_rate: as_samples(samples, rate, settings.sample_rate)}
    return encode_all(by_rate, [settings], runtime)[0]


def encode_all(
    by_rate: Mapping[int, np.ndarray], features: Sequence[FeatureSettings], runtime: Runtime
) -> list[np.ndarray]:
    """Return one (frames, features) bag for each of the `features`, encoded on the `runtime`.

    `by_rate` has one sound's samples at each rate that the settings need. The layers of a network share a pass.
    """
    bags: dict[FeatureSettings, np.ndarray] = {}
    for settings in features:
        if settings in bags:
            continue
        same_pass = [sibling for sibling in features if settings.differences(sibling) in ([], ["layer"])]
        network = network_of(settings, runtime)
        forward = load(network, runtime, _precision(settings, runtime))
        encoded = network.encode(by_rate[settings.sample_rate], same_pass, forward)
        bags.update(zip(same_pass, encoded, strict=True))
    return [bags[settings] for settings in features]


def _precision(settings: FeatureSettings, runtime: Runtime) -> str:
    return runtime.precision if settings.precision == "auto" else settings.precision


def weights_of(settings: FeatureSettings, runtime: Runtime) -> Weights:
    """Return the weights of the network that `settings` names, from the `runtime`'s files or by download.

    If the settings hold a hash, the weights must have it.
    """
    return find_weights(settings.net, "sound", runtime, settings.weights)
