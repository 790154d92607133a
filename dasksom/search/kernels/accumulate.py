"""Weighted sums of spectra for each unit, in float64 and in the spectra's order."""

import numpy as np
from numpy.typing import NDArray

from dasksom.core.arrays import Doubles
from dasksom.search.buffers import LANES, Rows, Tile, Totals
from dasksom.search.kernels.decode import decode
from dasksom.search.kernels.jit import kernel, stage
from dasksom.search.kernels.simd import load, multiply_add, splat, store, where_positive


@stage
def add_tile(
    values: Doubles, precision: Doubles, units: NDArray[np.int32], weights: Doubles, totals: Totals
) -> None:
    """Add decoded spectra to the totals of their best units."""
    sums, unit_weights, value_weights, squares, presence = totals
    for row in range(weights.size):
        unit, row_weight = units[row, 0], splat(weights[row])
        if not precision.size:
            unit_weights[unit] += weights[row]
        for channel in range(0, sums.shape[1], LANES):
            value, weight, cell = load(values, (row, channel)), row_weight, (unit, channel)
            if precision.size:
                weight = weight * load(precision, (row, channel))
                store(value_weights, cell, load(value_weights, cell) + weight)
                present = where_positive(weight, row_weight)
                store(presence, channel, load(presence, channel) + present)
            store(sums, cell, multiply_add(weight, value, load(sums, cell)))
            if squares.size:
                store(squares, channel, multiply_add(weight * value, value, load(squares, channel)))


@kernel
def accumulate(
    spectra: Rows, tile: Tile, units: NDArray[np.int32], weights: Doubles, totals: Totals
) -> None:
    """Add spectra whose units are known to the totals."""
    for start in range(0, weights.size, tile.exact.shape[0]):
        stop = min(start + tile.exact.shape[0], weights.size)
        decode(spectra, start, stop - start, tile.exact, tile.precision, tile.gap_factor)
        add_tile(tile.exact, tile.precision, units[start:stop], weights[start:stop], totals)
