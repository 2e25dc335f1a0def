"""Whisper's encoder in plain PyTorch."""

import torch
from torch import Tensor, nn
from torch.nn.functional import gelu

from dietsense.audio.encoders.mel import mel_filters
from dietsense.networks.transformer import Block

_BANDS, _POINTS, _HOP, _POSITIONS = 80, 400, 160, 1500
_FILTERS = torch.from_numpy(mel_filters(_POINTS, _BANDS, equal_area=True))


def log_mel(sounds: Tensor) -> Tensor:
    """From (batch, samples) to (batch, bands, slices). Each sound keeps the 80 dB below its own peak."""
    spectrum = torch.stft(sounds, _POINTS, _HOP, window=torch.hann_window(_POINTS), return_complex=True)
    logs = (_FILTERS @ spectrum[..., :-1].abs().square().contiguous()).clamp(min=1e-10).log10()
    return (torch.maximum(logs, logs.amax(dim=(1, 2), keepdim=True) - 8) + 4) / 4


class Network(nn.Module):
    def __init__(self, width: int, depth: int) -> None:
        super().__init__()
        self.conv1 = nn.Conv1d(_BANDS, width, 3, padding=1)
        self.conv2 = nn.Conv1d(width, width, 3, stride=2, padding=1)
        self.embed_positions = nn.Embedding.from_pretrained(torch.empty(_POSITIONS, width))
        self.blocks = nn.ModuleList(Block(width, 1e-5) for _ in range(depth))
        self.layer_norm = nn.LayerNorm(width)

    def convolved(self, mel: Tensor) -> Tensor:
        """(batch, frames, width)."""
        return gelu(self.conv2(gelu(self.conv1(mel)))).transpose(1, 2).contiguous()

    def states(self, convolved: Tensor, layers: int) -> list[Tensor]:
        """The frames with their position embeddings, cut to fit, and then the output of each of the first layers."""
        states = [convolved + self.embed_positions.weight[: convolved.shape[1]]]
        for layer in self.blocks[:layers]:
            states.append(layer(states[-1]))
        return states
