"""Hidden states of any speech or audio model that transformers has, through the model's own feature extractor."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from dietsense.audio.encoders.hf.facts import Facts, facts_of
from dietsense.audio.encoders.hf.files import Configuration, find_model
from dietsense.audio.encoders.samples import sample_recordings
from dietsense.errors import UsageError
from dietsense.networks.network import Forward, Network
from dietsense.networks.own import checked_rows
from dietsense.runtime import Runtime

if TYPE_CHECKING:
    from torch import nn

_SAMPLE_SECONDS = 3


@dataclass(frozen=True)
class HubNetwork(Network):
    """Runs each clip alone, so that no other clip can affect its features. It gives the states at these `places`."""

    TOLERANCE = 0.05
    KEPT_KERNELS = 100  # clips cannot be padded to a few lengths, so each would cost another megabyte

    places: tuple[int, ...]

    @classmethod
    def find(cls, net: str, layers: Sequence[int | None], runtime: Runtime, expect: str | None) -> "HubNetwork":
        """Return the model `net`, as the `runtime` finds it, for these `layers`. None is the model's output.

        `expect` is the hash that a stored model pins it to.
        """

        def vet(configuration: Configuration) -> None:
            from dietsense.audio.encoders.hf.loading import depth_of

            _check_layers(net, layers, depth_of(configuration))

        weights = find_model(net, runtime.weights, expect, vet)
        depth = facts_of(net, weights).depth
        _check_layers(net, layers, depth)
        return cls(net, weights, tuple(depth + 1 if layer is None else layer for layer in layers))

    @property
    def facts(self) -> Facts:
        """What the model takes and gives."""
        return facts_of(self.name, self.weights)

    @property
    def step(self) -> float:
        """Seconds from one frame to the next, which the states of one pass have in common."""
        return self.facts.steps[self.places[0]]

    def module(self) -> "nn.Module":
        """Return a new copy of the encoder, without the layers after the last that is needed."""
        from dietsense.audio.encoders.hf.loading import ChosenStates, load_encoder, quietly

        states = ChosenStates(load_encoder(self.name, self.weights), self.places)
        sample = self._generated(self.facts.rate, seed=0)
        with quietly(self.name):
            states.drop_later_layers(sample)
        return states.eval()

    def sample(self, seed: int) -> np.ndarray:
        """Return the input for a few seconds of sound that is generated from the `seed`."""
        return self._generated(_SAMPLE_SECONDS * self.facts.rate, seed)

    def further_samples(self) -> list[np.ndarray]:
        """Return inputs of other lengths. Code that was not written for tracing may hold on to the traced length."""
        if self.facts.is_padded:
            return []
        lengths = (self.facts.shortest, round(1.37 * self.facts.rate), self.facts.longest)
        return [self._generated(length, seed=1) for length in lengths]

    def input_shape(self, sample: np.ndarray) -> list[int]:
        return list(self.facts.shape)

    def encode(self, samples: np.ndarray, features: Sequence[object], forward: Forward) -> list[np.ndarray]:
        """Return a (frames, width) bag of the clip's `samples` for each of the `features`, run by `forward`.

        A clip that is too short for the model is padded with silence, and a long one is cut in equal parts.
        """
        facts = self.facts
        if len(samples) < facts.shortest:
            samples = np.pad(samples, (0, facts.shortest - len(samples)))
        ends = np.cumsum([facts.widths[place] for place in self.places])
        pieces: list[list[np.ndarray]] = [[] for _ in features]
        for part in np.array_split(samples, math.ceil(len(samples) / facts.longest)):
            states = checked_rows(forward(self._input(part)), int(ends[-1]), f"{self.name} returned")
            if facts.is_padded:
                states = states[: math.ceil(len(part) / round(self.step * facts.rate))]
            for layer_pieces, state in zip(pieces, np.split(states, ends[:-1], axis=1), strict=True):
                layer_pieces.append(_compact(state))
        return [np.concatenate(pieces.pop(0)) for _ in features]  # popping frees a layer's pieces once they are joined

    def _generated(self, length: int, seed: int) -> np.ndarray:
        return self._input(sample_recordings(1, length, seed)[0])

    def _input(self, samples: np.ndarray) -> np.ndarray:
        from dietsense.audio.encoders.hf.loading import load_extractor, model_input

        return model_input(load_extractor(self.name, self.weights), samples)


def _check_layers(net: str, layers: Sequence[int | None], depth: int) -> None:
    for layer in layers:
        if layer is not None and layer > depth:
            raise UsageError(f"--layer must lie between 0 and {depth} for {net}, not {layer}.")


def _compact(state: np.ndarray) -> np.ndarray:
    """In float16, unless a value is too large for that."""
    fits = np.abs(state).max() <= np.finfo(np.float16).max
    return state.astype(np.float16 if fits else np.float32)
