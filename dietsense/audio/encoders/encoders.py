"""Turn samples into a bag of frames, with whichever encoder the settings name. Only this module tells them apart."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from dietsense.audio.decoding import as_samples
from dietsense.audio.encoders.deep_spectrum import PaperNetwork, TimmNetwork
from dietsense.audio.encoders.hf.network import HubNetwork
from dietsense.audio.encoders.own import load_own, pin_own
from dietsense.audio.encoders.settings import FeatureSettings
from dietsense.audio.encoders.whisper import WhisperNetwork
from dietsense.errors import UsageError
from dietsense.networks.backends import candidates, choose, engines_of, load, prepare
from dietsense.networks.registry import find_own, find_weights, register
from dietsense.networks.weights import Weights
from dietsense.runtime import DEFAULT_RUNTIME, Runtime
from dietsense.storage.engines import Engines, merge_engines

AudioNetwork = PaperNetwork | TimmNetwork | WhisperNetwork | HubNetwork


def as_settings(encoder: object, runtime: Runtime) -> tuple[FeatureSettings, Runtime]:
    """Return the settings of an `encoder`, and a `runtime` that finds it.

    It is given as settings, by its name, or as an object of the user's.
    """
    if isinstance(encoder, FeatureSettings):
        return encoder, runtime
    if isinstance(encoder, str):
        return FeatureSettings(encoder), runtime
    name, runtime = register(encoder, runtime)
    return FeatureSettings(name), runtime


def with_weights(settings: FeatureSettings, runtime: Runtime) -> FeatureSettings:
    """Return the `settings` with the hash of the weights that the `runtime` finds, and with what the encoder states.

    If the settings hold a hash, the weights must have it.
    """
    if settings.family == "own":
        return pin_own(settings, runtime)
    if settings.family == "hf":
        network = _hub_network([settings], runtime)
        return replace(settings, weights=network.weights.sha256, rate=network.facts.rate, hop=network.step)
    return replace(settings, weights=weights_of(settings, runtime).sha256)


def with_precision(settings: FeatureSettings, runtime: Runtime) -> FeatureSettings:
    """Return the `settings` with a precision of `auto` settled.

    It becomes that of the fastest back end on the `runtime` that agrees with fp32. 16-bit floats that the machine
    lacks are refused, so that a new feature set never names a precision that did not run.
    """
    precision = _precision(settings, runtime)
    if precision not in ("auto", "bf16", "fp16"):
        return replace(settings, precision=precision)
    network = network_of(settings, runtime)
    if precision == "auto":
        return replace(settings, precision=choose(network, runtime, precision).precision)
    if candidates(network, runtime, precision)[0].precision != precision:
        raise UsageError(f"{settings.net} cannot run in {precision} on this machine. Leave --precision out.")
    return settings


def _precision(settings: FeatureSettings, runtime: Runtime) -> str:
    """Nobody has measured what fewer bits do to the scores of an encoder that the user brings, so it keeps fp32."""
    if settings.precision != "auto":
        return settings.precision
    return "fp32" if settings.family == "hf" or settings.changes else runtime.precision


def weights_of(settings: FeatureSettings, runtime: Runtime) -> Weights:
    """Return the weights of the network that `settings` names, as the `runtime` finds them."""
    if settings.family == "hf":
        return _hub_network([settings], runtime).weights
    if settings.family == "ready":
        raise UsageError(
            f"The model learnt from ready features ({settings.net.removeprefix('ready:')}), so it cannot encode "
            "sound. `audio predict` takes a table of such features, or from Python their arrays."
        )
    return find_weights(settings.net, "sound", runtime, settings.weights)


def network_of(settings: FeatureSettings, runtime: Runtime, siblings: Sequence[FeatureSettings] = ()) -> AudioNetwork:
    """Return the network for `settings`, with the weights that the `runtime` finds.

    It also serves the `siblings`, which differ only in the layer.
    """
    if settings.family == "hf":
        return _hub_network([settings, *siblings], runtime)
    weights = weights_of(settings, runtime)
    if not settings.takes_plots:
        return WhisperNetwork(settings.net, weights)
    plots = replace(settings, layer=None, hop=None, precision="auto", weights=None)
    if settings.family == "paper":
        return PaperNetwork(settings.net, weights, plots)
    return TimmNetwork(settings.net, weights, plots)


def _hub_network(layers: Sequence[FeatureSettings], runtime: Runtime) -> HubNetwork:
    numbers = [int(settings.layer) if settings.layer else None for settings in layers]
    return HubNetwork.find(layers[0].net, numbers, runtime, layers[0].weights)


def passes(features: Sequence[FeatureSettings]) -> list[list[FeatureSettings]]:
    """Return the `features` in groups that differ only in the layer, and so share a pass through their network."""
    groups: defaultdict[FeatureSettings, list[FeatureSettings]] = defaultdict(list)
    for settings in dict.fromkeys(features):
        groups[replace(settings, layer=None)].append(settings)
    return list(groups.values())


def prepare_networks(features: Sequence[FeatureSettings], runtime: Runtime) -> None:
    """Fetch the weights for these `features`, and `prepare` their networks on the `runtime`."""
    for first, *siblings in passes(features):
        if first.family != "own":
            prepare(network_of(first, runtime, siblings), runtime, _precision(first, runtime))


def encoding_threads(features: Sequence[FeatureSettings], runtime: Runtime, *, spare: int = 0) -> int:
    """Return how many sounds to encode at a time for these `features` on the `runtime`, with so many `spare` threads.

    An own encoder takes one sound at a time, and so is left all the cores.
    """
    if any(settings.family == "own" for settings in features):
        return 1
    return runtime.encoding_threads() + spare


def chosen_engines(features: Sequence[FeatureSettings], runtime: Runtime) -> Engines:
    """Return, by network, the back end that runs these `features` on the `runtime` in this process."""
    records = []
    for first, *siblings in passes(features):
        if first.family == "own":
            records.append(find_own(first.net, runtime).engines)
        else:
            records.append(engines_of(network_of(first, runtime, siblings), runtime, _precision(first, runtime)))
    return merge_engines(records)


@dataclass(frozen=True)
class _Pass:
    """`run` gives a bag for each of the `layers`, from samples at their rate."""

    layers: list[FeatureSettings]
    run: Callable[[np.ndarray], list[np.ndarray]]
    engines: Engines


class LoadedEncoders:
    """The encoders of some `features`, ready to run on the `runtime`. `with_weights` has pinned the settings."""

    def __init__(self, features: Sequence[FeatureSettings], runtime: Runtime) -> None:
        self.features = features
        self._passes = [_load_pass(layers, runtime) for layers in passes(features)]

    def __call__(self, by_rate: Mapping[int, np.ndarray]) -> list[np.ndarray]:
        """Return a (frames, features) bag for each setting. `by_rate` has one sound's samples at each rate needed."""
        bags: dict[FeatureSettings, np.ndarray] = {}
        for one_pass in self._passes:
            encoded = one_pass.run(by_rate[one_pass.layers[0].sample_rate])
            bags.update(zip(one_pass.layers, encoded, strict=True))
        return [bags[settings] for settings in self.features]

    @property
    def engines(self) -> list[Engines]:
        """What runs each of the settings."""
        by_settings = {settings: one_pass.engines for one_pass in self._passes for settings in one_pass.layers}
        return [by_settings[settings] for settings in self.features]


def _load_pass(layers: list[FeatureSettings], runtime: Runtime) -> _Pass:
    first, *siblings = layers
    if first.family == "own":
        own = load_own(first, runtime)
        return _Pass(layers, lambda samples: [own(samples.copy())], own.engines)  # it may write in what it is given
    network = network_of(first, runtime, siblings)
    forward = load(network, runtime, _precision(first, runtime))
    return _Pass(layers, partial(network.encode, features=layers, forward=forward), forward.engines)


def encode(samples: np.ndarray, rate: int, settings: object, *, runtime: Runtime = DEFAULT_RUNTIME) -> np.ndarray:
    """Return the (frames, features) bag of one clip.

    `samples` are floats or integer PCM, mono or with several channels, at `rate` hertz. `settings` is a
    `FeatureSettings`, a network's name or an own encoder. The `runtime` says where it runs, and where its weights are.
    """
    wanted, runtime = as_settings(settings, runtime)
    pinned = with_weights(wanted, runtime)
    by_rate = {pinned.sample_rate: as_samples(samples, rate, pinned.sample_rate)}
    return LoadedEncoders([pinned], runtime)(by_rate)[0]
