"""The numbers that a map holds for each unit, with their titles and colour scales."""

from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes

from dasksom.core.arrays import Doubles, Integers
from dasksom.core.grid import Grid
from dasksom.model.trained import TrainedMap
from dasksom.viz import colors, figures, lattice
from dasksom.viz.colors import Scale


class UnitLayer(NamedTuple):
    """A value for each unit; NaN leaves the unit blank."""

    title: str
    label: str
    values: Doubles
    scale: Scale
    is_count: bool = False

    def draw(self, ax: Axes, grid: Grid) -> None:
        """Draw the map with its colour bar and title."""
        lattice.draw_values(ax, grid, self.values, self.scale)
        figures.color_bar([ax], self.scale, self.label, whole=self.is_count)
        ax.set_title(self.title)


def values_layer(values: Doubles, title: str, label: str) -> UnitLayer:
    """Show any numbers over their whole range."""
    return UnitLayer(title, label, values, Scale.spanning(values, colors.VALUES))


def counts_layer(counts: Integers, title: str, label: str) -> UnitLayer:
    """Show counts, with empty units blank."""
    values = np.where(counts > 0, counts, np.nan)
    return UnitLayer(title, label, values, Scale.of_counts(counts), is_count=True)


def unit_layers(trained: TrainedMap) -> dict[str, UnitLayer]:
    """Return the layers that need no data, by the names of their plots."""
    distances, errors = trained.umatrix, trained.quality.mean_qe
    return {
        "counts": counts_layer(trained.quality.count, "Counts", "training spectra"),
        "umatrix": UnitLayer(
            "U-matrix",
            "mean distance to neighbours",
            distances,
            Scale.spanning(distances, colors.DISTANCES, clip=0.01),
        ),
        "quality": UnitLayer(
            "Quality of fit",
            "mean quantization error",
            errors,
            Scale.spanning(errors, colors.ERRORS, clip=0.02),
        ),
    }
