"""Whisper's encoder as a feature extractor: every layer's output for each 20 ms. Running it needs no PyTorch."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from dietsense.audio.encoders.mel import log_mel
from dietsense.audio.encoders.samples import sample_recordings
from dietsense.audio.encoders.settings import WHISPER_RATE, WHISPER_STEP, FeatureSettings
from dietsense.networks.network import TRANSFORMER_BACKENDS, Backend, Forward, Network

if TYPE_CHECKING:
    from torch import nn

#: Width and layers.
SIZES = {"whisper-tiny": (384, 4), "whisper-base": (512, 6), "whisper-small": (768, 12)}
_FRAME = round(WHISPER_STEP * WHISPER_RATE)
_LONGEST = 30 * WHISPER_RATE
_SHORTEST = round(0.16 * WHISPER_RATE)
_LEVEL = 0.05
#: The engine compiles its kernels anew for each length of input, so lengths are multiples of so many slices.
_PADDED_TO = 20


@dataclass(frozen=True)
class WhisperNetwork(Network):
    """Runs each clip alone, and masks its padding, so that nothing but the clip can affect its features."""

    TOLERANCE = 0.1
    FREE_AXES = (2,)

    def cpu_backends(self) -> tuple[Backend, ...]:
        """Return the candidates that suit a transformer."""
        return TRANSFORMER_BACKENDS

    def sample(self, seed: int) -> np.ndarray:
        """Return the input for five seconds of sound that is generated from the `seed`."""
        return padded_mel(sample_recordings(1, 5 * WHISPER_RATE, seed)[0])[0]

    def calibration(self) -> list[np.ndarray]:
        """Return no inputs. Real sound reaches values that no generated sound does, which must not be clipped."""
        return []

    def module(self) -> "nn.Module":
        """Return a new copy of the whole encoder."""
        from dietsense.audio.encoders.whisper_layers import HiddenStates

        return HiddenStates(self.name, self.weights, *SIZES[self.name])

    def encode(self, samples: np.ndarray, features: Sequence[FeatureSettings], forward: Forward) -> list[np.ndarray]:
        """Return one (frames, (layers + 1) × width) float16 bag of the clip's `samples`, run by `forward`.

        Past 30 s, a clip is cut in equal parts. `features` is not read, as Whisper has no options.
        """
        samples = np.pad(samples, (0, max(0, _SHORTEST - len(samples))))
        parts = np.array_split(samples, -(-len(samples) // _LONGEST))
        width, depth = SIZES[self.name]
        # One array from the start: an hour's frames are too large to join afterwards.
        frames = np.empty((len(samples) // _FRAME + len(parts), (depth + 1) * width), np.float16)
        done = 0
        for part in parts:
            mel, count = padded_mel(part)
            frames[done : done + count] = forward(mel)[:count]
            done += count
        return [frames[:done]]


@dataclass(frozen=True)
class WhisperSummaryNetwork(Network):
    """Summarises pieces of so many `samples` by the first `layers` of the Whisper `net`. The others are not run."""

    TOLERANCE = 0.02

    net: str
    layers: int
    samples: int

    def cpu_backends(self) -> tuple[Backend, ...]:
        """Return the candidates that suit a transformer."""
        return TRANSFORMER_BACKENDS

    def sample(self, seed: int) -> np.ndarray:
        """Return the input for eight pieces of sound that are generated from the `seed`."""
        return levelled_mel(sample_recordings(8, self.samples, seed))

    def module(self) -> "nn.Module":
        """Return a new copy of the encoder's first layers."""
        from dietsense.audio.encoders.whisper_layers import StateMoments

        return StateMoments(self.net, self.weights, SIZES[self.net][0], self.layers)


def padded_mel(samples: np.ndarray) -> tuple[np.ndarray, int]:
    """Return the input of a `WhisperNetwork` for a clip's `samples`, and the number of frames that are the clip's.

    The input is (1, bands + 1, slices). The last band is 1 for the clip's own slices, and 0 for the padding.
    """
    mel = log_mel(samples[None])
    slices = mel.shape[2]
    marked = np.pad(mel, [(0, 0), (0, 1), (0, 0)], constant_values=1)
    return np.pad(marked, [(0, 0), (0, 0), (0, -slices % _PADDED_TO)]), (slices + 1) // 2


def levelled_mel(pieces: np.ndarray) -> np.ndarray:
    """Return the input of a `WhisperSummaryNetwork` for (pieces, samples) `pieces`, each scaled to one level."""
    centred = pieces - pieces.mean(axis=1, keepdims=True)
    return log_mel(_LEVEL * centred / np.maximum(centred.std(axis=1, keepdims=True), 1e-9))
