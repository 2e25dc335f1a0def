"""A trained audio model: feature settings, codebooks and one linear map."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from dietsense.audio.bags import BagOfFeatures
from dietsense.audio.decoding import as_samples
from dietsense.audio.encoders.encoders import encode_all
from dietsense.audio.encoders.settings import FeatureSettings
from dietsense.audio.pooling import Pooler, Pooling
from dietsense.audio.training.svm import Readout
from dietsense.runtime import DEFAULT_RUNTIME, Runtime
from dietsense.storage.files import PathLike
from dietsense.storage.models import SavedModel, read_model

#: A clip within this factor of the training clips' median length is predicted whole.
_LENGTH_FACTOR = 2


@dataclass(frozen=True)
class Prediction:
    """A class with every class's probability, or a quantity with none."""

    value: str | float
    probabilities: dict[str, float]


@dataclass(frozen=True)
class AudioModel(SavedModel):
    """Decision values are (pooled vector − mean) @ weights + bias.

    `training` records what the model saw: `clips` (content hashes), `speakers`, their column
    `group`, the median `clip_seconds`, `piece_seconds`, `c` and `seed`.
    """

    target: str
    features: list[FeatureSettings]
    poolings: list[Pooling]
    poolers: list[Pooler]
    mean: np.ndarray
    weights: np.ndarray
    bias: np.ndarray
    readout: Readout
    training: dict[str, Any]

    @property
    def classes(self) -> tuple[str, ...]:
        """The class names, or none for a regression."""
        return self.readout.classes

    def decisions(self, bags: Sequence[Sequence[np.ndarray]]) -> np.ndarray:
        """(clips, outputs), from one list of bags per feature set."""
        pooled = np.hstack([pooler.transform(own) for pooler, own in zip(self.poolers, bags, strict=True)])
        return np.einsum("cf,fo->co", pooled - self.mean, self.weights) + self.bias

    @property
    def rates(self) -> list[int]:
        """The sample rates that the networks need."""
        return list(dict.fromkeys(settings.sample_rate for settings in self.features))

    @property
    def piece_seconds(self) -> float | None:
        """The length to which unfamiliar clips are fitted. A model that states none takes every clip whole."""
        return self.training.get("piece_seconds")

    def needs_pieces(self, seconds: float) -> bool:
        known = self.piece_seconds or seconds
        return not known / _LENGTH_FACTOR <= seconds <= known * _LENGTH_FACTOR

    def encode(self, by_rate: Mapping[int, np.ndarray], runtime: Runtime) -> list[np.ndarray]:
        """A clip's (pieces, frames, features) bags, one array per feature set.

        A clip of familiar length is one piece. Another is looped, or cut evenly, to the length of the training clips.
        """
        seconds, length = len(by_rate[self.rates[0]]) / self.rates[0], self.piece_seconds
        if not (length and self.needs_pieces(seconds)):
            return [bag[None] for bag in encode_all(by_rate, self.features, runtime)]
        pieces = []
        for start in np.linspace(0, max(0, seconds - length), math.ceil(seconds / length)):
            sounds = {rate: _piece(own, int(start * rate), round(length * rate)) for rate, own in by_rate.items()}
            pieces.append(encode_all(sounds, self.features, runtime))
        return [np.stack(own) for own in zip(*pieces, strict=True)]

    def decide(self, pieces: Sequence[np.ndarray]) -> np.ndarray:
        """A clip's (outputs,) decision values, from what `encode` gave: the mean over its pieces."""
        return self.decisions([list(own) for own in pieces]).mean(axis=0)

    def predict(self, samples: np.ndarray, rate: int, *, runtime: Runtime = DEFAULT_RUNTIME) -> Prediction:
        """Predict one clip from an array of samples."""
        decisions = self.decide(self.encode({own: as_samples(samples, rate, own) for own in self.rates}, runtime))[None]
        chances = dict(zip(self.classes, self.readout.probabilities(decisions)[0].tolist(), strict=False))
        return Prediction(self.readout.predict(decisions)[0].item(), chances)

    @classmethod
    def load(cls, path: PathLike) -> "AudioModel":
        with read_model(path, "audio") as (settings, arrays):
            poolings = [Pooling(**pooling) for pooling in settings["pooling"]]
            poolers = [pooling.pooler(settings["training"]["seed"]) for pooling in poolings]
            for pooler, name, key in _codebook_arrays(poolers):
                setattr(pooler, name, arrays[key])
            features = [FeatureSettings(**each) for each in settings["features"]]
            readout = Readout(**settings["readout"] | {"classes": tuple(settings["readout"]["classes"])})
            linear = (arrays["mean"], arrays["weights"], arrays["bias"])
            return cls(settings["target"], features, poolings, poolers, *linear, readout, settings["training"])

    def _settings(self) -> dict[str, Any]:
        return {
            "kind": "audio",
            "target": self.target,
            "features": [asdict(settings) for settings in self.features],
            "pooling": [asdict(pooling) for pooling in self.poolings],
            "readout": asdict(self.readout),
            "training": self.training,
        }

    def _arrays(self) -> dict[str, np.ndarray]:
        codebooks = {key: getattr(pooler, name) for pooler, name, key in _codebook_arrays(self.poolers)}
        return {"mean": self.mean, "weights": self.weights, "bias": self.bias, **codebooks}


def _piece(samples: np.ndarray, start: int, size: int) -> np.ndarray:
    return np.resize(samples[start : start + size], size)


def _codebook_arrays(poolers: Sequence[Pooler]) -> list[tuple[Pooler, str, str]]:
    """Each fitted array's pooler, its attribute, and its name in the model's file."""
    return [
        (pooler, name, f"{index}.{name}")
        for index, pooler in enumerate(poolers)
        if isinstance(pooler, BagOfFeatures)
        for name in ("mean_", "scale_", "codebook_")
    ]
