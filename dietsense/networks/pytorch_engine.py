"""Networks in PyTorch: filled with their weights, and run on the CPU or a GPU."""

import threading
from contextlib import AbstractContextManager, nullcontext

import numpy as np
import torch
from torch import Tensor, nn

from dietsense.errors import WeightsError
from dietsense.runtime import set_up_device

_MPS_TURN = threading.Lock()  # Apple's GPU takes work from one thread at a time


class PyTorchForward:
    """A module's forward pass on a device, with `floats` of `fp32`, or of `fp16` by autocast."""

    def __init__(self, module: nn.Module, device: str, floats: str) -> None:
        self.device = set_up_device(device)
        self.module = module.to(self.device)
        self.in_half = floats == "fp16"

    def __call__(self, batch: np.ndarray) -> np.ndarray:
        """Return the module's output for a `batch` of input, on the CPU."""
        turn: AbstractContextManager[object] = _MPS_TURN if self.device.type == "mps" else nullcontext()
        with turn, torch.inference_mode(), torch.autocast(self.device.type, torch.float16, enabled=self.in_half):
            output: Tensor = self.module(torch.from_numpy(batch).to(self.device))
            return output.cpu().numpy()


def load_into(module: nn.Module, state: dict[str, Tensor], net: str) -> None:
    """Fill every parameter of `module` from `state`, or refuse: the network `net` never runs on random weights."""
    needed = module.state_dict()
    for name, tensor in needed.items():
        fits = isinstance(state.get(name), Tensor) and state[name].shape == tensor.shape
        if not fits and not name.endswith("num_batches_tracked"):
            raise WeightsError(f"These are not {net} weights: '{name}' is missing or has another shape.")
    module.load_state_dict({name: state[name].to(needed[name].dtype) for name in needed if name in state}, assign=True)
    module.eval().requires_grad_(False)
