"""Regions of a Zarr array, read chunk by chunk."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np
import zarr
from numpy.typing import NDArray
from zarr.storage import StorePath

from dasksom.core.errors import DasksomError
from dasksom.io.chunk_codecs import ChunkCodec
from dasksom.io.location import reading
from dasksom.io.raw import RawReader
from dasksom.io.regions import extent, overlap, touched
from dasksom.io.source import Reader, Region
from dasksom.io.zarr_store import ZarrStore

Index: TypeAlias = tuple[int, ...]

# An uncompressed chunk larger than this is read by byte range.
HUGE_CHUNK_BYTES = 32 * 2**20
_ABSENT = 2**64 - 1  # in a shard's index
_CHECKSUM_BYTES = 4


class ZarrReader(Reader):
    """Reads the stored values of a Zarr array, sharded or not.

    Parameters
    ----------
    array : zarr.Array
        In format 2 or 3.
    axes : sequence of int, optional
        The array's axes in the order to present them, as for `numpy.transpose`.
    store : ZarrStore, optional
        The array's store, if it was opened from an address.
    """

    def __init__(
        self, array: Any, axes: Sequence[int] | None = None, store: ZarrStore | None = None
    ) -> None:
        self.store = store or ZarrStore.around(array.store)
        self.axes = tuple(range(array.ndim) if axes is None else axes)
        self._metadata = array.metadata
        self._prefix = f"{array.path}/" if array.path else ""
        self._fill = 0 if array.fill_value is None else array.fill_value
        self._chunks, self._file_shape = array.chunks, array.shards or array.chunks
        self._codec, self._index_codec, self._index_at_end = _codecs_of(array)
        self._seen: set[Index] = set()
        self.dtype = self._codec.dtype if self._codec else np.dtype(array.dtype)
        self._by_range = (
            self._codec is not None
            and not (self._codec.steps or array.shards)
            and self.store.has_files
            and math.prod(array.chunks) * self.dtype.itemsize > HUGE_CHUNK_BYTES
        )
        self.shape = tuple(array.shape[axis] for axis in self.axes)
        self.chunks = tuple(
            1 if self._by_range else min(array.chunks[axis], array.shape[axis])
            for axis in self.axes
        )

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_seen": set()}

    def read(self, region: Region) -> NDArray[Any]:
        """Return the stored values in `region`; the fill value where nothing was written."""
        wanted = self._in_stored_order(region)
        with reading(self.store.path or self.store.name):
            values = self._assemble(wanted) if self._codec else self._read_with_zarr(wanted)
        return values.transpose(self.axes)

    def unwritten(self, region: Region) -> NDArray[np.bool_] | None:
        """Flag the spectra of which no chunk exists.

        One absent chunk among several says nothing: zarr leaves out a chunk of fill values, such
        as a channel of zeros.
        """
        wanted = self._in_stored_order(region)
        if not self._index_codec and self._seen.issuperset(touched(wanted, self._file_shape)):
            return None
        absent = np.ones(
            extent(wanted)[: self.axes[-1]] + extent(wanted)[self.axes[-1] + 1 :], bool
        )
        with reading(self.store.path or self.store.name):
            for index in self._written_chunks(wanted):
                part = overlap(
                    wanted, index, self._chunks if self._index_codec else self._file_shape
                )[0]
                absent[part[: self.axes[-1]] + part[self.axes[-1] + 1 :]] = False
        leading_order = np.argsort(np.argsort(self.axes[:-1]))
        return absent.transpose(leading_order) if absent.any() else None

    def _in_stored_order(self, region: Region) -> Region:
        return tuple(region[self.axes.index(axis)] for axis in range(len(region)))

    def _key(self, file: Index) -> str:
        return f"{self._prefix}{self._metadata.encode_chunk_key(file)}"

    def _assemble(self, wanted: Region) -> NDArray[Any]:
        shape = extent(wanted)
        values = None
        for file in touched(wanted, self._file_shape):
            in_values, in_file = overlap(wanted, file, self._file_shape)
            for in_part, piece in self._pieces(file, in_file):
                if piece.shape == shape and (self._by_range or shape == self._chunks):
                    return piece
                values = np.empty(shape, self.dtype) if values is None else values
                values[in_values][in_part] = piece
        return np.empty(shape, self.dtype) if values is None else values

    def _pieces(self, file: Index, part: Region) -> Iterator[tuple[Region, NDArray[Any]]]:
        """Yield the values of `part` of a file, each with its place within that part."""
        codec, key = self._codec, self._key(file)
        assert codec is not None
        if self._index_codec:
            for index, encoded in self._inner_chunks(file, part):
                in_part, in_chunk = overlap(part, index, self._chunks)
                absent = encoded is None
                yield (
                    in_part,
                    np.asarray(self._fill)
                    if absent
                    else self._decode(codec, encoded, key)[in_chunk],
                )
        elif self._by_range and self._exists(file):
            path, options = f"{self.store.path}/{key}", self.store.storage_options
            raw = RawReader(
                path, codec.stored_shape, codec.dtype, axes=codec.axes, storage_options=options
            )
            yield (), raw.read(part)
        else:
            encoded = self._fetch(file)
            yield (
                (),
                np.asarray(self._fill)
                if encoded is None
                else self._decode(codec, encoded, key)[part],
            )

    def _inner_chunks(self, file: Index, part: Region) -> Iterator[tuple[Index, Any]]:
        """Yield the bytes of each chunk in `part` of a shard; neighbours share one read."""
        ranges = self._chunk_ranges(file, part)
        yield from ((index, None) for index in touched(part, self._chunks) if index not in ranges)
        runs: list[list[tuple[int, int, Index]]] = []
        for start, stop, index in sorted((*span, index) for index, span in ranges.items()):
            near = runs and start - runs[-1][-1][1] <= stop - start
            if not near or stop - runs[-1][0][0] > HUGE_CHUNK_BYTES:
                runs.append([])
            runs[-1].append((start, stop, index))
        for run in runs:
            first, last = run[0][0], max(stop for _, stop, _ in run)
            content = self._fetch(file, first, last - first)
            if content is None or len(content) < last - first:
                raise self._damaged(self._key(file), "it ends before its last chunk")
            yield from (
                (index, content[start - first : stop - first]) for start, stop, index in run
            )

    def _chunk_ranges(self, file: Index, part: Region) -> dict[Index, tuple[int, int]]:
        """Return the bytes that each written chunk in `part` of a shard spans."""
        codec = self._index_codec
        assert codec is not None
        length = math.prod(codec.shape) * codec.dtype.itemsize + _CHECKSUM_BYTES * len(codec.steps)
        encoded = self._fetch(file, -length if self._index_at_end else 0, length)
        if encoded is None:
            return {}
        table = self._decode(codec, encoded, self._key(file))
        entries = ((index, table[index].tolist()) for index in touched(part, self._chunks))
        return {
            index: (start, start + size) for index, (start, size) in entries if start != _ABSENT
        }

    def _written_chunks(self, wanted: Region) -> Iterator[Index]:
        for file in touched(wanted, self._file_shape):
            if self._index_codec:
                corner = np.multiply(file, self._index_codec.shape[:-1]).tolist()
                for inner in self._chunk_ranges(file, overlap(wanted, file, self._file_shape)[1]):
                    yield tuple(map(sum, zip(corner, inner, strict=True)))
            elif file in self._seen or self._exists(file):
                yield file

    def _read_with_zarr(self, wanted: Region) -> NDArray[Any]:
        for file in touched(wanted, self._file_shape):
            self._exists(file)  # zarr itself takes a vanished store for fill values
        place = StorePath(self.store.opened, self._prefix)
        return np.asarray(zarr.Array(zarr.AsyncArray(self._metadata, place))[wanted])

    def _fetch(self, file: Index, start: int = 0, length: int | None = None) -> Any:
        content = self.store.fetch(self._key(file), start, length)
        self._note(file, found=content is not None)
        return content

    def _exists(self, file: Index) -> bool:
        found = self.store.has(self._key(file))
        self._note(file, found=found)
        return found

    def _note(self, file: Index, *, found: bool) -> None:
        """Tell a chunk that was never written from one that has vanished."""
        if found:
            self._seen.add(file)
        elif not self.store.has(
            self._prefix + {2: ".zarray", 3: "zarr.json"}[self._metadata.zarr_format]
        ):
            raise FileNotFoundError
        elif file in self._seen:
            raise DasksomError(
                f"The chunk {self._key(file)} of {self.store.name} was deleted while the store was "
                "in use. Start again when the store no longer changes."
            )

    def _decode(self, codec: ChunkCodec, encoded: NDArray[np.uint8], key: str) -> NDArray[Any]:
        try:
            return codec.decode(encoded)
        except MemoryError:
            raise
        except Exception as error:
            raise self._damaged(key, str(error)) from error

    def _damaged(self, key: str, cause: str) -> DasksomError:
        return DasksomError(
            f"The chunk {key} of {self.store.name} is truncated or damaged ({cause}). "
            "Copy or write the store again."
        )


def _codecs_of(array: Any) -> tuple[ChunkCodec | None, ChunkCodec | None, bool]:
    """Return the codec of a chunk, that of a shard's index, and whether the index comes last."""
    dtype = np.dtype(array.dtype)
    if dtype.kind not in "biuf":
        return None, None, True
    if array.metadata.zarr_format == 2:
        return ChunkCodec.from_format_2(array.metadata, dtype), None, True
    codecs = [codec.to_dict() for codec in array.metadata.codecs]
    if [codec["name"] for codec in codecs] != ["sharding_indexed"]:
        return ChunkCodec.from_format_3(codecs, array.chunks, dtype), None, True
    sharding = codecs[0]["configuration"]
    grid = (*(np.array(array.shards) // array.chunks).tolist(), 2)
    return (
        ChunkCodec.from_format_3(sharding["codecs"], array.chunks, dtype),
        ChunkCodec.from_format_3(sharding["index_codecs"], grid, np.dtype(np.uint64)),
        sharding["index_location"] == "end",
    )
