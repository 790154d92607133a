"""Scenes as images, coloured by what the map says about each pixel."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import ScaledTranslation
from numpy.typing import NDArray

from dasksom.analysis.mapper import Mapper
from dasksom.analysis.preview import Stride, preview, strides
from dasksom.core.arrays import Doubles, Integers
from dasksom.core.errors import DasksomError
from dasksom.core.grid import Grid
from dasksom.model.inputs import Inputs
from dasksom.viz import colors, figures, lattice
from dasksom.viz.clusters import Clusters
from dasksom.viz.colors import Scale
from dasksom.viz.naming import scene_names

TITLES = {
    "units": "Best-matching unit",
    "clusters": "Cluster",
    "qe": "Quantization error",
    "novelty": "Novel spectra",
    "stability": "Stability",
}

_KEY_INCHES = 2.0


def draw_image(
    mapper: Mapper, show: str, clusters: Clusters | None, stability: Any, max_pixels: int, ax: Any
) -> list[Axes]:
    """Draw each scene in a panel, with one key for all."""
    inputs, trained = mapper.inputs, mapper.trained
    steps = strides(inputs, max_pixels)
    for scene, stride in zip(inputs.scenes, steps, strict=True):
        if not stride.image_axes:
            raise DasksomError(
                f"An image needs two leading dimensions, but {scene.main.name} has "
                f"{dict(zip(scene.main.dims, stride.shape, strict=False))}. Select one image from "
                "it, or use the mapping plot for a table."
            )
    if show == "stability":
        images = _strided_stability(stability, steps)
    else:
        shown = preview(mapper, steps).shown
        units, images = map(list, zip(*map(shown.spread_over, steps), strict=True))

    scale, labels = None, ["ordinary", "novel"]
    if show == "units":
        images = [_painted(own, colors.unit_colors(trained.grid)) for own in units]
    elif show == "clusters" and clusters:
        images = [_painted(own, clusters.colors[clusters.codes]) for own in units]
        labels = clusters.labels
    elif show == "novelty":
        palette = np.array([to_rgb(colors.FAINT), to_rgb(colors.ALERT)])
        cutoff = trained.quality.cutoff
        images = [_painted(np.where(np.isnan(qe), -1, qe > cutoff), palette) for qe in images]
    else:
        everything = np.concatenate([image.ravel() for image in images])
        scale = Scale.spanning(everything, colors.VALUES)
        if show == "qe":
            scale = Scale.spanning(everything, colors.ERRORS, clip=0.01)

    height, width = (steps[0].shape[axis] for axis in steps[0].image_axes)
    beside = len(steps) > 1 if scale else figures.legend_size(labels)[0]
    panels = figures.shaped_panels(
        len(steps),
        width / height,
        ax,
        beside=_KEY_INCHES + 0.8 if show == "units" else beside,
        bars=scale is not None and len(steps) == 1,
        min_height=0 if scale else max(figures.legend_size(labels)[1], _KEY_INCHES + 0.8),
    )
    _draw_panels(panels, inputs, steps, images, scale, TITLES[show])
    rightmost = max(panels, key=lambda panel: panel.get_position().x1)
    if scale:
        figures.color_bar(panels, scale, TITLES[show].lower())
    elif show == "units":
        _draw_key(rightmost, trained.grid, clusters)
    elif show == "clusters" and clusters:
        clusters.legend(rightmost)
    else:
        figures.side_legend(rightmost, [Patch(color=color) for color in palette], labels)
    return panels


def _painted(codes: Integers, palette: Doubles) -> NDArray[np.uint8]:
    """Look colours up as RGBA bytes; -1 is transparent."""
    table = np.pad(np.column_stack([palette, np.ones(len(palette))]), [(0, 1), (0, 0)])
    return np.take(np.rint(255 * table).astype(np.uint8), codes, axis=0)


def _strided_stability(stability: Any, steps: Sequence[Stride]) -> list[NDArray[Any]]:
    if isinstance(stability, xr.Dataset):
        stability = [one for name, one in stability.items() if str(name).startswith("per_spectrum")]
    arrays = stability if isinstance(stability, list) else [stability]
    if [np.shape(array) for array in arrays] != [stride.shape for stride in steps]:
        raise DasksomError(
            "An image of stability needs stability=dasksom.stability(som, X), for the same X."
        )
    return [
        np.asarray(array[(slice(None, None, stride.step),) * len(stride.shape)], float)
        for array, stride in zip(arrays, steps, strict=True)
    ]


def _draw_panels(
    panels: Sequence[Axes],
    inputs: Inputs,
    steps: Sequence[Stride],
    images: Sequence[NDArray[Any]],
    scale: Scale | None,
    title: str,
) -> None:
    style: Any = {"cmap": scale.cmap, "norm": scale.norm} if scale else {}
    names = scene_names(inputs) if len(panels) > 1 else [title]
    for ax, scene, stride, image, name in zip(
        panels, inputs.scenes, steps, images, names, strict=True
    ):
        down, across = stride.image_axes
        rows, columns = stride.shown_shape[down], stride.shown_shape[across]
        ax.imshow(
            image.reshape(rows, columns, *image.shape[len(stride.shape) :]),
            extent=(-0.5, columns * stride.step - 0.5, rows * stride.step - 0.5, -0.5),
            origin="upper",
            aspect="equal",
            interpolation="nearest",
            **style,
        )
        ax.set(xlim=(-0.5, stride.shape[across] - 0.5), ylim=(stride.shape[down] - 0.5, -0.5))
        for axis, number in ((ax.xaxis, across), (ax.yaxis, down)):
            axis.set_label_text(f"{figures.plain(scene.main.dims[number])} (pixel)")
            locator = MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10], min_n_ticks=1)
            axis.set_major_locator(locator)
        sampling = f"\n(1 in {stride.step} rows and columns)" * (stride.step > 1)
        ax.set_title(figures.plain(name) + sampling)
        ax.tick_params(labelsize="small")
        ax.grid(False)


def _draw_key(ax: Axes, grid: Grid, clusters: Clusters | None) -> None:
    """Put the map beside a panel, as the legend of its colours."""
    right_edge = ScaledTranslation(1, 0.5, ax.transAxes)  # type: ignore[arg-type]
    inches = ax.figure.dpi_scale_trans + right_edge
    key = ax.inset_axes((0.6, -_KEY_INCHES / 2, _KEY_INCHES, _KEY_INCHES), transform=inches)
    lattice.draw_cells(key, grid, colors.unit_colors(grid))
    lattice.draw_borders(key, grid, clusters and clusters.codes)
    key.set_title("The map", size="medium")
