"""FITS cubes and row-stacked spectra, with the spectral axis that their WCS describes."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from dasksom.core.encoding import Encoding
from dasksom.core.errors import DasksomError
from dasksom.io.choosing import (
    choose_variable,
    default_dims,
    is_spectral_name,
    spectral_axis,
    spectral_last,
)
from dasksom.io.extras import require
from dasksom.io.formats._fits_axes import axis_coord, spectral_axes
from dasksom.io.formats._truncation import check_size
from dasksom.io.location import StorageOptions, display_name, open_file, suffix_of
from dasksom.io.raw import RawReader
from dasksom.io.request import Request
from dasksom.io.source import Reader, Region, Source, StoredArray

MAIN_EXTENSIONS = ("DATA", "SCI", "FLUX", "PRIMARY")
DTYPES = {8: "u1", 16: ">i2", 32: ">i4", 64: ">i8", -32: ">f4", -64: ">f8"}


class TileReader(Reader):
    """A tile-compressed image, of which only the stored `axes` are presented, in that order."""

    def __init__(
        self, path: str, index: int, hdu: Any, axes: Sequence[int], storage_options: StorageOptions
    ) -> None:
        self.path, self.index, self.storage_options = path, index, storage_options
        self.axes, self.dtype = tuple(axes), np.dtype(DTYPES[hdu.header["BITPIX"]])
        self.shape = tuple(hdu.shape[axis] for axis in axes)
        self.chunks = tuple(int(hdu.tile_shape[axis]) for axis in axes)

    def read(self, region: Region) -> NDArray[Any]:
        """Return the stored values in `region`."""
        wanted = dict(zip(self.axes, region, strict=True))
        with _open_hdus(self.path, self.storage_options) as hdus:
            hdu = hdus[self.index]
            values = hdu.section[tuple(wanted.get(axis, 0) for axis in range(len(hdu.shape)))]
        # A section is a view of whole tiles.
        return np.array(values, self.dtype).transpose(_ranks(self.axes))


def open_source(path: str, request: Request) -> Source:
    """Open an image extension. Axes of length 1 beyond the third, such as Stokes, are dropped."""
    name = display_name(path)
    with (
        warnings.catch_warnings(action="ignore"),
        _open_hdus(path, request.storage_options) as hdus,
    ):
        index = _choose_image(hdus, request.respelled(str.upper), name)
        hdu = hdus[index]
        kept = [i for i, size in enumerate(hdu.shape) if size > 1 or len(hdu.shape) <= 3]
        # A variance often leaves the description of its axes to the data beside it.
        alike = (other for other in (hdu, *hdus) if other.is_image and other.shape == hdu.shape)
        described = next((other for other in alike if spectral_axes(hdus, other, kept)), hdu)
        band_axis = _band_axis(hdus, described, kept, request.band_dim, name)
        axes = [kept[i] for i in spectral_last(len(kept), kept.index(band_axis))]
        data = _stored_array(path, index, hdu, axes, request.storage_options)
        coords = axis_coord(hdus, described, band_axis)
        blank = hdu.header.get("BLANK") if hdu.header["BITPIX"] > 0 else None
        scale, offset = float(hdu.header.get("BSCALE", 1)), float(hdu.header.get("BZERO", 0))
    encoding = Encoding(() if blank is None else (blank,), scale, offset)
    return Source(data, default_dims(len(axes)), encoding, xr.Coordinates(coords), name)


@contextmanager
def _open_hdus(path: str, storage_options: StorageOptions) -> Iterator[Any]:
    fits = require("astropy.io.fits", extra="fits", purpose="Reading FITS")
    with (
        open_file(path, storage_options) as file,
        fits.open(file, memmap=False, do_not_scale_image_data=True, uint=False) as hdus,
    ):
        yield hdus


def _choose_image(hdus: Any, request: Request, name: str) -> int:
    names, variable = [hdu.name for hdu in hdus], request.variable
    indices = {
        hdu.name if hdu.name and names.count(hdu.name) == 1 else str(index): index
        for index, hdu in enumerate(hdus)
        if hdu.is_image and len(hdu.shape) > 1
    }
    if variable is not None and variable.isdecimal() and int(variable) in indices.values():
        return int(variable)
    shapes = {key: hdus[index].shape for key, index in indices.items()}
    most = max(map(len, shapes.values()), default=0)
    deepest = [key for key, shape in shapes.items() if len(shape) == most]
    by_name = ([key for key in deepest if names[indices[key]] == main] for main in MAIN_EXTENSIONS)
    candidates = next(filter(None, by_name), deepest)
    return indices[
        choose_variable(shapes, variable, name, candidates=candidates, beside=request.beside)
    ]


def _band_axis(hdus: Any, hdu: Any, kept: list[int], band_dim: str | int | None, name: str) -> int:
    ndim = len(hdu.shape)
    if band_dim is not None and not is_spectral_name(band_dim):
        found = [axis for axis in kept if axis == spectral_axis(ndim, band_dim, name)]
    else:
        found = spectral_axes(hdus, hdu, kept)
        if len(found) != 1 and len(kept) == 2:
            found = kept[-1:]
    if len(found) == 1:
        return found[0]
    raise DasksomError(
        f"The header of {name}, extension {hdu.name}, does not say which axis is the spectral one. "
        "Choose with band_dim= (--band-dim) among: "
        + ", ".join(f"{i} (NAXIS{ndim - i} = {n})" for i, n in enumerate(hdu.shape) if n > 1)
        + "."
    )


def _stored_array(
    path: str, index: int, hdu: Any, axes: list[int], storage_options: StorageOptions
) -> StoredArray:
    shape = [hdu.shape[axis] for axis in sorted(axes)]
    if suffix_of(path) == ".gz":  # one stream, in which nothing can be skipped
        return np.asarray(hdu.data).reshape(shape).transpose(_ranks(axes))
    if hasattr(hdu, "tile_shape"):
        place = hdu.fileinfo()
        check_size(
            path, place["datLoc"] + place["datSpan"], f"extension {hdu.name}", storage_options
        )
        return TileReader(path, index, hdu, axes, storage_options)
    return RawReader(
        path,
        shape,
        DTYPES[hdu.header["BITPIX"]],
        offset=hdu.fileinfo()["datLoc"],
        axes=_ranks(axes),
        storage_options=storage_options,
    )


def _ranks(axes: Sequence[int]) -> list[int]:
    """Renumber stored axes after the others were dropped."""
    return [sorted(axes).index(axis) for axis in axes]
