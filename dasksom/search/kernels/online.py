"""The online rule: a step's update and the next step's distances in one trip through memory."""

from dasksom.core.arrays import Doubles
from dasksom.search.buffers import LANES
from dasksom.search.kernels.jit import inlined, kernel
from dasksom.search.kernels.simd import load, multiply_add, splat, store, total


@inlined
def _move_and_measure(
    prototype: Doubles, rate: float, values: Doubles, present: Doubles, towards: int, against: int
) -> float:
    """Move a prototype towards one spectrum, and return its squared distance from another."""
    squares, rates = splat(0.0), splat(rate)
    for channel in range(0, prototype.size, LANES):
        own = load(prototype, channel)
        if rate > 0:
            pull = rates * load(present, (towards, channel)) if present.size else rates
            own = multiply_add(pull, load(values, (towards, channel)) - own, own)
            store(prototype, channel, own)
        difference = load(values, (against, channel)) - own
        if present.size:
            difference = difference * load(present, (against, channel))
        squares = multiply_add(difference, difference, squares)
    distance: float = total(squares)
    return distance


@inlined
def _winner(distances: Doubles, tie: float) -> int:
    least = distances[0]
    for distance in distances:
        least = min(least, distance)
    unit = 0
    while distances[unit] > least + tie:
        unit += 1
    return unit


@kernel
def learn(
    codebook: Doubles,
    rates: Doubles,
    tie: float,
    values: Doubles,
    present: Doubles,
    repeats: Doubles,
    distances: Doubles,
    squared_errors: Doubles,
) -> None:
    """Present spectra in turn, moving `codebook` and writing each one's error before its move.

    Parameters
    ----------
    rates : numpy.ndarray
        (parity of the winner's row, row, column): the rate of each unit, around a winner in the
        middle of a grid twice as large.
    present : numpy.ndarray
        1 or 0 for each of `values`; empty if none is missing.
    repeats : numpy.ndarray
        How many times in a row each spectrum is presented.
    distances : numpy.ndarray
        Scratch space, with an element for each unit.
    """
    ydim, xdim = (rates.shape[1] + 1) // 2, (rates.shape[2] + 1) // 2
    for unit in range(len(codebook)):
        distances[unit] = _move_and_measure(codebook[unit], 0.0, values, present, 0, 0)
    for step in range(len(values)):
        winner, following = _winner(distances, tie), min(step + 1, len(values) - 1)
        squared_errors[step] = distances[winner]
        top, left = ydim - 1 - winner // xdim, xdim - 1 - winner % xdim
        around, times = rates[winner // xdim % 2], repeats[step]
        for row in range(ydim):
            for column in range(xdim):
                unit, rate = row * xdim + column, around[top + row, left + column]
                if times != 1:  # no unit gains on the winner, so the repeats have a closed form
                    rate = 1 - (1 - rate) ** times
                distances[unit] = _move_and_measure(
                    codebook[unit], rate, values, present, step, following
                )
