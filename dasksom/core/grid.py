"""The lattice of units."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from dasksom.core.arrays import Doubles, Flags, Integers
from dasksom.core.errors import DasksomError

Topology: TypeAlias = Literal["hexagonal", "rectangular"]

MAX_DEFAULT_UNITS = 10_000
MAX_DEFAULT_CODEBOOK_VALUES = 2**24


@dataclass(frozen=True)
class Grid:
    """Units numbered ``row * xdim + col``; on a hexagonal grid, odd rows sit half a step right."""

    xdim: int
    ydim: int
    topology: Topology = "hexagonal"
    toroidal: bool = False

    def __post_init__(self) -> None:
        if self.toroidal and self.is_hexagonal and self.ydim % 2:
            raise DasksomError(
                f"A hexagonal torus needs an even number of rows, but the grid has {self.ydim}. "
                f"Use {self.xdim} x {self.ydim + 1}, or the rectangular topology."
            )

    @classmethod
    def default(cls, n_units: int, elongation: float, topology: Topology, toroidal: bool) -> Self:
        """Lay out about `n_units`, with sides in the ratio of the data's two main spreads."""
        height = math.sqrt(n_units / min(3.0, elongation))
        ydim = 2 * round(height / 2) if toroidal and topology == "hexagonal" else round(height)
        ydim = max(2, ydim)
        return cls(max(2, round(n_units / ydim)), ydim, topology, toroidal)

    @property
    def is_hexagonal(self) -> bool:
        """Whether inner units have six neighbours rather than four."""
        return self.topology == "hexagonal"

    @property
    def n_units(self) -> int:
        """The number of units."""
        return self.xdim * self.ydim

    @cached_property
    def coordinates(self) -> Doubles:
        """The (unit, 2) positions in the plane, with neighbours at distance 1."""
        row, col = np.divmod(np.arange(self.n_units), self.xdim)
        if self.is_hexagonal:
            return np.column_stack([col + row % 2 / 2, row * math.sqrt(3) / 2])
        return np.column_stack([col, row]).astype(float)

    def across(self, columns: NDArray[Any], row_parities: NDArray[Any] | int) -> Integers:
        """Return 4·dx², given the differences of two units' columns and of their rows' parities."""
        half_steps = np.abs(2 * columns.astype(np.int64) + self.is_hexagonal * row_parities)
        if self.toroidal:
            half_steps = np.minimum(half_steps, 2 * self.xdim - half_steps)
        squares: Integers = half_steps**2
        return squares

    def down(self, rows: NDArray[Any]) -> Integers:
        """Return 4·dy², given the difference of two units' rows."""
        steps = np.abs(rows.astype(np.int64))
        if self.toroidal:
            steps = np.minimum(steps, self.ydim - steps)
        squares: Integers = (3 if self.is_hexagonal else 4) * steps**2
        return squares

    def separation(self, first: NDArray[Any], second: NDArray[Any]) -> Integers:
        """Return 4·d² between units: an integer, so that comparisons are exact."""
        row, other_row = first // self.xdim, second // self.xdim
        columns = first - second - (row - other_row) * self.xdim
        return self.across(columns, (row & 1) - (other_row & 1)) + self.down(row - other_row)

    def distance(self, first: NDArray[Any], second: NDArray[Any]) -> Doubles:
        """Return the grid distance between units."""
        return np.sqrt(self.separation(first, second)) / 2

    def are_neighbours(self, first: NDArray[Any], second: NDArray[Any]) -> Flags:
        """Tell which pairs of units are at distance 1."""
        neighbours: Flags = self.separation(first, second) == 4
        return neighbours

    @cached_property
    def edges(self) -> Integers:
        """Each pair of neighbours once, as (edge, 2) with the lower unit first."""
        units = np.arange(self.n_units)
        row, col = np.divmod(units, self.xdim)
        pairs = []
        for rows, columns in ((0, 1), (1, -1), (1, 0), (1, 1)):
            others = (row + rows) % self.ydim * self.xdim + (col + columns) % self.xdim
            pairs.append(np.column_stack([units, others])[self.are_neighbours(units, others)])
        return np.unique(np.sort(np.concatenate(pairs), axis=1), axis=0)

    def distance_quantile(self, share: float) -> float:
        """Return a quantile of all units × units grid distances, without forming them."""
        columns, rows = np.arange(1 - self.xdim, self.xdim), np.arange(1 - self.ydim, self.ydim)
        # An odd step between rows occurs as often upwards as downwards, so one parity serves both.
        separations = self.across(columns, rows[:, None] % 2) + self.down(rows)[:, None]
        counts = np.outer(self.ydim - np.abs(rows), self.xdim - np.abs(columns))
        order = np.argsort(separations, axis=None)
        rank = share * (self.n_units**2 - 1)
        ranks = [math.floor(rank), math.ceil(rank)]
        around = order[np.searchsorted(counts.ravel()[order].cumsum(), ranks, side="right")]
        low, high = np.sqrt(separations.ravel()[around]) / 2
        return float(low + (high - low) * (rank % 1))


def default_n_units(n_spectra: int, n_channels: int) -> tuple[int, bool]:
    """Return the size of the default grid, and whether its cap acted."""
    wanted = max(4, round(5 * math.sqrt(n_spectra)))
    cap = max(4, min(MAX_DEFAULT_UNITS, MAX_DEFAULT_CODEBOOK_VALUES // n_channels))
    return min(wanted, cap), wanted > cap
