import numpy as np
import oracle
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from dasksom.core.distribution import CAPACITY, Distribution, huber_weights, pooled

SHAPES = {
    "long tail": lambda rng, n: rng.lognormal(size=n),
    "narrow": lambda rng, n: 1000 + rng.standard_normal(n),
    "outliers": lambda rng, n: rng.gamma(50, size=n) * np.where(rng.random(n) < 0.05, 1e6, 1),
    "zeros": lambda rng, n: rng.gamma(3, size=n) * (rng.random(n) < 0.8),
    "ties": lambda rng, n: rng.choice(rng.random(5), n),
}


def statistics(summary):
    return (*summary.median_and_mad(), summary.novelty_cutoff())


def exact_statistics(values):
    return (*oracle.median_and_mad(values), oracle.cutoff(values))


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(
    shape=st.sampled_from(list(SHAPES)),
    n=st.integers(4, 300),
    n_parts=st.integers(1, 6),
    most_repeats=st.sampled_from([1, 2, 20]),
    scale=st.sampled_from([1e-17, 1, 1e17]),
    seed=st.integers(0, 2**31),
)
def test_statistics_are_exact_and_weights_are_repeats(shape, n, n_parts, most_repeats, scale, seed):
    rng = np.random.default_rng(seed)
    values, repeats = scale * SHAPES[shape](rng, n), rng.integers(1, most_repeats + 1, n)
    parts = np.array_split(np.arange(n), n_parts)
    summary = Distribution.merge([Distribution.of(values[i], repeats[i] * 1.0) for i in parts])
    repeated, shares = values.repeat(repeats), np.array([1 / 64, 0.25, 0.5, 1])
    assert_allclose(statistics(summary), exact_statistics(repeated), 1e-7, 1e-12 * scale)
    assert_array_equal(
        summary.quantiles(shares), np.quantile(repeated, shares, method="inverted_cdf")
    )
    assert summary.weight_above(values[0]) == (repeated > values[0]).sum()


def test_a_hundred_thousand_values_are_held_exactly():
    values = np.random.default_rng(0).lognormal(size=100_000)
    assert_array_equal(Distribution.of(values).values, np.sort(values))


@pytest.mark.parametrize("shape", ["long tail", "narrow", "outliers", "zeros"])
def test_beyond_its_capacity_a_summary_is_bounded_close_and_free_of_order(shape):
    rng = np.random.default_rng(0)
    values = SHAPES[shape](rng, 3 * CAPACITY)
    whole = Distribution.of(values)
    assert whole.dropped_bits
    assert len(whole.keys) <= CAPACITY
    assert_allclose(statistics(whole), exact_statistics(values), 1e-4)
    cutoff = whole.novelty_cutoff()
    assert whole.weight_above(cutoff) == (values > cutoff).sum()

    pool = ()
    for part in np.array_split(rng.permutation(values), 5):
        pool = pooled([(Distribution.of(part),), pool])
        assert sum(len(summary.keys) for summary in pool) <= 2 * CAPACITY
    halves = [Distribution.of(half) for half in np.split(np.sort(values), [2 * CAPACITY])]
    for parts in (pool, halves):
        for merged, expected in zip(Distribution.merge(parts), whole, strict=True):
            assert_array_equal(merged, expected)


def test_a_narrow_bulk_keeps_its_mad_when_scattered_outliers_take_up_the_bins():
    rng = np.random.default_rng(0)
    values = np.r_[1 + 0.001 * rng.standard_normal(2 * CAPACITY), rng.lognormal(3, 2, CAPACITY)]
    assert_allclose(statistics(Distribution.of(values)), exact_statistics(values), 1e-4)
    values[: 2 * CAPACITY] = 1
    assert Distribution.of(values).median_and_mad() == (pytest.approx(1, 1e-4), 0)


def test_huber_weights():
    errors = np.random.default_rng(0).lognormal(size=200)
    weights = huber_weights(errors, *oracle.median_and_mad(errors))
    assert_allclose(weights, oracle.huber_weights(errors, errors), 1e-12)
    assert weights.min() < 0.5
    assert (huber_weights(errors, 1.0, 0.0) == 1).all()
