"""The weight of each spectrum in one map's training."""

from collections.abc import Iterator
from dataclasses import dataclass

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
