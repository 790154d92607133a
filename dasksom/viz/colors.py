"""The colours of plots and of the report, chosen to survive the common colour blindnesses."""

from typing import Any, NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import LogNorm, Normalize
from numpy.typing import NDArray

from dasksom.core.arrays import Doubles
from dasksom.core.grid import Grid

INK, MUTED, FAINT, ACCENT, ALERT = "#222222", "#8a8a8a", "#d9d9d9", "#0072b2", "#d55e00"
COUNTS, DISTANCES, ERRORS, VALUES = "viridis", "cividis", "plasma", "viridis"

# In Oklab. One side of the map runs from blue to yellow and the other from dark to light, which
# are the two directions that remain without red or green cones.
_CORNERS = np.array(
    [[[0.36, 0.02, -0.19], [0.48, 0.17, 0.08]], [[0.84, -0.13, -0.05], [0.91, -0.04, 0.18]]]
)
_OKLAB_TO_CONES = np.array(
    [[1, 0.39633778, 0.21580376], [1, -0.10556135, -0.06385417], [1, -0.08948418, -1.29148555]]
)
_CONES_TO_RGB = np.array(
    [
        [4.07674166, -3.30771159, 0.23096993],
        [-1.26843800, 2.60975740, -0.34131940],
        [-0.00419609, -0.70341861, 1.70761470],
    ]
)


class Scale(NamedTuple):
    """How numbers become colours. `extend` names the ends beyond which some values lie."""

    cmap: str
    norm: Normalize
    extend: str = "neither"

    @staticmethod
    def spanning(values: NDArray[Any], cmap: str, *, clip: float = 0.0) -> "Scale":
        """Span the finite values, less the share `clip` at the top if it would drown the rest."""
        finite = values[np.isfinite(values)]
        low, high, top = np.quantile(finite, [0, 1 - clip, 1]) if finite.size else (0, 1, 1)
        if high > low and top - high > (high - low) / 2:
            return Scale(cmap, Normalize(low, high), "max")
        return Scale(cmap, Normalize(low, top if top > low else low + (abs(low) or 1)))

    @staticmethod
    def of_counts(counts: NDArray[Any]) -> "Scale":
        """Span counts from 1, logarithmically where a few units hold far more than the others."""
        top = max(2, counts.max())
        is_skewed = top > 100 and top > 10 * np.median(counts[counts > 0])
        return Scale(COUNTS, (LogNorm if is_skewed else Normalize)(1, top))

    def colors(self, values: NDArray[Any]) -> Doubles:
        """Return the RGB colour of each value."""
        return np.asarray(colormaps[self.cmap](self.norm(values)))[..., :3]


def unit_colors(grid: Grid) -> Doubles:
    """Return (unit, 3) colours that are alike for neighbours, also across the seams of a torus."""
    places = grid.coordinates / [grid.xdim, grid.ydim * (np.sqrt(3) / 2) ** grid.is_hexagonal]
    places = places if grid.xdim >= grid.ydim else places[:, ::-1]
    if grid.toroidal:  # a ring in colour space: hue along it, lightness and chroma around it
        along, around = 2 * np.pi * places.T
        chroma = 0.11 + 0.045 * np.cos(around)
        lab = np.column_stack(
            [0.65 + 0.2 * np.sin(around), chroma * np.cos(along), chroma * np.sin(along)]
        )
    else:
        along, across = (places / np.maximum(places.max(axis=0), 1e-9)).T
        lab = np.einsum("iu,ju,ijc->uc", [1 - across, across], [1 - along, along], _CORNERS)
    linear = ((lab @ _OKLAB_TO_CONES.T) ** 3 @ _CONES_TO_RGB.T).clip(0, 1)
    rgb: Doubles = np.where(linear < 0.0031308, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055)
    return rgb
