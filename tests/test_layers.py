"""Maps of several layers, against a plain map of the layers scaled by hand."""

import dask.array as da
import numpy as np
import oracle
import pytest
import xarray as xr
from made_spectra import mixtures
from numpy.testing import assert_allclose, assert_array_equal

import dasksom
from dasksom import SOM, DasksomError

SETTINGS = {"grid": (6, 4), "epochs": 8}


@pytest.fixture
def layers():
    noise = np.random.default_rng(5).normal(size=(300, 3))
    return {"nir": mixtures(), "xrf": 1e4 * (mixtures(p=3) + 0.1 * noise)}


def by_hand(layers, shares=(0.5, 0.5)):
    """The oracle's map of the layers side by side, and what each channel was multiplied by."""
    gains = np.concatenate(
        [
            np.full(X.shape[1], np.sqrt(share / np.nanvar(X, axis=0, ddof=1).sum()))
            for X, share in zip(layers.values(), shares, strict=True)
        ]
    )
    table = np.hstack(list(layers.values())) * gains
    return oracle.Map(table, max_missing=0.99, **SETTINGS), gains


@pytest.mark.parametrize(
    ("weights", "shares"),
    [(None, (0.5, 0.5)), ([3, 1], (0.75, 0.25)), ({"xrf": 4, "nir": 1}, (0.2, 0.8))],
)
def test_each_layer_has_its_share_and_its_codebook(layers, weights, shares):
    som = SOM(layer_weights=weights, **SETTINGS).fit(layers)
    expected, gains = by_hand(layers, shares)
    assert list(som.codebook_) == ["nir", "xrf"]
    assert_allclose(np.hstack(list(som.codebook_.values())), expected.codebook / gains, 1e-9)
    assert_array_equal(som.predict(layers), expected.units)
    assert_allclose(som.quantization_error_, expected.mean_qe, 1e-9)


def test_samples_may_lack_a_whole_layer(layers):
    layers["nir"][:60] = layers["xrf"][50:100] = np.nan
    som, (expected, gains) = SOM(**SETTINGS).fit(layers), by_hand(layers)
    assert (som.n_spectra_, som.skipped_) == (290, {"missing": 10})
    assert_allclose(np.hstack(list(som.codebook_.values())), expected.codebook / gains, 1e-9)
    assigned = som.assign(layers)
    assert_array_equal(assigned.unit[expected.used], expected.units)
    assert_allclose(assigned.qe[expected.used], expected.qe, 1e-7)
    assert (assigned.unit[50:60] == -1).all()


@pytest.mark.parametrize("name", ["nir", "xrf"])
def test_mapping_from_one_layer(layers, name):
    som, (expected, gains) = SOM(**SETTINGS).fit(layers), by_hand(layers)
    others_missing = [X if own == name else X * np.nan for own, X in layers.items()]
    units, errors = expected.assign(np.hstack(others_missing) * gains)
    assigned = som.assign({name: layers[name]})
    assert_array_equal(assigned.unit, units)
    assert_allclose(assigned.qe, errors, 1e-7)


def test_any_form_and_order_of_the_layers_gives_the_same_units(layers, tmp_path):
    expected = SOM(**SETTINGS).fit(layers).predict(layers)
    dataset = xr.Dataset({name: (("sample", f"{name}_band"), X) for name, X in layers.items()})
    lazy = {"nir": da.from_array(layers["nir"], 70), "xrf": da.from_array(layers["xrf"], (45, 2))}
    for given in dataset, lazy:
        SOM(**SETTINGS).fit(given).save(tmp_path / "layers.som")
        som = dasksom.load(tmp_path / "layers.som")
        assert_array_equal(som.predict(given), expected)
        assert_array_equal(som.predict(dict(reversed(layers.items()))), expected)


def test_one_variable_of_a_dataset_is_mapped_as_its_layer(layers):
    dataset = xr.Dataset({name: (("sample", f"{name}_band"), X) for name, X in layers.items()})
    som = SOM(**SETTINGS).fit(dataset)
    for given in dataset[["xrf"]], dataset["xrf"]:
        assert_array_equal(som.predict(given), som.predict({"xrf": layers["xrf"]}))


def test_each_layer_has_its_own_preprocessing(layers):
    som = SOM(preprocess={"nir": "l2"}, **SETTINGS).fit(layers)
    normed = layers["nir"] / np.linalg.norm(layers["nir"], axis=1, keepdims=True)
    assert_array_equal(som.predict(layers), by_hand(layers | {"nir": normed})[0].units)


def test_online_training_weighs_layers_too(layers):
    settings = SETTINGS | {"algorithm": "online", "shuffle": False}
    joined = SOM(**settings).fit(table := np.hstack(list(layers.values())) * by_hand(layers)[1])
    assert_array_equal(SOM(**settings).fit(layers).predict(layers), joined.predict(table))


def test_layers_that_do_not_fit_are_refused(layers):
    with pytest.raises(DasksomError, match="do not line up"):
        SOM().fit(layers | {"xrf": layers["xrf"][1:]})
    with pytest.raises(DasksomError, match="one weight for each"):
        SOM(layer_weights={"nir": 1}).fit(layers)
    with pytest.raises(DasksomError, match="needs layers"):
        SOM(layer_weights=[1]).fit(layers["nir"])
    som = SOM(**SETTINGS).fit(layers)
    with pytest.raises(DasksomError, match="layer 'raman'"):
        som.predict({"raman": layers["nir"]})
    with pytest.raises(DasksomError, match="X is a single array"):
        som.predict(layers["nir"])


def test_the_other_variables_of_a_dataset_are_found_by_name(layers):
    dataset = xr.Dataset({name: (("sample", f"{name}_band"), X) for name, X in layers.items()})
    dataset["ok"] = "sample", np.arange(300) % 3 > 0
    som = SOM(**SETTINGS).fit(dataset, mask="ok")
    assert som.skipped_ == {"masked": 100}
    assert_array_equal(som.predict(dataset, mask="ok") >= 0, dataset.ok)


def test_the_ivar_in_a_dataset_is_no_layer(layers):
    flux = xr.DataArray(layers["nir"], dims=("sample", "band"))
    dataset = xr.Dataset({"flux": flux, "ivar": 1 / (1 + flux**2)})
    expected = SOM(**SETTINGS).fit(flux, ivar=dataset.ivar).assign(flux, ivar=dataset.ivar)
    for ivar in "ivar", dataset.ivar:
        som = SOM(**SETTINGS).fit(dataset, ivar=ivar)
        assert_array_equal(som.assign(dataset, ivar=ivar).qe, expected.qe)


def test_layers_may_be_numbered(layers):
    numbered = dict(enumerate(layers.values()))
    start = {number: X[:24] for number, X in numbered.items()}
    assert_array_equal(SOM((6, 4), init=start, epochs=0).fit(numbered).codebook_["1"], start[1])
