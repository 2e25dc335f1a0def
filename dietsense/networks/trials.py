"""Build a network on each of its back ends, check it against fp32, and time it."""

import logging
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from torch import nn

from dietsense.errors import DietsenseError
from dietsense.networks.int8 import quantise
from dietsense.networks.network import REFERENCE, Backend, Forward, Network
from dietsense.networks.openvino_engine import OpenVinoForward, convert
from dietsense.networks.pytorch_engine import PyTorchForward
from dietsense.runtime import Runtime, full_memory

log = logging.getLogger(__name__)

#: A back end in fp32 may differ from the reference by the order of its sums, and by outputs that are kept in fp16.
_FP32_TOLERANCE = 1e-3
#: A later candidate wins only if it takes less than this share of an earlier one's time, so that noise decides nothing.
_CLEAR_LEAD = 0.96
#: A race has this many rounds.
_ROUNDS = 7
#: It ends sooner once one side takes this many times as long as the other.
_HOPELESS = 1.5


class DisagreementError(DietsenseError):
    """A back end's output is too far from fp32's."""


class Builder:
    """Builds one network on any back end. Back ends that differ only in their floats share a conversion."""

    def __init__(self, network: Network) -> None:
        self.network = network
        self._graphs: dict[tuple[bool, bool], Any] = {}

    def build(self, backend: Backend) -> Forward:
        """Return the network's forward pass on `backend`."""
        if backend.engine == "pytorch":
            return PyTorchForward(self._module(backend), backend.device, backend.floats)
        if backend.engine == "winograd":
            return self.network.forward_by_winograd(self._module(backend))
        form = (backend.int8, backend.pruned)
        if form not in self._graphs:  # only the last one is kept, as each holds all the weights
            shape = self.network.input_shape(self.sample)
            self._graphs = {form: convert(self._module(backend), self.sample[:1], shape)}
        return OpenVinoForward.compiled(self._graphs[form], backend.floats)

    @cached_property
    def sample(self) -> np.ndarray:
        """The input on which the network is traced, checked and timed."""
        return self.network.sample(0)

    def _module(self, backend: Backend) -> nn.Module:
        module = self.network.pruned_module() if backend.pruned else self.network.module()
        return quantise(module, self.network.calibration()) if backend.int8 else module


@dataclass(frozen=True)
class _Entrant:
    """A back end that agrees with fp32, with its forward pass."""

    backend: Backend
    forward: Forward


class _Trial:
    """The candidates of one network so far: the `leader`, those `agreeing` with fp32, and the `causes` of failures."""

    def __init__(self, network: Network, backends: Sequence[Backend]) -> None:
        self.network = network
        self.backends = backends
        self.builder = Builder(network)
        self.leader: _Entrant | None = None
        self.agreeing: set[Backend] = set()
        self.causes: list[str] = []
        reference = self.builder.build(REFERENCE)
        self.samples = [self.builder.sample, *network.further_samples()]
        self.exact = [reference(sample) for sample in self.samples]
        if REFERENCE in backends and np.isfinite(self.exact[0]).all():
            self.leader = _Entrant(REFERENCE, reference)
            self.agreeing.add(REFERENCE)

    def enter(self, backend: Backend) -> None:
        """Build and check `backend`, and race it against the leader."""
        if backend in self.agreeing or replace(backend, pruned=True) in self.agreeing:  # the same, with more work
            return
        try:
            forward = self.builder.build(backend)
            tolerance = _FP32_TOLERANCE if backend.precision == "fp32" else self.network.TOLERANCE
            for sample, exact in zip(self.samples, self.exact, strict=True):
                _check(forward(sample), exact, tolerance)
        except Exception as error:
            self._drop(backend, error)
            return
        self.agreeing.add(backend)
        entrant = _Entrant(backend, forward)
        if self.leader is None:
            self.leader = entrant
        elif self.backends.index(backend) < self.backends.index(self.leader.backend):
            self.leader = self._race(entrant, self.leader)
        else:
            self.leader = self._race(self.leader, entrant)

    def _race(self, earlier: _Entrant, later: _Entrant) -> _Entrant:
        """The faster of two candidates, by the best of their times in turns. One that fails loses."""
        best = {earlier.backend: np.inf, later.backend: np.inf}
        for round_number in range(_ROUNDS):
            for runner, rival in ((earlier, later), (later, earlier)):
                try:
                    seconds = _seconds(runner.forward, self.builder.sample)
                except Exception as error:
                    self._drop(runner.backend, error)
                    return rival
                best[runner.backend] = min(best[runner.backend], seconds)
            if round_number and max(best.values()) > _HOPELESS * min(best.values()):
                break
        winner, loser = earlier, later
        if best[later.backend] < _CLEAR_LEAD * best[earlier.backend]:
            winner, loser = later, earlier
        ratio = best[loser.backend] / best[winner.backend]
        log.info("%s: %s takes %.2f times as long as %s.", self.network.name, loser.backend, ratio, winner.backend)
        return winner

    def _drop(self, backend: Backend, error: Exception) -> None:
        if full_memory(error):
            raise error  # that may pass, and so must not be remembered
        self.agreeing.discard(backend)
        self.causes.append(f"{backend} {_cause(error)}")
        log.info("%s: %s.", self.network.name, self.causes[-1])


def fastest(network: Network, backends: Sequence[Backend], runtime: Runtime) -> tuple[Backend, Forward]:
    """Return the winner among these `backends` of `network`, with its forward pass.

    The `runtime` shows progress, and each loser gets a line in the log.

    Each candidate races the leader so far. So both meet the same load on the machine, and only two are in memory.
    The reference leads at first, if it is a candidate, because the check has built it already.
    """
    log.info("Finding the fastest way to run %s on this machine. This is done once.", network.name)
    trial = _Trial(network, backends)
    for backend in runtime.track(f"Trying {network.name}", backends, len(backends)):
        trial.enter(backend)
    if not trial.leader:
        causes = "; ".join(trial.causes)
        raise DietsenseError(f"{network.name} cannot run: {causes}. Try --precision fp32 and --device cpu.")
    log.info("%s runs by %s.", network.name, trial.leader.backend)
    return trial.leader.backend, trial.leader.forward


def relative_error(output: np.ndarray, exact: np.ndarray) -> float:
    """Return the mean distance between matching vectors (the last axis) of `output` and `exact`.

    Each distance is a share of the exact vector's length.
    """
    exact = exact.astype(np.float32)
    lengths = np.maximum(np.linalg.norm(exact, axis=-1), 1e-12)
    return float(np.mean(np.linalg.norm(output - exact, axis=-1) / lengths))


def _check(output: np.ndarray, exact: np.ndarray, tolerance: float) -> None:
    if output.shape != exact.shape:
        raise DisagreementError(f"gives the shape {output.shape}, where fp32 gives {exact.shape}")
    error = relative_error(output, exact)
    if not error <= tolerance:  # NaN too
        raise DisagreementError(f"disagrees with fp32 by {error:.1%}")


def _cause(error: Exception) -> str:
    if isinstance(error, DisagreementError):
        return str(error)
    first_line = str(error).strip().partition("\n")[0]
    return f"fails ({type(error).__name__}: {first_line})"


def _seconds(forward: Forward, sample: np.ndarray) -> float:
    start = time.perf_counter()
    forward(sample)
    return time.perf_counter() - start
