"""AlexNet's and VGG16's convolutions in 8-bit integers, on ONNX Runtime.

Ranges are calibrated on generated sounds, so a clip's features never depend on a corpus.
Weights keep to 7 bits: CPUs without VNNI add pairs of products in 16 bits, which 8 would overflow.
"""

import numpy as np
import onnxruntime
import torch
from onnx import TensorProto, helper, numpy_helper
from torch import nn

from dietsense.audio.encoders.folding import fold, geometry

_INPUT_SCALE, _INPUT_ZERO = 4.8 / 255, 113  # ImageNet-normalised colours lie in -2.12 … 2.64
_WEIGHT_LIMIT = 63
_HEADROOM = 1.25


def calibration_sounds(count: int, length: int, seed: int) -> np.ndarray:
    """(count, length) samples that mix coloured noise, harmonics and bursts. The first is silence."""
    random, time = np.random.default_rng(seed), np.arange(length)
    sounds = np.zeros((count, length), np.float32)
    for sound in sounds[1:]:
        spectrum = np.fft.rfft(random.normal(size=length))
        noise = np.fft.irfft(spectrum / np.arange(1, len(spectrum) + 1) ** random.uniform(0, 1.5), length)
        phase = random.uniform(0.03, 0.15) * time * (1 + random.uniform(-0.1, 0.1) * time / length)
        voice = sum(np.sin(k * phase) * random.uniform(0.1, 1) / k for k in range(1, 20))
        envelope = np.interp(time, np.linspace(0, length, 6), 10 ** random.uniform(-2, 0, 6))
        sound[:] = envelope * (noise / noise.std() * 10 ** random.uniform(-3, 0) + voice * random.integers(2))
    return sounds


class Int8Trunk:
    """A quantised trunk from (batch, rows, slices, 3) normalised cells to (batch, rows, columns, channels)."""

    def __init__(self, trunk: nn.Sequential, columns: np.ndarray, calibration: np.ndarray) -> None:
        graph = _Graph()
        scale, zero = np.float32(_INPUT_SCALE), np.uint8(_INPUT_ZERO)
        graph.add("QuantizeLinear", scale, zero)
        steps, widen = fold(trunk, columns)
        maps = torch.from_numpy(calibration).permute(0, 3, 1, 2)
        for step in steps:
            if not np.array_equal(step.columns, np.arange(maps.shape[3])):
                graph.add("Gather", step.columns, axis=2)
            maps = step.layer(maps[..., step.columns]).relu()
            kernel, stride, padding = geometry(step.layer)
            shape = {"kernel_shape": [kernel] * 2, "strides": [stride] * 2, "pads": [padding] * 4}
            graph.add("Transpose", perm=[0, 3, 1, 2])  # ONNX Runtime cancels these pairs
            if isinstance(step.layer, nn.Conv2d):
                # With zero at the bottom of the output range, saturation is the ReLU.
                scale_after = np.float32(max(float(maps.max()), 1e-12) * _HEADROOM / 255)
                weights, scales, bias = _quantised(step.layer, float(scale))
                inputs = (scale, zero, weights, scales, np.zeros(len(scales), np.int8), scale_after, np.uint8(0), bias)
                graph.add("QLinearConv", *inputs, **shape)
                scale, zero = scale_after, np.uint8(0)
            else:
                graph.add("MaxPool", **shape)
            graph.add("Transpose", perm=[0, 2, 3, 1])
        graph.add("Gather", widen, axis=2)
        graph.add("DequantizeLinear", scale, zero)
        self.session = graph.session(calibration.shape[1:])

    def __call__(self, cells: np.ndarray) -> np.ndarray:
        return np.asarray(self.session.run(None, {"cells": cells})[0])


def _quantised(layer: nn.Conv2d, input_scale: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Integer weights, their scale per output channel, and the integer bias."""
    assert layer.bias is not None
    weights = layer.weight.numpy()
    scales = np.maximum(np.abs(weights).max(axis=(1, 2, 3)), np.float32(1e-6)) / _WEIGHT_LIMIT
    bias = np.rint(layer.bias.numpy() / (scales * input_scale)).astype(np.int32)
    # Rounding the running sum keeps each kernel's total, which is what acts on a plot's flat areas.
    running = np.rint((weights / scales[:, None, None, None]).reshape(*weights.shape[:2], -1).cumsum(axis=2))
    return np.diff(running, prepend=0).reshape(weights.shape).astype(np.int8), scales, bias


class _Graph:
    """A chain of ONNX operators, each fed by the one before and by constants."""

    def __init__(self) -> None:
        self.nodes: list = []
        self.constants: list[TensorProto] = []
        self.last = "cells"

    def add(self, operator: str, *constants: np.ndarray | np.generic, **attributes: object) -> None:
        output = f"step{len(self.nodes)}"
        names = [f"{output}.{index}" for index in range(len(constants))]
        self.constants += map(numpy_helper.from_array, map(np.asarray, constants), names)
        self.nodes.append(helper.make_node(operator, [self.last, *names], [output], **attributes))  # type: ignore[arg-type]
        self.last = output

    def session(self, shape: tuple[int, ...]) -> onnxruntime.InferenceSession:
        cells = helper.make_tensor_value_info("cells", TensorProto.FLOAT, ["batch", *shape])
        maps = helper.make_tensor_value_info(self.last, TensorProto.FLOAT, None)
        graph = helper.make_graph(self.nodes, "trunk", [cells], [maps], self.constants)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = torch.get_num_threads()
        options.add_session_config_entry("session.force_spinning_stop", "1")
        return onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
