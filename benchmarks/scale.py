"""Time and peak memory at 1× and 10× the size: python -m benchmarks.scale EMODB_AUDIO FOODSEG103 [JOB]

Larger jobs repeat the real files with other bytes appended, so that each copy counts as new.
Vision training starts from the encoded photos; the diary covers encoding them.
"""

import itertools
import sys
import tempfile
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import soundfile
from PIL import Image

from benchmarks.measuring import command
from dietsense import audio, vision
from dietsense.demo.sounds import RATE, sound, write_eat_corpus
from dietsense.demo.study import save_with_time
from dietsense.runtime import Runtime
from dietsense.storage.files import content_hash
from dietsense.storage.intake import take_in
from dietsense.tables.writing import Grid, write_csv
from dietsense.vision.data.datasets import open_dataset
from dietsense.vision.encoders.encoding import encode_photos
from dietsense.vision.photos import open_image


def copy(source, target, number):
    target.parent.mkdir(parents=True, exist_ok=True)
    target.write_bytes(source.read_bytes() + bytes(number))
    return target


def extraction(folder, times, speech):
    for number in range(times):
        for clip in sorted(Path(speech).glob("*.wav")):
            copy(clip, folder / "clips" / f"{number}-{clip.name}", number)
    return "audio", "extract", folder / "clips", "--net", "whisper-tiny"


def training(folder, times, dataset):
    encoders, rows = vision.VisionModel.load().method.encoders, []
    photos = {photo.name: photo for photo in dataset.splits["train"]}
    files = take_in({name: photo.path for name, photo in photos.items()}, open_image, Runtime())
    keys = encode_photos(files, encoders, Runtime()).keys
    stores = {folder / "photos" / each.identity.store.folder.name: each.identity.store for each in encoders}
    for store in stores:
        store.mkdir(parents=True)
    for name, photo in photos.items():
        foods = ";".join(
            dataset.classes[n] for n, count in enumerate(Image.open(photo.mask).histogram()) if n and count
        )
        for number in range(times):
            twin = copy(photo.path, folder / "data" / f"{number}-{photo.path.name}", number)
            for store, source in stores.items():
                (store / f"{content_hash(twin)}.safetensors").symlink_to(source.path(keys[name]))
            rows.append([twin.name, foods])
    write_csv(folder / "data" / "labels.csv", Grid(["file", "foods"], rows))
    return "vision", "train", folder / "data"


def diary(folder, times, dataset):
    """Per participant: a week of five photos and five minutes of sound a day."""
    corpus, random = write_eat_corpus(folder / "eat", speakers=2, test_speakers=0, seconds=3), np.random.default_rng(0)
    audio.train(
        audio.extract(corpus, audio.FeatureSettings("whisper-tiny"), out=folder / "f").sets, out=folder / "model"
    )
    photos = itertools.cycle(dataset.splits["test"])
    for person, day in itertools.product(range(times), range(7)):
        start, home = datetime(2026, 3, 1, 8) + timedelta(days=day), folder / "study" / str(person)
        for meal in range(5):
            save_with_time(Image.open(next(photos).path), home / f"{day}-{meal}.jpg", start + timedelta(hours=3 * meal))
        soundfile.write(home / f"{start:%Y%m%d_%H%M%S}.flac", sound("Apple", 300, 0, random), RATE)
    return "diary", folder / "study", "--audio-model", folder / "model"


if __name__ == "__main__":
    foodseg = open_dataset(sys.argv[2])
    for job, source in ((extraction, sys.argv[1]), (diary, foodseg), (training, foodseg)):
        for times in (1, 10) if sys.argv[3:] in ([], [job.__name__]) else ():
            with tempfile.TemporaryDirectory() as temporary:
                taken, memory = command(
                    *job(Path(temporary), times, source), "--out", Path(temporary, "out"), cache=temporary
                )
            print(f"{job.__name__} {times}×: {taken:.0f} s, {memory:.2f} GB", flush=True)
