"""The weight of each spectrum in one map's training."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dasksom.core.arrays import Doubles
from dasksom.core.randomness import poisson_counts
from dasksom.model.preparing import Prepared
from dasksom.search.spectra import Spectra


@dataclass(frozen=True)
class Weighting:
    """The sample weights, times a bootstrap resample's counts if it has a seed."""

    bootstrap_seed: int | None = None

    def parts(self, prepared: Prepared) -> Iterator[tuple[Spectra, Doubles]]:
        """Yield the spectra that have any weight, with their weights."""
        for part in prepared.parts:
            weights = prepared.weights(part.rows)
            if self.bootstrap_seed is None:
                yield part, weights
                continue
            weights = weights * poisson_counts(self.bootstrap_seed, prepared.positions(part.rows))
            if len(drawn := np.flatnonzero(weights)):
                yield part.take(drawn), weights[drawn]


class Weights(NamedTuple):
    """The sample weights of all usable spectra."""

    n_spectra: int = 0
    n_fractional: int = 0
    total: float = 0.0

    @property
    def one_repeat(self) -> float:
        """The weight that counts as one spectrum: whole weights are repeats, others relative."""
        return self.total / self.n_spectra if self.n_fractional else 1.0


class Weigh:
    """The sweep that gives `Weights`."""

    def start(self) -> Weights:
        """Start with no spectra."""
        return Weights()

    def add(self, partial: Weights, prepared: Prepared) -> Weights:
        """Take in a piece."""
        own = [
            Weights(len(weights), int(np.count_nonzero(weights != weights.round())), weights.sum())
            for _, weights in Weighting().parts(prepared)
        ]
        return self.merge([partial, *own])

    def merge(self, partials: Sequence[Weights]) -> Weights:
        """Add up."""
        return Weights(*map(sum, zip(*partials, strict=True)))
