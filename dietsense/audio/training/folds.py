"""Leave one speaker out. Everything that a fold fits, it fits without that speaker."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

import dietsense
from dietsense.audio.bags import MeanAndDeviation, Pooler
from dietsense.audio.codebooks import weighted
from dietsense.audio.corpus.targets import LabelColumn
from dietsense.audio.features.features import Features
from dietsense.audio.model import Readout
from dietsense.audio.pooling import reduction_notes
from dietsense.audio.training.experiment import Experiment
from dietsense.audio.training.scaling import fit_scaling, within_speakers
from dietsense.audio.training.shared_bags import Sharer
from dietsense.audio.training.svm import C_VALUES, SvmPath, fit_machine
from dietsense.errors import InputError
from dietsense.runtime import Runtime
from dietsense.storage.files import settings_hash
from dietsense.storage.store import Arrays, Store

#: The fewest and most folds that share a search, and the counts that memory should hold.
_BATCH, _COUNT_CELLS = (8, 24), 500_000_000
#: An SVM uses one core, so folds run side by side: as many as have room for their Gram matrices.
_MOST_LANES, _GRAM_CELLS = 4, 32_000_000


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


def fit(
    experiment: Experiment, train: np.ndarray, pooled: Sequence[Moments | np.ndarray | None], runtime: Runtime
) -> FittedFold:
    """Fit codebooks, scaling and one machine per target on the clips where `train` is true.

    A set that is `pooled` already, by its moments or by these clips' codebook, fits no pooler.
    """
    design, speakers = experiment.design, experiment.speakers
    training_clips = [clip for clip, used in zip(experiment.clips, train, strict=True) if used]
    poolers, sizes, blocks, by_frames = [], [], [], []
    for features, pooling, ready in zip(experiment.features, experiment.poolings, pooled, strict=True):
        pooler = pooling.pooler(design.seed, str(runtime.torch_device()))
        if ready is None:
            pooler.fit(features.bags(training_clips), numbers=np.flatnonzero(train).tolist())  # type: ignore[call-arg]
            ready = pooler.transform(features.bags(experiment.clips))
        block = ready.vectors if isinstance(ready, Moments) else ready
        at_risk = features.follows_position and not design.normalize
        by_frames.append(at_risk and isinstance(ready, Moments) and ready.of_one_length(train))
        sizes.append(pooling.in_use(block))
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
    return FittedFold(poolers, sizes, mean, scale, machines, vectors)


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
    if len(done) < len(names):
        done |= _run_folds(experiment, names, done.keys(), store, runtime)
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


def _run_folds(
    experiment: Experiment, names: list[str], done: Collection[str], store: Store, runtime: Runtime
) -> dict[str, Arrays]:
    """The folds that are not done, in batches that share their search for the nearest words."""
    assert experiment.speakers is not None
    sharers = {
        index: Sharer(features.bags(experiment.clips), experiment.speakers, pooling, experiment.design.seed, runtime)
        for index, (features, pooling) in enumerate(zip(experiment.features, experiment.poolings, strict=True))
        if Sharer.may_gain(pooling, len(names), runtime)
    }
    moments, folds = pool_once(experiment), dict[str, Arrays]()
    threads = min(torch.get_num_threads(), _MOST_LANES, max(1, _GRAM_CELLS // len(experiment.clips) ** 2))
    cells = len(experiment.clips) * sum(sharer.pooling.words or 0 for sharer in sharers.values())
    size = np.clip(_COUNT_CELLS // cells, *_BATCH) if cells else len(names)
    for batch in map(np.ndarray.tolist, np.array_split(names, -(-len(names) // size))):
        if all(name in done for name in batch):
            continue
        stores = {at: Store.cached("checkpoints", {"counts": [str(store.folder), batch, at]}) for at in sharers}
        counts = {at: own for at, sharer in sharers.items() if (own := sharer.count(batch, stores[at]))}
        todo = {
            name: {at: own[fold] for at, own in counts.items()} for fold, name in enumerate(batch) if name not in done
        }
        task = partial(_run_fold, experiment, moments, store, runtime.for_worker())
        folds.update(
            zip(todo, runtime.map(f"Folds of {experiment.name}", task, [*todo.items()], threads=threads), strict=True)
        )
        for parts in stores.values():
            parts.empty()
    return folds


def _run_fold(
    experiment: Experiment,
    moments: list[Moments | None],
    store: Store,
    runtime: Runtime,
    item: tuple[str, dict[int, np.ndarray]],
) -> Arrays:
    """From a speaker, and by their numbers the sets that are counted for that fold.

    Returns per target the number of the chosen C, and the speaker's predictions: as reported, then at each C.
    """
    (speaker, counts), train = item, np.asarray(experiment.speakers != item[0])
    pooled = [weighted(counts[at]) if at in counts else own for at, own in enumerate(moments)]
    fitted = fit(experiment, train, pooled, runtime)
    products = fitted.vectors[~train] @ fitted.vectors.T
    fold = {
        "chosen": np.array([machine.chosen for machine in fitted.machines]),
        "sizes": np.array(fitted.sizes),
    }
    for index, (target, machine) in enumerate(zip(experiment.targets, fitted.machines, strict=True)):
        decisions = machine.decisions(products[:, train & target.known])
        by_c = [Readout(machine.readout.classes).predict(each) for each in decisions]
        values = np.stack([machine.readout.predict(decisions[machine.chosen]), *by_c])
        fold[f"target {index}"] = values if target.is_quantity else np.searchsorted(np.unique(target.values), values)
    store.put(settings_hash(speaker), fold)
    return fold


def _check_folds(target: LabelColumn, speakers: np.ndarray) -> list[str]:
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
