"""SigLIP 2's vision half (Tschannen et al. 2025), whose vectors lie in the same space as those of names."""

from dataclasses import dataclass

import torch
from PIL import Image
from torch import Tensor
from torch.nn.functional import layer_norm, linear, normalize

from dietsense.errors import WeightsError
from dietsense.networks.inference import Forward
from dietsense.networks.loading import once_per_process
from dietsense.networks.transformer import block_states
from dietsense.networks.weights import Weights, fetch
from dietsense.runtime import Runtime
from dietsense.storage.store import Arrays
from dietsense.vision.encoders.encoding import EncoderId
from dietsense.vision.encoders.vit import DEPTH, VisionTransformer
from dietsense.vision.photos import square

SIGLIP_DIM = 768
SIGLIP_GRID = 14

_SIDE, _HEADS = 224, 12
_PARTS = ("layer_norm1", "self_attn.?_proj", "self_attn.out_proj", "layer_norm2", "mlp.fc1", "mlp.fc2")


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
        vectors = normalize(hidden + through("mlp.fc2", _gelu(through("mlp.fc1", normed))), dim=1)
        return vectors[:-1], vectors[-1]


def _gelu(values: Tensor) -> Tensor:
    """GELU's tanh form, as x σ(2 √(2/π) (x + 0.044715 x³)). PyTorch's own takes several times as long on a CPU."""
    return values.square().mul_(0.0713548163).add_(1.5957691216).mul_(values).sigmoid_().mul_(values)


@once_per_process
def _pooling_head(encoder: Siglip2, runtime: Runtime) -> dict[str, Tensor]:
    return {name: tensor.float() for name, tensor in encoder.weights(runtime).tensors("vision_model.head.").items()}


@once_per_process
def _load(encoder: Siglip2, runtime: Runtime) -> Forward:
    theirs = encoder.weights(runtime).tensors("vision_model.")
    state = block_states(theirs, "encoder.layers", _PARTS, DEPTH) | {"leading": torch.empty(1, 0, SIGLIP_DIM)}
    try:
        state["positions"] = theirs["embeddings.position_embedding.weight"][None]
        for kind in ("weight", "bias"):
            state[f"embed.{kind}"] = theirs[f"embeddings.patch_embedding.{kind}"]
            state[f"norm.{kind}"] = theirs[f"post_layernorm.{kind}"]
    except KeyError as error:
        raise WeightsError(f"These are not siglip2 weights: {error} is missing.") from error
    with torch.device("meta"):
        network = VisionTransformer(SIGLIP_DIM, _SIDE // SIGLIP_GRID, SIGLIP_GRID, 0, _gelu)
    return network.ready(encoder.identity.net, state, runtime)
