"""Train a model from photo-level labels, with either preset."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from difflib import get_close_matches

import numpy as np
import torch

import dietsense
from dietsense.errors import InputError, UsageError
from dietsense.evaluation.metrics import average_precision, confusion_matrix, defined_mean, detection_scores
from dietsense.networks.weights import Weights, fetch
from dietsense.reports.results import Results
from dietsense.runtime import DEFAULT_RUNTIME, Runtime
from dietsense.storage.files import PathLike, listing
from dietsense.storage.models import arrays_hash
from dietsense.storage.runs import check_out, run_folder
from dietsense.storage.store import Store
from dietsense.tables.reading import Grid
from dietsense.vision.data.datasets import open_dataset
from dietsense.vision.encoders.encoding import Encoding, encode_photos
from dietsense.vision.methods.default import PatchHead, RegionHead
from dietsense.vision.methods.regions import StoredRegions
from dietsense.vision.model import VisionModel, photo_id
from dietsense.vision.targets import EXCLUDED, NEGATIVE, POSITIVE, Target, check_disjoint, makeup, parse_targets
from dietsense.vision.training.examples import Examples, read_examples
from dietsense.vision.training.loop import Trainer
from dietsense.vision.training.patch_training import PatchLearner, announce_time
from dietsense.vision.training.recipes import TRAINING_OVERLAP, Recipe
from dietsense.vision.training.region_training import train_region_head
from dietsense.vision.training.team import Team, joined

_FEW_PHOTOS = 5


def train(
    data: PathLike,
    targets: Sequence[str] = (),
    recipe: Recipe | None = None,
    *,
    labels: PathLike | None = None,
    out: PathLike | None = None,
    force: bool = False,
    runtime: Runtime = DEFAULT_RUNTIME,
) -> tuple[VisionModel, Results]:
    """Returns the model and its scores on the validation photos. With `out`, saves both.

    The default preset learns every class of the data and reports the `targets`: knowing the other
    foods is what keeps them out of a target's mask.
    """
    recipe = recipe or Recipe()
    if out:
        check_out(out, force)
    dataset = open_dataset(data, labels)
    chosen = parse_targets(targets, dataset.classes)
    check_disjoint(chosen)
    classes = chosen if recipe.is_paper else parse_targets((), dataset.classes)
    weights = fetch(net := "resnet34" if recipe.is_paper else "dinov2", runtime.weights)
    encoding = Encoding(net, weights.sha256, TRAINING_OVERLAP if recipe.is_paper else None, recipe.pool)
    job = _Job(dataset.name, classes, chosen, recipe, encoding, weights)
    with joined(runtime.torch_device()) as team:
        if team.size > 1 and not recipe.is_paper:
            raise UsageError("torchrun applies to --preset paper. To spread this preset's encoding, use --scheduler.")
        runtime = replace(runtime, device=str(team.device))
        examples, left_out = read_examples(dataset, classes, recipe.is_paper, runtime)
        _check_learnable(job.truth(examples), chosen, named=bool(targets))
        if recipe.is_paper:
            new = sum(not encoding.store.path(key).exists() for key in examples.keys)
            announce_time(recipe, len(examples.keys), new, team)
        examples = _encode(examples, encoding, team, runtime)
        notes = _check_learnable(job.truth(examples), chosen, named=bool(targets))
        trainer = job.trainer(examples, team, runtime)
        model, validation = job.fit(examples, trainer)
        notes += _thin_notes(model.training["positives"])
        results = _results(model, *validation, trainer, notes)
        results = replace(results, left_out=dataset.left_out | left_out, failed=examples.photos.failed)
        if team.rank == 0:
            if out:
                with run_folder(out, force) as folder:
                    model.write(folder)
                    results.write(folder)
            Store(trainer.checkpoints).empty()
    return model, results


@dataclass(frozen=True)
class _Job:
    """The head learns `classes`; the model reports `targets`."""

    data: str
    classes: list[Target]
    targets: list[Target]
    recipe: Recipe
    encoding: Encoding
    weights: Weights

    def truth(self, examples: Examples) -> np.ndarray:
        """(photos, targets) labels."""
        members = makeup(self.classes, self.targets)
        found = [(examples.labels == kind).astype(np.float32) @ members > 0 for kind in (POSITIVE, EXCLUDED)]
        return np.select(found, [POSITIVE, EXCLUDED], NEGATIVE)

    def trainer(self, examples: Examples, team: Team, runtime: Runtime) -> Trainer:
        """Its checkpoints are found again only by a run with the same data and settings."""
        settings = [asdict(self.recipe), asdict(self.encoding), [target.name for target in self.targets]]
        data = [examples.keys, arrays_hash({"labels": examples.labels})]
        store = Store.cached("checkpoints", {"run": [dietsense.__version__, settings, data, team.size]})
        # The DINOv2 head is so small that a GPU would only wait for its batches.
        return Trainer(
            store.folder, self.recipe.seed, team if self.recipe.is_paper else Team(torch.device("cpu")), runtime
        )

    def fit(self, examples: Examples, trainer: Trainer) -> tuple[VisionModel, tuple[np.ndarray, np.ndarray]]:
        """The model, and the validation photos' labels and probabilities."""
        recipe, store, truth = self.recipe, self.encoding.store, self.truth(examples)
        split = examples.split(recipe.validation or 0, trainer.generator("split"))
        head: PatchHead | RegionHead
        if recipe.is_paper:
            head, backbone, chances = PatchLearner(examples, split, recipe, trainer).learn(store, self.weights)
        else:
            regions = StoredRegions(examples.keys, store, trainer.runtime)
            members = torch.from_numpy(makeup(self.classes, self.targets))
            head, chances = train_region_head(regions, examples, members, split, recipe.epochs or 0, trainer)
            backbone = {}
        validation = (truth[split[1].numpy()], chances.numpy())
        counts = {target.name: int((own == POSITIVE).sum()) for target, own in zip(self.targets, truth.T, strict=True)}
        model = VisionModel(
            encoding=replace(self.encoding, overlap=recipe.overlap, pool=None),
            head=head,
            classes=self.classes,
            targets=self.targets,
            threshold=0.5 if recipe.is_paper else _best_threshold(*validation),
            photos=frozenset(map(photo_id, examples.keys)),
            training={"data": self.data, "photos": len(truth), "recipe": asdict(recipe), "positives": counts},
            backbone=backbone,
        )
        return model, validation


def _encode(examples: Examples, encoding: Encoding, team: Team, runtime: Runtime) -> Examples:
    """Each process of the team encodes its share. Returns the examples that could be read."""
    share = examples.photos.only(list(examples.photos.keys)[team.rank :: team.size])
    failures = team.gather(encode_photos(share, encoding, runtime).failed)
    return examples.failing({name: cause for failed in failures for name, cause in failed.items()})


def _check_learnable(truth: np.ndarray, targets: list[Target], named: bool) -> list[str]:
    """A named target needs photos with and without it. Among all classes, some may lack them."""
    problems = {
        target.name: f"is in {'every' if (own == POSITIVE).any() else 'no'} training photo"
        for target, own in zip(targets, truth.T, strict=True)
        if not {POSITIVE, NEGATIVE} <= set(own.tolist())
    }
    described = listing(f"'{name}' {problem}" for name, problem in problems.items())
    if problems and (named or len(problems) == len(targets)):
        raise InputError(f"A food is learnt from photos with it and without it, but {described}.")
    return [f"Cannot be learnt: {described}."] if problems else []


def _thin_notes(counts: dict[str, int]) -> list[str]:
    """Name the foods with few photos, and those among them that look like a misspelling of another."""
    thin = [name for name, count in counts.items() if 0 < count < _FEW_PHOTOS]
    notes = [f"Foods in fewer than {_FEW_PHOTOS} photos are hard to learn ({len(thin)}): {listing(thin)}."]
    for name in thin:
        commoner = {other.casefold(): other for other, count in counts.items() if count > counts[name]}
        for close in get_close_matches(name.casefold(), commoner, n=1, cutoff=0.88):
            notes.append(
                f"'{name}' and '{commoner[close]}' are learnt as two foods. If they are one, spell it one way."
            )
    return notes if thin else []


def _best_threshold(truth: np.ndarray, probabilities: np.ndarray) -> float:
    """Half the best F1 on the validation photos' labels.

    For calibrated probabilities that is where F1 peaks, and it varies less than the observed peak.
    """
    counts = (confusion_matrix(truth, probabilities >= step / 20, 2) for step in range(1, 20))
    best = np.nan_to_num([detection_scores(confusion)["f1"] for confusion in counts]).max()
    return round(max(0.25, float(best) / 2), 3) if truth.any() else 0.5


def _results(
    model: VisionModel, truth: np.ndarray, probabilities: np.ndarray, trainer: Trainer, notes: list[str]
) -> Results:
    scores = {}
    for target, own, chances in zip(model.targets, truth.T, probabilities.T, strict=True):
        labels, chances = own[own != EXCLUDED], chances[own != EXCLUDED]
        scores[target.name] = detection_scores(confusion_matrix(labels, chances >= model.threshold, 2))
        scores[target.name]["photo_ap"] = average_precision(labels == POSITIVE, chances)
    rows = [[name, model.training["positives"][name], own["f1"], own["photo_ap"]] for name, own in scores.items()]
    validation = {"photos": len(truth), "map": defined_mean(np.array([row[3] for row in rows])), "targets": scores}
    used = "chose the epoch" if model.encoding.is_paper else "set the threshold"
    return Results(
        f"Vision model from {model.training['data']}",
        {"validation": validation, "threshold": model.threshold},
        Grid(["target", "training photos", "validation F1", "validation AP"], rows),
        settings={**model.training, "encoding": asdict(model.encoding)},
        tables={"history.csv": Grid(["phase", "epoch", "loss", "validation_loss"], trainer.history)},
        notes=[
            f"The {len(truth)} validation photos also {used}. For a score to report, run `dietsense vision evaluate`.",
            *notes,
        ],
    )
