"""Whatever users give as spectra, opened as sources."""

import glob
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd
import xarray as xr
import zarr

from dasksom.core.errors import DasksomError
from dasksom.io.arrays import from_array, from_data_array, from_dataset
from dasksom.io.choosing import too_few_axes
from dasksom.io.formats import open_path, without_envi_twins
from dasksom.io.formats.zarr import from_zarr
from dasksom.io.frames import from_frame
from dasksom.io.lazy import lazy_decoded
from dasksom.io.location import absolute, display_name, filesystem, is_url, reading
from dasksom.io.request import Request
from dasksom.io.source import Source


class NotNumbersError(DasksomError, TypeError):
    """An array of Python objects holds something that is no number."""


def open_spectra(
    source: Any,
    *,
    variable: str | None = None,
    band_dim: str | int | None = None,
    nodata: float | Sequence[float] | None = None,
    storage_options: Mapping[str, Any] | None = None,
    side_columns: Sequence[str] | None = None,
    orientation: Literal["rows", "columns"] | None = None,
    decimal: Literal[".", ","] | None = None,
) -> xr.DataArray:
    """Open one scene or table of spectra, lazily.

    Parameters
    ----------
    source : path, URL, array or DataFrame
        A file or store in any supported format, or a NumPy, Dask, Zarr, xarray or pandas object.
    variable : str, optional
        The array to read, where there are several.
    band_dim : str or int, optional
        The spectral dimension. By default it is the one named band, wavelength, channel or the
        like, or else the last of an unnamed array.
    nodata : float or sequence of float, optional
        Stored values that mark a missing one, beside those that the file declares.
    storage_options : mapping, optional
        For fsspec, such as the keys of a bucket.
    side_columns : sequence of str, optional
        The columns of a table that are not channels.
    orientation : {"rows", "columns"}, optional
        Where a table has its spectra.
    decimal : {".", ","}, optional
        A table's decimal mark, where its numbers leave that open.

    Returns
    -------
    xarray.DataArray
        Decoded values, with NaN for no-data and the spectral dimension last. Wavelengths, sample
        names, side columns and georeferencing are coordinates. Bad bands keep their values, and
        are flagged by the coordinate ``bad_band``.
    """
    if is_scene_list(source):
        raise DasksomError("open_spectra opens one scene. Call it for each, or give fit the list.")
    request = Request(
        variable, band_dim, nodata, storage_options, side_columns, orientation, decimal
    )
    (opened,) = open_sources(source, request)
    # The constructor would copy each label of the coordinates.
    return xr.DataArray(lazy_decoded(opened), dims=opened.dims, name="spectra").assign_coords(
        opened.coords
    )


def open_sources(X: Any, request: Request) -> list[Source]:
    """Open each scene of `X`."""
    return [_checked(open_any(scene, request)) for scene in scenes_of(X, request)]


def is_scene_list(X: Any) -> bool:
    """Whether `X` is a list or a glob of scenes, so that results come as a list."""
    if isinstance(X, list | tuple):
        return any(_is_scene(item) for item in X[:1])
    return isinstance(X, str | os.PathLike) and _is_pattern(absolute(X))


def scenes_of(X: Any, request: Request) -> list[Any]:
    """List the scenes of `X`, with each glob replaced by its paths in sorted order."""
    if not is_scene_list(X):
        return [X]
    if isinstance(X, list | tuple):
        return [scene for item in X for scene in scenes_of(item, request)]
    pattern = absolute(X)
    with reading(pattern):
        system, inner = filesystem(pattern, request.storage_options)
        found = sorted(system.glob(inner))
    if not found:
        raise DasksomError(f"No file matches {display_name(pattern)}.")
    kept = without_envi_twins(found)
    return [system.unstrip_protocol(path) for path in kept] if is_url(pattern) else kept


def open_any(value: Any, request: Request) -> Source:
    """Open one path or array, whatever its shape and type of values."""
    if isinstance(value, str | os.PathLike):
        source = replace(open_path(absolute(value), request), container=absolute(value))
    elif isinstance(value, zarr.Group):
        source = replace(from_zarr(value, request), container=value)
    elif isinstance(value, zarr.Array):
        source = from_zarr(value, request)
    elif isinstance(value, xr.Dataset):
        source = replace(from_dataset(value, request), container=value)
    elif isinstance(value, xr.DataArray):
        source = from_data_array(value, request)
    elif isinstance(value, pd.DataFrame):
        source = from_frame(value, request)
    else:
        source = from_array(value, request)
    if request.nodata is None:
        return source
    try:
        given = [
            value if isinstance(value, int) else float(value)
            for value in np.ravel(request.nodata).tolist()
        ]
    except (TypeError, ValueError):
        raise DasksomError(f"nodata must be a number or several, not {request.nodata!r}.") from None
    finite = [value for value in given if np.isfinite(float(value))]
    return replace(source, encoding=source.encoding.declaring(finite))


def _is_scene(item: Any) -> bool:
    containers = (str, os.PathLike, xr.Dataset, zarr.Group)
    return isinstance(item, containers) or getattr(item, "ndim", 0) >= 2


def _is_pattern(path: str) -> bool:
    if is_url(path):
        return "*" in display_name(path)
    return glob.escape(path) != path and not Path(path).exists()


def _checked(source: Source) -> Source:
    """Return `source` if it holds spectra; the wording is what scikit-learn's users know."""
    data, name = source.data, source.name
    shape = tuple(data.shape)
    if len(shape) < 2:
        raise too_few_axes(len(shape), name)
    if 0 in shape:
        lacking = "feature(s)" if shape[-1] == 0 else "sample(s)"
        raise DasksomError(
            f"Found {name} with 0 {lacking} (shape={shape}) while a minimum of 1 is required."
        )
    if data.dtype.kind == "c":
        raise DasksomError(
            f"Complex data not supported: give the magnitude or real part of {name}."
        )
    if data.dtype.kind == "O" and isinstance(data, np.ndarray):
        try:
            return replace(
                source,
                data=np.where(pd.isna(data) | np.ma.getmaskarray(data), np.nan, data).astype(float),
            )
        except (TypeError, ValueError) as error:
            raise NotNumbersError(f"Not all of {name} is numbers: {error}.") from error
    if data.dtype.kind not in "biuf":
        raise DasksomError(
            f"The values of {name} are of type {data.dtype}, but spectra are numbers."
        )
    if data.dtype.itemsize > 8 and isinstance(data, np.ndarray):
        return replace(source, data=data.astype(float))
    return source
