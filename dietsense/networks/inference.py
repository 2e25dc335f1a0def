"""Running a frozen network: loaded once per process, and in half precision where that is safe."""

import logging
import threading
from collections.abc import Callable
from functools import lru_cache, wraps
from typing import ParamSpec, TypeVar

import torch
from torch import Tensor

log = logging.getLogger(__name__)

Arguments = ParamSpec("Arguments")
Network = TypeVar("Network")

MIN_HALF_COSINE = 0.9999


def once_per_process(load: Callable[Arguments, Network]) -> Callable[Arguments, Network]:
    """Keep the last few networks that `load` built, so that a process's threads share one copy."""
    cached, lock = lru_cache(maxsize=4)(load), threading.Lock()

    @wraps(load)
    def locked(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Network:
        with lock:
            return cached(*args, **kwargs)  # type: ignore[arg-type]

    return locked


def lowest_cosine(first: Tensor, second: Tensor) -> float:
    """The worst agreement between matching feature vectors (the last axis)."""
    return float(torch.cosine_similarity(first.float(), second.float(), dim=-1).min())


class Forward:
    """A network's forward pass from CPU input to float32 CPU output.

    On CUDA it runs under float16 autocast if that agrees with float32 on the first batch.
    A later batch that overflows is redone in float32.
    """

    def __init__(self, network: Callable[[Tensor], Tensor], device: torch.device) -> None:
        self.network = network
        self.device = device
        self.half: bool | None = None if device.type == "cuda" else False

    @torch.inference_mode()
    def __call__(self, batch: Tensor) -> Tensor:
        batch = batch.to(self.device)
        if self.half is None:
            self.half = lowest_cosine(self._in_half(batch), self.network(batch)) >= MIN_HALF_COSINE
            log.info("Mixed precision is %s.", "on" if self.half else "off: it disagrees with fp32")
        if self.half and (output := self._in_half(batch)).isfinite().all():
            return output.float().cpu()
        return self.network(batch).cpu()

    def _in_half(self, batch: Tensor) -> Tensor:
        with torch.autocast(self.device.type, dtype=torch.float16):
            return self.network(batch)
