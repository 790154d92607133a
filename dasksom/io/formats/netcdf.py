"""NetCDF, in the HDF5-based and the classic formats, with groups as in EMIT's products."""

import posixpath
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import scipy.io
import xarray as xr
from numpy.typing import NDArray

from dasksom.core.encoding import Encoding
from dasksom.core.errors import DasksomError
from dasksom.io.choosing import choose_spectra, spectral_axis, spectral_last
from dasksom.io.conventions import encoding_from, source_coords
from dasksom.io.extras import require
from dasksom.io.formats._bundle import likeliest_by_name
from dasksom.io.formats._hdf5_storage import dataset_encoding, dataset_reader, open_hdf5
from dasksom.io.formats._truncation import check_size
from dasksom.io.lazy import lazy_stored
from dasksom.io.location import display_name, is_url, open_file, reading
from dasksom.io.regions import as_stored
from dasksom.io.request import Request
from dasksom.io.source import Reader, Region, Source

POSITIONS = ("lat", "lon", "latitude", "longitude")
# xarray.open_groups pays no heed to decode_cf=False.
DECODERS = (
    "mask_and_scale",
    "concat_characters",
    "decode_coords",
    "decode_times",
    "decode_timedelta",
)
RAW: dict[str, Any] = dict.fromkeys(DECODERS, False)


class ClassicReader(Reader):
    """A variable in a classic file, which is mapped only for as long as a region is copied."""

    def __init__(self, path: str, key: str, variable: xr.Variable, axes: tuple[int, ...]) -> None:
        self.path, self.key, self.axes, self.dtype = path, key, axes, variable.dtype
        self.shape = tuple(variable.shape[axis] for axis in axes)
        self.chunks, self.end = (1,) * len(axes), Path(path).stat().st_size

    def read(self, region: Region) -> NDArray[Any]:
        """Return the stored values in `region`."""
        # SciPy leaves a short file mapped, and warns of that whenever garbage is next collected.
        check_size(self.path, self.end, "data", None)
        wanted = as_stored(region, self.axes)
        with reading(self.path), scipy.io.netcdf_file(self.path, mmap=True) as file:
            values: NDArray[Any] = file.variables[self.key].data[wanted].astype(self.dtype)
        return values.transpose(self.axes)


class UnsignedReader(Reader):
    """Unsigned integers stored as signed ones, which are all that the classic model has."""

    def __init__(self, signed: Reader) -> None:
        self.signed, self.shape, self.chunks = signed, signed.shape, signed.chunks
        self.dtype = np.dtype(f"u{signed.dtype.itemsize}")

    def read(self, region: Region) -> NDArray[Any]:
        """Return the values in `region`."""
        return self.signed.read(region).astype(self.dtype)


def open_source(path: str, request: Request) -> Source:
    """Open the variable that holds the spectra, with its coordinates from any group."""
    name = display_name(path)
    with open_file(path, request.storage_options) as file:
        signature = file.read(4)
    is_classic = signature.startswith(b"CDF")
    if signature == b"CDF\x05":
        raise DasksomError(f"{name} is in the CDF-5 format. Convert it with `nccopy -k nc4`.")
    if is_classic and is_url(path):
        raise DasksomError(f"{name} is in the classic NetCDF format. Download it first.")

    def stored(key: str, axes: tuple[int, ...]) -> tuple[Reader, Encoding]:
        if is_classic:
            return ClassicReader(path, key, variables[key], axes), encoding_from(
                variables[key].attrs
            )
        with open_hdf5(path, request.storage_options) as hdf5:
            reader = dataset_reader(path, hdf5[key], axes, request.storage_options)
            return reader, dataset_encoding(hdf5[key])

    with _open_variables(path, request, is_classic) as variables:
        key = _choose(variables, request, name)
        spectra = variables[key]
        axes = spectral_last(spectra.ndim, spectral_axis(spectra.dims, request.band_dim, name))
        dims = tuple(str(spectra.dims[axis]) for axis in axes)
        beside: dict[Hashable, xr.Variable] = {}
        for other in _companions(variables, key):
            variable = variables[other]
            if variable.ndim > 1 and variable.dtype.kind in "iuf":  # as large as an image
                image = lazy_stored(stored(other, tuple(range(variable.ndim)))[0])
                beside[posixpath.basename(other)] = xr.Variable(
                    variable.dims, image, variable.attrs
                )
            else:
                beside[posixpath.basename(other)] = variable.compute()
        reader, encoding = stored(key, axes)
        if str(spectra.attrs.get("_Unsigned")).lower() == "true" and reader.dtype.kind == "i":
            reader, encoding = _as_unsigned(reader, encoding)
        decoded = xr.decode_cf(xr.Dataset(beside), decode_timedelta=False).drop_encoding()
    return Source(reader, dims, encoding, source_coords(decoded.variables, dims), name)


@contextmanager
def _open_variables(
    path: str, request: Request, is_classic: bool
) -> Iterator[dict[str, xr.Variable]]:
    """Yield every variable of the file, undecoded and unread, by its path."""
    with open_file(path, request.storage_options) as file:
        if is_classic:
            groups = {"/": xr.open_dataset(path, engine="scipy", **RAW)}
        else:
            require("h5netcdf", extra="netcdf", purpose="Reading NetCDF")
            groups = xr.open_groups(file, engine="h5netcdf", phony_dims="sort", **RAW)
        try:
            yield {
                posixpath.join(folder, str(key)).lstrip("/"): variable
                for folder, group in groups.items()
                for key, variable in group.variables.items()
            }
        finally:
            for group in groups.values():
                group.close()


def _choose(variables: dict[str, xr.Variable], request: Request, name: str) -> str:
    """Choose among the numeric variables, passing over those that only describe another."""
    describing = {
        word
        for variable in variables.values()
        for role in ("ancillary_variables", "bounds", "coordinates")
        for word in str(variable.attrs.get(role, "")).split()
    }
    keys = [
        key
        for key, variable in variables.items()
        if variable.dtype.kind in "biuf"
        and variable.ndim > 1
        and posixpath.basename(key) not in describing
    ]
    keys = list(variables) if request.variable else likeliest_by_name(keys)
    shapes = {key: variables[key].shape for key in keys}
    return choose_spectra(shapes, {key: variables[key].dims for key in keys}, request, name)


def _companions(variables: dict[str, xr.Variable], key: str) -> Iterator[str]:
    """Yield the variables that label the spectra of `key`; those in its own group last."""
    spectra = variables[key]
    listed = " ".join(str(spectra.attrs.get(role, "")) for role in ("coordinates", "grid_mapping"))
    names = (*listed.split(), "spatial_ref", *POSITIONS)
    for other in sorted(variables, key=lambda k: posixpath.dirname(k) == posixpath.dirname(key)):
        variable = variables[other]
        sizes = list(variable.sizes.items())[: -1 if variable.dtype == "S1" else None]
        is_label = len(sizes) == 1 or posixpath.basename(other) in names
        if other != key and is_label and set(sizes) <= set(spectra.sizes.items()):
            yield other


def _as_unsigned(reader: Reader, encoding: Encoding) -> tuple[Reader, Encoding]:
    unsigned = UnsignedReader(reader)
    nodata = np.array(encoding.nodata).astype(unsigned.dtype)
    return unsigned, replace(encoding, nodata=tuple(nodata.tolist()))
