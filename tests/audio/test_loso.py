from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit, logit
from sklearn.multiclass import OneVsRestClassifier
from sklearn.svm import SVC, SVR

from dietsense import audio
from dietsense.audio import Design, Pooling
from dietsense.audio.training import folds, smo, svm
from dietsense.audio.training.cross_validation import cross_validate
from dietsense.audio.training.experiment import prepare
from dietsense.audio.training.svm import C_VALUES, fit_machine
from dietsense.errors import InputError
from dietsense.runtime import Runtime
from tests.helpers import toy_features

POOLINGS = [Pooling("random", 60, 5), Pooling("kmeans", 20, 3), Pooling("mean-std")]
SHARED = Pooling("random", 400, 5)


def change_labels(features, change):
    for index, row in enumerate(features.tables[0].rows):
        row.cells.update(change(index, row.cells))
    return features


@pytest.mark.parametrize("dim", [5, 400])
def test_gram_solutions_equal_linear_machines_at_every_c(dim):
    random = np.random.default_rng(0)
    train, test = random.normal(size=(50, dim)), random.normal(size=(9, dim))
    classes, amounts = random.choice(list("aaabc"), 50), train[:, 0] + random.normal(size=50)
    amounts = (amounts - amounts.mean()) / amounts.std()
    by_class, by_amount = (fit_machine(train @ train.T, y, None).decisions(test @ train.T) for y in (classes, amounts))
    for index, c in enumerate(C_VALUES):
        plain = OneVsRestClassifier(SVC(kernel="linear", C=c, class_weight="balanced")).fit(train, classes)
        np.testing.assert_allclose(by_class[index], plain.decision_function(test), atol=0.01)
        np.testing.assert_allclose(
            by_amount[index, :, 0], SVR(kernel="linear", C=c).fit(train, amounts).predict(test), atol=0.01
        )


@pytest.mark.parametrize("target", ["classes", "two classes", "amounts"])
@pytest.mark.parametrize(("dim", "copies"), [(300, 0), (300, 20), (90, 0), (3, 0)])
def test_our_solver_ends_where_libsvm_does(target, dim, copies, monkeypatch):
    random = np.random.default_rng(dim)
    vectors = random.normal(size=(80, dim))
    vectors[:copies] = vectors[80 - copies :]  # whose labels differ
    truth = {
        "classes": random.choice(list("aaabc"), 80),
        "two classes": random.choice(list("aab"), 80),
        "amounts": vectors[:, 0] + random.normal(size=80),
    }[target]
    gram, by_libsvm, handed_over = vectors @ vectors.T, svm._by_libsvm, []
    monkeypatch.setattr(svm, "_by_libsvm", lambda gram, y, c: handed_over.append(c) or by_libsvm(gram, y, c))
    ours = fit_machine(gram, truth, np.arange(80) % 4)
    assert min(handed_over, default=1) >= 0.01
    monkeypatch.setattr(smo, "_optimise", lambda *_: False)
    theirs = fit_machine(gram, truth, np.arange(80) % 4)
    assert min(handed_over) == C_VALUES[0]
    np.testing.assert_allclose(ours.decisions(gram), theirs.decisions(gram), atol=5e-3)
    np.testing.assert_allclose(ours.decisions(gram)[:2], theirs.decisions(gram)[:2], atol=1e-9)
    assert ours.chosen == theirs.chosen


@pytest.mark.slow
@pytest.mark.parametrize("pooling", POOLINGS, ids=str)
def test_a_held_out_speaker_changes_nothing_that_its_fold_fits(pooling, monkeypatch):
    def fitted_per_fold(features):
        kept, fit = {}, folds.fit
        with monkeypatch.context() as patch:
            patch.setattr(folds, "fit", lambda *given: kept.setdefault(given[1].argmin(), fit(*given)))
            cross_validate([prepare(features, Design(pooling=pooling), needs_speakers=True)], Runtime("cpu"))
        return [
            [fold.mean, fold.scale, *(getattr(fold.poolers[0], name, 0) for name in ("mean_", "scale_", "codebook_"))]
            + [part for m in fold.machines for part in (m.duals, m.biases, m.chosen, m.readout.gain, m.readout.offset)]
            for _, fold in sorted(kept.items())
        ]

    changed = change_labels(
        toy_features(), lambda i, cells: {"kind": "ab"[i % 2], "amount": f"{i}.5"} if cells["speaker"] == "s0" else {}
    )
    changed = replace(
        changed, by_clip={n: 3 * bag[:5] + 1 if n.startswith("s0") else bag for n, bag in changed.by_clip.items()}
    )
    before, after = fitted_per_fold(toy_features()), fitted_per_fold(changed)
    np.testing.assert_equal(before[0], after[0])
    assert not np.array_equal(before[1][0], after[1][0])


@pytest.mark.slow
@pytest.mark.parametrize("pooling", [*POOLINGS, SHARED], ids=str)
def test_true_labels_are_learnt_and_shuffled_ones_score_at_chance(pooling):
    design = Design(targets=["kind"], pooling=pooling)
    features = toy_features(takes=12)
    assert audio.loso(features, design).metrics["targets"]["kind"]["uar"] > 0.9
    order = np.random.default_rng(1).permutation(180)
    shuffled = change_labels(features, lambda i, _: {"kind": "abc"[order[i] % 3]})
    assert audio.loso(shuffled, design).metrics["targets"]["kind"]["uar"] == pytest.approx(1 / 3, abs=0.1)


def test_correcting_shrinkage_raises_ccc():
    design = Design(targets=["amount"], pooling=Pooling("mean-std"), c=1e-3)
    scores = audio.loso(toy_features(takes=8), design).metrics["targets"]["amount"]
    assert scores["ccc"] > scores["by_c"]["0.001"] + 0.2


def test_probabilities_are_calibrated():
    random = np.random.default_rng(0)
    truth = random.integers(3, size=2400)
    vectors = 0.5 * random.normal(size=(3, 10))[truth] + random.normal(size=(2400, 10))
    train, test = vectors[:400], vectors[400:]
    machine = fit_machine(train @ train.T, truth[:400].astype(str), np.arange(400) % 8)
    chances = machine.readout.probabilities(machine.decisions(test @ train.T)[machine.chosen])
    confidence, right = chances.max(axis=1), chances.argmax(axis=1) == truth[400:]
    for half in (confidence < np.median(confidence), confidence >= np.median(confidence)):
        assert confidence[half].mean() == pytest.approx(right[half].mean(), abs=0.06)


@pytest.mark.parametrize("separation", [0, 0.4, 1])
def test_a_rare_class_gets_the_probability_that_bayes_gives_it(separation):
    random = np.random.default_rng(0)
    rare = random.random(2500) < 0.15
    vectors = random.normal(size=(2500, 4)) + separation * rare[:, None]
    train, test = vectors[:500], vectors[500:]
    machine = fit_machine(train @ train.T, np.where(rare[:500], "rare", "common"), np.arange(500) % 8)
    chances = machine.readout.probabilities(machine.decisions(test @ train.T)[machine.chosen])[:, 1]
    exact = expit(logit(0.15) + separation * test.sum(axis=1) - 2 * separation**2)
    assert chances.mean() == pytest.approx(0.15, abs=0.03)
    assert np.abs(chances - exact).mean() < 0.05


def test_speaker_normalisation_removes_offsets_and_is_marked():
    features, random = toy_features(), np.random.default_rng(0)
    offsets = random.normal(0, 20, (5, 12)).astype(np.float32)
    features = replace(features, by_clip={name: bag + offsets[int(name[1])] for name, bag in features.by_clip.items()})
    design = Design(targets=["kind"], pooling=Pooling("mean-std"))
    plain, normalised = (audio.loso(features, design), audio.loso(features, replace(design, normalize="speaker")))
    assert plain.metrics["targets"]["kind"]["uar"] < 0.7 < 0.9 < normalised.metrics["targets"]["kind"]["uar"]
    assert "unlabelled audio" in (normalised.save("out") / "report.html").read_text()
    assert "unlabelled audio" not in str(plain.notes)


def test_fusion_uses_every_set():
    features = toy_features()

    def only(kind):  # tells one class from the others, and no more
        random = np.random.default_rng(kind)
        bags = {n: random.normal(3.0 * (int(n[3:5]) % 3 == kind), 1, (1, 9)) for n in features.by_clip}
        return replace(features, name=str(kind), by_clip=bags)

    def uar(*sets):
        return audio.loso(sets, Design(targets=["kind"])).metrics["targets"]["kind"]["uar"]

    assert max(uar(only(0)), uar(only(1))) < 0.85 < 0.95 < uar(only(0), only(1))


def test_a_small_corpus_reduces_the_codebook_with_one_notice():
    results = audio.loso(toy_features(), Design(targets=["kind"]))
    assert sum("Reduced to fit" in note for note in results.notes) == 1
    assert results.metrics == audio.loso(toy_features(), Design(targets=["kind"])).metrics


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda i, cells: {"speaker": "s"}, "two speakers or more"),
        (lambda i, cells: {"kind": "a"}, "only one class"),
        (lambda i, cells: {"kind": "ab"[cells["speaker"] == "s0"]}, "Without speaker 's0'"),
        (lambda i, cells: {"speaker": ["3", "03", "4"][i % 3]}, "'03' and '3'"),
    ],
)
def test_unscorable_corpora_name_the_cause(change, message):
    with pytest.raises(InputError, match=message):
        audio.loso(change_labels(toy_features(), change), Design(targets=["kind"]))


def test_doubts_stand_beside_the_score():
    features = change_labels(toy_features(), lambda i, _: {0: {"kind": "rare"}, 20: {"kind": "?"}}.get(i, {}))
    features = replace(features, by_clip=features.by_clip | {"s1_00.wav": features.by_clip["s2_00.wav"]})
    results = audio.loso(features, Design(targets=["kind"], pooling=Pooling("mean-std")))
    for warning in (
        "Only speaker 's0' has the class 'rare'",
        "s1_00.wav = s2_00.wav",
        "without a value for 'kind' (1)",
    ):
        assert warning in str(results.notes)
    assert results.metrics["targets"]["kind"]["clips"] == 59
