"""A tile's float32 features, and their products with the leaves of an index."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dasksom.core.arrays import Singles
from dasksom.search.buffers import BOX_AXES, LANES, ROW_GROUP, SUM_RUN, Bounds, Memo, Tile
from dasksom.search.kernels.jit import inlined, stage
from dasksom.search.kernels.simd import (
    Vector,
    broadcast,
    load,
    lowest,
    minimum,
    multiply_add,
    splat,
    store,
    to_single,
    total,
)

# A spectrum whose squared norm is beyond this is left to float64 alone.
FAR_AWAY = 1e12


@inlined
def _add_to(out: Singles, row: int, column: int, vector: Vector) -> None:
    store(out, (row, column), load(out, (row, column)) + vector)


@stage
def add_products(rows: Singles, column: int, count: int, panels: Singles, out: Singles) -> None:
    """Add ``rows[:, column:] @ matrix`` to `out`; the matrix is stored as panels of 16 columns."""
    depth = panels.shape[1]
    for panel in range(panels.shape[0]):
        for row in range(0, count, ROW_GROUP):
            for first in range(0, depth, SUM_RUN):
                sum0 = sum1 = sum2 = sum3 = sum4 = sum5 = splat(np.float32(0))
                for term in range(first, min(first + SUM_RUN, depth)):
                    columns, at = load(panels, (panel, term, 0)), column + term
                    sum0 = multiply_add(broadcast(rows, (row, at)), columns, sum0)
                    sum1 = multiply_add(broadcast(rows, (row + 1, at)), columns, sum1)
                    sum2 = multiply_add(broadcast(rows, (row + 2, at)), columns, sum2)
                    sum3 = multiply_add(broadcast(rows, (row + 3, at)), columns, sum3)
                    sum4 = multiply_add(broadcast(rows, (row + 4, at)), columns, sum4)
                    sum5 = multiply_add(broadcast(rows, (row + 5, at)), columns, sum5)
                _add_to(out, row, panel * LANES, sum0)
                _add_to(out, row + 1, panel * LANES, sum1)
                _add_to(out, row + 2, panel * LANES, sum2)
                _add_to(out, row + 3, panel * LANES, sum3)
                _add_to(out, row + 4, panel * LANES, sum4)
                _add_to(out, row + 5, panel * LANES, sum5)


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
def round_weighted(tile: Tile, count: int, unit: float) -> None:
    """Write the features of spectra whose values x have weights v: all v·x, then all v."""
    width = tile.exact.shape[1]
    for row in range(count):
        negated = splat(0.0)
        for channel in range(0, width, LANES):
            negated = minimum(negated, splat(0.0) - load(tile.precision, (row, channel)))
        to_fraction = -1 / lowest(negated)
        squares = weighted_squares = splat(0.0)
        for channel in range(0, width, LANES):
            values = load(tile.exact, (row, channel)) * splat(unit)
            weights = load(tile.precision, (row, channel)) * splat(to_fraction)
            squares = multiply_add(values, values, squares)
            weighted_squares = multiply_add(weights * values, values, weighted_squares)
            store(tile.rough, (row, channel), to_single(weights * values))
            store(tile.rough, (row, width + channel), to_single(weights))
        tile.norm[row] = total(weighted_squares)
        tile.to_score[row] = unit * unit * to_fraction
        if not total(squares + weighted_squares) < FAR_AWAY:
            tile.norm[row] = np.inf
            _clear(tile.rough, row)


@stage
def project(tile: Tile, count: int, bounds: Bounds) -> None:
    """Write each spectrum's features, as `index.py` lays them out."""
    projections, features = tile.projections, tile.features
    n_norms = features.shape[1] - bounds.n_axes
    for row in range(count):
        _clear(projections, row)
    add_products(tile.rough, 0, count, bounds.axes, projections)
    for row in range(count):
        for axis in range(0, bounds.n_axes, LANES):  # spills zeros into the rows still to come
            store(features, (row, n_norms + axis), load(projections, (row, axis)))
        if n_norms:
            features[row, 0] = math.sqrt(_squares_from(BOX_AXES, projections, row, bounds.n_axes))
            # The root of a difference is unreliable near zero, so take an upper bound: the bounds
            # on the distance only fall as the residual norm grows.
            norm = tile.norm[row] * (1 + bounds.residual_error) if tile.norm[row] < np.inf else 0.0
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


@stage
def score_all_leaves(
    features: Singles, first: int, count: int, bounds: Bounds, scores: Singles
) -> None:
    """Bound the distance from each spectrum of a tile to every prototype."""
    for row in range(count):
        for leaf in range(bounds.bias.shape[0]):
            store(scores, (row, leaf * LANES), load(bounds.bias, (leaf, 0)))
    add_products(features, first, count, bounds.leaves, scores)


@stage
def discount_gaps(tile: Tile, count: int, squares: Singles) -> None:
    """Take off each score the prototype's squares in the channels that a spectrum lacks."""
    gaps, n_gaps = tile.gaps, tile.n_gaps
    for row in range(count):
        found = 0
        for channel in range(squares.shape[1]):
            gaps[row, found] = channel
            found += tile.precision[row, channel] == 0
        n_gaps[row] = found
    for leaf in range(0, len(squares), 2):  # two at once, so that no sum waits for the one before
        other = min(leaf + 1, len(squares) - 1)
        for row in range(count):
            own_sum = other_sum = splat(np.float32(0))
            for gap in range(n_gaps[row]):
                own_sum = own_sum + load(squares, (leaf, gaps[row, gap], 0))
                other_sum = other_sum + load(squares, (other, gaps[row, gap], 0))
            # More than rounding can have taken from a sum, so that the score stays a bound.
            factor = splat(np.float32(-1 - (n_gaps[row] + 4) * 2.0**-23))
            _add_to(tile.scores, row, leaf * LANES, own_sum * factor)
            if other > leaf:
                _add_to(tile.scores, row, other * LANES, other_sum * factor)
