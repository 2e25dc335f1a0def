"""One fold. Everything that it fits, it fits without the clips that it holds out."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import dietsense
from dietsense.audio.bags import MeanAndDeviation, Pooler
from dietsense.audio.corpus.targets import LabelColumn
from dietsense.audio.features.features import Features
from dietsense.audio.model import Readout
from dietsense.audio.training.experiment import Experiment
from dietsense.audio.training.scaling import fit_scaling, within_speakers
from dietsense.audio.training.svm import C_VALUES, SvmPath, fit_machine
from dietsense.runtime import Runtime
from dietsense.storage.files import settings_hash
from dietsense.storage.store import Arrays, Store


@dataclass(frozen=True)
class FittedFold:
    """All that is learnt from the training clips, and the standardised vectors of every clip.

    `sizes` has each set's words and assignments in use.
    """

    poolers: list[Pooler]
    sizes: list[tuple[int, int]]
    mean: np.ndarray
    scale: np.ndarray
    machines: list[SvmPath]
    vectors: np.ndarray


@dataclass(frozen=True)
class Decisions:
    """What one fold makes of one target: the class or quantity that is `predicted` for each held-out clip, and why.

    `held_out` has those clips' (clips, outputs) decision values. `inner` has those of the training clips with a value,
    each from the inner fold that left its speaker out, and `inner_score` is their score. So these two can choose among
    models without the held-out clips.
    """

    predicted: np.ndarray
    held_out: np.ndarray
    inner: np.ndarray
    inner_score: float


@dataclass(frozen=True)
class Moments:
    """Each clip's means and deviations, and its number of frames. They fit nothing, so all folds share them."""

    vectors: np.ndarray
    frames: np.ndarray

    def of_one_length(self, among: np.ndarray) -> bool:
        """Return whether the lengths of the middle 80% of the clips in the mask `among` lie within a factor of two."""
        short, long = np.quantile(self.frames[among], [0.1, 0.9])
        return bool(long < 2 * short)


def pool_once(experiment: Experiment) -> list[Moments | None]:
    """Return the moments of each of the `experiment`'s feature sets, or None for one that has a codebook."""

    def moments(features: Features) -> Moments:
        vectors = []
        frames = []
        for bag in features.bags(experiment.clips):
            vectors.append(MeanAndDeviation().transform([bag])[0])
            frames.append(len(bag))
        return Moments(np.stack(vectors), np.array(frames))

    sets = zip(experiment.features, experiment.poolings, strict=True)
    return [None if pooling.has_codebook else moments(features) for features, pooling in sets]


def fit(
    experiment: Experiment, train: np.ndarray, pooled: Sequence[Moments | np.ndarray | None], runtime: Runtime
) -> FittedFold:
    """Return the codebooks, scaling and one SVM per target, fitted on the `experiment`'s clips where `train` is true.

    `pooled` has for each feature set its moments, its vectors under these clips' codebook, or None. Only the last fits
    a pooler, on the `runtime`'s device.
    """
    design = experiment.design
    speakers = experiment.speakers
    training_clips = [clip for clip, used in zip(experiment.clips, train, strict=True) if used]
    poolers, sizes, blocks, by_frames = [], [], [], []
    for features, pooling, ready in zip(experiment.features, experiment.poolings, pooled, strict=True):
        pooler = pooling.pooler(design.seed, str(runtime.torch_device()))
        if ready is None:
            pooler.fit(features.bags(training_clips), numbers=np.flatnonzero(train).tolist())  # type: ignore[call-arg]
            ready = pooler.transform(features.bags(experiment.clips))
        block = ready.vectors if isinstance(ready, Moments) else ready
        position_matters = features.follows_position and not design.normalize
        by_frames.append(position_matters and isinstance(ready, Moments) and ready.of_one_length(train))
        sizes.append(pooling.in_use(block))
        poolers.append(pooler)
        blocks.append(within_speakers(block, speakers) if design.normalize and speakers is not None else block)
    mean, scale = fit_scaling([block[train] for block in blocks], by_frames)
    vectors = (np.hstack(blocks) - mean) / scale
    training = vectors[train]
    gram = training @ training.T
    machines = []
    for target in experiment.targets:
        known = target.known[train]
        used = target.known & train
        groups = None if speakers is None else speakers[used]
        machines.append(fit_machine(gram[np.ix_(known, known)], target.values[used], groups, design.c))
    return FittedFold(poolers=poolers, sizes=sizes, mean=mean, scale=scale, machines=machines, vectors=vectors)


def c_values(experiment: Experiment) -> tuple[float, ...]:
    """Return the values of the SVM's C that the `experiment` tries."""
    return C_VALUES if experiment.design.c is None else (experiment.design.c,)


def run_fold(
    experiment: Experiment, train: np.ndarray, pooled: Sequence[Moments | np.ndarray | None], runtime: Runtime
) -> Arrays:
    """Return what to store of the fold that `fit` gives for the `experiment`, `train`, `pooled` and `runtime`.

    That is, per target, the number of the chosen C and the held-out clips' predictions and decisions.
    """
    fitted = fit(experiment, train, pooled, runtime)
    products = fitted.vectors[~train] @ fitted.vectors.T
    fold = {
        "chosen": np.array([machine.chosen for machine in fitted.machines]),
        "inner scores": np.array([machine.inner_score for machine in fitted.machines]),
        "sizes": np.array(fitted.sizes),
    }
    for index, (target, machine) in enumerate(zip(experiment.targets, fitted.machines, strict=True)):
        decisions = machine.decisions(products[:, train & target.known])
        by_c = [Readout(machine.readout.classes).predict(at_c) for at_c in decisions]
        values = np.stack([machine.readout.predict(decisions[machine.chosen]), *by_c])
        fold[f"target {index}"] = values if target.is_quantity else np.searchsorted(np.unique(target.values), values)
        fold[f"held out {index}"] = decisions[machine.chosen]
        fold[f"inner {index}"] = machine.inner.astype(np.float32)
    return fold


def stored_predictions(fold: Arrays, index: int, target: LabelColumn) -> np.ndarray:
    """Return a stored `fold`'s predictions of the `target` with this `index`: a row as reported, then one at each C."""
    values = fold[f"target {index}"]
    return values if target.is_quantity else np.unique(target.values)[values]


def stored_decisions(fold: Arrays, index: int, target: LabelColumn) -> Decisions:
    """Return a stored `fold`'s decisions on the `target` with this `index`."""
    return Decisions(
        predicted=stored_predictions(fold, index, target)[0],
        held_out=fold[f"held out {index}"],
        inner=fold[f"inner {index}"],
        inner_score=float(fold["inner scores"][index]),
    )


def fold_store(experiment: Experiment, keep: Path | None) -> Store:
    """Return the store of the `experiment`'s folds: in the folder `keep`, or else in the cache."""
    inputs = {
        "release": dietsense.__version__,
        "holds": "predictions and decisions",
        "settings": experiment.describe(),
        "clips": [[features.clips[clip] for clip in experiment.clips] for features in experiment.features],
        "speakers": np.asarray(experiment.speakers).tolist(),
        "targets": [target.values.tolist() for target in experiment.targets],
    }
    return Store(keep.absolute() / settings_hash(inputs)) if keep else Store.cached("checkpoints", inputs)
