import numpy as np
import pytest
import torch
from torch import nn

from dietsense.networks import int8
from dietsense.networks.int8 import DisagreementError, Int8Convolution, Int8Linear, Levels
from dietsense.networks.transformer import Block, in_int8
from dietsense.runtime import Runtime

WAYS = [False, pytest.param(True, marks=pytest.mark.skipif(not int8.has_kernels(), reason="needs an x86 CPU"))]


def error(found, expected):
    return float((found - expected).norm() / expected.norm())


def test_an_x86_cpu_has_its_kernels():
    """Without this, a change in PyTorch would only show as lost speed."""
    assert int8.has_kernels() == torch.backends.cpu.get_cpu_capability().startswith("AVX")


@pytest.mark.parametrize("kernels", WAYS)
@pytest.mark.parametrize("rows", [1, 16, 37])
def test_a_linear_layer_stays_close_whatever_each_rows_range(kernels, rows):
    torch.manual_seed(rows)
    layer = nn.Linear(96, 40).requires_grad_(False)
    values = (torch.randn(1, rows, 96) + torch.randn(rows, 1)) * 10 ** torch.linspace(0, 4, rows)[:, None]
    quantised = Int8Linear(layer, kernels=kernels)
    found = quantised(values)
    assert max(map(error, found[0], layer(values)[0])) < 0.02
    torch.testing.assert_close(quantised(values[:, :1]), found[:, :1], atol=1e-4, rtol=1e-4)
    torch.testing.assert_close(quantised(torch.zeros(1, 1, 96))[0, 0], layer.bias)


@pytest.mark.parametrize("kernels", WAYS)
@pytest.mark.parametrize(("kernel", "stride", "zero"), [(3, 1, 0), (3, 1, 113), (7, 2, 113), (1, 2, 0)])
def test_a_convolution_stays_close_with_and_without_a_shortcut(kernels, kernel, stride, zero):
    torch.manual_seed(kernel)
    layer, before = nn.Conv2d(5, 24, kernel, stride, kernel // 2).requires_grad_(False), Levels(0.02, zero)
    data = torch.randint(256, (3, 9, 10, 5), dtype=torch.uint8).permute(0, 3, 1, 2)
    expected, side = layer(before.values(data)), Levels(0.01, 128)
    convolve = Int8Convolution(layer, before, Levels.up_to(float(expected.max()) + 1.3), kernels=kernels)
    assert error(convolve.after.values(convolve(data)), expected.relu()) < 0.04
    added = torch.randint_like(expected, 256, dtype=torch.uint8)
    expected = (expected + side.values(added)).relu()
    assert error(convolve.after.values(convolve(data, (added, side))), expected) < 0.04


@pytest.mark.parametrize(("kernel", "padding"), [(2, 0), (3, 0), (3, 1)])
def test_pooling_bytes_equals_pooling_floats(kernel, padding):
    data = torch.from_numpy(np.random.default_rng(0).integers(256, size=(2, 4, 13, 10), dtype=np.uint8))
    assert torch.equal(int8.max_pool(data, kernel, padding).float(), torch.max_pool2d(data.float(), kernel, 2, padding))


def test_kernels_that_saturate_are_not_used(monkeypatch):
    real = torch.ops.onednn.qconv2d_pointwise

    def saturating(*given):
        return real(*given).clamp(max=200)

    saturating.binary = real.binary
    monkeypatch.setattr(torch.ops.onednn, "qconv2d_pointwise", saturating)
    assert not int8._kernels_are_right.__wrapped__()


def test_weights_that_do_not_bear_8_bits_stay_in_fp32(monkeypatch):
    torch.manual_seed(0)
    blocks, tokens = nn.ModuleList(Block(64, 1e-5) for _ in range(2)).requires_grad_(False), torch.randn(1, 9, 64)
    exact = blocks[1](tokens)
    assert 0 < error(in_int8("toy", blocks, tokens)[1](tokens), exact) < 0.01
    assert torch.equal(blocks[1](tokens), exact)
    blocks[1].norm2.bias[0], blocks[1].fc1.weight[:, 0] = 1e4, 0  # it takes up the range, and counts for nothing
    blocks[1].fc2.weight *= 50
    with pytest.raises(DisagreementError, match="--precision fp32"):
        in_int8("toy", blocks, tokens)
    monkeypatch.setattr(int8, "has_kernels", lambda: True)
    assert int8.int8_if_better(Runtime("cpu"), lambda: in_int8("toy", blocks, tokens)) is None
