"""DINOv2 ViT-S/14 on the whole photo."""

from dataclasses import dataclass
from itertools import product

import torch
from PIL import Image
from torch.nn.functional import gelu, interpolate

from dietsense.errors import WeightsError
from dietsense.networks.inference import Forward
from dietsense.networks.loading import once_per_process
from dietsense.networks.transformer import block_states
from dietsense.networks.weights import Weights, fetch
from dietsense.runtime import Runtime
from dietsense.storage.store import Arrays
from dietsense.vision.encoders.encoding import EncoderId
from dietsense.vision.encoders.imagenet import normalise
from dietsense.vision.encoders.vit import DEPTH, VisionTransformer
from dietsense.vision.photos import square

DINO_DIM = 384
TOKEN_GRID = 28

_PATCH = 14
_SIDE = _PATCH * TOKEN_GRID
_PARTS = ("norm1", "attn.qkv", "attn.proj", "norm2", "mlp.fc1", "mlp.fc2")
#: The layers whose outputs have a learnt scale, which moves into their weights.
_SCALED = {"proj": "ls1", "fc2": "ls2"}


@dataclass(frozen=True)
class Dinov2:
    """Its `bag` is the class token, then 28 × 28 patch tokens."""

    identity: EncoderId

    def weights(self, runtime: Runtime) -> Weights:
        return fetch(self.identity.net, runtime.weights, expect=self.identity.weights)

    def encode(self, photo: Image.Image, runtime: Runtime, key: str = "0") -> Arrays:
        pixels = normalise(square(photo, _SIDE, Image.Resampling.BICUBIC))
        return {"bag": _load(self, runtime.for_worker())(pixels[None])[0].half().numpy()}


@once_per_process
def _load(encoder: Dinov2, runtime: Runtime) -> Forward:
    theirs = encoder.weights(runtime).tensors()
    state = theirs | block_states(theirs, "blocks", _PARTS, DEPTH)
    try:
        first, patches = theirs["pos_embed"].float().tensor_split([1], dim=1)
        grid = patches.mT.unflatten(2, (round(patches.shape[1] ** 0.5), -1))
        state["positions"] = interpolate(grid, TOKEN_GRID, mode="bicubic", antialias=True).flatten(2).mT
        state["leading"] = theirs["cls_token"] + first
        for kind in ("weight", "bias"):
            state[f"embed.{kind}"] = theirs[f"patch_embed.proj.{kind}"]
            for number, (layer, scale) in product(range(DEPTH), _SCALED.items()):
                name = f"blocks.{number}.{layer}.{kind}"
                state[name] = (state[name].t() * theirs[f"blocks.{number}.{scale}.gamma"]).t()
    except KeyError as error:
        raise WeightsError(f"These are not dinov2 weights: {error} is missing.") from error
    with torch.device("meta"):
        network = VisionTransformer(DINO_DIM, _PATCH, TOKEN_GRID, 1, gelu)
    return network.ready(encoder.identity.net, state, runtime)
