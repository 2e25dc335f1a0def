"""Leave one speaker out, for one codebook or for several that share the search for the nearest words."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np
import torch

from dietsense.audio.codebooks import weighted
from dietsense.audio.corpus.targets import LabelColumn
from dietsense.audio.pooling import Pooling, reduction_notes
from dietsense.audio.training import folds
from dietsense.audio.training.experiment import Experiment
from dietsense.audio.training.shared_bags import Counts, Sharer, count_in_fold
from dietsense.errors import InputError
from dietsense.runtime import Runtime
from dietsense.storage.files import settings_hash
from dietsense.storage.store import Arrays, Store

#: The fewest and most folds that share a search.
_BATCH = (8, 24)
#: The word counts that memory should hold for one codebook, and for all that share a search.
_COUNT_CELLS = 500_000_000
_ALL_COUNT_CELLS = 2_000_000_000
#: An SVM uses one core, so folds run side by side: as many as have room for their Gram matrices.
_MOST_THREADS = 4
_GRAM_CELLS = 32_000_000


@dataclass(frozen=True)
class Predictions:
    """One target's held-out predictions: `final` as reported, and `by_c` at each fixed C.

    The others go by the speaker that a fold leaves out: its `decisions`, and the C that it has `chosen`. Fused
    decisions have no C of their own, but the members' `weights`.
    """

    final: np.ndarray
    decisions: dict[str, folds.Decisions]
    by_c: dict[float, np.ndarray] = field(default_factory=dict)
    chosen: dict[str, float] = field(default_factory=dict)
    weights: dict[str, np.ndarray] = field(default_factory=dict)

    def mean_weights(self) -> list[float]:
        """Return each member's weight in fused decisions, averaged over the folds."""
        return np.mean(list(self.weights.values()), axis=0).tolist()


#: Each target's predictions, and any notes.
Validation = tuple[list[Predictions], list[str]]


@dataclass(frozen=True)
class _Job:
    """An experiment, the store of its folds, and the speakers whose folds are still to do."""

    experiment: Experiment
    store: Store
    speakers: list[str]

    @property
    def words(self) -> int:
        return sum(pooling.words or 0 for pooling in self.experiment.poolings)


def cross_validate(experiments: Sequence[Experiment], runtime: Runtime, keep: Path | None = None) -> list[Validation]:
    """Return for each of the `experiments` every clip's prediction from the fold that left its speaker out.

    They may differ only in their features and in the sizes of their codebooks. The folds run on the `runtime`. Each
    finished one is stored: in the folder `keep` for good, or else in the cache until all are done.
    """
    names = np.unique(np.asarray(experiments[0].speakers)).tolist()
    notes = _check_speakers(experiments[0], names)
    stores = [folds.fold_store(experiment, keep) for experiment in experiments]
    done: dict[Store, dict[str, Arrays]] = {}
    jobs = []
    for store, experiment in dict(zip(stores, experiments, strict=True)).items():
        done[store] = {name: fold for name in names if (fold := store.find(settings_hash(name)))}
        if missing := [name for name in names if name not in done[store]]:
            jobs.append(_Job(experiment, store, missing))
    for together in _sharing_a_search(jobs, len(names)):
        for speaker, by_store in _run_folds(together, names, runtime).items():
            for store, fold in by_store.items():
                done[store][speaker] = fold
    if not keep:
        for store in stores:
            store.empty()
    return [_joined(experiment, done[store], notes) for experiment, store in zip(experiments, stores, strict=True)]


def in_clip_order(by_speaker: dict[str, np.ndarray], speakers: np.ndarray) -> np.ndarray:
    """Return the arrays `by_speaker` joined along their last axis, in the order of the clips with these `speakers`."""
    joined = np.concatenate([by_speaker[name] for name in np.unique(speakers).tolist()], axis=-1)
    return joined[..., np.argsort(np.argsort(speakers, kind="stable"))]


def _joined(experiment: Experiment, done: dict[str, Arrays], notes: list[str]) -> Validation:
    """From the stored folds, by speaker."""
    assert experiment.speakers is not None
    done = dict(sorted(done.items()))
    c_values = folds.c_values(experiment)
    predictions = []
    for index, target in enumerate(experiment.targets):
        by_speaker = {name: folds.stored_predictions(fold, index, target) for name, fold in done.items()}
        final, *by_c = in_clip_order(by_speaker, experiment.speakers)
        decisions = {name: folds.stored_decisions(fold, index, target) for name, fold in done.items()}
        chosen = {name: c_values[fold["chosen"][index]] for name, fold in done.items()}
        predictions.append(Predictions(final, decisions, dict(zip(c_values, by_c, strict=True)), chosen))
    reductions = (reduction_notes(experiment.poolings, fold["sizes"].tolist()) for fold in done.values())
    return predictions, notes + next(filter(None, reductions), [])


def _sharing_a_search(jobs: list[_Job], fold_count: int) -> Iterator[list[_Job]]:
    """The jobs in groups that have the same features, and whose word counts fit in memory together."""
    by_features = defaultdict(list)
    for job in sorted(jobs, key=lambda job: -job.words):
        by_features[tuple(map(id, job.experiment.features))].append(job)
    for alike in by_features.values():
        most_words = _ALL_COUNT_CELLS // (len(alike[0].experiment.clips) * min(fold_count, _BATCH[1]))
        together: list[_Job] = []
        for job in alike:
            if together and sum(other.words for other in together) + job.words > most_words:
                yield together
                together = []
            together.append(job)
        yield together


def _codebooks(jobs: list[_Job]) -> dict[int, list[Pooling]]:
    """The codebooks that the jobs need, by the number of the feature set."""
    by_set = zip(*(job.experiment.poolings for job in jobs), strict=True)
    return {index: list(dict.fromkeys(poolings)) for index, poolings in enumerate(by_set) if poolings[0].has_codebook}


def _run_folds(jobs: list[_Job], names: list[str], runtime: Runtime) -> dict[str, dict[Store, Arrays]]:
    """The folds that are still to do, by speaker and store. They run in batches that share their search."""
    first = jobs[0].experiment
    assert first.speakers is not None
    sharers = {
        index: Sharer(first.features[index].bags(first.clips), first.speakers, poolings, first.design.seed, runtime)
        for index, poolings in _codebooks(jobs).items()
        if Sharer.may_gain(poolings, len(names), runtime)
    }
    moments = folds.pool_once(first)
    finished: dict[str, dict[Store, Arrays]] = {}
    threads = min(torch.get_num_threads(), _MOST_THREADS, max(1, _GRAM_CELLS // len(first.clips) ** 2))
    cells = len(first.clips) * sum(first.poolings[index].words or 0 for index in sharers)
    size = np.clip(_COUNT_CELLS // cells, *_BATCH) if cells else len(names)
    folders = [str(job.store.folder) for job in jobs]
    for batch in map(np.ndarray.tolist, np.array_split(names, -(-len(names) // size))):
        todo = [name for name in batch if any(name in job.speakers for job in jobs)]
        if not todo:
            continue
        count_stores = {index: Store.cached("checkpoints", {"counts": [folders, batch, index]}) for index in sharers}
        counts = _shared_counts(sharers, batch, count_stores)
        task = partial(_run_fold, jobs, moments, runtime.for_worker())
        work = [(name, counts[name]) for name in todo]
        finished.update(zip(todo, runtime.map(f"Folds of {first.name}", task, work, threads=threads), strict=True))
        for count_store in count_stores.values():
            count_store.empty()
    return finished


def _shared_counts(
    sharers: dict[int, Sharer], speakers: list[str], stores: dict[int, Store]
) -> dict[str, dict[int, Counts]]:
    """The counts by the speaker that a fold leaves out, and then by the number of the feature set."""
    counts: dict[str, dict[int, Counts]] = {speaker: {} for speaker in speakers}
    for index, sharer in sharers.items():
        if by_fold := sharer.count(speakers, stores[index]):
            for speaker, fold_counts in zip(speakers, by_fold, strict=True):
                counts[speaker][index] = fold_counts
    return counts


def _run_fold(
    jobs: list[_Job],
    moments: list[folds.Moments | None],
    runtime: Runtime,
    speaker_and_counts: tuple[str, dict[int, Counts]],
) -> dict[Store, Arrays]:
    """One speaker's fold of each job that lacks it. The sets that are already counted come with the speaker."""
    speaker, shared_counts = speaker_and_counts
    jobs = [job for job in jobs if speaker in job.speakers]
    first = jobs[0].experiment
    train = np.asarray(first.speakers != speaker)
    counts = dict(shared_counts)
    for index, poolings in _codebooks(jobs).items():
        if index not in counts and len(poolings) > 1:
            bags = first.features[index].bags(first.clips)
            counts[index] = count_in_fold(bags, train, poolings, first.design.seed, runtime)
    finished = {}
    for job in jobs:
        pooled: list[folds.Moments | np.ndarray | None] = [*moments]
        for index, by_pooling in counts.items():
            pooled[index] = weighted(by_pooling[job.experiment.poolings[index]])
        finished[job.store] = folds.run_fold(job.experiment, train, pooled, runtime)
        job.store.put(settings_hash(speaker), finished[job.store])
    return finished


def _check_speakers(experiment: Experiment, names: list[str]) -> list[str]:
    """Refuse speakers that give no folds to learn from. Returns notes on the folds that fall short."""
    assert experiment.speakers is not None
    if len(names) < 2:
        raise InputError(
            f"Leaving one speaker out needs two speakers or more; '{experiment.group}' has only '{names[0]}'."
        )
    notes = [note for target in experiment.targets for note in _check_folds(target, experiment.speakers)]
    if len(names) == 2 and experiment.design.c is None:
        notes.append("With two speakers, C is chosen on folds of the one training speaker's clips.")
    return notes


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
