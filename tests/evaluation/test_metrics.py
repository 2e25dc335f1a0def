"""Scores and their intervals, against independent implementations and published tables."""

import audmetric
import numpy as np
import pytest
from sklearn import metrics as reference

from dietsense.evaluation import metrics
from dietsense.evaluation.intervals import bootstrap


@pytest.mark.parametrize("seed", range(10))
def test_metrics_equal_independent_implementations(seed):
    random = np.random.default_rng(seed)
    truth, guess = random.integers(4, size=(2, 80))
    assert metrics.unweighted_average_recall(truth, guess) == pytest.approx(
        audmetric.unweighted_average_recall(truth, guess)
    )
    np.testing.assert_array_equal(metrics.confusion_matrix(truth, guess, 4), reference.confusion_matrix(truth, guess))
    assert metrics.intersection_over_union(truth > 1, guess > 1) == pytest.approx(
        reference.jaccard_score(truth > 1, guess > 1)
    )
    scores = (truth + random.normal(size=80)).round(seed % 3)  # with ties
    assert metrics.concordance_correlation(truth, scores) == pytest.approx(audmetric.concordance_cc(truth, scores))
    assert metrics.average_precision(truth > 1, scores) == pytest.approx(
        reference.average_precision_score(truth > 1, scores)
    )


@pytest.mark.parametrize(
    ("table", "table_five"),
    [([[711, 206], [193, 905]], [80.2, 78.6, 77.5, 78.0]), ([[287, 256], [58, 1466]], [84.8, 83.1, 52.8, 64.5])],
)
def test_the_papers_confusion_tables_give_its_table_five(table, table_five):
    scores = metrics.detection_scores(np.flip(table))
    assert [100 * scores[name] for name in ("accuracy", "precision", "recall", "f1")] == pytest.approx(
        table_five, abs=0.15
    )


def test_a_class_absent_from_the_truth_is_not_zero_recall():
    assert metrics.unweighted_average_recall(np.array(list("aabb")), np.array(list("acbb"))) == 0.75
    assert np.isnan(metrics.detection_scores(np.array([[3, 1], [0, 0]]))["recall"])


def test_intervals_resample_whole_groups():
    means = np.random.default_rng(0).normal(size=40)
    values, groups = np.repeat(means, 25), np.repeat(np.arange(40), 25)
    low, high = bootstrap(lambda drawn: values[drawn].mean(), groups, seed=0)
    assert high - low == pytest.approx(2 * 1.96 * means.std() / 40**0.5, rel=0.1)
    assert low < means.mean() < high
