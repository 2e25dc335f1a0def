"""Deep Spectrum features: Mel plots through an image network (Amiriparian et al.)."""

from collections.abc import Callable, Sequence
from dataclasses import asdict

import numpy as np
import torch
from torch import Tensor, nn

import dietsense
from dietsense.audio.encoders.classifiers import load_classifier
from dietsense.audio.encoders.samples import calibration_sounds
from dietsense.audio.encoders.settings import LAYERS, FeatureSettings
from dietsense.audio.encoders.spectrogram import Plotter
from dietsense.audio.encoders.trunk_int8 import Int8Trunk, trunk_peaks
from dietsense.errors import WeightsError
from dietsense.networks.inference import Forward, lowest_cosine
from dietsense.networks.int8 import check_agreement
from dietsense.networks.weights import Weights
from dietsense.storage.files import settings_hash
from dietsense.storage.store import Arrays, Store

MIN_INT8_COSINE = 0.995
_IMAGENET = ((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))


def _normalised(cells: np.ndarray, mean: Sequence[float], deviation: Sequence[float]) -> np.ndarray:
    return (cells / np.float32(255) - np.array(mean, np.float32)) / np.array(deviation, np.float32)


def _batches(windows: np.ndarray, most: int) -> list[np.ndarray]:
    return np.array_split(windows, -(-len(windows) // most))


def _on_plots(network: nn.Module, plotter: Plotter, device: torch.device) -> Forward:
    """Widen normalised cells to whole plots on the device, and return one flat row of output each."""
    network = network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    columns = torch.from_numpy(plotter.columns).to(device)
    return Forward(lambda cells: network(cells.index_select(2, columns).permute(0, 3, 1, 2)).flatten(1), device)


class PaperEncoder:
    """fc6 and fc7 after their ReLU, and fc8 before the softmax, from one pass."""

    def __init__(self, settings: FeatureSettings, weights: Weights, device: torch.device) -> None:
        self.plotter = Plotter(settings)
        self.device = device
        trunk, dense = load_classifier(settings.net, weights)
        self.dense = [layer.to(device) for layer in dense]
        self.batch = 256 if self.device.type == "cuda" else 64
        self.trunk: Callable[[Tensor], Tensor]
        if settings.precision == "int8":
            self.trunk = self._int8(settings, trunk)
        elif device.type == "cpu":
            self.trunk = _flattening(self._winograd(settings.net, trunk))
        else:
            forward = _on_plots(trunk, self.plotter, device)
            self.trunk = lambda cells: torch.cat([forward(part) for part in cells.split(64)])

    def encode(self, samples: np.ndarray, layers: Sequence[str | None]) -> list[np.ndarray]:
        """One (windows, neurons) array per layer."""
        wanted = [LAYERS.index(str(layer)) for layer in layers]
        batches = [
            self._activations(self.trunk(self._cells(windows)), 1 + max(wanted))
            for windows in _batches(self.plotter.windows(samples), self.batch)
        ]
        return [torch.cat([batch[index] for batch in batches]).numpy() for index in wanted]

    def _cells(self, windows: np.ndarray) -> Tensor:
        return torch.from_numpy(_normalised(self.plotter.cells(windows), *_IMAGENET))

    def _activations(self, values: Tensor, depth: int) -> list[Tensor]:
        values, outputs = values.to(self.device), []
        for layer in self.dense[:depth]:
            values = layer(values) if layer is self.dense[-1] else layer(values).relu()
            outputs.append(values.cpu())
        return outputs

    def _winograd(self, net: str, trunk: nn.Sequential) -> Callable[[np.ndarray], np.ndarray]:
        """AlexNet's first convolution is strided, so it and its pooling stay in PyTorch."""
        from dietsense.audio.encoders.winograd import WinogradTrunk

        if net == "vgg16":
            return WinogradTrunk(trunk, self.plotter.columns)
        first, rest = _on_plots(trunk[:3], self.plotter, self.device), WinogradTrunk(trunk[3:], np.arange(27))

        def run(cells: np.ndarray) -> np.ndarray:
            maps = torch.cat([first(part) for part in torch.from_numpy(cells).split(4)]).unflatten(1, (-1, 27, 27))
            return rest(maps.permute(0, 2, 3, 1).contiguous().numpy())

        return run

    def _int8(self, settings: FeatureSettings, trunk: nn.Sequential) -> Callable[[Tensor], Tensor]:
        """Quantise the convolutions, and check the result against fp32 here. The cache keeps what fp32 gave."""
        window, columns = self.plotter.window, self.plotter.columns
        check = self._cells(calibration_sounds(5, window, seed=1)[1:])

        def in_fp32() -> Arrays:
            peaks = trunk_peaks(trunk, columns, self._cells(calibration_sounds(16, window, seed=0)))
            exact = _on_plots(trunk, self.plotter, self.device)(check)
            return {"peaks": peaks, "fc6": self._activations(exact, 1)[0].numpy()}

        key = settings_hash([asdict(settings), dietsense.__version__])
        known = Store.cached("networks", {}).remembered(key, in_fp32)
        quantised = Int8Trunk(trunk, columns, known["peaks"])
        cosine = lowest_cosine(self._activations(quantised(check), 1)[0], torch.tensor(known["fc6"]))
        check_agreement(settings.net, cosine, MIN_INT8_COSINE)
        return quantised


def _flattening(trunk: Callable[[np.ndarray], np.ndarray]) -> Callable[[Tensor], Tensor]:
    """Give a channels-last trunk the order that fc6 expects."""
    return lambda cells: torch.from_numpy(trunk(cells.numpy())).permute(0, 3, 1, 2).flatten(1)


class TimmEncoder:
    """The pooled output of any timm image model, at its own input size and normalisation."""

    def __init__(self, settings: FeatureSettings, weights: Weights, device: torch.device) -> None:
        import timm

        try:
            overlay = {"file": str(weights.path), "custom_load": False}
            network = timm.create_model(settings.net, pretrained=True, num_classes=0, pretrained_cfg_overlay=overlay)
        except Exception as error:
            raise WeightsError(f"{weights.path} does not hold {settings.net} weights.") from error
        config = network.pretrained_cfg
        self.statistics = (config["mean"], config["std"])
        self.plotter = Plotter(settings, config["input_size"][-1])
        self.forward = _on_plots(network.eval(), self.plotter, device)
        self.batch = 8 if device.type == "cpu" else 64

    def encode(self, samples: np.ndarray, layers: Sequence[str | None]) -> list[np.ndarray]:
        """A single (windows, features) array."""
        cells = map(self.plotter.cells, _batches(self.plotter.windows(samples), self.batch))
        return [torch.cat([self.forward(torch.from_numpy(_normalised(c, *self.statistics))) for c in cells]).numpy()]
