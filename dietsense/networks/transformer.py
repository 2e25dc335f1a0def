"""The blocks that Whisper, DINOv2 and SigLIP 2 share. Importing timm's or transformers' takes seconds."""

from collections.abc import Callable, Mapping, Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import gelu, scaled_dot_product_attention

Activation = Callable[[Tensor], Tensor]

#: The layers of a block.
_PARTS = ("norm1", "qkv", "proj", "norm2", "fc1", "fc2")
_HEAD_WIDTH = 64


class Block(nn.Module):
    """Attention and then a hidden layer, each on normalised (batch, tokens, width) input and added to it."""

    def __init__(self, width: int, epsilon: float, activation: Activation = gelu) -> None:
        super().__init__()
        self.norm1, self.norm2 = nn.LayerNorm(width, epsilon), nn.LayerNorm(width, epsilon)
        self.qkv, self.proj = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.fc1, self.fc2 = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)
        self.activation = activation
        self.heads = width // _HEAD_WIDTH

    def forward(self, hidden: Tensor, bias: Tensor | None = None) -> Tensor:
        """Return the next (batch, tokens, width) state after `hidden`. `bias` is added to the attention's logits."""
        projected = self.qkv(self.norm1(hidden)).unflatten(2, (3, self.heads, _HEAD_WIDTH))
        query, key, value = projected.permute(2, 0, 3, 1, 4)
        hidden = hidden + self.proj(scaled_dot_product_attention(query, key, value, bias).transpose(1, 2).flatten(2))
        return hidden + self.fc2(self.activation(self.fc1(self.norm2(hidden))))


def block_states(state: Mapping[str, Tensor], prefix: str, parts: Sequence[str], depth: int) -> dict[str, Tensor]:
    """Return the weights of the first `depth` blocks in the published `state`, named `blocks.N.PART`.

    There, the blocks' names start with `prefix`, and `parts` has the names of a block's layers, with a `?` where q, k
    and v are kept apart. A layer that is missing stays so.
    """
    renamed = {}
    for number in range(depth):
        for part, published_part in zip(_PARTS, parts, strict=True):
            names = dict.fromkeys(f"{prefix}.{number}.{published_part.replace('?', letter)}" for letter in "qkv")
            if not all(f"{name}.weight" in state for name in names):
                continue
            weights = [state[f"{name}.weight"] for name in names]
            biases = [
                state.get(f"{name}.bias", weight.new_zeros(len(weight)))
                for name, weight in zip(names, weights, strict=True)
            ]
            for kind, tensors in (("weight", weights), ("bias", biases)):
                renamed[f"blocks.{number}.{part}.{kind}"] = torch.cat(tensors) if len(tensors) > 1 else tensors[0]
    return renamed
