"""Sources as Dask arrays, and the way back from such an array to its source."""

import secrets
from dataclasses import dataclass
from typing import Any

import dask.array as da
import numpy as np
from numpy.typing import NDArray

from dasksom.core.encoding import Encoding
from dasksom.core.errors import DasksomError
from dasksom.io.regions import chunks_of, grow, read_region
from dasksom.io.source import Reader, Source, StoredArray

CHUNK_VALUES = 4 * 2**20


@dataclass(frozen=True, eq=False)
class SlicedView:
    """Stored values behind NumPy's basic indexing, decoded if there is an encoding."""

    data: StoredArray
    encoding: Encoding | None

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of the stored values."""
        return tuple(self.data.shape)

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self.shape)

    @property
    def dtype(self) -> np.dtype[Any]:
        """The type of the values that indexing gives."""
        stored: np.dtype[Any] = self.data.dtype
        return self.encoding.decoded_dtype(stored) if self.encoding else stored.newbyteorder("=")

    def __getitem__(self, key: tuple[slice | int, ...]) -> NDArray[Any]:
        key = (*key, *[slice(None)] * (self.ndim - len(key)))
        picks = [range(size)[part] for size, part in zip(self.shape, key, strict=True)]
        spans = [pick if isinstance(pick, range) else range(pick, pick + 1) for pick in picks]
        if not all(spans):
            return np.empty([len(pick) for pick in picks if isinstance(pick, range)], self.dtype)
        region = [slice(min(span[0], span[-1]), max(span[0], span[-1]) + 1) for span in spans]
        within = [slice(None, None, pick.step) if isinstance(pick, range) else 0 for pick in picks]
        if self.encoding is None:
            return read_region(self.data, tuple(region))[tuple(within)].astype(self.dtype)
        region[-1], within[-1] = slice(0, self.shape[-1]), key[-1]  # scales are for whole spectra
        values = self.encoding.decode(read_region(self.data, tuple(region)))
        if isinstance(self.data, Reader):
            unwritten = self.data.unwritten(tuple(region))
            if unwritten is not None:
                values[unwritten] = np.nan
        picked = values[tuple(within)]
        return picked if picked.size == values.size else picked.copy()


def lazy_stored(data: StoredArray) -> da.Array:
    """Return the stored values as a Dask array."""
    if isinstance(data, da.Array):
        return data
    return _from_view(SlicedView(data, None), grow(chunks_of(data), data.shape, CHUNK_VALUES))


def lazy_decoded(source: Source) -> da.Array:
    """Return the measured values as a Dask array of whole spectra, with NaN for no-data."""
    data, encoding = source.data, source.encoding
    if isinstance(data, da.Array):
        meta = np.empty((0,) * data.ndim, encoding.decoded_dtype(data.dtype))
        decoded: da.Array = data.rechunk({-1: -1}).map_blocks(encoding.decode, meta=meta)
        return decoded
    unit = (*chunks_of(data)[:-1], source.n_channels)
    if np.prod(unit) > 16 * CHUNK_VALUES:  # whole spectra of whole chunks would not fit in memory
        unit = (*grow([1] * (len(unit) - 1), unit[:-1], 16 * CHUNK_VALUES // unit[-1]), unit[-1])
    return _from_view(SlicedView(data, encoding), grow(unit, data.shape, CHUNK_VALUES))


def recover(array: da.Array) -> tuple[StoredArray, Encoding] | None:
    """Return what an untouched result of `lazy_decoded` reads, else None.

    Dask renames an array at any change, in place or not, and persisting it drops this layer.
    """
    key = f"original-{array.name}"
    view = getattr(array.dask, "layers", {}).get(key, {}).get(key)
    return (view.data, view.encoding) if isinstance(view, SlicedView) and view.encoding else None


def _from_view(view: SlicedView, chunks: tuple[int, ...]) -> da.Array:
    name, meta = f"spectra-{secrets.token_hex(16)}", np.empty((0,) * view.ndim, view.dtype)
    array: da.Array = da.from_array(view, chunks, name=name, meta=meta, fancy=False, asarray=False)
    return array


def unmasked(array: da.Array) -> da.Array:
    """Return `array` in a form that a file can hold: masked values become NaN."""
    is_declared = isinstance(array._meta, np.ma.MaskedArray)
    dtype = Encoding().decoded_dtype(array.dtype) if is_declared else array.dtype
    filled: da.Array = array.map_blocks(_filled, dtype, meta=np.empty((0,) * array.ndim, dtype))
    return filled


def _filled(block: NDArray[Any], dtype: np.dtype[Any]) -> NDArray[Any]:
    """Dask's type of block is only a guess: those of a netCDF4 variable are masked unannounced."""
    if not np.ma.is_masked(block):
        return np.asarray(block, dtype)
    if dtype.kind != "f":
        raise DasksomError(
            f"The Dask array has masked {dtype} values, but does not declare that it is masked. "
            "Convert it with X.astype(float)."
        )
    return np.asarray(np.ma.filled(block.astype(dtype), np.nan))
