"""Plots and Deep Spectrum features against the plain way: python -m benchmarks.extraction AUDIO_FOLDER"""

import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import torch

from benchmarks import plain
from benchmarks.measuring import seconds
from dietsense import audio
from dietsense.audio.decoding import AUDIO, load_clip
from dietsense.audio.encoders.spectrogram import Plotter
from dietsense.networks.inference import lowest_cosine
from dietsense.networks.weights import fetch
from dietsense.runtime import Runtime
from dietsense.storage.finding import find_files

WINDOWS = 64


def row(name, slow, fast, remark=""):
    print(
        f"{name:<14}{1000 * slow / WINDOWS:>9.1f}{1000 * fast / WINDOWS:>9.2f}{slow / fast:>8.1f}×  {remark}",
        flush=True,
    )


def main(folder, scratch):
    files = list(find_files(folder, AUDIO).paths.values())
    samples = np.concatenate([load_clip(file, 16000)[:16000] for file in files[:: max(1, len(files) // 12)]])
    samples = np.resize(samples, 1280 * (WINDOWS + 1))
    plotter = Plotter(audio.FeatureSettings())

    def figures():
        return [plain.plot(window) for window in plain.windows(samples)]

    print("ms per window     plain     ours   ratio")
    row("plots", seconds(figures, 2)[0], seconds(lambda: plotter.images(plotter.windows(samples)), 2)[0])
    for net, weights in (("vgg16", fetch("vgg16", None).path), ("alexnet", plain.seeded_alexnet(scratch / "a.pth"))):
        model = plain.network(net, weights)
        slow, expected = seconds(lambda model=model: plain.features(model, figures()), 2)
        for precision in ("fp32", "int8"):
            settings = audio.FeatureSettings(net, precision=precision)
            fast, found = seconds(partial(audio.encode, samples, 16000, settings, runtime=Runtime("cpu", weights)), 3)
            cosine = lowest_cosine(torch.from_numpy(expected), torch.from_numpy(found))
            row(f"{net} {precision}", slow, fast, f"lowest cosine {cosine:.4f}")


def whisper(folder, scratch):
    files = list(find_files(folder, AUDIO).paths.values())
    settings, runtime = audio.FeatureSettings("whisper-base"), Runtime("cpu")
    audio.extract(files[0], settings, out=scratch / "start-up", runtime=runtime)
    taken, _ = seconds(lambda: audio.extract(folder, settings, out=scratch / "features", runtime=runtime))
    sound = sum(len(load_clip(file, 16000)) for file in files) / 16000
    print(f"whisper-base: {sound:.0f} s of sound in {taken:.1f} s, {sound / taken:.0f}× real time")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(sys.argv[1], Path(temporary))
        whisper(sys.argv[1], Path(temporary))
