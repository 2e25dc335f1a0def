"""A user's own encoder of sound. Beside what every own encoder has, it states its `rate`, and perhaps its `step`."""

from dataclasses import replace
from numbers import Real

import numpy as np

from dietsense.audio.encoders.settings import RATES, FeatureSettings
from dietsense.errors import UsageError, WeightsError
from dietsense.networks.loading import once_per_process
from dietsense.networks.own import OwnEncoder, naming, stated_count
from dietsense.networks.registry import find_own
from dietsense.runtime import Runtime

_PROBE_SECONDS = (1, 3)


def pin_own(settings: FeatureSettings, runtime: Runtime) -> FeatureSettings:
    """Return the `settings` with the pin, the rate and the step of the encoder that they name in the `runtime`.

    If they have a pin already, the encoder must fit it. One that gives a single vector for a clip has no step.
    """
    own = find_own(settings.net, runtime)
    rate = stated_count(own.encoder, "rate", "the sample rate that it takes, in hertz")
    if not RATES[0] <= rate <= RATES[1]:
        raise UsageError(f"The `rate` of the encoder '{own.name}' must lie between {RATES[0]} and {RATES[1]} hertz.")
    step = getattr(own.encoder, "step", None)
    if step is not None and not (isinstance(step, Real) and 0 < float(step) < np.inf):
        raise UsageError(f"The `step` of the encoder '{own.name}' must be the seconds from one frame to the next.")
    with naming("A generated test sound"):
        probes = [_probe(seconds, rate) for seconds in _PROBE_SECONDS]
        pin = own.pin(probes, settings.weights)
        if settings.weights:
            return replace(settings, weights=pin)
        hop = float(step or 1) if len(own(probes[-1])) > 1 else None  # without a step, frames are numbered
    return replace(settings, weights=pin, rate=rate, hop=hop)


def load_own(settings: FeatureSettings, runtime: Runtime) -> OwnEncoder:
    """Return the encoder that the pinned `settings` name in the `runtime`."""
    _check_once(settings, runtime.for_worker())
    return find_own(settings.net, runtime)


@once_per_process
def _check_once(settings: FeatureSettings, runtime: Runtime) -> None:
    """A worker imports the encoder's module itself, and may still hold an earlier version of it."""
    try:
        pin_own(settings, runtime)
    except WeightsError as error:
        raise WeightsError(
            f"{settings.net} gives other features here than where the run began. Restart any workers."
        ) from error


def _probe(seconds: int, rate: int) -> np.ndarray:
    """A rising tone in bursts of noise. Stored models are pinned to the answers, so this must never change."""
    time = np.arange(seconds * rate) / rate
    noise = np.random.RandomState(seconds).standard_normal(len(time))
    tone = np.sin(2 * np.pi * (120 * time + 300 * time**2))
    return (0.2 * tone + noise * (0.01 + 0.1 * np.sin(7 * time) ** 2)).astype(np.float32)
