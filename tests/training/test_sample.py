"""Early epochs on a sample, and the last three on all spectra."""

import numpy as np
import oracle
import pytest
from made_spectra import mixtures, with_gaps
from numpy.testing import assert_allclose, assert_array_equal

from dasksom import SOM
from dasksom.core.randomness import Purpose, derive_seed, uniform

TABLE = mixtures(3000)
RNG = np.random.default_rng(0)


@pytest.mark.parametrize(
    "beside",
    [
        {},
        {"mask": np.arange(3000) >= 2400},
        {"sample_weight": RNG.integers(1, 4, 3000), "ivar": RNG.lognormal(size=TABLE.shape)},
    ],
    ids=["alone", "mostly masked", "weighted"],
)
def test_each_epoch_is_the_oracles_on_the_spectra_that_it_should_see(beside):
    table, common = (
        with_gaps(TABLE, 0.1, rows=slice(None, None, 4)),
        {"grid": (5, 4), "robust": True},
    )
    som = SOM(epochs=8, radius=(8, 1), sample=400, random_state=7, **common).fit(table, **beside)

    keys = uniform(derive_seed(7, Purpose.SAMPLE), np.arange(3000))
    keys[~beside.get("mask", np.ones(3000, bool))] = np.inf
    sampled = beside | {"mask": keys <= np.sort(keys)[399]}
    codebook = None
    for epochs, radius, seen in [(0, None, beside), (5, (8, 4), sampled), (3, (3, 1), beside)]:
        expected = oracle.Map(table, epochs=epochs, radius=radius, init=codebook, **common, **seen)
        codebook = expected.codebook
    assert_allclose(som.codebook_, codebook, 1e-9)
    assert_allclose(som.cutoff_, expected.cutoff)
    assert som.n_spectra_ == expected.used.sum()
    assert "sample of 400 spectra" in str(som)


@pytest.mark.parametrize(
    "settings", [{"sample": 3000}, {"sample": "auto"}, {"sample": 50, "epochs": 3}]
)
def test_a_sample_that_would_save_nothing_is_not_drawn(settings):
    som = SOM((5, 4), **{"epochs": 6} | settings).fit(TABLE)
    assert_array_equal(som.codebook_, SOM((5, 4), epochs=som.epochs).fit(TABLE).codebook_)
    assert "sample" not in str(som)


def test_an_automatic_sample_costs_little_quality():
    table = (1000 * mixtures(50_000)).astype(np.int16)
    full, quick = (
        SOM((10, 8), epochs=12, preprocess="l2", sample=sample, random_state=0).fit(table)
        for sample in (None, "auto")
    )
    assert "sample of 20,000" in str(quick)
    assert quick.quantization_error_ == pytest.approx(full.quantization_error_, 0.01)


def test_tol_on_a_sample_still_ends_with_three_full_epochs():
    history = SOM((5, 4), radius=1, tol=0.02, sample=300, random_state=0).fit(TABLE).history_
    settled = (history.change < 0.02 * history.qe).to_numpy().argmax()
    assert history.sizes["epoch"] == settled + 1 + 3
