"""Weighted means and spreads that can be gathered in parts."""

from typing import NamedTuple

import numpy as np

from dasksom.core.arrays import Doubles, Integers, sums_by


class Spread(NamedTuple):
    """The weighted moments of several groups of numbers."""

    weight: Doubles
    mean: Doubles  # 0 for a group without weight
    squares: Doubles  # about the mean

    @staticmethod
    def of(groups: Integers, values: Doubles, weights: Doubles, n_groups: int) -> "Spread":
        """Take the moments of finite numbers, given the group of each."""
        weight = sums_by(groups, weights, n_groups)
        mean = sums_by(groups, weights * values, n_groups) / np.where(weight > 0, weight, 1)
        squares = sums_by(groups, weights * (values - mean[groups]) ** 2, n_groups)
        return Spread(weight, mean, squares)

    def plus(self, other: "Spread") -> "Spread":
        """Combine with the moments of other numbers, without loss to cancellation."""
        weight, step = self.weight + other.weight, other.mean - self.mean
        share = other.weight / np.where(weight > 0, weight, 1)
        squares = self.squares + other.squares + step * (step * self.weight * share)
        return Spread(weight, self.mean + step * share, squares)

    def means(self) -> Doubles:
        """Return the means; NaN for a group without weight."""
        return np.where(self.weight > 0, self.mean, np.nan)

    def variances(self, one_repeat: float, unknown: float) -> Doubles:
        """Return the variances (n - 1); `unknown` for a group that weighs one repeat or less."""
        freedom, result = self.weight - one_repeat, np.full(len(self.weight), unknown)
        np.divide(self.squares, freedom, out=result, where=freedom > 1e-9 * one_repeat)
        return result
