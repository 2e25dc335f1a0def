"""A frozen network, and the back ends that it offers to run on. Describing one imports no engine."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from dietsense.networks.weights import Weights

if TYPE_CHECKING:
    from torch import nn

#: A network's forward pass, from one array to another. Several threads may call it at once.
Forward = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Backend:
    """One way to run a network.

    With `int8`, the large products are of 8-bit integers, and `floats` is the type of the rest.
    A `pruned` network has lost the channels that its other channels predict.
    """

    engine: str
    floats: str = "fp32"
    int8: bool = False
    pruned: bool = False
    device: str = "cpu"

    @property
    def precision(self) -> str:
        """The name under which a feature set records its precision."""
        number_type = "int8" if self.int8 else self.floats
        return f"{number_type}-pruned" if self.pruned else number_type

    def record(self) -> dict[str, str]:
        """Return its entry in `run.json`."""
        return {"engine": self.engine, "device": self.device, "precision": self.precision, "floats": self.floats}

    def __str__(self) -> str:
        rest = f" with {self.floats}" if self.int8 else ""
        return f"{self.engine} on {self.device} in {self.precision}{rest}"


#: What every other back end is checked against.
REFERENCE = Backend("pytorch")
OPENVINO_FLOATS = (Backend("openvino", "bf16"), Backend("openvino", "fp16"), Backend("openvino"))
OPENVINO_INT8 = Backend("openvino", int8=True)
#: Attention stays in floats, so their type matters in int8 too.
TRANSFORMER_BACKENDS = (
    Backend("openvino", "bf16", int8=True),
    OPENVINO_INT8,
    *OPENVINO_FLOATS,
    REFERENCE,
)


@dataclass(frozen=True)
class Network(ABC):
    """A pretrained network with its weights. A subclass's fields hold all else that decides its output."""

    #: The mean relative error of an output vector, on a sample, up to which a back end agrees with fp32.
    TOLERANCE: ClassVar[float]
    #: The axes of the input whose length varies from call to call.
    FREE_AXES: ClassVar[tuple[int, ...]] = (0,)
    #: Whether one call keeps all cores busy. Threads then take turns, so that a last long file leaves no core idle.
    FILLS_ALL_CORES: ClassVar[bool] = False
    #: How many compiled kernels an engine may keep, if its own limit is too high. Each length of input adds some.
    KEPT_KERNELS: ClassVar[int | None] = None

    name: str
    weights: Weights

    @property
    def identity(self) -> dict[str, object]:
        """Its fields, with the weights by their hash."""
        return asdict(self) | {"weights": self.weights.sha256}

    @abstractmethod
    def module(self) -> "nn.Module":
        """Return a new copy in fp32, on the CPU. It maps one tensor to one whose last axis holds vectors."""

    @abstractmethod
    def sample(self, seed: int) -> np.ndarray:
        """Return an input of a usual size, generated from the `seed`.

        It is never a user's, so no file's features depend on another file.
        """

    def further_samples(self) -> list[np.ndarray]:
        """Return more inputs on which a back end must agree with fp32."""
        return []

    def input_shape(self, sample: np.ndarray) -> list[int]:
        """Return the shape of inputs like this `sample`, with -1 for an axis of any length."""
        return [-1 if axis in self.FREE_AXES else length for axis, length in enumerate(sample.shape)]

    def cpu_backends(self) -> tuple[Backend, ...]:
        """Return the candidates on a CPU, with the likeliest winner first."""
        return (*OPENVINO_FLOATS, REFERENCE)

    def gpu_backends(self, device: str) -> tuple[Backend, ...]:
        """Return the candidates on a GPU `device`, such as `cuda` or `mps`."""
        return Backend("pytorch", "fp16", device=device), Backend("pytorch", device=device)

    def calibration(self) -> list[np.ndarray]:
        """Return the inputs that set int8's ranges. Seed 0 is left for the check."""
        return [self.sample(seed) for seed in (1, 2, 3)]

    def pruned_module(self) -> "nn.Module":
        """Return `module` with fewer channels, for a network that offers a pruned back end."""
        raise NotImplementedError

    def forward_by_winograd(self, module: "nn.Module") -> Forward:
        """Return the forward pass of `module`, for a network that offers the engine `winograd`."""
        raise NotImplementedError
