"""Leave one speaker out. Everything that a fold fits, it fits without that speaker."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import dietsense
from dietsense.audio.bags import MeanAndDeviation, Pooler
from dietsense.audio.corpus.targets import Target
from dietsense.audio.features.features import Features
from dietsense.audio.model import Readout
from dietsense.audio.pooling import reduction_notes, sizes_in_use
from dietsense.audio.training.experiment import Experiment
from dietsense.audio.training.scaling import fit_scaling, within_speakers
from dietsense.audio.training.svm import C_VALUES, Machine, fit_machine
from dietsense.errors import InputError
from dietsense.runtime import Runtime
from dietsense.storage.files import settings_hash
from dietsense.storage.store import Arrays, Store


@dataclass(frozen=True)
class Fitted:
    """All that is learnt from the training clips, and the standardised vectors of every clip."""

    poolers: list[Pooler]
    mean: np.ndarray
    scale: np.ndarray
    machines: list[Machine]
    vectors: np.ndarray


@dataclass(frozen=True)
class Predictions:
    """One target's held-out predictions: as reported, at each fixed C, and the C that each speaker got."""

    final: np.ndarray
    by_c: dict[float, np.ndarray]
    chosen: dict[str, float]


@dataclass(frozen=True)
class Moments:
    """Each clip's means and deviations, and its number of frames. They fit nothing, so all folds share them."""

    vectors: np.ndarray
    frames: np.ndarray

    def of_one_length(self, among: np.ndarray) -> bool:
        """Whether the middle 80% of the clips lie within a factor of two."""
        short, long = np.quantile(self.frames[among], [0.1, 0.9])
        return bool(long < 2 * short)


def pool_once(experiment: Experiment) -> list[Moments | None]:
    """The moments of each set that has no codebook."""

    def moments(features: Features) -> Moments:
        bags = features.bags(experiment.clips)
        vectors, frames = zip(*((MeanAndDeviation().transform([bag])[0], len(bag)) for bag in bags), strict=True)
        return Moments(np.stack(vectors), np.array(frames))

    sets = zip(experiment.features, experiment.poolings, strict=True)
    return [None if pooling.words else moments(features) for features, pooling in sets]


def fit(experiment: Experiment, train: np.ndarray, pooled: list[Moments | None], runtime: Runtime) -> Fitted:
    """Fit codebooks, scaling and one machine per target on the clips where `train` is true."""
    design, speakers = experiment.design, experiment.speakers
    training_clips = [clip for clip, used in zip(experiment.clips, train, strict=True) if used]
    poolers, blocks, by_frames = [], [], []
    for features, pooling, moments in zip(experiment.features, experiment.poolings, pooled, strict=True):
        pooler = pooling.pooler(design.seed, str(runtime.torch_device()))
        if moments:
            block = moments.vectors
        else:
            block = pooler.fit(features.bags(training_clips)).transform(features.bags(experiment.clips))
        at_risk = features.follows_position and not design.normalize
        by_frames.append(at_risk and moments is not None and moments.of_one_length(train))
        poolers.append(pooler)
        blocks.append(within_speakers(block, speakers) if design.normalize and speakers is not None else block)
    mean, scale = fit_scaling([block[train] for block in blocks], by_frames)
    vectors = (np.hstack(blocks) - mean) / scale
    training = vectors[train]
    gram = training @ training.T
    machines = []
    for target in experiment.targets:
        known, used = target.known[train], target.known & train
        groups = None if speakers is None else speakers[used]
        machines.append(fit_machine(gram[np.ix_(known, known)], target.values[used], groups, design.c))
    return Fitted(poolers, mean, scale, machines, vectors)


def cross_validate(
    experiment: Experiment, runtime: Runtime, keep: Path | None = None
) -> tuple[list[Predictions], list[str]]:
    """Every clip's prediction from the fold that left its speaker out, per target, and any notices.

    Each finished fold is stored: in `keep` for good, or else in the cache until all are done.
    """
    speakers = experiment.speakers
    assert speakers is not None
    names = np.unique(speakers).tolist()
    if len(names) < 2:
        raise InputError(
            f"Leaving one speaker out needs two speakers or more; '{experiment.group}' has only '{names[0]}'."
        )
    notes = [note for target in experiment.targets for note in _check_folds(target, speakers)]
    if len(names) == 2 and experiment.design.c is None:
        notes.append("With two speakers, C is chosen on folds of the one training speaker's clips.")
    inputs = _inputs(experiment)
    store = Store(keep.absolute() / settings_hash(inputs)) if keep else Store.cached("checkpoints", inputs)
    done = {name: fold for name in names if (fold := store.find(settings_hash(name)))}
    if todo := [name for name in names if name not in done]:
        task = partial(_run_fold, experiment, pool_once(experiment), store, runtime.for_worker())
        done.update(zip(todo, runtime.map(f"Folds of {experiment.name}", task, todo), strict=True))
    if not keep:
        store.empty()
    order = np.argsort(np.argsort(speakers, kind="stable"))  # from speaker order back to clip order
    predictions = []
    for index, target in enumerate(experiment.targets):
        values = np.concatenate([done[name][f"target {index}"] for name in names], axis=1)[:, order]
        values = values if target.is_quantity else np.unique(target.values)[values]
        chosen = {name: c_values(experiment)[done[name]["chosen"][index]] for name in names}
        predictions.append(Predictions(values[0], dict(zip(c_values(experiment), values[1:], strict=True)), chosen))
    reductions = (reduction_notes(experiment.poolings, done[name]["sizes"].tolist()) for name in names)
    return predictions, notes + next(filter(None, reductions), [])


def c_values(experiment: Experiment) -> tuple[float, ...]:
    return C_VALUES if experiment.design.c is None else (experiment.design.c,)


def _inputs(experiment: Experiment) -> dict[str, Any]:
    """All that the folds depend on."""
    return {
        "release": dietsense.__version__,
        "settings": experiment.describe(),
        "clips": [[each.clips[clip] for clip in experiment.clips] for each in experiment.features],
        "speakers": np.asarray(experiment.speakers).tolist(),
        "targets": [target.values.tolist() for target in experiment.targets],
    }


def _run_fold(
    experiment: Experiment, pooled: list[Moments | None], store: Store, runtime: Runtime, speaker: str
) -> Arrays:
    """Per target, the number of the chosen C, and the speaker's predictions: as reported, then at each C."""
    train = np.asarray(experiment.speakers != speaker)
    fitted = fit(experiment, train, pooled, runtime)
    products = fitted.vectors[~train] @ fitted.vectors.T
    fold = {
        "chosen": np.array([machine.chosen for machine in fitted.machines]),
        "sizes": np.array([sizes_in_use(pooler) for pooler in fitted.poolers]),
    }
    for index, (target, machine) in enumerate(zip(experiment.targets, fitted.machines, strict=True)):
        decisions = machine.decisions(products[:, train & target.known])
        by_c = [Readout(machine.readout.classes).predict(each) for each in decisions]
        values = np.stack([machine.readout.predict(decisions[machine.chosen]), *by_c])
        fold[f"target {index}"] = values if target.is_quantity else np.searchsorted(np.unique(target.values), values)
    store.put(settings_hash(speaker), fold)
    return fold


def _check_folds(target: Target, speakers: np.ndarray) -> list[str]:
    notes = []
    for speaker in np.unique(speakers):
        rest = set(target.values[target.known & (speakers != speaker)].tolist())
        if len(rest) < 2:
            raise InputError(f"Without speaker '{speaker}', '{target.name}' has fewer than two values to learn from.")
        if not target.is_quantity:
            own = set(target.values[target.known & (speakers == speaker)].tolist())
            notes += [
                f"Only speaker '{speaker}' has the class '{name}' of '{target.name}', so that fold cannot predict it."
                for name in sorted(own - rest)
            ]
    return notes
