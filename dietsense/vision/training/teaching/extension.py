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
from dietsense.vision.data.truth import POSITIVE
from dietsense.vision.encoders.encoding import encode_photos, stores_of
from dietsense.vision.masks.scenes import Regions
from dietsense.vision.methods.default import DefaultMethod
from dietsense.vision.methods.method import Naming
from dietsense.vision.methods.namers import MenuClassifier
from dietsense.vision.methods.regions import read_scene
from dietsense.vision.model import VisionModel, photo_rows
from dietsense.vision.targets import Target
from dietsense.vision.training.examples import Examples
from dietsense.vision.training.job import Job
from dietsense.vision.training.teaching.few_foods import learn_foods
from dietsense.vision.training.teaching.logit_offsets import TaughtRegions
from dietsense.vision.training.teaching.whole_meals import (
    are_whole_meals,
    guards_for,
    judged,
    learn_meals,
    trusting_names,
)


def extend_model(
    base: VisionModel, job: Job, examples: Examples, runtime: Runtime
) -> tuple[VisionModel, Examples, bool]:
    """The taught model, the examples that could be read, and whether they were taken as whole meals."""
    examples = examples.failing(encode_photos(examples.photos, base.encoders, runtime).failed)
    labels = torch.from_numpy(examples.truth(job.grouping.members) == POSITIVE)
    taught = [target for target, own in zip(job.targets, labels.T, strict=True) if own.any()]
    if not taught:
        raise InputError("No photo that could be read holds a food to teach.")
    labels = labels[:, labels.any(dim=0)]
    as_meals = not job.named and are_whole_meals(labels)
    model, places = _with_classes(base, taught, as_meals, runtime)
    if as_meals:
        model = _with_naming(model, trusting_names(_namer(model).naming))
    photos, chances = _read(model, examples.keys, runtime)
    listed = torch.zeros(len(photos), len(model.classes), dtype=torch.bool).index_copy(1, places, labels)
    head, has_food = _namer(model).head, labels.any(dim=1)
    if as_meals:
        seen = TaughtRegions.of(head, photos, chances, listed, judged(head, photos, chances, listed))
        lifts, clearness = learn_meals(seen, head, seen.places >= len(base.classes)), seen.weights
        model = _letting_pass(model, [own for own, is_meal in zip(photos, has_food, strict=True) if is_meal])
    else:
        seen = TaughtRegions.of(head, photos, chances, listed, places)
        lifts, clearness = learn_foods(seen, head)
    clearest = torch.stack([own.features[at] for own, at in zip(photos, clearness.argmax(dim=1), strict=True)])
    more = {
        "taught.classes": seen.places.numpy(),
        "taught.lifts": lifts.numpy(),
        "head.prototypes": normalize(clearest[has_food], dim=1).numpy(),
        "photos": photo_rows(examples.keys),
    }
    arrays = {**model.arrays, **{name: np.concatenate([model.arrays[name], own]) for name, own in more.items()}}
    positives = Counter(model.training.positives) + Counter(
        dict(zip((own.name for own in taught), labels.sum(dim=0).tolist(), strict=True))
    )
    training = replace(
        model.training,
        data=f"{model.training.data} + {job.data}",
        photos=len(arrays["photos"]),
        positives=dict(positives),
    )
    return replace(model, arrays=arrays, training=training), examples, as_meals


def _with_classes(
    base: VisionModel, taught: list[Target], by_name: bool, runtime: Runtime
) -> tuple[VisionModel, Tensor]:
    """The model with a class for each taught food, and their places. A new one may also go `by_name`."""
    model = base.with_entries([MenuEntry(own.name) for own in taught], runtime, by_name=False)
    places = {own.key: place for place, own in enumerate(model.classes)}
    if group := next((own.name for own in taught if own.key not in places), None):
        raise UsageError(f"'{group}' is a group of the model's classes. Label the photos with those classes.")
    if by_name and (new := model.classes[len(base.classes) :]):
        model = model.with_entries([MenuEntry(own.name, kind=FoodKind.FOOD) for own in new], runtime)
    return model, torch.tensor([places[own.key] for own in taught])


def _read(model: VisionModel, keys: list[str], runtime: Runtime) -> tuple[list[Regions], Tensor]:
    """Each photo's regions, and the model's (photos, regions, classes) chances where they are food."""
    method = cast(DefaultMethod, model.method)
    stores = stores_of(model.encoders, runtime)
    photos, chances = [], []
    for key in runtime.track("Finding regions", keys, len(keys)):
        scene = read_scene([store.get(key) for store in stores], method.settings, runtime)
        photos.append(scene.regions)
        chances.append(method.classifier.name(scene))
    return photos, torch.stack(chances)


def _letting_pass(model: VisionModel, meals: list[Regions]) -> VisionModel:
    classifier = _namer(model)
    likeness, margin = guards_for(meals, classifier)
    model = replace(model, arrays={**model.arrays, "head.min_likeness": np.array(likeness, np.float32)})
    return _with_naming(model, replace(classifier.naming, least_margin=margin))


def _with_naming(model: VisionModel, naming: Naming) -> VisionModel:
    return replace(model, settings=msgspec.structs.replace(model.settings, naming=naming))


def _namer(model: VisionModel) -> MenuClassifier:
    return cast(MenuClassifier, cast(DefaultMethod, model.method).classifier)
