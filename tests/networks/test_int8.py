"""Networks that are marked for int8, on the engine, against the same networks in fp32."""

import numpy as np
import pytest
import torch
from torch import nn

from dietsense.networks.imagenet import Normalisation
from dietsense.networks.int8 import Int8Convolution, quantise
from dietsense.networks.openvino_engine import OpenVinoForward, convert
from dietsense.networks.transformer import Block
from dietsense.networks.trials import relative_error


def in_int8(module, calibration):
    shape = [-1, *calibration.shape[1:]]
    return OpenVinoForward.compiled(convert(quantise(module, [calibration]), calibration[:1], shape), "fp32")


def integer_layers(forward):
    """The engine's products that it runs on bytes."""
    layers = [operation.get_rt_info() for operation in forward._compiled.get_runtime_model().get_ops()]
    on_bytes = [layer["layerType"].astype(str) for layer in layers if layer["runtimePrecision"].astype(str) in "u8 i8"]
    return [kind for kind in on_bytes if kind.startswith(("Convolution", "FullyConnected"))]


@pytest.mark.parametrize("outlier", [1, 100])
def test_a_calibrated_transformer_stays_close_though_one_channel_is_far_larger(outlier):
    torch.manual_seed(outlier)
    blocks = nn.Sequential(*(Block(128, 1e-5) for _ in range(3))).requires_grad_(False)
    for block in blocks:
        block.norm2.weight[0], block.norm2.bias[1] = outlier, outlier
        block.fc1.weight[:, :2] /= outlier
    calibration, tokens = torch.randn(2, 8, 30, 128).numpy()
    exact = blocks(torch.from_numpy(tokens)).numpy()
    forward = in_int8(blocks, calibration)
    assert 1e-4 < relative_error(forward(tokens), exact) < 0.015
    np.testing.assert_allclose(forward(tokens[:1]), forward(tokens)[:1], atol=0.02)  # no other input sets its range


@pytest.mark.parametrize(("kernel", "stride"), [(3, 1), (7, 2), (1, 2)])
def test_convolutions_stay_close_and_run_on_integers(kernel, stride):
    """Without the last check, a change in the engine would only show as lost speed."""
    torch.manual_seed(kernel)
    first, second = nn.Conv2d(3, 32, kernel, stride, kernel // 2), nn.Conv2d(32, 32, 3, padding=1)
    network = nn.Sequential(Normalisation(), first, nn.ReLU(), second, nn.ReLU(), nn.Flatten()).requires_grad_(False)
    calibration, pixels = np.random.default_rng(0).integers(256, size=(2, 4, 12, 12, 3), dtype=np.uint8)
    exact = network(torch.from_numpy(pixels)).numpy()
    forward = in_int8(network, calibration)
    assert 1e-4 < relative_error(forward(pixels), exact) < 0.04
    assert len(integer_layers(forward)) == 2


def test_rounded_kernels_keep_their_totals_and_seven_bits():
    torch.manual_seed(0)
    layer = nn.Conv2d(16, 8, 3).requires_grad_(False)
    rounded = Int8Convolution(layer)
    totals = rounded.integers.sum(dim=(2, 3)) - (layer.weight / rounded.steps).sum(dim=(2, 3))
    assert totals.abs().max() <= 0.501
    assert 62 <= rounded.integers.abs().max() <= 64
