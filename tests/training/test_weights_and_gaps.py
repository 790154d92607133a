import dask.array as da
import numpy as np
import oracle
import pytest
from made_spectra import assert_same_map, fit_both, mixtures, with_gaps
from numpy.testing import assert_allclose, assert_array_equal

from dasksom import SOM, DasksomError

TABLE = mixtures()
RNG = np.random.default_rng(5)
REPEATS = RNG.integers(4, size=300)
MASK = RNG.random(300) < 0.7
IVAR = 1e4 * RNG.lognormal(size=TABLE.shape) * (RNG.random(TABLE.shape) < 0.9)
BESIDE = {
    "weights": {"sample_weight": REPEATS},
    "mask": {"mask": MASK},
    "ivar": {"ivar": IVAR},
    "all": {"sample_weight": REPEATS, "mask": MASK, "ivar": IVAR},
    "nothing": {},
}


@pytest.mark.parametrize("settings", [{}, {"robust": True, "scale": True}], ids=["plain", "robust"])
@pytest.mark.parametrize("gaps", [slice(0), slice(None, None, 3), slice(None)], ids=str)
@pytest.mark.parametrize("beside", BESIDE)
def test_map_equals_the_oracles(beside, gaps, settings):
    table = with_gaps(TABLE * np.where(np.arange(300) % 25, 1, 3)[:, None], 0.3, rows=gaps)
    som, expected = fit_both(table, epochs=8, **settings, **BESIDE[beside])
    assert_allclose(som.history_.qe, np.array(expected.history)[:, 0])
    new, ivar = with_gaps(mixtures(seed=2), 0.05), BESIDE[beside].get("ivar")
    assigned, (units, errors) = som.assign(new, ivar=ivar), expected.assign(new, ivar)
    assert_array_equal(assigned.unit, units)
    assert_allclose(assigned.qe, errors)


def test_robust_weights_come_from_all_blocks_together():
    table = mixtures(30_000) * np.where(np.arange(30_000) < 3000, 3, 1)[:, None]
    som, expected = fit_both(table, grid=(5, 4), epochs=4, robust=True)
    weights = oracle.huber_weights(expected.qe, expected.qe)
    assert_allclose(som.assign(table).weight, weights)
    assert weights.min() < 0.5


def test_statistics_of_very_many_spectra_are_close_to_the_exact_ones():
    table = mixtures(700_000, 3)
    som = SOM((3, 2), epochs=1, robust=True).fit(table)
    assigned = som.assign(table)
    errors = assigned.qe.to_numpy()
    assert_allclose(som.cutoff_, oracle.cutoff(errors), 1e-4)
    assert_allclose(assigned.weight, oracle.huber_weights(errors, errors), 1e-4)
    assert som.n_novel_ == assigned.novel.sum()


def test_a_robust_map_fits_the_clean_spectra_better():
    dirty = TABLE * np.where(np.arange(300) % 20, 1, 5)[:, None]
    clean = np.delete(TABLE, np.s_[::20], axis=0)
    assert SOM(robust=True).fit(dirty).score(clean) > SOM().fit(dirty).score(clean)


def test_the_summary_says_when_robust_weights_had_no_effect():
    table = np.vstack([np.tile(TABLE[0], (200, 1)), TABLE[:50]])
    robust, plain = (SOM((4, 3), epochs=5, robust=flag).fit(table) for flag in (True, False))
    assert_allclose(robust.codebook_, plain.codebook_)
    assert "no effect" in str(robust)


def test_whole_weights_act_as_repeats():
    som = SOM((6, 5), epochs=8, robust=True, scale=True)
    repeated = SOM(**som.get_params()).fit(TABLE.repeat(REPEATS, axis=0))
    som.fit(TABLE, sample_weight=REPEATS)
    for name in ("codebook_", "scale_", "cutoff_", "quantization_error_", "topographic_error_"):
        assert_allclose(getattr(som, name), getattr(repeated, name), 1e-9)
    assert som.skipped_ == {"zero_weight": (REPEATS == 0).sum()}


def test_the_scale_of_fractional_weights_changes_nothing():
    weights = np.random.default_rng(0).random(300)
    fit_both(TABLE, epochs=5, scale=True, sample_weight=weights)
    small, large = (
        SOM(epochs=5, robust=True).fit(TABLE, sample_weight=weights * factor)
        for factor in (1e-17, 1e6)
    )
    assert_allclose(small.codebook_, large.codebook_)
    assert_allclose(small.cutoff_, large.cutoff_)
    equal = SOM(epochs=5, robust=True).fit(TABLE, sample_weight=np.full(300, 0.1))
    assert_allclose(equal.cutoff_, SOM(epochs=5, robust=True).fit(TABLE).cutoff_)


def test_lazy_arrays_beside_a_cube_may_have_any_chunks():
    cube = da.from_array(TABLE.reshape(15, 20, 20), (4, 7, 20))
    lazy = {
        name: da.from_array(values.reshape(15, 20, *values.shape[1:]), 6)
        for name, values in BESIDE["all"].items()
    }
    som = SOM(epochs=4).fit(cube, **lazy)
    assigned = som.assign(TABLE, mask=MASK, ivar=IVAR)
    assert_same_map(som, oracle.Map(TABLE, epochs=4, **BESIDE["all"]), assigned)


def test_masked_spectra_have_no_say_whatever_they_hold():
    table = np.where(MASK[:, None], TABLE, 1e30 * TABLE)
    weights = np.where(MASK, 1.0, np.nan)
    som = SOM(epochs=4).fit(table, mask=MASK, sample_weight=weights)
    assert_allclose(som.codebook_, SOM(epochs=4).fit(TABLE[MASK]).codebook_)
    assert som.skipped_ == {"masked": (~MASK).sum()}
    assert_array_equal(som.predict(table, mask=MASK) >= 0, MASK)


def test_gaps_do_not_pull_prototypes_towards_zero():
    table = 10 + 0.1 * np.random.default_rng(0).standard_normal((200, 3))
    table[::2, 1] = np.nan
    assert_allclose(SOM(epochs=10).fit(table).codebook_, 10, atol=0.5)


def test_a_prototype_keeps_a_channel_that_no_spectrum_near_it_has():
    table = np.where((TABLE[:, [4]] > 0.7) & (np.arange(20) > 14), np.nan, TABLE)
    som, _ = fit_both(table, grid=(8, 6), epochs=6, neighborhood="bubble", radius=(2, 0))
    assert np.isfinite(som.codebook_).all()


def test_units_of_data_and_ivar_cancel():
    plain, scaled = (
        SOM(epochs=6)
        .fit(TABLE * factor, ivar=IVAR / factor**2)
        .assign(TABLE * factor, ivar=IVAR / factor**2)
        for factor in (1, 1e7)
    )
    assert_array_equal(scaled.unit, plain.unit)
    assert_allclose(scaled.qe, plain.qe)


@pytest.mark.parametrize("lost", [np.arange(100) < 40, np.arange(100) >= 60])
def test_losing_noisy_or_quiet_channels_keeps_the_novel_share(lost):
    rng = np.random.default_rng(0)
    noise = rng.standard_normal((3000, 100)) * rng.lognormal(0, 0.5, (3000, 1))
    table = mixtures(3000, 100, noise=0) + noise * np.linspace(0.01, 0.1, 100)
    som = SOM((10, 8), epochs=10).fit(table)
    assert 0.5 < som.assign(np.where(lost, np.nan, table)).novel.sum() / som.n_novel_ < 2


def changed(values, index, value):
    values = np.array(values, float)
    values[index] = value
    return values


@pytest.mark.parametrize(
    ("beside", "message"),
    [
        ({"sample_weight": np.ones(299)}, r"sample_weight has the shape \(299,\).*\(300,\)"),
        ({"sample_weight": changed(REPEATS, 17, -1)}, r"sample_weight is negative.* at \(17,\)"),
        ({"sample_weight": changed(REPEATS, 17, np.nan)}, r"not finite at \(17,\)"),
        ({"sample_weight": changed(REPEATS, 17, np.inf)}, r"not finite at \(17,\)"),
        ({"sample_weight": np.zeros(300)}, "300 of zero weight"),
        ({"sample_weight": np.full(300, "a")}, "must hold numbers"),
        ({"mask": np.zeros(300, bool)}, "300 masked.*true for the spectra to use"),
        ({"mask": np.ones((300, 20), bool)}, "mask has the shape"),
        ({"ivar": IVAR[:, :5]}, "ivar has the shape"),
        ({"ivar": changed(IVAR, (17, 2), -1)}, r"ivar is negative at \(17,\)"),
        ({"ivar": 0 * IVAR}, "at least 4 usable spectra"),
    ],
)
def test_bad_arrays_beside_the_spectra_are_refused(beside, message):
    with pytest.raises(DasksomError, match=message):
        SOM().fit(TABLE, **beside)


def test_a_map_and_new_data_both_have_ivar_or_neither():
    with pytest.raises(DasksomError, match="trained with ivar"):
        SOM(epochs=1).fit(TABLE, ivar=IVAR).predict(TABLE)
    with pytest.raises(DasksomError, match="trained without ivar"):
        SOM(epochs=1).fit(TABLE).predict(TABLE, ivar=IVAR)


def test_a_file_of_ivar_is_laid_out_as_the_spectra_are(tmp_path):
    square, ivar = TABLE[:20], IVAR[:20]
    np.save(tmp_path / "ivar.npy", ivar.T)
    turned = SOM((3, 2), epochs=3, band_dim=0).fit(square.T, ivar=tmp_path / "ivar.npy")
    assert_array_equal(turned.codebook_, SOM((3, 2), epochs=3).fit(square, ivar=ivar).codebook_)
