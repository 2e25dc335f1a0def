"""Long recordings with known episodes, spliced from clips that the model did not train on."""

import shutil
from pathlib import Path

import numpy as np
import soundfile

from dietsense.audio.decoding import load_clip

RATE = 16_000


def split_clips(eating, speech, corpus, per_food=None):
    """Copy the first half of each food's clips, and the first speakers' speech, into class folders.

    Returns the other halves' samples by class. Speech is `No_Food`.
    """
    classes = {folder.name: sorted(folder.iterdir()) for folder in sorted(Path(eating).glob("*/"))}
    classes["No_Food"] = sorted(Path(speech).glob("*.wav"))
    held_out = {}
    for name, files in classes.items():
        if name == "No_Food":
            last_speaker = files[len(files) // 2].name[:2]
            train = [file for file in files if file.name[:2] <= last_speaker][::6]
            test = [file for file in files if file.name[:2] > last_speaker]
        else:
            train, test = files[: len(files) // 2], files[len(files) // 2 :]
        (corpus / name).mkdir(parents=True)
        for file in train[:per_food]:
            shutil.copyfile(file, corpus / name / file.name)
        held_out[name] = [load_clip(file, RATE) for file in test]
    return held_out


def stretch(clips, kind, seconds, random):
    """`seconds` of one class, or of a quiet room if `kind` is `silence`."""
    length = round(seconds * RATE)
    if kind == "silence":
        return random.normal(0, 10 ** random.uniform(-4.5, -3), length).astype(np.float32)
    parts = []
    while sum(map(len, parts)) < length:
        parts.append(clips[kind][random.integers(len(clips[kind]))])
    return np.concatenate(parts)[:length]


def splice(path, clips, minutes, seed, between=("silence", "No_Food")):
    """Write a recording, and return its episodes as (start, end, food)."""
    random = np.random.default_rng(seed)
    foods = [name for name in clips if name != "No_Food"]
    episodes = []
    now = 0.0
    with soundfile.SoundFile(path, "w", RATE, 1) as file:
        while now < 60 * minutes:
            for kind in (*random.choice(between, 2), random.choice(foods)):
                seconds = round(min(random.uniform(15, 60), 60 * minutes - now), 2)
                if kind in foods and seconds < 15:
                    kind = between[0]
                if seconds > 0:
                    file.write(stretch(clips, kind, seconds, random))
                    if kind in foods:
                        episodes.append((now, round(now + seconds, 2), str(kind)))
                    now = round(now + seconds, 2)
    return episodes


def splice_day(path, chores, speech, eating, hours, meals, seed):
    """Write hours of kitchen work, talk and silence, with evenly spaced meals of five minutes. Returns their starts.

    `chores` has the clips of each kind of kitchen sound. Half of the work keeps to one kind for up to three minutes.
    In a meal, a pause of up to 5 s follows each clip of `eating`, and talk follows one in three.
    """
    random = np.random.default_rng(seed)
    starts = [3600 * hours * (meal + 0.5) / meals for meal in range(meals)]
    clips = {**chores, "any": [clip for of_kind in chores.values() for clip in of_kind], "talk": speech}
    with soundfile.SoundFile(path, "w", RATE, 1) as file:
        for until in (*starts, 3600 * hours):
            while (left := until - file.frames / RATE) > 0.01:
                kind = random.choice([random.choice(["any", random.choice(list(chores))]), "talk", "silence"])
                file.write(stretch(clips, kind, min(left, random.uniform(20, 180)), random))
            while until in starts and file.frames / RATE < until + 300:
                file.write(eating[random.integers(len(eating))])
                file.write(stretch(clips, "silence", random.uniform(0.5, 5), random))
                if random.random() < 1 / 3:
                    file.write(stretch(clips, "talk", random.uniform(3, 15), random))
    return starts


def eating_corpus(data, corpus):
    """All the eating clips by food, and three speakers' speech as `No_Food`."""
    speech = [*data.glob("emodb4/audio/0[38]a0[12]*.wav"), *data.glob("emodb4/audio/09a01*.wav")]
    for file in (*data.glob("eating-sounds/*/*"), *speech):
        folder = corpus / ("No_Food" if file in speech else file.parent.name)
        folder.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, folder / file.name)
    return corpus
