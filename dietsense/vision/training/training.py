"""Train a model from photo-level labels, with either preset."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from difflib import get_close_matches
from typing import TYPE_CHECKING

import numpy as np

from dietsense.cluster import is_leader
from dietsense.errors import InputError, UsageError
from dietsense.evaluation.metrics import average_precision, confusion_matrix, defined_mean, detection_scores
from dietsense.networks.registry import register
from dietsense.reports.results import Results
from dietsense.runtime import DEFAULT_RUNTIME, Runtime
from dietsense.storage.files import PathLike, listing
from dietsense.storage.runs import check_out
from dietsense.tables.writing import OutputTable
from dietsense.vision.data.datasets import open_dataset
from dietsense.vision.data.truth import EXCLUDED, POSITIVE
from dietsense.vision.encoders.encoding import engines_of
from dietsense.vision.model import VisionModel
from dietsense.vision.targets import check_disjoint, parse_targets
from dietsense.vision.training.examples import Examples, read_examples
from dietsense.vision.training.job import Job
from dietsense.vision.training.recipes import PRESETS, Recipe

if TYPE_CHECKING:
    from dietsense.vision.training.fitting import FittedModel

MAX_TAUGHT = 2_000  # their regions are held in memory
_FEW_PHOTOS = 5


def train(
    data: PathLike,
    targets: Sequence[str] = (),
    recipe: Recipe | None = None,
    *,
    labels: PathLike | None = None,
    extend: VisionModel | None = None,
    out: PathLike | None = None,
    force: bool = False,
    runtime: Runtime = DEFAULT_RUNTIME,
) -> tuple[VisionModel, Results]:
    """Train a model on the labelled photos in `data`. Returns it, and its scores on the validation photos.

    `targets` are the foods or groups to report, such as `meat` or `fruit=apple,banana`, or else every class. The
    default preset learns every class of the data in any case: knowing the other foods is what keeps them out of a
    target's mask. The `recipe` has the preset and its options. `labels` is the path of a table of the photos' foods.
    With `extend`, that model is taught the data's foods instead.

    With `out`, the model and the results are saved in that folder, where `force` lets them replace earlier ones. The
    `runtime` says where the networks run.
    """
    recipe = recipe or Recipe()
    if not isinstance(recipe.backbone, str):
        name, runtime = register(recipe.backbone, runtime)
        recipe = replace(recipe, backbone=name)
    if extend and (replace(recipe, seed=0) != Recipe() or not extend.settings.naming):
        raise UsageError(
            "--extend takes no preset, schedule or backbone, and a model of the default preset from 0.3.0 on."
        )
    if out:
        check_out(out, force)
    dataset = open_dataset(data, labels)
    chosen = parse_targets(targets, dataset.classes)
    check_disjoint(chosen)
    preset = PRESETS[recipe.preset]
    classes = parse_targets((), dataset.classes) if preset.method.LEARNS_EVERY_CLASS else chosen
    job = Job(data=dataset.name, classes=classes, targets=chosen, named=bool(targets), recipe=recipe)
    if extend and len(dataset.splits.get("train", [])) > MAX_TAUGHT:
        raise InputError(
            f"{dataset.name} has more than the limit of {MAX_TAUGHT:,} photos for --extend. Train a new model."
        )
    examples, left_out = read_examples(dataset, classes, preset.labels_by_area, runtime)
    if extend:
        from dietsense.vision.training.teaching.extension import extend_model

        model, examples, as_meals = extend_model(extend, job, examples, runtime)
        results = replace(
            _taught(model, job, examples, as_meals),
            left_out=dataset.left_out | left_out,
            failed=dataset.failed | examples.photos.failed,
            engines=engines_of(model.encoders, examples.keys, runtime),
        )
        _save(model, results, out, force)
        return model, results
    job.check(examples)
    from dietsense.vision.training.fitting import fitting

    with fitting(job, examples, runtime) as fitted:
        notes = job.check(fitted.examples) + _thin_notes(fitted.model.training.positives)
        results = replace(
            _results(fitted, notes),
            left_out=dataset.left_out | left_out,
            failed=dataset.failed | fitted.examples.photos.failed,
            engines=fitted.engines,
        )
        _save(fitted.model, results, out, force)
    return fitted.model, results


def _save(model: VisionModel, results: Results, out: PathLike | None, force: bool) -> None:
    if out and is_leader():
        results.save(out, force=force, model=model)


def _taught(model: VisionModel, job: Job, examples: Examples, as_meals: bool) -> Results:
    ids = {food_class.key: food_class.id for food_class in model.classes}
    counts = (examples.truth(job.grouping.members) == POSITIVE).sum(axis=0)
    rows = [
        [target.name, ids[target.key], int(count)] for target, count in zip(job.targets, counts, strict=True) if count
    ]
    summary = OutputTable(["food", "class_id", "photos"], rows)
    notes = ["All photos were taught, so there is no score. For one, run `dietsense vision evaluate` on other photos."]
    if as_meals:
        notes.append(
            "The photos were taken as whole meals: a food that a photo does not list is not in it. "
            "If other foods were left unlabelled, name the labelled ones with --target."
        )
    notes += _thin_notes({name: count for name, _, count in summary.rows})
    metrics = {"taught": summary.records(), "whole_meals": as_meals}
    return Results(f"Foods taught from {job.data}", metrics, summary, asdict(model.training), notes=notes)


def _thin_notes(counts: dict[str, int]) -> list[str]:
    """Name the foods with few photos, and those among them that look like a misspelling of another."""
    thin = [name for name, count in counts.items() if 0 < count < _FEW_PHOTOS]
    notes = [f"Foods in fewer than {_FEW_PHOTOS} photos are hard to learn ({len(thin)}): {listing(thin)}."]
    for name in thin:
        commoner = {food.casefold(): food for food, count in counts.items() if count > counts[name]}
        for close in get_close_matches(name.casefold(), commoner, n=1, cutoff=0.88):
            notes.append(
                f"'{name}' and '{commoner[close]}' are learnt as two foods. If they are one, spell it one way."
            )
    return notes if thin else []


def _results(fitted: "FittedModel", notes: list[str]) -> Results:
    model = fitted.model
    truth = fitted.truth
    scores = {}
    for target, all_labels, all_probabilities in zip(model.targets, truth.T, fitted.probabilities.T, strict=True):
        is_scored = all_labels != EXCLUDED
        labels = all_labels[is_scored]
        probabilities = all_probabilities[is_scored]
        scores[target.name] = detection_scores(confusion_matrix(labels, probabilities >= model.threshold, 2))
        if not (labels == POSITIVE).any():
            scores[target.name]["f1"] = np.nan
        scores[target.name]["photo_ap"] = average_precision(labels == POSITIVE, probabilities)
    rows = [[name, model.training.positives[name], score["f1"], score["photo_ap"]] for name, score in scores.items()]
    validation = {"photos": len(truth), "map": defined_mean(np.array([row[3] for row in rows])), "targets": scores}
    used = f"The {len(truth)} validation photos also {fitted.validation_use}. " if fitted.validation_use else ""
    return Results(
        f"Vision model from {model.training.data}",
        {"validation": validation, "threshold": model.threshold},
        OutputTable(["target", "training photos", "validation F1", "validation AP"], rows),
        settings={**asdict(model.training), "encoding": asdict(model.settings.encoder)},
        tables={"history.csv": OutputTable(["phase", "epoch", "loss", "validation_loss"], fitted.history)},
        notes=[
            f"{used}For a score to report, run `dietsense vision evaluate`.",
            *notes,
        ],
    )
