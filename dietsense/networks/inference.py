"""Running a frozen network, in half precision where that is safe."""

import logging
import threading
from collections.abc import Callable

import torch
from torch import Tensor

from dietsense.errors import WeightsError

log = logging.getLogger(__name__)


MIN_HALF_COSINE = 0.9999


def lowest_cosine(first: Tensor, second: Tensor) -> float:
    """The worst agreement between matching feature vectors (the last axis)."""
    return float(torch.cosine_similarity(first.float(), second.float(), dim=-1).min())


class Forward:
    """A network's forward pass from CPU input to float32 CPU output.

    On CUDA, unless `precision` is fp32, it runs under float16 autocast if that agrees with float32 on the
    first batch. A later batch that overflows is redone in float32.
    """

    def __init__(self, network: Callable[[Tensor], Tensor], device: torch.device, precision: str = "auto") -> None:
        self.network = network
        self.device = device
        self.half: bool | None = None if (device.type, precision) == ("cuda", "auto") else False
        self._deciding = threading.Lock()

    @torch.inference_mode()
    def __call__(self, batch: Tensor) -> Tensor:
        batch = batch.to(self.device)
        with self._deciding:  # one lane decides for all, and only one needs the memory for float32
            if self.half is None:
                self.half = lowest_cosine(self._in_half(batch), self.network(batch)) >= MIN_HALF_COSINE
                log.info("Mixed precision is %s.", "on" if self.half else "off: it disagrees with fp32")
        if self.half and (output := self._in_half(batch)).isfinite().all():
            return output.float().cpu()
        return self.network(batch).cpu()

    def _in_half(self, batch: Tensor) -> Tensor:
        with torch.autocast(self.device.type, dtype=torch.float16):
            return self.network(batch)


def load_into(module: torch.nn.Module, state: dict[str, Tensor], net: str) -> None:
    """Fill every parameter of `module`, or refuse: a network never runs on random weights."""
    needed = module.state_dict()
    for name, tensor in needed.items():
        fits = isinstance(state.get(name), Tensor) and state[name].shape == tensor.shape
        if not fits and not name.endswith("num_batches_tracked"):
            raise WeightsError(f"These are not {net} weights: '{name}' is missing or has another shape.")
    module.load_state_dict({name: state[name].to(needed[name].dtype) for name in needed if name in state}, assign=True)
    module.eval().requires_grad_(False)
