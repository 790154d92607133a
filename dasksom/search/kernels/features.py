"""A tile's float32 features, and their products with the leaves of an index."""

import math

import numpy as np

from dasksom.core.arrays import Singles
from dasksom.search.buffers import BOX_AXES, LANES, ROW_GROUP, SUM_RUN, Bounds, Tile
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
def add_products(rows: Singles, count: int, panels: Singles, out: Singles) -> None:
    """Add ``rows @ matrix`` to `out`, the matrix being stored as panels of 16 columns."""
    depth = panels.shape[1]
    for panel in range(panels.shape[0]):
        for row in range(0, count, ROW_GROUP):
            for first in range(0, depth, SUM_RUN):
                sum0 = sum1 = sum2 = sum3 = sum4 = sum5 = splat(np.float32(0))
                for term in range(first, min(first + SUM_RUN, depth)):
                    columns = load(panels, (panel, term, 0))
                    sum0 = multiply_add(broadcast(rows, (row, term)), columns, sum0)
                    sum1 = multiply_add(broadcast(rows, (row + 1, term)), columns, sum1)
                    sum2 = multiply_add(broadcast(rows, (row + 2, term)), columns, sum2)
                    sum3 = multiply_add(broadcast(rows, (row + 3, term)), columns, sum3)
                    sum4 = multiply_add(broadcast(rows, (row + 4, term)), columns, sum4)
                    sum5 = multiply_add(broadcast(rows, (row + 5, term)), columns, sum5)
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


@stage
def round_complete(tile: Tile, count: int, unit: float) -> None:
    """Round complete spectra to float32, and take their norms."""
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
    """Write each spectrum's projections and residual norm, and the point that boxes compare."""
    n_axes = bounds.leaves.shape[1] - 1
    for row in range(count):
        _clear(tile.features, row)
    add_products(tile.rough, count, bounds.axes, tile.features)
    for row in range(count):
        leading = load(tile.features, (row, 0))
        trailing = splat(np.float32(0))
        for axis in range(BOX_AXES, n_axes, LANES):
            projections = load(tile.features, (row, axis))
            trailing = multiply_add(projections, projections, trailing)
        projected = total(trailing)
        store(tile.box_point, (row, 0), leading)
        tile.box_point[row, BOX_AXES] = math.sqrt(projected)
        for axis in range(BOX_AXES):
            projected += tile.features[row, axis] ** 2
        # The root of a difference is unreliable near zero, so take an upper bound: the bounds on
        # the distance only fall as the residual norm grows.
        norm = tile.norm[row] if tile.norm[row] < np.inf else 0.0
        residual = math.sqrt(max(norm * (1 + bounds.residual_error) - projected, 0.0))
        tile.features[row, n_axes] = tile.box_point[row, BOX_AXES + 1] = residual


@stage
def score_all_leaves(features: Singles, count: int, bounds: Bounds, scores: Singles) -> None:
    """Bound the distance from each spectrum of a tile to every prototype."""
    for row in range(count):
        for leaf in range(bounds.bias.shape[0]):
            store(scores, (row, leaf * LANES), load(bounds.bias, (leaf, 0)))
    add_products(features, count, bounds.leaves, scores)
