"""Seeded spectra for tests, and the comparison of a map with the oracle's."""

import numpy as np
import oracle
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

from dasksom import SOM


def mixtures(n=300, p=20, *, noise=0.01, seed=0):
    """Positive spectra on a curved sheet: two bands that vary in depth, one also in place."""
    rng = np.random.default_rng(seed)
    axis, (u, v) = np.linspace(0, 1, p), rng.random((2, n, 1))
    first = (0.2 + 0.8 * u) * np.exp(-(((axis - 0.2 - 0.15 * v) / 0.12) ** 2))
    second = 0.5 * v * np.exp(-(((axis - 0.75) / 0.15) ** 2))
    return 0.3 + 0.2 * axis + first + second + noise * rng.standard_normal((n, p))


def with_gaps(table, share=0.2, *, rows=slice(None), seed=1):
    """A copy in which some rows lack a share of their values."""
    gaps = np.zeros(table.shape, bool)
    gaps[rows] = np.random.default_rng(seed).random(table[rows].shape) < share
    return np.where(gaps, np.nan, table)


def labelled(values, wavelengths=None):
    """A table or cube with wavelengths, by default from 400 nm in steps of 10."""
    p = values.shape[-1]
    wavelengths = 400.0 + 10 * np.arange(p) if wavelengths is None else wavelengths
    dims = ("sample", "wavelength") if values.ndim == 2 else ("y", "x", "wavelength")
    return xr.DataArray(values, {"wavelength": ("wavelength", wavelengths, {"units": "nm"})}, dims)


def adopt(codebook, grid, X, **settings):
    """A map with the given prototypes, evaluated on `X`."""
    return SOM(grid, init=codebook, epochs=0, **settings).fit(X)


def fit_both(table, *, sample_weight=None, mask=None, ivar=None, **settings):
    """Train the package's map and the oracle's, check that they agree, and return them."""
    beside = {"sample_weight": sample_weight, "mask": mask, "ivar": ivar}
    som, expected = SOM(**settings).fit(table, **beside), oracle.Map(table, **settings, **beside)
    assert_same_map(som, expected, som.assign(table, mask=mask, ivar=ivar))
    return som, expected


def assert_same_map(som, expected, assigned):
    used, codebook = expected.used, som.codebook_.to_numpy()
    assert som.shape_ == expected.grid.shape
    assert (som.n_spectra_, som.n_skipped_) == (used.sum(), (~used).sum())
    assert_array_equal(assigned.unit[used], expected.units)
    assert_allclose(assigned.qe[used], expected.qe, 1e-7, 1e-9 * expected.mean_qe)
    assert_allclose(codebook[:, expected.kept], expected.codebook, 0, 1e-8 * np.nanstd(codebook))
    assert np.isnan(codebook[:, ~expected.kept]).all()
    assert_array_equal(som.units_["count"], np.bincount(expected.units, minlength=len(codebook)))
    assert_allclose(som.units_.umatrix, expected.umatrix, 1e-7, 1e-9 * expected.mean_qe)
    assert_allclose(som.quantization_error_, expected.mean_qe, 1e-8)
    assert_allclose(som.topographic_error_, expected.topographic_error, 1e-9)
    if expected.repeats is not None:
        assert_allclose(som.cutoff_, expected.cutoff, 1e-7)
        assert_array_equal(assigned.novel[used], expected.novel)
        assert som.n_novel_ == expected.novel.sum()
