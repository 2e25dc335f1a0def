"""A network's state among a model's arrays."""

from typing import TypeVar

import numpy as np
import torch
from torch import nn

from dietsense.storage.store import Arrays

Module = TypeVar("Module", bound=nn.Module)


def state_arrays(module: nn.Module, prefix: str) -> dict[str, np.ndarray]:
    """Return the state of a `module` as arrays whose names start with `prefix` and a dot."""
    return {f"{prefix}.{name}": tensor.cpu().contiguous().numpy() for name, tensor in module.state_dict().items()}


def with_state(module: Module, arrays: Arrays, prefix: str) -> Module:
    """Return the `module`, frozen, with the state that `state_arrays` put among `arrays` under `prefix`."""
    module.load_state_dict({name: torch.from_numpy(arrays[f"{prefix}.{name}"]) for name in module.state_dict()})
    return module.requires_grad_(False)
