"""Numbers and geometry on which self-organizing maps are known to go wrong."""

import dask.array as da
import numpy as np
import oracle
import pytest
import xarray as xr
from made_spectra import adopt, fit_both, labelled, mixtures, with_gaps
from numpy.testing import assert_allclose, assert_array_equal

from dasksom import SOM, DasksomError

TABLE = mixtures()


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize(("dtype", "offset"), [("float32", 30_000), ("uint16", 65_528)])
def test_small_differences_on_a_large_offset(rng, dtype, offset):
    fit_both((offset + rng.standard_normal((500, 30))).astype(dtype), epochs=10)


@pytest.mark.parametrize("factor", [1e-17, 1e17])
@pytest.mark.parametrize("table", [TABLE, with_gaps(TABLE, rows=slice(99))], ids=["whole", "gaps"])
@pytest.mark.parametrize("settings", [{}, {"robust": True}, {"scale": True}, {"preprocess": "snv"}])
def test_the_unit_of_measurement_changes_no_unit_or_flag(table, factor, settings):
    plain, scaled = (SOM(epochs=6, **settings).fit(X).assign(X) for X in (table, table * factor))
    assert_array_equal(scaled.unit, plain.unit)
    assert_array_equal(scaled.novel, plain.novel)
    factor = 1 if {"scale", "preprocess"} & set(settings) else factor
    assert_allclose(scaled.qe, plain.qe * factor)
    assert_allclose(scaled.cutoff, plain.cutoff * factor)


@pytest.mark.parametrize("scale", [False, True])
def test_spectra_equal_to_prototypes_have_no_error(scale):
    som = SOM(epochs=5, scale=scale).fit(1000 + TABLE)
    assigned = som.assign(som.codebook_.to_numpy())
    assert_array_equal(assigned.unit, som.units_.unit)
    assert (assigned.qe == 0).all()
    assert not assigned.novel.any()


@pytest.mark.parametrize("offset", [0, 30_000])
def test_a_map_that_holds_every_spectrum_finds_none_novel(offset):
    table = np.tile(offset + TABLE[:6], (7, 1))
    som = SOM((3, 2), init=table[:6], radius=0, epochs=2, robust=True).fit(table)
    assert (som.quantization_error_, som.cutoff_, som.n_novel_) == (0, 0, 0)


def test_the_lowest_of_duplicate_prototypes_wins():
    som = adopt(np.tile(TABLE[:4], (5, 1)), (5, 4), TABLE)
    assert set(som.predict(TABLE)) == {0, 1, 2, 3}


def test_every_spectrum_repeated():
    fit_both(np.tile(TABLE[:10], (30, 1)), epochs=10, grid=(3, 2))


def test_units_far_from_all_data_stay_finite(rng):
    table = np.repeat([[0, 0, 0], [5, 5, 5]], 50, axis=0) + 1e-3 * rng.standard_normal((100, 3))
    som, _ = fit_both(table, grid=(20, 20), radius=(6, 0.1), epochs=15)
    assert np.isfinite(som.codebook_).all()
    assert np.isfinite(som.units_.umatrix).all()


@pytest.mark.parametrize("scale", [False, True])
def test_prototypes_stay_in_each_channels_range(rng, scale):
    table = rng.poisson(0.3, (300, 8)) * (np.arange(8) != 2) / 7
    codebook = SOM((6, 5), radius=(3, 0.3), scale=scale).fit(table).codebook_.to_numpy()
    assert ((codebook >= 0) & (codebook <= table.max(axis=0))).all()


def test_data_on_a_line_give_an_ordered_map_for_any_chunking(rng):
    table = np.column_stack([rng.random((30_000, 1)) * np.arange(1, 20), np.full(30_000, 0.1)])
    som, expected = fit_both(table, grid=(8, 3), epochs=5, scale=True, topology="rectangular")
    assert som.scale_[-1] == 1
    assert (np.diff(som.codebook_[:, 0].to_numpy().reshape(3, 8)) > 0).all()
    chunked = SOM(**som.get_params()).fit(da.from_array(table, (7001, 20)))
    assert_array_equal(chunked.predict(table), expected.units)


def test_data_on_a_line_get_a_square_default_grid(rng):
    assert fit_both(rng.random((400, 1)) * [1, 2, 3], epochs=3)[0].shape_ == (10, 10)


def test_the_smallest_data_set(rng):
    fit_both(rng.random((4, 2)))


@pytest.mark.parametrize(
    ("table", "settings", "message"),
    [
        (np.tile(TABLE[0], (50, 1)), {}, "identical"),
        (TABLE[0] * np.arange(1, 50)[:, None], {"preprocess": "l2"}, "identical"),
        (TABLE[0] * np.arange(1, 50)[:, None], {"preprocess": "snv"}, "identical"),
        (np.ones((50, 20)), {}, "50 flat.*skip_flat=False"),
        (TABLE[:3], {}, "at least 4 usable spectra, but there are 3"),
        (np.full((50, 20), np.nan), {}, "at least 4 usable spectra"),
        (TABLE[:, :1], {}, "at least 2 usable channels"),
        (np.where(np.arange(20) > 0, np.nan, TABLE), {}, "at least 2 usable channels"),
        (TABLE * 1e200, {}, "too large"),
        (TABLE * 1e-200, {}, "too small"),
        (TABLE * 1e-155, {}, "float64's range. Rescale the values"),
    ],
)
@pytest.mark.filterwarnings("ignore:.*encountered in")
def test_data_that_hold_no_map_are_refused(table, settings, message):
    with pytest.raises(DasksomError, match=message):
        SOM(**settings).fit(table)


@pytest.mark.parametrize(("scale", "ivar"), [(1, 1e307), (1e100, 1e200), (1e-100, 1e-200)])
@pytest.mark.filterwarnings("ignore:.*encountered in")
def test_an_ivar_that_takes_distances_beyond_float64_is_refused(scale, ivar):
    with pytest.raises(DasksomError, match="Rescale the values or ivar"):
        SOM().fit(TABLE * scale, ivar=np.full(TABLE.shape, ivar))


@pytest.mark.parametrize("topology", ["hexagonal", "rectangular"])
@pytest.mark.parametrize("shape", [(11, 7), (7, 11)])
def test_a_map_of_its_own_coordinates_has_no_topographic_error(rng, shape, topology):
    grid = oracle.Grid(*shape, topology)
    inside = rng.uniform(1, [grid.x.max() - 1, grid.y.max() - 1], (1000, 2))
    som = adopt(np.column_stack([grid.x, grid.y]), shape, inside, topology=topology)
    assert som.topographic_error_ == 0
    assert_allclose(som.units_.umatrix, 1)
    assert_allclose(som.transform(inside), som.codebook_[som.predict(inside)])


def test_a_folded_map_has_a_topographic_error_of_one(rng):
    table = [0.4, 0] + 0.01 * rng.standard_normal((20, 2))
    assert adopt([[0, 0], [10, 0], [1, 0]], (3, 1), table).topographic_error_ == 1


def test_the_umatrix_of_a_torus_rolls_with_its_codebook():
    first, rolled = (
        adopt(np.roll(TABLE[:24], shift, axis=0), (4, 6), TABLE, toroidal=True) for shift in (0, 8)
    )
    assert_allclose(rolled.units_.umatrix, np.roll(first.units_.umatrix, 8))


def test_a_hexagonal_torus_has_an_even_number_of_rows():
    with pytest.raises(DasksomError, match="even number of rows"):
        SOM((4, 5), toroidal=True).fit(TABLE)
    assert SOM(epochs=0).fit(TABLE).shape_[1] % 2 == 1
    assert SOM(epochs=0, toroidal=True).fit(TABLE).shape_[1] % 2 == 0


@pytest.mark.parametrize("dims", [("y", "x", "wavelength"), ("wavelength", "y", "x")])
@pytest.mark.parametrize("chunks", [None, {"y": 4, "x": 7}])
def test_a_marked_pixel_is_at_its_place_in_every_output(dims, chunks):
    som = SOM((5, 4), epochs=3).fit(TABLE)
    cube = labelled(TABLE.reshape(12, 25, 20).copy())
    cube[3, 19, 5] = 9
    cube = cube.transpose(*dims).chunk(chunks) if chunks else cube.transpose(*dims)
    for image in (som.assign(cube).qe, som.residuals(cube).max("band")):
        assert image.dims == ("y", "x")
        assert image.to_numpy().argmax() == 3 * 25 + 19
    worst = som.most_novel(cube, 1).isel(rank=0)
    assert (worst.y_index, worst.x_index) == (3, 19)
    place = som.units_.sel(unit=som.predict(cube)[3, 19].compute())
    assert_array_equal(som.transform(cube)[3, 19], xr.concat([place.map_x, place.map_y], "axis"))
