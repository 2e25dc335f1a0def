"""Where work runs, where it finds weights, and how it reports progress.

The settings that hold for a whole process, cuDNN's and the garbage collector's, are explicit calls here too.
"""

import atexit
import gc
import os
import platform
import re
import sys
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from dietsense.cluster import as_they_finish
from dietsense.errors import UsageError, WeightsError

if TYPE_CHECKING:
    import torch

Item = TypeVar("Item")
Result = TypeVar("Result")

#: Called with a stage's name, the steps done and the steps in all.
Progress = Callable[[str, int, int], None]

#: NVIDIA's on Linux, on Jetson, under WSL and on Windows, and AMD's, which PyTorch also calls `cuda`.
_CUDA_DRIVERS = (
    Path("/dev/nvidiactl"),
    Path("/dev/nvmap"),
    Path("/dev/dxg"),
    Path(os.environ.get("SYSTEMROOT", "C:/Windows"), "System32/nvcuda.dll"),
    Path("/dev/kfd"),
)
#: How PyTorch and OpenVINO say it in a `RuntimeError`.
_OUT_OF_MEMORY = re.compile(r"out of memory|not enough memory|bad.alloc|(can.t|failed to) allocate", re.IGNORECASE)


@dataclass(frozen=True)
class Runtime:
    """How one call runs.

    `device` is `auto`, `cpu`, `mps`, `cuda` or `cuda:N`. `weights` is a local file or folder of pretrained weights.
    `scheduler` is the address of a Dask scheduler, whose workers then share the work. `progress` is called with a
    stage's name, the steps done and the steps in all.

    `precision` is `auto` or `fp32`. With `auto`, a network runs in the fastest precision that agrees with `fp32`.
    Feature settings may name their own.

    `encoders` are the user's own encoder objects, for the models that were trained on them. They travel to the workers.
    """

    device: str = "auto"
    weights: Path | None = None
    scheduler: str | None = None
    progress: Progress | None = None
    precision: str = "auto"
    encoders: Sequence[object] = field(default=(), compare=False)  # a user's object need not have a hash

    def __post_init__(self) -> None:
        if not isinstance(self.encoders, list | tuple):
            raise UsageError("`encoders` is a list: pass Runtime(encoders=[your_encoder]).")
        if not re.fullmatch(r"auto|cpu|mps|cuda(:\d+)?", self.device):
            raise UsageError(f"--device takes auto, cpu, mps, cuda or cuda:N, not '{self.device}'.")
        if self.precision not in ("auto", "fp32"):
            raise UsageError(f"--precision takes auto or fp32 here, not '{self.precision}'.")
        if self.weights and not Path(self.weights).exists():
            raise WeightsError(f"--weights {self.weights} does not exist.")

    def track(self, stage: str, items: Iterable[Item], total: int) -> Iterator[Item]:
        """Yield `items`, reporting each that the caller has finished with as one of the `total` steps of `stage`."""
        report = self.progress or (lambda *_: None)
        report(stage, 0, total)
        for done, item in enumerate(items, start=1):
            yield item
            report(stage, done, total)

    def map(
        self, stage: str, task: Callable[[Item], Result], items: Sequence[Item], *, threads: int = 1
    ) -> list[Result]:
        """Run `task` on all `items`, and return its results in their order. Progress is reported as `stage`.

        The work goes to the scheduler's workers. Without a scheduler it runs here, on up to `threads` threads.
        """
        if not items:
            return []
        if self.scheduler is not None:
            by_index = dict(self.track(stage, as_they_finish(self.scheduler, task, items), len(items)))
            return [by_index[index] for index in range(len(items))]
        results = map_in_threads(task, items, min(threads, len(items)))
        return list(self.track(stage, results, len(items)))

    def encoding_threads(self) -> int:
        """How many files to encode at a time.

        A GPU must not wait for decoding. A CPU gets more from two networks side by side than from one on all cores.
        """
        return 4 if self.devices()[0].startswith("cuda") else 2

    def for_worker(self) -> "Runtime":
        """The part of this runtime that a task takes along to another process."""
        weights = Path(self.weights).absolute() if self.weights else None
        return replace(self, weights=weights, scheduler=None, progress=None)

    def devices(self) -> list[str]:
        """Where a network may run: on the device asked for or, with `auto`, on any GPU that is there and the CPU."""
        if self.device == "cpu":
            return ["cpu"]
        if self.device == "auto":
            return [*_gpus(), "cpu"]
        import torch

        available = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
        kind, _, index = self.device.partition(":")
        if not available[kind] or (index and int(index) >= torch.cuda.device_count()):
            usable = ", ".join(name for name, is_available in available.items() if is_available)
            raise UsageError(f"Device '{self.device}' is not available. This machine has: {usable}.")
        return [self.device]

    def torch_device(self) -> "torch.device":
        """The device for training and searching. Nothing checks their results, so `auto` takes CUDA but never MPS.

        This changes no setting. Call `set_up_device` before running convolutions or attention on it.
        """
        import torch

        name = self.devices()[0]
        if self.device == "auto" and name == "mps":
            name = "cpu"
        return torch.device(name)


DEFAULT_RUNTIME = Runtime()


def _gpus() -> list[str]:
    """The kinds of GPU that are there. Asking PyTorch takes a second, which a machine without a driver is spared."""
    if (sys.platform, platform.machine()) == ("darwin", "arm64"):
        return ["mps"]
    if not any(driver.exists() for driver in _CUDA_DRIVERS):
        return []
    import torch

    return ["cuda"] if torch.cuda.is_available() else []


def set_up_device(name: str) -> "torch.device":
    """Make the device of that `name` ready for convolutions and attention, and return it.

    For CUDA this sets cuDNN's flags, which PyTorch allows only for the whole process.
    """
    import torch

    if name.startswith("cuda"):
        torch.backends.cudnn.allow_tf32 = False  # it rounds as float16 does, which is checked against float32
        torch.backends.cudnn.deterministic = True  # the same seed must give the same weights
        torch.backends.cuda.enable_cudnn_sdp(False)  # it plans anew for each length of clip, which outlasts the work
    return torch.device(name)


def full_memory(error: Exception) -> str | None:
    """Whose memory has run out, `GPU` or `computer`, if that is what the `error` says."""
    if not isinstance(error, MemoryError) and not _OUT_OF_MEMORY.search(str(error)):
        return None
    return "GPU" if str(error).startswith(("CUDA", "HIP", "MPS")) else "computer"


def tune_garbage_collector() -> None:
    """Collect less often, and not at exit: the collector would go through PyTorch's modules again and again.

    This holds for the whole process, so only an entry point of dietsense may call it.
    """
    gc.set_threshold(5_000)  # no higher: PyAV's cycles hold buffers until they are collected
    atexit.register(gc.freeze)


@contextmanager
def garbage_collection_paused() -> Iterator[None]:
    """Collect nothing while the block loads many objects: the collector would go through them again and again.

    When the block succeeds, later collections skip every object that is then alive. The collector is left on or off
    as it was. This holds for the whole process, so only an entry point of dietsense may use it.
    """
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
        gc.freeze()
    finally:
        if was_enabled:
            gc.enable()


class _ThreadPoolInfo(threading.local):
    """What a thread knows of the `map_in_threads` that started it. The defaults are those of any other thread."""

    cores: int = 0
    threads: int = 1


_pool = _ThreadPoolInfo()


def all_cores() -> int:
    """PyTorch's thread count, as it was before `map_in_threads` divided it."""
    import torch

    return _pool.cores or torch.get_num_threads()


def threads_running() -> int:
    """How many threads of `map_in_threads` share the cores with this thread, counting itself."""
    return _pool.threads


def map_in_threads(
    task: Callable[[Item], Result], items: Iterable[Item], threads: int, ahead: int = 4
) -> Generator[Result, None, None]:
    """Yield the result of `task` for all `items` in order, working on `threads` threads that divide the cores.

    At most `ahead` items for each thread are taken before the caller asks for their results.
    """
    if threads <= 1:
        yield from map(task, items)
        return
    from threadpoolctl import threadpool_limits

    torch = sys.modules.get("torch")  # work that has not needed it so far is spared its import
    cores = torch.get_num_threads() if torch else 0

    def set_torch_threads(count: int) -> None:
        if torch:
            torch.get_num_threads()  # a thread's first call resets its count
            torch.set_num_threads(max(1, count))

    def start_thread() -> None:
        _pool.cores = cores
        _pool.threads = threads
        set_torch_threads(cores // threads)

    pending: deque[Future[Result]] = deque()
    executor = ThreadPoolExecutor(threads, initializer=start_thread)
    try:
        set_torch_threads(cores // threads)  # the caller's own work must not wake threads on the pool's cores
        with threadpool_limits(1, "blas"):
            for item in items:
                pending.append(executor.submit(task, item))
                if len(pending) > ahead * threads:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
    finally:
        executor.shutdown(cancel_futures=True)
        set_torch_threads(cores)
