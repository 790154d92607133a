"""Each channel's mean, spread and range, and the covariance where it is small enough."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import numpy as np

from dasksom.core.arrays import Doubles
from dasksom.core.spread import Spread
from dasksom.model.preparing import Prepared
from dasksom.search.spectra import Spectra
from dasksom.training.weighting import Weighting

MAX_COVARIANCE_CHANNELS = 1024


class Moments(NamedTuple):
    """Weighted moments of the values present, for each channel."""

    spread: Spread
    low: Doubles
    high: Doubles
    precision: Doubles  # the weighted sum of the values' inverse variances
    scatter: Doubles | None  # (channel, channel); None if not asked for, or if there are gaps
    total_weight: float

    def plus(self, other: "Moments") -> "Moments":
        """Combine with the moments of other spectra."""
        total_weight, scatter = self.total_weight + other.total_weight, None
        if self.scatter is not None and other.scatter is not None:
            step, share = (
                other.spread.mean - self.spread.mean,
                other.total_weight / (total_weight or 1),
            )
            scatter = np.outer(step, step * self.total_weight * share)
            scatter += self.scatter
            scatter += other.scatter
        return Moments(
            self.spread.plus(other.spread),
            np.fmin(self.low, other.low),
            np.fmax(self.high, other.high),
            self.precision + other.precision,
            scatter,
            total_weight,
        )


@dataclass(frozen=True)
class Measure:
    """The sweep that gives `Moments`."""

    n_channels: int
    with_scatter: bool
    weighting: Weighting

    def start(self) -> Moments:
        """Return the moments of no spectra."""
        zeros, unknown = np.zeros(self.n_channels), np.full(self.n_channels, np.nan)
        scatter = np.zeros((self.n_channels,) * 2) if self.with_scatter else None
        return Moments(Spread(zeros, zeros, zeros), unknown, unknown, zeros, scatter, 0.0)

    def add(self, partial: Moments, prepared: Prepared) -> Moments:
        """Take in a piece, a slab at a time."""
        for spectra, weights in self.weighting.parts(prepared):
            with_scatter = partial.scatter is not None and spectra.precision is None
            for rows in spectra.slabs(min_rows=2048 if with_scatter else 64):
                partial = partial.plus(_moments_of(spectra.take(rows), weights[rows], with_scatter))
        return partial

    def merge(self, partials: Sequence[Moments]) -> Moments:
        """Combine moments in the order of the data."""
        return reduce(Moments.plus, partials)


def _moments_of(spectra: Spectra, weights: Doubles, with_scatter: bool) -> Moments:
    values, total = spectra.decode(missing=np.nan), float(weights.sum())
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    weight = precision = np.full(len(low), total)
    if spectra.precision is not None:
        missing = spectra.precision == 0
        values[missing] = 0.0
        weight, precision = weights @ ~missing, weights @ spectra.precision
    mean = np.divide(weights @ values, weight, out=np.zeros(len(low)), where=weight > 0)
    mean = np.where(low == high, low, mean)  # so that a constant channel has no spread at all
    values -= mean
    if spectra.precision is not None:
        values[missing] = 0.0
    if (weights != 1).any():
        values *= np.sqrt(weights)[:, None]
    scatter = values.T @ values if with_scatter else None
    squares = np.einsum("ij,ij->j", values, values) if scatter is None else scatter.diagonal()
    return Moments(Spread(weight, mean, squares), low, high, precision, scatter, total)
