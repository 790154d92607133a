"""The map's cells as polygons, and the borders between clusters of them."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from dasksom.core.arrays import Doubles
from dasksom.core.grid import Grid
from dasksom.viz.colors import FAINT, INK, Scale


def row_height(grid: Grid) -> float:
    """Return the distance between two rows."""
    return math.sqrt(3) / 2 if grid.is_hexagonal else 1.0


def corners(grid: Grid) -> Doubles:
    """Return a cell's corners about its centre, anticlockwise."""
    n = 6 if grid.is_hexagonal else 4
    angles = (2 * np.arange(n) - 1) * np.pi / n
    radius = 0.5 / math.cos(np.pi / n)
    return np.column_stack([radius * np.cos(angles), radius * np.sin(angles)])


def bounds(grid: Grid) -> Doubles:
    """Return the lower left and the upper right corner of the box around all cells."""
    reach = corners(grid).max(axis=0)
    return np.array([-reach, grid.coordinates.max(axis=0) + reach])


def aspect(grid: Grid) -> float:
    """Return the map's width over its height."""
    width, height = np.ptp(bounds(grid), axis=0)
    return float(width / height)


def borders(grid: Grid, labels: NDArray[Any]) -> Doubles:
    """Return the (side, 2, 2) sides between cells of different labels; a torus's at both edges."""
    sides = np.stack([corners(grid), np.roll(corners(grid), -1, axis=0)], axis=1)
    x, y = (grid.coordinates[:, None] + sides.sum(axis=1)).transpose(2, 0, 1)
    row = np.rint(y / row_height(grid)).astype(int)
    col = np.rint(x - grid.is_hexagonal * (row % 2) / 2).astype(int)
    is_inside = (row >= 0) & (row < grid.ydim) & (col >= 0) & (col < grid.xdim)
    other = row % grid.ydim * grid.xdim + col % grid.xdim
    is_drawn = np.where(is_inside, np.arange(grid.n_units)[:, None] < other, grid.toroidal)
    unit, side = np.nonzero(is_drawn & (labels[:, None] != labels[other]))
    return grid.coordinates[unit, None] + sides[side]


def draw_cells(ax: Axes, grid: Grid, faces: Any = "none", *, edges: Any = "face") -> PolyCollection:
    """Draw every cell, on axes that count columns and rows."""
    cells = PolyCollection(
        grid.coordinates[:, None] + corners(grid),  # type: ignore[arg-type]
        facecolors=faces,
        edgecolors=edges,
        linewidths=_line_width(grid) / 2,
        gid="units",
        in_layout=False,  # measuring thousands of cells takes longer than drawing them
    )
    ax.add_collection(cells, autolim=False)
    (left, bottom), (right, top) = bounds(grid) + np.array([[-0.08], [0.08]])
    longest = max(grid.xdim, grid.ydim)
    columns, rows = (_ticks(size, 7 * size / longest) for size in (grid.xdim, grid.ydim))
    ax.set_xticks(columns)
    ax.set_yticks(rows * row_height(grid), map(str, rows))
    ax.set(xlim=(left, right), ylim=(bottom, top), aspect="equal", xlabel="column", ylabel="row")
    ax.tick_params(length=0, labelsize="small")
    ax.spines[:].set_visible(False)
    ax.grid(False)
    return cells


def draw_outlines(ax: Axes, grid: Grid) -> None:
    """Draw empty cells, the fainter the more there are, as a ground for marks."""
    draw_cells(ax, grid, edges=(FAINT, min(1.0, 40 / max(grid.xdim, grid.ydim))))


def draw_values(ax: Axes, grid: Grid, values: NDArray[Any], scale: Scale) -> None:
    """Colour the cells by their values, leaving only the outline of those that are NaN."""
    cells = draw_cells(ax, grid, None)
    cells.set(array=np.ma.masked_invalid(values), cmap=scale.cmap, norm=scale.norm)
    blank = grid.coordinates[np.isnan(values), None] + corners(grid)
    outlines = PolyCollection(
        blank,  # type: ignore[arg-type]
        facecolors="none",
        edgecolors=FAINT,
        linewidths=_line_width(grid) / 2,
        zorder=0.5,
        in_layout=False,
    )
    ax.add_collection(outlines, autolim=False)


def draw_borders(ax: Axes, grid: Grid, labels: NDArray[Any] | None) -> None:
    """Lay the borders of clusters over a map, edged with white so that they show on any colour."""
    if labels is not None:
        sides: Any = borders(grid, labels)
        for color, width, gid in (("white", 3.0, None), (INK, 1.6, "borders")):
            lines = LineCollection(
                sides,
                colors=color,
                linewidths=width * _line_width(grid),
                capstyle="round",
                clip_on=False,
                in_layout=False,
                gid=gid,
            )
            ax.add_collection(lines, autolim=False)


def _line_width(grid: Grid) -> float:
    return min(1.0, max(0.6, 30 / max(grid.xdim, grid.ydim)))


def _ticks(size: int, about: float) -> NDArray[Any]:
    locator = MaxNLocator(max(2, round(about)), integer=True, steps=[1, 2, 5, 10], min_n_ticks=1)
    ticks = np.unique(np.asarray(locator.tick_values(0, max(1, size - 1))).astype(int))
    return ticks[(ticks >= 0) & (ticks < size)]
