"""How the default method learns: a trial head that is calibrated, then the final one."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from scipy.optimize import minimize
from sklearn.metrics import roc_auc_score
from torch import Tensor

from dietsense.errors import UsageError
from dietsense.evaluation.metrics import average_precision, defined_mean
from dietsense.foods.catalogue import MenuEntry, default_menu
from dietsense.networks.weights import fetch
from dietsense.runtime import Runtime
from dietsense.vision.encoders.dinov2 import DINO_DIM, Dinov2
from dietsense.vision.encoders.encoding import Encoder, EncoderId, stores_of
from dietsense.vision.encoders.prompts import ANY_FOOD, NOT_FOOD, PLATES, prompt, prompt_vectors
from dietsense.vision.encoders.siglip2 import Siglip2
from dietsense.vision.menus.menu import Menu
from dietsense.vision.methods.head import MEANING_DIM, NamedHead, by_target, evidence
from dietsense.vision.methods.method import DefaultSettings, Naming
from dietsense.vision.methods.namers import SCALE, RegionLogits
from dietsense.vision.methods.states import state_arrays
from dietsense.vision.targets import Target
from dietsense.vision.training.distributed import DistributedContext
from dietsense.vision.training.examples import Examples
from dietsense.vision.training.learner import FitResult, TrainingData
from dietsense.vision.training.loop import Trainer
from dietsense.vision.training.recipes import Recipe
from dietsense.vision.training.region_head import CHUNK, HeadTraining
from dietsense.vision.training.rows import StoredRegions

#: A name is used if, alone, it ranks its food's photos above the others this well (the area under the ROC curve).
_LEAST_AUC = 0.7
#: It must also get this log-probability against the default menu, in the best region of a typical photo of its food.
_LEAST_FIT = -3.0
#: Where all classes compete, some that pass the threshold win no pixel, and are not reported.
_SURPLUS = 1.15
_FEW = 5  # photos; with fewer, a ranking says nothing


class DefaultLearner:
    def __init__(self, recipe: Recipe, runtime: Runtime) -> None:
        self.epochs = recipe.epochs or 0
        dinov2, siglip2 = (EncoderId(net, fetch(net, runtime.weights).sha256) for net in ("dinov2", "siglip2"))
        self.naming = Naming(siglip2)
        self.settings = DefaultSettings(dinov2, naming=self.naming)
        self.encoders: list[Encoder] = [Dinov2(dinov2), Siglip2(siglip2)]

    def start(self, examples: Examples, distributed: DistributedContext) -> DistributedContext:
        if distributed.size > 1:
            raise UsageError("torchrun applies to --preset paper. To spread this preset's encoding, use --scheduler.")
        return DistributedContext(
            torch.device("cpu")
        )  # the head is so small that a GPU would only wait for its batches

    def learn(self, training_data: TrainingData, trainer: Trainer) -> FitResult:
        """A first head, trained without the validation photos, sets the trust in names, the calibration, the threshold
        and the guard against photos without food. The final head learns from all photos and takes those over.
        """
        stores, runtime = stores_of(self.encoders, trainer.runtime), trainer.runtime
        regions = StoredRegions(training_data.examples.keys, stores, self.settings, runtime)
        labels, everything = (
            torch.from_numpy(training_data.examples.labels).float(),
            torch.arange(len(training_data.examples.keys)),
        )
        texts = [prompt(MenuEntry(own.name).text) for own in training_data.classes]
        names = torch.from_numpy(prompt_vectors(texts, self.naming.encoder, runtime))
        menu = [prompt(entry.text) for entry in default_menu().values()]
        rivals = torch.from_numpy(prompt_vectors(menu, self.naming.encoder, runtime))
        names *= _telling(names, rivals, training_data.classes, regions, labels, training_data.train)[:, None]
        trial = HeadTraining(regions, labels, names, self.naming, training_data.train, trainer, "Trial").learn(
            self.epochs
        )
        truth = by_target(labels[training_data.validation], training_data.grouping).clamp(max=1)
        namings = (self.naming, replace(self.naming, context_weight=0.0, name_photos=0.0))
        best = max(
            (_Check.of(trial, own, names, regions, training_data, truth) for own in namings), key=lambda own: own.map
        )
        head = HeadTraining(regions, labels, names, self.naming, everything, trainer, "Final").learn(self.epochs)
        head.presence_calibration, head.calibration = best.calibration, best.by_name
        if len(with_food := best.likeness[labels[training_data.validation].any(dim=1) & (best.likeness > 0)]):
            head.min_likeness = 0.85 * with_food.quantile(0.01)
        # Photos that names do not describe, such as drawings, must not be turned away as no food.
        naming = best.naming if names.any(dim=1).float().mean() > 0.5 else replace(best.naming, least_margin=-200.0)
        arrays = state_arrays(head, "head") | Menu.trained(names.numpy()).arrays() | _fixed_arrays(naming, runtime)
        settings = DefaultSettings(self.settings.encoder, naming=naming)
        surplus = _SURPLUS if training_data.grouping.count == len(training_data.classes) else 1
        threshold = _best_threshold(truth.numpy(), best.probabilities, surplus)
        return FitResult(settings, arrays, threshold, best.probabilities, "set the threshold")


@dataclass(frozen=True)
class _Check:
    """A trial head on the validation photos, with one way of using the names.

    `by_name` is the calibration for foods that have only a name: that of the names alone, if they say enough.
    """

    naming: Naming
    calibration: Tensor
    by_name: Tensor
    probabilities: np.ndarray
    map: float
    likeness: Tensor

    @classmethod
    def of(
        cls,
        head: NamedHead,
        naming: Naming,
        names: Tensor,
        regions: StoredRegions,
        training_data: TrainingData,
        truth: Tensor,
    ) -> "_Check":
        informed, alone, likeness = [], [], []
        for chunk in training_data.validation.split(CHUNK):
            own = regions[chunk]
            food, clues = head.food(own), RegionLogits.of(head, own, names)
            informed.append(
                clues.informed(by_target(food * clues.fused(naming), training_data.grouping), training_data.grouping)
            )
            alone.append(evidence(own, by_target(food * clues.logs.exp(), training_data.grouping)))
            likeness.append(head.likeness(own, food))
        calibration = _calibrate(torch.cat(informed), truth)
        logits, named = (
            torch.cat(informed) @ calibration,
            by_target(names.any(dim=1).float(), training_data.grouping, "amin") > 0,
        )
        precisions = np.array(list(map(average_precision, truth.T.numpy() > 0, logits.T.numpy())))
        by_name = _calibrate(torch.cat(alone)[:, named], truth[:, named])
        return cls(
            naming, calibration, by_name, logits.sigmoid().numpy(), defined_mean(precisions), torch.cat(likeness)
        )


def _telling(
    names: Tensor, rivals: Tensor, classes: list[Target], regions: StoredRegions, labels: Tensor, photos: Tensor
) -> Tensor:
    """Which names help to find their class. Each is held against the default menu, where `class_07` fits nothing."""
    entries = default_menu()
    scores = []
    for chunk in photos.split(CHUNK):
        meanings = regions[chunk].meanings
        scores.append((SCALE * meanings @ names.T - (SCALE * meanings @ rivals.T).logsumexp(2, keepdim=True)).amax(1))
    found, useful = torch.cat(scores).numpy(), []
    for own, truth, score in zip(classes, labels[photos].T.numpy() > 0, found.T, strict=True):
        if min(truth.sum(), (~truth).sum()) < _FEW:
            useful.append(own.key in entries or (truth.any() and np.median(score[truth]) > _LEAST_FIT))
        else:
            fits = own.key in entries or np.median(score[truth]) > _LEAST_FIT
            useful.append(fits and roc_auc_score(truth, score) >= _LEAST_AUC)
    return torch.from_numpy(np.array(useful, bool))


def _fixed_arrays(naming: Naming, runtime: Runtime) -> dict[str, np.ndarray]:
    """The prompts that every menu needs, and room for what is taught later."""
    prompts = {"plates": PLATES, "any_food": ANY_FOOD, "not_food": NOT_FOOD}
    arrays = {
        f"prompts.{kind}": prompt_vectors(own, naming.encoder, runtime).astype(np.float16)
        for kind, own in prompts.items()
    }
    lifts = np.zeros((0, DINO_DIM + MEANING_DIM + 1), np.float32)
    return arrays | {"taught.classes": np.zeros(0, np.int64), "taught.lifts": lifts}


def _calibrate(found: Tensor, truth: Tensor) -> Tensor:
    """Logistic regression for all targets together, drawn toward the best region's logit when labels are few.

    Only the constant, which is the third input, may count against a food.
    """
    width = found.shape[-1]
    inputs, labels, raw = found.reshape(-1, width).double().numpy(), truth.flatten().numpy(), np.eye(width)[0]

    def cost(weights: np.ndarray) -> float:
        logits = (inputs * weights).sum(axis=1)
        return float((np.logaddexp(0, logits) - labels * logits).sum() + ((weights - raw) ** 2).sum() / 2)

    return torch.tensor(minimize(cost, raw, bounds=[(0.1, None), (0, None), (None, None), (0, None)][:width]).x).float()


def _best_threshold(truth: np.ndarray, probabilities: np.ndarray, surplus: float) -> float:
    """Where the validation photos get about as many foods as they hold, so that counts of foods are not biased."""
    ranked = np.sort(probabilities, axis=None)[::-1]
    count = min(len(ranked), round(surplus * float(truth.sum())))
    threshold = ranked[count - 1] if count else 0.5
    # Where foods and other answers lie far apart, the surplus would be nothing but errors.
    is_clear = count and ranked[int(truth.sum()) - 1] > 0.5
    return 0.5 if is_clear else round(float(np.clip(threshold, 0.15, 0.5)), 3)
