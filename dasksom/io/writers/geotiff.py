"""GeoTIFF images that overlay their input in a GIS."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from dasksom.core.errors import DasksomError
from dasksom.core.palette import category_colors
from dasksom.io.atomic import replacing_file
from dasksom.io.extras import require
from dasksom.io.georeference import open_raster
from dasksom.io.writers.blocks import Watch, chunked_variables, computed_blocks

NO_CLUSTER = 2**16 - 1
_LAYOUT = {
    "driver": "GTiff",
    "tiled": True,
    "compress": "deflate",
    "zlevel": 1,
    "bigtiff": "if_safer",
}
_COMPANION_TAG = "DASKSOM_CLUSTERS_OF"
_CACHE_BYTES = 32 * 2**20
_EASTWARD = ("x", "lon", "longitude", "easting")
_NORTHWARD = ("y", "lat", "latitude", "northing")
_TOLERANCE = 0.05  # of a pixel


def cluster_file(path: Path) -> Path:
    """Name the companion image: a GeoTIFF can have a colour table only if it has one band."""
    return path.with_stem(f"{path.stem}_cluster")


def earlier_clusters(path: Path) -> list[Path]:
    """List the companion of the image that is now at `path`, if its tag proves it to be that."""
    companion = cluster_file(path.expanduser())
    if not (path.expanduser().is_file() and companion.is_file()):
        return []
    try:
        with open_raster(str(companion.absolute()), driver="GTiff") as image:
            return [companion] if image.tags().get(_COMPANION_TAG) == path.name else []
    except _rasterio().errors.RasterioIOError:  # no image at all
        return []


def write_geotiff(dataset: xr.Dataset, path: Path, watch: Watch) -> None:
    """Write each variable as a named float32 band, with NaN where a spectrum was skipped."""
    rasterio = _rasterio()
    dims = image_dims(next(iter(dataset.data_vars.values())).dims)
    variables = chunked_variables(dataset.transpose(*dims))
    height, width = (dataset.sizes[dim] for dim in dims)
    profile = {"height": height, "width": width, **_LAYOUT, **georeferencing(dataset.coords, dims)}

    stale = [] if "cluster" in variables else earlier_clusters(path)

    def create(target: Path, names: Sequence[str], dtype: str, nodata: float) -> Any:
        draft = str(drafts.enter_context(_replacing_image(target)))
        settings = {"count": len(names), "dtype": dtype, "nodata": nodata, **profile}
        created = images.enter_context(open_raster(draft, mode="w", **settings))
        created.descriptions = tuple(names)
        return created

    # Every image is closed before any takes its place.
    with ExitStack() as drafts, rasterio.Env(GDAL_CACHEMAX=_CACHE_BYTES), ExitStack() as images:
        image = create(path, list(variables), "float32", np.nan)
        clusters, n_clusters = None, 0
        if "cluster" in variables:
            clusters = create(cluster_file(path), ["cluster"], "uint16", NO_CLUSTER)
            clusters.update_tags(**{_COMPANION_TAG: path.name})
            # GDAL fixes the kind of image at the first write.
            clusters.write_colormap(1, _colours(1))
        for region, block in computed_blocks(variables, watch):
            window = rasterio.windows.Window.from_slices(*region)
            bands = np.stack(list(block.values()), dtype=np.float32)
            if "unit" in block:
                bands[:, block["unit"] < 0] = np.nan
            image.write(bands, window=window)
            if clusters is not None:
                labels = block["cluster"]
                clusters.write(labels.astype(np.uint16), 1, window=window)  # -1 wraps to no-data
                n_clusters = max(n_clusters, int(labels.max()) + 1)
        if clusters is not None:
            clusters.write_colormap(1, _colours(n_clusters))
    for companion in stale:
        companion.unlink()
        _remove_sidecars(companion)


@contextmanager
def _replacing_image(path: Path) -> Iterator[Path]:
    with replacing_file(path) as draft:
        yield draft
    _remove_sidecars(path)


def _remove_sidecars(path: Path) -> None:
    """Remove an earlier image's overviews and statistics, which a GIS would go on showing."""
    for suffix in (".ovr", ".aux.xml"):
        path.with_name(path.name + suffix).expanduser().unlink(missing_ok=True)


def image_dims(dims: Sequence[Any]) -> tuple[Any, Any]:
    """Return the dimension of the rows and that of the columns."""
    first, second = dims
    is_turned = str(first).lower() in _EASTWARD and str(second).lower() in _NORTHWARD
    return (second, first) if is_turned else (first, second)


def georeferencing(coords: xr.Coordinates, dims: tuple[Any, Any]) -> dict[str, Any]:
    """Return the CRS and the transform, as far as they are known.

    The coordinates overrule a stored transform, which goes stale when an image is cropped.
    """
    rasterio = _rasterio()
    attrs = coords["spatial_ref"].attrs if "spatial_ref" in coords else {}
    in_degrees = str(dims[0]).startswith("lat") and str(dims[1]).startswith("lon")
    crs = attrs.get("crs_wkt") or ("EPSG:4326" if in_degrees else None)
    stored = [float(term) for term in attrs.get("GeoTransform", "").split()]
    terms = stored or [0, 1, 0, 0, 0, 1]
    if terms[2] == terms[4] == 0 and all(
        dim in set(coords) and coords[dim].dtype.kind in "iuf" for dim in dims
    ):
        rows = _regular_axis(coords[dims[0]], terms[3], terms[5])
        columns = _regular_axis(coords[dims[1]], terms[0], terms[1])
        if rows and columns:
            stored = [columns[0], columns[1], 0, rows[0], 0, rows[1]]
        elif crs:
            raise DasksomError(
                f"A GeoTIFF needs evenly spaced {dims[0]} and {dims[1]}, and these are not. "
                "Write .nc or .zarr instead."
            )
    return {"crs": crs, "transform": rasterio.Affine.from_gdal(*stored)} if stored else {}


def _regular_axis(coord: xr.DataArray, edge: float, step: float) -> tuple[float, float] | None:
    """Return the outer edge and the step of pixel centres; the given ones if they fit."""
    centres = coord.to_numpy().astype(float)
    own_step = (centres[-1] - centres[0]) / (len(centres) - 1) if len(centres) > 1 else step
    for start, size, tolerance in (
        (edge, step, 1e-6),
        (centres[0] - own_step / 2, own_step, _TOLERANCE),
    ):
        expected = start + size * (np.arange(len(centres)) + 0.5)
        if size and np.abs(centres - expected).max() <= tolerance * abs(size):
            return start, size
    return None


def _colours(n_clusters: int) -> dict[int, tuple[int, ...]]:
    palette = np.rint(255 * category_colors(max(1, n_clusters))).astype(int)
    return {label: (*rgb, 255) for label, rgb in enumerate(palette.tolist())}


def _rasterio() -> Any:
    return require("rasterio", extra="geotiff", purpose="Writing GeoTIFF")
