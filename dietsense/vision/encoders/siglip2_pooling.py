"""From SigLIP 2's stored tokens to vectors that can be compared with those of names."""

import torch
from torch import Tensor
from torch.nn.functional import layer_norm, linear, normalize

from dietsense.networks.loading import once_per_process
from dietsense.runtime import Runtime
from dietsense.storage.store import Arrays
from dietsense.vision.encoders.siglip2 import SHAPES, Siglip2
from dietsense.vision.encoders.vit import tanh_gelu


def pool_regions(encoder: Siglip2, encoded: Arrays, shares: Tensor, runtime: Runtime) -> tuple[Tensor, Tensor]:
    """Return the (regions, width) unit vectors of an `encoded` photo's regions, and the (width,) one of the whole.

    The pooling head of the `encoder` makes both, with the weights that the `runtime` finds. For a region, its (regions,
    tokens) `shares` stand in for the head's attention.
    """
    head = _pooling_head(encoder, runtime.for_worker())
    shape = SHAPES[encoder.identity.net]
    tokens = torch.from_numpy(encoded["bag"]).float()
    queries, keys, values = head["attention.in_proj_weight"].chunk(3)
    query_bias, _, value_bias = head["attention.in_proj_bias"].chunk(3)
    query = linear(head["probe"][0, 0], queries, query_bias).view(shape.heads, 1, -1)
    by_head = (shape.heads, -1, shape.width)
    attention = (query @ keys.view(by_head) @ tokens.T / query.shape[-1] ** 0.5).softmax(dim=-1)
    whole = (attention @ tokens @ values.view(by_head).mT).view(1, -1)
    hidden = torch.cat([linear(normalize(shares, p=1, dim=1) @ tokens, values), whole]) + value_bias

    def through(name: str, inputs: Tensor) -> Tensor:
        return linear(inputs, head[f"{name}.weight"], head[f"{name}.bias"])

    hidden = through("attention.out_proj", hidden)
    normed = layer_norm(hidden, [shape.width], head["layernorm.weight"], head["layernorm.bias"], 1e-6)
    vectors = normalize(hidden + through("mlp.fc2", tanh_gelu(through("mlp.fc1", normed))), dim=1)
    return vectors[:-1], vectors[-1]


@once_per_process
def _pooling_head(encoder: Siglip2, runtime: Runtime) -> dict[str, Tensor]:
    return {name: tensor.float() for name, tensor in encoder.weights(runtime).tensors("vision_model.head.").items()}
