"""Fingerprints: one spectrum's similarity to every unit, or the hits of a group."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from scipy.spatial.distance import cdist

from dasksom.analysis.mapper import Mapper
from dasksom.analysis.preview import spectra_at
from dasksom.core.arrays import Doubles, Integers
from dasksom.core.grid import Grid
from dasksom.viz import colors, figures, lattice
from dasksom.viz.colors import Scale
from dasksom.viz.naming import spectrum_names


def draw_similarities(mapper: Mapper, positions: Integers, ax: Any) -> list[Axes]:
    """Draw a map for each spectrum, and mark its best unit."""
    trained, names = mapper.trained, spectrum_names(mapper.inputs, positions)
    drawn = spectra_at(mapper, positions, names)
    rows = np.searchsorted(drawn.positions, positions)
    distances = np.array([_distances(mapper, drawn.values[row], drawn.ivar[row]) for row in rows])
    typical = trained.quality.quantization_error or distances.mean() or 1.0
    similarities = typical / (typical + distances)
    if mapper.inputs.n_rows == 1 and not mapper.inputs.scenes[0].main.leading_coords:
        names = ["Similarity to each unit"]
    panels = _draw_all(trained.grid, similarities, names, "similarity (×: best unit)", ax)
    best_units = mapper.placer.best_units_of_few(drawn.spectra())[rows]
    for panel, unit in zip(panels, best_units, strict=True):
        x, y = trained.grid.coordinates[unit]
        panel.plot(x, y, "X", color=colors.INK, mec="white", mew=0.6, clip_on=False, gid="best")
    return panels


def draw_hits(grid: Grid, hits: Doubles, names: Sequence[str], ax: Any) -> list[Axes]:
    """Draw a map for each row of (group, unit) hits, as shares so that the groups compare."""
    totals = hits.sum(axis=1, keepdims=True)
    shares = np.where(hits > 0, 100 * hits / totals.clip(1), np.nan)
    panels = _draw_all(grid, shares, names, "share of the group (%)", ax)
    for panel, total in zip(panels, totals[:, 0], strict=True):
        panel.set_title(f"{panel.get_title()} (n = {total:,.0f})", size="medium")
    return panels


def _draw_all(grid: Grid, maps: Doubles, names: Sequence[str], label: str, ax: Any) -> list[Axes]:
    several = len(maps) > 1
    panels = figures.shaped_panels(
        len(maps), lattice.aspect(grid), ax, beside=several, bars=not several
    )
    scale = Scale.spanning(maps, colors.VALUES, clip=0.01 * bool(np.isnan(maps).any()))
    for panel, values, name in zip(panels, maps, names, strict=True):
        lattice.draw_values(panel, grid, values, scale)
        panel.set_title(figures.plain(name), size="medium")
    figures.color_bar(panels, scale, label)
    return panels


def _distances(mapper: Mapper, values: Doubles, ivar: Doubles) -> Doubles:
    """Return the error that a spectrum would have on each unit."""
    space = mapper.trained.space
    own = space.subset(mapper.trained.recipe.only(list(mapper.recipe.spans))[1])
    weights = np.where(np.isnan(values), 0, ivar if ivar.size else own.scale**-2)
    gain = space.importance.sum() / own.importance[weights > 0].sum()
    distances: Doubles = cdist(np.nan_to_num(values)[None], mapper.prototypes, w=gain * weights)[0]
    return distances
