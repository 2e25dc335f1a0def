"""A trained audio model: feature settings, codebooks and one linear map."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated, ClassVar

import msgspec
import numpy as np

from dietsense.audio.decoding import as_samples
from dietsense.audio.encoders.encoders import LoadedEncoders, with_weights
from dietsense.audio.encoders.settings import FeatureSettings
from dietsense.audio.pooling import CODEBOOK_ARRAYS, Pooling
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
        """Return each clip's class name or quantity, from the (clips, outputs) `decisions`."""
        if self.classes:
            return np.array(self.classes)[decisions.argmax(axis=1)]
        return self.gain * decisions[:, 0] + self.offset

    def probabilities(self, decisions: np.ndarray) -> np.ndarray:
        """Return the (clips, classes) probabilities, from the (clips, classes) `decisions`."""
        logits = self.trust * self.gain * decisions + (self.priors or 0)
        return np.exp(logits - np.logaddexp.reduce(logits, axis=1, keepdims=True))


@dataclass(frozen=True)
class AudioTraining:
    """What a model saw: its clips' content hashes, their speakers and that column's name, and their median length.

    Ready features do not tell that length.
    """

    clips: list[str]
    group: str | None
    speakers: list[str]
    clip_seconds: Annotated[float, msgspec.Meta(gt=0)] | None
    c: float
    seed: int


@dataclass(frozen=True)
class ReadyInput:
    """The `width` of features that a model must be given and, if they came from a table, the names of its `columns`."""

    width: int
    columns: list[str]


@dataclass(frozen=True)
class AudioRecord:
    """What `model.json` holds.

    A clip within `length_factor` of `piece_seconds` is predicted whole, and any other is fitted to that
    length. A model without `piece_seconds` takes every clip whole.

    `background` has the classes that are not eating. A sound is of a class's kind while it is `unexplained` by
    less than that class's `reach`. A model without reaches takes every sound for one of its classes.
    `asks_detector` marks a model whose foods the bundled detector hears, and so may have a say on.

    A model that learnt from a table or from arrays cannot encode sound. `ready` then describes each of its `features`.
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
    ready: list[ReadyInput] = field(default_factory=list)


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


def _three_to_four(stored: Raw) -> Raw:
    """Every model of version 3 encoded sound."""
    return stored | {"ready": []}


@dataclass(frozen=True)
class AudioModel(SavedModel, AudioRecord):
    """Decision values are (pooled vector − mean) @ weights + bias.

    Those three are its arrays, with the codebooks, and the `spread` and `directions` of its training clips.
    """

    FORMAT: ClassVar = Format("audio", AudioRecord, REMEDY, {1: _one_to_two, 2: _two_to_three, 3: _three_to_four})

    @classmethod
    def load(cls, path: PathLike) -> "AudioModel":
        """Return the model that `audio train` saved in the folder `path`."""
        return cls._read(path)

    def _misfit(self) -> str | None:
        needed = {name for index, pooling in enumerate(self.pooling) for name in codebook_names(index, pooling)}
        needed |= {"mean", "weights", "bias"}
        novelty_arrays = self.arrays.keys() & {"spread", "directions"}
        class_count = len(self.classes)
        is_ready = any(settings.family == "ready" for settings in self.features)
        fits = {
            "ready": len(self.ready) == (len(self.features) if is_ready else 0),
            "training.clip_seconds": (self.training.clip_seconds is None) == is_ready,
            "pooling": len(self.pooling) == len(self.features) and self.arrays.keys() - novelty_arrays == needed,
            "readout.classes": len(self.arrays.get("bias", ())) == max(1, class_count),
            "readout.priors": len(self.readout.priors) in (0, class_count),
            "reach": (len(self.reach), len(novelty_arrays)) in ((0, 0), (class_count, 2)),
            "background": set(self.background) <= set(self.classes),
        }
        return next((name for name, fit in fits.items() if not fit), None)

    @property
    def classes(self) -> tuple[str, ...]:
        """The class names, or none for a regression."""
        return self.readout.classes

    def decisions(self, bags: Sequence[Sequence[np.ndarray]]) -> np.ndarray:
        """Return the (clips, outputs) decision values. `bags` has, for each feature set, a list of the clips' bags."""
        return self._decisions(self._centred(bags))

    def recognise(self, bags: Sequence[Sequence[np.ndarray]]) -> tuple[np.ndarray, np.ndarray]:
        """Return the (clips, classes) probabilities, and each clip's novelty score, which is 1 at its class's reach.

        `bags` has, for each feature set, a list of the clips' bags.

        However few clips a background class had in training, a recording holds it as often as any food.
        A model of few clips must still tell the two apart, so it gets full trust.
        """
        centred = self._centred(bags)
        priors = tuple(
            max(self.readout.priors) if name in self.background else prior
            for name, prior in zip(self.classes, self.readout.priors, strict=False)
        )
        probabilities = replace(self.readout, priors=priors, trust=1.0).probabilities(self._decisions(centred))
        if not self.reach:
            return probabilities, np.zeros(len(centred))
        distances = unexplained(centred, self.arrays["spread"], self.arrays["directions"])
        return probabilities, distances / (probabilities @ self.reach)

    def _centred(self, bags: Sequence[Sequence[np.ndarray]]) -> np.ndarray:
        """The clips' pooled vectors, with the feature sets side by side, less the training clips' mean."""
        pooled = []
        for index, (pooling, set_bags) in enumerate(zip(self.pooling, bags, strict=True)):
            codebook = [self.arrays[name] for name in codebook_names(index, pooling)]
            pooled.append(pooling.apply(set_bags, codebook))
        return np.hstack(pooled) - self.arrays["mean"]

    def _decisions(self, centred: np.ndarray) -> np.ndarray:
        return np.einsum("cf,fo->co", centred, self.arrays["weights"]) + self.arrays["bias"]

    @property
    def rates(self) -> list[int]:
        """The sample rates that the networks need."""
        return list(dict.fromkeys(settings.sample_rate for settings in self.features))

    def features_on(self, runtime: Runtime) -> list[FeatureSettings]:
        """Return the settings to encode with: in the precision of training, unless the `runtime` asks for fp32."""
        if runtime.precision == "auto":
            return self.features
        return [replace(settings, precision=runtime.precision) for settings in self.features]

    def pinned_on(self, runtime: Runtime) -> "AudioModel":
        """Return the model with the pins of the encoders that the `runtime` finds, which must be those of training.

        An own encoder's pin changes with its code, so what is cached under this model's settings is never stale.
        """
        return replace(self, features=[with_weights(settings, runtime) for settings in self.features])

    def needs_pieces(self, seconds: float) -> bool:
        """Return whether a clip of so many `seconds` is too far from the training clips' length to be taken whole."""
        usual = self.piece_seconds or seconds
        return not usual / self.length_factor <= seconds <= usual * self.length_factor

    def encode(self, by_rate: Mapping[int, np.ndarray], encoders: LoadedEncoders) -> list[np.ndarray]:
        """Return a clip's (pieces, frames, features) bags, one array per feature set.

        `by_rate` has the clip's samples at each of the model's `rates`. The `encoders` are those of its features.

        A clip of familiar length is one piece. Another is looped, or cut evenly, to the length of the training clips.
        """
        seconds = len(by_rate[self.rates[0]]) / self.rates[0]
        length = self.piece_seconds
        if not (length and self.needs_pieces(seconds)):
            return [bag[None] for bag in encoders(by_rate)]
        pieces = []
        for start in np.linspace(0, max(0, seconds - length), math.ceil(seconds / length)):
            piece = {rate: _piece(sound, int(start * rate), round(length * rate)) for rate, sound in by_rate.items()}
            pieces.append(encoders(piece))
        return [np.stack(set_bags) for set_bags in zip(*pieces, strict=True)]

    def decide(self, pieces: Sequence[np.ndarray]) -> np.ndarray:
        """Return a clip's (outputs,) decision values: the mean over the `pieces` that `encode` gave."""
        return self.decisions([list(set_bags) for set_bags in pieces]).mean(axis=0)

    def predict(self, samples: np.ndarray, rate: int, *, runtime: Runtime = DEFAULT_RUNTIME) -> Prediction:
        """Return the prediction for one clip.

        `samples` are floats or integer PCM, mono or with several channels, at `rate` hertz. The `runtime` says where
        the networks run, and where their weights are.
        """
        encoders = LoadedEncoders(self.pinned_on(runtime).features_on(runtime), runtime)
        by_rate = {model_rate: as_samples(samples, rate, model_rate) for model_rate in self.rates}
        decisions = self.decide(self.encode(by_rate, encoders))[None]
        probabilities = self.readout.probabilities(decisions)[0].tolist()
        return Prediction(
            value=self.readout.predict(decisions)[0].item(),
            probabilities=dict(zip(self.classes, probabilities, strict=False)),
        )


def background_classes(classes: Sequence[str], named: Sequence[str]) -> list[str]:
    """Return those of a model's `classes` that are not eating: the `named` ones, and `No_Food` if it is there."""
    named = [named] if isinstance(named, str) else named
    if unknown := [name for name in named if food_key(name) not in map(food_key, classes)]:
        known = f"Its classes: {', '.join(classes)}" if classes else "It predicts a quantity"
        raise UsageError(f"The model has no class '{unknown[0]}'. {known}.")
    background = [name for name in classes if food_key(name) in map(food_key, (*named, "No_Food"))]
    if classes and len(background) == len(classes):
        raise UsageError("--background names every class of the model, which leaves no food.")
    return background


def unexplained(centred: np.ndarray, spread: np.ndarray, directions: np.ndarray) -> np.ndarray:
    """Return how far each of the (clips, features) `centred` vectors lies from the span of `directions`.

    The distance is in units of each feature's `spread`.
    """
    scaled = (centred / spread).astype(np.float32)
    return np.linalg.norm(scaled - scaled @ directions.T @ directions, axis=1)


def _piece(samples: np.ndarray, start: int, size: int) -> np.ndarray:
    return np.resize(samples[start : start + size], size)


def codebook_names(index: int, pooling: Pooling) -> dict[str, str]:
    """Return a fitted pooler's attributes, by their names among the model's arrays.

    `index` is the number of the feature set. A `pooling` without a codebook has none.
    """
    if not pooling.has_codebook:
        return {}
    return {f"{index}.{attribute}": attribute for attribute in CODEBOOK_ARRAYS}
