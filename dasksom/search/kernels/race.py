"""One spectrum's race between prototypes: float32 rules most out, float64 decides the rest."""

from typing import NamedTuple

import numpy as np

from dasksom.search.buffers import LANES, SINGLE_ROUNDING, Bounds, Prototypes, Tile
from dasksom.search.kernels.jit import inlined
from dasksom.search.kernels.simd import (
    Vector,
    any_below,
    load,
    multiply_add,
    near_least_lane,
    splat,
    strike_out,
    total,
)

BRANCHES, LEAVES, DISTANCES = range(3)
_UNDERFLOW = 1e-24


class Race(NamedTuple):
    """How the race stands. Distances are squared."""

    n_contenders: int
    least: float
    second_least: float
    reach: float  # no prototype further than this can place, ties included
    score_limit: np.float32  # the same limit for a leaf's scores, and for its box
    box_limit: np.float32


NO_CONTENDERS = Race(0, np.inf, np.inf, np.inf, np.float32(np.inf), np.float32(np.inf))


@inlined
def enter(
    race: Race,
    unit: int,
    distance: float,
    tile: Tile,
    row: int,
    prototypes: Prototypes,
    bounds: Bounds,
    n_places: int,
) -> Race:
    """Add a measured prototype to the contenders, and tighten the limits."""
    tile.contenders[race.n_contenders], tile.distances[race.n_contenders] = unit, distance
    least = min(race.least, distance)
    second_least = min(race.second_least, max(race.least, distance))
    reach = (least if n_places == 1 else second_least) + prototypes.tie / tile.gap_factor[row]
    score_limit = box_limit = np.float32(np.inf)
    norm = tile.norm[row]
    if norm < np.inf:
        limit = reach * tile.to_score[row] + _UNDERFLOW
        score_limit = np.float32(limit - norm * (1 - bounds.score_error))
        box_limit = np.float32(limit + norm * bounds.box_error)
    return Race(race.n_contenders + 1, least, second_least, reach, score_limit, box_limit)


@inlined
def exact_distance(tile: Tile, row: int, prototypes: Prototypes, unit: int) -> float:
    """Measure a squared distance in float64."""
    tile.effort[DISTANCES] += 1
    squares = splat(0.0)
    if tile.precision.size:
        for channel in range(0, tile.exact.shape[1], LANES):
            gap = load(tile.exact, (row, channel)) - load(prototypes.exact, (unit, channel))
            squares = multiply_add(load(tile.precision, (row, channel)) * gap, gap, squares)
    else:
        for channel in range(0, tile.exact.shape[1], LANES):
            gap = load(tile.exact, (row, channel)) - load(prototypes.exact, (unit, channel))
            squares = multiply_add(gap, gap, squares)
    distance: float = total(squares)
    return distance


@inlined
def _surely_beyond(tile: Tile, row: int, prototypes: Prototypes, unit: int, reach: float) -> bool:
    squares = splat(np.float32(0))
    for channel in range(0, prototypes.rough.shape[1], LANES):
        gap = load(tile.rough, (row, channel)) - load(prototypes.rough, (unit, channel))
        squares = multiply_add(gap, gap, squares)
    at_least = total(squares) * (1 - prototypes.rough_error) - SINGLE_ROUNDING * tile.norm[row]
    beyond: bool = at_least > reach * tile.to_score[row] + _UNDERFLOW
    return beyond


@inlined
def run_leaf(
    race: Race,
    scores: Vector,
    leaf: int,
    tile: Tile,
    row: int,
    prototypes: Prototypes,
    bounds: Bounds,
    n_places: int,
) -> Race:
    """Measure, best score first, the prototypes of a leaf that can still place."""
    while any_below(scores, race.score_limit):
        lane = near_least_lane(scores)
        scores = strike_out(scores, lane)
        unit = bounds.members[leaf * LANES + lane]
        if prototypes.rough.size and _surely_beyond(tile, row, prototypes, unit, race.reach):
            continue
        distance = exact_distance(tile, row, prototypes, unit)
        race = enter(race, unit, distance, tile, row, prototypes, bounds, n_places)
    return race


@inlined
def take_winner(tile: Tile, n_contenders: int, tie: float) -> tuple[int, float]:
    """Remove the lowest unit among the nearest contenders; return it with its distance."""
    contenders, distances = tile.contenders, tile.distances
    winner = 0
    for contender in range(1, n_contenders):
        if distances[contender] < distances[winner]:
            winner = contender
    tied = distances[winner] + tie
    for contender in range(n_contenders):
        if distances[contender] <= tied and contenders[contender] < contenders[winner]:
            winner = contender
    unit, distance = contenders[winner], distances[winner]
    last = n_contenders - 1
    contenders[winner], distances[winner] = contenders[last], distances[last]
    return unit, distance
