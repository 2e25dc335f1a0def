"""Whisper's encoder in plain PyTorch."""

import torch
from torch import Tensor, nn
from torch.nn.functional import gelu

from dietsense.audio.encoders.mel import WHISPER_BANDS
from dietsense.networks.pytorch_engine import load_into
from dietsense.networks.transformer import Block, block_states
from dietsense.networks.weights import Weights

_POSITIONS = 1500
_NO_ATTENTION = 10_000  # logits
_PARTS = ("self_attn_layer_norm", "self_attn.?_proj", "self_attn.out_proj", "final_layer_norm", "fc1", "fc2")


class WhisperLayers(nn.Module):
    """The convolutions and the first `depth` blocks of the network `net`, with its `weights`."""

    def __init__(self, net: str, weights: Weights, width: int, depth: int) -> None:
        super().__init__()
        with torch.device("meta"):
            self.conv1 = nn.Conv1d(WHISPER_BANDS, width, 3, padding=1)
            self.conv2 = nn.Conv1d(width, width, 3, stride=2, padding=1)
            self.embed_positions = nn.Embedding.from_pretrained(torch.empty(_POSITIONS, width))
            self.blocks = nn.ModuleList(Block(width, 1e-5) for _ in range(depth))
            self.layer_norm = nn.LayerNorm(width)
        published = weights.tensors().items()
        state = {name.removeprefix("model.").removeprefix("encoder."): tensor for name, tensor in published}
        load_into(self, state | block_states(state, "layers", _PARTS, depth), net)

    def states(self, convolved: Tensor, bias: Tensor | None = None) -> list[Tensor]:
        """Return the `convolved` frames with their position embeddings, cut to fit, and then each block's output.

        All are (batch, frames, width). `bias` is added to the attention's logits.
        """
        states = [convolved + self.embed_positions.weight[: convolved.shape[1]]]
        for block in self.blocks:
            states.append(block(states[-1], bias))
        return states


class HiddenStates(WhisperLayers):
    """For one clip's `padded_mel`, what transformers calls `hidden_states`, side by side and in float16."""

    def forward(self, padded: Tensor) -> Tensor:
        """Return the (frames, (layers + 1) × width) states for the (1, bands + 1, slices) `padded` input."""
        mel, is_sound = padded[:, :WHISPER_BANDS], padded[:, WHISPER_BANDS:]
        convolved = gelu(self.conv2(gelu(self.conv1(mel)) * is_sound)).transpose(1, 2)
        ignore_padding = (is_sound[:, None, :, ::2] - 1) * _NO_ATTENTION
        *states, last = self.states(convolved, ignore_padding)
        return torch.cat([*states, self.layer_norm(last)], dim=2)[0].half()


class StateMoments(WhisperLayers):
    """For each piece of sound, the means and then the deviations of the blocks' input and outputs."""

    def forward(self, mel: Tensor) -> Tensor:
        """Return the (pieces, 2 × (layers + 1) × width) moments for the (pieces, bands, slices) `mel`."""
        convolved = gelu(self.conv2(gelu(self.conv1(mel)))).transpose(1, 2)
        states = [state.float() for state in (convolved, *self.states(convolved)[1:])]
        means = [state.mean(dim=1) for state in states]
        variances = [(state - mean[:, None]).square().mean(dim=1) for state, mean in zip(states, means, strict=True)]
        return torch.cat([*means, torch.cat(variances, dim=1).sqrt()], dim=1)
