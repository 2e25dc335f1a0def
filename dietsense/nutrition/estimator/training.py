"""Fit a portion model's parts, and cross-validate them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from sklearn.model_selection import GroupKFold

from dietsense.nutrition.estimator.camera import MOST_LAYOUTS, CameraCheck
from dietsense.nutrition.estimator.features import DishFeatures, DishFeaturiser, PlateLayout, featuriser_arrays
from dietsense.nutrition.estimator.network import PortionNetwork
from dietsense.runtime import Runtime, map_in_threads
from dietsense.vision.encoders.encoding import stores_of
from dietsense.vision.methods.regions import read_scene
from dietsense.vision.methods.settings import DefaultSettings
from dietsense.vision.methods.states import state_arrays
from dietsense.vision.model import VisionModel

FOLDS = 5


@dataclass(frozen=True)
class FittedEstimator:
    """The model's `arrays`, and its cross-validation.

    `predicted` is (dishes, `TARGETS`). Each dish's row comes from a network that did not learn from its fold. `folds`
    is (dishes,), and numbers the folds from 1.
    """

    arrays: dict[str, np.ndarray]
    predicted: np.ndarray
    folds: np.ndarray


def fit_estimator(
    vision_model: VisionModel, keys: Sequence[str], truth: np.ndarray, groups: np.ndarray, seed: int, runtime: Runtime
) -> FittedEstimator:
    """Return a portion model's arrays, learnt from all photos, and each photo's cross-validated prediction.

    `keys` are those of photos that `vision_model` has encoded under `runtime`. `truth` is (photos, `TARGETS`), with NaN
    for what is unknown. `groups` numbers each photo's group, which no fold splits. `seed` decides every random draw.
    """
    featuriser_state = featuriser_arrays(vision_model, seed)
    remembered = np.sort(np.random.default_rng(seed).permutation(len(keys))[:MOST_LAYOUTS])
    dishes, layouts = _featurise(
        vision_model, DishFeaturiser(featuriser_state), keys, set(remembered.tolist()), runtime
    )
    camera_check = CameraCheck(len(layouts))
    camera_check.fit(layouts, torch.from_numpy(groups[remembered]))
    del layouts
    network, predicted, folds = _fit_and_cross_validate(dishes, truth, groups, seed, runtime)

    arrays = {f"describer.{name}": array for name, array in featuriser_state.items()}
    arrays |= state_arrays(network, "network") | state_arrays(camera_check, "setup")
    for name in ("setup.fine", "setup.coarse"):
        arrays[name] = arrays[name].astype(np.float16)
    return FittedEstimator(arrays=arrays, predicted=predicted, folds=folds)


def _fit_and_cross_validate(
    dishes: DishFeatures, truth: np.ndarray, groups: np.ndarray, seed: int, runtime: Runtime
) -> tuple[PortionNetwork, np.ndarray, np.ndarray]:
    """The network of all dishes, each dish's prediction by the network that held it out, and each dish's fold."""
    truth_tensor = torch.from_numpy(truth).float()
    splitter = GroupKFold(min(FOLDS, len(set(groups))), shuffle=True, random_state=seed)
    splits = list(splitter.split(truth, groups=groups))
    training_sets = [np.arange(len(truth)), *(training_rows for training_rows, _ in splits)]

    def learn(rows: np.ndarray) -> PortionNetwork:
        network = PortionNetwork(seed)
        network.fit(dishes, truth_tensor, torch.from_numpy(rows))
        return network

    networks = map_in_threads(learn, training_sets, _threads())
    final_network, *fold_networks = runtime.track("Calibrating", networks, len(training_sets))
    predicted = np.empty_like(truth)
    folds = np.empty(len(truth), int)
    for fold, (network, (_, held_out)) in enumerate(zip(fold_networks, splits, strict=True), start=1):
        batches = torch.from_numpy(held_out).split(256)
        predicted[held_out] = torch.cat([network(dishes[batch]).sum(dim=1) for batch in batches])
        folds[held_out] = fold
    return final_network, predicted, folds


def _featurise(
    vision_model: VisionModel, featuriser: DishFeaturiser, keys: Sequence[str], remembered: set[int], runtime: Runtime
) -> tuple[DishFeatures, list[PlateLayout]]:
    """Every photo's features, and the layouts of the photos whose numbers are in `remembered`."""
    stores = stores_of(vision_model.encoders, runtime)
    settings = vision_model.settings
    assert isinstance(settings, DefaultSettings)

    def featurise_photo(key: str) -> tuple[DishFeatures, PlateLayout]:
        scene = read_scene([store.get(key) for store in stores], settings, runtime)
        dish, layout, _ = featuriser(scene)
        return dish, layout

    featurised = map_in_threads(featurise_photo, keys, _threads())
    dishes: DishFeatures | None = None
    layouts = []
    for index, (dish, layout) in enumerate(runtime.track("Finding regions", featurised, len(keys))):
        if dishes is None:
            dishes = dish.room_for(len(keys))
        # What a thread made is copied: kept as it is, it would pin the memory that the thread has freed around it.
        dishes[index] = dish
        if index in remembered:
            layouts.append(layout.clone())
    assert dishes is not None
    return dishes, layouts


def _threads() -> int:
    """The matrices are small, so they run faster side by side than each on all cores."""
    return min(torch.get_num_threads(), 3)
