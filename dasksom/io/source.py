"""The one interface between stored spectra and everything that computes on them."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import dask.array as da
import numpy as np
import xarray as xr
from numpy.typing import NDArray

from dasksom.core.encoding import Encoding

Region: TypeAlias = tuple[slice, ...]
"""One ``slice(start, stop)`` for each axis, with both ends given."""


class Reader(ABC):
    """An array in storage, read a region at a time.

    A reader travels to the workers, so it is small and picklable, holds absolute paths and opens
    its file where it is used. Many threads may call it at once.

    Attributes
    ----------
    shape : tuple of int
        For spectra, the spectral axis is last, however the file orders its axes.
    dtype : numpy.dtype
        Of the stored values.
    chunks : tuple of int
        The extent along each axis of what has to be decoded as a whole; 1 along an axis where any
        range is as cheap as another.
    """

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    chunks: tuple[int, ...]

    @abstractmethod
    def read(self, region: Region) -> NDArray[Any]:
        """Return the stored values in `region`, in any memory and byte order.

        The result owns no more memory than its values need, and keeps no file mapped. Missing or
        damaged storage raises `DasksomError`, naming the file.
        """

    def unwritten(self, region: Region) -> NDArray[np.bool_] | None:
        """Flag, over the leading axes, the spectra in `region` that were never written.

        None stands for "all were written".
        """
        return None


StoredArray: TypeAlias = Reader | da.Array | NDArray[Any]
"""Values in storage, in a Dask graph (of known chunk sizes) or in memory (perhaps masked)."""


@dataclass(frozen=True, eq=False)
class Source:
    """One scene or table of spectra, with all that is known about it.

    Only `data` and `encoding` travel to the workers.

    Attributes
    ----------
    data : Reader, dask.array.Array or numpy.ndarray
        The stored values, of a real type, with one or more leading axes and the spectral axis last.
    dims : tuple of str
        The name of each axis.
    encoding : Encoding
        No-data values, scale and offset.
    coords : xarray.Coordinates
        On the spectral dimension: under its own name the wavelengths (numbers, with a ``units``
        attribute where known) or the variables' names (text), and a boolean ``bad_band``. On the
        leading dimensions: positions, sample names and side columns. Georeferencing is a scalar
        ``spatial_ref`` with the attributes ``crs_wkt`` and ``GeoTransform``. All are optional.
    name : str
        For messages: the path or URL without any credential, or a word such as "the array".
    band_axis : int
        Where the user's array has its spectral axis; an array given beside it is laid out alike.
    container : path, xarray.Dataset or zarr.Group, optional
        Where other variables, such as a mask, can be found by name. A URL may hold credentials.
    """

    data: StoredArray
    dims: tuple[str, ...]
    encoding: Encoding = field(default_factory=Encoding)
    coords: xr.Coordinates = field(default_factory=xr.Coordinates)
    name: str = "the array"
    band_axis: int = -1
    container: Any = field(default=None, repr=False)

    @property
    def leading_shape(self) -> tuple[int, ...]:
        """The shape without the spectral axis."""
        return tuple(int(size) for size in self.data.shape[:-1])

    @property
    def n_channels(self) -> int:
        """The length of the spectral axis."""
        return int(self.data.shape[-1])

    @property
    def band_labels(self) -> xr.DataArray | None:
        """The wavelengths or the variables' names, where the source has them."""
        return self.coords[self.dims[-1]] if self.dims[-1] in set(self.coords) else None

    @property
    def bad_bands(self) -> NDArray[np.bool_]:
        """True for each channel that the file marks as bad."""
        if "bad_band" in self.coords:
            return np.asarray(self.coords["bad_band"], bool)
        return np.zeros(self.n_channels, bool)

    @property
    def leading_coords(self) -> xr.Coordinates:
        """The coordinates that a result for each spectrum inherits."""
        return self.coords.to_dataset().drop_dims(self.dims[-1], errors="ignore").coords
