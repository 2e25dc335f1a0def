"""Fit a portion model's parts, and cross-validate them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from sklearn.model_selection import GroupKFold

from dietsense.nutrition.estimator.camera import MOST_LAYOUTS, CameraCheck
from dietsense.nutrition.estimator.features import DishFeatures, DishFeaturiser, PlateLayout, describing_arrays
from dietsense.nutrition.estimator.network import PortionNetwork
from dietsense.runtime import Runtime, map_in_threads
from dietsense.vision.encoders.encoding import stores_of
from dietsense.vision.methods.method import DefaultSettings
from dietsense.vision.methods.regions import read_scene
from dietsense.vision.methods.states import state_arrays
from dietsense.vision.model import VisionModel

FOLDS = 5


@dataclass(frozen=True)
class FittedEstimator:
    """The model's arrays. Each dish's `predicted` targets come from a network that did not learn from its fold."""

    arrays: dict[str, np.ndarray]
    predicted: np.ndarray
    folds: np.ndarray


def fit(
    vision_model: VisionModel, keys: Sequence[str], truth: np.ndarray, groups: np.ndarray, seed: int, runtime: Runtime
) -> FittedEstimator:
    """`keys` are those of encoded photos. `truth` is (photos, `TARGETS`), and `groups` numbers each photo's."""
    own_arrays = describing_arrays(vision_model, seed)
    remembered = np.sort(np.random.default_rng(seed).permutation(len(keys))[:MOST_LAYOUTS])
    dishes, layouts = _describe(vision_model, DishFeaturiser(own_arrays), keys, set(remembered.tolist()), runtime)
    setup, wanted = CameraCheck(len(layouts)), torch.from_numpy(truth).float()
    setup.fit(layouts, torch.from_numpy(groups[remembered]))
    del layouts
    splitter = GroupKFold(min(FOLDS, len(set(groups))), shuffle=True, random_state=seed)
    splits = [(np.arange(len(keys)), np.arange(0)), *splitter.split(keys, groups=groups)]

    def learn(rows: np.ndarray) -> PortionNetwork:
        network = PortionNetwork(seed)
        network.fit(dishes, wanted, torch.from_numpy(rows))
        return network

    learnt = map_in_threads(learn, [rows for rows, _ in splits], _lanes())
    final, *others = runtime.track("Calibrating", learnt, len(splits))
    predicted, folds = np.empty_like(truth), np.empty(len(keys), int)
    for fold, (network, (_, rows)) in enumerate(zip(others, splits[1:], strict=True), start=1):
        predicted[rows] = torch.cat([network(dishes[some]).sum(dim=1) for some in torch.from_numpy(rows).split(256)])
        folds[rows] = fold
    arrays = {f"describer.{name}": own for name, own in own_arrays.items()}
    arrays |= state_arrays(final, "network") | state_arrays(setup, "setup")
    return FittedEstimator(
        arrays | {name: arrays[name].astype(np.float16) for name in ("setup.fine", "setup.coarse")}, predicted, folds
    )


def _describe(
    vision_model: VisionModel, describe: DishFeaturiser, keys: Sequence[str], remembered: set[int], runtime: Runtime
) -> tuple[DishFeatures, list[PlateLayout]]:
    stores, settings = stores_of(vision_model.encoders, runtime), vision_model.settings
    assert isinstance(settings, DefaultSettings)

    def one(key: str) -> tuple[DishFeatures, PlateLayout]:
        return describe(read_scene([store.get(key) for store in stores], settings, runtime))[:2]

    # What a lane made is copied: kept as it is, it would pin the memory that the lane has freed around it.
    dishes, layouts = one(keys[0])[0].room_for(len(keys)), []
    for index, (dish, layout) in enumerate(
        runtime.track("Finding regions", map_in_threads(one, keys, _lanes()), len(keys))
    ):
        dishes[index] = dish
        if index in remembered:
            layouts.append(PlateLayout(*(own.clone() for own in vars(layout).values())))
    return dishes, layouts


def _lanes() -> int:
    """The matrices are small, so they run faster side by side than each on all cores."""
    return min(torch.get_num_threads(), 3)
