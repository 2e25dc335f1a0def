"""The search that folds share, against a plain one in each fold."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from dietsense import audio
from dietsense.audio import BagOfFeatures, Design, Pooling
from dietsense.audio.codebooks import weighted
from dietsense.audio.training import cross_validation, nearest_words, shared_bags
from dietsense.audio.training.experiment import prepare
from dietsense.runtime import Runtime
from dietsense.storage.store import Store
from tests.helpers import toy_features

POOLING = Pooling("random", 300, 7)


def awkward_features(seed):
    """Sparse like a ReLU's, with a dead feature, one that only one speaker has, and clips that end in silence."""
    features, bags = toy_features(seed, speakers=6, dim=24), {}
    for number, (name, bag) in enumerate(features.by_clip.items()):
        bags[name] = sparse = np.maximum(bag - 0.5, 0)
        sparse[:, 0] = 0.25
        sparse[:, 1] *= 30 if name.startswith("s2") else 1e-3
        sparse[len(sparse) - 5 * (number % 3 == 0) :] = 0
    return replace(features, by_clip=bags)


def counts_by_fold(features, folder):
    experiment = prepare(features, Design(pooling=POOLING, seed=3), needs_speakers=True)
    names = np.unique(experiment.speakers).tolist()
    sharer = shared_bags.Sharer(features.bags(experiment.clips), experiment.speakers, [POOLING], 3, Runtime("cpu"))
    by_fold = zip(names, sharer.count(names, Store(folder)), strict=True)
    return experiment, {name: counts[POOLING] for name, counts in by_fold}


@pytest.mark.parametrize("looks", [24, 72, 768])
@pytest.mark.parametrize("seed", range(3))
def test_bags_equal_a_plain_search_fold_by_fold(seed, looks, monkeypatch, tmp_path):
    monkeypatch.setattr(nearest_words, "_MOST_LOOKS", looks)
    monkeypatch.setattr(shared_bags, "_FRAMES_A_TASK", 200)
    features = awkward_features(seed)
    experiment, counts = counts_by_fold(features, tmp_path)
    bags = list(features.bags(experiment.clips))
    for speaker, fold_counts in counts.items():
        train = np.flatnonzero(experiment.speakers != speaker).tolist()
        plain = BagOfFeatures(300, 7, random_state=3).fit([bags[at] for at in train], numbers=train)
        frames = np.concatenate([bags[at] for at in train]).astype(float)
        np.testing.assert_allclose(plain.scale_[1:], frames.std(axis=0, ddof=1)[1:], rtol=1e-6)
        for bag, bag_counts, is_train in zip(bags, fold_counts, experiment.speakers != speaker, strict=True):
            if is_train or speaker != "s2":  # whose own feature outweighs what single precision can tell apart
                nearest = cdist((bag - plain.mean_) / plain.scale_, plain.codebook_).argsort(kind="stable")[:, :7]
                np.testing.assert_array_equal(bag_counts, np.bincount(nearest.ravel(), minlength=300))


@pytest.mark.parametrize("how", ["all folds", "all folds, few looks", "one fold", "k-means"])
def test_crossed_codebooks_count_as_each_does_alone(how, monkeypatch, tmp_path):
    """The smallest has fewer words than assignments, and the largest more than a fold has frames."""
    monkeypatch.setattr(nearest_words, "_MOST_LOOKS", 24 if "few looks" in how else 768)
    method, sizes = ("kmeans", (6, 20)) if how == "k-means" else ("random", (40, 6, 5000, 300))
    poolings = [Pooling(method, words, assignments) for words in sizes for assignments in (7, 1, 12)]
    features = awkward_features(1)
    experiment = prepare(features, Design(), needs_speakers=True)
    bags, names, runtime = features.bags(experiment.clips), ["s0", "s1", "s5"], Runtime("cpu")
    if how.startswith("all folds"):
        by_fold = shared_bags.Sharer(bags, experiment.speakers, poolings, 3, runtime).count(names, Store(tmp_path))
    else:
        by_fold = [shared_bags.count_in_fold(bags, experiment.speakers != name, poolings, 3, runtime) for name in names]
    for name, counts in zip(names, by_fold, strict=True):
        train = np.flatnonzero(experiment.speakers != name).tolist()
        for pooling in poolings:
            alone = pooling.pooler(3).fit([bags[at] for at in train], numbers=train).transform(bags)
            np.testing.assert_array_equal(weighted(counts[pooling]), alone)


def test_a_held_out_speaker_changes_no_other_clips_bag(tmp_path):
    features = awkward_features(0)
    changed = {name: 3 * bag[:5] + 1 if name.startswith("s0") else bag for name, bag in features.by_clip.items()}
    experiment, before = counts_by_fold(features, tmp_path / "a")
    after = counts_by_fold(replace(features, by_clip=changed), tmp_path / "b")[1]
    others = experiment.speakers != "s0"
    np.testing.assert_array_equal(before["s0"][others], after["s0"][others])
    assert not np.array_equal(before["s1"][others], after["s1"][others])


def test_no_frame_is_measured_for_a_codebook_that_is_too_small_to_share(monkeypatch):
    monkeypatch.setattr(shared_bags, "FrameStatistics", None)
    design = Design(targets=["kind"], pooling=Pooling("random", 30, 7))
    assert audio.loso(toy_features(speakers=6), design, runtime=Runtime("cpu")).metrics["speakers"] == 6


@pytest.mark.slow
def test_scores_are_those_without_sharing_in_any_batches(monkeypatch):
    searches, bounds = [], nearest_words.SharedSearch.bounds
    monkeypatch.setattr(
        nearest_words.SharedSearch, "bounds", lambda search, x: searches.append(search) or bounds(search, x)
    )
    features, design = toy_features(speakers=7, noise=3), Design(targets=["kind"], pooling=POOLING)
    whole = audio.loso(features, design, runtime=Runtime("cpu")).metrics
    monkeypatch.setattr(cross_validation, "_BATCH", (3, 3))
    assert audio.loso(features, design, runtime=Runtime("cpu")).metrics == whole
    monkeypatch.setattr(shared_bags, "_LEAST_FOLDS", 8)
    assert audio.loso(features, design, runtime=Runtime("cpu")).metrics == whole
    assert [len(search.weights) for search in searches] == [7, 3, 2, 2]


def test_a_stopped_search_keeps_its_finished_parts(monkeypatch, empty_cache):
    def stop(stage, done, total):
        if (stage, done) == ("Finding the nearest words", 4):
            raise KeyboardInterrupt

    monkeypatch.setattr(shared_bags, "_FRAMES_A_TASK", 100)
    frames, bounds = [], nearest_words.SharedSearch.bounds
    monkeypatch.setattr(
        nearest_words.SharedSearch, "bounds", lambda search, x: frames.append(len(x)) or bounds(search, x)
    )
    features, design = toy_features(), Design(targets=["kind"], pooling=POOLING)
    with pytest.raises(KeyboardInterrupt):
        audio.loso(features, design, runtime=Runtime("cpu", progress=stop))
    resumed = audio.loso(features, design, runtime=Runtime("cpu")).metrics
    assert sum(frames) == sum(map(len, features.by_clip.values()))
    assert not list(empty_cache.glob("checkpoints/*/*"))
    assert resumed == audio.loso(features, design, runtime=Runtime("cpu")).metrics
