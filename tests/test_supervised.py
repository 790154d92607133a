"""Classifiers and regressors, against a plain map of spectra and targets scaled by hand."""

import dask.array as da
import numpy as np
import oracle
import pandas as pd
import pytest
import xarray as xr
from distributed import Client
from jobs import local_cluster, write_store
from made_spectra import labelled, mixtures
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import accuracy_score, r2_score

import dasksom
from dasksom import SOM, DasksomError, SOMClassifier, SOMRegressor

SETTINGS = {"grid": (7, 5), "epochs": 8}
NAMES = np.array(["clay", "loam", "sand"])

X = mixtures()
AMOUNTS = X[:, [5, 15]] * [1, 3]
CODES = pd.qcut(X[:, 5] + X[:, 15], 3, labels=False)
NEW = mixtures(100, seed=9)


def by_hand(targets, target_weight=0.5, weights=None):
    """Each unit's targets, the prototypes, and the units of new spectra."""
    repeated = np.hstack([X, targets]).repeat(1 if weights is None else weights, axis=0)
    (X_all, y_all), p = np.hsplit(repeated, [X.shape[1]]), X.shape[1]
    ratio = X_all.var(axis=0, ddof=1).sum() / np.nanvar(y_all, axis=0, ddof=1).sum()
    gain = np.sqrt(ratio * target_weight / (1 - target_weight))
    trained = oracle.Map(np.hstack([X_all, y_all * gain]), radius=(7 / 3, 0.3), **SETTINGS)
    codebook = trained.codebook[:, :p]
    units, new_units = (oracle.squared_distances(own, codebook).argmin(1) for own in (X_all, NEW))
    members = units == np.arange(35)[:, None]
    sums, counts = members @ np.nan_to_num(y_all), members @ (1.0 * np.isfinite(y_all))
    kernel = trained.grid.kernel(1.0)
    table = np.divide(sums, counts, out=kernel @ sums / (kernel @ counts), where=counts > 0)
    return table, codebook, new_units


def classifier(**settings):
    return SOMClassifier(**SETTINGS | settings)


def regressor(**settings):
    return SOMRegressor(**SETTINGS | settings)


@pytest.mark.parametrize(("target_weight", "step"), [(0.5, 1), (0.2, 1), (0.5, 11)])
def test_class_shares(target_weight, step):
    is_labelled = np.arange(300) % step == 0
    y, one_hot = np.where(is_labelled, NAMES[CODES], None), np.eye(3)[CODES]
    one_hot[~is_labelled] = np.nan
    table, codebook, units = by_hand(one_hot, target_weight)
    fitted = classifier(target_weight=target_weight).fit(X, y)
    assert_array_equal(fitted.classes_, NAMES)
    assert_allclose(fitted.som_.codebook_, codebook, 1e-9)
    assert_allclose(fitted.predict_proba(NEW), table[units], atol=1e-9)
    assert_array_equal(fitted.predict(NEW), NAMES[fitted.predict_proba(NEW).argmax(axis=1)])


def test_several_targets_with_gaps_of_their_own_and_weights():
    y, weights = AMOUNTS.copy(), np.random.default_rng(0).integers(0, 3, 300)
    y[:200, 0] = y[::3, 1] = np.nan
    table, _, units = by_hand(y, weights=weights)
    fitted = regressor(target_weight=0.5).fit(X, y, sample_weight=weights)
    assert_allclose(fitted.predict(NEW), table[units], 1e-9)


def test_the_map_leaves_the_targets_out():
    som = classifier().fit(X, CODES).som_
    assigned = som.assign(X)
    assert_array_equal(np.bincount(assigned.unit, minlength=35), som.units_["count"])
    assert_allclose(som.quantization_error_, assigned.qe.mean())
    assert_allclose(som.cutoff_, oracle.cutoff(assigned.qe.to_numpy()))


def test_without_target_weight_a_plain_map_is_labelled():
    fitted = classifier(target_weight=0).fit(X, CODES)
    assert_array_equal(fitted.som_.codebook_, SOM(**SETTINGS).fit(X).codebook_)


def test_units_far_from_all_labels_take_the_nearest():
    line = np.linspace([0, 0], [1, 2], 500)
    y = np.r_[3.0, np.full(498, np.nan), 7.0]
    predicted = SOMRegressor((120, 1), target_weight=0).fit(line, y).predict(line)
    assert_allclose(predicted[np.r_[:200, 300:500]], np.repeat([3, 7], 200), 1e-6)


def test_every_way_to_say_unlabelled():
    hidden, names = np.arange(300) % 3 > 0, NAMES[CODES].astype(object)
    expected = classifier().fit(X, np.where(hidden, np.nan, CODES)).predict_proba(NEW)
    for y, unlabelled in [
        (np.where(hidden, -1, CODES), -1),
        (np.ma.masked_array(CODES, hidden), None),
        (np.where(hidden, None, CODES), None),
        (pd.Series(CODES, dtype="Int64").mask(hidden), None),
        (xr.DataArray(np.where(hidden, 255, CODES), attrs={"_FillValue": 255}), None),
        (np.where(hidden, "?", NAMES[CODES]), "?"),
        (np.where(hidden, "", NAMES[CODES]), None),
        (np.where(hidden, -1, names), -1),
        (np.where(hidden, np.nan, names).tolist(), None),
        (pd.Series(names, dtype="category").mask(hidden), None),
    ]:
        fitted = classifier(unlabelled=unlabelled).fit(X, y)
        assert_array_equal(fitted.predict_proba(NEW), expected)


@pytest.mark.parametrize(
    ("y", "unlabelled", "filler", "dtype"),
    [
        (CODES.astype("u1") + 1, 0, 0, "u1"),
        (CODES.astype("u1"), -1, -1, "i8"),
        (CODES, None, np.nan, "f8"),
        (NAMES[CODES], "unknown", "unknown", "U7"),
        (NAMES[CODES], None, None, object),
    ],
)
def test_a_skipped_spectrum_is_predicted_as_unlabelled(y, unlabelled, filler, dtype):
    fitted, new = classifier(unlabelled=unlabelled).fit(X, y), NEW.copy()
    new[0] = np.nan
    assert fitted.predict(NEW).dtype == y.dtype
    for given in new, da.from_array(new, 30):
        predicted = fitted.predict(given)
        assert predicted.dtype == dtype
        np.testing.assert_equal(np.asarray(predicted)[0], filler)
        assert_array_equal(predicted[1:], fitted.predict(NEW[1:]))
        assert np.isnan(fitted.predict_proba(given)[0]).all()


def test_the_labels_of_masked_spectra_change_nothing():
    is_training = np.arange(300) % 2 == 0
    first, second = (
        classifier().fit(X, np.where(is_training, CODES, others), mask=is_training)
        for others in (CODES, 7 - CODES)
    )
    assert_array_equal(second.classes_, [0, 1, 2])
    assert_allclose(first.predict_proba(X), second.predict_proba(X), atol=1e-12)


def test_labels_from_stores_variables_and_side_columns(tmp_path):
    expected = classifier().fit(X, CODES).predict(X)
    cube, image = labelled(X.reshape(20, 15, -1)), CODES.reshape(20, 15)
    scene = xr.Dataset({"spectra": cube, "cover": (("x", "y"), image.T)}).chunk(y=7, x=4)
    scene.to_zarr(tmp_path / "scene.zarr", consolidated=False)
    pd.DataFrame(X, columns=cube.wavelength).assign(soil=CODES).to_csv(tmp_path / "soils.csv")
    for given, y in [
        (scene.spectra, scene.cover),
        (cube, da.from_array(image, (3, 9))),
        (cube, write_store(tmp_path / "cover.zarr", image, (6, 6))),
        (tmp_path / "scene.zarr", "cover"),
        (tmp_path / "soils.csv", "soil"),
    ]:
        fitted = classifier().fit(given, y)
        assert_array_equal(np.ravel(fitted.predict(given)), expected)
        assert fitted.score(given, y) == pytest.approx(accuracy_score(CODES, expected))
    shares = fitted.predict_proba(scene.spectra)
    assert shares.chunks is not None
    assert shares.dims == ("y", "x", "class")
    assert_allclose(shares.sel({"class": 2}).values.ravel(), fitted.predict_proba(X)[:, 2])


def test_several_targets_in_every_form():
    expected, names = regressor().fit(X, AMOUNTS).predict(X), ["iron", "zinc"]
    frame = pd.DataFrame(AMOUNTS, columns=names)
    table = labelled(X).assign_coords({name: ("sample", frame[name]) for name in names})
    transposed = xr.DataArray(AMOUNTS.T, {"metal": names}, ("metal", "sample"))
    for y in frame, names, dict(frame), transposed, da.from_array(AMOUNTS, (70, 1)):
        predicted = regressor().fit(table, y).predict(table)
        assert_allclose(predicted, expected, 1e-9)
        assert predicted.target.values.tolist() == ([0, 1] if isinstance(y, da.Array) else names)
    fitted = regressor().fit(X, frame)
    assert fitted.score(X, frame[["zinc", "iron"]]) == pytest.approx(r2_score(AMOUNTS, expected))
    assert regressor().fit(X, AMOUNTS[:, 0]).predict(X).shape == (300,)


@pytest.mark.parametrize(("make", "y"), [(classifier, CODES), (regressor, AMOUNTS)])
def test_scenes_and_layers(make, y):
    scenes, expected = [X[:120], X[120:]], make().fit(X, y).predict(X)
    assert_allclose(
        np.concatenate(make().fit(scenes, [y[:120], y[120:]]).predict(scenes)), expected
    )
    layers = {"blue": X[:, :10], "red": X[:, 10:]}
    assert make().fit(layers, y).score(layers, y) > 0.85


def test_online_training_can_be_supervised():
    fitted = classifier(algorithm="online", random_state=0).fit(X[::2], CODES[::2])
    assert fitted.score(X[1::2], CODES[1::2]) > 0.8


def test_scores_leave_out_what_is_unlabelled_or_skipped():
    weights, is_scored = np.random.default_rng(0).random(300), np.arange(300) >= 40
    new = np.where(np.arange(300)[:, None] < 20, np.nan, X)
    for make, y, metric in (classifier, CODES, accuracy_score), (regressor, AMOUNTS, r2_score):
        fitted, truth = make(unlabelled=-1).fit(X[::3], y[::3]), y.copy()
        truth[20:40], truth[-5:] = -1, 9  # a class that the map has never seen
        expected = metric(
            truth[is_scored], fitted.predict(X[is_scored]), sample_weight=weights[is_scored]
        )
        assert fitted.score(new, truth, weights) == pytest.approx(expected)


def test_a_cluster_gives_the_same_bits(tmp_path):
    store = write_store(tmp_path / "X.zarr", big := mixtures(12_000, 64), (3000, 64))
    y = np.where(np.arange(12_000) % 2, NAMES[1 * (big[:, 15] > 0.9)], None)
    expected = classifier(epochs=2).fit(store, y).predict_proba(store).compute()
    with local_cluster(2) as cluster, Client(cluster):
        assert_array_equal(classifier(epochs=2).fit(store, y).predict_proba(store), expected)


@pytest.mark.parametrize(
    ("estimator", "y", "message"),
    [
        (classifier(), CODES[1:], r"y has the shape \(299,\)"),
        (classifier(), AMOUNTS[:, 0], "use SOMRegressor"),
        (classifier(), np.where(CODES, NAMES[CODES].astype(object), 0), "mixes text and numbers"),
        (classifier(), [None] * 300, "no labelled spectrum"),
        (classifier(), "soil", "no side column"),
        (classifier(target_weight=1), CODES, "target_weight must be"),
        (regressor(), NAMES[CODES], "use SOMClassifier"),
        (regressor(), np.full(300, np.nan), "no labelled spectrum"),
        (regressor(), {"iron": X[:, 0], "zinc": X[:, 0] * np.nan}, "spectrum for 'zinc'"),
    ],
)
def test_bad_targets_are_refused(estimator, y, message):
    with pytest.raises(DasksomError, match=message):
        estimator.fit(X, y)


def test_accuracy_on_tcga(real_data):
    table = pd.read_csv(real_data / "arrays/tcga_mirna.csv")
    train, test = (table[table.split == split] for split in ("train", "test"))
    assert SOMClassifier((5, 5)).fit(train, "subtype").score(test, "subtype") >= 0.85


def test_accuracy_on_indian_pines(real_data):
    with np.load(real_data / "arrays/indian_pines.npz") as scene:
        labels = scene["labels"]
        spectra, y = scene["spectra"][labels > 0], labels[labels > 0]
    assert SOMClassifier((30, 30)).fit(spectra[::2], y[::2]).score(spectra[1::2], y[1::2]) >= 0.73


def test_functions_of_a_map_point_a_supervised_one_to_its_som(tmp_path):
    spectra = np.random.default_rng(0).random((40, 5))
    classifier = SOMClassifier((3, 2), epochs=2).fit(spectra, spectra[:, 0] > 0.5)
    for function, argument in (
        (dasksom.cluster, 2),
        (dasksom.stability, spectra),
        (dasksom.report, tmp_path / "report.html"),
    ):
        with pytest.raises(DasksomError, match="som_"):
            function(classifier, argument)
