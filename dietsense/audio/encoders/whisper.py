"""Whisper's encoder as a feature extractor: every layer's output for each 20 ms."""

from collections.abc import Sequence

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

    def encode(self, samples: np.ndarray, layers: Sequence[str | None]) -> list[np.ndarray]:
        """A single (frames, (layers + 1) × width) float16 array. Past 30 s, a clip is cut in equal parts."""
        samples = np.pad(samples, (0, max(0, _SHORTEST - len(samples))))
        parts = np.array_split(samples, -(-len(samples) // _LONGEST))
        # One array from the start: an hour's frames are too large to join afterwards.
        frames, done = np.empty((len(samples) // _FRAME + len(parts), self.features), np.float16), 0
        for part in parts:
            mel = self.log_mel(part, sampling_rate=WHISPER_RATE, padding="longest", return_tensors="pt")
            own = self.forward(mel.input_features).half().numpy()
            frames[done : done + len(own)] = own
            done += len(own)
        return [frames[:done]]

    def _hidden_states(self, mel: Tensor) -> Tensor:
        """What transformers calls `hidden_states`, side by side, with position embeddings cut to fit."""
        network = self.network
        hidden = gelu(network.conv2(gelu(network.conv1(mel)))).transpose(1, 2)  # (1, frames, width)
        hidden = hidden + network.embed_positions.weight[: hidden.shape[1]]
        states = []
        for layer in network.layers:
            states.append(hidden)
            hidden = layer(hidden, None)
        return torch.cat([*states, network.layer_norm(hidden)], dim=2)[0]
