"""scikit-learn's conventions."""

import pickle

import numpy as np
import pandas as pd
import pytest
from made_spectra import mixtures
from numpy.testing import assert_array_equal
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks

from dasksom import SOM, SOMClassifier, SOMRegressor

ESTIMATORS = [SOM, SOMClassifier, SOMRegressor]


def expected_failures(estimator):
    failures = {
        "check_sample_weight_equivalence_on_dense_data": (
            "The default grid counts spectra, not their weights. With a given grid it passes."
        )
    }
    if is_classifier(estimator):
        failures["check_supervised_y_2d"] = (
            "A last axis of length 1 is how images of labels come, so it draws no warning."
        )
    return failures


@estimator_checks.parametrize_with_checks(
    [kind(epochs=4) for kind in ESTIMATORS], expected_failed_checks=expected_failures
)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_weights_are_repeats_on_a_given_grid(kind):
    estimator_checks.check_sample_weight_equivalence_on_dense_data(kind.__name__, kind((4, 3)))


@pytest.fixture
def data():
    X = mixtures()
    return X, (X[:, 15] > np.median(X[:, 15])).astype(int)


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_clone_and_pickle(kind, data):
    fitted = kind((5, 4), epochs=5, preprocess=["snv"], toroidal=True).fit(*data)
    expected, fresh = fitted.predict(data[0]), clone(fitted)
    assert fresh.get_params() == fitted.get_params()
    assert not hasattr(fresh, "n_features_in_")
    assert_array_equal(fresh.fit(*data).predict(data[0]), expected)
    assert_array_equal(pickle.loads(pickle.dumps(fitted)).predict(data[0]), expected)


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_a_pickle_does_not_grow_with_the_spectra(kind):
    small, large = (
        len(pickle.dumps(kind((5, 4), epochs=2).fit(mixtures(n), np.arange(n) % 2)))
        for n in (300, 9000)
    )
    assert large < 1.05 * small


def test_supervised_maps_have_all_parameters_of_a_plain_one():
    assert is_classifier(SOMClassifier())
    assert is_regressor(SOMRegressor())
    for kind in SOMClassifier, SOMRegressor:
        own = kind().get_params()
        assert SOM().get_params().items() < own.items()
        assert own.keys() - SOM().get_params().keys() == {"target_weight", "unlabelled"}


def test_a_map_as_a_step_of_a_pipeline(data):
    X, y = data
    pipeline = make_pipeline(StandardScaler(), SOM((8, 6), epochs=10), KNeighborsClassifier())
    assert pipeline.fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.85
    frame = pd.DataFrame(X, index=np.arange(300) + 1000).add_prefix("gene_")
    places = clone(pipeline[:2]).set_output(transform="pandas").fit_transform(frame)
    assert list(places) == ["map_x", "map_y"]
    assert places.index.equals(frame.index)


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_grid_search_prefers_the_finer_map(kind, data):
    search = GridSearchCV(kind(epochs=6), {"grid": [(2, 1), (8, 6)]}, cv=2, error_score="raise")
    X, y = data
    assert search.fit(X, y ^ (X[:, 5] > np.median(X[:, 5]))).best_params_ == {"grid": (8, 6)}
