"""Deep Spectrum features: Mel plots through an image network (Amiriparian et al.)."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, cast

import numpy as np

import dietsense
from dietsense.audio.encoders.samples import calibration_sounds, with_resonances
from dietsense.audio.encoders.settings import LAYERS, FeatureSettings
from dietsense.audio.encoders.spectrogram import Plotter
from dietsense.networks.loading import once_per_process
from dietsense.networks.network import OPENVINO_FLOATS, OPENVINO_INT8, Backend, Forward, Network
from dietsense.networks.registry import timm_config, timm_model
from dietsense.storage.files import settings_hash
from dietsense.storage.store import Store

if TYPE_CHECKING:
    from torch import nn

    from dietsense.audio.encoders.classifiers import PlotClassifier

_WINOGRAD = Backend("winograd")
_PRUNING_PLOTS = 24


@dataclass(frozen=True)
class PlotNetwork(Network):
    """An image network on the `plots` that some settings make. It takes their cells: one column for each slice."""

    FILLS_ALL_CORES = True

    plots: FeatureSettings

    def plotter(self, settings: FeatureSettings) -> Plotter:
        """Return what draws the plots of the `settings` at the network's input size."""
        return _plotter(settings, 224)

    def sample(self, seed: int) -> np.ndarray:
        """Return the cells of eight plots, of sounds that are generated from the `seed`."""
        return self._generated_cells(8, seed)

    def _generated_cells(self, count: int, seed: int) -> np.ndarray:
        plotter = self.plotter(self.plots)
        return plotter.cells(with_resonances(calibration_sounds(count, plotter.window, seed), seed))

    def _outputs(self, samples: np.ndarray, settings: FeatureSettings, forward: Forward, batch: int) -> np.ndarray:
        plotter = self.plotter(settings)
        windows = plotter.windows(samples)
        batches = np.array_split(windows, -(-len(windows) // batch))
        return np.concatenate([forward(plotter.cells(part)) for part in batches], dtype=np.float32)


@dataclass(frozen=True)
class PaperNetwork(PlotNetwork):
    """AlexNet or VGG16. The back end runs it as far as fc6, which is nearly all the work."""

    TOLERANCE = 0.1

    def cpu_backends(self) -> tuple[Backend, ...]:
        """Return the candidates. Only VGG16 is pruned: it is the slow one, and its scores were measured that way."""
        if self.name == "vgg16":
            pruned = (replace(OPENVINO_INT8, pruned=True), replace(_WINOGRAD, pruned=True))
            return (*pruned, OPENVINO_INT8, _WINOGRAD)
        return (OPENVINO_INT8, *OPENVINO_FLOATS, _WINOGRAD)

    def module(self) -> "PlotClassifier":
        """Return a new copy of the network as far as fc6."""
        from dietsense.audio.encoders.classifiers import PlotClassifier, load_classifier

        trunk, dense = load_classifier(self.name, self.weights)
        return PlotClassifier(trunk, dense[0], self.plotter(self.plots).columns)

    def pruned_module(self) -> "PlotClassifier":
        """Return `module` with fewer channels. Pruning takes seconds, so the cache keeps its result."""
        from dietsense.audio.encoders.pruning import pruned_weights, put_weights

        module = self.module()
        key = settings_hash([self.identity, dietsense.__version__])
        narrower = Store.cached("networks", {}).remembered(
            key, lambda: pruned_weights(self.module(), self._generated_cells(_PRUNING_PLOTS, seed=1))
        )
        put_weights(module, narrower)
        return module

    def forward_by_winograd(self, module: "nn.Module") -> Forward:
        """Return the forward pass of `module`, with Winograd's convolutions."""
        from dietsense.audio.encoders.winograd import WinogradClassifier

        return WinogradClassifier(cast("PlotClassifier", module))

    def encode(self, samples: np.ndarray, features: Sequence[FeatureSettings], forward: Forward) -> list[np.ndarray]:
        """Return a (windows, neurons) bag of the clip's `samples` for each of the `features`, which differ in layer.

        `forward` is the loaded network. fc6 and fc7 are taken after their ReLU.
        """
        wanted = [LAYERS.index(str(settings.layer)) for settings in features]
        activations = [self._outputs(samples, features[0], forward, batch=64)]
        if max(wanted):
            from dietsense.audio.encoders.classifiers import later_activations

            activations += later_activations(self.name, self.weights, activations[0], max(wanted))
        return [activations[index] for index in wanted]


@dataclass(frozen=True)
class TimmNetwork(PlotNetwork):
    """The pooled output of any timm image model, at its own input size and normalisation."""

    TOLERANCE = 0.05

    def plotter(self, settings: FeatureSettings) -> Plotter:
        """Return what draws the plots of the `settings` at the input size that timm gives."""
        return _plotter(settings, timm_config(self.name, "sound").input_size[-1])

    def module(self) -> "nn.Module":
        """Return a new copy of the model without its classifier, which takes the cells of plots."""
        from torch import nn

        from dietsense.audio.encoders.folding import PickColumns
        from dietsense.networks.imagenet import Normalisation

        config = timm_config(self.name, "sound")
        normalisation = Normalisation(config.mean, config.std)
        widen = PickColumns(self.plotter(self.plots).columns, axis=3)
        return nn.Sequential(normalisation, widen, timm_model(self.name, self.weights), nn.Flatten()).eval()

    def encode(self, samples: np.ndarray, features: Sequence[FeatureSettings], forward: Forward) -> list[np.ndarray]:
        """Return one (windows, features) bag of the `samples`, plotted as `features` says and run by `forward`."""
        return [self._outputs(samples, features[0], forward, batch=16)]


@once_per_process
def _plotter(settings: FeatureSettings, side: int) -> Plotter:
    return Plotter(settings, side)
