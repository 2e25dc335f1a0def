"""A trained audio model: feature settings, codebooks and one linear map."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from dietsense.audio.bags import BagOfFeatures
from dietsense.audio.encoders import encode
from dietsense.audio.pooling import Pooler, Pooling
from dietsense.audio.settings import FeatureSettings
from dietsense.audio.svm import Readout
from dietsense.files import PathLike
from dietsense.models import SavedModel, read_model
from dietsense.runtime import DEFAULT_RUNTIME, Runtime


@dataclass(frozen=True)
class Prediction:
    """A class with every class's probability, or a quantity with none."""

    value: str | float
    probabilities: dict[str, float]


@dataclass(frozen=True)
class AudioModel(SavedModel):
    """Decision values are (pooled vector − mean) @ weights + bias.

    `training` records what the model saw: `clips` (content hashes), `speakers`, their column
    `group`, the median `clip_seconds`, `c` and `seed`.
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

    def predict(self, samples: np.ndarray, rate: int, *, runtime: Runtime = DEFAULT_RUNTIME) -> Prediction:
        """Predict one clip from an array of samples."""
        decisions = self.decisions([[encode(samples, rate, settings, runtime=runtime)] for settings in self.features])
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


def _codebook_arrays(poolers: Sequence[Pooler]) -> list[tuple[Pooler, str, str]]:
    """Each fitted array's pooler, its attribute, and its name in the model's file."""
    return [
        (pooler, name, f"{index}.{name}")
        for index, pooler in enumerate(poolers)
        if isinstance(pooler, BagOfFeatures)
        for name in ("mean_", "scale_", "codebook_")
    ]
