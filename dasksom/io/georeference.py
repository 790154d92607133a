"""Where the pixels of a raster lie, as coordinates."""

import threading
import warnings
from typing import Any

import numpy as np

from dasksom.io.extras import require

_OPENING = threading.Lock()  # warnings filters are shared by all threads


def open_raster(path: str, **options: Any) -> Any:
    """Open a rasterio dataset, without a warning if it has no place on Earth."""
    rasterio = require("rasterio", extra="geotiff", purpose="Reading GeoTIFF or map info")
    with _OPENING, warnings.catch_warnings():
        warnings.simplefilter("ignore", rasterio.errors.NotGeoreferencedWarning)
        return rasterio.open(path, **options)


def grid_coords(crs: Any, transform: Any, shape: tuple[int, ...]) -> dict[str, Any]:
    """Return ``spatial_ref`` and, unless the grid is rotated, the pixel centres ``y`` and ``x``."""
    if not crs and transform.is_identity:
        return {}
    attrs = {"GeoTransform": " ".join(map(repr, transform.to_gdal()))}
    if crs:
        attrs["crs_wkt"] = crs.to_wkt()
    coords: dict[str, Any] = {"spatial_ref": ((), 0, attrs)}
    if transform.b == transform.d == 0:
        coords["y"] = transform.f + transform.e * (np.arange(shape[0]) + 0.5)
        coords["x"] = transform.c + transform.a * (np.arange(shape[1]) + 0.5)
    return coords


def map_info_coords(fields: dict[str, str], shape: tuple[int, ...]) -> dict[str, Any]:
    """Return the `grid_coords` that ENVI's "map info" and its companion fields describe.

    GDAL interprets them, on a stand-in of one pixel, so a result lies where QGIS puts its input.
    """
    rasterio = require("rasterio", extra="geotiff", purpose="Reading map info")
    header = "ENVI\nsamples = 1\nlines = 1\nbands = 1\ndata type = 4\n"
    header += "".join(f"{key} = {{{value}}}\n" for key, value in fields.items())
    with rasterio.MemoryFile(bytes(4), filename="pixel.img") as pixel:
        folder = pixel.name.split("/")[-2]
        with (
            rasterio.MemoryFile(header.encode(), dirname=folder, filename="pixel.hdr"),
            open_raster(pixel.name, driver="ENVI") as dataset,
        ):
            return grid_coords(dataset.crs, dataset.transform, shape)
