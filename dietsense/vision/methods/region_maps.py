"""From answers per region to maps of a photo. The default method and its predecessor share these steps."""

import torch
from PIL import Image
from torch import Tensor

from dietsense.vision.masks.edges import follow_edges
from dietsense.vision.masks.outlines import ClassMaps
from dietsense.vision.masks.scenes import Scene

#: A patch is unknown food if it is food with this probability, and no reported food takes it.
UNKNOWN_FROM = 0.6


def patch_maps(scene: Scene, food: Tensor, by_region: Tensor, in_photo: Tensor) -> ClassMaps:
    """Return the answers for a `scene` as maps of its patches. They are empty if the photo has no target at all.

    The probabilities are those of any `food` as (regions, 1), of each target `by_region` as (regions, targets), and
    of each target `in_photo` as (targets,).
    """
    maps = scene.as_maps(scene.parts @ torch.cat([food, by_region], dim=1))
    return ClassMaps(probabilities=in_photo, maps=maps[1:], food=maps[0] * in_photo.any(), scene=scene)


def competing_maps(maps: Tensor, food: Tensor, unreported: Tensor, unknown: bool, photo: Image.Image) -> Tensor:
    """Return the background's map and then the foods', with their borders moved onto the edges of the `photo`.

    The (foods, rows, columns) `maps` share the map of any `food` with the weighted map of the `unreported` foods.
    With `unknown`, a map of unknown food comes last.
    """
    rivals = maps.sum(dim=0) + unreported
    maps = maps * food / rivals.clamp(min=1e-9)
    background = 1 - maps.sum(dim=0, keepdim=True)
    if unknown:  # it takes only what would have been background
        unclaimed = background * (food - maps.sum(dim=0) > UNKNOWN_FROM)
        background = background - unclaimed
        maps = torch.cat([maps, unclaimed])
    all_maps = torch.cat([background, maps])
    return follow_edges(all_maps, photo) if maps.any() else all_maps
