"""``dasksom info``."""

import math
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument

from dasksom.cli.console import Console, columns, size_in_words
from dasksom.cli.data import Reading

if TYPE_CHECKING:
    from dasksom.io.source import Source
    from dasksom.model.trained import TrainedMap

Description = tuple[dict[str, Any], list[str]]
"""Figures for programs, and lines for people."""

_MOST_LISTED = 12


def info(
    *,
    path: Annotated[str, Argument(metavar="INPUT|MODEL", help="Spectra, or a trained map.")],
    console: Console,
    reading: Reading,
) -> None:
    """Show how a file of spectra is understood, or sum up a map."""
    from dasksom.io.opening import is_scene_list, open_sources
    from dasksom.model import file

    request = reading.request()
    if file.is_model(path):
        console.result(*describe_model(file.load(path, request.storage_options)))
        return
    scenes = [_describe_source(source) for source in open_sources(path, request)]
    figures = {"scenes": [own for own, _ in scenes]} if is_scene_list(path) else scenes[0][0]
    console.result(figures, [line for _, lines in scenes for line in lines])


def describe_model(trained: "TrainedMap") -> Description:
    """Sum up a map."""
    from dasksom.model.summary import figures, summary_rows

    return figures(trained), ["Self-organizing map", *columns(summary_rows(trained))]


def _describe_source(source: "Source") -> Description:
    import numpy as np

    from dasksom.io.regions import chunks_of
    from dasksom.model.channels import Channels

    data, encoding, channels = source.data, source.encoding, Channels.of(source)
    coords = source.leading_coords
    is_chunked = not isinstance(data, np.ndarray) and math.prod(chunks_of(data)[:-1]) > 1
    crs = coords["spatial_ref"].attrs.get("crs_wkt") if "spatial_ref" in coords else None
    figures: dict[str, Any] = {
        "name": source.name,
        "shape": data.shape,
        "dims": source.dims,
        "n_spectra": math.prod(source.leading_shape),
        "n_channels": channels.size,
        "dtype": data.dtype.name,
        "bytes": math.prod(data.shape) * data.dtype.itemsize,
        "chunks": chunks_of(data) if is_chunked else None,
        "band_dim": channels.dim,
        "band_range": None if channels.labels is None else channels.labels[[0, -1]],
        "band_units": channels.units or None,
        "bad_bands": np.flatnonzero(source.bad_bands),
        "nodata": encoding.nodata,
        "scale": encoding.scale,
        "offset": encoding.offset,
        "side_columns": [str(name) for name in coords if coords[name].ndim],
        "crs": crs,
    }
    shape = " x ".join(map("{:,} {}".format, data.shape, source.dims))
    values = f"{data.dtype.name}, {size_in_words(figures['bytes'])}"
    if encoding.rescales:
        values += f", times {_listing(encoding.scale)} plus {_listing(encoding.offset)}"
    bad = channels.positions[source.bad_bands]
    rows = {
        "shape": f"{shape}: {figures['n_spectra']:,} spectra",
        "spectral axis": channels.describe() + ", unlabelled" * (channels.labels is None),
        "values": values,
        "no-data": _listing(encoding.nodata) or "none declared",
        "bad bands": f"{len(bad)}: {_listing(bad)}" if len(bad) else "none",
        "side columns": _listing(figures["side_columns"]) or "none",
        "chunks": " x ".join(map(str, figures["chunks"] or ())) or "none",
    }
    if crs:
        rows["georeferenced"] = crs.split('"')[1] if '"' in crs else crs
    return figures, [source.name, *columns(rows.items())]


def _listing(values: Any) -> str:
    items = list(values) if hasattr(values, "__len__") else [values]
    words = [f"{item:g}" if isinstance(item, float) else str(item) for item in items]
    return ", ".join(words[:_MOST_LISTED] + ["..."] * (len(words) > _MOST_LISTED))
