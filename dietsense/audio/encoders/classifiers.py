"""AlexNet and VGG16 under torchvision's names. Importing torchvision takes longer than encoding a clip."""

import numpy as np
import torch
from torch import Tensor, nn

from dietsense.audio.encoders.folding import FoldedTrunk
from dietsense.networks.imagenet import Normalisation
from dietsense.networks.loading import once_per_process
from dietsense.networks.pytorch_engine import load_into
from dietsense.networks.weights import Weights

_TIMM_TO_TORCHVISION = {"pre_logits.fc1": "classifier.0", "pre_logits.fc2": "classifier.3", "head.fc": "classifier.6"}
#: Per stage, each convolution's output channels, kernel, stride and padding. A stage ends in max-pooling.
_STAGES = {
    "alexnet": [[(64, 11, 4, 2)], [(192, 5, 1, 2)], [(384, 3, 1, 1), (256, 3, 1, 1), (256, 3, 1, 1)]],
    "vgg16": [[(channels, 3, 1, 1)] * count for channels, count in ((64, 2), (128, 2), (256, 3), (512, 3), (512, 3))],
}
#: The pooling's kernel, and the side of the last maps.
_POOLING = {"alexnet": (3, 6), "vgg16": (2, 7)}


def load_classifier(net: str, weights: Weights) -> tuple[nn.Sequential, list[nn.Linear]]:
    """Return the convolutional trunk of `net`, and its layers fc6 to fc8.

    The `weights` are a state dict in torchvision's or timm's naming.
    """
    state = weights.tensors()
    for timm_name, name in _TIMM_TO_TORCHVISION.items():
        if f"{timm_name}.weight" in state and f"{timm_name}.bias" in state:
            state[f"{name}.weight"] = state.pop(f"{timm_name}.weight").flatten(1)
            state[f"{name}.bias"] = state.pop(f"{timm_name}.bias")
    pooling_kernel, side = _POOLING[net]
    channels = 3
    trunk = nn.Sequential()
    with torch.device("meta"):
        for stage in _STAGES[net]:
            for outputs, kernel, stride, padding in stage:
                trunk.extend([nn.Conv2d(channels, outputs, kernel, stride, padding), nn.ReLU(True)])
                channels = outputs
            trunk.append(nn.MaxPool2d(pooling_kernel, 2))
        dense = [nn.Linear(channels * side**2, 4096), nn.Linear(4096, 4096), nn.Linear(4096, 1000)]
    classifier = nn.ModuleDict(zip("146" if net == "alexnet" else "036", dense, strict=True))  # type: ignore[arg-type]
    load_into(nn.ModuleDict({"features": trunk, "classifier": classifier}), state, net)
    return trunk, dense


class PlotClassifier(nn.Module):
    """From (batch, rows, slices, 3) bytes, the cells of plots whose `columns` repeat them, to fc6 after its ReLU."""

    def __init__(self, trunk: nn.Sequential, fc6: nn.Linear, columns: np.ndarray) -> None:
        super().__init__()
        self.normalisation = Normalisation()
        self.trunk = FoldedTrunk(trunk, columns)
        self.fc6 = fc6

    def forward(self, cells: Tensor) -> Tensor:
        """Return fc6's (batch, neurons) output for the (batch, rows, slices, 3) `cells`."""
        return torch.relu(self.fc6(self.trunk(self.normalisation(cells)).flatten(1)))


@torch.inference_mode()
def later_activations(net: str, weights: Weights, fc6: np.ndarray, count: int) -> list[np.ndarray]:
    """Return the outputs of the `count` layers after the (windows, neurons) `fc6`: fc7, and then fc8.

    The layers are those of `net`, with these `weights`.
    """
    fc7_layer, fc8_layer = _later_layers(net, weights)
    fc7 = fc7_layer(torch.from_numpy(fc6)).relu()
    return [fc7.numpy()] if count == 1 else [fc7.numpy(), fc8_layer(fc7).numpy()]


@once_per_process
def _later_layers(net: str, weights: Weights) -> list[nn.Linear]:
    return load_classifier(net, weights)[1][1:]
