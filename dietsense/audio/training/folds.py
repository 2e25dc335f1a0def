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

#: The fewest and most folds that share a search.
_BATCH = (8, 24)
#: The word counts that memory should hold.
_COUNT_CELLS = 500_000_000
#: An SVM uses one core, so folds run side by side: as many as have room for their Gram matrices.
_MOST_THREADS = 4
_GRAM_CELLS = 32_000_000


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


def cross_validate(
    experiment: Experiment, runtime: Runtime, keep: Path | None = None
) -> tuple[list[Predictions], list[str]]:
    """Return, per target, every clip's prediction from the fold that left its speaker out, and any notes.

    The `experiment`'s folds run on the `runtime`. Each finished fold is stored: in the folder `keep` for good, or else
    in the cache until all are done.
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
    """Return the values of the SVM's C that the `experiment` tries."""
    return C_VALUES if experiment.design.c is None else (experiment.design.c,)


def _inputs(experiment: Experiment) -> dict[str, Any]:
    """All that the folds depend on."""
    return {
        "release": dietsense.__version__,
        "settings": experiment.describe(),
        "clips": [[features.clips[clip] for clip in experiment.clips] for features in experiment.features],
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
    moments = pool_once(experiment)
    folds: dict[str, Arrays] = {}
    threads = min(torch.get_num_threads(), _MOST_THREADS, max(1, _GRAM_CELLS // len(experiment.clips) ** 2))
    cells = len(experiment.clips) * sum(sharer.pooling.words or 0 for sharer in sharers.values())
    size = np.clip(_COUNT_CELLS // cells, *_BATCH) if cells else len(names)
    for batch in map(np.ndarray.tolist, np.array_split(names, -(-len(names) // size))):
        if all(name in done for name in batch):
            continue
        count_stores = {
            index: Store.cached("checkpoints", {"counts": [str(store.folder), batch, index]}) for index in sharers
        }
        counts = _shared_counts(sharers, batch, count_stores)
        todo = [name for name in batch if name not in done]
        task = partial(_run_fold, experiment, moments, store, runtime.for_worker())
        work = [(name, counts[name]) for name in todo]
        finished = runtime.map(f"Folds of {experiment.name}", task, work, threads=threads)
        folds.update(zip(todo, finished, strict=True))
        for count_store in count_stores.values():
            count_store.empty()
    return folds


def _shared_counts(
    sharers: dict[int, Sharer], speakers: list[str], stores: dict[int, Store]
) -> dict[str, dict[int, np.ndarray]]:
    """The (clips, words) counts, by the speaker that a fold leaves out and then by the number of the feature set."""
    counts: dict[str, dict[int, np.ndarray]] = {speaker: {} for speaker in speakers}
    for index, sharer in sharers.items():
        if by_fold := sharer.count(speakers, stores[index]):
            for speaker, fold_counts in zip(speakers, by_fold, strict=True):
                counts[speaker][index] = fold_counts
    return counts


def _run_fold(
    experiment: Experiment,
    moments: list[Moments | None],
    store: Store,
    runtime: Runtime,
    speaker_and_counts: tuple[str, dict[int, np.ndarray]],
) -> Arrays:
    """From a speaker, and by their numbers the sets that are counted for that fold.

    Returns per target the number of the chosen C, and the speaker's predictions: as reported, then at each C.
    """
    speaker, counts = speaker_and_counts
    train = np.asarray(experiment.speakers != speaker)
    pooled = [weighted(counts[index]) if index in counts else moments[index] for index in range(len(moments))]
    fitted = fit(experiment, train, pooled, runtime)
    products = fitted.vectors[~train] @ fitted.vectors.T
    fold = {
        "chosen": np.array([machine.chosen for machine in fitted.machines]),
        "sizes": np.array(fitted.sizes),
    }
    for index, (target, machine) in enumerate(zip(experiment.targets, fitted.machines, strict=True)):
        decisions = machine.decisions(products[:, train & target.known])
        by_c = [Readout(machine.readout.classes).predict(at_c) for at_c in decisions]
        values = np.stack([machine.readout.predict(decisions[machine.chosen]), *by_c])
        fold[f"target {index}"] = values if target.is_quantity else np.searchsorted(np.unique(target.values), values)
    store.put(settings_hash(speaker), fold)
    return fold


def _check_folds(target: LabelColumn, speakers: np.ndarray) -> list[str]:
    notes = []
    for speaker in np.unique(speakers):
        in_training = set(target.values[target.known & (speakers != speaker)].tolist())
        if len(in_training) < 2:
            raise InputError(f"Without speaker '{speaker}', '{target.name}' has fewer than two values to learn from.")
        if not target.is_quantity:
            held_out = set(target.values[target.known & (speakers == speaker)].tolist())
            notes += [
                f"Only speaker '{speaker}' has the class '{name}' of '{target.name}', so that fold cannot predict it."
                for name in sorted(held_out - in_training)
            ]
    return notes
