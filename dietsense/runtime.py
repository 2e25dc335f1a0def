"""Where work runs, where it finds weights, and how it reports progress."""

import os
import platform
import re
import sys
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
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


@dataclass(frozen=True)
class Runtime:
    """The device, local weights, Dask scheduler and progress callback of one call.

    A `precision` of `auto` takes the fastest arithmetic that agrees with `fp32`. Features may name their own.
    """

    device: str = "auto"
    weights: Path | None = None
    scheduler: str | None = None
    progress: Progress | None = None
    precision: str = "auto"

    def __post_init__(self) -> None:
        if not re.fullmatch(r"auto|cpu|mps|cuda(:\d+)?", self.device):
            raise UsageError(f"--device takes auto, cpu, mps, cuda or cuda:N, not '{self.device}'.")
        if self.precision not in ("auto", "fp32"):
            raise UsageError(f"--precision takes auto or fp32 here, not '{self.precision}'.")
        if self.weights and not Path(self.weights).exists():
            raise WeightsError(f"--weights {self.weights} does not exist.")

    def track(self, stage: str, items: Iterable[Item], total: int) -> Iterator[Item]:
        """Yield `items`, reporting each one that the caller has finished with."""
        report = self.progress or (lambda *_: None)
        report(stage, 0, total)
        for done, item in enumerate(items, start=1):
            yield item
            report(stage, done, total)

    def map(
        self, stage: str, task: Callable[[Item], Result], items: Sequence[Item], *, threads: int = 1
    ) -> list[Result]:
        """Run `task` on every item: on the scheduler's workers, or here with `threads` of them at a time."""
        if items and self.scheduler is not None:
            results = dict(self.track(stage, as_they_finish(self.scheduler, task, items), len(items)))
            return [results[index] for index in range(len(items))]
        return (
            list(self.track(stage, map_in_threads(task, items, min(threads, len(items))), len(items))) if items else []
        )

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

        present = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
        kind, _, index = self.device.partition(":")
        if not present[kind] or (index and int(index) >= torch.cuda.device_count()):
            usable = ", ".join(kind for kind, there in present.items() if there)
            raise UsageError(f"Device '{self.device}' is not available. This machine has: {usable}.")
        return [self.device]

    def torch_device(self) -> "torch.device":
        """The device for training and searching. Nothing checks their results, so `auto` takes CUDA but never MPS."""
        first = self.devices()[0]
        return set_up_device("cpu" if (self.device, first) == ("auto", "mps") else first)


DEFAULT_RUNTIME = Runtime()
_lane = threading.local()


def _gpus() -> list[str]:
    """Asking PyTorch takes a second, which a machine without a GPU's driver is spared."""
    if (sys.platform, platform.machine()) == ("darwin", "arm64"):
        return ["mps"]
    if not any(driver.exists() for driver in _CUDA_DRIVERS):
        return []
    import torch

    return ["cuda"] if torch.cuda.is_available() else []


def set_up_device(name: str) -> "torch.device":
    """PyTorch's device of that `name`. For CUDA, this sets cuDNN, which PyTorch allows only for the whole process."""
    import torch

    if name.startswith("cuda"):
        torch.backends.cudnn.allow_tf32 = False  # it rounds as float16 does, which is checked against float32
        torch.backends.cudnn.deterministic = True  # the same seed must give the same weights
        torch.backends.cuda.enable_cudnn_sdp(False)  # it plans anew for each length of clip, which outlasts the work
    return torch.device(name)


def all_cores() -> int:
    """PyTorch's thread count, as it was before any lanes divided it."""
    import torch

    return getattr(_lane, "cores", None) or torch.get_num_threads()


def threads_running() -> int:
    """How many lanes share the cores with this thread, counting itself."""
    return getattr(_lane, "lanes", 1)


def map_in_threads(
    task: Callable[[Item], Result], items: Iterable[Item], threads: int, ahead: int = 4
) -> Generator[Result, None, None]:
    """Like `map`, on `threads` threads that divide the cores. Each is given only so many items `ahead`."""
    if threads <= 1:
        yield from map(task, items)
        return
    from threadpoolctl import threadpool_limits

    torch = sys.modules.get("torch")  # work that has not needed it so far is spared its import
    cores, pending = torch.get_num_threads() if torch else 0, deque[Future[Result]]()

    def set_torch_threads(count: int) -> None:
        if torch:
            torch.get_num_threads()  # a thread's first call resets its count
            torch.set_num_threads(max(1, count))

    def start_lane() -> None:
        _lane.cores, _lane.threads = cores, threads
        set_torch_threads(cores // threads)

    executor = ThreadPoolExecutor(threads, initializer=start_lane)
    try:
        set_torch_threads(cores // threads)  # the caller's own work must not wake threads on the lanes' cores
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
