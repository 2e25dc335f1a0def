"""Fused decisions, against a plain version that fits everything anew with scikit-learn."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.metrics import balanced_accuracy_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR
from sklearn.utils.class_weight import compute_sample_weight

from dietsense import audio
from dietsense.audio import Design, Pooling
from dietsense.audio.training.experiment import prepare
from dietsense.audio.training.folds import Decisions
from dietsense.audio.training.fusion import fuse, validate
from dietsense.audio.training.svm import C_VALUES
from dietsense.errors import UsageError
from dietsense.evaluation.metrics import concordance_correlation
from dietsense.runtime import Runtime
from tests.audio.test_loso import change_labels
from tests.helpers import toy_features

MOMENTS = Pooling("mean-std")


def members(noises=(4, 6, 9), **sizes):
    """The same clips, each time with other noise."""
    features, random = toy_features(dim=30, **sizes), np.random.default_rng(7)

    def noisy(noise):
        return {name: bag + random.normal(0, noise, bag.shape).astype("f") for name, bag in features.by_clip.items()}

    return [replace(features, name=f"set {number}", by_clip=noisy(noise)) for number, noise in enumerate(noises)]


def fused(sets, design):
    return validate([prepare(sets, design, needs_speakers=True)], "decisions", Runtime("cpu"))[0][0]


def plain_member(vectors, training, target, speakers):
    """One set's decisions for the `training` clips, each left out with its speaker, and for the other clips."""
    vectors = StandardScaler().fit(vectors[training]).transform(vectors)
    used = training & target.known
    vectors, new, truth, speakers = vectors[used], vectors[~training], target.values[used], speakers[used]

    def decide(c, train, clips):
        if truth.dtype.kind == "f":
            mean, spread = truth[train].mean(), truth[train].std()
            machine = SVR(kernel="linear", C=c).fit(vectors[train], (truth[train] - mean) / spread)
            return spread * machine.predict(clips) + mean
        machine = OneVsRestClassifier(SVC(kernel="linear", C=c, class_weight="balanced"))
        return machine.fit(vectors[train], truth[train]).decision_function(clips)

    def inner_score(decisions):
        if truth.dtype.kind == "f":
            correlation = np.corrcoef(truth, decisions)[0, 1]
            return correlation if correlation > 0 else concordance_correlation(truth, decisions)
        return balanced_accuracy_score(truth, np.unique(truth)[decisions.argmax(axis=1)])

    inner = {
        c: np.concatenate([decide(c, speakers != name, vectors[speakers == name]) for name in np.unique(speakers)])
        for c in C_VALUES
    }
    best = max(C_VALUES, key=lambda c: round(inner_score(inner[c]), 6))
    return inner[best], decide(best, speakers != "", new)


def plain_fusion(truth, inner, new):
    """From (clips, members) or (clips, classes, members) decisions."""
    if truth.dtype.kind == "f":
        weights = LinearRegression(positive=True).fit(inner, truth).coef_
        standardised = (new @ weights - (inner @ weights).mean()) / (inner @ weights).std()
        return standardised * truth.std() + truth.mean(), weights
    classes = np.unique(truth)
    centred = (inner - inner.mean(axis=1, keepdims=True)).reshape(-1, inner.shape[-1])
    balance = compute_sample_weight("balanced", truth).repeat(len(classes))
    weights = LinearRegression(positive=True).fit(centred, (truth[:, None] == classes).ravel(), balance).coef_
    return classes[(new @ weights).argmax(axis=1)], weights


@pytest.mark.slow
@pytest.mark.parametrize("name", ["kind", "amount"])
def test_fused_decisions_equal_a_plain_version(name):
    sets = members(speakers=4)
    change_labels(
        sets[0], lambda i, _: {3: {name: "?"}, 4: {"kind": "a"}, 16: {"kind": "a"}, 29: {"kind": "a"}}.get(i, {})
    )
    design = Design(targets=[name], pooling=MOMENTS)
    (predictions,) = fused(sets, design)
    experiment = prepare(sets, design, needs_speakers=True)
    (target,), speakers = experiment.targets, experiment.speakers
    vectors = [np.array([np.r_[bag.mean(axis=0), bag.std(axis=0)] for bag in one.by_clip.values()]) for one in sets]
    for speaker in np.unique(speakers):
        held_out = speakers == speaker
        truth = target.values[~held_out & target.known]
        decided = [plain_member(x, ~held_out, target, speakers) for x in vectors]
        expected, weights = plain_fusion(truth, *(np.stack(part, axis=-1) for part in zip(*decided, strict=True)))
        np.testing.assert_allclose(predictions.weights[speaker], weights / weights.sum(), atol=0.005)
        assert predictions.final[held_out].tolist() == pytest.approx(expected.tolist(), abs=0.005)


@pytest.mark.slow
def test_fusing_gains_from_equal_members_and_passes_over_a_useless_one():
    design = Design(targets=["kind"], pooling=MOMENTS)
    sets = members((9, 9, 9, 1000), takes=8)
    alone = max(audio.loso(one, design).metrics["targets"]["kind"]["uar"] for one in sets)
    together = audio.loso(sets, design, fusion="decisions").metrics["targets"]["kind"]
    assert together["uar"] > alone + 0.1
    assert together["weights"][3] < min(together["weights"][:3]) / 2


@pytest.mark.slow
def test_with_shuffled_labels_fused_decisions_score_at_chance():
    sets, scores = members((1, 1, 2, 2), takes=6), []
    cells = [dict(row.cells) for row in sets[0].tables[0].rows]
    for seed in range(4):
        order = np.random.default_rng(seed).permutation(len(cells))
        change_labels(sets[0], lambda i, _, order=order: {key: cells[order[i]][key] for key in ("kind", "amount")})
        design = Design(pooling=Pooling("random", 200, 5), seed=seed)
        targets = prepare(sets, design, needs_speakers=True).targets
        scores.append([t.score(p.final, t.known) for t, p in zip(targets, fused(sets, design), strict=True)])
    assert np.mean(scores, axis=0) == pytest.approx([1 / 3, 0], abs=0.07)


def test_a_held_out_speaker_changes_none_of_its_folds_weights():
    design = Design(pooling=MOMENTS)
    before = fused(members(), design)
    sets = members()
    change_labels(sets[0], lambda i, row: {"kind": "ab"[i % 2], "amount": f"{i}.5"} if row["speaker"] == "s0" else {})
    sets[1].by_clip["s0_00.wav"] += 5
    for first, second in zip(before, fused(sets, design), strict=True):
        np.testing.assert_array_equal(first.weights["s0"], second.weights["s0"])
        assert first.decisions["s0"].inner_score == second.decisions["s0"].inner_score
        assert not np.array_equal(first.weights["s1"], second.weights["s1"])


@pytest.mark.parametrize("inner", [[2.0, 1.0, 0.0], [1.0, 1.0, 1.0]])
def test_members_that_all_fail_count_alike(inner):
    failing = [Decisions(np.empty(0), np.array([[value]]), np.array(inner)[:, None], 0) for value in (1.0, 3.0)]
    decisions, weights = fuse(np.arange(3.0), failing)
    assert (weights.tolist(), decisions.predicted.tolist()) == ([0.5, 0.5], [2.0])


def test_one_set_has_no_decisions_to_fuse():
    with pytest.raises(UsageError, match="two feature sets"):
        audio.loso(toy_features(), fusion="decisions")
