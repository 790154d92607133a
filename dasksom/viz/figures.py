"""Figures, colour bars and legends. Nothing here changes matplotlib's settings."""

import math
from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LogNorm
from matplotlib.ticker import MaxNLocator

from dasksom.core.errors import DasksomError
from dasksom.viz.colors import Scale
from dasksom.viz.naming import shortened

MAX_PANELS = 36

_MAX_LABEL = 40
_FLAT = 2.6  # a panel this much wider than high has its colour bar beneath it
_LEGEND_ROWS = 20


def plain(text: object) -> str:
    """Return users' text so that matplotlib shows it as it is, shortened in the middle if long."""
    return shortened(" ".join(str(text).split()), _MAX_LABEL).replace("$", r"\$")


def panels(
    n: int, size: tuple[float, float], ax: Any, *, columns: int = 3, beside: float = 0.0
) -> list[Axes]:
    """Return `n` axes: the given ones, or new ones of `size` inches with room `beside` them."""
    if ax is not None:
        given = list(np.ravel(ax))
        if len(given) != n:
            raise DasksomError(f"This plot has {n} panels, but ax= holds {len(given)} axes.")
        return given
    if not 0 < n <= MAX_PANELS:
        raise DasksomError(f"A plot can have 1 to {MAX_PANELS} panels, but this would have {n}.")
    rows = math.ceil(n / max(columns, math.isqrt(n)))
    columns = math.ceil(n / rows)
    figure = plt.figure(figsize=(columns * size[0] + beside, rows * size[1]), layout="compressed")
    return [figure.add_subplot(rows, columns, number + 1) for number in range(n)]


def shaped_panels(
    n: int, aspect: float, ax: Any, *, beside: float = 0.0, bars: bool = True, min_height: float = 0
) -> list[Axes]:
    """Return axes for pictures `aspect` times as wide as high, perhaps with colour bars."""
    longest = 5.4 if n == 1 else 3.0
    width = min(longest * (1.3 if aspect > _FLAT else 1), 0.85 * longest * aspect)
    height = width / aspect
    if bars:
        width, height = (width, height + 0.8) if aspect > _FLAT else (width + 1.1, height)
    size = max(width + 0.8, 2.6), max(height + 1.0, min_height)
    return panels(n, size, ax, columns=2 if aspect > _FLAT else 3, beside=beside)


def one_or_all(axes: Sequence[Axes]) -> Any:
    """Return a single panel as it is, and several as an array."""
    return axes[0] if len(axes) == 1 else np.array(axes, object)


def color_bar(axes: Sequence[Axes], scale: Scale, label: str, *, whole: bool = False) -> None:
    """Put one labelled bar beside some panels, as long as their side. `whole` is for counts."""
    ax, options = axes[-1], dict[str, Any](ax=list(axes), pad=0.02)
    aspect = abs(np.diff(ax.get_xlim())[0] / np.diff(ax.get_ylim())[0])
    if aspect > _FLAT:
        options = {"ax": list(axes), "location": "bottom", "aspect": 40, "shrink": 0.7}
    elif len(axes) == 1:
        options = {"cax": ax.inset_axes((1 + 0.04 / aspect, 0, 0.05 / aspect, 1))}
    mappable = ScalarMappable(scale.norm, scale.cmap)
    bar = ax.figure.colorbar(mappable, label=label, extend=scale.extend, **options)
    bar.outline.set_linewidth(0.5)
    if whole and not isinstance(scale.norm, LogNorm):
        bar.locator = MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10])


def legend_size(labels: Sequence[str]) -> tuple[float, float]:
    """Estimate the width and height in inches that `side_legend` needs, with the margins."""
    columns = math.ceil(len(labels) / _LEGEND_ROWS)
    width = columns * (0.7 + 0.075 * max(map(len, labels), default=0))
    return width, 1.0 + 0.19 * min(len(labels), _LEGEND_ROWS)


def side_legend(
    ax: Axes, handles: Sequence[Artist], labels: Sequence[str], title: str = ""
) -> None:
    """Put a legend to the right of a panel."""
    legend = ax.legend(
        handles,
        [" "] * len(labels),
        title=title or None,
        loc="center left",
        bbox_to_anchor=(1.01, 0.5),
        ncols=math.ceil(len(labels) / _LEGEND_ROWS),
        alignment="left",
        frameon=False,
        fontsize="small",
        handlelength=1.2,
    )
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set_text(label)  # given at once, a label that starts with "_" would be dropped


def open_frame(ax: Axes) -> None:
    """Leave a chart only its left and bottom lines."""
    ax.spines[["top", "right"]].set_visible(False)
