"""The last pass: how a finished map fits its training spectra."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dasksom.core.arrays import Doubles, Integers, sums_by
from dasksom.core.distribution import Distribution, Pool, pooled
from dasksom.core.grid import Grid
from dasksom.model.inputs import SAMPLE_WEIGHT
from dasksom.model.placing import Placer
from dasksom.model.preparing import Prepared
from dasksom.model.trained import N_QUANTILES, Quality


class Hits(NamedTuple):
    """For each unit: its spectra, their weight, and their weighted errors of both kinds."""

    number: Integers
    weight: Doubles
    error: Doubles
    torn: Doubles  # the weight of the spectra whose second unit is no neighbour

    @staticmethod
    def of(grid: Grid, units: Integers, errors: Doubles, weights: Doubles) -> "Hits":
        """Count spectra, given the two nearest units of each."""
        is_torn = ~grid.are_neighbours(units[:, 0], units[:, 1])
        amounts = weights, weights * errors, weights * is_torn
        sums = (sums_by(units[:, 0], amount, grid.n_units) for amount in amounts)
        return Hits(np.bincount(units[:, 0], minlength=grid.n_units), *sums)

    @staticmethod
    def none(grid: Grid) -> "Hits":
        """Return the hits of no spectra."""
        return Hits(np.zeros(grid.n_units, np.int64), *np.zeros((3, grid.n_units)))

    @staticmethod
    def merge(parts: Sequence["Hits"]) -> "Hits":
        """Add hits up."""
        return Hits(*(np.sum(arrays, axis=0) for arrays in zip(*parts, strict=True)))

    @property
    def quantization_error(self) -> float:
        """The mean error."""
        return float(self.error.sum() / self.weight.sum())

    @property
    def topographic_error(self) -> float:
        """The share of the spectra whose two nearest units are not neighbours."""
        return float(self.torn.sum() / self.weight.sum())


class Evaluation(NamedTuple):
    """The hits, and the errors by weight and, where that differs, by number."""

    hits: Hits
    errors: Pool = ()
    unweighted_errors: Pool = ()

    def quality(self, one_repeat: float, skipped: dict[str, int]) -> Quality:
        """Derive the figures that a map keeps."""
        hits, errors = self.hits, Distribution.merge(self.errors).in_units_of(one_repeat)
        cutoff, (median, mad) = errors.novelty_cutoff(), errors.median_and_mad()
        by_number = Distribution.merge(self.unweighted_errors) if self.unweighted_errors else errors
        return Quality(
            count=hits.number,
            mean_qe=hits.error / np.where(hits.number, hits.weight, np.nan),
            qe_quantiles=errors.quantiles(np.arange(1, N_QUANTILES + 1) / N_QUANTILES),
            quantization_error=hits.quantization_error,
            topographic_error=hits.topographic_error,
            cutoff=cutoff,
            median_qe=median,
            mad_qe=mad,
            n_novel=round(by_number.weight_above(cutoff)),
            skipped=skipped,
        )


@dataclass(frozen=True, eq=False)
class Evaluate:
    """The sweep that gives an `Evaluation`."""

    grid: Grid
    placer: Placer

    def start(self) -> Evaluation:
        """Start with no spectra."""
        return Evaluation(Hits.none(self.grid))

    def add(self, partial: Evaluation, prepared: Prepared) -> Evaluation:
        """Take in a piece."""
        rows, units, errors = self.placer.usable(prepared)
        weights = prepared.weights(rows)
        own = Evaluation(
            Hits.of(self.grid, units, errors, weights),
            (Distribution.of(errors, weights),),
            (Distribution.of(errors),) if SAMPLE_WEIGHT in prepared.aligned else (),
        )
        return self.merge([partial, own])

    def merge(self, partials: Sequence[Evaluation]) -> Evaluation:
        """Combine evaluations."""
        hits, errors, unweighted_errors = zip(*partials, strict=True)
        return Evaluation(Hits.merge(hits), pooled(errors), pooled(unweighted_errors))
