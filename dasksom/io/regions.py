"""Arithmetic on regions of an array and on the chunks that they touch."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

import dask.array as da
import numpy as np
from numpy.typing import NDArray

from dasksom.io.source import Reader, Region, StoredArray

T = TypeVar("T")


def whole(shape: Sequence[int]) -> Region:
    """Return the region that is the entire array."""
    return tuple(slice(0, size) for size in shape)


def extent(region: Region) -> tuple[int, ...]:
    """Return the shape of `region`."""
    return tuple(part.stop - part.start for part in region)


def touched(region: Region, chunks: Sequence[int]) -> Iterator[tuple[int, ...]]:
    """Yield the index of each chunk that `region` overlaps, in C order."""
    pairs = zip(region, chunks, strict=True)
    return itertools.product(*(range(p.start // size, -(-p.stop // size)) for p, size in pairs))


def overlap(region: Region, index: Sequence[int], chunks: Sequence[int]) -> tuple[Region, Region]:
    """Return what `region` shares with the chunk at `index`: within the one, within the other."""
    in_region, in_chunk = [], []
    for part, position, size in zip(region, index, chunks, strict=True):
        corner = position * size
        start, stop = max(part.start, corner), min(part.stop, corner + size)
        in_region.append(slice(start - part.start, stop - part.start))
        in_chunk.append(slice(start - corner, stop - corner))
    return tuple(in_region), tuple(in_chunk)


def tiles(shape: Sequence[int], chunks: Sequence[int]) -> Iterator[Region]:
    """Yield the region of each chunk of an array, in C order."""
    for index in touched(whole(shape), chunks):
        yield overlap(whole(shape), index, chunks)[0]


def grow(unit: Sequence[int], shape: Sequence[int], limit: int) -> tuple[int, ...]:
    """Return a multiple of `unit`, grown from the last axis on, of about `limit` elements."""
    grown = [min(step, size) for step, size in zip(unit, shape, strict=True)]
    for axis in reversed(range(len(shape))):
        grown[axis] = min(shape[axis], grown[axis] * max(1, limit // math.prod(grown)))
    return tuple(grown)


def chunks_of(data: StoredArray) -> tuple[int, ...]:
    """Return the extent of what `data` decodes or computes as a whole."""
    if isinstance(data, np.ndarray):
        return (1,) * data.ndim
    return tuple(
        int(size) for size in (data.chunksize if isinstance(data, da.Array) else data.chunks)
    )


def read_region(data: StoredArray, region: Region) -> NDArray[Any]:
    """Return the stored values in `region`, working in the calling thread."""
    if isinstance(data, Reader):
        return data.read(region)
    part = data[region]
    return np.asanyarray(part.compute(scheduler="sync") if isinstance(part, da.Array) else part)


def as_stored(presented: Sequence[T], axes: Sequence[int]) -> tuple[T, ...]:
    """Put a region or an index back in a file's order; `axes` are its axes as presented."""
    return tuple(presented[axes.index(axis)] for axis in range(len(axes)))
