"""One map, however the data are cut up and however many threads work on them."""

import dask
import dask.array as da
import numpy as np
import oracle
import pytest
import xarray as xr
from made_spectra import mixtures, with_gaps
from numpy.testing import assert_allclose, assert_array_equal

from dasksom import SOM

CUBE = with_gaps(mixtures(36_000, 24), rows=slice(None, None, 50)).reshape(180, 200, 24)
CUBE[:5] = np.nan
TABLE = CUBE.reshape(-1, 24)
VARIANTS = {
    "plain": {},
    "robust": {"robust": True, "scale": True},
    "drawn": {"init": "random", "sample": 2000, "random_state": 0},
}


def fit(X, variant):
    return SOM((7, 5), epochs=5, **VARIANTS[variant]).fit(X)


@pytest.fixture(scope="module", params=VARIANTS)
def in_memory(request):
    return request.param, fit(TABLE, request.param)


@pytest.mark.parametrize(
    "X",
    [
        da.from_array(TABLE, (997, 24)),
        da.from_array(TABLE, ((0, 5, 5, 35_990), (7, 17))),
        da.from_array(CUBE, (180, 33, 24)),
        xr.DataArray(CUBE, dims=("y", "x", "band")).transpose("band", ...).chunk(band=1),
        [TABLE[:77], CUBE.reshape(-1, 24)[77:200], da.from_array(CUBE[1:], 100)],
    ],
    ids=["rows", "ragged", "columns of a cube", "a band a chunk", "scenes"],
)
def test_any_chunking_gives_the_same_units(in_memory, X):
    variant, expected = in_memory
    som = fit(X, variant)
    scenes = som.predict(X) if isinstance(X, list) else [som.predict(X)]
    assert_array_equal(np.concatenate([np.ravel(s) for s in scenes]), expected.predict(TABLE))
    assert_allclose(som.codebook_, expected.codebook_, 1e-11)
    assert som.n_novel_ == expected.n_novel_


@pytest.mark.parametrize("config", [{"num_workers": 1}, {"num_workers": 3}, {"scheduler": "sync"}])
def test_any_number_of_threads_gives_the_same_bits(in_memory, config):
    variant, expected = in_memory
    with dask.config.set(config):
        som = fit(TABLE, variant)
    assert_array_equal(som.codebook_, expected.codebook_)
    assert som.history_.identical(expected.history_)
    assert som.cutoff_ == expected.cutoff_


def test_chunks_of_unknown_size():
    lazy = da.from_array(TABLE[1000:1500], (97, 24))
    som, is_chosen = SOM(epochs=3).fit(lazy[lazy[:, 5] > 0.6]), TABLE[1000:1500, 5] > 0.6
    expected = oracle.Map(TABLE[1000:1500][is_chosen], epochs=3)
    assert_array_equal(som.predict(lazy[lazy[:, 5] > 0.6]), expected.units)
