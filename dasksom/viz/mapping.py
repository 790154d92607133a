"""Spectra on the map: one dot each, or each unit's shares or mean where there are too many."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import EllipseCollection, PolyCollection
from matplotlib.colors import to_rgb
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from dasksom.analysis.mapper import Mapper
from dasksom.analysis.preview import VALUES, Shown, preview, strides
from dasksom.analysis.summaries import summarize
from dasksom.core.arrays import Doubles, Flags, Integers
from dasksom.core.errors import DasksomError
from dasksom.core.grid import Grid
from dasksom.core.palette import category_colors
from dasksom.viz import colors, figures, lattice
from dasksom.viz.colors import Scale
from dasksom.viz.layers import counts_layer, values_layer

MAX_CLASSES = 20

_MOSTLY_NOVEL = "most spectra novel"
_GOLDEN_ANGLE = np.pi * (3 - np.sqrt(5))


class _Classes(NamedTuple):
    """The commonest classes. All others share one more colour."""

    values: list[Any]
    shares: Doubles  # (unit, colour)
    labels: list[str]
    colors: Doubles

    @staticmethod
    def of(summary: xr.Dataset) -> "_Classes":
        shares = summary["share"].fillna(0).to_numpy()
        totals = summary["n_values"].to_numpy() @ shares
        n_own = len(totals) if len(totals) <= MAX_CLASSES else MAX_CLASSES - 1
        own = np.sort(np.argsort(-totals, kind="stable")[:n_own])
        values = summary["class"].to_numpy()[own].tolist()
        labels, palette = list(map(figures.plain, values)), category_colors(n_own)
        if n_own == len(totals):
            return _Classes(values, shares, labels, palette)
        return _Classes(
            values,
            np.column_stack([shares[:, own], np.delete(shares, own, axis=1).sum(axis=1)]),
            [*labels, f"{len(totals) - n_own} others"],
            np.vstack([palette, to_rgb(colors.INK)]),
        )


def draw_mapping(
    mapper: Mapper,
    name: str,
    categorical: bool | None,
    novel: bool,
    max_points: int,
    ax: Axes | None,
) -> Axes:
    """Draw where the mapper's spectra land, coloured by the side values `name` if it has any."""
    grid, summary = mapper.trained.grid, summarize(mapper)
    classes = _Classes.of(summary) if _are_classes(summary, categorical) else None
    n_spectra = int(summary["hits"].sum())
    as_dots = n_spectra <= max_points
    seen = preview(mapper, strides(mapper.inputs) if as_dots else strides(mapper.inputs, 1, 1))
    has_bar = classes is None and (VALUES in mapper.inputs.scenes[0].aligned or not as_dots)
    labels = classes.labels if classes else []
    notes_room = "no value (1,000)" if as_dots else _MOSTLY_NOVEL
    width, height = figures.legend_size([*labels, name, notes_room] if classes else [])
    (ax,) = figures.shaped_panels(
        1, lattice.aspect(grid), ax, beside=width, bars=has_bar, min_height=height
    )

    notes: dict[str, Artist] = {}
    if as_dots:
        is_novel = novel & (seen.shown.errors > mapper.trained.quality.cutoff)
        _draw_dots(ax, grid, seen.shown, is_novel, classes, name if has_bar else None)
        if (n_lacking := pd.isna(seen.shown.values).sum()) > 0:
            notes[f"no value ({n_lacking:,})"] = _marker(color=colors.MUTED)
        ringed = f"novel ({is_novel.sum():,})"
    else:
        _draw_summary(ax, grid, summary, classes, name)
        is_novel = novel & (2 * seen.novel > seen.hits)
        _draw_rings(ax, grid.coordinates[is_novel], 0.92, on_color=True)
        ringed = _MOSTLY_NOVEL
    if is_novel.any():
        notes[ringed] = _marker(markerfacecolor="none", color=colors.INK, markersize=8)
    if classes and labels:
        handles = [Patch(color=color) for color in classes.colors]
        figures.side_legend(ax, [*handles, *notes.values()], [*labels, *notes], name)
    elif notes:
        place: Any = {"loc": "lower right", "bbox_to_anchor": (1, 1), "borderaxespad": 0}
        ax.legend(notes.values(), notes, frameon=False, fontsize="small", handletextpad=0, **place)
    ax.set_title(f"{n_spectra:,} spectr{'um' if n_spectra == 1 else 'a'}", loc="left")
    return ax


def _are_classes(summary: xr.Dataset, categorical: bool | None) -> bool:
    if categorical is None:
        return "share" in summary and (
            "mean" not in summary or summary["class"].size <= MAX_CLASSES
        )
    if ("share" if categorical else "mean") not in summary:
        wanted = "text or whole numbers" if categorical else "numbers"
        raise DasksomError(f"categorical={categorical} needs values that are {wanted}.")
    return categorical


def _draw_dots(
    ax: Axes, grid: Grid, shown: Shown, is_novel: Flags, classes: _Classes | None, bar: str | None
) -> None:
    lattice.draw_outlines(ax, grid)
    crowd = np.quantile(np.bincount(shown.units)[shown.units], 0.8)
    longest = max(grid.xdim, grid.ydim)
    diameter = np.clip(0.55 / np.sqrt(crowd), longest / 110, max(0.17, longest / 90))
    places = grid.coordinates[shown.units] + _spread(shown.units, shown.errors, diameter)
    dots = _circles(ax, places, diameter, facecolors=colors.ACCENT, gid="spectra")
    faces: Any = colors.ACCENT
    if classes:
        codes = pd.Index(classes.values, object).get_indexer(shown.values)
        faces = np.vstack([classes.colors, to_rgb(colors.INK)])[codes]
    elif bar is not None:
        scale = Scale.spanning(shown.values.astype(float), colors.VALUES)
        faces = scale.colors(shown.values.astype(float))
        figures.color_bar([ax], scale, bar or "value")
    if np.ndim(faces):
        faces[pd.isna(shown.values)] = to_rgb(colors.MUTED)
    dots.set_facecolor(faces)
    _draw_rings(ax, places[is_novel], 1.4 * diameter)


def _spread(units: Integers, errors: Doubles, diameter: float) -> Doubles:
    """Return offsets within a cell, in a sunflower's pattern with the best fit in the middle."""
    order = np.lexsort([errors, units])
    rank = np.empty(len(units))
    rank[order] = np.arange(len(units)) - np.searchsorted(units[order], units[order])
    count = np.bincount(units)[units]
    reach = np.minimum(max(0.25, 0.47 - 0.6 * diameter), 0.85 * diameter * np.sqrt(count)) * (
        count > 1
    )
    radius, angle = reach * np.sqrt((rank + 0.5) / (count - 0.5).clip(1)), rank * _GOLDEN_ANGLE
    return np.column_stack([radius * np.cos(angle), radius * np.sin(angle)])


def _draw_summary(
    ax: Axes, grid: Grid, summary: xr.Dataset, classes: _Classes | None, name: str
) -> None:
    if classes:
        lattice.draw_outlines(ax, grid)
        _draw_pies(ax, grid, classes)
    elif "mean" in summary:
        values_layer(summary["mean"].to_numpy(), "", f"mean {name or 'value'}").draw(ax, grid)
    else:
        counts_layer(summary["hits"].to_numpy(), "", "spectra").draw(ax, grid)


def _draw_pies(ax: Axes, grid: Grid, classes: _Classes) -> None:
    unit, code = np.nonzero(classes.shares)
    share, stop = classes.shares[unit, code], classes.shares.cumsum(axis=1)[unit, code]
    turns = stop[:, None] - share[:, None] * np.linspace(1, 0, 40 if grid.n_units < 2000 else 10)
    rim = 0.46 * np.stack([np.sin(2 * np.pi * turns), np.cos(2 * np.pi * turns)], axis=-1)
    wedges: Any = grid.coordinates[unit, None] + np.pad(rim, [(0, 0), (1, 0), (0, 0)])
    pies = PolyCollection(wedges, facecolors=classes.colors[code], linewidths=0, gid="shares")
    pies.set_in_layout(False)
    ax.add_collection(pies, autolim=False)


def _draw_rings(ax: Axes, places: Doubles, diameter: float, *, on_color: bool = False) -> None:
    ring = partial(_circles, ax, places, diameter, facecolors="none")
    if on_color:
        ring(edgecolors="white", linewidths=1.7)
    ring(edgecolors=colors.INK, linewidths=0.6, gid="novel")


def _circles(ax: Axes, places: Doubles, diameter: float, **style: Any) -> EllipseCollection:
    """Draw circles that keep their size relative to the cells."""
    circles = EllipseCollection(
        diameter, diameter, 0, units="xy", offsets=places, offset_transform=ax.transData, **style
    )
    circles.set_in_layout(False)
    ax.add_collection(circles, autolim=False)
    return circles


def _marker(**style: Any) -> Line2D:
    return Line2D([], [], marker="o", linestyle="", **style)
