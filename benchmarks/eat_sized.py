"""A corpus with the layout and size of EAT, mixed from other sounds. Its scores say nothing about EAT.

Its classes are named after the sounds in them, so that dietsense does not take it for EAT.
"""

import itertools

import numpy as np
import soundfile

from dietsense.audio.corpus import eat
from dietsense.audio.decoding import load_clip

RATE = 44_100
#: Each class's folder of sounds, which are laid over speech. `No_Food` is speech alone.
SOUNDS = {
    "Burger": "eating-sounds/burger",
    "Drinks": "eating-sounds/drinks",
    "Noodle": "eating-sounds/noodle",
    "Clock": "everyday-sounds/esc10/Clock tick",
    "Fire": "everyday-sounds/esc10/Fire crackling",
    "Rain": "everyday-sounds/esc10/Rain",
}
CLASSES = ("No_Food", *SOUNDS)
TAKES = 7
#: EmoDB's ten speakers make thirty at three speeds.
SPEEDS = (1.0, 0.88, 1.12)


def joined(files, rate=RATE):
    """The files end to end, at a level of 1."""
    samples = np.concatenate([load_clip(file, rate) for file in sorted(files)])
    return samples / samples.std()


def piece(samples, length, random):
    start = random.integers(len(samples) - length)
    return samples[start : start + length]


def voices(data):
    """Yield thirty speakers' speech."""
    files = sorted((data / "emodb4/audio").glob("*.wav"))
    for speed in SPEEDS:
        for _, own in itertools.groupby(files, key=lambda file: file.name[:2]):
            yield joined(own, int(round(RATE / speed, -2)))


def write_corpus(data, root, seconds=None):
    """Write 945 training clips of 20 speakers and 469 test clips of 10, with a table of labels for each partition.

    A clip lasts 5 to 15 s, and 6.9 s on average, unless `seconds` gives one length for all.
    """
    random = np.random.default_rng(0)
    sounds = {name: joined((data / folder).iterdir()) for name, folder in SOUNDS.items()}
    speakers = enumerate(voices(data), start=1)
    for folder in ("audio", "labels"):
        (root / folder).mkdir(parents=True, exist_ok=True)
    for partition, clips, count in (
        ("train", eat.TRAIN_CLIPS, eat.TRAIN_SPEAKERS),
        ("test", eat.TEST_CLIPS, eat.TEST_SPEAKERS),
    ):
        lines = ["file_name;subject_id;food_type;likability;difficulty"]
        incomplete = count * len(CLASSES) - clips // TAKES  # so many speakers lack one class
        for place, (speaker, speech) in enumerate(itertools.islice(speakers, count)):
            for number, name in enumerate(CLASSES):
                if place < incomplete and number == place + 1:
                    continue
                likability = "Like" if number + random.normal(0, 3) > 3 else "Neutral"
                difficulty = int(np.clip(round(1 + number / 2 + random.normal()), 1, 5))
                for _ in range(TAKES):
                    length = round(RATE * (seconds or min(15, 5 + random.exponential(1.9))))
                    samples = piece(speech, length, random)
                    if name in sounds:
                        samples = samples + 10 ** random.uniform(-2, -0.5) * piece(sounds[name], length, random)
                    stem = f"{partition}_{len(lines):03}"
                    soundfile.write(root / "audio" / f"{stem}.wav", (0.05 * samples).clip(-1, 1), RATE)
                    lines.append(f"{stem};{speaker:02};{name};{likability};{difficulty}")
        (root / "labels" / f"{partition}.csv").write_text("\n".join(lines) + "\n")
    return root
