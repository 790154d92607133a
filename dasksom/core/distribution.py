"""A mergeable summary of many non-negative numbers, and the robust statistics that it serves."""

import math
from collections.abc import Sequence
from itertools import chain
from statistics import NormalDist
from typing import NamedTuple, TypeAlias

import numpy as np

from dasksom.core.arrays import Doubles, Integers, sums_by

CAPACITY = 2**19
"""Distinct values that a summary holds exactly."""

HUBER_LIMIT = NormalDist().inv_cdf(0.995)
MAD_TO_SIGMA = 1.4826
MCD_COVERAGE = 0.75
NOVELTY_Z = 1.959964

_BISECTIONS = 64


class Distribution(NamedTuple):
    """Sorted distinct values with their weights.

    A summary that outgrows `CAPACITY` drops as few low mantissa bits as it must. That number
    depends only on the values, so the order of merging changes nothing. In the statistics, a
    weight of k stands for k repeats.
    """

    keys: Integers  # the bits of a non-negative float sort as the float does
    weights: Doubles
    dropped_bits: int = 0

    @staticmethod
    def of(values: Doubles, weights: Doubles | None = None) -> "Distribution":
        """Summarize values, each with weight 1 unless given."""
        keys = np.ascontiguousarray(values, np.float64).view(np.int64)
        return _condense(keys, np.ones(len(keys)) if weights is None else weights, 0)

    @staticmethod
    def merge(parts: Sequence["Distribution"]) -> "Distribution":
        """Summarize the values of several summaries."""
        dropped = max(part.dropped_bits for part in parts)
        keys = np.concatenate([part.keys >> (dropped - part.dropped_bits) for part in parts])
        return _condense(keys, np.concatenate([part.weights for part in parts]), dropped)

    @property
    def values(self) -> Doubles:
        """The distinct values; after bits were dropped, the middle of each bin."""
        half_bin = (1 << self.dropped_bits) >> 1
        bits = np.where(self.keys == 0, 0, (self.keys << self.dropped_bits) + half_bin)
        return bits.view(np.float64)

    def in_units_of(self, weight: float) -> "Distribution":
        """Count `weight` as one repeat."""
        return self._replace(weights=self.weights / weight)

    def quantiles(self, shares: Doubles) -> Doubles:
        """Return the least values up to which each share of the weight is reached."""
        cumulative = self.weights.cumsum()
        quantiles: Doubles = self.values[np.searchsorted(cumulative, shares * cumulative[-1])]
        return quantiles

    def median_and_mad(self) -> tuple[float, float]:
        """Return the median, and the median absolute deviation from it."""
        if self.dropped_bits and self.weights.max() < self.weights.sum() / 2:
            edges = np.column_stack([self.keys, self.keys + 1]).ravel() << self.dropped_bits
            return _binned_median_and_mad(edges.view(np.float64), self.weights)
        values = self.values
        median = _median(values, self.weights)
        deviations = np.abs(values - median)
        order = np.argsort(deviations, kind="stable")
        return median, _median(deviations[order], self.weights[order])

    def novelty_cutoff(self) -> float:
        """Return the 97.5% point of a normal fit, by the MCD, to the values to the power 2/3."""
        values, n = self.values, round(self.weights.sum())
        size = math.ceil(MCD_COVERAGE * n)
        if self.weights.max() >= size:  # no spread; the powers would only add rounding
            cutoff = values[self.weights.argmax()]
        else:
            mean, variance = _tightest_run(values ** (2 / 3), self.weights, size)
            cutoff = (mean + NOVELTY_Z * math.sqrt(variance * _consistency(size / n))) ** 1.5
        # At the top of its bin, the weight above the cut-off is known exactly.
        top_of_bin = np.float64(cutoff).view(np.int64) | ((1 << self.dropped_bits) - 1)
        return float(top_of_bin.view(np.float64)) if cutoff else 0.0

    def weight_above(self, limit: float) -> float:
        """Return the weight of the values above `limit`."""
        return float(self.weights[self.values > limit].sum())


Pool: TypeAlias = tuple[Distribution, ...]
"""Summaries that are yet to be merged: merging many at once is far cheaper than one by one."""


def pooled(pools: Sequence[Pool]) -> Pool:
    """Join pools, merging their summaries whenever they grow large, which bounds the memory."""
    joined: Pool = ()
    for part in chain.from_iterable(pools):
        joined = (*joined, part)
        if sum(len(own.keys) for own in joined) > 2 * CAPACITY:
            joined = (Distribution.merge(joined),)
    return joined


def huber_weights(errors: Doubles, median: float, mad: float) -> Doubles:
    """Return 1 for ordinary errors, and less for those far above the median."""
    if mad == 0:
        return np.ones(errors.shape)
    weights: Doubles = HUBER_LIMIT / np.maximum(
        (errors - median) / (MAD_TO_SIGMA * mad), HUBER_LIMIT
    )
    return weights


def _condense(keys: Integers, weights: Doubles, dropped: int) -> Distribution:
    if (weights == 1).all():
        keys = np.sort(keys)
    else:
        order = np.argsort(keys, kind="stable")  # which has only to merge runs that are sorted
        keys, weights = keys[order], weights[order]
    changes = keys[1:] ^ keys[:-1]
    if np.count_nonzero(changes) >= CAPACITY:
        # Neighbours stay apart while a bit in which they differ is kept.
        more = int(np.partition(changes, -CAPACITY)[-CAPACITY]).bit_length()
        keys, changes, dropped = keys >> more, changes >> more, dropped + more
    if changes.all():
        return Distribution(keys, weights, dropped)
    is_first = np.concatenate([[True], changes != 0])
    return Distribution(keys[is_first], sums_by(is_first.cumsum() - 1, weights), dropped)


def _median(ordered: Doubles, weights: Doubles) -> float:
    """Average over the middle unit of weight: the usual median, and continuous in the weights."""
    cumulative = weights.cumsum()
    low, high = (cumulative[-1] - 1) / 2, (cumulative[-1] + 1) / 2
    first, last = np.searchsorted(cumulative, [low, high])
    shares = np.diff(cumulative[first : last + 1].clip(low, high), prepend=low)
    return float(ordered[first] + shares @ (ordered[first : last + 1] - ordered[first]))


def _binned_median_and_mad(edges: Doubles, weights: Doubles) -> tuple[float, float]:
    """Spread each weight between its bin's two edges: a small MAD is finer than the bins are."""
    below = np.concatenate([[0.0], weights.cumsum()]).repeat(2)[1:-1]
    half = below[-1] / 2
    median = float(np.interp(half, below, edges))
    low, high = 0.0, median  # no value is negative, so half of them lie this close
    for _ in range(_BISECTIONS):
        mad = (low + high) / 2
        lower, upper = np.interp([median - mad, median + mad], edges, below)
        low, high = (mad, high) if upper - lower < half else (low, mad)
    return median, high


def _tightest_run(ordered: Doubles, weights: Doubles, size: int) -> tuple[float, float]:
    """Return mean and variance of the run of `size` consecutive values that varies least."""
    middle = _median(ordered, weights)
    bounds, sums, squares = (
        np.concatenate([[0.0], (weights * (ordered - middle) ** power).cumsum()])
        for power in range(3)
    )
    # Between the places where an end of the run passes to another value, the variance is concave.
    starts = np.concatenate([bounds[bounds <= bounds[-1] - size], bounds[bounds >= size] - size])
    run_sums, run_squares = (
        np.interp(starts + size, bounds, running) - np.interp(starts, bounds, running)
        for running in (sums, squares)
    )
    scatter = run_squares - run_sums**2 / size
    best = scatter.argmin()
    return middle + run_sums[best] / size, max(scatter[best], 0.0) / (size - 1)


def _consistency(coverage: float) -> float:
    """Return a / F₃(F₁⁻¹(a)), which makes up for the tails that the run leaves out."""
    normal = NormalDist()
    edge = normal.inv_cdf((1 + coverage) / 2)
    return coverage / (coverage - 2 * edge * normal.pdf(edge))
