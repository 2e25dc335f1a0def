"""The frozen networks that turn a photo into a bag of instances."""

from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

import numpy as np
import timm
import torch
from PIL import Image
from torch import Tensor, nn

from dietsense.errors import UsageError
from dietsense.networks.inference import Forward, once_per_process
from dietsense.networks.weights import Weights, fetch, load_into
from dietsense.runtime import Runtime
from dietsense.storage.intake import Intake
from dietsense.storage.store import Store
from dietsense.vision.photos import load_photo, square

PAPER_SIDE = 512
PATCH = 64
TOKEN_GRID = 28
TOKEN_SIDE = 14 * TOKEN_GRID
DIMS = {"dinov2": 384, "resnet34": 512}

_MEAN = torch.tensor([0.485, 0.456, 0.406]).view(3, 1, 1)
_DEVIATION = torch.tensor([0.229, 0.224, 0.225]).view(3, 1, 1)


def patch_grid(overlap: float) -> np.ndarray:
    """Top-left corners, (positions, 2), of the paper's 64-pixel patches on a 512-pixel square (Eq. 5)."""
    stride = PATCH * (1 - overlap)
    if not (0 <= overlap <= 0.9375 and stride % 1 == 0 and (PAPER_SIDE - PATCH) % stride == 0):
        raise UsageError(f"An overlap of {overlap} does not tile the photo. Use 0, 0.5, 0.75 or 0.875.")
    starts = np.arange(0, PAPER_SIDE - PATCH + 1, int(stride))
    return np.stack(np.meshgrid(starts, starts, indexing="ij"), axis=-1).reshape(-1, 2)


def normalise(pixels: np.ndarray) -> Tensor:
    """(..., height, width, 3) bytes as (..., 3, height, width) ImageNet input."""
    return (torch.from_numpy(pixels).movedim(-1, -3) / 255 - _MEAN) / _DEVIATION


def cut_patches(pixels: np.ndarray, corners: np.ndarray) -> Tensor:
    """The (patches, 3, 64, 64) network input at `corners` of a 512-pixel square."""
    return normalise(np.stack([pixels[top : top + PATCH, left : left + PATCH] for top, left in corners]))


def build_backbone(net: str, weights: Weights | None = None) -> nn.Module:
    """The network without its classifier. Without `weights`, the caller loads a fine-tuned state."""
    state = weights.tensors() if weights else {}
    if net == "dinov2":
        backbone = timm.create_model("vit_small_patch14_dinov2", img_size=TOKEN_SIDE, num_classes=0)
        if "pos_embed" in state:
            state["pos_embed"] = timm.layers.resample_abs_pos_embed(state["pos_embed"], [TOKEN_GRID] * 2)
    else:
        backbone = timm.create_model("resnet34", num_classes=0)
    if weights:
        load_into(backbone, state, net)
    return backbone.eval().to(memory_format=torch.channels_last)


@dataclass(frozen=True)
class Encoding:
    """What decides a photo's bag.

    DINOv2 gives its class token and 28 × 28 patch tokens. ResNet-34 gives one row per patch of
    the grid at `overlap`: all of them in order, or a `pool` of them drawn by the photo's hash.
    """

    net: str
    weights: str
    overlap: float | None = None
    pool: int | None = None

    @property
    def is_paper(self) -> bool:
        return self.net == "resnet34"

    @property
    def store(self) -> Store:
        return Store.cached("photos", {**asdict(self), "side": TOKEN_SIDE})

    def encode(self, photo: Image.Image, runtime: Runtime, key: str = "0") -> np.ndarray:
        """An (instances, features) float16 array."""
        forward = _frozen(self.net, self.weights, runtime.for_worker())
        if self.overlap is None:
            return forward(normalise(square(photo, TOKEN_SIDE, Image.Resampling.BICUBIC))[None])[0].half().numpy()
        pixels, corners = square(photo, PAPER_SIDE), patch_grid(self.overlap)
        if self.pool:
            corners = np.random.default_rng(int(key[:16], 16)).permutation(corners)[: self.pool]
        batches = np.array_split(corners, -(-len(corners) // (64 if forward.device.type == "cpu" else 1024)))
        return torch.cat([forward(cut_patches(pixels, batch)) for batch in batches]).half().numpy()


@once_per_process
def _frozen(net: str, sha256: str, runtime: Runtime) -> Forward:
    device = runtime.torch_device()
    backbone = build_backbone(net, fetch(net, runtime.weights, expect=sha256)).to(device)
    return Forward(backbone.forward_features if net == "dinov2" else backbone, device)  # type: ignore[arg-type]


def encode_photos(photos: Intake, encoding: Encoding, runtime: Runtime) -> Intake:
    """Store the bag of each photo that has none."""
    encode = partial(_encode, encoding, encoding.store, runtime.for_worker())
    return photos.fill("Encoding photos", [encoding.store], encode, runtime, runtime.encoding_lanes())


def _encode(encoding: Encoding, store: Store, runtime: Runtime, key: str, path: Path) -> None:
    store.put(key, encoding.encode(load_photo(path), runtime, key))
