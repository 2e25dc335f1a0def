"""LOSO's shared search against a plain one in each fold, and shuffled labels: python -m benchmarks.sharing FEATURES"""

import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from dietsense import audio
from dietsense.audio.codebooks import weighted
from dietsense.audio.training.cross_validation import cross_validate
from dietsense.audio.training.experiment import prepare
from dietsense.audio.training.shared_bags import Sharer
from dietsense.runtime import Runtime
from dietsense.storage.store import Store


def main(features, scratch):
    experiment = prepare(features, audio.Design(), needs_speakers=True)
    runtime = Runtime("cpu")
    (source,) = experiment.features
    (pooling,) = experiment.poolings
    speakers = experiment.speakers
    bags = source.bags(experiment.clips)
    names = np.unique(speakers).tolist()
    shared = Sharer(bags, speakers, [pooling], 0, runtime).count(names, Store(scratch))
    for name, by_pooling in zip(names, shared, strict=True):
        counts = by_pooling[pooling]
        train = np.flatnonzero(speakers != name).tolist()
        training_bags = source.bags(experiment.clips[index] for index in train)
        plain = pooling.pooler(0).fit(training_bags, numbers=train).transform(bags)
        moved = np.count_nonzero(weighted(counts) > plain)
        print(f"without {name}: {moved} of {counts.sum():,} assignments differ", flush=True)
    target = experiment.targets[0]
    shuffled = replace(target, values=np.random.default_rng(0).permutation(target.values))
    (predictions,), _ = cross_validate([replace(experiment, targets=[shuffled])], runtime)[0]
    print(f"{target.name}, shuffled: {shuffled.score(predictions.final, shuffled.known):.3f}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(sys.argv[1], Path(temporary))
