"""Batch training against the oracle, from each start."""

import numpy as np
import oracle
import pytest
from made_spectra import adopt, fit_both, mixtures, with_gaps
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

from dasksom import SOM

TABLE = mixtures()


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"robust": True},
        {"scale": True, "topology": "rectangular"},
        {"grid": (4, 9), "neighborhood": "bubble"},
        {"grid": (6, 6), "toroidal": True, "decay": "exponential"},
        {"grid": (7, 5), "toroidal": True, "topology": "rectangular", "neighborhood": "bubble"},
        {"grid": (12, 1), "radius": (3, 0)},
        {"grid": (1, 12), "radius": (3, 0), "decay": "exponential"},
        {"grid": (25, 20), "radius": (2, 0.2)},
        {"epochs": 1},
        {"epochs": 1, "decay": "exponential"},
        {"grid": (5, 4), "init": TABLE[:20] + 0.1},
    ],
    ids=lambda settings: ",".join(settings),
)
def test_map_and_history_equal_the_oracles(settings):
    som, expected = fit_both(TABLE, **{"epochs": 12} | settings)
    assert_allclose(som.history_.radius, expected.radii)
    assert_allclose(np.column_stack([som.history_.qe, som.history_.change]), expected.history, 1e-8)
    assert_allclose(som.center_, expected.center)
    assert_allclose(som.scale_, expected.scale)
    occupied = np.flatnonzero(expected.counts)
    means = [expected.qe[expected.units == unit].mean() for unit in occupied]
    assert_allclose(som.units_.mean_qe.dropna("unit"), means, 1e-7, 1e-12)


def test_not_centring_changes_only_what_is_reported():
    centred, plain = (SOM(epochs=3, center=center).fit(TABLE) for center in (True, False))
    assert_array_equal(plain.codebook_, centred.codebook_)
    assert (plain.center_ == 0).all()


def test_recorded_prototypes_are_those_of_shorter_fits():
    som = SOM((4, 3), epochs=3, radius=1.5, record_prototypes=True).fit(TABLE)
    for epochs in (1, 3):
        expected = oracle.Map(TABLE, grid=(4, 3), epochs=epochs, radius=(1.5, 1.5))
        assert_allclose(som.history_.prototypes[epochs - 1], expected.codebook)


def test_tol_stops_at_the_first_small_move_but_never_a_shrinking_radius():
    history = SOM((5, 4), radius=1, tol=0.01).fit(TABLE).history_
    is_small = (history.change < 0.01 * history.qe).to_numpy()
    assert is_small.tolist() == [False] * (len(is_small) - 1) + [True]
    assert SOM((5, 4), epochs=10, tol=100).fit(TABLE).history_.sizes["epoch"] == 10


@pytest.mark.parametrize("grid", [(6, 4), (4, 6), (5, 5), (5, 1)])
def test_pca_start_lies_on_the_plane_of_the_svd(grid):
    rng = np.random.default_rng(0)
    rotation = np.linalg.qr(rng.standard_normal((5, 5))).Q
    table = 1000 + rng.standard_normal((500, 5)) * [10, 3, 0.1, 0.1, 0.1] @ rotation
    som, _ = fit_both(table, grid=grid, epochs=0)
    off_plane = np.linalg.svd(table - table.mean(axis=0), full_matrices=False).Vh[2:]
    assert_allclose((som.codebook_.to_numpy() - table.mean(axis=0)) @ off_plane.T, 0, atol=1e-9)


WIDE = {
    "sheet": lambda rng: mixtures(150, 1100),
    "noise": lambda rng: rng.standard_normal((700, 1030)),
    "rank 1": lambda rng: rng.random((60, 1)) * rng.random(1100),
    "few spectra": lambda rng: rng.random((5, 3000)),
    "gaps": lambda rng: with_gaps(mixtures(80, 1100), rows=slice(40)),
    "rare outlier": lambda rng: np.vstack([mixtures(999, 1100, noise=0), 30 * np.eye(1100)[:1]]),
}


@pytest.mark.parametrize("kind", WIDE)
def test_wide_data_get_the_components_of_all_spectra(kind):
    table = WIDE[kind](np.random.default_rng(0))
    expected = oracle.Map(table, epochs=0).codebook
    assert_allclose(SOM(epochs=0).fit(table).codebook_, expected, 0, 1e-8)


def test_wide_data_with_weights_and_scaling():
    weights = np.random.default_rng(0).integers(4, size=100)
    fit_both(mixtures(100, 1100), epochs=3, scale=True, sample_weight=weights)


def test_random_start_draws_distinct_spectra_from_all_over_the_data():
    table = mixtures(30_000)
    first, again, other = (
        SOM((8, 5), init="random", epochs=0, random_state=seed).fit(table).codebook_
        for seed in (1, 1, 2)
    )
    distances = cdist(first, table)
    assert distances.min(axis=1).max() < 1e-12
    assert len(set(distances.argmin(axis=1))) == 40
    assert len(set(distances.argmin(axis=1) // 10_000)) == 3
    assert first.equals(again)
    assert not first.equals(other)


def test_random_start_copes_with_gaps_and_with_fewer_spectra_than_units():
    som = SOM((5, 4), init="random", epochs=0, random_state=0).fit(with_gaps(TABLE[:6], 0.1))
    assert np.isfinite(som.codebook_).all()
    assert len(np.unique(som.codebook_, axis=0)) == 6


def test_uniform_start_fills_each_channels_range():
    som = SOM((30, 30), init="uniform", epochs=0, scale=True, random_state=0).fit(TABLE)
    shares = (som.codebook_.to_numpy() - TABLE.min(axis=0)) / np.ptp(TABLE, axis=0)
    assert_allclose(np.quantile(shares, [0, 0.25, 0.5, 1]), [0, 0.25, 0.5, 1], atol=0.02)
    assert 0 <= shares.min() <= shares.max() <= 1


def test_a_codebook_is_adopted_bit_for_bit_with_its_left_out_channels():
    table = np.where(np.arange(20) == 3, np.nan, TABLE)
    som = SOM((5, 4), epochs=3, scale=True).fit(table)
    adopted = adopt(som.codebook_, (5, 4), table, scale=True)
    assert_array_equal(adopted.codebook_, som.codebook_)
    assert adopted.cutoff_ == pytest.approx(som.cutoff_)


@pytest.mark.parametrize("seed", [np.random.default_rng, np.random.RandomState, np.int64])
def test_forms_of_random_state(seed):
    first, again = (SOM(init="random", epochs=1, random_state=seed(3)).fit(TABLE) for _ in "12")
    assert first.codebook_.equals(again.codebook_)
