"""scikit-learn's own checks. They pass matrices, so each row becomes a bag."""

import numpy as np
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks
from sklearn.utils.validation import check_array

from dietsense import audio
from dietsense.errors import DietsenseError
from tests.helpers import toy_features


class OnRows:
    def fit(self, X, y=None):
        return super().fit(self.as_bags(X), y)

    def transform(self, X):
        return super().transform(self.as_bags(X))

    @staticmethod
    def as_bags(X):
        """Only the matrix's form is checked here. Its values and width are left to the pooler."""
        return [np.stack([row, row // 2]) for row in check_array(X, ensure_all_finite=False)]

    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.three_d_array = True, False
        return tags


class BagOfFeaturesOnRows(OnRows, audio.BagOfFeatures):
    pass


class MeanAndDeviationOnRows(OnRows, audio.MeanAndDeviation):
    pass


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:invalid value")
@parametrize_with_checks([BagOfFeaturesOnRows(8, 2), BagOfFeaturesOnRows(4, 2, "kmeans"), MeanAndDeviationOnRows()])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(("pooler", "width"), [(audio.BagOfFeatures(8, 2), 8), (audio.MeanAndDeviation(), 24)])
def test_a_pooler_can_end_a_pipeline(pooler, width):
    bags = list(toy_features().by_clip.values())
    assert make_pipeline(pooler).fit(bags).transform(bags).shape == (60, width)


@pytest.mark.parametrize("pooler", [audio.BagOfFeatures(8, 2), audio.MeanAndDeviation()])
@pytest.mark.parametrize("bags", [[], np.ones((5, 3)), [np.ones((0, 3))], [np.array([["a"]])]])
def test_what_is_no_list_of_bags_is_refused(pooler, bags):
    with pytest.raises(DietsenseError, match="bag"):
        pooler.fit(bags)
