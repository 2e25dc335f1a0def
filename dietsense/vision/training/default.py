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
from dietsense.runtime import Runtime
from dietsense.vision.encoders.backbones import pinned
from dietsense.vision.encoders.encoding import stores_of
from dietsense.vision.encoders.names.prompts import ANY_FOOD, NOT_FOOD, PLATES, prompt, prompt_vectors
from dietsense.vision.menus.menu import Menu
from dietsense.vision.methods.classifier import SCALE, RegionLogits
from dietsense.vision.methods.head import MEANING_DIM, NamedHead, by_target, evidence
from dietsense.vision.methods.settings import DefaultSettings, Naming
from dietsense.vision.methods.states import state_arrays
from dietsense.vision.targets import Target
from dietsense.vision.training.distributed import DistributedContext
from dietsense.vision.training.examples import Examples
from dietsense.vision.training.learner import FitResult, TrainingData
from dietsense.vision.training.loop import Trainer
from dietsense.vision.training.recipes import PRESETS, Recipe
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
    """The `Learner` of the default method, for a `recipe`. The `runtime` finds the encoders' weights."""

    def __init__(self, recipe: Recipe, runtime: Runtime) -> None:
        self.epochs = recipe.epochs or 0
        backbone = pinned(str(recipe.backbone), runtime)
        preset = PRESETS[recipe.preset]
        self.naming = Naming(pinned(preset.names, runtime))
        self.settings = DefaultSettings(backbone, preset.regions, naming=self.naming)
        self.encoders = self.settings.encoders({})

    def start(self, examples: Examples, distributed: DistributedContext) -> DistributedContext:
        """Refuse a `distributed` run, whatever the `examples`, and return this process on the CPU."""
        if distributed.size > 1:
            raise UsageError("torchrun applies to --preset paper. To spread this preset's encoding, use --scheduler.")
        # The head is so small that a GPU would only wait for its batches.
        return DistributedContext(torch.device("cpu"))

    def learn(self, training_data: TrainingData, trainer: Trainer) -> FitResult:
        """Return the head that the `trainer` learns from the `training_data`, with its settings and threshold.

        A first head, trained without the validation photos, sets the trust in names, the calibration, the threshold
        and the guard against photos without food. The final head learns from all photos and takes those over.
        """
        runtime = trainer.runtime
        examples = training_data.examples
        regions = StoredRegions(examples.keys, stores_of(self.encoders, runtime), self.settings, runtime)
        labels = torch.from_numpy(examples.labels).float()
        texts = [prompt(MenuEntry(food_class.name).text) for food_class in training_data.classes]
        names = torch.from_numpy(prompt_vectors(texts, self.naming.encoder, runtime))
        menu = [prompt(entry.text) for entry in default_menu().values()]
        rivals = torch.from_numpy(prompt_vectors(menu, self.naming.encoder, runtime))
        names *= _useful_names(names, rivals, training_data.classes, regions, labels, training_data.train)[:, None]

        def train_head(photos: Tensor, name: str) -> NamedHead:
            return HeadTraining(regions, labels, names, self.naming, photos, trainer, name).learn(self.epochs)

        trial = train_head(training_data.train, "Trial")
        truth = by_target(labels[training_data.validation], training_data.grouping).clamp(max=1)
        namings = (self.naming, replace(self.naming, context_weight=0.0, name_photos=0.0))
        validations = [_Validation.of(trial, naming, names, regions, training_data, truth) for naming in namings]
        best = max(validations, key=lambda validation: validation.map)

        head = train_head(torch.arange(len(examples.keys)), "Final")
        head.presence_calibration = best.calibration
        head.calibration = best.by_name
        with_food = best.likeness[labels[training_data.validation].any(dim=1) & (best.likeness > 0)]
        if len(with_food):
            head.min_likeness = 0.85 * with_food.quantile(0.01)
        # Photos that names do not describe, such as drawings, must not be turned away as no food.
        naming = best.naming if names.any(dim=1).float().mean() > 0.5 else replace(best.naming, least_margin=-200.0)
        arrays = state_arrays(head, "head") | _menu(training_data.classes, names, head.learnt).arrays()
        arrays |= _fixed_arrays(naming, regions.width, runtime)
        settings = DefaultSettings(self.settings.encoder, self.settings.regions, naming=naming)
        surplus = _SURPLUS if training_data.grouping.count == len(training_data.classes) else 1
        threshold = _best_threshold(truth.numpy(), best.probabilities, surplus)
        return FitResult(settings, arrays, threshold, best.probabilities, validation_use="set the threshold")


@dataclass(frozen=True)
class _Validation:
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
    ) -> "_Validation":
        """Score the `head` on the validation photos of the `training_data`, whose labels are `truth`.

        It uses the vectors `names` as the `naming` says. `regions` are those of all photos.
        """
        grouping = training_data.grouping
        informed, alone, likeness = [], [], []
        for photos in training_data.validation.split(CHUNK):
            chunk = regions[photos]
            food = head.food(chunk)
            region_logits = RegionLogits.of(head, chunk, names)
            informed.append(region_logits.informed(by_target(food * region_logits.fused(naming), grouping), grouping))
            alone.append(evidence(chunk, by_target(food * region_logits.logs.exp(), grouping)))
            likeness.append(head.likeness(chunk, food))
        calibration = _calibrate(torch.cat(informed), truth)
        logits = torch.cat(informed) @ calibration
        is_named = by_target(names.any(dim=1).float(), grouping, "amin") > 0
        precisions = np.array(list(map(average_precision, truth.T.numpy() > 0, logits.T.numpy())))
        return cls(
            naming=naming,
            calibration=calibration,
            by_name=_calibrate(torch.cat(alone)[:, is_named], truth[:, is_named]),
            probabilities=logits.sigmoid().numpy(),
            map=defined_mean(precisions),
            likeness=torch.cat(likeness),
        )


def _useful_names(
    names: Tensor, rivals: Tensor, classes: list[Target], regions: StoredRegions, labels: Tensor, photos: Tensor
) -> Tensor:
    """Which names help to find their class. Each is held against the default menu, where `class_07` fits nothing."""
    entries = default_menu()
    scores = []
    for chunk in photos.split(CHUNK):
        meanings = regions[chunk].meanings
        scores.append((SCALE * meanings @ names.T - (SCALE * meanings @ rivals.T).logsumexp(2, keepdim=True)).amax(1))
    by_photo = torch.cat(scores).numpy()
    useful = []
    for food_class, truth, score in zip(classes, labels[photos].T.numpy() > 0, by_photo.T, strict=True):
        if min(truth.sum(), (~truth).sum()) < _FEW:
            useful.append(food_class.key in entries or (truth.any() and np.median(score[truth]) > _LEAST_FIT))
        else:
            fits = food_class.key in entries or np.median(score[truth]) > _LEAST_FIT
            useful.append(fits and roc_auc_score(truth, score) >= _LEAST_AUC)
    return torch.from_numpy(np.array(useful, bool))


def _menu(classes: list[Target], names: Tensor, learnt: Tensor) -> Menu:
    """A food of the default menu that is in no training photo is found by its name, as the menu's further foods are."""
    menu = Menu.trained(names.numpy())
    for place, food_class in enumerate(classes):
        if not learnt[place] and (entry := default_menu().get(food_class.key)):
            menu.name(place, entry, names[place].numpy(), is_trained=False)
    return menu


def _fixed_arrays(naming: Naming, width: int, runtime: Runtime) -> dict[str, np.ndarray]:
    """The prompts that every menu needs, and room for what is taught later."""
    prompts = {"plates": PLATES, "any_food": ANY_FOOD, "not_food": NOT_FOOD}
    arrays = {
        f"prompts.{kind}": prompt_vectors(texts, naming.encoder, runtime).astype(np.float16)
        for kind, texts in prompts.items()
    }
    lifts = np.zeros((0, width + MEANING_DIM + 1), np.float32)
    return arrays | {"taught.classes": np.zeros(0, np.int64), "taught.lifts": lifts}


def _calibrate(features: Tensor, truth: Tensor) -> Tensor:
    """Logistic regression for all targets together, drawn toward the best region's logit when labels are few.

    Only the constant, which is the third input, may count against a food.
    """
    width = features.shape[-1]
    inputs = features.reshape(-1, width).double().numpy()
    labels = truth.flatten().numpy()
    uncalibrated = np.eye(width)[0]

    def cost(weights: np.ndarray) -> float:
        logits = (inputs * weights).sum(axis=1)
        return float((np.logaddexp(0, logits) - labels * logits).sum() + ((weights - uncalibrated) ** 2).sum() / 2)

    bounds = [(0.1, None), (0, None), (None, None), (0, None)][:width]
    return torch.tensor(minimize(cost, uncalibrated, bounds=bounds).x).float()


def _best_threshold(truth: np.ndarray, probabilities: np.ndarray, surplus: float) -> float:
    """Where the validation photos get about as many foods as they hold, so that counts of foods are not biased."""
    ranked = np.sort(probabilities, axis=None)[::-1]
    count = min(len(ranked), round(surplus * float(truth.sum())))
    threshold = ranked[count - 1] if count else 0.5
    # Where foods and other answers lie far apart, the surplus would be nothing but errors.
    is_clear = count and ranked[int(truth.sum()) - 1] > 0.5
    return 0.5 if is_clear else round(float(np.clip(threshold, 0.15, 0.5)), 3)
