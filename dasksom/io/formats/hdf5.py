"""HDF5 files of any layout, with the conventions of NEON's reflectance products."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from dasksom.core.encoding import Encoding
from dasksom.io.extras import require
from dasksom.io.formats import hyperspy, netcdf
from dasksom.io.formats._bands import one_or_each
from dasksom.io.formats._bundle import Layout, Member, arrange
from dasksom.io.formats._hdf5_storage import (
    dataset_encoding,
    dataset_reader,
    datasets_of,
    open_hdf5,
    text_of,
)
from dasksom.io.georeference import map_info_coords
from dasksom.io.location import display_name
from dasksom.io.request import Request
from dasksom.io.source import Source


def open_source(path: str, request: Request) -> Source:
    """Open the dataset that holds the spectra, with what the rest of the file says about it."""
    name, options = display_name(path), request.storage_options
    with open_hdf5(path, options) as file:
        if "_NCProperties" in file.attrs:
            return netcdf.open_source(path, request)
        datasets = datasets_of(file)
        if hyperspy.signals_in(datasets):
            reader_of = partial(dataset_reader, path, storage_options=options)
            return hyperspy.from_experiments(file, datasets, reader_of, request, name)
        layout = arrange(_members(file, datasets), request, name)
        dataset = datasets[layout.key]
        reader = dataset_reader(path, dataset, layout.axes, options)
        coords = _neon_bad_bands(dataset, layout) | _neon_position(dataset, layout) | layout.coords
        return Source(reader, layout.dims, _encoding(dataset), xr.Coordinates(coords), name)


def _members(file: Any, datasets: dict[str, Any]) -> dict[str, Member]:
    """Return the datasets, and the attributes that list numbers, as wavelengths often are."""
    members = {key: _member(dataset) for key, dataset in datasets.items()}
    cubes = [dataset for dataset in datasets.values() if dataset.ndim > 1]
    for node in {file, *cubes, *(cube.parent for cube in cubes)}:
        for key in node.attrs:
            described = node.attrs.get_id(key)
            if len(described.shape or ()) == 1 and described.dtype.kind in "biuf":
                units = _attribute(node, f"{key}_units".lower(), "wavelength_units")
                members[f"{node.name}/@/{key}".lstrip("/")] = Member.of(node.attrs[key], units)
    return dict(sorted(members.items()))


def _member(dataset: Any) -> Member:
    names = [
        axis.label or (axis[0].name.rpartition("/")[2] if len(axis) else "")
        for axis in dataset.dims
    ]
    dims = tuple(names) if all(names) and len(set(names)) == len(names) else ()
    is_text = (dataset.dtype.metadata or {}).get("vlen") in (str, bytes)
    dtype = np.dtype(bytes) if is_text else dataset.dtype
    load = partial(_values, dataset, dtype)
    return Member(dataset.shape, dtype, load, _attribute(dataset, "units", "unit"), dims)


def _values(dataset: Any, dtype: np.dtype[Any]) -> NDArray[Any]:
    return np.asarray(dataset[()], dtype)


def _attribute(node: Any, *names: str) -> str | None:
    return next((text_of(node.attrs[key]) for key in node.attrs if key.lower() in names), None)


def _encoding(dataset: Any) -> Encoding:
    encoding = dataset_encoding(dataset)
    if "Scale_Factor" not in dataset.attrs:
        return encoding
    # NEON's factor divides, whereas the lower-case one of the CF conventions multiplies.
    factor = np.asarray(dataset.attrs["Scale_Factor"], np.float64)
    return replace(encoding, scale=one_or_each(1 / factor if factor.min() > 1 else factor))


def _neon_bad_bands(dataset: Any, layout: Layout) -> dict[str, Any]:
    """Flag the windows of water absorption, in which the reflectance is noise."""
    attrs, band = dataset.parent.attrs, layout.dims[-1]
    windows = [attrs[key] for key in attrs if key.startswith("Band_Window_")]
    if not windows or band not in layout.coords:
        return {}
    _, wavelengths, _ = layout.coords[band]
    inside = [(low <= wavelengths) & (wavelengths <= high) for low, high in windows]
    return {"bad_band": (band, np.any(inside, axis=0))}


def _neon_position(dataset: Any, layout: Layout) -> dict[str, Any]:
    system = dataset.parent.get("Metadata/Coordinate_System", {})
    if "Map_Info" not in system or layout.dims[:-1] != ("y", "x"):
        return {}
    fields = {"map info": text_of(system["Map_Info"][()]).strip("{ }")}
    if "EPSG Code" in system:
        crs = require("rasterio.crs", extra="hdf5", purpose="Reading map info").CRS
        code = int(text_of(system["EPSG Code"][()]))
        fields["coordinate system string"] = crs.from_epsg(code).to_wkt()
    return map_info_coords(fields, tuple(dataset.shape[axis] for axis in layout.axes))
