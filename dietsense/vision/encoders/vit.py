"""The vision transformer of DINOv2 and SigLIP 2, in PyTorch."""

from itertools import product

import torch
from torch import Tensor, nn
from torch.nn.functional import gelu, interpolate

from dietsense.errors import WeightsError
from dietsense.networks.imagenet import Normalisation
from dietsense.networks.pytorch_engine import load_into
from dietsense.networks.transformer import Activation, Block, block_states
from dietsense.networks.weights import Weights

DEPTH = 12

_DINO_PARTS = ("norm1", "attn.qkv", "attn.proj", "norm2", "mlp.fc1", "mlp.fc2")
#: DINOv2's layers whose outputs have a learnt scale, which moves into their weights.
_DINO_SCALED = {"proj": "ls1", "fc2": "ls2"}
_SIGLIP_PARTS = ("layer_norm1", "self_attn.?_proj", "self_attn.out_proj", "layer_norm2", "mlp.fc1", "mlp.fc2")


class VisionTransformer(nn.Module):
    """From (1, side, side, 3) bytes to (tokens, width). The `leading` tokens, if any, come before the patches."""

    def __init__(
        self,
        normalisation: Normalisation,
        *,
        width: int,
        depth: int,
        patch: int,
        grid: int,
        leading: int,
        activation: Activation,
    ) -> None:
        super().__init__()
        self.normalisation = normalisation
        self.embed = nn.Conv2d(3, width, patch, patch)
        self.leading = nn.Parameter(torch.empty(1, leading, width))
        self.positions = nn.Parameter(torch.empty(1, grid**2, width))
        self.blocks = nn.ModuleList(Block(width, 1e-6, activation) for _ in range(depth))
        self.norm = nn.LayerNorm(width, 1e-6)

    def forward(self, pixels: Tensor) -> Tensor:
        patches = self.embed(self.normalisation(pixels)).flatten(2).transpose(1, 2) + self.positions
        hidden = torch.cat([self.leading, patches], dim=1)
        for block in self.blocks:
            hidden = block(hidden)
        tokens: Tensor = self.norm(hidden)[0]
        return tokens.half()


def build_dinov2(weights: Weights, *, width: int, patch: int, grid: int) -> VisionTransformer:
    """Return DINOv2 from timm's `weights`, for `grid` × `grid` patches of `patch` pixels and tokens of `width`."""
    published = weights.tensors()
    state = published | block_states(published, "blocks", _DINO_PARTS, DEPTH)
    try:
        first, patches = published["pos_embed"].float().tensor_split([1], dim=1)
        trained = patches.mT.unflatten(2, (round(patches.shape[1] ** 0.5), -1))
        state["positions"] = interpolate(trained, grid, mode="bicubic", antialias=True).flatten(2).mT
        state["leading"] = published["cls_token"] + first
        for kind in ("weight", "bias"):
            state[f"embed.{kind}"] = published[f"patch_embed.proj.{kind}"]
            for number, (layer, scale) in product(range(DEPTH), _DINO_SCALED.items()):
                name = f"blocks.{number}.{layer}.{kind}"
                state[name] = (state[name].t() * published[f"blocks.{number}.{scale}.gamma"]).t()
    except KeyError as error:
        raise WeightsError(f"These are not dinov2 weights: {error} is missing.") from error
    with torch.device("meta"):
        module = VisionTransformer(
            Normalisation(), width=width, depth=DEPTH, patch=patch, grid=grid, leading=1, activation=gelu
        )
    load_into(module, state, "dinov2")
    return module


def build_siglip2(weights: Weights, *, width: int, depth: int, patch: int, grid: int) -> VisionTransformer:
    """Return SigLIP 2's vision half, without its pooling head, from transformers' `weights`.

    It takes `grid` × `grid` patches of `patch` pixels, and gives tokens of `width` after `depth` layers.
    """
    published = weights.tensors("vision_model.")
    state = block_states(published, "encoder.layers", _SIGLIP_PARTS, depth) | {"leading": torch.empty(1, 0, width)}
    try:
        state["positions"] = published["embeddings.position_embedding.weight"][None]
        for kind in ("weight", "bias"):
            state[f"embed.{kind}"] = published[f"embeddings.patch_embedding.{kind}"]
            state[f"norm.{kind}"] = published[f"post_layernorm.{kind}"]
    except KeyError as error:
        raise WeightsError(f"These are not siglip2 weights: {error} is missing.") from error
    with torch.device("meta"):
        module = VisionTransformer(
            Normalisation([0.5] * 3, [0.5] * 3),
            width=width,
            depth=depth,
            patch=patch,
            grid=grid,
            leading=0,
            activation=tanh_gelu,
        )
    load_into(module, state, "siglip2")
    return module


def tanh_gelu(values: Tensor) -> Tensor:
    """Return SigLIP 2's activation of `values`."""
    return gelu(values, approximate="tanh")
