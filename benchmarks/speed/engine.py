"""Each network as it runs by default, against the same network as OpenVINO runs it when it is told nothing."""

from functools import partial

import numpy as np
from torch import nn

from benchmarks.backends import networks_with_inputs
from benchmarks.measuring import seconds
from benchmarks.speed.bench import Row
from dietsense.audio.encoders.classifiers import load_classifier
from dietsense.audio.encoders.deep_spectrum import PaperNetwork
from dietsense.networks import openvino_engine
from dietsense.networks.backends import load
from dietsense.networks.imagenet import Normalisation
from dietsense.runtime import Runtime


def plain_module(network, batch):
    """The network and its input with none of our savings. Without folding, a plot has all its columns."""
    if not isinstance(network, PaperNetwork):
        return network.module(), batch
    trunk, dense = load_classifier(network.name, network.weights)
    plots = batch.take(network.plotter(network.plots).columns, axis=2)
    return nn.Sequential(Normalisation(), trunk, nn.Flatten(), dense[0], nn.ReLU()), plots


def engine_defaults(bench):
    for network, (_, batch) in networks_with_inputs(bench.data, bench.folder):
        module, whole = plain_module(network, batch)
        graph = openvino_engine.convert(module, whole[:1], list(whole.shape))
        theirs, ours = openvino_engine._core().compile_model(graph, "CPU"), load(network, Runtime("cpu"), "auto")
        times = [[seconds(partial(theirs, whole))[0], seconds(partial(ours, batch))[0]] for _ in range(5)]
        yield Row(f"`{network.name}` alone, the large input", "Python", *np.min(times, axis=0), "OpenVINO's defaults")


JOBS = (engine_defaults,)
