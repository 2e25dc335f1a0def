"""Teach a trained model from a handful of photos: a few foods, or whole meals."""

from collections import Counter
from dataclasses import replace
from typing import cast

import msgspec
import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from dietsense.errors import InputError, UsageError
from dietsense.foods.catalogue import FoodKind, MenuEntry
from dietsense.runtime import Runtime
from dietsense.storage.store import Arrays
from dietsense.vision.data.truth import POSITIVE
from dietsense.vision.encoders.encoding import encode_photos, stores_of
from dietsense.vision.masks.scenes import Regions
from dietsense.vision.methods.classifier import MenuClassifier
from dietsense.vision.methods.default import DefaultMethod
from dietsense.vision.methods.regions import read_scene
from dietsense.vision.methods.settings import Naming
from dietsense.vision.model import VisionModel, photo_rows
from dietsense.vision.targets import Target
from dietsense.vision.training.examples import Examples
from dietsense.vision.training.job import Job
from dietsense.vision.training.teaching.few_foods import learn_foods
from dietsense.vision.training.teaching.logit_offsets import TaughtRegions
from dietsense.vision.training.teaching.whole_meals import (
    are_whole_meals,
    classes_to_judge,
    guards_for,
    learn_meals,
    trusting_names,
)


def extend_model(
    base: VisionModel, job: Job, examples: Examples, runtime: Runtime
) -> tuple[VisionModel, Examples, bool]:
    """Teach the `base` model the targets of a `job` from `examples`, which the `runtime` encodes.

    Returns the taught model, the examples that could be read, and whether they were taken as whole meals.
    """
    examples = examples.failing(encode_photos(examples.photos, base.encoders, runtime).failed)
    labels = torch.from_numpy(examples.truth(job.grouping.members) == POSITIVE)
    foods = [target for target, is_held in zip(job.targets, labels.T, strict=True) if is_held.any()]
    if not foods:
        raise InputError("No photo that could be read holds a food to teach.")
    labels = labels[:, labels.any(dim=0)]
    has_food = labels.any(dim=1)
    as_meals = not job.named and are_whole_meals(labels)
    model, places = _with_classes(base, foods, as_meals, runtime)
    if as_meals:
        model = _with_naming(model, trusting_names(_classifier_of(model).naming))

    photos, chances = _read(model, examples.keys, runtime)
    head = _classifier_of(model).head
    food = torch.stack([head.food(regions)[:, 0] for regions in photos])
    listed = torch.zeros(len(photos), len(model.classes), dtype=torch.bool).index_copy(1, places, labels)
    if as_meals:
        taught = TaughtRegions.of(head, photos, food, chances, listed, classes_to_judge(food, chances, listed))
        lifts = learn_meals(taught, head, is_new=taught.places >= len(base.classes))
        clearness = taught.weights
        meals = [regions for regions, is_meal in zip(photos, has_food, strict=True) if is_meal]
        model = _letting_pass(model, meals, food[has_food])
    else:
        taught = TaughtRegions.of(head, photos, food, chances, listed, places)
        lifts, clearness = learn_foods(taught, head)

    clearest = torch.stack(
        [regions.features[region] for regions, region in zip(photos, clearness.argmax(dim=1), strict=True)]
    )
    new_rows = {
        "taught.classes": taught.places.numpy(),
        "taught.lifts": lifts.numpy(),
        "head.prototypes": normalize(clearest[has_food], dim=1).numpy(),
        "photos": photo_rows(examples.keys),
    }
    positives = {target.name: count for target, count in zip(foods, labels.sum(dim=0).tolist(), strict=True)}
    return _with_teaching(model, new_rows, job.data, positives), examples, as_meals


def _with_teaching(model: VisionModel, new_rows: Arrays, data: str, positives: dict[str, int]) -> VisionModel:
    """The model with more rows in its arrays, and with the taught photos in its record of training."""
    arrays = dict(model.arrays)
    for name, rows in new_rows.items():
        arrays[name] = np.concatenate([arrays[name], rows])
    training = replace(
        model.training,
        data=f"{model.training.data} + {data}",
        photos=len(arrays["photos"]),
        positives=dict(Counter(model.training.positives) + Counter(positives)),
    )
    return replace(model, arrays=arrays, training=training)


def _with_classes(
    base: VisionModel, taught: list[Target], by_name: bool, runtime: Runtime
) -> tuple[VisionModel, Tensor]:
    """The model with a class for each taught food, and their places. A new one may also go `by_name`."""
    model = base.with_entries([MenuEntry(target.name) for target in taught], runtime, by_name=False)
    places = {target.key: place for place, target in enumerate(model.classes)}
    if groups := [target.name for target in taught if target.key not in places]:
        raise UsageError(f"'{groups[0]}' is a group of the model's classes. Label the photos with those classes.")
    new = model.classes[len(base.classes) :]
    if by_name and new:
        model = model.with_entries([MenuEntry(target.name, kind=FoodKind.FOOD) for target in new], runtime)
    return model, torch.tensor([places[target.key] for target in taught])


def _read(model: VisionModel, keys: list[str], runtime: Runtime) -> tuple[list[Regions], Tensor]:
    """Each photo's regions, and the model's (photos, regions, classes) chances where they are food."""
    method = cast(DefaultMethod, model.method)
    stores = stores_of(model.encoders, runtime)
    photos = []
    chances = []
    for key in runtime.track("Finding regions", keys, len(keys)):
        scene = read_scene([store.get(key) for store in stores], method.settings, runtime)
        photos.append(scene.regions)
        chances.append(method.classifier.name(scene))
    return photos, torch.stack(chances)


def _letting_pass(model: VisionModel, meals: list[Regions], food: Tensor) -> VisionModel:
    """The model with its guards against photos without food loosened for these meals."""
    classifier = _classifier_of(model)
    likeness, margin = guards_for(meals, food, classifier)
    model = replace(model, arrays={**model.arrays, "head.min_likeness": np.array(likeness, np.float32)})
    return _with_naming(model, replace(classifier.naming, least_margin=margin))


def _with_naming(model: VisionModel, naming: Naming) -> VisionModel:
    return replace(model, settings=msgspec.structs.replace(model.settings, naming=naming))


def _classifier_of(model: VisionModel) -> MenuClassifier:
    return cast(DefaultMethod, model.method).classifier
