"""Plots of the prototypes: as spectra, and one channel at a time."""

import difflib
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from dasksom.core.arrays import Doubles, Integers
from dasksom.core.errors import DasksomError
from dasksom.core.palette import category_colors
from dasksom.model.trained import TrainedMap
from dasksom.viz import figures, lattice
from dasksom.viz.axis import SpectralAxis, spectral_axes
from dasksom.viz.layers import values_layer

N_DEFAULT = 6

_FEW_CHANNELS = 40
_SAMPLED_UNITS = 400


def draw_prototypes(
    trained: TrainedMap, units: Any, layer: str | None, centered: bool | None, ax: Any
) -> list[Axes]:
    """Draw some units' prototypes, in one panel for each layer."""
    grid, axes = trained.grid, spectral_axes(trained.recipe, layer)
    units = most_different_units(trained) if units is None else np.ravel(units)
    if (
        not units.size
        or units.dtype.kind not in "iu"
        or not ((units >= 0) & (units < grid.n_units)).all()
    ):
        raise DasksomError(f"units must be whole numbers from 0 to {grid.n_units - 1}: {units}.")
    labels = [f"{unit} ({unit % grid.xdim}, {unit // grid.xdim})" for unit in units]
    width, height = figures.legend_size(labels)
    are_named = any(axis.layer.channels.are_named for axis in axes)
    size = 6.6, max(3.6 if len(axes) == 1 else 2.6, height) + 0.7 * are_named
    panels = figures.panels(len(axes), size, ax, columns=1, beside=max(width, 1.5))
    for panel, axis in zip(panels, axes, strict=True):
        x = np.append(axis.positions, np.nan)[axis.trace]
        style: Any = {"marker": "o", "markersize": 3} if len(x) < _FEW_CHANNELS else {}
        values, label = trained.prototypes[units, axis.span], axis.value_label
        if axis.layer.channels.are_named if centered is None else centered:
            values, label = values - trained.space.center[axis.span], "difference from the mean"
        lines = []
        for unit, own, color in zip(units, values, category_colors(len(units)), strict=True):
            y = np.append(own, np.nan)[axis.trace]
            lines += panel.plot(x, y, color=color, linewidth=1, gid=f"unit-{unit}", **style)
        _lay_out_axis(panel, axis)
        panel.set_ylabel(label)
        panel.set_title(figures.plain(axis.layer.name) or "Prototypes")
    figures.side_legend(panels[0], lines, labels, "unit (column, row)")
    return panels


def most_different_units(trained: TrainedMap) -> Integers:
    """Pick occupied units one by one, each as far as can be from those picked before."""
    values, is_free = trained.training_prototypes, trained.quality.count > 0
    norms = np.einsum("uc,uc->u", values, values)
    chosen: list[int] = []
    nearest = norms  # the first is the farthest from the data's mean
    while len(chosen) < N_DEFAULT and is_free.any():
        unit = int(np.where(is_free, nearest, -np.inf).argmax())
        squares = norms + norms[unit] - 2 * (values @ values[unit])
        nearest = np.minimum(nearest, squares) if chosen else squares
        chosen.append(unit)
        is_free[unit] = False
    return np.sort(chosen)


def draw_components(trained: TrainedMap, channels: Any, layer: str | None, ax: Any) -> list[Axes]:
    """Draw the prototypes' values in some channels, each as a map."""
    axes = spectral_axes(trained.recipe, layer)
    if channels is None:
        n_each = max(1, (N_DEFAULT if ax is None else np.size(ax)) // len(axes))
        chosen = [(axis, at) for axis in axes for at in telling_channels(trained, axis, n_each)]
    else:
        chosen = [_find(axes, item) for item in np.ravel(np.array(channels, object))]
    panels = figures.shaped_panels(len(chosen), lattice.aspect(trained.grid), ax)
    for panel, (axis, at) in zip(panels, chosen, strict=True):
        values = trained.prototypes[:, axis.span][:, at]
        title = figures.plain(": ".join(filter(None, [axis.layer.name, axis.names[at]])))
        values_layer(values, title, axis.value_label).draw(panel, trained.grid)
    return panels


def telling_channels(trained: TrainedMap, axis: SpectralAxis, n: int) -> list[int]:
    """Pick channels one by one, each varying most in a way that the earlier ones do not explain."""
    step = -(-trained.grid.n_units // _SAMPLED_UNITS)
    rest = trained.space.frame.enter(trained.prototypes[::step])[:, axis.span]
    rest = rest - rest.mean(axis=0)
    chosen: list[int] = []
    for _ in range(min(n, rest.shape[1])):
        spreads = np.einsum("uc,uc->c", rest, rest)
        spreads[chosen] = -1
        chosen.append(at := int(spreads.argmax()))
        rest -= np.outer(rest[:, at], rest[:, at] @ rest / (spreads[at] or 1))
    return sorted(chosen, key=lambda at: axis.positions[at])


def _find(axes: Sequence[SpectralAxis], item: Any) -> tuple[SpectralAxis, int]:
    """Find a variable by its name, or the channel in use that is nearest to a wavelength."""
    named = [axis for axis in axes if axis.layer.channels.are_named]
    found = [(axis, axis.names.index(str(item))) for axis in named if str(item) in axis.names]
    for axis in axes if not found and _is_number(item) else ():
        margin = np.ptp(axis.positions) / max(1, len(axis.positions) - 1)
        if axis.positions.min() - margin <= float(item) <= axis.positions.max() + margin:
            found.append((axis, int(np.abs(axis.positions - float(item)).argmin())))
    if len(found) == 1:
        return found[0]
    if found:
        layers = [axis.layer.name for axis, _ in found]
        raise DasksomError(f"{item!r} is in the layers {layers}. Choose one with layer=.")
    in_use = "; ".join(axis.layer.channels.subset(axis.layer.kept).describe() for axis in axes)
    close = difflib.get_close_matches(str(item), [name for axis in named for name in axis.names], 1)
    hint = f" Did you mean {close[0]!r}?" if close else ""
    raise DasksomError(f"{item!r} is not among the channels that the map uses ({in_use}).{hint}")


def _is_number(item: Any) -> bool:
    try:
        float(item)
    except (TypeError, ValueError):
        return False
    return True


def _lay_out_axis(ax: Axes, axis: SpectralAxis) -> None:
    figures.open_frame(ax)
    ax.margins(x=0.01)
    ax.set_xlabel(figures.plain(axis.label))
    ticks, labels = axis.ticks()
    if axis.layer.channels.are_named:
        ax.set_xticks(ticks, map(figures.plain, labels), rotation=90, size="small")
        if len(ticks) < len(axis.names):
            ax.set_xlabel(f"variable ({len(ticks)} of {len(axis.names)} are labelled)")
    elif len(axis.windows) > 1:
        ends, shares = axis.knots
        ax.set_xscale("function", functions=(_through(ends, shares), _through(shares, ends)))
        ax.set_xticks(ticks, labels)
        ax.set_xlim(ends[0], ends[-1])
        for gap in ends[1:-1].reshape(-1, 2):
            ax.axvspan(*gap, color="#f0f0f0", linewidth=0)
            slashes: Any = {"marker": [(-1, -2), (1, 2)], "ms": 9, "ls": "", "color": "black"}
            ax.plot(gap, [0, 0], transform=ax.get_xaxis_transform(), clip_on=False, **slashes)
    elif axis.layer.channels.labels is None:
        ax.set_xticks(ticks)


def _through(x: Doubles, y: Doubles) -> Any:
    """Return the broken line through some points, which goes on beyond its ends."""
    x, y = (np.concatenate([[v[0] - np.ptp(v)], v, [v[-1] + np.ptp(v)]]) for v in (x, y))
    return lambda values: np.interp(values, x, y)
