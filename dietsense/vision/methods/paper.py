"""The method of Vlachopoulou et al.: attention over a photo's patches is itself the heat map."""

from collections.abc import Sequence

import torch
from PIL import Image
from torch import Tensor, nn
from torch.nn.functional import normalize

from dietsense.runtime import Runtime
from dietsense.storage.store import Arrays
from dietsense.vision.encoders.patches import PAPER_SIDE, patch_grid, patch_starts, surroundings
from dietsense.vision.masks.outlines import ClassMaps
from dietsense.vision.methods.attention import AttentionMIL
from dietsense.vision.methods.settings import PaperSettings
from dietsense.vision.methods.states import with_state
from dietsense.vision.targets import Grouping


def heat_maps(attention: Tensor, patch: int) -> Tensor:
    """From the (patches, classes) `attention` on a full grid of `patch` pixels to (classes, 512, 512) heat maps.

    A pixel gets the mean attention of the patches that cover it, scaled to 0..1. A flat map is all 0.
    """
    across = round(len(attention) ** 0.5)
    offsets = torch.arange(PAPER_SIDE)[:, None] - torch.from_numpy(patch_starts(across, patch))
    covers = normalize(((offsets >= 0) & (offsets < patch)).float(), p=1, dim=1)  # (pixels, patches), along one axis
    heat = covers @ attention.T.reshape(-1, across, across) @ covers.T
    low, high = heat.amin(dim=(1, 2), keepdim=True), heat.amax(dim=(1, 2), keepdim=True)
    return torch.where(high - low > 1e-4 * high, (heat - low) / (high - low), 0)


class PatchHead(nn.Module):
    """Attention over patch features of some `width`, for so many `classes`."""

    def __init__(self, width: int, classes: int) -> None:
        super().__init__()
        self.mil = AttentionMIL(width, classes)


class PaperMethod:
    """The `Method` of a model with the paper's `settings`. Its `arrays` hold the head."""

    def __init__(self, settings: PaperSettings, arrays: Arrays) -> None:
        self.settings = settings
        head = PatchHead(width=arrays["head.mil.embed.weight"].shape[1], classes=len(arrays[settings.outputs]))
        self.head = with_state(head, arrays, "head")

    def read(self, encoded: Sequence[Arrays], grouping: Grouping, runtime: Runtime) -> ClassMaps:
        """Return the maps of the `grouping`'s targets in an `encoded` photo. The `runtime` is not needed.

        A group takes the highest value of its classes.
        """
        bag = torch.from_numpy(encoded[0]["bag"]).float()
        if self.settings.context:
            corners = patch_grid(self.settings.encoder.overlap or 0, self.settings.patch)
            context = surroundings(encoded[1]["bag"], corners, self.settings.patch)
            bag = torch.cat([bag, torch.from_numpy(context)], dim=1)
        logits, attention, _ = self.head.mil(bag[None])
        by_class = heat_maps(attention[0], self.settings.patch)
        belongs = torch.from_numpy(grouping.members)
        maps = torch.stack([by_class[members].amax(dim=0) for members in belongs.T])
        return ClassMaps(probabilities=(logits.sigmoid().T * belongs).amax(dim=0), maps=maps, food=maps.amax(dim=0))

    def outline(self, class_maps: ClassMaps, present: list[int], unknown: bool, photo: Image.Image) -> Tensor:
        """Return a flat background at the threshold, then the `present` targets' heat maps from `class_maps`.

        This method knows no `unknown` food, and does not look at the `photo` again.
        """
        background = torch.full_like(class_maps.food, self.settings.heat_threshold)
        return torch.cat([background[None], class_maps.maps[present]])
