"""The processes that `torchrun` starts. Without it, there is this process alone."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import TypeVar

import torch
from torch import distributed, nn

from dietsense.cluster import under_torchrun
from dietsense.errors import UsageError

Value = TypeVar("Value")


@dataclass(frozen=True)
class DistributedContext:
    """This process's `device`, and its `rank` among `size` processes."""

    device: torch.device
    rank: int = 0
    size: int = 1

    def gather(self, value: Value) -> list[Value]:
        """Return every process's `value`. All must call this, so it is also a barrier."""
        values = [value] * self.size
        if self.size > 1:
            distributed.all_gather_object(values, value)
        return values

    def replicate(self, module: nn.Module) -> nn.Module:
        """Return the `module`, with its gradients averaged over the processes."""
        return nn.parallel.DistributedDataParallel(module) if self.size > 1 else module


@contextmanager
def joined(device: torch.device) -> Iterator[DistributedContext]:
    """Join the other processes, and yield this one's context on `device`.

    On CUDA, each process takes the GPU of its local rank.
    """
    if not under_torchrun():
        yield DistributedContext(device)
        return
    if device.type == "cuda":
        processes, gpus = int(os.environ["LOCAL_WORLD_SIZE"]), torch.cuda.device_count()
        if processes > gpus:
            raise UsageError(f"Each process needs a GPU of its own. Pass --nproc-per-node {gpus}, or --device cpu.")
        device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
        torch.cuda.set_device(device)
    # Processes wait for each other while they encode, which can take hours.
    distributed.init_process_group("nccl" if device.type == "cuda" else "gloo", timeout=timedelta(hours=12))
    try:
        yield DistributedContext(device, distributed.get_rank(), distributed.get_world_size())
    finally:
        distributed.destroy_process_group()
