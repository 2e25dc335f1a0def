"""A photo as a portion model sees it: the regions with the most food, and the layout of all the rest."""

from collections.abc import Mapping
from dataclasses import dataclass, fields

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import adaptive_avg_pool2d, normalize

from dietsense.foods.catalogue import default_menu
from dietsense.nutrition.composition.database import FoodDatabase
from dietsense.nutrition.composition.table import MACROS, fndds
from dietsense.storage.store import Arrays
from dietsense.vision.encoders.dinov2 import DINO_DIM, TOKEN_GRID
from dietsense.vision.encoders.siglip2 import SIGLIP_DIM, SIGLIP_GRID
from dietsense.vision.masks.scenes import Scene
from dietsense.vision.methods.head import RegionHead
from dietsense.vision.methods.namers import SCALE
from dietsense.vision.methods.regions import patch_tokens
from dietsense.vision.model import VisionModel

#: A dish is so many regions.
REGIONS = 16
#: The values per region beside its two vectors: the names' five, its place's three, and three of area.
EXTRAS = 11
#: The cells a side of the fine and the coarse layout, and the values per cell.
FINE, COARSE = 14, 7
FINE_DIM, COARSE_DIM = 64, 192

# Per 100 g of a middling food: the `MACROS`, then its usual portion. `_FLOORS` keep a 0 from the logarithm.
_MIDDLING = torch.tensor([130, 6, 5, 13, 70.0])
_FLOORS = torch.tensor([10, 1, 1, 2, 1.0])
_SAME_FOOD = 0.15  # a temperature for cosines

_LINE = torch.linspace(-1, 1, TOKEN_GRID)
_PLACES = torch.cat([(_XY := torch.cartesian_prod(_LINE, _LINE)), _XY.square().sum(dim=1, keepdim=True)], dim=1)


@dataclass(frozen=True)
class DishFeatures:
    """One photo, or a row each for many. The wide tensors are in half precision.

    Per region: its `areas` of food, as a share of the photo; DINOv2's `features`; SigLIP 2's `meanings`; and `extras`.
    Per photo: `wholes` joins both encoders' vectors and that of the background.
    """

    areas: Tensor
    features: Tensor
    meanings: Tensor
    extras: Tensor
    wholes: Tensor

    def __getitem__(self, rows: Tensor | None) -> "DishFeatures":
        return DishFeatures(*(getattr(self, own.name)[rows] for own in fields(self)))

    def room_for(self, count: int) -> "DishFeatures":
        """Unfilled rows for so many photos like this one."""
        return DishFeatures(*(own.new_empty(count, *own.shape) for own in vars(self).values()))

    def __setitem__(self, row: int, photo: "DishFeatures") -> None:
        for name, own in vars(photo).items():
            getattr(self, name)[row] = own


@dataclass(frozen=True)
class PlateLayout:
    """What lies where in a photo: DINOv2's `fine` cells, SigLIP 2's `coarse` ones, and how `free` of food each is.

    `meaning` is the whole photo's.
    """

    fine: Tensor
    coarse: Tensor
    free: Tensor
    meaning: Tensor


def describing_arrays(vision_model: VisionModel, seed: int) -> dict[str, np.ndarray]:
    """All that a `DishFeaturiser` needs. A portion model keeps its own copy, so that no other model can change it."""
    database, places = FoodDatabase(fndds()), {own.key: place for place, own in enumerate(vision_model.classes)}
    database.link_all(entry.name for entry in default_menu().values())
    profile = [database.profile(entry.name) for key, entry in default_menu().items() if key in places]
    profile = [own for own in profile if own.usual_grams and own.row is not None]
    arrays = {name: own for name, own in vision_model.arrays.items() if name.startswith("head.is_food.")}
    arrays |= {name: vision_model.arrays[name] for name in ("head.mean", "head.whitening")}
    arrays["names"] = vision_model.arrays["menu.vectors"][[places[own.key] for own in profile]]
    arrays["facts"] = np.array(
        [[*fndds().values[own.row, : len(MACROS)], own.usual_grams] for own in profile], np.float32
    )
    random = np.random.default_rng(seed)
    for name, shape in (("fine", (DINO_DIM, FINE_DIM)), ("coarse", (SIGLIP_DIM, COARSE_DIM))):
        arrays[name] = np.linalg.qr(random.normal(size=shape))[0].astype(np.float32)  # it keeps cosines, in less room
    return arrays


class DishFeaturiser:
    def __init__(self, arrays: Arrays) -> None:
        self.tensors: Mapping[str, Tensor] = {name: torch.tensor(own).float() for name, own in arrays.items()}
        self.head = RegionHead(1, hidden=1, prototypes=1).requires_grad_(False)
        state = {name.removeprefix("head."): own for name, own in self.tensors.items() if name.startswith("head.")}
        self.head.load_state_dict(state, strict=False)

    def __call__(self, scene: Scene) -> tuple[DishFeatures, PlateLayout, Tensor]:
        """Also gives each patch's (patches, `REGIONS`) share of each region that was kept."""
        regions, sizes = scene.regions, scene.parts.mean(dim=0)
        food, directions = self.head.food(regions)[:, 0], normalize(regions.features, dim=1)
        areas, kept = (sizes * food).topk(REGIONS)
        features, meanings, within = (
            directions[kept],
            regions.meanings[kept],
            normalize(scene.parts[:, kept], p=1, dim=0),
        )
        profile = (SCALE * meanings @ self.tensors["names"].T).softmax(dim=1) @ self.tensors["facts"]
        alike = ((features @ features.T - 1) / _SAME_FOOD).exp() @ areas
        on_plate = (sizes @ food + 1e-3).log().expand(REGIONS)
        of_area = torch.stack([2 * on_plate + 3, (alike + 1e-3).log() + 2.5, 2 * food[kept] - 1], dim=1)
        extras = torch.cat([2 * ((profile + _FLOORS) / _MIDDLING).log(), 2 * within.T @ _PLACES, of_area], dim=1)
        whole, background = torch.from_numpy(scene.encoded[0]["bag"][0]).float(), (sizes * (1 - food)) @ directions
        wholes = torch.cat([normalize(whole, dim=0), regions.context[0], normalize(background, dim=0)])
        layout = PlateLayout(
            _cells(patch_tokens(scene.encoded[0]), TOKEN_GRID, FINE, self.tensors["fine"]),
            _cells(torch.from_numpy(scene.encoded[1]["bag"]).float(), SIGLIP_GRID, COARSE, self.tensors["coarse"]),
            adaptive_avg_pool2d((1 - scene.parts @ food).view(1, TOKEN_GRID, TOKEN_GRID), FINE).flatten(),
            regions.context[0].clone(),
        )
        return DishFeatures(areas, features.half(), meanings.half(), extras, wholes), layout, within


def _cells(tokens: Tensor, side: int, cells: int, projection: Tensor) -> Tensor:
    grid = normalize(tokens, dim=1).view(cells, side // cells, cells, side // cells, -1)
    return (grid.mean(dim=(1, 3)).flatten(0, 1) @ projection).half()
