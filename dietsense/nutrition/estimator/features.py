"""A photo as a portion model sees it: the regions with the most food, and the layout of all the rest."""

from collections.abc import Mapping
from dataclasses import dataclass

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
from dietsense.vision.methods.classifier import SCALE
from dietsense.vision.methods.head import RegionHead
from dietsense.vision.methods.regions import patch_tokens
from dietsense.vision.model import VisionModel

#: A dish is described by so many regions.
REGIONS = 16
#: The values per region beside its two vectors: five from its likely names, three of its position, and three of area.
EXTRAS = 11
#: The cells along a side of the fine and the coarse layout.
FINE = 14
COARSE = 7
#: The values per cell of each layout.
FINE_DIM = 64
COARSE_DIM = 192

#: A typical food: the `MACROS` per 100 g, then its usual portion in grams.
_TYPICAL_FOOD = torch.tensor([130, 6, 5, 13, 70.0])
#: These are added to a food's five values, to keep a 0 from the logarithm.
_FLOORS = torch.tensor([10, 1, 1, 2, 1.0])
#: The temperature that turns the cosine of two regions into how surely they are the same food.
_SAME_FOOD = 0.15

_AXIS = torch.linspace(-1, 1, TOKEN_GRID)
_COORDINATES = torch.cartesian_prod(_AXIS, _AXIS)
#: (patches, 3): each patch's two coordinates, and its squared distance from the photo's centre.
_POSITIONS = torch.cat([_COORDINATES, _COORDINATES.square().sum(dim=1, keepdim=True)], dim=1)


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
        """Return the photos numbered `rows`. As for a tensor, None makes one photo a batch of one."""
        return DishFeatures(**{name: tensor[rows] for name, tensor in vars(self).items()})

    def room_for(self, count: int) -> "DishFeatures":
        """Return unfilled rows for `count` photos like this one."""
        return DishFeatures(**{name: tensor.new_empty(count, *tensor.shape) for name, tensor in vars(self).items()})

    def __setitem__(self, row: int, photo: "DishFeatures") -> None:
        """Copy the features of one `photo` into `row`."""
        for name, tensor in vars(photo).items():
            getattr(self, name)[row] = tensor


@dataclass(frozen=True)
class PlateLayout:
    """What lies where in a photo.

    `fine` has DINOv2's (`FINE`², `FINE_DIM`) cells, and `coarse` SigLIP 2's (`COARSE`², `COARSE_DIM`). `free` is the
    share of each fine cell that is free of food. `meaning` is SigLIP 2's embedding of the whole photo.
    """

    fine: Tensor
    coarse: Tensor
    free: Tensor
    meaning: Tensor

    def clone(self) -> "PlateLayout":
        """Return a copy that shares no memory with this layout."""
        return PlateLayout(**{name: tensor.clone() for name, tensor in vars(self).items()})


def featuriser_arrays(vision_model: VisionModel, seed: int) -> dict[str, np.ndarray]:
    """Return the arrays that a `DishFeaturiser` needs, by name.

    They are the part of `vision_model` that tells food from background, its foods' names with their nutrients, and
    two random projections drawn from `seed`. A portion model keeps a copy, so that no other model can change them.
    """
    arrays = {name: array for name, array in vision_model.arrays.items() if name.startswith("head.is_food.")}
    arrays |= {name: vision_model.arrays[name] for name in ("head.mean", "head.whitening")}
    arrays["names"], arrays["facts"] = _names_and_nutrients(vision_model)
    # A random orthogonal projection keeps cosines, in less room.
    random = np.random.default_rng(seed)
    for name, shape in (("fine", (DINO_DIM, FINE_DIM)), ("coarse", (SIGLIP_DIM, COARSE_DIM))):
        arrays[name] = np.linalg.qr(random.normal(size=shape))[0].astype(np.float32)
    return arrays


def _names_and_nutrients(vision_model: VisionModel) -> tuple[np.ndarray, np.ndarray]:
    """The embeddings of the model's food names, and each food's `MACROS` per 100 g and usual grams in FNDDS.

    Only foods of the default menu that have both a row and a usual portion are taken.
    """
    class_indices = {food.key: index for index, food in enumerate(vision_model.classes)}
    database = FoodDatabase(fndds())
    database.link_all(entry.name for entry in default_menu().values())
    profiles = [database.profile(entry.name) for key, entry in default_menu().items() if key in class_indices]
    profiles = [profile for profile in profiles if profile.usual_grams and profile.row is not None]
    embeddings = vision_model.arrays["menu.vectors"][[class_indices[profile.key] for profile in profiles]]
    nutrients = [[*fndds().values[profile.row, : len(MACROS)], profile.usual_grams] for profile in profiles]
    return embeddings, np.array(nutrients, np.float32)


class DishFeaturiser:
    """Turns a photo's regions into a portion model's inputs. `arrays` come from `featuriser_arrays`."""

    def __init__(self, arrays: Arrays) -> None:
        self.tensors: Mapping[str, Tensor] = {name: torch.tensor(array).float() for name, array in arrays.items()}
        self.head = RegionHead(1, DINO_DIM, hidden=1, prototypes=1).requires_grad_(False)
        state = {
            name.removeprefix("head."): tensor for name, tensor in self.tensors.items() if name.startswith("head.")
        }
        self.head.load_state_dict(state, strict=False)

    def __call__(self, scene: Scene) -> tuple[DishFeatures, PlateLayout, Tensor]:
        """Return the dish in `scene`, its layout, and each patch's (patches, `REGIONS`) share of each kept region."""
        regions = scene.regions
        sizes = scene.parts.mean(dim=0)
        food_probability = self.head.food(regions)[:, 0]
        directions = normalize(regions.features, dim=1)

        areas, kept = (sizes * food_probability).topk(REGIONS)
        features = directions[kept]
        meanings = regions.meanings[kept]
        patch_shares = normalize(scene.parts[:, kept], p=1, dim=0)

        positions = 2 * patch_shares.T @ _POSITIONS
        area_values = _area_values(features, areas, food_probability[kept], food_area=sizes @ food_probability)
        extras = torch.cat([self._nutrient_values(meanings), positions, area_values], dim=1)

        whole_photo = torch.from_numpy(scene.encoded[0]["bag"][0]).float()
        background = (sizes * (1 - food_probability)) @ directions
        wholes = torch.cat([normalize(whole_photo, dim=0), regions.context[0], normalize(background, dim=0)])

        dish = DishFeatures(
            areas=areas, features=features.half(), meanings=meanings.half(), extras=extras, wholes=wholes
        )
        return dish, self._layout(scene, food_probability), patch_shares

    def _nutrient_values(self, meanings: Tensor) -> Tensor:
        """(regions, 5): what each region's likely names hold, on a log scale on which a typical food has about 0."""
        name_probabilities = (SCALE * meanings @ self.tensors["names"].T).softmax(dim=1)
        nutrients = name_probabilities @ self.tensors["facts"]
        return 2 * ((nutrients + _FLOORS) / _TYPICAL_FOOD).log()

    def _layout(self, scene: Scene, food_probability: Tensor) -> PlateLayout:
        dino_tokens = patch_tokens(scene.encoded[0])
        siglip_tokens = torch.from_numpy(scene.encoded[1]["bag"]).float()
        free_of_food = (1 - scene.parts @ food_probability).view(1, TOKEN_GRID, TOKEN_GRID)
        return PlateLayout(
            fine=_cells(dino_tokens, TOKEN_GRID, FINE, self.tensors["fine"]),
            coarse=_cells(siglip_tokens, SIGLIP_GRID, COARSE, self.tensors["coarse"]),
            free=adaptive_avg_pool2d(free_of_food, FINE).flatten(),
            meaning=scene.regions.context[0].clone(),
        )


def _area_values(features: Tensor, areas: Tensor, food_probability: Tensor, food_area: Tensor) -> Tensor:
    """(`REGIONS`, 3): the area of all food, that of food like the region's, and how surely the region is food.

    The constants bring each near 0.
    """
    log_food_area = (food_area + 1e-3).log().expand(REGIONS)
    same_food_area = ((features @ features.T - 1) / _SAME_FOOD).exp() @ areas
    log_same_food_area = (same_food_area + 1e-3).log()
    return torch.stack([2 * log_food_area + 3, log_same_food_area + 2.5, 2 * food_probability - 1], dim=1)


def _cells(tokens: Tensor, side: int, cells: int, projection: Tensor) -> Tensor:
    """Average a square of `side` by `side` tokens into one of `cells` by `cells`, and project each cell."""
    grid = normalize(tokens, dim=1).view(cells, side // cells, cells, side // cells, -1)
    return (grid.mean(dim=(1, 3)).flatten(0, 1) @ projection).half()
