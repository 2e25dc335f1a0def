"""The frozen networks that turn a photo into a bag of instances."""

from dataclasses import asdict, dataclass
from functools import lru_cache, partial
from pathlib import Path

import numpy as np
import timm
import torch
from PIL import Image
from torch import Tensor, nn

from dietsense.errors import BadFileError, UsageError
from dietsense.runtime import Runtime
from dietsense.store import Store
from dietsense.vision.photos import load_photo, square
from dietsense.weights import Weights, fetch, load_into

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
    if not (0 <= overlap <= 0.9375 and stride.is_integer() and (PAPER_SIDE - PATCH) % stride == 0):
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


@torch.inference_mode()
def encode_tokens(backbone: nn.Module, photo: Image.Image) -> np.ndarray:
    """DINOv2's class token, then its 28 × 28 patch tokens row by row: (785, 384)."""
    pixels = normalise(square(photo, TOKEN_SIDE, Image.Resampling.BICUBIC))[None]
    tokens = backbone.forward_features(pixels.to(next(backbone.parameters()).device))  # type: ignore[operator]
    return tokens[0].half().cpu().numpy()


@torch.inference_mode()
def encode_patches(backbone: nn.Module, photo: Image.Image, corners: np.ndarray) -> np.ndarray:
    """ResNet-34's pooled output for each patch: (patches, 512)."""
    pixels, device = square(photo, PAPER_SIDE), next(backbone.parameters()).device
    batches = np.array_split(corners, -(-len(corners) // (64 if device.type == "cpu" else 1024)))
    return torch.cat([backbone(cut_patches(pixels, batch).to(device)) for batch in batches]).half().cpu().numpy()


@dataclass(frozen=True)
class Encoding:
    """What decides a photo's stored bag. `overlap` and `pool` choose ResNet-34's patches."""

    net: str
    weights: str
    overlap: float | None = None
    pool: int | None = None

    @property
    def store(self) -> Store:
        return Store.cached("photos", {**asdict(self), "side": TOKEN_SIDE})


@lru_cache(maxsize=2)
def frozen_backbone(net: str, sha256: str, runtime: Runtime) -> nn.Module:
    """The pretrained network, loaded once per process."""
    return build_backbone(net, fetch(net, runtime.weights, expect=sha256)).to(runtime.torch_device())


def encode_photos(photos: dict[str, Path], encoding: Encoding, runtime: Runtime) -> dict[str, str]:
    """Store the bag of each photo (by content hash) that has none yet. Returns why any failed."""
    store = encoding.store
    todo = [(key, path.absolute()) for key, path in photos.items() if not store.has(key)]
    causes = runtime.map("Encoding photos", partial(_encode, encoding, store, runtime.for_worker()), todo)
    return {key: cause for (key, _), cause in zip(todo, causes, strict=True) if cause}


def _encode(encoding: Encoding, store: Store, runtime: Runtime, item: tuple[str, Path]) -> str | None:
    key, path = item
    try:
        photo = load_photo(path)
    except BadFileError as error:
        return str(error)
    backbone = frozen_backbone(encoding.net, encoding.weights, runtime)
    if encoding.overlap is None:
        store.put(key, encode_tokens(backbone, photo))
    else:
        corners = np.random.default_rng(int(key[:16], 16)).permutation(patch_grid(encoding.overlap))
        store.put(key, encode_patches(backbone, photo, corners[: encoding.pool]))
    return None
