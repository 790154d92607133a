"""Clusters of prototypes."""

import numpy as np
import pytest
from made_spectra import adopt, mixtures
from numpy.testing import assert_array_equal
from scipy.cluster.hierarchy import fcluster, ward
from sklearn.metrics import adjusted_rand_score

from dasksom import SOM, DasksomError, cluster


def groups(n_groups, seed=0, p=30):
    """Well-separated groups, numbered from the largest."""
    rng = np.random.default_rng(seed)
    labels = np.repeat(np.arange(n_groups), 250 - 30 * np.arange(n_groups))
    return 8 * rng.normal(size=(n_groups, p))[labels] + rng.normal(size=(len(labels), p)), labels


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("method", ["kmeans", "ward"])
@pytest.mark.parametrize("n_groups", [2, 3, 5])
def test_groups_are_found_unaided_and_numbered_by_size(n_groups, method, seed):
    X, labels = groups(n_groups, seed)
    som = SOM().fit(X)
    found = cluster(som, method=method)
    assert found.dims == ("unit",)
    assert_array_equal(som.assign(X, clusters=found).cluster, labels)


def test_groups_are_found_among_more_channels_than_units():
    X, labels = groups(3, p=1500)
    som = SOM((20, 12), toroidal=True, epochs=10).fit(X)
    assert_array_equal(cluster(som)[som.predict(X)], labels)


def test_ward_on_the_occupied_units_and_the_nearest_centre_for_the_others():
    som = SOM((12, 9), scale=True).fit(mixtures(90))
    prototypes = ((som.codebook_ - som.center_) / som.scale_).to_numpy()
    occupied, found = som.units_["count"].to_numpy() > 0, cluster(som, 6, "ward").to_numpy()
    expected = fcluster(ward(prototypes[occupied]), 6, "maxclust")
    assert adjusted_rand_score(found[occupied], expected) == 1
    centres = np.array([prototypes[occupied & (found == own)].mean(axis=0) for own in range(6)])
    nearest = np.linalg.norm(prototypes[~occupied, None] - centres, axis=2).argmin(axis=1)
    assert len(nearest) > 10
    assert_array_equal(found[~occupied], nearest)


def test_labels_are_repeatable_in_any_units():
    X = np.random.default_rng(0).normal(size=(400, 8))
    first, *others = (cluster(SOM().fit(X * factor), 9) for factor in (1, 1, 2.0**-60, 2.0**60))
    for other in others:
        assert_array_equal(other, first)


def test_a_skipped_spectrum_is_in_no_cluster():
    X, _ = groups(3)
    X[7] = np.nan
    som = SOM().fit(X)
    assert som.assign(X, clusters=cluster(som, 3)).cluster[6:9].values.tolist() == [0, -1, 0]


@pytest.mark.parametrize(("n_occupied", "n_found"), [(1, 1), (2, 2), (3, 2)])
def test_maps_with_hardly_any_occupied_unit(n_occupied, n_found):
    codebook = np.array([[0, 0], [10, 0], [100, 5], [900, 9]], float)
    X = codebook[np.arange(12) % n_occupied] + np.random.default_rng(0).random((12, 2))
    assert len(np.unique(cluster(adopt(codebook, (2, 2), X)))) == n_found


@pytest.mark.parametrize("arguments", [(0,), (21,), (2.5,), ("3",), (3, "dbscan")])
def test_bad_arguments_are_refused(arguments):
    with pytest.raises(DasksomError, match=repr(arguments[-1])):
        cluster(SOM((5, 4), epochs=3).fit(mixtures()), *arguments)


@pytest.mark.parametrize("labels", [["clay"] * 6, np.arange(6) / 2])
def test_labels_that_are_no_whole_numbers_are_refused(labels):
    spectra = np.random.default_rng(0).random((40, 5))
    with pytest.raises(DasksomError, match="whole numbers"):
        SOM((3, 2), epochs=2).fit(spectra).assign(spectra, clusters=labels)
