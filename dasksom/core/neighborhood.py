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


def kernel(neighborhood: Neighborhood, separation: NDArray[Any], radius: float) -> Doubles:
    """Evaluate a kernel at grid distances d, given as the integers 4·d²."""
    if neighborhood == "bubble" or radius == 0:
        # The allowance keeps a radius such as sqrt(3) from falling short of its own ring.
        return (separation <= 4 * radius**2 * (1 + 1e-12)).astype(float)
    values: Doubles = np.exp(separation / (-8 * radius**2))
    return np.where(values < _NEGLIGIBLE, 0.0, values)


class _Term(NamedTuple):
    """A part of the kernel that factors into a product over rows and one over columns."""

    to_rows: slice
    from_rows: slice
    down: Doubles
    across: Doubles


class Smoother:
    """Multiplies by the units × units kernel matrix without forming it."""

    def __init__(self, grid: Grid, neighborhood: Neighborhood, radius: float) -> None:
        self._shape = grid.ydim, grid.xdim
        self._terms = [term for term in _terms(grid, neighborhood, radius) if term.down.any()]

    def __call__(self, values: Doubles) -> Doubles:
        """Spread (unit, ...) values over the grid."""
        lattice = values.reshape(*self._shape, -1)
        spread = np.zeros(lattice.shape)
        for to_rows, from_rows, down, across in self._terms:
            along_rows = across @ lattice[from_rows]
            target = spread[to_rows]
            target += (down @ along_rows.reshape(len(along_rows), -1)).reshape(target.shape)
        return spread.reshape(values.shape)


def _terms(grid: Grid, neighborhood: Neighborhood, radius: float) -> Iterator[_Term]:
    rows, columns = np.arange(grid.ydim), np.arange(grid.xdim)
    period = 2 if grid.is_hexagonal else 1
    for to_parity, from_parity in np.ndindex(period, period):
        to_rows, from_rows = slice(to_parity, None, period), slice(from_parity, None, period)
        down = grid.down(rows[to_rows, None] - rows[from_rows])
        across = grid.across(columns[:, None] - columns, to_parity - from_parity)
        if neighborhood == "gaussian":
            factors = (kernel(neighborhood, part, radius) for part in (down, across))
            yield _Term(to_rows, from_rows, *factors)
            continue
        # A disc is a stack of runs. Rows whose runs are equally long share a term.
        steps = np.unique(down[kernel(neighborhood, down, radius) > 0])
        lengths = kernel(neighborhood, steps[:, None] + np.unique(across), radius).sum(axis=1)
        for length in np.unique(lengths):
            alike = steps[lengths == length]
            run = kernel(neighborhood, across + alike[0], radius)
            yield _Term(to_rows, from_rows, np.isin(down, alike).astype(float), run)
