"""NumPy, Dask and xarray objects as sources, without a copy."""

import mmap
from dataclasses import replace
from pathlib import Path
from typing import Any

import dask.array as da
import numpy as np
import xarray as xr
from numpy.typing import NDArray

from dasksom.core.encoding import Encoding
from dasksom.core.errors import DasksomError
from dasksom.io.choosing import choose_spectra, default_dims, spectral_axis, spectral_last
from dasksom.io.conventions import encoding_from, source_coords
from dasksom.io.lazy import recover
from dasksom.io.location import reading
from dasksom.io.raw import RawReader
from dasksom.io.regions import as_stored, whole
from dasksom.io.request import Request
from dasksom.io.source import Reader, Region, Source, StoredArray

# A smaller memmap is used as it is, and so may outlive its file.
LARGE_MEMMAP_BYTES = 16 * 2**20


class VariableReader(Reader):
    """An xarray variable that is still in its file, read through xarray's own back end."""

    def __init__(self, variable: xr.Variable, axes: tuple[int, ...]) -> None:
        self.variable, self.axes, self.dtype = variable, axes, variable.dtype
        self.shape = tuple(variable.shape[axis] for axis in axes)
        stored = variable.encoding.get("preferred_chunks", {})
        chunks = [int(np.max(stored.get(variable.dims[axis], 1))) for axis in axes]
        self.chunks = tuple(map(min, chunks, self.shape))

    def read(self, region: Region) -> NDArray[Any]:
        """Return the variable's values in `region`."""
        wanted = as_stored(region, self.axes)
        with reading(str(self.variable.encoding.get("source", "The DataArray's file"))):
            return self.variable[wanted].to_numpy().transpose(self.axes)


def from_array(array: Any, request: Request) -> Source:
    """Return an array without dimension names, or anything that NumPy takes for one."""
    name = "the array"
    if hasattr(array, "nnz"):
        raise DasksomError("A sparse array is not supported. Make it dense with X.toarray().")
    if not isinstance(array, da.Array | np.ma.MaskedArray | np.memmap):
        try:
            array = np.asarray(array)
        except ValueError as error:
            raise DasksomError(f"The rows of {name} differ in length ({error})") from error
    axes = spectral_last(array.ndim, spectral_axis(array.ndim, request.band_dim, name))
    return Source(_stored(array, axes), default_dims(array.ndim), name=name, band_axis=axes[-1])


def from_data_array(array: xr.DataArray, request: Request) -> Source:
    """Return a DataArray: in memory, backed by Dask, or still in its file."""
    name = "the DataArray" if array.name is None else f"the DataArray {array.name!r}"
    axes = spectral_last(array.ndim, spectral_axis(array.dims, request.band_dim, name))
    dims = tuple(str(array.dims[axis]) for axis in axes)
    # An axis number may stem from the file, before open_spectra moved that axis to the end.
    if isinstance(request.band_dim, int) and array.dims[-1] == "band" != dims[-1]:
        raise DasksomError(
            f"band_dim={request.band_dim} picks {dims[-1]!r} of {name}, whose spectra seem to lie "
            "along 'band'. Leave band_dim out, or give the dimension's name."
        )
    source = Source(
        np.empty(0),
        dims,
        encoding_from(array.attrs),
        source_coords(array.coords, dims),
        name,
        axes[-1],
    )
    if array.chunks is None and not array.variable._in_memory:
        return replace(source, data=VariableReader(array.variable, axes))
    data = (
        array.data if array.chunks is not None or array.dtype.kind in "biuf" else array.to_numpy()
    )
    untouched = dims == array.dims and source.encoding == Encoding()
    if untouched and isinstance(data, da.Array) and (stored := recover(data)):
        return replace(source, data=stored[0], encoding=stored[1])
    return replace(source, data=_stored(data, axes))


def from_dataset(dataset: xr.Dataset, request: Request) -> Source:
    """Return the spectral variable of a Dataset, with its one-dimensional others as coordinates."""
    listed = dataset.data_vars if request.variable is None else dataset.variables
    shapes = {str(key): value.shape for key, value in listed.items()}
    dims = {str(key): value.dims for key, value in listed.items()}
    key = choose_spectra(shapes, dims, request, "the Dataset")
    columns = [other for other in dataset.data_vars if other != key and dataset[other].ndim < 2]
    return from_data_array(dataset.set_coords(columns)[key], request)


def _stored(array: Any, axes: tuple[int, ...]) -> StoredArray:
    if isinstance(array, da.Array) and np.isnan(array.shape).any():
        array = array.copy().compute_chunk_sizes()
    moved: StoredArray = array if axes == tuple(range(array.ndim)) else array.transpose(axes)
    if isinstance(moved, np.memmap):
        return _mapped_file(moved) or np.asarray(moved)
    return moved


def _mapped_file(array: np.memmap[Any, Any]) -> RawReader | None:
    """Return a reader of a memmap's file, whose pages then do not count as resident memory."""
    mapping: Any = array
    while isinstance(mapping.base, np.ndarray):
        mapping = mapping.base
    order = np.argsort(np.negative(array.strides), kind="stable")
    in_file = array.transpose(order)
    if not (
        array.nbytes >= LARGE_MEMMAP_BYTES
        and isinstance(mapping.base, mmap.mmap)
        and mapping.mode != "c"  # whose changes never reach the file
        and mapping.filename is not None
        and Path(mapping.filename).is_file()
        and in_file.flags.c_contiguous
    ):
        return None
    offset = mapping.offset + array.ctypes.data - mapping.ctypes.data
    axes = np.argsort(order).tolist()
    reader = RawReader(str(mapping.filename), in_file.shape, array.dtype, offset=offset, axes=axes)
    # Another file may have taken the mapped one's name.
    probe = (
        *(slice(size // 2, size // 2 + 1) for size in array.shape[:-1]),
        whole(array.shape)[-1],
    )
    return reader if reader.read(probe).tobytes() == array[probe].tobytes() else None
