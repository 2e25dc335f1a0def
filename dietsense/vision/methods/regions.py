"""A photo's patch tokens, merged into a few regions that look alike.

A region's mean token is less noisy than one patch, and 32 of them stand for 784 in training.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import torch
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform
from torch import Tensor
from torch.nn.functional import adaptive_avg_pool2d, normalize, one_hot, pad

from dietsense.runtime import Runtime
from dietsense.storage.store import Arrays
from dietsense.vision.encoders.siglip2 import Siglip2
from dietsense.vision.encoders.siglip2_pooling import pool_regions
from dietsense.vision.masks.scenes import Regions, Scene
from dietsense.vision.methods.settings import DefaultSettings


def patch_tokens(encoded: Arrays) -> Tensor:
    """Return the (patches, dim) tokens of an `encoded` photo's square grid, without a class token before them."""
    bag = encoded["bag"]
    return torch.from_numpy(bag[-(math.isqrt(len(bag)) ** 2) :]).float()


def find_regions(tokens: Tensor, settings: DefaultSettings) -> Regions:
    """Merge (patches, dim) `tokens` into as many regions as the `settings` ask for, and return those.

    This is Ward's clustering of the tokens' directions. It has no random start, so a photo has one answer.
    """
    directions = normalize(tokens, dim=1)
    distances = (2 - 2 * directions @ directions.T).clamp(min=0).sqrt().numpy()
    labels = fcluster(linkage(squareform(distances, checks=False), "ward"), settings.regions, "maxclust") - 1
    members = one_hot(torch.from_numpy(labels).long(), settings.regions).float()  # (patches, regions)
    areas = members.sum(dim=0)
    inner_side = math.isqrt(len(tokens)) - 2
    on_border = pad(torch.zeros(inner_side, inner_side), [1] * 4, value=1).flatten()
    return Regions(
        features=members.T @ tokens / areas.clamp(min=1)[:, None],
        areas=areas,
        borders=on_border @ members,
        temperature=settings.spread,
        meanings=tokens.new_zeros(len(areas), 0),
        context=tokens.new_zeros(1, 0),
    )


def scene_without_meanings(encoded: Sequence[Arrays], settings: DefaultSettings) -> Scene:
    """Return a photo's regions under these `settings`, from the backbone's arrays, which come first in `encoded`."""
    tokens = patch_tokens(encoded[0])
    regions = find_regions(tokens, settings)
    # A patch on a border lies between two regions, and takes a part of each.
    parts = (normalize(tokens, dim=1) @ normalize(regions.features, dim=1).T / settings.blend).softmax(dim=1)
    return Scene(regions, parts, encoded)


def read_scene(encoded: Sequence[Arrays], settings: DefaultSettings, runtime: Runtime) -> Scene:
    """Return a photo's regions with their meanings, from the arrays of the backbone and SigLIP 2 in `encoded`.

    The `settings` must have a naming. The `runtime` finds the weights of SigLIP 2's pooling head.
    """
    assert settings.naming
    scene = scene_without_meanings(encoded, settings)
    encoder = Siglip2(settings.naming.encoder)
    shares = adaptive_avg_pool2d(scene.as_maps(scene.parts), math.isqrt(len(encoded[1]["bag"]))).flatten(1)
    meanings, whole = pool_regions(encoder, encoded[1], shares, runtime)
    return replace(scene, regions=replace(scene.regions, meanings=meanings, context=whole[None]))
