"""Zarr stores and NetCDF files that xarray opens."""

import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import dask.config
import numpy as np
import pandas as pd
import xarray as xr
import zarr
from zarr.codecs import BloscCodec, Crc32cCodec

from dasksom.io.atomic import replacing_file, replacing_folder
from dasksom.io.extras import require
from dasksom.io.regions import grow
from dasksom.io.writers.blocks import Watch, chunked_variables, computed_blocks

CHUNK_VALUES = 2**16


def write_zarr(dataset: xr.Dataset, path: Path, watch: Watch) -> None:
    """Write a Zarr 3 group."""
    with (
        replacing_folder(path) as draft,
        zarr_variables(draft, dataset.coords, dataset.attrs) as create,
    ):
        _fill(dataset, create, watch)


def write_netcdf(dataset: xr.Dataset, path: Path, watch: Watch) -> None:
    """Write a NetCDF-4 file."""
    h5netcdf = require("h5netcdf", extra="netcdf", purpose="Writing NetCDF")

    def create(name: str, dims: Any, shape: Any, chunks: Any, dtype: Any, attrs: Any) -> Any:
        for dim, size in zip(dims, shape, strict=True):
            file.dimensions.setdefault(dim, size)
        stored = np.dtype("i1") if dtype.kind == "b" else dtype
        variable = file.create_variable(name, dims, stored, chunks=chunks, fletcher32=True)
        variable.attrs.update(_netcdf_attrs({**attrs, **_links(skeleton, dims)}))
        if dtype.kind == "b":
            variable.attrs["dtype"] = "bool"  # as xarray marks it
        return variable

    skeleton = _skeleton(dataset.coords, dataset.attrs)
    skeleton.attrs = _netcdf_attrs(skeleton.attrs)
    for coord in skeleton.variables.values():
        coord.attrs = _netcdf_attrs(coord.attrs)
    with replacing_file(path) as draft:
        with dask.config.set(scheduler="threads"):
            skeleton.to_netcdf(draft, engine="h5netcdf")
        with h5netcdf.File(draft, "a") as file:
            _fill(dataset, create, watch)


@contextmanager
def zarr_variables(
    path: Path, coords: xr.Coordinates, attrs: Mapping[Any, Any] | None = None
) -> Iterator[Callable[..., Any]]:
    """Write a group with `coords`, and yield the function that adds an empty variable to it."""

    def create(name: str, dims: Any, shape: Any, chunks: Any, dtype: Any, attrs: Any) -> Any:
        return group.create_array(
            name,
            shape=shape,
            chunks=chunks,
            dtype=dtype.newbyteorder("="),
            fill_value=np.nan if dtype.kind == "f" else None,
            compressors=[BloscCodec(cname="lz4", shuffle="shuffle"), Crc32cCodec()],
            dimension_names=dims,
            attributes={
                key: np.asarray(value).tolist()
                for key, value in (attrs | _links(skeleton, dims)).items()
            },
            config={"write_empty_chunks": True},  # an absent chunk stands for "never written"
        )

    skeleton = _skeleton(coords, attrs or {})
    with dask.config.set(scheduler="threads"):
        skeleton.to_zarr(path, zarr_format=3, consolidated=False)
    group = zarr.open_group(path, mode="r+")
    yield create
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Consolidated metadata")  # without it, xarray warns
        zarr.consolidate_metadata(group.store)


def _fill(dataset: xr.Dataset, create: Callable[..., Any], watch: Watch) -> None:
    variables = chunked_variables(dataset)
    targets = {}
    for name, variable in variables.items():
        chunks = grow(variable.data.chunksize, variable.shape, CHUNK_VALUES)
        targets[name] = create(
            name, variable.dims, variable.shape, chunks, variable.dtype, variable.attrs
        )
    for region, block in computed_blocks(variables, watch):
        for name, values in block.items():
            targets[name][region] = values


def _skeleton(coords: xr.Coordinates, attrs: Mapping[Any, Any]) -> xr.Dataset:
    """Return the coordinates under names, and in types, that both formats can hold."""
    portable = {}
    for name, coord in coords.variables.items():
        variable = xr.Variable(coord.dims, coord.data, coord.attrs)
        if variable.dtype.kind in "OSTU":
            values = variable.to_numpy()
            text = (
                values.astype(str) if values.dtype.kind == "S" else np.vectorize(str, "O")(values)
            )
            variable = variable.copy(data=np.where(pd.isna(values), "", text).astype(object))
        elif variable.chunks:
            variable = variable.chunk(
                dict(zip(variable.dims, variable.data.chunksize, strict=True))
            )
        # CF lists coordinates with spaces between them, and a slash would open a group.
        safe = name if name in coords.dims else "_".join(str(name).replace("/", " ").split()) or "_"
        while safe != name and (safe in coords or safe in portable):
            safe = f"{safe}_"
        portable[safe] = variable
    return xr.Dataset(coords=portable, attrs=dict(attrs))


def _links(skeleton: xr.Dataset, dims: Sequence[str]) -> dict[str, str]:
    """Return the CF attributes that tie a variable to its coordinates."""
    others = [str(name) for name in skeleton.coords if name not in dims]
    links = {"coordinates": " ".join(others)} if others else {}
    return {**links, "grid_mapping": "spatial_ref"} if "spatial_ref" in others else links


def _netcdf_attrs(attrs: Mapping[Any, Any]) -> dict[Any, Any]:
    return {
        key: value if np.asarray(value).dtype.kind in "iufU" else str(value)
        for key, value in attrs.items()
    }
