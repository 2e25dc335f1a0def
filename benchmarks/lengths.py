"""UAR on clips of other lengths than those of training: python -m benchmarks.lengths EMODB_AUDIO

A whisper-base model learns the emotions from 2 s of each clip of five speakers. It is scored on
the other five, whose clips are cut, or joined with their next of the same emotion, to each length.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import soundfile

from dietsense import audio
from dietsense.audio.decoding import load_clip

RATE = 16_000


def speaker_and_emotion(file):
    return file.name[:2], file.name[5]


def write(folder, files, seconds):
    for file in files:
        alike = [clip for clip in files if speaker_and_emotion(clip) == speaker_and_emotion(file)]
        joined = [load_clip(clip, RATE) for clip in np.roll(alike, -alike.index(file))[:5]]
        (folder / file.name[5]).mkdir(parents=True, exist_ok=True)
        soundfile.write(folder / file.name[5] / file.name, np.resize(np.concatenate(joined), int(seconds * RATE)), RATE)
    return folder


def main(folder, speech):
    files = sorted(Path(speech).glob("*.wav"))
    train = [file for file in files if file.name < "12"]
    test = [file for file in files if file.name > "12"]
    sets = audio.extract(write(folder / "train", train, 2), audio.FeatureSettings("whisper-base"), out=folder).sets
    model, _ = audio.train(sets)
    for seconds in (0.7, 1.2, 2, 3.5, 8):
        scores = audio.predict(model, write(folder / str(seconds), test, seconds)).metrics["targets"]["class"]
        print(f"{seconds} s: UAR {scores['uar']:.3f}", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary), sys.argv[1])
