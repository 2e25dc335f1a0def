"""Build a network on each of its back ends, check it against fp32, and time it."""

import logging
import re
import time
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from torch import nn

from dietsense.errors import DietsenseError
from dietsense.networks.int8 import quantise
from dietsense.networks.network import REFERENCE, Backend, Forward, Network
from dietsense.networks.openvino_engine import OpenVinoForward, convert
from dietsense.networks.pytorch_engine import PyTorchForward
from dietsense.runtime import Runtime

log = logging.getLogger(__name__)

#: A back end in fp32 may differ from the reference by the order of its sums, and by outputs that are kept in fp16.
_FP32_TOLERANCE = 1e-3
#: A later candidate wins only if it takes less than this share of the leader's time, so that noise decides nothing.
_CLEAR_LEAD = 0.96
#: A race has this many rounds.
_ROUNDS = 7
#: It ends sooner once one side takes this many times as long as the other.
_HOPELESS = 1.5
#: How PyTorch and OpenVINO say it in a `RuntimeError`.
_OUT_OF_MEMORY = re.compile(r"out of memory|bad_alloc|(can.t|failed to) allocate", re.IGNORECASE)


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
            self._graphs = {form: convert(self._module(backend), self.sample[:1], self._shape)}
        return OpenVinoForward.compiled(self._graphs[form], backend.floats)

    @cached_property
    def sample(self) -> np.ndarray:
        """The input on which the network is traced, checked and timed."""
        return self.network.sample(0)

    @property
    def _shape(self) -> list[int]:
        """The input's, with -1 for an axis of any length."""
        return [-1 if axis in self.network.FREE_AXES else length for axis, length in enumerate(self.sample.shape)]

    def _module(self, backend: Backend) -> nn.Module:
        module = self.network.pruned_module() if backend.pruned else self.network.module()
        return quantise(module, self.network.calibration()) if backend.int8 else module


def fastest(network: Network, backends: Sequence[Backend], runtime: Runtime) -> tuple[Backend, Forward]:
    """Return the winner among these `backends` of `network`, with its forward pass.

    The `runtime` shows progress, and each loser gets a line in the log.

    Each candidate races the leader so far. So both meet the same load on the machine, and only two are in memory.
    """
    log.info("Finding the fastest way to run %s on this machine. This is done once.", network.name)
    builder = Builder(network)
    exact = builder.build(REFERENCE)(builder.sample)
    leader: tuple[Backend, Forward] | None = None
    agreeing, causes = [], []
    for backend in runtime.track(f"Trying {network.name}", backends, len(backends)):
        if replace(backend, pruned=True) in agreeing:  # it is the same, with more work
            continue
        try:
            forward = builder.build(backend)
            tolerance = _FP32_TOLERANCE if backend.precision == "fp32" else network.TOLERANCE
            _check(forward(builder.sample), exact, tolerance)
            agreeing.append(backend)
            leader = _race(builder, leader, (backend, forward)) if leader else (backend, forward)
        except Exception as error:
            if isinstance(error, MemoryError) or _OUT_OF_MEMORY.search(str(error)):
                raise  # that may pass, and so must not be remembered
            causes.append(f"{backend} {_cause(error)}")
            log.info("%s: %s.", network.name, causes[-1])
    if not leader:
        raise DietsenseError(f"{network.name} cannot run: {'; '.join(causes)}. Try --precision fp32 and --device cpu.")
    log.info("%s runs by %s.", network.name, leader[0])
    return leader


def relative_error(output: np.ndarray, exact: np.ndarray) -> float:
    """Return the mean distance between matching vectors (the last axis) of `output` and `exact`.

    Each distance is a share of the exact vector's length.
    """
    exact = exact.astype(np.float32)
    lengths = np.maximum(np.linalg.norm(exact, axis=-1), 1e-12)
    return float(np.mean(np.linalg.norm(output - exact, axis=-1) / lengths))


def _check(output: np.ndarray, exact: np.ndarray, tolerance: float) -> None:
    error = relative_error(output, exact)
    if not error <= tolerance:  # NaN too
        raise DisagreementError(f"disagrees with fp32 by {error:.1%}")


def _cause(error: Exception) -> str:
    if isinstance(error, DisagreementError):
        return str(error)
    first_line = str(error).strip().partition("\n")[0]
    return f"fails ({type(error).__name__}: {first_line})"


def _race(
    builder: Builder, leader: tuple[Backend, Forward], challenger: tuple[Backend, Forward]
) -> tuple[Backend, Forward]:
    """The faster of the two, by the best of their times in turns."""
    leader_seconds = challenger_seconds = np.inf
    for round_number in range(_ROUNDS):
        leader_seconds = min(leader_seconds, _seconds(leader[1], builder.sample))
        challenger_seconds = min(challenger_seconds, _seconds(challenger[1], builder.sample))
        ratio = challenger_seconds / leader_seconds
        if round_number and max(ratio, 1 / ratio) > _HOPELESS:
            break
    if ratio < _CLEAR_LEAD:
        leader, challenger, ratio = challenger, leader, 1 / ratio
    log.info("%s: %s takes %.2f times as long as %s.", builder.network.name, challenger[0], ratio, leader[0])
    return leader


def _seconds(forward: Forward, sample: np.ndarray) -> float:
    start = time.perf_counter()
    forward(sample)
    return time.perf_counter() - start
