"""SigLIP 2's vision half (Tschannen et al. 2025), whose vectors lie in the same space as those of names."""

from dataclasses import dataclass

import torch
from PIL import Image
from torch import Tensor
from torch.nn.functional import gelu, layer_norm, linear, normalize

from dietsense.errors import WeightsError
from dietsense.networks.inference import Forward, load_into
from dietsense.networks.loading import once_per_process
from dietsense.networks.weights import Weights, fetch
from dietsense.runtime import Runtime
from dietsense.storage.store import Arrays
from dietsense.vision.encoders.encoding import EncoderId
from dietsense.vision.photos import square

SIGLIP_DIM = 768
SIGLIP_GRID = 14

_SIDE, _HEADS, _DEPTH = 224, 12, 12
_BLOCK_NAMES = {"layer_norm1": "norm1", "layer_norm2": "norm2", "self_attn.out_proj": "attn.proj"}
_BLOCK_NAMES |= {"mlp.fc1": "mlp.fc1", "mlp.fc2": "mlp.fc2"}


@dataclass(frozen=True)
class Siglip2:
    """Its `bag` is the last layer's 14 × 14 tokens."""

    identity: EncoderId

    def weights(self, runtime: Runtime) -> Weights:
        return fetch(self.identity.net, runtime.weights, expect=self.identity.weights)

    def encode(self, photo: Image.Image, runtime: Runtime, key: str = "0") -> Arrays:
        pixels = torch.from_numpy(square(photo, _SIDE)).movedim(-1, 0) / 127.5 - 1
        return {"bag": _load(self, runtime.for_worker())(pixels[None])[0].half().numpy()}

    def pool(self, encoded: Arrays, shares: Tensor, runtime: Runtime) -> tuple[Tensor, Tensor]:
        """Unit vectors for each region, and for the whole photo.

        The model's own pooling head makes both. For a region, its (regions, tokens) `shares` stand in for the
        head's attention.
        """
        head, tokens = _pooling_head(self, runtime.for_worker()), torch.from_numpy(encoded["bag"]).float()
        (queries, keys, values), (query_bias, _, value_bias) = (
            head[f"attention.in_proj_{part}"].chunk(3) for part in ("weight", "bias")
        )
        query = linear(head["probe"][0, 0], queries, query_bias).view(_HEADS, 1, -1)
        by_head = (_HEADS, -1, SIGLIP_DIM)
        attention = (query @ keys.view(by_head) @ tokens.T / query.shape[-1] ** 0.5).softmax(dim=-1)
        whole = (attention @ tokens @ values.view(by_head).mT).view(1, -1)
        hidden = torch.cat([linear(normalize(shares, p=1, dim=1) @ tokens, values), whole]) + value_bias

        def through(name: str, inputs: Tensor) -> Tensor:
            return linear(inputs, head[f"{name}.weight"], head[f"{name}.bias"])

        hidden = through("attention.out_proj", hidden)
        normed = layer_norm(hidden, [SIGLIP_DIM], head["layernorm.weight"], head["layernorm.bias"], 1e-6)
        vectors = normalize(hidden + through("mlp.fc2", gelu(through("mlp.fc1", normed), approximate="tanh")), dim=1)
        return vectors[:-1], vectors[-1]


@once_per_process
def _pooling_head(encoder: Siglip2, runtime: Runtime) -> dict[str, Tensor]:
    return {name: tensor.float() for name, tensor in encoder.weights(runtime).tensors("vision_model.head.").items()}


@once_per_process
def _load(encoder: Siglip2, runtime: Runtime) -> Forward:
    """As timm's transformer, which DINOv2 has loaded already. Importing transformers would take seconds more."""
    from timm.models.vision_transformer import VisionTransformer

    theirs, device = encoder.weights(runtime).tensors("vision_model."), runtime.torch_device()
    try:
        state = {"pos_embed": theirs["embeddings.position_embedding.weight"][None]}
        for part in ("weight", "bias"):
            state[f"patch_embed.proj.{part}"] = theirs[f"embeddings.patch_embedding.{part}"]
            state[f"norm.{part}"] = theirs[f"post_layernorm.{part}"]
            for depth in range(_DEPTH):
                layer, block = f"encoder.layers.{depth}", f"blocks.{depth}"
                state |= {f"{block}.{new}.{part}": theirs[f"{layer}.{old}.{part}"] for old, new in _BLOCK_NAMES.items()}
                state[f"{block}.attn.qkv.{part}"] = torch.cat(
                    [theirs[f"{layer}.self_attn.{x}_proj.{part}"] for x in "qkv"]
                )
    except KeyError as error:
        raise WeightsError(f"These are not siglip2 weights: {error} is missing.") from error
    with torch.device("meta"):
        network = VisionTransformer(
            num_classes=0, global_pool="", class_token=False, act_layer="gelu_tanh", weight_init="skip"
        )
    load_into(network, state, encoder.identity.net)
    return Forward(network.to(device), device)
