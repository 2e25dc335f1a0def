"""A trained audio model: feature settings, codebooks and one linear map."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, ClassVar

import msgspec
import numpy as np

from dietsense.audio.decoding import as_samples
from dietsense.audio.encoders.encoders import encode_all
from dietsense.audio.encoders.settings import FeatureSettings
from dietsense.audio.pooling import Pooling
from dietsense.runtime import DEFAULT_RUNTIME, Runtime
from dietsense.storage.files import PathLike
from dietsense.storage.formats import Format, Raw
from dietsense.storage.models import REMEDY, SavedModel

if TYPE_CHECKING:
    from dietsense.audio.bags import Pooler


@dataclass(frozen=True)
class Prediction:
    """A class with every class's probability, or a quantity with none."""

    value: str | float
    probabilities: dict[str, float]


@dataclass(frozen=True)
class Readout:
    """Turns (clips, outputs) decision values into predictions.

    For classes, the probabilities are softmax(gain × decision). For a quantity, `classes` is empty
    and the prediction is gain × decision + offset.
    """

    classes: tuple[str, ...]
    gain: float = 1.0
    offset: float = 0.0

    def predict(self, decisions: np.ndarray) -> np.ndarray:
        if self.classes:
            return np.array(self.classes)[decisions.argmax(axis=1)]
        return self.gain * decisions[:, 0] + self.offset

    def probabilities(self, decisions: np.ndarray) -> np.ndarray:
        from scipy.special import softmax

        return softmax(self.gain * decisions, axis=1)


@dataclass(frozen=True)
class Training:
    """What a model saw: its clips' content hashes, their speakers and that column's name, and their median length."""

    clips: list[str]
    group: str | None
    speakers: list[str]
    clip_seconds: Annotated[float, msgspec.Meta(gt=0)]
    c: float
    seed: int


@dataclass(frozen=True)
class AudioRecord:
    """What `model.json` holds.

    A clip within `length_factor` of `piece_seconds` is predicted whole, and any other is fitted to that
    length. A model without `piece_seconds` takes every clip whole.
    """

    target: str
    features: Annotated[list[FeatureSettings], msgspec.Meta(min_length=1)]
    pooling: list[Pooling]
    readout: Readout
    training: Training
    piece_seconds: Annotated[float, msgspec.Meta(gt=0)] | None
    length_factor: Annotated[float, msgspec.Meta(ge=1)] = 2.0


def _one_to_two(stored: Raw) -> Raw:
    """Version 1 kept `piece_seconds`, if at all, with the training, and always used a factor of 2."""
    training = stored.get("training")
    pieces = training.get("piece_seconds") if isinstance(training, dict) else None
    return stored | {"piece_seconds": pieces, "length_factor": 2.0}


@dataclass(frozen=True)
class AudioModel(SavedModel, AudioRecord):
    """Decision values are (pooled vector − mean) @ weights + bias. Those three and the codebooks are its arrays."""

    FORMAT: ClassVar = Format("audio", AudioRecord, REMEDY, {1: _one_to_two})

    @classmethod
    def load(cls, path: PathLike) -> "AudioModel":
        return cls._read(path)

    def _misfit(self) -> str | None:
        needed = {name for index, pooling in enumerate(self.pooling) for name in codebook_names(index, pooling)}
        if len(self.pooling) != len(self.features) or self.arrays.keys() != needed | {"mean", "weights", "bias"}:
            return "pooling"
        return None if len(self.arrays["bias"]) == max(1, len(self.classes)) else "readout.classes"

    @cached_property
    def poolers(self) -> list["Pooler"]:
        poolers = [pooling.pooler(self.training.seed) for pooling in self.pooling]
        for index, pooling in enumerate(self.pooling):
            for name, attribute in codebook_names(index, pooling).items():
                setattr(poolers[index], attribute, self.arrays[name])
        return poolers

    @property
    def classes(self) -> tuple[str, ...]:
        """The class names, or none for a regression."""
        return self.readout.classes

    def decisions(self, bags: Sequence[Sequence[np.ndarray]]) -> np.ndarray:
        """(clips, outputs), from one list of bags per feature set."""
        pooled = np.hstack([pooler.transform(own) for pooler, own in zip(self.poolers, bags, strict=True)])
        return np.einsum("cf,fo->co", pooled - self.arrays["mean"], self.arrays["weights"]) + self.arrays["bias"]

    @property
    def rates(self) -> list[int]:
        """The sample rates that the networks need."""
        return list(dict.fromkeys(settings.sample_rate for settings in self.features))

    def needs_pieces(self, seconds: float) -> bool:
        known = self.piece_seconds or seconds
        return not known / self.length_factor <= seconds <= known * self.length_factor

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


def _piece(samples: np.ndarray, start: int, size: int) -> np.ndarray:
    return np.resize(samples[start : start + size], size)


def codebook_names(index: int, pooling: Pooling) -> dict[str, str]:
    """The attributes of a fitted pooler, by their names among the model's arrays."""
    return {f"{index}.{attribute}": attribute for attribute in ("mean_", "scale_", "codebook_") if pooling.words}
