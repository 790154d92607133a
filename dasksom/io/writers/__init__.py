"""Results for each spectrum, written in the format that the path's suffix names."""

from collections.abc import Iterable
from pathlib import Path

import xarray as xr

from dasksom.core.errors import DasksomError
from dasksom.io.atomic import PathLike, check_output
from dasksom.io.extras import require
from dasksom.io.location import suffix_of
from dasksom.io.source import Source
from dasksom.io.writers import geotiff, stores, tables
from dasksom.io.writers.blocks import Watch
from dasksom.io.writers.prototypes import write_prototypes

__all__ = ["check_result", "earlier_companions", "result_files", "write_prototypes", "write_result"]

_WRITERS = {
    ".zarr": stores.write_zarr,
    ".nc": stores.write_netcdf,
    ".tif": geotiff.write_geotiff,
    ".tiff": geotiff.write_geotiff,
    ".csv": tables.write_csv,
}


def check_result(path: PathLike, source: Source) -> None:
    """Refuse, before the long work starts, a format that cannot hold the results for `source`."""
    _check_format(path, source.dims[:-1], source.leading_coords)


def result_files(path: PathLike, variables: Iterable[object]) -> list[Path]:
    """List what `write_result` writes for a Dataset with these variables."""
    has_companion = _is_geotiff(path) and "cluster" in variables
    return [Path(path), geotiff.cluster_file(Path(path))] if has_companion else [Path(path)]


def earlier_companions(paths: Iterable[PathLike]) -> list[Path]:
    """List the files that belong to earlier results at `paths`, and are replaced or removed too."""
    images = (Path(path) for path in paths if _is_geotiff(path))
    return [file for image in images for file in geotiff.earlier_clusters(image)]


def write_result(
    dataset: xr.Dataset, path: PathLike, *, overwrite: bool, watch: Watch = lambda block: None
) -> None:
    """Compute and write `dataset`, in bounded memory; the output appears whole or not at all.

    Parameters
    ----------
    dataset : xarray.Dataset
        Its variables share their dimensions and, if lazy, their chunks.
    path : path
        Ends in ``.zarr``, ``.nc``, ``.tif`` or ``.csv``.
    overwrite : bool
        Whether to replace an earlier output.
    watch : callable
        Is shown each block, as a dict of arrays, on its way to the output.
    """
    _check_format(path, next(iter(dataset.data_vars.values())).dims, dataset.coords)
    for file in result_files(path, dataset.data_vars):
        check_output(file, overwrite=overwrite)
    _WRITERS[suffix_of(str(path))](dataset, Path(path), watch)


def _is_geotiff(path: PathLike) -> bool:
    return _WRITERS.get(suffix_of(str(path))) is geotiff.write_geotiff


def _check_format(path: PathLike, dims: tuple[object, ...], coords: xr.Coordinates) -> None:
    writer = _WRITERS.get(suffix_of(str(path)))
    if writer is None:
        raise DasksomError(f"The output {path} must end in .zarr, .nc, .tif or .csv.")
    if writer is stores.write_netcdf:
        require("h5netcdf", extra="netcdf", purpose="Writing NetCDF")
    if writer is geotiff.write_geotiff:
        if len(dims) != 2:
            raise DasksomError(
                f"A GeoTIFF holds an image, but these results have the dimensions {dims}. "
                f"Write .csv, .nc or .zarr instead of {path}."
            )
        geotiff.georeferencing(coords, geotiff.image_dims(dims))
