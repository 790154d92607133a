import numpy as np
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from dasksom.core.randomness import Purpose, derive_seed, poisson_counts, uniform

POSITIONS = np.arange(100_000)


def test_numbers_depend_on_the_position_alone():
    assert_array_equal(uniform(7, POSITIONS[::-3]), uniform(7, POSITIONS)[::-3])
    assert stats.kstest(uniform(7, POSITIONS + 2**40), "uniform").pvalue > 0.001


def test_bootstrap_counts_are_poisson_and_independent():
    seeds = [derive_seed(0, Purpose.BOOTSTRAP, run) for run in (0, 1)]
    first, second = (poisson_counts(seed, POSITIONS) for seed in seeds)
    shares = np.bincount(first.astype(int))[:6] / len(first)
    assert_allclose(shares, stats.poisson.pmf(range(6), 1), atol=0.005)
    assert abs(np.corrcoef(first, second)[0, 1]) < 0.01
    assert abs(np.corrcoef(first[1:], first[:-1])[0, 1]) < 0.01
