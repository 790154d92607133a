"""Clusters of units: the ways to ask for them, and their map."""

from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from dasksom.analysis.clustering import cluster
from dasksom.core.arrays import Doubles, Integers
from dasksom.core.errors import DasksomError
from dasksom.core.palette import category_colors
from dasksom.model.trained import TrainedMap
from dasksom.viz import figures, lattice
from dasksom.viz.colors import INK


class Clusters(NamedTuple):
    """Each unit's cluster, as an index into the names."""

    codes: Integers
    names: list[str]

    @property
    def colors(self) -> Doubles:
        """One for each cluster."""
        return category_colors(len(self.names))

    @property
    def labels(self) -> list[str]:
        """The names as matplotlib takes them."""
        return [figures.plain(name) for name in self.names]

    def legend(self, ax: Axes) -> None:
        """Say beside a panel which colour is which."""
        figures.side_legend(ax, [Patch(color=one) for one in self.colors], self.labels, "cluster")


def as_clusters(trained: TrainedMap, given: Any) -> Clusters:
    """Take a label for each unit as it is; find clusters for a number, "auto" or True."""
    if np.ndim(given) == 0:
        given = cluster(trained, None if given is True or given == "auto" else given)
    if np.shape(given) != (trained.grid.n_units,):
        raise DasksomError(
            f'clusters must be "auto", a number, or one label for each of the '
            f"{trained.grid.n_units} units, but has the shape {np.shape(given)}."
        )
    names, codes = np.unique(np.asarray(given), return_inverse=True)
    return Clusters(codes, [str(name) for name in names])


def optional_clusters(trained: TrainedMap, given: Any) -> Clusters | None:
    """Do as `as_clusters`, unless none are asked for."""
    return None if given is None or given is False else as_clusters(trained, given)


def draw_clusters(trained: TrainedMap, clusters: Clusters, ax: Axes | None) -> Axes:
    """Colour the units by cluster, and name each on the map so that colour is not needed."""
    grid, (width, height) = trained.grid, figures.legend_size(clusters.labels)
    (ax,) = figures.shaped_panels(
        1, lattice.aspect(grid), ax, beside=width, bars=False, min_height=height
    )
    lattice.draw_cells(ax, grid, clusters.colors[clusters.codes])
    lattice.draw_borders(ax, grid, clusters.codes)
    depth, box = _depth(trained, clusters.codes), {"boxstyle": "round", "fc": "white", "ec": "none"}
    for code, label in enumerate(clusters.labels):
        x, y = grid.coordinates[np.where(clusters.codes == code, depth, -1).argmax()]
        ax.text(x, y, label, ha="center", va="center", color=INK, size="small", bbox=box)
    clusters.legend(ax)
    ax.set_title("Clusters of prototypes")
    return ax


def _depth(trained: TrainedMap, codes: Integers) -> Doubles:
    """Score how far inside its cluster each unit lies, by letting the outside seep in."""
    grid = trained.grid
    edges = grid.edges[codes[grid.edges[:, 0]] == codes[grid.edges[:, 1]]]
    edges = edges[np.linalg.norm(np.diff(grid.coordinates[edges], axis=1), axis=2)[:, 0] < 1.5]
    depth = np.ones(grid.n_units)
    for _ in range(max(grid.xdim, grid.ydim)):
        around = np.bincount(edges.ravel(), depth[edges[:, ::-1]].ravel(), grid.n_units)
        depth = (depth + around) / (len(lattice.corners(grid)) + 1)
    return depth
