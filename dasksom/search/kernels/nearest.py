"""The search over a block of spectra, through boxes or through all scores."""

import math

import numpy as np
from numpy.typing import NDArray

from dasksom.core.arrays import Doubles, Singles
from dasksom.search.buffers import FIRST_LEAVES, LANES, Bounds, Memo, Prototypes, Rows, Tile, Totals
from dasksom.search.kernels.accumulate import add_tile
from dasksom.search.kernels.decode import decode
from dasksom.search.kernels.features import (
    multiply,
    project,
    recall,
    remember,
    round_plain,
    round_weighted,
)
from dasksom.search.kernels.jit import inlined, kernel, stage
from dasksom.search.kernels.race import (
    BRANCHES,
    LEAVES,
    NO_CONTENDERS,
    Race,
    enter,
    exact_distance,
    run_leaf,
    take_winner,
)
from dasksom.search.kernels.simd import (
    Vector,
    any_below,
    broadcast,
    keep_loops_rolled,
    load,
    maximum,
    minimum,
    multiply_add,
    near_least_lane,
    splat,
    store,
    strike_out,
)

# Squared distances below this share of the tie tolerance are the rounding error of a zero.
_ROUNDING_NOISE = 1e-12


@inlined
def _box_bounds(boxes: Singles, group: int, points: Singles, row: int) -> Vector:
    """Bound the squared distance from a point to each of 16 boxes."""
    squares = load(boxes, (group, 0, 0))
    for axis in range(boxes.shape[1] // 2):
        point = broadcast(points, (row, axis))
        low, high = load(boxes, (group, 2 * axis + 1, 0)), load(boxes, (group, 2 * axis + 2, 0))
        gap = point - minimum(maximum(point, low), high)
        squares = multiply_add(gap, gap, squares)
    return squares


@inlined
def _leaf_scores(bounds: Bounds, leaf: int, features: Singles, row: int) -> Vector:
    leaves, n_terms = bounds.leaves, bounds.leaves.shape[1]
    first = features.shape[1] - n_terms
    # Two sums, so that each multiply-add need not wait for the one before.
    even, odd = load(bounds.bias, (leaf, 0)), splat(np.float32(0))
    for pair in range(n_terms // 2):
        term = 2 * pair
        feature = broadcast(features, (row, first + term))
        next_feature = broadcast(features, (row, first + term + 1))
        even = multiply_add(feature, load(leaves, (leaf, term, 0)), even)
        odd = multiply_add(next_feature, load(leaves, (leaf, term + 1, 0)), odd)
    if n_terms % 2:
        feature = broadcast(features, (row, first + n_terms - 1))
        even = multiply_add(feature, load(leaves, (leaf, n_terms - 1, 0)), even)
    return even + odd


@inlined
def _least(values: Singles, row: int, width: int) -> Vector:
    """Fold a row into the least value of each lane. A constant `width` compiles to no loop."""
    least = load(values, (row, 0))
    for start in range(LANES, width, LANES):
        least = minimum(least, load(values, (row, start)))
    return least


@inlined
def _take_least(values: Singles, row: int, width: int) -> int:
    """Strike out the least value of a row, or one as good, and return its place."""
    lane: int = near_least_lane(_least(values, row, width))
    place, least = lane, values[row, lane]
    for start in range(LANES, width, LANES):
        other = start + lane
        place = other if values[row, other] < least else place
        least = min(least, values[row, other])
    values[row, place] = np.inf
    return place


@stage
def _guess(tile: Tile, count: int, prototypes: Prototypes, bounds: Bounds) -> None:
    """Measure each spectrum's likeliest prototype: the best score in the nearest leaves.

    Each step runs over the whole tile, so that the processor works on several spectra at once.
    """
    keep_loops_rolled()
    choice, first_leaves = tile.first_lane, tile.first_leaves
    if bounds.leaf_boxes.size:
        for row in range(count):
            for group in range(bounds.branch_boxes.shape[0]):
                branches = _box_bounds(bounds.branch_boxes, group, tile.features, row)
                store(tile.branch_bounds, (row, group * LANES), branches)
        for row in range(count):
            choice[row] = _take_least(tile.branch_bounds, row, tile.branch_bounds.shape[1])
        for row in range(count):
            leaves = _box_bounds(bounds.leaf_boxes, choice[row], tile.features, row)
            store(tile.leaf_bounds, (row, 0), leaves)
        for rank in range(FIRST_LEAVES):
            for row in range(count):
                lane = _take_least(tile.leaf_bounds, row, LANES)
                first_leaves[row, rank] = choice[row] * LANES + lane
            for row in range(count):
                leaf, scores = first_leaves[row, rank], splat(np.float32(np.inf))
                if rank == 0 or leaf != first_leaves[row, 0]:  # the last branch may have one leaf
                    scores = _leaf_scores(bounds, leaf, tile.features, row)
                store(tile.leaf_scores, (row, rank * LANES), scores)
        for row in range(count):
            place = _take_least(tile.leaf_scores, row, FIRST_LEAVES * LANES)
            choice[row] = first_leaves[row, place // LANES] * LANES + place % LANES
    else:
        for row in range(count):
            choice[row] = _take_least(tile.scores, row, tile.scores.shape[1])
    for row in range(count):
        tile.first_distance[row] = exact_distance(
            tile, row, prototypes, bounds.members[choice[row]]
        )


@inlined
def _race_through_boxes(
    race: Race, tile: Tile, row: int, prototypes: Prototypes, bounds: Bounds, n_places: int
) -> Race:
    for rank in range(FIRST_LEAVES):
        leaf, scores = tile.first_leaves[row, rank], load(tile.leaf_scores, (row, rank * LANES))
        race = run_leaf(race, scores, leaf, tile, row, prototypes, bounds, n_places)
    branch, leaf_bounds = tile.first_leaves[row, 0] // LANES, load(tile.leaf_bounds, (row, 0))
    n_branches = tile.branch_bounds.shape[1]
    while True:
        while not any_below(leaf_bounds, race.box_limit):
            if not any_below(_least(tile.branch_bounds, row, n_branches), race.box_limit):
                return race
            branch = _take_least(tile.branch_bounds, row, n_branches)
            tile.effort[BRANCHES] += 1
            leaf_bounds = _box_bounds(bounds.leaf_boxes, branch, tile.features, row)
        tile.effort[LEAVES] += 1
        lane = near_least_lane(leaf_bounds)
        leaf, leaf_bounds = branch * LANES + lane, strike_out(leaf_bounds, lane)
        scores = _leaf_scores(bounds, leaf, tile.features, row)
        race = run_leaf(race, scores, leaf, tile, row, prototypes, bounds, n_places)


@inlined
def _race_through_scores(
    race: Race, tile: Tile, row: int, prototypes: Prototypes, bounds: Bounds, n_places: int
) -> Race:
    if n_places > 1:  # the second-best score sets the limit
        lane = _take_least(tile.scores, row, tile.scores.shape[1])
        distance = exact_distance(tile, row, prototypes, bounds.members[lane])
        race = enter(race, bounds.members[lane], distance, tile, row, prototypes, bounds, n_places)
    for leaf in range(bounds.leaves.shape[0]):
        scores = load(tile.scores, (row, leaf * LANES))
        race = run_leaf(race, scores, leaf, tile, row, prototypes, bounds, n_places)
    return race


@stage
def _settle(
    tile: Tile, prototypes: Prototypes, bounds: Bounds, units: NDArray[np.int32], errors: Doubles
) -> None:
    """Let all prototypes that the guess does not rule out race against it."""
    keep_loops_rolled()
    n_places = units.shape[1]
    for row in range(errors.size):
        guess, tie = bounds.members[tile.first_lane[row]], prototypes.tie / tile.gap_factor[row]
        race = enter(
            NO_CONTENDERS, guess, tile.first_distance[row], tile, row, prototypes, bounds, n_places
        )
        if bounds.leaf_boxes.size:
            race = _race_through_boxes(race, tile, row, prototypes, bounds, n_places)
        else:
            race = _race_through_scores(race, tile, row, prototypes, bounds, n_places)
        for place in range(n_places):
            units[row, place], distance = take_winner(tile, race.n_contenders - place, tie)
            if place == 0:
                is_zero = distance <= _ROUNDING_NOISE * tie
                errors[row] = 0.0 if is_zero else math.sqrt(distance * tile.gap_factor[row])


@kernel
def search(
    spectra: Rows,
    prototypes: Prototypes,
    bounds: Bounds,
    tile: Tile,
    memo: Memo,
    units: NDArray[np.int32],
    errors: Doubles,
    weights: Doubles,
    totals: Totals,
) -> None:
    """Write each spectrum's nearest units (one or two) and its quantization error.

    Unless `totals` is empty, add each spectrum to its unit's while it is still in cache.
    """
    for start in range(0, errors.size, tile.exact.shape[0]):
        stop = min(start + tile.exact.shape[0], errors.size)
        count = stop - start
        decode(spectra, start, count, tile.exact, tile.precision, tile.gap_factor)
        if memo.is_filled:
            if prototypes.rough.size:
                round_plain(tile, count, prototypes.unit)
            recall(memo, start, count, tile, prototypes.unit)
        elif tile.precision.size:
            round_weighted(tile, count, spectra.n_channels, prototypes.unit, bounds)
            if bounds.n_axes:
                project(tile, count, bounds, tile.terms_norm)
        else:
            round_plain(tile, count, prototypes.unit)
            if bounds.n_axes:
                project(tile, count, bounds, tile.norm)
            if memo.norm.size:
                remember(tile, start, count, memo)
        if not bounds.n_axes:
            multiply(tile.rough, 0, count, bounds.leaves, bounds.bias, tile.scores)
        elif not bounds.leaf_boxes.size:
            first = tile.features.shape[1] - bounds.leaves.shape[1]
            multiply(tile.features, first, count, bounds.leaves, bounds.bias, tile.scores)
        _guess(tile, count, prototypes, bounds)
        _settle(tile, prototypes, bounds, units[start:stop], errors[start:stop])
        if totals.sums.size:
            add_tile(tile.exact, tile.precision, units[start:stop], weights[start:stop], totals)
