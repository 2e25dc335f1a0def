"""Run a network on the back end that is fastest on this machine. The choice is measured once, and remembered."""

import logging
import os
import platform
import re
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import astuple, dataclass, replace
from importlib.metadata import version

import numpy as np
from filelock import FileLock, Timeout

import dietsense
from dietsense.errors import DiskError
from dietsense.networks import openvino_engine
from dietsense.networks.loading import once_per_process
from dietsense.networks.network import REFERENCE, Backend, Forward, Network
from dietsense.networks.openvino_engine import OpenVinoForward
from dietsense.runtime import Runtime, threads_running
from dietsense.storage.engines import Engines
from dietsense.storage.files import lock_path, settings_hash
from dietsense.storage.store import Arrays, Store

log = logging.getLogger(__name__)

#: The variables that hold the engines to fewer instructions than the CPU has.
_INSTRUCTION_LIMITS = ("ONEDNN_MAX_CPU_ISA", "DNNL_MAX_CPU_ISA", "OV_CPU_MAX_ISA", "ATEN_CPU_CAPABILITY")

#: This process's choices, by the key of their record. They outlast a cache that is cleared or cannot be written.
_choices: dict[str, Backend] = {}


@dataclass(frozen=True)
class LoadedNetwork:
    """A network on its chosen back end."""

    network: Network
    backend: Backend
    forward: Forward

    def __call__(self, batch: np.ndarray) -> np.ndarray:
        """Return the network's output for a `batch` of input. One that overflows fp16 is redone in fp32."""
        output = self.forward(batch)
        if self.backend.floats == "fp16" and not np.isfinite(output).all():
            exact = replace(REFERENCE, device=self.backend.device)
            return _forward(self.network, exact)(batch)
        return output

    @property
    def engines(self) -> Engines:
        """Its entry in `run.json`."""
        return {self.network.name: self.backend.record()}


def load(network: Network, runtime: Runtime, precision: str) -> LoadedNetwork:
    """Return `network` on the back end that `choose` gives for this `runtime` and `precision`.

    It is loaded once per process.
    """
    backend = choose(network, runtime, precision)
    return LoadedNetwork(network, backend, _forward(network, backend))


def engines_of(network: Network, runtime: Runtime, precision: str) -> Engines:
    """Return the entry in `run.json` of the `network` on this `runtime` and in this `precision`, without loading it."""
    return {network.name: choose(network, runtime, precision).record()}


def prepare(network: Network, runtime: Runtime, precision: str) -> None:
    """Call `choose` for the `network`, `runtime` and `precision` ahead of the work.

    A trial then shows its progress, and has the machine to itself. With a scheduler, each worker chooses when it gets
    its first task.
    """
    if not runtime.scheduler and choose(network, runtime, precision).engine != "openvino":
        import torch  # noqa: F401  (our threads divide PyTorch's only if it is there when they start)


def load_in_background(networks: Sequence[Network], runtime: Runtime, threads: int) -> None:
    """Start reading the compiled `networks`, while the caller imports what else it needs.

    They are loaded in the precision of the `runtime`, to be called from so many `threads`.
    """
    loader = ThreadPoolExecutor(1)
    for network in networks:
        backend = choose(network, runtime, runtime.precision)
        if _store().path(_compiled_key(network, backend)).exists():
            # A failure shows when `load` tries again.
            loader.submit(_imported, network, backend, _streams(network, threads))
    loader.shutdown(wait=False)


def choose(network: Network, runtime: Runtime, precision: str) -> Backend:
    """Return the fastest back end of `network` that agrees with fp32, among its `candidates` in this `precision`.

    With `auto`, any precision will do. The `runtime` gives the devices. The first call on a machine measures, and
    reports its progress to the runtime.
    """
    backends = candidates(network, runtime, precision)
    if backends == [REFERENCE]:
        return REFERENCE
    key = _choice_key(network, backends)
    if key not in _choices:
        _choices[key] = _remembered(network, backends) or _measure(network, backends, runtime)
    return _choices[key]


def candidates(network: Network, runtime: Runtime, precision: str) -> list[Backend]:
    """Return the back ends of `network` that this machine has, on the `runtime`'s devices and in this `precision`.

    Stored features may ask for a precision that those devices lack. bf16 and fp16 then give way to the fp32 that
    they round, and the others run on the CPU.
    """
    offered = [backend for device in runtime.devices() for backend in _offered(network, device)]
    if precision == "auto":
        return offered
    if matching := [backend for backend in offered if backend.precision == precision]:
        return matching
    if precision in ("bf16", "fp16"):
        return candidates(network, runtime, "fp32")
    return [backend for backend in _offered(network, "cpu") if backend.precision == precision]


def _offered(network: Network, device: str) -> list[Backend]:
    if device != "cpu":
        return list(network.gpu_backends(device))
    backends = network.cpu_backends()
    return [backend for backend in backends if backend.floats == "fp32" or openvino_engine.has_floats(backend.floats)]


def _remembered(network: Network, backends: list[Backend]) -> Backend | None:
    """None if there is no record, or a damaged one."""
    record = _store().find(_choice_key(network, backends))
    return backends[int(record["winner"])] if record else None


def _measure(network: Network, backends: list[Backend], runtime: Runtime) -> Backend:
    from dietsense.networks.trials import fastest

    with _one_at_a_time():
        # Another thread or command may have measured while this one waited.
        if winner := _choices.get(_choice_key(network, backends)) or _remembered(network, backends):
            return winner
        winner, forward = fastest(network, backends, runtime)
        if winner.engine == "openvino":
            _keep(_compiled_key(network, winner), _exported(forward))
        # A feature set that is begun in the winner's precision then asks for that, and needs no second trial.
        for rivals in (backends, candidates(network, runtime, winner.precision)):
            if not _remembered(network, rivals):
                _keep(_choice_key(network, rivals), {"winner": np.array(rivals.index(winner))})
                _choices[_choice_key(network, rivals)] = winner
    return winner


@contextmanager
def _one_at_a_time() -> Iterator[None]:
    """Two trials on one machine would spoil each other's timings."""
    lock = FileLock(lock_path("trial"))
    try:
        lock.acquire(timeout=1)
    except Timeout:
        log.info("Waiting for another dietsense command, which is timing a network on this machine.")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def _forward(network: Network, backend: Backend) -> Forward:
    if backend.engine == "openvino":
        return _imported(network, backend, _streams(network, threads_running()))
    return _built(network, backend)


def _streams(network: Network, threads: int) -> int:
    """Among how many calls at a time the engine divides the cores."""
    return 1 if network.FILLS_ALL_CORES else min(threads, 2)


@once_per_process
def _built(network: Network, backend: Backend) -> Forward:
    from dietsense.networks.trials import Builder

    return Builder(network).build(backend)


@once_per_process
def _imported(network: Network, backend: Backend, streams: int) -> Forward:
    def compile_again() -> Arrays:
        from dietsense.networks.trials import Builder

        return _exported(Builder(network).build(backend))

    stored = _store().remembered(_compiled_key(network, backend), compile_again)
    return OpenVinoForward.imported(stored["compiled"], backend.floats, streams, network.KEPT_KERNELS)


def _exported(forward: Forward) -> Arrays:
    """Converting a network takes seconds, and reading it back a fraction of one."""
    assert isinstance(forward, OpenVinoForward)
    return {"compiled": forward.export()}


def _keep(key: str, arrays: Arrays) -> None:
    with suppress(DiskError):  # it only saves time
        _store().put(key, arrays)


def _store() -> Store:
    return Store.cached("engines", {"release": dietsense.__version__})


def _choice_key(network: Network, backends: list[Backend]) -> str:
    return f"{_stem(network)}-choice-{_digest(network, tuple(backends))}"


def _compiled_key(network: Network, backend: Backend) -> str:
    return f"{_stem(network)}-compiled-{_digest(network, (backend,))}"


def _stem(network: Network) -> str:
    """The end of its name, as any system takes it for a file's."""
    return re.sub(r"[^\w.-]", "_", network.name)[-60:]


def _digest(network: Network, backends: tuple[Backend, ...]) -> str:
    """It tells kinds of machine apart, so that they can share a cache."""
    hardware = [_hardware(device) for device in sorted({backend.device for backend in backends})]
    return settings_hash([network.identity, [astuple(backend) for backend in backends], hardware])


@once_per_process
def _hardware(device: str) -> list[object]:
    if device == "cpu":
        cpu = openvino_engine.cpu_description()  # first, as importing the engine may set a limit
        instructions = np.show_config("dicts")["SIMD Extensions"]
        limits = [os.environ.get(name) for name in _INSTRUCTION_LIMITS]
        return [*cpu, instructions, limits, platform.system(), version("torch")]
    if device == "mps":
        return [platform.mac_ver(), version("torch")]
    import torch

    return [torch.cuda.get_device_name(device), version("torch")]
