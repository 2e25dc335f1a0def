"""Synthetic chewing and humming, and a corpus of it in EAT's layout."""

from pathlib import Path

import numpy as np
import scipy
import soundfile

from dietsense.audio.corpus.eat import FOODS

RATE = 16_000

#: Each food's crunch: its centre in Hz, its decay in seconds, and bites per second.
_CRUNCHES = {
    "Apple": (2200, 0.05, 4),
    "Banana": (450, 0.10, 3),
    "Biscuit": (3600, 0.03, 6),
    "Crisp": (5800, 0.012, 11),
    "Haribo": (900, 0.03, 5),
    "Nectarine": (1500, 0.09, 3),
}
#: How hard each of `FOODS` is to eat, from 1 to 5.
_DIFFICULTIES = (3, 2, 4, 5, 3, 2, 1)


def sound(food: str, seconds: float, speaker: int, random: np.random.Generator) -> np.ndarray:
    """A voice-like hum at the pitch of the `speaker` with, unless `food` is `No_Food`, bursts of filtered noise.

    Returns `seconds` of float32 samples at `RATE`. `random` varies them.
    """
    time = np.arange(round(seconds * RATE)) / RATE
    pitch = (105 + 23 * (speaker % 6)) * (1 + 0.06 * np.sin(2 * np.pi * random.uniform(1, 3) * time))
    phase = 2 * np.pi * np.cumsum(pitch) / RATE
    syllables = 0.6 + 0.4 * np.sin(2 * np.pi * random.uniform(3, 5) * time)
    samples = 0.04 * syllables * sum(np.sin(harmonic * phase) / harmonic for harmonic in range(1, 12))
    samples += random.normal(0, 0.001, len(time))
    if food in _CRUNCHES:
        centre, decay, bites = _CRUNCHES[food]
        edges = np.array([0.8, 1.25]) * centre * random.uniform(0.93, 1.07)
        band = scipy.signal.butter(2, edges, "bandpass", fs=RATE, output="sos")
        noise = scipy.signal.sosfilt(band, random.normal(size=len(time)))
        since_bite = (time + random.uniform()) % (random.uniform(0.9, 1.1) / bites)
        samples += 0.15 * noise / noise.std() * np.exp(-since_bite / decay)
    return samples.clip(-1, 1).astype(np.float32)


def write_eat_corpus(
    root: Path, *, speakers: int = 4, test_speakers: int = 2, takes: int = 1, seconds: float = 1.0, seed: int = 0
) -> Path:
    """Write `audio/train_001.wav` … and `labels/` in the folder `root`, and return it.

    There are `speakers` for training and `test_speakers` more. Each eats each food `takes` times, for `seconds` each.
    A clip's labels are its food, a likability and a difficulty. `seed` decides the sounds and the difficulties.
    """
    random = np.random.default_rng(seed)
    for folder in ("audio", "labels"):
        (root / folder).mkdir(parents=True, exist_ok=True)
    partitions = {"train": range(speakers), "test": range(speakers, speakers + test_speakers)}
    for partition, partition_speakers in partitions.items():
        lines = ["file_name;subject_id;food_type;likability;difficulty"]
        for speaker in partition_speakers:
            for food, usual_difficulty in list(zip(FOODS, _DIFFICULTIES, strict=True)) * takes:
                name = f"{partition}_{len(lines):03}"
                soundfile.write(root / "audio" / f"{name}.wav", sound(food, seconds, speaker, random), RATE)
                likability = "Like" if food in ("Biscuit", "Crisp", "Haribo") else "Neutral"
                difficulty = int(np.clip(round(usual_difficulty + random.normal(0, 0.4)), 1, 5))
                lines.append(f"{name};{speaker + 1:02};{food};{likability};{difficulty}")
        if len(lines) > 1:
            (root / "labels" / f"synthetic_{partition}.csv").write_text("\n".join(lines) + "\n", "utf-8")
    return root
