"""A tile's float32 features, and their products with the leaves of an index."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dasksom.core.arrays import Doubles, Singles
from dasksom.search.buffers import BOX_AXES, LANES, ROW_GROUP, SUM_RUN, Bounds, Memo, Tile
from dasksom.search.kernels.jit import HAS_AVX512, inlined, stage
from dasksom.search.kernels.simd import (
    broadcast,
    load,
    multiply_add,
    registers,
    splat,
    store,
    to_single,
    total,
)

# A spectrum whose squared norm is beyond this is left to float64 alone.
FAR_AWAY = 1e12
_LEAST_NORMAL = 2.0**-1022
# With AVX-512, the sums of one panel are too few to keep the processor's multipliers busy.
_PANEL_GROUP = 2 if HAS_AVX512 else 1
_N_SUMS = _PANEL_GROUP * ROW_GROUP


@inlined
def _multiply_group(
    rows: Singles,
    column: int,
    count: int,
    panels: Singles,
    bias: Singles,
    out: Singles,
    first_panel: int,
    n_panels: int,
) -> None:
    depth, sums, zero = panels.shape[1], registers(_N_SUMS), splat(np.float32(0))
    for first_row in range(0, count, ROW_GROUP):
        for first_term in range(0, depth, SUM_RUN):
            for place in range(n_panels * ROW_GROUP):
                sums[place] = zero
            for term in range(first_term, min(first_term + SUM_RUN, depth)):
                for place in range(n_panels * ROW_GROUP):
                    value = broadcast(rows, (first_row + place // n_panels, column + term))
                    columns = load(panels, (first_panel + place % n_panels, term, 0))
                    sums[place] = multiply_add(value, columns, sums[place])
            for place in range(n_panels * ROW_GROUP):
                panel = first_panel + place % n_panels
                cell = first_row + place // n_panels, panel * LANES
                start = load(bias, (panel, 0)) if bias.size else zero
                store(out, cell, sums[place] + (load(out, cell) if first_term else start))


@stage
def multiply(
    rows: Singles, column: int, count: int, panels: Singles, bias: Singles, out: Singles
) -> None:
    """Write ``rows[:, column:] @ matrix + bias``; the matrix is stored as panels of 16 columns."""
    n_grouped = len(panels) - len(panels) % _PANEL_GROUP
    for panel in range(0, n_grouped, _PANEL_GROUP):
        _multiply_group(rows, column, count, panels, bias, out, panel, _PANEL_GROUP)
    for panel in range(n_grouped, len(panels)):
        _multiply_group(rows, column, count, panels, bias, out, panel, 1)


@inlined
def _clear(rows: Singles, row: int) -> None:
    for column in range(0, rows.shape[1], LANES):
        store(rows, (row, column), splat(np.float32(0)))


@inlined
def _copy(source: NDArray[Any], target: NDArray[Any]) -> None:
    for place in range(source.size):
        target.flat[place] = source.flat[place]


@inlined
def _squares_from(first: int, projections: Singles, row: int, n_axes: int) -> float:
    squares = splat(np.float32(0))
    for axis in range(first, n_axes, LANES):
        values = load(projections, (row, axis))
        squares = multiply_add(values, values, squares)
    result: float = total(squares)
    return result


@stage
def round_plain(tile: Tile, count: int, unit: float) -> None:
    """Round spectra to float32, and take their norms."""
    for row in range(count):
        squares = splat(0.0)
        for channel in range(0, tile.exact.shape[1], LANES):
            values = load(tile.exact, (row, channel)) * splat(unit)
            squares = multiply_add(values, values, squares)
            store(tile.rough, (row, channel), to_single(values))
        tile.norm[row] = total(squares)
        tile.to_score[row] = unit * unit
        if not tile.norm[row] < FAR_AWAY:
            tile.norm[row] = np.inf
            _clear(tile.rough, row)


@stage
def round_weighted(tile: Tile, count: int, n_channels: int, unit: float, bounds: Bounds) -> None:
    """Write the terms of spectra whose values x have weights v: all v·x, then all v·s."""
    width, (weight_gain, value_gain, spread) = tile.exact.shape[1], bounds.balance
    for row in range(count):
        weight_sum = splat(0.0)
        for channel in range(0, width, LANES):
            weights = load(tile.precision, (row, channel))
            weight_sum = multiply_add(weights, load(weight_gain, channel), weight_sum)
        to_mean_one = n_channels / total(weight_sum)
        squares = term_squares = splat(0.0)
        # Backwards, so that the second half is written over the padding of the first.
        for channel in range(width - LANES, -1, -LANES):
            weights = load(tile.precision, (row, channel)) * load(weight_gain, channel)
            weights = weights * splat(to_mean_one)
            values = load(tile.exact, (row, channel)) * load(value_gain, channel)
            first, second = weights * values, weights * load(spread, channel)
            squares = multiply_add(first, values, squares)
            term_squares = multiply_add(first, first, multiply_add(second, second, term_squares))
            store(tile.rough, (row, channel), to_single(first))
            store(tile.rough, (row, n_channels + channel), to_single(second))
        tile.terms_norm[row] = total(term_squares)
        # The scores' errors go by the terms' norm, and a lower norm raises the limit by as much.
        tile.norm[row] = total(squares) - 2 * bounds.score_error * tile.terms_norm[row]
        tile.to_score[row] = unit * unit * to_mean_one
        if not total(squares + term_squares) < FAR_AWAY or tile.to_score[row] < _LEAST_NORMAL:
            tile.norm[row] = tile.terms_norm[row] = np.inf
            _clear(tile.rough, row)


@stage
def project(tile: Tile, count: int, bounds: Bounds, norms: Doubles) -> None:
    """Write each spectrum's features, as `index.py` lays them out."""
    projections, features = tile.projections, tile.features
    n_norms = features.shape[1] - bounds.n_axes
    multiply(tile.rough, 0, count, bounds.axes, bounds.bias[:0], projections)
    for row in range(count):
        for axis in range(0, bounds.n_axes, LANES):  # spills zeros into the rows still to come
            store(features, (row, n_norms + axis), load(projections, (row, axis)))
        if n_norms:
            features[row, 0] = math.sqrt(_squares_from(BOX_AXES, projections, row, bounds.n_axes))
            # The root of a difference is unreliable near zero, so take an upper bound: the bounds
            # on the distance only fall as the residual norm grows.
            norm = norms[row] * (1 + bounds.residual_error) if norms[row] < np.inf else 0.0
            projected = _squares_from(0, projections, row, bounds.n_axes)
            features[row, 1] = math.sqrt(max(norm - projected, 0.0))


@stage
def remember(tile: Tile, start: int, count: int, memo: Memo) -> None:
    """Copy a tile's features to the memo."""
    _copy(tile.features[:count], memo.features[start:])
    _copy(tile.norm[:count], memo.norm[start:])


@stage
def recall(memo: Memo, start: int, count: int, tile: Tile, unit: float) -> None:
    """Take a tile's features from the memo, in place of projecting."""
    _copy(memo.features[start : start + count], tile.features)
    _copy(memo.norm[start : start + count], tile.norm)
    tile.to_score[:count] = unit * unit
