"""Whisper's encoder in plain PyTorch, under the published weights' names. Importing transformers' takes seconds."""

import torch
from torch import Tensor, nn
from torch.nn.functional import gelu, scaled_dot_product_attention

from dietsense.audio.encoders.mel import mel_filters

_BANDS, _POINTS, _HOP, _POSITIONS = 80, 400, 160, 1500
_FILTERS = torch.from_numpy(mel_filters(_POINTS, _BANDS, equal_area=True))


def log_mel(sounds: Tensor) -> Tensor:
    """From (batch, samples) to (batch, bands, slices). Each sound keeps the 80 dB below its own peak."""
    spectrum = torch.stft(sounds, _POINTS, _HOP, window=torch.hann_window(_POINTS), return_complex=True)
    logs = (_FILTERS @ spectrum[..., :-1].abs().square().contiguous()).clamp(min=1e-10).log10()
    return (torch.maximum(logs, logs.amax(dim=(1, 2), keepdim=True) - 8) + 4) / 4


class Attention(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.q_proj, self.v_proj, self.out_proj = (nn.Linear(width, width) for _ in range(3))
        self.k_proj = nn.Linear(width, width, bias=False)

    def forward(self, hidden: Tensor) -> Tensor:
        parts = (own(hidden) for own in (self.q_proj, self.k_proj, self.v_proj))
        query, key, value = (part.unflatten(2, (self.heads, -1)).transpose(1, 2) for part in parts)
        return self.out_proj(scaled_dot_product_attention(query, key, value).transpose(1, 2).flatten(2))


class Layer(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.self_attn_layer_norm, self.self_attn = nn.LayerNorm(width), Attention(width, heads)
        self.final_layer_norm = nn.LayerNorm(width)
        self.fc1, self.fc2 = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)

    def forward(self, hidden: Tensor) -> Tensor:
        hidden = hidden + self.self_attn(self.self_attn_layer_norm(hidden))
        return hidden + self.fc2(gelu(self.fc1(self.final_layer_norm(hidden))))


class Network(nn.Module):
    def __init__(self, width: int, depth: int, heads: int) -> None:
        super().__init__()
        self.conv1 = nn.Conv1d(_BANDS, width, 3, padding=1)
        self.conv2 = nn.Conv1d(width, width, 3, stride=2, padding=1)
        self.embed_positions = nn.Embedding.from_pretrained(torch.empty(_POSITIONS, width))
        self.layers = nn.ModuleList(Layer(width, heads) for _ in range(depth))
        self.layer_norm = nn.LayerNorm(width)

    def convolved(self, mel: Tensor) -> Tensor:
        """(batch, frames, width)."""
        return gelu(self.conv2(gelu(self.conv1(mel)))).transpose(1, 2).contiguous()

    def states(self, convolved: Tensor, layers: int) -> list[Tensor]:
        """The frames with their position embeddings, cut to fit, and then the output of each of the first layers."""
        states = [convolved + self.embed_positions.weight[: convolved.shape[1]]]
        for layer in self.layers[:layers]:
            states.append(layer(states[-1]))
        return states
