import numpy as np
import pandas
import pytest
from scipy.spatial.distance import cdist
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from dietsense.audio import BagOfFeatures, MeanAndDeviation
from tests.helpers import toy_features


def test_bags_equal_openxbow(shared):
    folder = shared / "oracles" / "openxbow"
    lines = (folder / "codebook.txt").read_text().splitlines()
    mean, deviation, *words = (np.array(line.split(";"), np.float32) for line in lines[1:3] + lines[6:46])

    def frames(name):
        table = pandas.read_csv(folder / name, sep=";", header=None, index_col=0)
        return [clip.to_numpy(np.float32) for _, clip in table.groupby(level=0)]

    bags = BagOfFeatures(words=40, assignments=5).fit(frames("train.csv"))
    np.testing.assert_allclose([bags.mean_, bags.scale_], [mean[1:], deviation[1:]], atol=1e-5)
    bags.codebook_ = np.array(words)
    for part in ("train", "test"):
        np.testing.assert_allclose(
            bags.transform(frames(f"{part}.csv")), np.vstack(frames(f"{part}_bags.csv")), atol=1e-6
        )


@pytest.mark.parametrize("method", ["random", "kmeans"])
@pytest.mark.parametrize("seed", range(3))
def test_bags_equal_a_slow_version(method, seed):
    random = np.random.default_rng(seed)
    clips = [random.normal(5, 3, (length, 6)).astype(np.float32) for length in (1, 40, 2500, 7)]
    for clip in clips:
        clip[:, 0] = 0.1  # a dead neuron
    bags = BagOfFeatures(30, 4, method, seed).fit(clips)
    for clip, vector in zip(clips, bags.transform(clips), strict=True):
        nearest = cdist((clip - bags.mean_) / bags.scale_, bags.codebook_).argsort(axis=1)[:, :4]
        np.testing.assert_allclose(vector, np.log10(1 + np.bincount(nearest.ravel(), minlength=30)), atol=1e-6)
    expected = [np.concatenate([clip.mean(axis=0, dtype=float), clip.std(axis=0, dtype=float)]) for clip in clips]
    np.testing.assert_allclose(MeanAndDeviation().transform(clips), expected, atol=1e-4)


def test_it_works_in_a_scikit_learn_pipeline():
    clips = list(toy_features().by_clip.values())
    pipeline = make_pipeline(BagOfFeatures(50, 5), LinearSVC())
    assert cross_val_score(pipeline, clips, np.arange(len(clips)) % 3, cv=3).mean() > 0.9
