"""The CF and xarray conventions for encodings and coordinates, put into a Source's terms."""

import base64
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import xarray as xr

from dasksom.core.encoding import Encoding
from dasksom.io.choosing import names_wavelengths

LEAST_SENTINEL = 999
"""A storage format's fill value of this magnitude is nobody's measurement, so it is no-data."""

_NODATA_ATTRIBUTES = ("_FillValue", "missing_value", "nodata", "data_ignore_value")


def encoding_from(attrs: Mapping[Any, Any]) -> Encoding:
    """Return the encoding that the attributes of a still undecoded variable declare."""
    declared = [attrs[key] for key in _NODATA_ATTRIBUTES if attrs.get(key) is not None]
    nodata = [value for entry in declared for value in _numbers(entry) if np.isfinite(float(value))]
    scale = _numbers(attrs.get("scale_factor", attrs.get("band_scale_factor", 1.0)))
    offset = _numbers(attrs.get("add_offset", attrs.get("band_add_offset", 0.0)))
    return Encoding(
        tuple(dict.fromkeys(nodata)),
        scale[0] if len(scale) == 1 else scale,
        offset[0] if len(offset) == 1 else offset,
    )


def encoding_attrs(encoding: Encoding) -> dict[str, Any]:
    """Return the attributes that declare `encoding`; CF has none for a scale for each channel."""
    attrs: dict[str, Any] = {}
    if nodata := encoding.nodata:
        attrs["missing_value"] = nodata[0] if len(nodata) == 1 else list(nodata)
    if encoding.rescales:
        prefix = "band_" if np.ndim(encoding.scale) or np.ndim(encoding.offset) else ""
        attrs |= {f"{prefix}scale_factor": encoding.scale, f"{prefix}add_offset": encoding.offset}
    return attrs


def _numbers(entry: Any) -> tuple[float, ...]:
    if not isinstance(entry, str):
        return tuple(np.ravel(entry).tolist())
    try:
        return (float(entry),)
    except ValueError:  # in Zarr format 3, xarray writes a float's bytes in base64
        return tuple(np.frombuffer(base64.b64decode(entry), "<f8").tolist())


def source_coords(coords: Mapping[Hashable, Any], dims: tuple[str, ...]) -> xr.Coordinates:
    """Return `coords` with wavelengths, bad bands and georeferencing under their usual names."""
    band = dims[-1]
    found = {
        str(name): getattr(coord, "variable", coord).to_base_variable()
        for name, coord in coords.items()
        if set(coord.dims) <= set(dims[:-1]) or coord.dims == (band,)
    }
    # A MultiIndex's levels stay; its tuples cannot be written to any file.
    found = {name: coord for name, coord in found.items() if not _holds_tuples(coord)}
    spectral = {name: coord.compute() for name, coord in found.items() if coord.dims == (band,)}
    found |= spectral
    physical = [
        name
        for name, coord in spectral.items()
        if name != band and coord.dtype.kind in "iuf" and names_wavelengths(name)
    ]
    if len(physical) == 1 and (band not in found or found[band].dtype.kind != "f"):
        found[band] = found.pop(physical[0])
    if band in found and found[band].dtype.kind in "OST":
        found[band] = found[band].copy(data=np.array(found[band].values.tolist()).astype(str))
    for name in spectral.keys() & {"good_wavelengths", "bbl"}:
        found.setdefault("bad_band", xr.Variable(band, found.pop(name).values == 0))
    for name, coord in list(found.items()):
        wkt = coord.attrs.get("crs_wkt", coord.attrs.get("spatial_ref"))
        if wkt and not coord.dims:
            found["spatial_ref"] = xr.Variable((), 0, {**found.pop(name).attrs, "crs_wkt": wkt})
    return xr.Coordinates(found)


def _holds_tuples(coord: xr.Variable) -> bool:
    return coord.dtype == object and coord.size > 0 and isinstance(coord.values.flat[0], tuple)
