"""LOSO at EAT's size against its bare matrix products: python -m benchmarks.loso

The features are random, so the scores mean nothing. Every fold has the same products: a quarter
of one fold's is timed before the run and after it, and the faster is scaled up to 20 folds.
"""

import tempfile
from pathlib import Path

import numpy as np
import torch

from benchmarks.measuring import command, seconds
from dietsense.audio import FeatureSet, FeatureSettings
from dietsense.audio.corpus.eat import FOODS, TRAIN_CLIPS, TRAIN_SPEAKERS

FRAMES, FEATURES, WORDS = 90_000, 4096, 11_000


def write_features(folder):
    random = np.random.default_rng(0)
    features = FeatureSet(FeatureSettings(weights="random"), complete=True, folder=folder / "features")
    lines = ["file_name;subject_id;food_type;likability;difficulty"]
    for index, frames in enumerate(np.array_split(np.arange(FRAMES), TRAIN_CLIPS)):
        features.clips[f"{index}.wav"] = str(index)
        features.store.put(str(index), {"bag": random.standard_normal((len(frames), FEATURES), np.float32)})
        labels = (random.choice(FOODS), random.choice(["Like", "Neutral"]), random.integers(1, 6))
        lines.append(";".join(map(str, (f"{index}.wav", f"s{index % TRAIN_SPEAKERS}", *labels))))
    features.save()
    (folder / "labels.csv").write_text("\n".join(lines))


def one_fold_of_products():
    frames, words, bags = (
        torch.randn(FRAMES // 20, FEATURES),
        torch.randn(WORDS, FEATURES),
        torch.randn(TRAIN_CLIPS, WORDS),
    )
    distances = frames @ words.T
    quarter = seconds(lambda: [torch.mm(frames, words.T, out=distances) for _ in range(5)])[0]
    return 4 * quarter + seconds(lambda: bags @ bags.T)[0]


def main(folder):
    write_features(folder)
    before = one_fold_of_products()
    arguments = ("audio", "loso", folder / "features", "--labels", folder / "labels.csv", "--out", folder / "out")
    taken, memory = command(*arguments, "--device", "cpu", cache=folder)
    bare = TRAIN_SPEAKERS * min(before, one_fold_of_products())
    print(f"LOSO {taken:.0f} s, bare products {bare:.0f} s, ratio {taken / bare:.2f}, peak memory {memory:.2f} GB")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
