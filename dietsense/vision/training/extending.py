"""Teach a trained model foods from a handful of photos, and leave the rest of it as it is.

A food's regions are those that recur in its photos and not in the others'. A linear lift of its logit learns
them, while the samples that the model kept from its own training hold all other answers in place.
"""

from collections import Counter
from dataclasses import dataclass, replace
from typing import cast

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from dietsense.errors import InputError, UsageError
from dietsense.foods.catalogue import Entry
from dietsense.runtime import Runtime
from dietsense.vision.data.truth import POSITIVE
from dietsense.vision.encoders.encoding import encode_photos
from dietsense.vision.methods.default import DefaultMethod
from dietsense.vision.methods.head import NamedHead
from dietsense.vision.methods.namers import lifted
from dietsense.vision.methods.regions import read_scene
from dietsense.vision.model import VisionModel, photo_id
from dietsense.vision.targets import Target
from dietsense.vision.training.examples import Examples
from dietsense.vision.training.job import Job

_STEPS = 300
#: Regions whose recurrence is within so much of the photo's best count as the food. It is a cosine.
_RECURRENCE_WIDTH = 0.15
#: The weights of the lifts' size and of the kept samples, against 1 for the photos.
_PRIOR = 0.03
_KEEP = 2.0
_MOST_OTHERS = 24


def extend_model(base: VisionModel, job: Job, examples: Examples, runtime: Runtime) -> tuple[VisionModel, Examples]:
    """The taught model, and the examples that could be read."""
    examples = examples.failing(encode_photos(examples.photos, base.method.encoders, runtime).failed)
    labels = torch.from_numpy(examples.truth(job.grouping.members) == POSITIVE)
    taught = [target for target, own in zip(job.targets, labels.T, strict=True) if own.any()]
    if not taught:
        raise InputError("No photo that could be read holds a food to teach.")
    model, places = _with_classes(base, taught, runtime)
    method = cast(DefaultMethod, model.method)
    head, stores = cast(NamedHead, method.head), [encoder.identity.store for encoder in method.encoders]
    inputs, chances, food, features = [], [], [], []
    for key in runtime.track("Finding regions", examples.keys, len(examples.keys)):
        scene = read_scene([store.get(key) for store in stores], method.settings, runtime)
        inputs.append(head.inputs(scene.regions))
        chances.append(method.namer.name(scene)[:, places])
        food.append(head.food(scene.regions)[:, 0] * normalize(scene.regions.areas.sqrt(), p=1, dim=0))
        features.append(scene.regions.features)
    seen = _Seen(torch.stack(inputs), torch.stack(chances), torch.stack(food), labels[:, labels.any(dim=0)])
    goals = _goals(seen)
    lifts = _fit_lifts(seen, goals, head, places)
    clearest = (goals.sum(dim=2) * seen.weights).argmax(dim=1)
    prototypes = normalize(torch.stack(features)[torch.arange(len(clearest)), clearest][seen.labels.any(dim=1)], dim=1)
    photos = np.array([list(photo_id(key)) for key in examples.keys], np.uint8)
    more = {
        "taught.classes": places.numpy(),
        "taught.lifts": lifts.numpy(),
        "head.prototypes": prototypes.numpy(),
        "photos": photos,
    }
    arrays = {**model.arrays, **{name: np.concatenate([model.arrays[name], own]) for name, own in more.items()}}
    positives = Counter(model.training.positives) + Counter(
        dict(zip((own.name for own in taught), seen.labels.sum(dim=0).tolist(), strict=True))
    )
    training = replace(
        model.training,
        data=f"{model.training.data} + {job.data}",
        photos=len(arrays["photos"]),
        positives=dict(positives),
    )
    return replace(model, arrays=arrays, training=training), examples


@dataclass(frozen=True)
class _Seen:
    """By (photos, regions): the head's `inputs`, the taught foods' `chances` so far, and each region's weight."""

    inputs: Tensor
    chances: Tensor
    weights: Tensor
    labels: Tensor


def _with_classes(base: VisionModel, taught: list[Target], runtime: Runtime) -> tuple[VisionModel, Tensor]:
    """The model with a class for each taught food, and their places. A new one goes by its photos, not its name."""
    model = base.with_entries([Entry(own.name) for own in taught], runtime, by_name=False)
    places = {own.key: place for place, own in enumerate(model.classes)}
    if group := next((own.name for own in taught if own.key not in places), None):
        raise UsageError(f"'{group}' is a group of the model's classes. Label the photos with those classes.")
    return model, torch.tensor([places[own.key] for own in taught])


def _goals(seen: _Seen) -> Tensor:
    """(photos, regions, foods): what each region should be. A photo's other food keeps the rest of its probability."""
    directions, is_food = normalize(seen.inputs, dim=2), seen.weights / seen.weights.amax(dim=1, keepdim=True) > 0.25
    scores = torch.full_like(seen.chances, -torch.inf)
    for food, holds in enumerate(seen.labels.T):
        with_it, without = (own.nonzero()[:_MOST_OTHERS, 0] for own in (holds, ~holds))
        for photo in holds.nonzero()[:, 0]:

            def nearest(others: Tensor, photo: Tensor = photo) -> Tensor:
                cosines = (directions[others] @ directions[photo].T).masked_fill(~is_food[others, :, None], -1)
                return cosines.amax(dim=1).mean(dim=0) if len(others) else torch.zeros(())

            recurrence = nearest(with_it[with_it != photo]) - nearest(without) + 0.3 * seen.chances[photo, :, food]
            recurrence = recurrence.masked_fill(~is_food[photo], -torch.inf)
            scores[photo, :, food] = (recurrence - recurrence.max()) / _RECURRENCE_WIDTH
    claims = (4 * (scores + 1)).sigmoid().maximum(seen.chances * seen.labels[:, None])
    return claims / claims.sum(dim=2, keepdim=True).clamp(min=1)


def _like_the_foods(samples: Tensor, seen: _Seen, goals: Tensor) -> Tensor:
    """The samples that are as near to a taught food as its own photos are to each other. They may well be that food."""
    means = normalize(torch.einsum("prf,prd->fpd", goals * seen.weights[..., None], seen.inputs), dim=2)
    like = torch.zeros(len(samples), dtype=torch.bool)
    for own, holds, claims in zip(means, seen.labels.T, goals.permute(2, 0, 1), strict=True):
        if holds.sum() > 1:
            centre = own[holds].sum(dim=0)
            cosines = normalize(seen.inputs[holds], dim=2) @ normalize(centre - own[holds], dim=1)[..., None]
            usual = cosines[..., 0][claims[holds] > 0.5]
            like |= normalize(samples, dim=1) @ normalize(centre, dim=0) >= (usual.median() if len(usual) else 1)
    return like


def _fit_lifts(seen: _Seen, goals: Tensor, head: NamedHead, places: Tensor) -> Tensor:
    """(foods, inputs + 1), by L-BFGS on a convex loss. All classes that are not taught are one last class."""
    apart = ~_like_the_foods(head.samples.float(), seen, goals)
    samples, kept = head.samples[apart].float(), 0.9 * (head.sample_classes[apart, None] == places)
    inputs, chances = torch.cat([seen.inputs.flatten(0, 1), samples]), torch.cat([seen.chances.flatten(0, 1), kept])
    chances, goals = (
        torch.cat([own, (1 - own.sum(dim=1, keepdim=True)).clamp(min=1e-6)], dim=1)
        for own in (chances, torch.cat([goals.flatten(0, 1), kept]))
    )
    # A region that was not picked may still be the food, so it says less than one that was.
    sure = 0.15 + 0.85 * goals[: seen.weights.numel(), :-1].sum(dim=1)
    weights = torch.cat(
        [normalize(seen.weights.flatten() * sure, p=1, dim=0), torch.full([len(samples)], _KEEP / len(samples))]
    )
    lifts = torch.zeros(len(places), inputs.shape[1] + 1, requires_grad=True)
    optimiser = torch.optim.LBFGS([lifts], max_iter=_STEPS, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        optimiser.zero_grad()
        logs = lifted(chances, torch.arange(len(places)), lifts, inputs).clamp(min=1e-20).log()
        value = -weights @ (goals * logs).sum(dim=1) + _PRIOR * lifts[:, :-1].square().sum()
        value.backward()
        return value

    optimiser.step(loss)
    return lifts.detach()
