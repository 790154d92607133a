"""Zarr stores in formats 2 and 3: bare arrays and groups, in a folder, a zip file or a bucket."""

import posixpath
import warnings
from collections.abc import Hashable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
import zarr

from dasksom.core.encoding import Encoding
from dasksom.core.errors import DasksomError
from dasksom.io.choosing import (
    choose_spectra,
    default_dims,
    names_wavelengths,
    refuse_variable,
    spectral_axis,
    spectral_last,
)
from dasksom.io.conventions import LEAST_SENTINEL, encoding_from, source_coords
from dasksom.io.lazy import lazy_stored
from dasksom.io.location import exists, is_url, reading
from dasksom.io.request import Request
from dasksom.io.source import Source
from dasksom.io.zarr_reader import ZarrReader
from dasksom.io.zarr_store import ZarrStore


def open_source(path: str, request: Request) -> Source:
    """Open the spectra of a Zarr store."""
    store, inner = ZarrStore(path, request.storage_options), ""
    parent = Path(path).parent
    if not is_url(path) and any((parent / name).is_file() for name in ("zarr.json", ".zgroup")):
        store, inner = ZarrStore(str(parent)), Path(path).name  # its coordinates lie beside it
    with reading(path):
        try:
            node = _open_node(store, inner or store.root())
        except FileNotFoundError:
            found = exists(path, request.storage_options)
            problem = "holds no Zarr array or group" if found else "does not exist"
            raise DasksomError(f"{ZarrStore(path).name} {problem}.") from None
        return replace(from_zarr(node, request, store), name=ZarrStore(path).name)


def from_zarr(node: Any, request: Request, store: ZarrStore | None = None) -> Source:
    """Return the spectra of an open Zarr array or group."""
    store = store or ZarrStore.around(node.store)
    if isinstance(node, zarr.Group):
        arrays = _arrays_in(node, depth=None)
        dims = {key: _dims_of(array) for key, array in arrays.items()}
        shapes = {key: array.shape for key, array in arrays.items()}
        key = choose_spectra(shapes, dims, request, store.name)
        array = arrays[key]
        folder = posixpath.dirname(key)
        beside = {
            posixpath.basename(other): arrays[other]
            for other in sorted(arrays, key=len)  # the nearest group wins
            if other != key and f"{folder}/".startswith(other[: other.rfind("/") + 1])
        }
    else:
        refuse_variable(request, store.name)
        array, beside = node, _siblings_of(node, store)
    stored_dims = _dims_of(array)
    band_dim = array.attrs.get("band_dim") if request.band_dim is None else request.band_dim
    axis = spectral_axis(
        stored_dims or array.ndim,
        band_dim,
        store.name,
        default=_wavelength_axis(array, beside),
    )
    axes = spectral_last(array.ndim, axis)
    names = tuple(stored_dims[i] for i in axes) if stored_dims else default_dims(array.ndim)
    reader = ZarrReader(array, axes, store)
    coords = _coords_of(array, beside, dict(zip(names, reader.shape, strict=True)), store)
    return Source(
        reader, names, _encoding_of(array), source_coords(coords, names), store.name, axis
    )


def _open_node(store: ZarrStore, inner: str) -> Any:
    # Consolidated metadata goes stale when an array is appended to.
    try:
        return zarr.open_group(store.opened, path=inner, mode="r", use_consolidated=False)
    except (FileNotFoundError, zarr.errors.ContainsArrayError):
        return zarr.open_array(store.opened, path=inner, mode="r")


def _arrays_in(group: Any, depth: int | None) -> dict[str, Any]:
    place = {"store": group.store, "path": group.path, "mode": "r"}
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Object at .* is not recognized")
        try:
            members = zarr.open_group(**place, use_consolidated=False).members(depth)
        except FileNotFoundError:
            members = ()
        if not members:  # a web server lists no folders
            members = zarr.open_group(**place).members(depth)
    return {key: member for key, member in sorted(members) if isinstance(member, zarr.Array)}


def _siblings_of(array: Any, store: ZarrStore) -> dict[str, Any]:
    if array.path == store.root():
        return {}
    try:
        group = zarr.open_group(array.store, path=posixpath.dirname(array.path), mode="r")
    except FileNotFoundError:
        return {}
    return {key: other for key, other in _arrays_in(group, 0).items() if other.path != array.path}


def _dims_of(array: Any) -> tuple[str, ...]:
    names = getattr(array.metadata, "dimension_names", None) or array.attrs.get("_ARRAY_DIMENSIONS")
    return tuple(names) if names and all(names) else ()


def _encoding_of(array: Any) -> Encoding:
    encoding, fill = encoding_from(array.attrs), array.fill_value
    # Zarr's default fill value is 0, which is a measurement like any other.
    if array.dtype.kind not in "iuf" or not fill or not np.isfinite(fill):
        return encoding
    is_declared = array.metadata.zarr_format == 2 and "_ARRAY_DIMENSIONS" in array.attrs
    if is_declared or abs(float(fill)) >= LEAST_SENTINEL:
        return replace(encoding, nodata=tuple(dict.fromkeys((*encoding.nodata, fill.item()))))
    return encoding


def _unnamed_wavelengths(array: Any, beside: Mapping[str, Any]) -> dict[str, Any]:
    """Return the lists of wavelengths in attributes, or in arrays without dimension names."""
    lists = {key: np.asarray(value) for key, value in array.attrs.items() if names_wavelengths(key)}
    lists |= {
        key: other
        for key, other in beside.items()
        if names_wavelengths(key) and not _dims_of(other)
    }
    return {key: values for key, values in lists.items() if values.ndim == 1}


def _wavelength_axis(array: Any, beside: Mapping[str, Any]) -> int:
    lengths = {values.shape[0] for values in _unnamed_wavelengths(array, beside).values()}
    return max((axis for axis, size in enumerate(array.shape) if size in lengths), default=-1)


def _coords_of(
    array: Any, beside: Mapping[str, Any], sizes: dict[str, int], store: ZarrStore
) -> dict[Hashable, Any]:
    band = list(sizes)[-1]
    listed = f"{array.attrs.get('coordinates', '')} {array.attrs.get('grid_mapping', '')}".split()
    coords: dict[Hashable, Any] = {
        key: xr.Variable(band, values[:], dict(getattr(values, "attrs", {})))
        for key, values in _unnamed_wavelengths(array, beside).items()
        if values.shape == (sizes[band],)
    }
    for key, other in beside.items():
        dims = _dims_of(other)
        is_column = len(dims) == 1 or key in listed or key == "spatial_ref"
        if is_column and other.shape == tuple(sizes.get(dim) for dim in dims):
            coords[key] = _decoded_variable(key, other, store)
    return coords


def _decoded_variable(name: str, array: Any, store: ZarrStore) -> xr.Variable:
    """Return a coordinate as xarray would; lazily if it could be as large as an image."""
    hidden = ("_ARRAY_DIMENSIONS", "_FillValue", "coordinates")
    attrs = {key: value for key, value in array.attrs.items() if key not in hidden}
    if array.dtype.kind == "f" and (nodata := _encoding_of(array).nodata):
        attrs["_FillValue"] = nodata[0]
    is_image = array.ndim > 1 and array.dtype.kind in "iuf"
    values = lazy_stored(ZarrReader(array, store=store)) if is_image else np.asarray(array[...])
    if values.dtype.kind == "T":
        values = values.astype(object)
    variable = xr.Variable(_dims_of(array), values, attrs)
    return xr.decode_cf(xr.Dataset({name: variable}), decode_timedelta=False)[name].variable
