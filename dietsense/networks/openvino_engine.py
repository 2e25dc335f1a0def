"""OpenVINO, the engine that runs networks on the CPU. Only this module imports it, with its telemetry off."""

import os
import sys
import threading
import warnings
from typing import TYPE_CHECKING, Any

import numpy as np

from dietsense.networks.loading import once_per_process

if TYPE_CHECKING:
    from torch import nn

_TELEMETRY = "openvino_telemetry"
_TYPES = {"fp32": "f32", "bf16": "bf16", "fp16": "f16"}
#: A layer with int8 weights and float inputs rounds those inputs itself, in groups of so many values.
_ROUNDED_TOGETHER = 128


@once_per_process
def _openvino() -> Any:
    """Import OpenVINO while its telemetry package cannot be imported. It then takes its own silent stand-in.

    Otherwise the import itself reports to Intel, unless the user has opted out.
    """
    if limit := os.environ.get("ONEDNN_MAX_CPU_ISA"):  # held by this alone, OpenVINO picks kernels that oneDNN refuses
        os.environ.setdefault("OV_CPU_MAX_ISA", limit)
    imported = {name: sys.modules.pop(name) for name in list(sys.modules) if name.partition(".")[0] == _TELEMETRY}
    sys.modules[_TELEMETRY] = None  # type: ignore[assignment]
    try:
        import openvino
    finally:
        del sys.modules[_TELEMETRY]
        sys.modules.update(imported)
    return openvino


@once_per_process
def _core() -> Any:
    return _openvino().Core()


def cpu_description() -> list[str]:
    """Return OpenVINO's version, and the CPU as it sees it."""
    return [_openvino().get_version(), _core().get_property("CPU", "FULL_DEVICE_NAME"), *_capabilities()]


def has_floats(floats: str) -> bool:
    """Return whether this CPU has instructions for these `floats`: `fp32`, `bf16` or `fp16`."""
    return floats.upper() in _capabilities()


def _capabilities() -> list[str]:
    return list(_core().get_property("CPU", "OPTIMIZATION_CAPABILITIES"))


class OpenVinoForward:
    """A compiled network. Each thread that calls it has a request of its own."""

    def __init__(self, compiled: Any, exported: np.ndarray | None = None) -> None:
        self._compiled = compiled
        self._exported = exported  # an imported network reads its weights from these bytes
        self._local = threading.local()

    @classmethod
    def compiled(cls, graph: Any, floats: str) -> "OpenVinoForward":
        """Return the `graph` that `convert` gave, compiled for these `floats`.

        By itself, OpenVINO would take the shortest floats that the CPU has.
        """
        return cls(_core().compile_model(graph, "CPU", _configuration(floats, streams=1)))

    @classmethod
    def imported(cls, exported: np.ndarray, floats: str, streams: int, kernels: int | None = None) -> "OpenVinoForward":
        """Return the network from the `exported` bytes that `export` gave on this kind of CPU.

        It computes in these `floats`, and divides the cores among so many `streams` of calls. It keeps at most so
        many compiled `kernels`, if that is given.
        """
        tensor = _openvino().Tensor(exported, shared_memory=True)
        configuration = _configuration(floats, streams)
        if kernels:
            configuration["CPU_RUNTIME_CACHE_CAPACITY"] = kernels
        return cls(_core().import_model(tensor, "CPU", configuration), exported)

    def export(self) -> np.ndarray:
        """Return the compiled network as bytes."""
        return np.frombuffer(self._compiled.export_model().getbuffer(), np.uint8)

    def __call__(self, batch: np.ndarray) -> np.ndarray:
        """Return the network's output for a `batch` of input."""
        if not hasattr(self._local, "request"):
            self._local.request = self._compiled.create_infer_request()
        output: np.ndarray = self._local.request.infer(np.ascontiguousarray(batch), share_inputs=True)[0]
        return output


def convert(module: "nn.Module", example: np.ndarray, shape: list[int]) -> Any:
    """Return OpenVINO's graph of `module`, traced on `example`, for input of a `shape` where -1 is any length."""
    import torch

    openvino = _openvino()
    from openvino._offline_transformations import apply_moc_transformations
    from openvino.frontend.pytorch.ts_decoder import TorchScriptPythonDecoder

    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        traced = torch.jit.trace(module, torch.from_numpy(example), check_trace=False)  # the trial checks it
        decoder = TorchScriptPythonDecoder(traced)
        # The converter's front door would report to Intel in a program that imported OpenVINO before we did.
        frontend = openvino.frontend.FrontEndManager().load_by_framework("pytorch")
        source = frontend.load(decoder)
        (place,) = source.get_inputs()
        source.set_partial_shape(place, openvino.PartialShape(shape))
        source.set_element_type(place, openvino.Type(example.dtype))
        graph = frontend.convert(source)
    apply_moc_transformations(graph, cf=False)  # without this tidying, the engine misses the marks of int8
    return graph


def _configuration(floats: str, streams: int) -> dict[str, object]:
    threads = os.environ.get("OMP_NUM_THREADS", "")
    return {
        "INFERENCE_PRECISION_HINT": _TYPES[floats],
        "DYNAMIC_QUANTIZATION_GROUP_SIZE": _ROUNDED_TOGETHER,
        "INFERENCE_NUM_THREADS": int(threads) if threads.isdecimal() else 0,  # 0 is all cores
        "NUM_STREAMS": streams,
        "ENABLE_CPU_PINNING": False,  # two commands would pin themselves to the same cores
    }
