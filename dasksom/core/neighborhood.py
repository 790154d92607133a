"""The neighbourhood kernels, and spreading values over the grid with them."""

from collections.abc import Iterator
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from dasksom.core.arrays import Doubles
from dasksom.core.grid import Grid

Neighborhood: TypeAlias = Literal["gaussian", "bubble"]

# Far below what could move a prototype, and far above the denormal numbers that slow BLAS down.
_NEGLIGIBLE = 1e-60
_NO_REACH = 0.01  # a Gaussian this narrow is negligible beyond its own unit
_TERMS_AT_ONCE = 4


def kernel(neighborhood: Neighborhood, separation: NDArray[Any], radius: float) -> Doubles:
    """Evaluate a kernel at grid distances d, given as the integers 4·d²."""
    if neighborhood == "bubble" or radius < _NO_REACH:
        # The allowance keeps a radius such as sqrt(3) from falling short of its own ring.
        return (separation <= 4 * radius**2 * (1 + 1e-12)).astype(float)
    values: Doubles = np.exp(separation / (-8 * radius**2))
    return np.where(values < _NEGLIGIBLE, 0.0, values)


class _Term(NamedTuple):
    """A part of the kernel that factors into a product over rows and one over columns."""

    from_rows: slice
    down: Doubles
    across: Doubles


class Smoother:
    """Multiplies by the units × units kernel matrix without forming it."""

    def __init__(self, grid: Grid, neighborhood: Neighborhood, radius: float) -> None:
        self._shape, period = (grid.ydim, grid.xdim), 2 if grid.is_hexagonal else 1
        self._groups = []
        # On a hexagonal grid, the way across depends on the parities of both rows.
        for parity in range(min(period, grid.ydim)):
            terms = list(_terms(grid, neighborhood, radius, parity, period))
            for first in range(0, len(terms), _TERMS_AT_ONCE):
                group = terms[first : first + _TERMS_AT_ONCE]
                across = np.hstack([term.across for term in group])
                self._groups.append((slice(parity, None, period), group, across, first == 0))

    def __call__(self, values: Doubles) -> Doubles:
        """Spread (unit, ...) values over the grid."""
        rows = values.reshape(self._shape[0], -1)
        spread = np.empty((*self._shape, values.size // len(values)))
        for to_rows, terms, across, is_first in self._groups:
            target = spread[to_rows]
            stacked = np.empty((len(target), len(terms), rows.shape[1]))
            for number, term in enumerate(terms):
                np.matmul(term.down, rows[term.from_rows], out=stacked[:, number])
            stacked = stacked.reshape(len(target), across.shape[1], -1)
            if is_first:
                np.matmul(across, stacked, out=target)
            else:
                target += across @ stacked
        return spread.reshape(values.shape)


def _terms(
    grid: Grid, neighborhood: Neighborhood, radius: float, to_parity: int, period: int
) -> Iterator[_Term]:
    rows, columns = np.arange(grid.ydim), np.arange(grid.xdim)
    for from_parity in range(min(period, grid.ydim)):
        from_rows = slice(from_parity, None, period)
        down = grid.down(rows[to_parity::period, None] - rows[from_rows])
        across = grid.across(columns[:, None] - columns, to_parity - from_parity)
        if neighborhood == "gaussian":
            yield _Term(from_rows, *(kernel(neighborhood, part, radius) for part in (down, across)))
            continue
        # A disc is a stack of runs. Rows whose runs are equally long share a term.
        steps = np.unique(down[kernel(neighborhood, down, radius) > 0])
        lengths = kernel(neighborhood, steps[:, None] + np.unique(across), radius).sum(axis=1)
        for length in np.unique(lengths):
            alike = steps[lengths == length]
            run = kernel(neighborhood, across + alike[0], radius)
            yield _Term(from_rows, np.isin(down, alike).astype(float), run)
