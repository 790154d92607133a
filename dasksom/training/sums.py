"""The sweeps of a batch epoch: each spectrum's best unit, and the weighted sums for each unit."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from dasksom.core.arrays import Doubles
from dasksom.core.distribution import Distribution, Pool, huber_weights, pooled
from dasksom.model.preparing import Prepared
from dasksom.search import cpu
from dasksom.search.buffers import Totals, aligned_zeros
from dasksom.training.searching import Search


@dataclass(frozen=True, eq=False)
class GatherErrors:
    """The first half of a robust epoch: the distribution of the errors of all spectra."""

    search: Search

    def start(self) -> Pool:
        """Start with no errors."""
        return ()

    def add(self, partial: Pool, prepared: Prepared) -> Pool:
        """Take in a piece."""
        for spectra, weights in self.search.weighting.parts(prepared):
            errors = self.search.noted(prepared.piece, spectra).errors
            partial = pooled([partial, (Distribution.of(errors, weights),)])
        return partial

    def merge(self, partials: Sequence[Pool]) -> Pool:
        """Pool the errors."""
        return pooled(partials)


class Sums(NamedTuple):
    """The totals for each unit, and the sum of the errors with its weight (not robust ones)."""

    totals: Totals
    error: float = 0.0
    weight: float = 0.0


@dataclass(frozen=True, eq=False)
class Sum:
    """The sweep that adds each spectrum to its best unit.

    Attributes
    ----------
    robust : (float, float) or None
        The median and the MAD of this epoch's errors.
    """

    search: Search
    with_squares: bool
    robust: tuple[float, float] | None = None

    def start(self) -> Sums:
        """Start from zero."""
        shape = self.search.index.points.codebook.values.shape
        totals = Totals(
            sums=aligned_zeros(shape),
            weights=np.zeros(shape[0]),
            value_weights=aligned_zeros(shape if self.search.weighted_index else (0, 0)),
            squares=aligned_zeros((shape[1] * self.with_squares,)),
            presence=aligned_zeros((shape[1],)),
        )
        return Sums(totals)

    def add(self, partial: Sums, prepared: Prepared) -> Sums:
        """Take in a piece."""
        totals, error, weight = partial
        search = self.search
        for spectra, weights in search.weighting.parts(prepared):
            if self.robust is None:
                errors = search(prepared.piece, spectra, (totals, weights)).errors
            else:
                units, errors, _ = search.noted(prepared.piece, spectra)
                cpu.accumulate(
                    spectra,
                    search.frame,
                    units,
                    weights * huber_weights(errors, *self.robust),
                    totals,
                )
            error, weight = error + float(weights @ errors), weight + float(weights.sum())
        return Sums(totals, error, weight)

    def merge(self, partials: Sequence[Sums]) -> Sums:
        """Add up in the order of the data."""
        totals, errors, weights = zip(*partials, strict=True)
        return Sums(Totals(*map(_added, zip(*totals, strict=True))), sum(errors), sum(weights))


def _added(arrays: Sequence[Any]) -> Doubles:
    total: Doubles = arrays[0] + arrays[1]
    for array in arrays[2:]:
        total += array
    return total
