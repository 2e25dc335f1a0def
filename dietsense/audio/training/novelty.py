"""Learn how far from a model's training clips a sound of their kind may lie."""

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
    """How many of some clips the bundled detector takes for eating. Unknown without their files or its network."""
    detector, heard = Detector.load(), []
    with suppress(DietsenseError):
        files, runtime = find_files(features.roots, AUDIO).paths, detector.beside_others(runtime)
        there = [clip for clip in clips if clip in files]
        for clip in there[:: -(-len(there) // _CLIPS_PLAYED) or 1]:
            if content_hash(files[clip]) == features.clips[clip]:
                pieces = pieces_of(load_clip(files[clip], WHISPER_RATE))[:_PIECES_PLAYED]
                heard.append(detector.probabilities(pieces, runtime).mean() >= 0.5)
    return float(np.mean(heard)) if heard else None


def fit_familiarity(
    vectors: np.ndarray, truth: np.ndarray, speakers: np.ndarray | None, heard: float | None, seed: int
) -> tuple[np.ndarray, np.ndarray, list[float]]:
    """From centred (clips, features) vectors: the `spread` and `directions` for `unexplained`, and each class's reach.

    Clips are held out by speaker, so the reach allows for a new person. `heard` is from `heard_share`.
    """
    classes = np.unique(truth)
    within = sum(vectors[truth == name].var(axis=0) * np.mean(truth == name) for name in classes)
    within = np.asarray(within if np.any(within) else np.ones(vectors.shape[1]))
    spread = np.sqrt(within + 0.1 * np.median(within[within > 0]))
    distances, folds = np.empty(len(vectors)), inner_folds(truth, speakers)
    for fold in np.unique(folds):
        known = vectors[folds != fold]
        mean = known.mean(axis=0)
        directions = _directions((known - mean) / spread, seed)
        distances[folds == fold] = unexplained(vectors[folds == fold] - mean, spread, directions)
    # A class with few clips can be missing from a fold, and would then seem to reach anywhere.
    typical = np.median(distances)
    own = np.clip([np.median(distances[truth == name]) for name in classes], 0.8 * typical, 1.2 * typical)
    margin = np.mean(_MARGINS) if heard is None else np.interp(heard, (0, HEARD_SHARE), _MARGINS)
    return spread, _directions(vectors / spread, seed), np.maximum(margin * own, 1e-3).tolist()


def _directions(scaled: np.ndarray, seed: int) -> np.ndarray:
    """The (directions, features) along which the clips differ most."""
    sample = np.random.default_rng(seed).permutation(len(scaled))[:_MOST_CLIPS]
    count = max(1, min(_DIRECTIONS, len(sample) - 1))
    return np.asarray(randomized_svd(scaled[sample].astype(np.float32), count, n_iter=2, random_state=seed)[2])
