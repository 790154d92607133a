"""The one-off copy of a store whose chunks cut through its spectra, or dwarf a block."""

import math
import os
import shutil
import tempfile
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import dask.array as da
import dask.base
import dask.threaded
import numpy as np
from dask.utils import format_bytes
from numpy.typing import NDArray

from dasksom.core.errors import DasksomError
from dasksom.io.lazy import unmasked
from dasksom.io.raw import RawReader
from dasksom.io.regions import extent, grow, overlap, tiles, touched, whole
from dasksom.io.source import Reader, Region

READ_BYTES = 8 * 2**20


class StagedReader(RawReader):
    """A local file of whole spectra in C order, perhaps followed by a flag for each."""

    flags: RawReader | None = None

    def unwritten(self, region: Region) -> NDArray[np.bool_] | None:
        """Flag the spectra that were never written to the original."""
        if self.flags is None:
            return None
        flags = self.flags.read(region[:-1])
        return flags if flags.any() else None


def stage(
    data: Reader | da.Array, block_shape: tuple[int, ...], folder: Path, threads: int
) -> Reader:
    """Copy `data`, as stored, to a file from which any block of whole spectra reads fast.

    Parameters
    ----------
    data : Reader or dask.array.Array
        Each of its chunks is decoded once.
    block_shape : tuple of int
        Over the leading axes. A thread holds a few chunks, or two blocks, at a time.
    folder : Path
        Gets one new file, which the caller removes.
    threads : int
        How many work at once.
    """
    data = unmasked(data) if isinstance(data, da.Array) else data
    copy = _Copy(folder, data.shape, data.dtype, math.prod(block_shape))
    if isinstance(data, Reader):
        unit = grow(data.chunks, data.shape, READ_BYTES // data.dtype.itemsize)
        in_parallel(lambda part: copy.put(part, data.read(part)), tiles(data.shape, unit), threads)
        columns = tiles(data.shape, (*unit[:-1], data.shape[-1]))
        in_parallel(lambda part: copy.flag(part, data.unwritten(part)), columns, threads)
    elif dask.base.get_scheduler(collections=[data]) is dask.threaded.get:
        da.store(data, copy, lock=False, num_workers=threads)  # type: ignore[arg-type]
    else:  # the cluster computes, and this process alone writes
        parts = da.core.slices_from_chunks(data.chunks)
        blocks = zip(parts, np.ndindex(data.numblocks), strict=True)
        in_parallel(lambda pair: copy.put(pair[0], data.blocks[pair[1]].compute()), blocks, threads)
    in_parallel(copy.interleave, touched(whole(data.shape[:-1]), copy.slab), threads)
    return copy.reader()


def in_parallel(work: Callable[[Any], object], items: Iterable[Any], threads: int) -> None:
    """Call `work` on each item; an error or an interrupt cancels those not yet begun."""
    with ThreadPoolExecutor(threads) as pool:
        for _ in pool.map(work, items):
            pass


class _Copy:
    """A file of slabs, each a run of consecutive spectra.

    While chunks arrive, a slab holds one channel after another, so that a chunk of few channels
    touches few pages. `interleave` then turns the slab in place.
    """

    def __init__(
        self, folder: Path, shape: tuple[int, ...], dtype: np.dtype[Any], slab_spectra: int
    ) -> None:
        self.shape, self.dtype = shape, dtype.newbyteorder("=")
        self.slab = grow([1] * (len(shape) - 1), shape[:-1], slab_spectra)
        self.flags_offset = math.prod(shape) * dtype.itemsize
        self.has_flags = False
        size = self.flags_offset + math.prod(shape[:-1])
        folder.mkdir(parents=True, exist_ok=True)
        if (free := shutil.disk_usage(folder).free) < size:
            raise DasksomError(
                f"These chunks call for a temporary copy of {format_bytes(size)}, but {folder} has "
                f"{format_bytes(free)} free. Make room there, or choose another folder."
            )
        descriptor, self.path = tempfile.mkstemp(".spectra", dir=folder.absolute())
        with os.fdopen(descriptor, "wb") as file:
            file.truncate(size)

    def put(self, region: Region, values: NDArray[Any]) -> None:
        for index in touched(region[:-1], self.slab):
            in_values, in_slab = overlap(region[:-1], index, self.slab)
            self._map(index)[(region[-1], *in_slab)] = np.moveaxis(values[in_values], -1, 0)

    __setitem__ = put  # for dask.array.store

    def flag(self, region: Region, unwritten: NDArray[np.bool_] | None) -> None:
        if unwritten is not None:
            np.memmap(self.path, bool, "r+", self.flags_offset, self.shape[:-1])[region[:-1]] = (
                unwritten
            )
            self.has_flags = True

    def interleave(self, index: tuple[int, ...]) -> None:
        slab = self._map(index)
        slab.reshape(-1)[:] = np.moveaxis(slab, 0, -1).flatten()

    def reader(self) -> StagedReader:
        reader = StagedReader(self.path, self.shape, self.dtype)
        if self.has_flags:
            reader.flags = RawReader(self.path, self.shape[:-1], bool, offset=self.flags_offset)
        return reader

    def _map(self, index: tuple[int, ...]) -> NDArray[Any]:
        """Map one slab; it is unmapped, and stops counting as resident, with its last reference."""
        region = overlap(whole(self.shape[:-1]), index, self.slab)[0]
        first = int(np.ravel_multi_index([part.start for part in region], self.shape[:-1]))
        offset = first * self.shape[-1] * self.dtype.itemsize
        return np.memmap(self.path, self.dtype, "r+", offset, (self.shape[-1], *extent(region)))
