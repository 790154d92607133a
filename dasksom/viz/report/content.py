"""What the report knows about the map, as JSON values."""

from typing import Any

import numpy as np
from matplotlib.colors import LogNorm, Normalize, to_hex

from dasksom.core.arrays import Doubles, Integers
from dasksom.model.trained import TrainedMap
from dasksom.viz import colors, lattice
from dasksom.viz.axis import SpectralAxis, spectral_axes
from dasksom.viz.clusters import Clusters
from dasksom.viz.codebook import telling_channels
from dasksom.viz.colors import Scale
from dasksom.viz.layers import UnitLayer, counts_layer, unit_layers
from dasksom.viz.report.packing import Codebook, packed
from dasksom.viz.training import CURVES

_MAX_EPOCHS = 2000


def describe_map(
    trained: TrainedMap, codebook: Codebook, clusters: Clusters | None, hits: Integers | None
) -> dict[str, Any]:
    """Describe the grid, its layers, the prototypes and the training."""
    grid, layers = trained.grid, list(unit_layers(trained).values())
    if hits is not None and not np.array_equal(hits, trained.quality.count):
        layers.append(counts_layer(hits, "Counts of these data", "spectra of these data"))
    step = -(-len(trained.history.qe) // _MAX_EPOCHS) or 1
    return {
        "grid": {
            "columns": grid.xdim,
            "rows": grid.ydim,
            "shift": grid.is_hexagonal / 2,
            "rowHeight": lattice.row_height(grid),
            "toroidal": grid.toroidal,
            "corners": lattice.corners(grid).tolist(),
            "bounds": lattice.bounds(grid).tolist(),
        },
        "unitColors": _bytes(colors.unit_colors(grid)),
        "layers": [_layer(layer) for layer in layers],
        "clusters": clusters and _clusters(trained, clusters),
        "codebook": codebook.as_json(),
        "center": packed(trained.space.center, "f8"),
        "scale": packed(trained.space.scale, "f8"),
        "valueColors": _palette(colors.VALUES),
        "axes": [_axis(trained, axis) for axis in spectral_axes(trained.recipe)],
        "cutoff": trained.quality.cutoff,
        "epochs": list(range(0, len(trained.history.qe), step)),
        "history": [
            {"label": label, "values": packed(getattr(trained.history, name)[::step], "f8")}
            for name, label in CURVES.items()
        ],
    }


def describe_scale(scale: Scale, label: str) -> dict[str, Any]:
    """Describe how numbers become colours."""
    return {
        "label": label,
        "low": scale.norm.vmin,
        "high": scale.norm.vmax,
        "isLog": isinstance(scale.norm, LogNorm),
        "isClipped": scale.extend != "neither",
        "palette": _palette(scale.cmap),
    }


def _layer(layer: UnitLayer) -> dict[str, Any]:
    scale = describe_scale(layer.scale, layer.label)
    values = packed(layer.values, "f8" if layer.is_count else "f4")
    return {"title": layer.title, "values": values, "isCount": layer.is_count, "scale": scale}


def _clusters(trained: TrainedMap, clusters: Clusters) -> dict[str, Any]:
    return {
        "codes": packed(clusters.codes, "i4"),
        "names": clusters.names,
        "colors": [to_hex(color) for color in clusters.colors],
        "borders": packed(lattice.borders(trained.grid, clusters.codes), "f4"),
    }


def _axis(trained: TrainedMap, axis: SpectralAxis) -> dict[str, Any]:
    ticks, labels = axis.ticks()
    return {
        "layer": axis.layer.name,
        "start": axis.span.start,
        "label": axis.label,
        "valueLabel": axis.value_label,
        "names": axis.names,
        "places": packed(np.interp(axis.positions, *axis.knots), "f4"),
        "trace": packed(axis.trace, "i4"),
        "ticks": list(zip(np.interp(ticks, *axis.knots).tolist(), labels, strict=True)),
        "cuts": axis.knots[1][1:-1].reshape(-1, 2).tolist(),
        "telling": telling_channels(trained, axis, 1)[0],
    }


def _palette(cmap: str) -> dict[str, str]:
    return _bytes(Scale(cmap, Normalize(0, 255)).colors(np.arange(256.0)))


def _bytes(rgb: Doubles) -> dict[str, str]:
    return packed(np.rint(255 * rgb), "u1")
