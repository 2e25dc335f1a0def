"""Learn how far from a model's training clips a sound of their kind may lie."""

import math
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
from sklearn.utils.extmath import randomized_svd

from dietsense.audio.decoding import AUDIO, load_clip
from dietsense.audio.encoders.settings import WHISPER_RATE
from dietsense.audio.features.features import FeatureSet
from dietsense.audio.model import unexplained
from dietsense.audio.recordings.detector import Detector, pieces_of
from dietsense.audio.training.svm import inner_folds
from dietsense.errors import DietsenseError
from dietsense.runtime import Runtime
from dietsense.storage.discovery import find_files
from dietsense.storage.files import content_hash

_DIRECTIONS = 64
_MOST_CLIPS = 1000
_CLIPS_PLAYED, _PIECES_PLAYED = 12, 2
#: A class reaches this many times as far as its typical held-out clip lies: if the detector hears none of the model's
#: foods, and if it hears `HEARD_SHARE` of them or more. Eating through the air has many sounds that resemble it.
_MARGINS = (1.9, 1.35)
HEARD_SHARE = 0.5


def heard_share(features: FeatureSet, clips: Sequence[str], runtime: Runtime) -> float | None:
    """Return the share of a few of the `clips` that the bundled detector takes for eating, on the `runtime`.

    Their files are looked for where the `features` found them. Without those or the detector's network, it is None.
    """
    detector = Detector.load()
    heard = []
    with suppress(DietsenseError):
        files = find_files(features.roots, AUDIO).paths
        runtime = detector.beside_others(runtime)
        available = [clip for clip in clips if clip in files]
        stride = max(1, math.ceil(len(available) / _CLIPS_PLAYED))
        for clip in available[::stride]:
            if content_hash(files[clip]) == features.clips[clip]:
                pieces = pieces_of(load_clip(files[clip], WHISPER_RATE))[:_PIECES_PLAYED]
                heard.append(detector.probabilities(pieces, runtime).mean() >= 0.5)
    return float(np.mean(heard)) if heard else None


def fit_novelty(
    vectors: np.ndarray, truth: np.ndarray, speakers: np.ndarray | None, heard: float | None, seed: int
) -> tuple[np.ndarray, np.ndarray, list[float]]:
    """Return the `spread` and `directions` for `unexplained`, and each class's reach.

    `vectors` is (clips, features) and centred, and `truth` has each clip's class. Clips are held out by their
    `speakers`, so the reach allows for a new person. `heard` is from `heard_share`. The `seed` sets the search for the
    directions.
    """
    classes = np.unique(truth)
    within = sum(vectors[truth == name].var(axis=0) * np.mean(truth == name) for name in classes)
    within = np.asarray(within if np.any(within) else np.ones(vectors.shape[1]))
    spread = np.sqrt(within + 0.1 * np.median(within[within > 0]))
    distances = np.empty(len(vectors))
    folds = inner_folds(truth, speakers)
    for fold in np.unique(folds):
        training = vectors[folds != fold]
        mean = training.mean(axis=0)
        directions = _directions((training - mean) / spread, seed)
        distances[folds == fold] = unexplained(vectors[folds == fold] - mean, spread, directions)
    # A class with few clips can be missing from a fold, and would then seem to reach anywhere.
    typical = np.median(distances)
    by_class = np.clip([np.median(distances[truth == name]) for name in classes], 0.8 * typical, 1.2 * typical)
    margin = np.mean(_MARGINS) if heard is None else np.interp(heard, (0, HEARD_SHARE), _MARGINS)
    return spread, _directions(vectors / spread, seed), np.maximum(margin * by_class, 1e-3).tolist()


def _directions(scaled: np.ndarray, seed: int) -> np.ndarray:
    """The (directions, features) along which the clips differ most.

    They are at most half of all, as nothing would be left unexplained by a narrow encoder's every direction.
    """
    sample = np.random.default_rng(seed).permutation(len(scaled))[:_MOST_CLIPS]
    count = max(1, min(_DIRECTIONS, len(sample) - 1, np.count_nonzero(np.ptp(scaled, axis=0)) // 2))
    return np.asarray(randomized_svd(scaled[sample].astype(np.float32), count, n_iter=2, random_state=seed)[2])
