"""Where work runs, where it finds weights, and how it reports progress."""

import re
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


@dataclass(frozen=True)
class Runtime:
    """The device, local weights, Dask scheduler and progress callback of one call.

    A `precision` of `auto` takes the fastest arithmetic that agrees with `fp32`. A sound's settings may name their own.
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
            raise UsageError(f"--precision takes auto or fp32 for photos, not '{self.precision}'.")
        if self.weights and not Path(self.weights).exists():
            raise WeightsError(f"--weights {self.weights} does not exist.")

    def track(self, stage: str, items: Iterable[Item], total: int) -> Iterator[Item]:
        """Yield `items`, reporting each one that the caller has finished with."""
        report = self.progress or (lambda *_: None)
        report(stage, 0, total)
        for done, item in enumerate(items, start=1):
            yield item
            report(stage, done, total)

    def map(self, stage: str, task: Callable[[Item], Result], items: Sequence[Item], *, lanes: int = 1) -> list[Result]:
        """Run `task` on every item: on the scheduler's workers, or here with `lanes` of them at a time."""
        if items and self.scheduler is not None:
            results = dict(self.track(stage, as_they_finish(self.scheduler, task, items), len(items)))
            return [results[index] for index in range(len(items))]
        return list(self.track(stage, in_lanes(task, items, min(lanes, len(items))), len(items))) if items else []

    def encoding_lanes(self) -> int:
        """How many files to encode at a time.

        A GPU must not wait for decoding. A CPU gets more from two networks side by side than from one on all cores.
        """
        return {"cuda": 4, "cpu": 2}.get(self.torch_device().type, 1)

    def for_worker(self) -> "Runtime":
        """The part of this runtime that a task takes along to another process."""
        weights = Path(self.weights).absolute() if self.weights else None
        return replace(self, weights=weights, scheduler=None, progress=None)

    def torch_device(self) -> "torch.device":
        """The device asked for; `auto` takes CUDA, then MPS, then the CPU. CUDA gets our cuDNN settings."""
        import torch

        present = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
        name = next(kind for kind, there in present.items() if there) if self.device == "auto" else self.device
        kind, _, index = name.partition(":")
        if not present[kind] or (index and int(index) >= torch.cuda.device_count()):
            usable = ", ".join(kind for kind, there in present.items() if there)
            raise UsageError(f"Device '{self.device}' is not available. This machine has: {usable}.")
        if kind == "cuda":
            _set_up_cudnn()
        return torch.device(name)


DEFAULT_RUNTIME = Runtime()
_lane = threading.local()


def _set_up_cudnn() -> None:
    """PyTorch keeps these for the whole process, so they cannot be limited to one lane's call."""
    import torch

    torch.backends.cudnn.allow_tf32 = False  # it rounds as float16 does, which is checked against float32
    torch.backends.cudnn.deterministic = True  # the same seed must give the same weights
    torch.backends.cuda.enable_cudnn_sdp(False)  # it plans anew for each length of clip, which outlasts the work


def all_cores() -> int:
    """PyTorch's thread count, as it was before any lanes divided it."""
    import torch

    return getattr(_lane, "cores", None) or torch.get_num_threads()


def in_lanes(
    task: Callable[[Item], Result], items: Iterable[Item], lanes: int, ahead: int = 4
) -> Generator[Result, None, None]:
    """Like `map`, on `lanes` threads that divide the cores. Each is given only so many items `ahead`."""
    if lanes <= 1:
        yield from map(task, items)
        return
    import torch
    from threadpoolctl import threadpool_limits

    cores, pending = torch.get_num_threads(), deque[Future[Result]]()

    def take_share() -> None:
        torch.get_num_threads()  # a thread's first call resets its count
        torch.set_num_threads(max(1, cores // lanes))

    def start_lane() -> None:
        _lane.cores = cores
        take_share()

    threads = ThreadPoolExecutor(lanes, initializer=start_lane)
    try:
        take_share()  # the caller's own work between results must not wake threads on the lanes' cores
        with threadpool_limits(1, "blas"):
            for item in items:
                pending.append(threads.submit(task, item))
                if len(pending) > ahead * lanes:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
    finally:
        threads.shutdown(cancel_futures=True)
        torch.set_num_threads(cores)
