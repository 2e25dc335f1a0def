"""Whisper's encoder as a feature extractor: every layer's output for each 20 ms."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import gelu
from transformers import WhisperConfig, WhisperFeatureExtractor
from transformers.models.whisper import modeling_whisper

from dietsense.audio.encoders.settings import WHISPER_RATE, WHISPER_STEP, FeatureSettings
from dietsense.networks.inference import Forward, load_into
from dietsense.networks.weights import Weights

#: Width, layers and attention heads.
SIZES = {"whisper-tiny": (384, 4, 6), "whisper-base": (512, 6, 8), "whisper-small": (768, 12, 12)}
_FRAME = round(WHISPER_STEP * WHISPER_RATE)
_LONGEST = 30 * WHISPER_RATE
_SHORTEST = round(0.16 * WHISPER_RATE)
_LEVEL = 0.05


class WhisperEncoder:
    """Runs each clip alone and at its true length, so that no padding and no other clip can affect it."""

    def __init__(self, settings: FeatureSettings, weights: Weights, device: torch.device) -> None:
        width, depth, heads = SIZES[settings.net]
        config = WhisperConfig(
            d_model=width,
            encoder_layers=depth,
            encoder_attention_heads=heads,
            encoder_ffn_dim=4 * width,
            attn_implementation="sdpa",
        )
        with torch.device("meta"):
            self.network = modeling_whisper.WhisperEncoder(config)
        state = {
            name.removeprefix("model.").removeprefix("encoder."): value for name, value in weights.tensors().items()
        }
        load_into(self.network, state, settings.net)
        self.network.to(device)
        self.features = (depth + 1) * width
        self.log_mel = WhisperFeatureExtractor()
        self.forward = Forward(self._hidden_states, device)
        self.early = [Forward(partial(self._moments, layers), device) for layers in range(depth + 1)]

    def encode(self, samples: np.ndarray, layers: Sequence[str | None]) -> list[np.ndarray]:
        """A single (frames, (layers + 1) × width) float16 array. Past 30 s, a clip is cut in equal parts."""
        samples = np.pad(samples, (0, max(0, _SHORTEST - len(samples))))
        parts = np.array_split(samples, -(-len(samples) // _LONGEST))
        # One array from the start: an hour's frames are too large to join afterwards.
        frames, done = np.empty((len(samples) // _FRAME + len(parts), self.features), np.float16), 0
        for part in parts:
            own = self.forward(self._log_mels([part])).half().numpy()
            frames[done : done + len(own)] = own
            done += len(own)
        return [frames[:done]]

    def summarise(self, pieces: np.ndarray, layers: int) -> np.ndarray:
        """From (pieces, samples) to each piece's means, then deviations, of the first `layers` and their input.

        Each piece is scaled to one level first. The other layers are not run.
        """
        centred = pieces - pieces.mean(axis=1, keepdims=True)
        scaled = _LEVEL * centred / np.maximum(centred.std(axis=1, keepdims=True), 1e-9)
        return self.early[layers](self._log_mels(list(scaled))).numpy()

    def _log_mels(self, sounds: list[np.ndarray]) -> Tensor:
        return self.log_mel(sounds, sampling_rate=WHISPER_RATE, padding="longest", return_tensors="pt").input_features

    def _moments(self, layers: int, mel: Tensor) -> Tensor:
        states = [self._convolved(mel)]
        hidden = self._placed(states[0])
        for layer in self.network.layers[:layers]:
            hidden = layer(hidden, None)
            states.append(hidden)
        frames = torch.cat(states, dim=2).float()
        mean = frames.mean(dim=1, keepdim=True)
        return torch.cat([mean[:, 0], (frames - mean).square_().mean(dim=1).sqrt_()], dim=1)

    def _convolved(self, mel: Tensor) -> Tensor:
        """(batch, frames, width)."""
        return gelu(self.network.conv2(gelu(self.network.conv1(mel)))).transpose(1, 2)

    def _placed(self, hidden: Tensor) -> Tensor:
        return hidden + self.network.embed_positions.weight[: hidden.shape[1]]

    def _hidden_states(self, mel: Tensor) -> Tensor:
        """What transformers calls `hidden_states`, side by side, with position embeddings cut to fit."""
        network, hidden, states = self.network, self._placed(self._convolved(mel)), []
        for layer in network.layers:
            states.append(hidden)
            hidden = layer(hidden, None)
        return torch.cat([*states, network.layer_norm(hidden)], dim=2)[0]
