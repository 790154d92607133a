"""Any source rewritten as a well-chunked, checksummed Zarr store."""

import math
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import dask.array as da
import dask.config
import numpy as np
import psutil
from dask.system import CPU_COUNT

from dasksom.core.errors import DasksomError
from dasksom.io.atomic import PathLike, check_output, replacing_folder
from dasksom.io.conventions import encoding_attrs
from dasksom.io.lazy import unmasked
from dasksom.io.location import suffix_of
from dasksom.io.regions import chunks_of, extent, grow, read_region, tiles
from dasksom.io.source import Reader, Region, Source, StoredArray
from dasksom.io.staging import in_parallel, stage
from dasksom.io.writers.stores import zarr_variables

CHUNK_BYTES = 16 * 2**20
# What a thread holds at its peak, in chunks: read, decoded, rearranged, compressed.
_READING_COPIES = 3
_WRITING_COPIES = 4


def convert(
    source: Source,
    path: PathLike,
    *,
    overwrite: bool,
    memory: int,
    watch: Callable[[int], None] = lambda n_spectra: None,
) -> None:
    """Write `source` as the variable ``spectra`` of a Zarr 3 group, in chunks of whole spectra.

    Parameters
    ----------
    source : Source
        Its stored values, encoding and coordinates are all kept.
    path : path
        Ends in ``.zarr``.
    overwrite : bool
        Whether to replace an earlier store.
    memory : int
        The bytes that this process may hold.
    watch : callable
        Is told, on any thread, the number of spectra in each chunk that is done.
    """
    if suffix_of(str(path)) != ".zarr":
        raise DasksomError(
            f"The output {path} will be a Zarr store, so its name must end in .zarr."
        )
    check_output(path, inputs=[source.container], overwrite=overwrite)
    data = source.data
    if np.ma.isMaskedArray(data):
        data = da.from_array(data, _whole_spectra(data, (1,) * len(source.dims)), name=False)
    data = unmasked(data) if isinstance(data, da.Array) else data
    threads = _threads_within(memory, data, source.name)
    with replacing_folder(path) as draft, tempfile.TemporaryDirectory(dir=draft.parent) as scratch:
        chunks = _whole_spectra(data, chunks_of(data))
        if (
            not isinstance(data, np.ndarray)
            and math.prod(chunks) * data.dtype.itemsize > 2 * CHUNK_BYTES
        ):
            chunks = _whole_spectra(data, (1,) * len(chunks))
            data = stage(data, chunks[:-1], Path(scratch), threads)
        attrs = {**encoding_attrs(source.encoding), "band_dim": source.dims[-1]}
        with zarr_variables(draft, source.coords) as create:
            array = create("spectra", source.dims, data.shape, chunks, data.dtype, attrs)

            def copy(part: Region) -> None:
                _copy(data, array, part, source)
                watch(math.prod(extent(part)[:-1]))

            in_parallel(copy, tiles(data.shape, chunks), threads)


def _whole_spectra(data: StoredArray, unit: tuple[int, ...]) -> tuple[int, ...]:
    return grow((*unit[:-1], data.shape[-1]), data.shape, CHUNK_BYTES // data.dtype.itemsize)


def _threads_within(memory: int, data: StoredArray, name: str) -> int:
    stored_chunk = math.prod(chunks_of(data)) * data.dtype.itemsize
    new_chunk = min(2 * CHUNK_BYTES, math.prod(data.shape) * data.dtype.itemsize)
    per_thread = max(_READING_COPIES * stored_chunk, _WRITING_COPIES * new_chunk)
    resident = psutil.Process().memory_info().rss
    if resident + per_thread > memory:
        needed = math.ceil((resident + per_thread) * 1.05 / 1e6)
        raise DasksomError(
            f"Converting {name}, whose chunks of {stored_chunk / 1e6:,.1f} MB are decoded whole, "
            f"needs more than {memory / 1e6:,.0f} MB of memory. Allow it with --memory {needed}MB."
        )
    threads = dask.config.get("num_workers", None) or CPU_COUNT
    return int(min(threads, (memory - resident) // per_thread))


def _copy(data: StoredArray, array: Any, region: Region, source: Source) -> None:
    values = read_region(data, region)
    unwritten = data.unwritten(region) if isinstance(data, Reader) else None
    if unwritten is not None:
        if unwritten.all():
            return
        # Whole numbers without a no-data value keep their fill value: such spectra are flat.
        markers = (np.nan,) if values.dtype.kind == "f" else source.encoding.nodata
        for marker in markers[:1]:
            values = np.where(unwritten[..., None], np.asarray(marker).astype(values.dtype), values)
    array[region] = values
