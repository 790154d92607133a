"""Plots of how training went, and of how well the spectra fit."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.ticker import MaxNLocator
from sklearn.decomposition import PCA

from dasksom.analysis.mapper import Mapper
from dasksom.analysis.preview import preview, strides
from dasksom.core.arrays import Doubles
from dasksom.core.errors import DasksomError
from dasksom.model.trained import TrainedMap
from dasksom.viz import figures
from dasksom.viz.colors import ACCENT, ALERT, FAINT, INK, unit_colors

CURVES = {
    "qe": "mean quantization error",
    "change": "mean movement of prototypes",
    "radius": "neighbourhood radius",
}

_MAX_PATHS = 150
_MAX_ERRORS = 10**6


def draw_history(trained: TrainedMap, ax: Any) -> list[Axes]:
    """Draw each curve over the epochs, and the prototypes' paths if they were recorded."""
    history = trained.history
    if not len(history.qe):
        raise DasksomError("The map has no history: it was fitted with epochs=0.")
    has_paths = history.prototypes is not None
    size = (4.0, 3.2) if has_paths else (3.3, 2.9)
    panels = figures.panels(len(CURVES) + has_paths, size, ax)
    for panel, (name, label) in zip(panels, CURVES.items(), strict=False):
        values = getattr(history, name)
        panel.plot(values, color=ACCENT, marker="o" if len(values) <= 20 else "", markersize=3)
        panel.set(xlabel="epoch", ylabel=label)
        panel.xaxis.set_major_locator(
            MaxNLocator(5, integer=True, steps=[1, 2, 5, 10], min_n_ticks=1)
        )
        if name == "change" and values.min() > 0 and values.max() > 30 * values.min():
            panel.set_yscale("log")
        else:
            panel.set_ylim(0, 1.05 * values.max() or 1)
    if history.prototypes is not None:
        _draw_paths(panels[-1], trained, history.prototypes)
    for panel in panels:
        figures.open_frame(panel)
    return panels


def _draw_paths(ax: Axes, trained: TrainedMap, recorded: Doubles) -> None:
    grid, enter = trained.grid, trained.space.frame.enter
    step = int(np.ceil(np.sqrt(grid.n_units / _MAX_PATHS)))
    units = np.arange(grid.n_units).reshape(grid.ydim, grid.xdim)[::step, ::step].ravel()
    plane = PCA(2, random_state=0).fit(enter(trained.prototypes[units]))
    paths = np.stack([plane.transform(enter(epoch[units])) for epoch in recorded], axis=1)
    colors = unit_colors(grid)[units]
    ax.add_collection(LineCollection(list(paths), colors=colors, linewidths=0.7, gid="paths"))
    x, y = paths[:, -1].T
    ax.scatter(x, y, s=14, c=colors, edgecolors=INK, linewidths=0.4, zorder=3)
    ax.set(xlabel="first principal axis", ylabel="second principal axis")
    ax.set_title("Paths of prototypes (dots: last epoch)", size="medium")


def draw_errors(trained: TrainedMap, mapper: Mapper | None, ax: Axes | None) -> Axes:
    """Draw the training errors' histogram, from the map's quantiles, and that of other spectra."""
    quality = trained.quality
    errors, novel_shares = [quality.qe_quantiles], [quality.n_novel / trained.n_spectra]
    if mapper is not None:
        seen = preview(mapper, strides(mapper.inputs, _MAX_ERRORS, _MAX_ERRORS))
        errors.append(seen.shown.errors)
        novel_shares.append(seen.novel.sum() / seen.hits.sum())
    edges = _bin_edges(np.concatenate(errors), quality.cutoff, trained.n_spectra)
    (ax,) = figures.panels(1, (6.2, 3.7), ax)
    styles: Any = [
        {"fill": True, "color": ACCENT if mapper is None else FAINT, "gid": "training"},
        {"color": ACCENT, "linewidth": 1.5, "gid": "given"},
    ]
    for values, novel, style in zip(errors, novel_shares, styles, strict=False):
        counts = np.histogram(values.clip(max=edges[-1]), edges)[0]
        label = f"{style['gid']} spectra ({novel:.1%} novel)"
        ax.stairs(100 * counts / max(1, len(values)), edges, label=label, **style)
    ax.axvline(quality.cutoff, color=ALERT, linestyle="--", label=f"cut-off ({quality.cutoff:.4g})")
    overflows = any((values > edges[-1]).any() for values in errors)
    ax.set_xlabel("quantization error" + " (the last bar holds all larger ones)" * overflows)
    ax.set_ylabel("share of spectra (%)")
    ax.legend(frameon=False, fontsize="small", loc="lower left", bbox_to_anchor=(0, 1), ncols=2)
    figures.open_frame(ax)
    return ax


def _bin_edges(errors: Doubles, cutoff: float, n_spectra: int) -> Doubles:
    """Return even bins that leave a long tail out, with the cut-off on an edge."""
    top = max(min(np.quantile(errors, 0.995), 4 * max(cutoff, np.median(errors))), 1.2 * cutoff)
    top = top or errors.max() or 1.0
    low = min(errors.min(), cutoff)
    width = (top - low) / np.clip(2 * np.sqrt(n_spectra), 10, 60)
    steps = np.arange(np.floor((low - cutoff) / width - 1e-9), np.ceil((top - cutoff) / width) + 1)
    edges: Doubles = cutoff + width * steps
    return edges
