"""Time and peak memory at 1× and 10× the size: python -m benchmarks.scale DATA [JOB...]

Larger jobs repeat the real files with other bytes appended, so that each copy counts as new.
Training and calibration start from encoded photos; prediction and the diary cover encoding them.
"""

import csv
import itertools
import sys
import tempfile
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import soundfile
from PIL import Image

from benchmarks.measuring import command
from benchmarks.splicing import splice, split_clips
from dietsense import audio, vision
from dietsense.demo.sounds import RATE, sound, write_eat_corpus
from dietsense.demo.study import save_with_time
from dietsense.runtime import Runtime
from dietsense.storage.batch import hash_files
from dietsense.storage.files import content_hash
from dietsense.tables.writing import OutputTable, write_csv
from dietsense.vision.data.datasets import open_dataset
from dietsense.vision.encoders.encoding import encode_photos, stores_of
from dietsense.vision.photos import open_image


def copy(source, target, number):
    target.parent.mkdir(parents=True, exist_ok=True)
    target.write_bytes(source.read_bytes() + bytes(number))
    return target


def encoded_copies(sources, times, folder):
    """Each photo with its copies in `data`, whose entries in the cache at `folder` link to the photo's own."""
    encoders = vision.VisionModel.load().encoders
    runtime = Runtime()
    files = hash_files({str(source): source for source in sources}, open_image, runtime)
    keys = encode_photos(files, encoders, runtime).keys
    for source, number in itertools.product(sources, range(times)):
        twin = copy(source, folder / "data" / f"{number}-{source.name}", number)
        for store in stores_of(encoders, runtime):
            link = folder / "photos" / store.folder.name / f"{content_hash(twin)}.safetensors"
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(store.path(keys[str(source)]))
        yield source, twin


def extraction(folder, times, data):
    for clip, number in itertools.product((data / "emodb4/audio").glob("*.wav"), range(times)):
        copy(clip, folder / "clips" / f"{number}-{clip.name}", number)
    return "audio", "extract", folder / "clips", "--net", "whisper-tiny"


def timeline(folder, times, data):
    """An hour of speech and eating. Silence would cost nothing."""
    clips = split_clips(data / "eating-sounds", data / "emodb4/audio", folder / "unused")
    splice(folder / "long.flac", clips, 60 * times, seed=0, between=("No_Food",))
    return "audio", "timeline", folder / "long.flac"


def prediction(folder, times, data):
    for photo, number in itertools.product(sorted((data / "phone-meals/photos").iterdir())[:30], range(times)):
        copy(photo, folder / "data" / f"{number}-{photo.name}", number)
    return "vision", "predict", folder / "data"


def calibration(folder, times, data):
    rows = list(csv.DictReader((data / "weighed-dishes/weights.csv").read_text().splitlines()))[::4]
    dishes = {data / "weighed-dishes/photos" / row["file"]: row for row in rows}
    twins = [dishes[source] | {"file": twin.name} for source, twin in encoded_copies(dishes, times, folder)]
    write_csv(folder / "data/weights.csv", OutputTable(list(rows[0]), [list(row.values()) for row in twins]))
    return "nutrition", "calibrate", folder / "data"


def training(folder, times, data):
    dataset = open_dataset(data / "foodseg103-subset")
    foods = {
        photo.path: [dataset.classes[n] for n, count in enumerate(Image.open(photo.mask).histogram()) if n and count]
        for photo in dataset.splits["train"][:500]
    }
    rows = [[twin.name, ";".join(foods[source])] for source, twin in encoded_copies(foods, times, folder)]
    write_csv(folder / "data/labels.csv", OutputTable(["file", "foods"], rows))
    return "vision", "train", folder / "data"


def diary(folder, times, data):
    """Per participant: a week of five photos and five minutes of sound a day."""
    corpus = write_eat_corpus(folder / "eat", speakers=2, test_speakers=0, seconds=3)
    random = np.random.default_rng(0)
    audio.train(
        audio.extract(corpus, audio.FeatureSettings("whisper-tiny"), out=folder / "f").sets, out=folder / "model"
    )
    photos = itertools.cycle(open_dataset(data / "foodseg103-subset").splits["test"])
    for person, day in itertools.product(range(times), range(7)):
        start = datetime(2026, 3, 1, 8) + timedelta(days=day)
        home = folder / "study" / str(person)
        for meal in range(5):
            save_with_time(Image.open(next(photos).path), home / f"{day}-{meal}.jpg", start + timedelta(hours=3 * meal))
        soundfile.write(home / f"{start:%Y%m%d_%H%M%S}.flac", sound("Apple", 300, 0, random), RATE)
    return "diary", folder / "study", "--audio-model", folder / "model"


if __name__ == "__main__":
    for job in (extraction, timeline, prediction, calibration, diary, training):
        if sys.argv[2:] and job.__name__ not in sys.argv[2:]:
            continue
        for times in (1, 10):
            with tempfile.TemporaryDirectory() as temporary:
                words = job(Path(temporary), times, Path(sys.argv[1]).absolute())
                taken, memory = command(*words, "--out", Path(temporary, "out"), cache=temporary)
            print(f"{job.__name__} {times}×: {taken:.0f} s, {memory:.2f} GB", flush=True)
