"""Train the eating detector: python -m dietsense.audio.training.detecting EATING_SOUNDS EVERYDAY_SOUNDS [OUT]

The first folder has a folder of clips per food. The second has `sounds.csv`, with `file`, `licence` and
`credit`. Without `OUT`, the bundled detector is replaced.
"""

import sys
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from dietsense.audio.decoding import AUDIO, load_clip
from dietsense.audio.encoders.encoders import with_weights
from dietsense.audio.encoders.settings import WHISPER_RATE, FeatureSettings
from dietsense.audio.recordings.detector import BATCH, BUNDLED, PIECE_SAMPLES, Detector, summaries, summary_network
from dietsense.audio.training.detector.augmentation import chewed, elsewhere, excerpt, struck, through_vorbis
from dietsense.audio.training.detector.kernel_machine import fit_kernel_machine
from dietsense.runtime import DEFAULT_RUNTIME, Runtime
from dietsense.storage.discovery import find_files
from dietsense.storage.files import PathLike
from dietsense.tables.reading import read_table

LAYERS = 2
EXAMPLES = 8000
#: The share of eating among the sounds that the probabilities are calibrated for.
PRIOR = 0.2

#: How often a folder is drawn, against 1 for any other. Ticks and crackles are the nearest to chewing.
_WEIGHTS = {"drinks": 0.5, "speech": 2, "ambience": 2, "Clock tick": 2, "Fire crackling": 2}
_EATING_CREDIT = "Eating Sound Collection (reported as PDDL)"


@dataclass(frozen=True)
class TrainingSounds:
    """The clips' samples, by the name of their folder."""

    eating: dict[str, list[np.ndarray]]
    everyday: dict[str, list[np.ndarray]]

    def example(self, is_eating: bool, random: np.random.Generator) -> tuple[np.ndarray, int]:
        """Return one piece of sound, drawn by `random`, and the number of its folder among those of its class.

        `is_eating` chooses the class.
        """
        folders = self.eating if is_eating else self.everyday
        weights = np.array([_WEIGHTS.get(name, 1) for name in folders])
        number = int(random.choice(len(folders), p=weights / weights.sum()))
        clips = list(folders.values())[number]
        strength = float(random.choice([0.25, 1]))
        form_draw = random.random()  # decides whether the sound is chewed, struck or left as it is
        if not is_eating:
            clips = [clips[random.integers(len(clips))]]
        chewed_share = 0.4 if is_eating else 0.15
        if form_draw < chewed_share:
            sound = chewed([excerpt(clips, PIECE_SAMPLES, random) for _ in range(random.integers(1, 9))], random)
        else:
            sound = excerpt(clips, PIECE_SAMPLES, random, strength)
            if not is_eating and form_draw < 0.3:
                sound = struck(sound, random)
        backgrounds = [clip for folder_clips in self.everyday.values() for clip in folder_clips]
        return elsewhere(sound, backgrounds, random, strength), number


def train_detector(
    eating: PathLike, everyday: PathLike, *, examples: int = EXAMPLES, seed: int = 0, runtime: Runtime = DEFAULT_RUNTIME
) -> Detector:
    """Return a detector trained on the folders `eating` and `everyday`, which the module's docstring describes.

    A third of the `examples` are eating. Both classes pass through the same rooms, noises, levels and codecs, which the
    `seed` draws. The `runtime` encodes them.
    """
    rows = [row.cells for row in read_table(Path(everyday, "sounds.csv")).rows]
    sounds = TrainingSounds(defaultdict(list), defaultdict(list))
    for path in find_files(eating, AUDIO).paths.values():  # the other sounds come as Ogg Vorbis
        sounds.eating[path.parent.name].append(through_vorbis(load_clip(path, WHISPER_RATE)))
    for path in sorted(Path(everyday, row["file"]) for row in rows):
        sounds.everyday[path.parent.name].append(load_clip(path, WHISPER_RATE))
    features = with_weights(FeatureSettings("whisper-tiny", precision="fp32"), runtime)
    truth = np.arange(examples) % 3 == 0
    network = summary_network(features, LAYERS, runtime)
    exact = replace(runtime, precision="fp32")

    def encode(first: int) -> tuple[np.ndarray, tuple[int, ...]]:
        random = np.random.default_rng([seed, first])
        drawn = [sounds.example(is_eating, random) for is_eating in truth[first : first + BATCH]]
        pieces, folders = zip(*drawn, strict=True)
        return summaries(np.stack(pieces), network, exact), folders

    batches = runtime.map("Encoding", encode, range(0, examples, BATCH), threads=runtime.encoding_threads())
    vectors, folders = map(np.concatenate, zip(*batches, strict=True))
    arrays = fit_kernel_machine(vectors, truth, folders % min(3, len(sounds.eating)), PRIOR)
    credits = dict.fromkeys([_EATING_CREDIT, *(f"{row['credit']} ({row['licence']})" for row in rows)])
    return Detector(features, LAYERS, list(credits), arrays=arrays)


def main(eating: str, everyday: str, out: PathLike = BUNDLED) -> None:
    """Train a detector on the folders `eating` and `everyday`, and save it in `out`."""
    train_detector(eating, everyday).save(out, force=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
