"""Whisper's encoder as a feature extractor: every layer's output for each 20 ms."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor

from dietsense.audio.encoders.samples import calibration_sounds
from dietsense.audio.encoders.settings import WHISPER_RATE, WHISPER_STEP, FeatureSettings
from dietsense.audio.encoders.whisper_layers import Network, log_mel
from dietsense.networks.inference import Forward, load_into
from dietsense.networks.transformer import block_states, in_int8
from dietsense.networks.weights import Weights

#: Width and layers.
SIZES = {"whisper-tiny": (384, 4), "whisper-base": (512, 6), "whisper-small": (768, 12)}
_PARTS = ("self_attn_layer_norm", "self_attn.?_proj", "self_attn.out_proj", "final_layer_norm", "fc1", "fc2")
_FRAME = round(WHISPER_STEP * WHISPER_RATE)
_LONGEST = 30 * WHISPER_RATE
_SHORTEST = round(0.16 * WHISPER_RATE)
_LEVEL = 0.05


class WhisperEncoder:
    """Runs each clip alone and at its true length, so that no padding and no other clip can affect it."""

    def __init__(self, settings: FeatureSettings, weights: Weights, device: torch.device) -> None:
        width, depth = SIZES[settings.net]
        with torch.device("meta"):
            self.network = Network(width, depth)
        state = {
            name.removeprefix("model.").removeprefix("encoder."): value for name, value in weights.tensors().items()
        }
        load_into(self.network, state | block_states(state, "layers", _PARTS, depth), settings.net)
        self.network.to(device)
        if settings.precision == "int8":
            sample = log_mel(torch.from_numpy(calibration_sounds(5, _SHORTEST, seed=1)[1:].reshape(1, -1)))
            (tokens,) = self.network.states(self.network.convolved(sample), 0)
            self.network.blocks = in_int8(settings.net, self.network.blocks, tokens)
        self.features = (depth + 1) * width
        self.forward = Forward(self._hidden_states, device)
        self.early = [Forward(partial(self._moments, layers), device) for layers in range(depth + 1)]

    def encode(self, samples: np.ndarray, layers: Sequence[str | None]) -> list[np.ndarray]:
        """A single (frames, (layers + 1) × width) float16 array. Past 30 s, a clip is cut in equal parts."""
        samples = np.pad(samples, (0, max(0, _SHORTEST - len(samples))))
        parts = np.array_split(samples, -(-len(samples) // _LONGEST))
        # One array from the start: an hour's frames are too large to join afterwards.
        frames, done = np.empty((len(samples) // _FRAME + len(parts), self.features), np.float16), 0
        for part in parts:
            own = self.forward(log_mel(torch.from_numpy(part[None]).float())).half().numpy()
            frames[done : done + len(own)] = own
            done += len(own)
        return [frames[:done]]

    def summarise(self, pieces: np.ndarray, layers: int) -> np.ndarray:
        """From (pieces, samples) to each piece's means, then deviations, of the first `layers` and their input.

        Each piece is scaled to one level first. The other layers are not run.
        """
        centred = pieces - pieces.mean(axis=1, keepdims=True)
        scaled = _LEVEL * centred / np.maximum(centred.std(axis=1, keepdims=True), 1e-9)
        return self.early[layers](log_mel(torch.from_numpy(scaled).float())).numpy()

    def _moments(self, layers: int, mel: Tensor) -> Tensor:
        convolved = self.network.convolved(mel)
        states = [own.float() for own in (convolved, *self.network.states(convolved, layers)[1:])]
        means = [own.mean(dim=1) for own in states]
        squares = [(own - mean[:, None]).square_().mean(dim=1) for own, mean in zip(states, means, strict=True)]
        return torch.cat([*means, torch.cat(squares, dim=1).sqrt_()], dim=1)

    def _hidden_states(self, mel: Tensor) -> Tensor:
        """What transformers calls `hidden_states`, side by side."""
        *states, last = self.network.states(self.network.convolved(mel), len(self.network.blocks))
        return torch.cat([*states, self.network.layer_norm(last)], dim=2)[0]
