"""A trained audio model: feature settings, codebooks and one linear map."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated, ClassVar

import msgspec
import numpy as np

from dietsense.audio.decoding import as_samples
from dietsense.audio.encoders.encoders import encode_all
from dietsense.audio.encoders.settings import FeatureSettings
from dietsense.audio.moments import mean_and_deviation
from dietsense.audio.pooling import Pooling
from dietsense.errors import UsageError
from dietsense.foods.keys import food_key
from dietsense.runtime import DEFAULT_RUNTIME, Runtime
from dietsense.storage.files import PathLike
from dietsense.storage.formats import Format, Raw
from dietsense.storage.models import REMEDY, SavedModel


@dataclass(frozen=True)
class Prediction:
    """A class with every class's probability, or a quantity with none."""

    value: str | float
    probabilities: dict[str, float]


@dataclass(frozen=True)
class Readout:
    """Turns (clips, outputs) decision values into predictions.

    The predicted class has the highest decision value, which treats all classes as equally common. The
    probabilities, softmax(trust × gain × decision + priors), allow for how common each was in training.
    For a quantity, `classes` is empty and the prediction is gain × decision + offset.
    """

    classes: tuple[str, ...]
    gain: float = 1.0
    offset: float = 0.0
    priors: tuple[float, ...] = ()
    trust: float = 1.0

    def predict(self, decisions: np.ndarray) -> np.ndarray:
        if self.classes:
            return np.array(self.classes)[decisions.argmax(axis=1)]
        return self.gain * decisions[:, 0] + self.offset

    def probabilities(self, decisions: np.ndarray) -> np.ndarray:
        logits = self.trust * self.gain * decisions + (self.priors or 0)
        return np.exp(logits - np.logaddexp.reduce(logits, axis=1, keepdims=True))


@dataclass(frozen=True)
class AudioTraining:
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

    `background` has the classes that are not eating. A sound is of a class's kind while it is `unexplained` by
    less than that class's `reach`. A model without reaches takes every sound for one of its classes.
    `asks_detector` marks a model whose foods the bundled detector hears, and so may have a say on.
    """

    target: str
    features: Annotated[list[FeatureSettings], msgspec.Meta(min_length=1)]
    pooling: list[Pooling]
    readout: Readout
    training: AudioTraining
    piece_seconds: Annotated[float, msgspec.Meta(gt=0)] | None
    length_factor: Annotated[float, msgspec.Meta(ge=1)] = 2.0
    background: list[str] = field(default_factory=list)
    reach: list[Annotated[float, msgspec.Meta(gt=0)]] = field(default_factory=list)
    asks_detector: bool = False


def _one_to_two(stored: Raw) -> Raw:
    """Version 1 kept `piece_seconds`, if at all, with the training, and always used a factor of 2."""
    training = stored.get("training")
    pieces = training.get("piece_seconds") if isinstance(training, dict) else None
    return stored | {"piece_seconds": pieces, "length_factor": 2.0}


def _two_to_three(stored: Raw) -> Raw:
    """Version 2 had no priors, background classes or reaches."""
    readout = stored.get("readout")
    added: Raw = {"readout": readout | {"priors": [], "trust": 1.0}} if isinstance(readout, dict) else {}
    return stored | added | {"background": [], "reach": [], "asks_detector": False}


@dataclass(frozen=True)
class AudioModel(SavedModel, AudioRecord):
    """Decision values are (pooled vector − mean) @ weights + bias.

    Those three are its arrays, with the codebooks, and the `spread` and `directions` of its training clips.
    """

    FORMAT: ClassVar = Format("audio", AudioRecord, REMEDY, {1: _one_to_two, 2: _two_to_three})

    @classmethod
    def load(cls, path: PathLike) -> "AudioModel":
        return cls._read(path)

    def _misfit(self) -> str | None:
        needed = {name for index, pooling in enumerate(self.pooling) for name in codebook_names(index, pooling)}
        needed |= {"mean", "weights", "bias"}
        extra, count = self.arrays.keys() & {"spread", "directions"}, len(self.classes)
        fits = {
            "pooling": len(self.pooling) == len(self.features) and self.arrays.keys() - extra == needed,
            "readout.classes": len(self.arrays.get("bias", ())) == max(1, count),
            "readout.priors": len(self.readout.priors) in (0, count),
            "reach": (len(self.reach), len(extra)) in ((0, 0), (count, 2)),
            "background": set(self.background) <= set(self.classes),
        }
        return next((name for name, fit in fits.items() if not fit), None)

    @property
    def classes(self) -> tuple[str, ...]:
        """The class names, or none for a regression."""
        return self.readout.classes

    def decisions(self, bags: Sequence[Sequence[np.ndarray]]) -> np.ndarray:
        """(clips, outputs), from one list of bags per feature set."""
        return self._decisions(self._centred(bags))

    def recognise(self, bags: Sequence[Sequence[np.ndarray]]) -> tuple[np.ndarray, np.ndarray]:
        """The (clips, classes) probabilities, and each clip's strangeness, which is 1 at its class's reach.

        However few clips a background class had in training, a recording holds it as often as any food.
        A model of few clips must still tell the two apart, so it gets full trust.
        """
        centred, priors = self._centred(bags), self.readout.priors
        priors = tuple(
            max(priors) if name in self.background else own for name, own in zip(self.classes, priors, strict=False)
        )
        probabilities = replace(self.readout, priors=priors, trust=1.0).probabilities(self._decisions(centred))
        if not self.reach:
            return probabilities, np.zeros(len(centred))
        distances = unexplained(centred, self.arrays["spread"], self.arrays["directions"])
        return probabilities, distances / (probabilities @ self.reach)

    def _centred(self, bags: Sequence[Sequence[np.ndarray]]) -> np.ndarray:
        pooled = []
        for index, (pooling, own) in enumerate(zip(self.pooling, bags, strict=True)):
            if pooling.assignments:
                from dietsense.audio.codebooks import Codebook

                mean, scale, words = (self.arrays[name] for name in codebook_names(index, pooling))
                pooled.append(Codebook(mean, scale, words, pooling.assignments).transform(own, len(own)))
            else:
                pooled.append(np.stack([mean_and_deviation(bag) for bag in own]))
        return np.hstack(pooled) - self.arrays["mean"]

    def _decisions(self, centred: np.ndarray) -> np.ndarray:
        return np.einsum("cf,fo->co", centred, self.arrays["weights"]) + self.arrays["bias"]

    @property
    def rates(self) -> list[int]:
        """The sample rates that the networks need."""
        return list(dict.fromkeys(settings.sample_rate for settings in self.features))

    def features_on(self, runtime: Runtime) -> list[FeatureSettings]:
        """The settings to encode with: in the precision of the training features, unless the runtime asks for fp32."""
        if runtime.precision == "auto":
            return self.features
        return [replace(settings, precision=runtime.precision) for settings in self.features]

    def needs_pieces(self, seconds: float) -> bool:
        known = self.piece_seconds or seconds
        return not known / self.length_factor <= seconds <= known * self.length_factor

    def encode(self, by_rate: Mapping[int, np.ndarray], runtime: Runtime) -> list[np.ndarray]:
        """A clip's (pieces, frames, features) bags, one array per feature set.

        A clip of familiar length is one piece. Another is looped, or cut evenly, to the length of the training clips.
        """
        seconds, length = len(by_rate[self.rates[0]]) / self.rates[0], self.piece_seconds
        if not (length and self.needs_pieces(seconds)):
            return [bag[None] for bag in encode_all(by_rate, self.features_on(runtime), runtime)]
        pieces = []
        for start in np.linspace(0, max(0, seconds - length), math.ceil(seconds / length)):
            sounds = {rate: _piece(own, int(start * rate), round(length * rate)) for rate, own in by_rate.items()}
            pieces.append(encode_all(sounds, self.features_on(runtime), runtime))
        return [np.stack(own) for own in zip(*pieces, strict=True)]

    def decide(self, pieces: Sequence[np.ndarray]) -> np.ndarray:
        """A clip's (outputs,) decision values, from what `encode` gave: the mean over its pieces."""
        return self.decisions([list(own) for own in pieces]).mean(axis=0)

    def predict(self, samples: np.ndarray, rate: int, *, runtime: Runtime = DEFAULT_RUNTIME) -> Prediction:
        """Predict one clip from an array of samples."""
        decisions = self.decide(self.encode({own: as_samples(samples, rate, own) for own in self.rates}, runtime))[None]
        chances = dict(zip(self.classes, self.readout.probabilities(decisions)[0].tolist(), strict=False))
        return Prediction(self.readout.predict(decisions)[0].item(), chances)


def background_classes(classes: Sequence[str], named: Sequence[str]) -> list[str]:
    """The classes that are not eating: those `named`, and `No_Food` if the model has it."""
    named = [named] if isinstance(named, str) else named
    if unknown := [name for name in named if food_key(name) not in map(food_key, classes)]:
        known = f"Its classes: {', '.join(classes)}" if classes else "It predicts a quantity"
        raise UsageError(f"The model has no class '{unknown[0]}'. {known}.")
    background = [name for name in classes if food_key(name) in map(food_key, (*named, "No_Food"))]
    if classes and len(background) == len(classes):
        raise UsageError("--background names every class of the model, which leaves no food.")
    return background


def unexplained(centred: np.ndarray, spread: np.ndarray, directions: np.ndarray) -> np.ndarray:
    """Each (clips, features) vector's distance from the span of `directions`, in units of each feature's `spread`."""
    scaled = (centred / spread).astype(np.float32)
    return np.linalg.norm(scaled - scaled @ directions.T @ directions, axis=1)


def _piece(samples: np.ndarray, start: int, size: int) -> np.ndarray:
    return np.resize(samples[start : start + size], size)


def codebook_names(index: int, pooling: Pooling) -> dict[str, str]:
    """The attributes of a fitted pooler, by their names among the model's arrays."""
    return {f"{index}.{attribute}": attribute for attribute in ("mean_", "scale_", "codebook_") if pooling.words}
