"""A batch epoch: sums from all spectra, spread over the grid once."""

from concurrent.futures import Executor
from typing import NamedTuple

import numpy as np

from dasksom.core.arrays import Doubles
from dasksom.core.distribution import Distribution
from dasksom.core.neighborhood import Smoother
from dasksom.model.space import Space
from dasksom.search.buffers import Totals, aligned_zeros, pad_channels, padded
from dasksom.search.codebook import Codebook
from dasksom.training.passes import Data, Pass, Stage
from dasksom.training.searching import Search
from dasksom.training.sums import GatherErrors, Sum, Sums

# A prototype stays where it is unless this share of a spectrum's weight reaches it.
_LEAST_REACH = 1e-12
_SLAB_VALUES = 2**16


class Epoch(NamedTuple):
    """What an epoch leaves behind."""

    codebook: Codebook
    qe: float
    change: float
    mean_squares: Doubles | None = None  # each channel's, if asked for


def sum_by_unit(
    data: Data, search: Search, *, with_squares: bool, robust_unit: float | None
) -> Stage[Sums]:
    """Sum the spectra for each unit; robustly, if given the weight that counts as one spectrum."""
    robust = None
    if robust_unit is not None:
        errors = Distribution.merge((yield Pass(data, GatherErrors(search))))
        robust = errors.in_units_of(robust_unit).median_and_mad()
        del errors
    sums: Sums = yield Pass(data, Sum(search, with_squares, robust))
    return sums


def update(
    codebook: Codebook, sums: Sums, smoother: Smoother, space: Space, n_spectra: int, pool: Executor
) -> Epoch:
    """Move each prototype to the kernel-weighted mean of the spectra around it."""
    totals, old = sums.totals, codebook.values
    new, precision = aligned_zeros(old.shape), pad_channels(space.precision)
    shared_reach, shared_weight = smoother(totals.weights)[:, None], totals.weights.sum()

    def update_slab(channels: slice) -> Doubles:
        reach, weight = shared_reach, shared_weight
        if totals.value_weights.size:
            own = totals.value_weights[:, channels]
            reach, weight = reach + smoother(own), weight + own.sum(axis=0)
        is_reached = reach > _LEAST_REACH * weight / n_spectra
        moved = smoother(totals.sums[:, channels])
        moved /= np.where(is_reached, reach, 1.0)
        if not is_reached.all():
            np.copyto(moved, old[:, channels], where=~is_reached)
        new[:, channels] = moved
        moved -= old[:, channels]
        squared_steps: Doubles = np.square(moved, out=moved) @ precision[channels]
        return squared_steps

    # The slabs depend on the shape alone, so the number of threads changes no bit.
    width = max(32, padded(_SLAB_VALUES // len(old)))
    slabs = [slice(start, start + width) for start in range(0, old.shape[1], width)]
    squared_steps = sum((pool.map if len(slabs) > 1 else map)(update_slab, slabs))
    moved = Codebook(new, codebook.n_channels, codebook.variance)
    mean_squares = channel_errors(moved, totals) if totals.squares.size else None
    return Epoch(
        moved, sums.error / sums.weight, float(np.sqrt(squared_steps).mean()), mean_squares
    )


def channel_errors(codebook: Codebook, totals: Totals) -> Doubles:
    """Return each channel's mean squared error of the summed spectra, at their units."""
    prototypes = codebook.values
    squares = totals.squares - 2 * np.einsum("uc,uc->c", prototypes, totals.sums)
    squares += np.einsum("u,uc,uc->c", totals.weights, prototypes, prototypes)
    if totals.value_weights.size:
        squares += np.einsum("uc,uc,uc->c", totals.value_weights, prototypes, prototypes)
    weight = totals.weights.sum() + totals.presence
    means: Doubles = np.divide(squares, weight, out=np.zeros(len(weight)), where=weight > 0)
    return means[: codebook.n_channels]
