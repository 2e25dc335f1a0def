"""Sweeps without networks: a corpus in EAT's layout, whose features are made up from its labels."""

import zlib
from pathlib import Path

import numpy as np

from dietsense import audio
from dietsense.audio.corpus.eat import FOODS
from dietsense.audio.features.extraction import Extraction
from dietsense.audio.training import novelty
from dietsense.audio.training.sweeps import sweeping
from dietsense.demo.sounds import write_eat_corpus
from dietsense.storage.files import content_hash
from dietsense.tables.reading import read_table

WIDTH = 16


def made_up_corpus(monkeypatch, speakers=5, test_speakers=2):
    """Write the folders `EAT` and `weights`, and let a sweep make up its features."""
    corpus = write_eat_corpus(Path("EAT").absolute(), speakers=speakers, test_speakers=test_speakers, seconds=0.01)
    rows = {row.cells["file_name"]: row.cells for table in corpus.glob("labels/*") for row in read_table(table).rows}
    Path("weights").mkdir()
    for net in ("alexnet", "vgg16", "whisper-base"):
        Path("weights", f"{net}.pth").write_text(net)

    def extract(sources, settings, out, labels, runtime):
        return Extraction([_feature_set(options, corpus, rows, out) for options in settings], 0, {}, {})

    monkeypatch.setattr(sweeping, "extract", extract)
    monkeypatch.setattr(novelty, "heard_share", lambda *_: None)
    return corpus


def _feature_set(settings, corpus, rows, out):
    features = audio.FeatureSet(settings, sources=[str(corpus)], complete=True, folder=Path(out, settings.name))
    random = np.random.default_rng(zlib.crc32(settings.name.encode()))
    centres = random.normal(size=(len(FOODS), WIDTH))
    for file in sorted(corpus.glob("audio/*")):
        centre = centres[FOODS.index(rows[file.stem]["food_type"])] + random.normal(0, 0.9, WIDTH)
        bag = centre + random.normal(size=(random.integers(8, 16), WIDTH))
        features.clips[f"audio/{file.name}"] = content_hash(file)
        features.store.put(content_hash(file), {"bag": bag.astype(np.float32)})
    features.save()
    return features
