"""What an `hf:` model takes and gives. Architectures state that in many ways, so it is measured once and kept."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np

import dietsense
from dietsense.audio.encoders.samples import sample_recordings
from dietsense.errors import UsageError
from dietsense.networks.loading import once_per_process
from dietsense.networks.weights import Weights
from dietsense.storage.store import Arrays, Store

#: Attention's memory grows with the square of the length.
_LONGEST_SECONDS = 30
#: The lengths of two trial sounds. They lie a whole number of frames apart for all the usual steps.
_TRIAL_SECONDS = (1, 4.84)
_SHORTEST_SECONDS = (0.025, 0.05, 0.1, 0.2, 0.5)
_AST_SLICE_SECONDS = 0.01


@dataclass(frozen=True)
class Facts:
    """A model takes from `shortest` to `longest` samples at its `rate`. Its input has a `shape`, where -1 is free.

    `steps` has the seconds between the frames of each hidden state and, last, of the output. `widths` has their widths.
    """

    rate: int
    shortest: int
    longest: int
    shape: tuple[int, ...]
    steps: tuple[float, ...]
    widths: tuple[int, ...]

    @property
    def is_padded(self) -> bool:
        """Whether every clip is padded to the `longest`, as for Whisper."""
        return -1 not in self.shape

    @property
    def depth(self) -> int:
        """The number of the last hidden state. State 0 is the input of the first layer."""
        return len(self.steps) - 2


@once_per_process
def facts_of(net: str, weights: Weights) -> Facts:
    """Return the facts of the model `net`, whose `weights` are those of its folder."""

    def measured() -> Arrays:
        return {"facts": np.frombuffer(msgspec.json.encode(_measure(net, weights)), np.uint8)}

    store = Store.cached("networks", {"release": dietsense.__version__})
    return msgspec.json.decode(store.remembered(f"facts-{weights.sha256}", measured)["facts"].tobytes(), type=Facts)


def _measure(net: str, weights: Weights) -> Facts:
    import torch

    from dietsense.audio.encoders.hf.loading import load_encoder, load_extractor, model_input, quietly, states_of

    encoder = load_encoder(net, weights)
    extractor = load_extractor(net, weights)
    rate = extractor.sampling_rate

    def shapes(seconds: float) -> list[tuple[int, ...]]:
        """The input's, and then each state's."""
        values = model_input(extractor, sample_recordings(1, round(seconds * rate), seed=0)[0])
        states = states_of(encoder, torch.from_numpy(values))
        if not all(state.ndim == 2 and len(state) and state.isfinite().all() for state in states):
            raise UsageError(f"{net} is no audio encoder: its hidden states are not finite frames.")
        return [values.shape, *(tuple(state.shape) for state in states)]

    def shortest() -> float:
        for seconds in _SHORTEST_SECONDS:
            with suppress(Exception):  # each architecture refuses in its own way
                shapes(seconds)
                return seconds
        return _TRIAL_SECONDS[0]

    with quietly(net), torch.no_grad():
        (short_input, *short_states), (long_input, *long_states) = map(shapes, _TRIAL_SECONDS)
        if short_input == long_input:
            longest, steps = _padded_length(encoder.config, extractor, [frames for frames, _ in long_states])
        else:
            longest = _LONGEST_SECONDS * rate
            added = _TRIAL_SECONDS[1] - _TRIAL_SECONDS[0]
            steps = [added / (long[0] - short[0]) for short, long in zip(short_states, long_states, strict=True)]
        return Facts(
            rate=rate,
            shortest=round(shortest() * rate),
            longest=longest,
            shape=tuple(size if size == other else -1 for size, other in zip(short_input, long_input, strict=True)),
            steps=tuple(round(step, 8) for step in steps),
            widths=tuple(width for _, width in long_states),
        )


def _padded_length(config: Any, extractor: Any, frames: list[int]) -> tuple[int, list[float]]:
    """The samples that every clip is padded to, and the step of each state, which has so many `frames`."""
    from dietsense.audio.encoders.hf.loading import AST

    if config.model_type == AST:
        seconds = extractor.max_length * _AST_SLICE_SECONDS
        return round(seconds * extractor.sampling_rate), [config.time_stride * _AST_SLICE_SECONDS] * len(frames)
    return extractor.n_samples, [extractor.n_samples / extractor.sampling_rate / count for count in frames]
