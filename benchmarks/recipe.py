"""What each step of the default recipe adds to mIoU: python -m benchmarks.recipe FOODSEG103 MODEL

MODEL is `dietsense vision train FOODSEG103`. The first rows use its attention MIL, trained again
here. Every row uses the model's own predicted foods, so the rows differ in the masks alone.
"""

import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch.nn.functional import interpolate, normalize

from dietsense import vision
from dietsense.evaluation.metrics import confusion_matrix
from dietsense.runtime import Runtime
from dietsense.storage.batch import hash_files
from dietsense.storage.store import Store
from dietsense.vision.data.datasets import open_dataset
from dietsense.vision.data.foodseg import load_mask, resized
from dietsense.vision.encoders.encoding import stores_of
from dietsense.vision.methods.regions import read_scene
from dietsense.vision.photos import open_image
from dietsense.vision.prediction import outline_photos
from dietsense.vision.training.distributed import DistributedContext
from dietsense.vision.training.examples import read_examples
from dietsense.vision.training.loop import Trainer
from dietsense.vision.training.region_head import HeadTraining
from dietsense.vision.training.rows import StoredRegions


def coarse_maps(model, mil, scene, present):
    """For each step, (patches, 1 + foods) scores with the background first."""
    regions = scene.regions
    _, attention, votes = mil(model.method.head.whiten(regions.features)[None])
    raw = (attention * votes.sigmoid())[0][:, present]
    seeds = regions.spread(regions.spread(raw))
    raw, seeds = raw / raw.amax(dim=0), seeds / seeds.amax(dim=0)
    food = model.method.head.food(regions)
    foods = model.method.classifier.name(scene)[:, present]
    foods /= (
        foods.sum(dim=1, keepdim=True) * (1 - model.settings.unreported_weight)
    ) + model.settings.unreported_weight
    steps = {
        "attention MIL": (torch.full_like(food, 0.3), raw),
        "+ spreading over similar regions": (torch.full_like(food, 0.3), seeds),
        "+ food-or-not classifier": (1 - food, food * normalize(seeds**2, p=1, dim=1)),
        "+ names and which-food classifier": (1 - (food * foods).sum(dim=1, keepdim=True), food * foods),
    }
    return {name: scene.parts @ torch.cat(parts, dim=1) for name, parts in steps.items()}


def main(data, model, scratch):
    dataset = open_dataset(data)
    model = replace(vision.VisionModel.load(model), unknown=None)
    runtime = Runtime("cpu")
    examples = read_examples(dataset, model.classes, False, runtime)[0]
    trainer = Trainer(Store(scratch), 0, DistributedContext(torch.device("cpu")), runtime)
    labels = torch.from_numpy(examples.labels).float()
    stores = stores_of(model.encoders, runtime)
    regions = StoredRegions(examples.keys, stores, model.settings, runtime)
    name_vectors = torch.from_numpy(model.arrays["menu.vectors"]).float()
    rows = torch.arange(len(labels))
    mil = HeadTraining(regions, labels, name_vectors, model.settings.naming, rows, trainer, "Final").fit_mil(15)
    photos = {photo.name: photo for photo in dataset.splits["test"]}
    confusions = {}
    files = hash_files({name: photo.path for name, photo in photos.items()}, open_image, runtime)
    for name, _, class_maps, outline in outline_photos(model, files, runtime)[1]:
        scene = read_scene([store.get(files.keys[name]) for store in stores], model.settings, runtime)
        present = (class_maps.probabilities >= model.threshold).nonzero()[:, 0]
        ids = np.array([0, *(model.targets[index].id for index in present)])
        masks = {}
        with torch.no_grad():
            for step, maps in coarse_maps(model, mil, scene, present).items():
                masks[step] = ids[interpolate(maps.T.reshape(1, -1, 28, 28), 512, mode="bilinear")[0].max(dim=0)[1]]
        masks["+ following edges"] = resized(outline.mask, 512)
        truth = resized(load_mask(photos[name].mask), 512)
        for step, mask in masks.items():
            confusions[step] = confusions.get(step, 0) + confusion_matrix(truth, mask, max(dataset.classes) + 1)
    for step, confusion in confusions.items():
        right, true = np.diag(confusion), confusion.sum(axis=1)
        iou = right[true > 0] / (true + confusion.sum(axis=0) - right)[true > 0]
        print(f"{step:<34} mIoU {iou.mean():.3f}  pixel accuracy {right.sum() / true.sum():.3f}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(*sys.argv[1:], Path(temporary))
