"""Where work runs and how it reports progress. Nothing here changes a result."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from dietsense.errors import DietsenseError, UsageError

if TYPE_CHECKING:
    import torch

Item = TypeVar("Item")
Result = TypeVar("Result")

_FEEDING_THREADS = 4

#: Called with a stage's name, the steps done and the steps in all.
Progress = Callable[[str, int, int], None]


@dataclass(frozen=True)
class Runtime:
    """The device, local weights, Dask scheduler and progress callback of one call."""

    device: str = "auto"
    weights: Path | None = None
    scheduler: str | None = None
    progress: Progress | None = None

    def track(self, stage: str, items: Iterable[Item], total: int) -> Iterator[Item]:
        """Yield `items`, reporting each one that the caller has finished with."""
        report = self.progress or (lambda *_: None)
        report(stage, 0, total)
        for done, item in enumerate(items, start=1):
            yield item
            report(stage, done, total)

    def map(
        self, stage: str, task: Callable[[Item], Result], items: Sequence[Item], *, feed: bool = False
    ) -> list[Result]:
        """Run `task` on every item, here or on the scheduler's workers. Results keep the items' order.

        With `feed`, a few tasks overlap on CUDA, so that decoding and writing do not leave the GPU idle.
        """
        if not items:
            return []
        if self.scheduler is not None:
            return self._on_cluster(stage, task, items)
        if not feed or self.torch_device().type != "cuda":
            return list(self.track(stage, map(task, items), len(items)))
        threads = ThreadPoolExecutor(_FEEDING_THREADS)
        try:
            return list(self.track(stage, threads.map(task, items), len(items)))
        finally:
            threads.shutdown(cancel_futures=True)

    def _on_cluster(self, stage: str, task: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        try:
            from distributed import Client, as_completed
        except ImportError as error:
            raise UsageError("--scheduler needs Dask: install dietsense with its 'cluster' extra.") from error
        try:
            client = Client(self.scheduler, timeout=10, set_as_default=False)
        except (OSError, ValueError) as error:
            raise DietsenseError(f"No Dask scheduler answers at {self.scheduler}.") from error
        with client:
            futures = client.map(task, items, pure=False)
            for future in self.track(stage, as_completed(futures, loop=client.loop), len(items)):
                future.result()
            return list(client.gather(futures))

    def for_worker(self) -> "Runtime":
        """The part of this runtime that a task takes along to another process."""
        weights = Path(self.weights).absolute() if self.weights else None
        return replace(self, weights=weights, scheduler=None, progress=None)

    def torch_device(self) -> "torch.device":
        """The device asked for; `auto` takes CUDA, then MPS, then the CPU."""
        import torch

        present = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
        name = next(kind for kind, there in present.items() if there) if self.device == "auto" else self.device
        kind, _, index = name.partition(":")
        known = not index or (kind == "cuda" and index.isdigit() and int(index) < torch.cuda.device_count())
        if not (present.get(kind) and known):
            usable = ", ".join(kind for kind, there in present.items() if there)
            raise UsageError(f"Device '{self.device}' is not available. This machine has: {usable}.")
        return torch.device(name)


DEFAULT_RUNTIME = Runtime()
