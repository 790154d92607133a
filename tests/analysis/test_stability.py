import dask
import dask.array as da
import numpy as np
import oracle
import pytest
import xarray as xr
from made_spectra import labelled, mixtures, with_gaps
from numpy.testing import assert_allclose, assert_array_equal

from dasksom import SOM, DasksomError, stability
from dasksom.core.randomness import Purpose, derive_seed, poisson_counts

SEED = 3


def oracle_runs(table, runs, settings):
    seeds = (derive_seed(SEED, Purpose.BOOTSTRAP, run) for run in range(runs))
    counts = (poisson_counts(seed, np.arange(len(table))) for seed in seeds)
    maps = [oracle.Map(table, sample_weight=own, **settings) for own in counts]
    units, errors = zip(*(own.assign(table) for own in maps), strict=True)
    return maps[0].grid, units, errors


@pytest.mark.parametrize(
    "settings",
    [{}, {"robust": True, "scale": True}, {"toroidal": True}, {"topology": "rectangular"}],
    ids=str,
)
def test_stability_equals_the_all_pairs_definition(settings):
    table = with_gaps(mixtures(200, noise=0.05), 0.1, rows=slice(30))
    settings = {"grid": (7, 4), "epochs": 5} | settings
    grid, units, errors = oracle_runs(table, 4, settings)
    expected = oracle.stability(grid, units, anchors=slice(None))
    result = stability(SOM(**settings).fit(table), table, 4, SEED)
    assert_allclose(result.correlations, expected.correlations)
    assert_allclose(result.stability, expected.stability)
    assert result.standard_error == 0
    assert_allclose(result.quantization_error, np.mean(errors, axis=1))
    assert_allclose(result.per_spectrum[::9], [*map(expected.own, range(0, 200, 9))], atol=1e-5)


def test_a_sample_of_pairs_lies_within_its_standard_error(monkeypatch):
    table = mixtures(1500, noise=0.2)
    som = SOM((6, 4), epochs=3).fit(table)
    exact = stability(som, table, 3, SEED).stability
    monkeypatch.setattr("dasksom.analysis.stability.MAX_PAIRED", 300)
    sampled = stability(som, table, 3, SEED)
    assert 0 < abs(sampled.stability - exact) < 3 * sampled.standard_error < 0.05


def test_any_chunking_and_thread_count_give_the_same_stability():
    cube = mixtures(30_000, noise=0.1).reshape(150, 200, 20)
    som, mask = SOM((5, 4), epochs=2).fit(cube), cube[..., 0] > 0.2
    expected = stability(som, cube, 2, SEED, mask=mask)
    with dask.config.set(num_workers=1):
        result = stability(som, da.from_array(cube, (150, 30, 20)), 2, SEED, mask=mask)
    assert isinstance(result.per_spectrum.data, da.Array)
    xr.testing.assert_allclose(result, expected, rtol=1e-9)
    assert_array_equal(result.per_spectrum.notnull(), mask)


def test_structure_is_stable_and_noise_is_not():
    sheet, noise = mixtures(), np.random.default_rng(0).standard_normal((300, 200))
    real, none = (stability(SOM(epochs=15).fit(X), X, 4, SEED).stability for X in (sheet, noise))
    assert real > 0.9
    assert none < 0.1


def test_scenes_and_side_columns_keep_their_labels():
    table = labelled(mixtures(100)).assign_coords(run=("sample", np.arange(100) // 10))
    som = SOM(epochs=2).fit(table)
    whole, split = (stability(som, X, 2, SEED) for X in (table, [table[:30], table[30:]]))
    assert_array_equal(whole.input_run, table.run)
    by_run = table.drop_vars("run").rename(sample="run")
    assert stability(som, by_run, 2, SEED).per_spectrum.dims == ("input_run",)
    assert_allclose(np.r_[split.per_spectrum_0, split.per_spectrum_1], whole.per_spectrum)


def test_bad_requests_are_refused():
    table = mixtures()
    som = SOM(epochs=1).fit(table)
    with pytest.raises(DasksomError, match="runs must be"):
        stability(som, table, 1)
    with pytest.raises(DasksomError, match="19 channels"):
        stability(som, table[:, 1:])
    with pytest.raises(DasksomError, match="resample"):
        stability(som, table[:4], 40, SEED)
