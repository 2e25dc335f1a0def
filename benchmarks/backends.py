"""The chosen back end against every candidate, on real input: python -m benchmarks.backends DATA [NETWORK...]

Each network is chosen for anew, in an empty cache. ONEDNN_MAX_CPU_ISA=AVX2 holds an x86 CPU to AVX2.
"""

import os
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks import plain
from benchmarks.measuring import seconds
from dietsense import audio
from dietsense.audio.decoding import load_clip
from dietsense.audio.encoders.encoders import network_of
from dietsense.audio.encoders.whisper import levelled_mel, padded_mel
from dietsense.audio.recordings.detector import Detector, pieces_of
from dietsense.networks.backends import candidates, choose
from dietsense.networks.network import REFERENCE
from dietsense.networks.trials import Builder, relative_error
from dietsense.networks.weights import SOURCES
from dietsense.runtime import Runtime
from dietsense.vision.encoders.dinov2 import Dinov2
from dietsense.vision.encoders.encoding import EncoderId
from dietsense.vision.encoders.patch_encoder import PatchEncoder
from dietsense.vision.encoders.siglip2 import Siglip2
from dietsense.vision.photos import load_photo

CPU = Runtime("cpu")


def networks_with_inputs(data, folder):
    """Each network, with a small and a large input. A photo transformer has only one size, so both are photos."""
    photos = [load_photo(path) for path in sorted((data / "phone-meals/photos").iterdir())[:2]]
    for kind, net in ((Dinov2, "dinov2"), (Siglip2, "siglip2")):
        encoder = kind(EncoderId(net, SOURCES[net].sha256))
        yield encoder.network(CPU), [encoder.bag(photo, lambda batch: batch, "0") for photo in photos]
    encoder = PatchEncoder(EncoderId("resnet34", SOURCES["resnet34"].sha256, overlap=0.5))
    patches = encoder.bag(photos[0], lambda batch: batch, "0").astype(np.uint8)
    yield encoder.network(CPU), [patches[:16], patches]
    sound = np.concatenate([load_clip(path, 16000) for path in sorted(data.glob("eating-sounds/*/*.*"))[::3]])
    for net in ("whisper-tiny", "whisper-base", "whisper-small"):
        yield (
            network_of(audio.FeatureSettings(net), CPU),
            [padded_mel(sound[: 16000 * length])[0] for length in (1, 30)],
        )
    yield Detector.load().network(CPU), [levelled_mel(pieces_of(sound)[:count]) for count in (1, 8)]
    for net, weights in (("alexnet", plain.seeded_alexnet(folder / "alexnet.pth")), ("vgg16", None)):
        network = network_of(audio.FeatureSettings(net), Runtime("cpu", weights))
        plotter = network.plotter(network.plots)
        yield network, [plotter.cells(plotter.windows(sound)[:count]) for count in (2, 32)]


def compare(network, inputs):
    """A row of the table. The last cells are the default's time over that of the fastest other one that agrees."""
    choosing, chosen = seconds(lambda: choose(network, CPU, "auto"))
    builder = Builder(network)
    exact = builder.build(REFERENCE)(builder.sample)
    default = builder.build(chosen)
    ratios = []
    for backend in (backend for backend in candidates(network, CPU, "auto") if backend != chosen):
        rival = builder.build(backend)
        if relative_error(rival(builder.sample), exact) <= network.TOLERANCE:
            ratios.append([time_ratio(partial(default, batch), partial(rival, batch)) for batch in inputs])
    worst = " | ".join(f"{ratio:.2f}" for ratio in np.max(ratios, axis=0))
    chosen_name = str(chosen).replace(" on cpu", "")
    return f"| `{network.name}` | {chosen_name} | {choosing:.0f} s | {worst} |"


def time_ratio(first, second):
    """By the best times of as many turns as fit in a second or so."""
    turns = []
    while len(turns) < 2 or np.sum(turns) < 1:
        turns.append([seconds(first)[0], seconds(second)[0]])
    best = np.min(turns, axis=0)
    return best[0] / best[1]


def main(data, *names):
    print("| Network | Chosen | Choosing takes | Small input | Large input |\n| --- | --- | --- | --- | --- |")
    with tempfile.TemporaryDirectory() as temporary:
        os.environ["DIETSENSE_CACHE"] = temporary
        for network, inputs in networks_with_inputs(Path(data), Path(temporary)):
            if network.name in names or not names:
                print(compare(network, inputs), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
