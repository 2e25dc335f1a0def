"""DINOv2 ViT-S/14 on the whole photo."""

from dataclasses import dataclass

import torch
from PIL import Image

from dietsense.networks.inference import Forward, load_into
from dietsense.networks.loading import once_per_process
from dietsense.networks.weights import Weights, fetch
from dietsense.runtime import Runtime
from dietsense.storage.store import Arrays
from dietsense.vision.encoders.encoding import EncoderId
from dietsense.vision.encoders.imagenet import normalise
from dietsense.vision.photos import square

DINO_DIM = 384
TOKEN_GRID = 28

_SIDE = 14 * TOKEN_GRID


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
    import timm

    state, device = encoder.weights(runtime).tensors(), runtime.torch_device()
    network = timm.create_model("vit_small_patch14_dinov2", img_size=_SIDE, num_classes=0)
    if "pos_embed" in state:
        state["pos_embed"] = timm.layers.resample_abs_pos_embed(state["pos_embed"], [TOKEN_GRID] * 2)
    load_into(network, state, encoder.identity.net)
    return Forward(network.to(device, memory_format=torch.channels_last).forward_features, device)
