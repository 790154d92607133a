"""Datasets in HDF5 files, which NetCDF-4, MATLAB 7.3 and HyperSpy files are too."""

import math
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dasksom.core.encoding import Encoding
from dasksom.core.errors import DasksomError
from dasksom.io.conventions import LEAST_SENTINEL, encoding_from
from dasksom.io.extras import require
from dasksom.io.location import StorageOptions, display_name, is_url, open_file, reading
from dasksom.io.raw import RawReader
from dasksom.io.regions import as_stored, extent, overlap, touched
from dasksom.io.source import Reader, Region


@contextmanager
def open_hdf5(
    path: str, storage_options: StorageOptions, chunk_cache: int = 2**20
) -> Iterator[Any]:
    """Open an h5py file, with the messages of `reading`. Its cache is freed when it closes."""
    h5py = require("h5py", extra="hdf5", purpose="Reading HDF5")
    require("hdf5plugin", extra="hdf5", purpose="Reading HDF5")  # registers Blosc, Zstd and more
    with reading(path), ExitStack() as stack:
        target = stack.enter_context(open_file(path, storage_options)) if is_url(path) else path
        yield stack.enter_context(h5py.File(target, "r", rdcc_nbytes=chunk_cache))


def datasets_of(file: Any) -> dict[str, Any]:
    """Return every dataset of an open file, by its path."""
    found = {}

    def collect(key: str, node: Any) -> None:
        if getattr(node, "shape", None) is not None:
            found[key] = node

    file.visititems(collect)
    return found


def text_of(value: Any) -> str:
    """Return an attribute or a dataset of one string, which writers store in many ways."""
    first = np.ravel(value)[0] if np.size(value) else ""
    return first.decode("utf-8", "replace") if isinstance(first, bytes) else str(first)


def dataset_encoding(dataset: Any) -> Encoding:
    """Return the no-data values, scale and offset that a dataset declares."""
    attrs = {key: dataset.attrs[key] for key in dataset.attrs if not key.isupper()}
    attrs = {k: text_of(v) if np.asarray(v).dtype.kind in "SUO" else v for k, v in attrs.items()}
    # What was never written reads as the fill value, unless that could be a measurement.
    fill = dataset.fillvalue if abs(float(dataset.fillvalue)) >= LEAST_SENTINEL else None
    implied = {"_FillValue": fill, "data_ignore_value": attrs.get("Data_Ignore_Value")}
    return encoding_from(implied | attrs)


def dataset_reader(
    path: str, dataset: Any, axes: Sequence[int], storage_options: StorageOptions
) -> Reader:
    """Return a reader that presents the stored axes of an open dataset in the order `axes`."""
    h5py = require("h5py", extra="hdf5", purpose="Reading HDF5")
    offset = dataset.id.get_offset() if dataset.id.get_storage_size() else None
    if offset is None or dataset.id.get_type() != h5py.h5t.py_create(dataset.dtype):
        return Hdf5Reader(path, dataset, axes, storage_options)
    # Plain bytes in one run: threads need not queue for the lock of the HDF5 library.
    return RawReader(
        path,
        dataset.shape,
        dataset.dtype,
        offset=offset,
        axes=axes,
        storage_options=storage_options,
    )


class Hdf5Reader(Reader):
    """A dataset that only the HDF5 library can decode. See `dataset_reader`."""

    def __init__(
        self, path: str, dataset: Any, axes: Sequence[int], storage_options: StorageOptions
    ) -> None:
        self.path, self.storage_options = path, storage_options
        self.key, self.axes, self.dtype = dataset.name, tuple(axes), dataset.dtype
        self.shape = tuple(dataset.shape[axis] for axis in axes)
        self.chunks = tuple(dataset.chunks[axis] if dataset.chunks else 1 for axis in axes)
        n_chunks = math.prod(-(-n // c) for n, c in zip(self.shape, self.chunks, strict=True))
        self.has_holes = bool(dataset.chunks) and dataset.id.get_num_chunks() < n_chunks

    def read(self, region: Region) -> NDArray[Any]:
        """Return the stored values in `region`, in the file's memory and byte order."""
        # A plain chunk that does not fit the cache is read a row at a time, far more slowly.
        one_chunk = math.prod(self.chunks) * self.dtype.itemsize
        wanted = as_stored(region, self.axes)
        with open_hdf5(self.path, self.storage_options, chunk_cache=one_chunk) as file:
            try:
                values: NDArray[Any] = file[self.key][wanted]
            except OSError as error:
                place = ", ".join(f"{part.start}:{part.stop}" for part in wanted)
                raise DasksomError(
                    f"{display_name(self.path)} is damaged or unreadable in {self.key}[{place}]. "
                    "Copy or export it again."
                ) from (None if is_url(self.path) else error)
        return values.transpose(self.axes)

    def unwritten(self, region: Region) -> NDArray[np.bool_] | None:
        """Flag the spectra in `region` of which no chunk was ever written."""
        if not self.has_holes:
            return None
        spectra = (*region[:-1], slice(0, self.shape[-1]))
        flags = np.ones(extent(region[:-1]), bool)
        with open_hdf5(self.path, self.storage_options) as file:
            dataset = file[self.key]
            for index in touched(spectra, self.chunks):
                corner = as_stored(np.multiply(index, self.chunks).tolist(), self.axes)
                if dataset.id.get_chunk_info_by_coord(corner).size:
                    flags[overlap(spectra, index, self.chunks)[0][:-1]] = False
        return flags
