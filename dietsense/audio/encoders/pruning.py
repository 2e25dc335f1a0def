"""Drop the channels that a network does not need for plots.

VGG16 was made for photos. A plot's colours lie on one curve, and its edges are level or upright. So many channels
stay silent, or are nearly a weighted sum of others. Those are dropped, and the next convolution reads the sum instead
(an interpolative decomposition; Chee et al. 2022).
"""

from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn

from dietsense.storage.store import Arrays

#: The share of their inputs' variance that all convolutions together may lose. Each gets a part by its cost.
_LOST_VARIANCE = 0.011
#: Vector instructions work on so many channels at once, so fewer would save nothing.
_CHANNEL_BLOCK = 16
_MOST_PIXELS = 20_000


@torch.no_grad()
def pruned_weights(network: nn.Module, calibration: np.ndarray) -> Arrays:
    """Narrow the chain of convolutions in `network`, by what they see of `calibration`, and return their weights."""
    convolutions = _convolutions(network)
    moments: dict[nn.Module, tuple[Tensor, Tensor]] = {}
    products: dict[nn.Module, int] = {}

    def measure(layer: nn.Conv2d, inputs: tuple[Tensor]) -> None:
        pixels = inputs[0].permute(0, 3, 2, 1).flatten(0, 2)
        products[layer] = len(pixels) * layer.weight.numel()
        places = np.random.default_rng(0).permutation(len(pixels))[:_MOST_PIXELS]
        pixels = pixels[places].double()
        moments[layer] = pixels.mean(dim=0), pixels.T.cov()

    hooks = [layer.register_forward_pre_hook(measure) for layer in convolutions]
    network(torch.from_numpy(calibration))
    for hook in hooks:
        hook.remove()
    for writer, reader in pairwise(convolutions):
        cost = (products[writer] + products[reader]) / (2 * sum(products.values()))
        _narrow(writer, reader, *moments[reader], cost * _LOST_VARIANCE)
    return {name: tensor.numpy() for name, tensor in nn.Sequential(*convolutions).state_dict().items()}


def put_weights(network: nn.Module, weights: Arrays) -> None:
    """Give the convolutions of an unpruned `network` the `weights` that `pruned_weights` returned."""
    for name, parameter in nn.Sequential(*_convolutions(network)).named_parameters():
        parameter.data = torch.from_numpy(weights[name])


def _convolutions(network: nn.Module) -> list[nn.Conv2d]:
    return [module for module in network.modules() if isinstance(module, nn.Conv2d)]


def _narrow(writer: nn.Conv2d, reader: nn.Conv2d, mean: Tensor, covariance: Tensor, loss: float) -> None:
    """Drop channels between two convolutions. The `reader` takes the least-squares estimate of each instead."""
    assert writer.bias is not None and reader.bias is not None
    taps = reader.weight.permute(0, 2, 3, 1).flatten(0, 2).double()
    kept = _needed_channels(covariance, taps.T @ taps, loss)
    among_kept = covariance[kept][:, kept]
    ridge = 1e-6 * among_kept.diagonal().mean() * torch.eye(len(kept))
    estimate = torch.linalg.solve(among_kept + ridge, covariance[kept])  # (kept, all channels)
    offsets = (mean - mean[kept] @ estimate).float()
    writer.weight.data, writer.bias.data = writer.weight[kept], writer.bias[kept]
    reader.bias.data = reader.bias + reader.weight.sum(dim=(2, 3)) @ offsets
    reader.weight.data = torch.einsum("oihw,ki->okhw", reader.weight, estimate.float()).contiguous()


def _needed_channels(covariance: Tensor, importance: Tensor, loss: float) -> list[int]:
    """Take the channel that explains most of what is still unexplained, until only the share `loss` is left.

    What is left is the trace of `importance` times the covariance of the residuals.
    """
    residual, weighted = covariance.clone(), importance @ covariance
    allowed, floor = loss * weighted.trace(), 1e-9 * covariance.diagonal().mean()
    kept: list[int] = []
    while len(kept) < len(covariance) and (not kept or weighted.trace() > allowed or len(kept) % _CHANNEL_BLOCK):
        gains = torch.linalg.vecdot(weighted, residual, dim=0) / (residual.diagonal() + floor)
        gains[kept] = -1
        best = int(gains.argmax())
        kept.append(best)
        shares = residual[best] / (residual[best, best] + floor)
        weighted.addr_(weighted[:, best].clone(), shares, alpha=-1)
        residual.addr_(residual[:, best].clone(), shares, alpha=-1)
    return sorted(kept)
