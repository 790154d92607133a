"""Zarr's usual codecs, run in the calling thread and straight into the result.

The zarr library passes every chunk through one event loop and copies it twice.
"""

import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numcodecs
import numpy as np
from numpy.typing import NDArray

_BYTE_CODECS = {"blosc", "bz2", "crc32c", "gzip", "lz4", "lzma", "zlib", "zstd"}
_BYTE_ORDERS: dict[str, Any] = {"little": "<", "big": ">"}
_BLOSC_LENGTH = slice(12, 16)
# Codecs do not say how much they wrote: if this still ends the result, the chunk was too short.
_UNTOUCHED = secrets.token_bytes(8)


@dataclass(frozen=True)
class ChunkCodec:
    """How the bytes of one chunk stand for its values.

    Attributes
    ----------
    shape : tuple of int
        Of a chunk.
    dtype : numpy.dtype
        With the stored byte order.
    order : tuple of int
        The axes as stored, slowest first.
    steps : tuple of numcodecs.abc.Codec
        Decompression and checksums, in the order of decoding.
    """

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    order: tuple[int, ...]
    steps: tuple[Any, ...]

    @classmethod
    def from_format_3(
        cls, codecs: Sequence[Mapping[str, Any]], shape: tuple[int, ...], dtype: np.dtype[Any]
    ) -> Self | None:
        """Return the codec for a list from the metadata, or None if it needs the zarr library."""
        order, steps = tuple(range(len(shape))), []
        for codec in codecs:
            name, settings = (
                codec["name"].removeprefix("numcodecs."),
                codec.get("configuration", {}),
            )
            if name == "transpose":
                order = tuple(order[axis] for axis in settings["order"])
            elif name == "bytes":
                dtype = dtype.newbyteorder(_BYTE_ORDERS[settings.get("endian", "little")])
            elif name in _BYTE_CODECS and not settings.keys() & {"location", "filters"}:
                steps.append(numcodecs.get_codec({"id": name}))
            else:
                return None
        return cls(shape, dtype, order, tuple(reversed(steps)))

    @classmethod
    def from_format_2(cls, metadata: Any, dtype: np.dtype[Any]) -> Self | None:
        """Return the codec of a format 2 array, or None if it needs the zarr library."""
        steps = () if metadata.compressor is None else (metadata.compressor,)
        if metadata.filters or any(step.codec_id not in _BYTE_CODECS for step in steps):
            return None
        order = tuple(range(len(metadata.chunks)))
        return cls(metadata.chunks, dtype, order[::-1] if metadata.order == "F" else order, steps)

    @property
    def axes(self) -> list[int]:
        """The transposition from the stored order to the array's."""
        return [self.order.index(axis) for axis in range(len(self.order))]

    @property
    def stored_shape(self) -> list[int]:
        """The chunk's shape, slowest axis first."""
        return [self.shape[axis] for axis in self.order]

    def decode(self, encoded: NDArray[np.uint8]) -> NDArray[Any]:
        """Return the chunk's values; raise if the bytes are not a whole chunk."""
        for step in self.steps[:-1]:
            encoded = np.frombuffer(step.decode(_whole(encoded, step)), np.uint8)
        if self.steps:
            encoded = self._decode_last(_whole(encoded, self.steps[-1]))
        return encoded.view(self.dtype).reshape(self.stored_shape).transpose(self.axes)

    def _decode_last(self, encoded: NDArray[np.uint8]) -> NDArray[np.uint8]:
        decoded = np.empty(self.shape, self.dtype).reshape(-1).view(np.uint8)
        marked = len(decoded) >= len(_UNTOUCHED)
        if marked:
            decoded.data[-len(_UNTOUCHED) :] = _UNTOUCHED
        self.steps[-1].decode(encoded, out=decoded)
        if marked and decoded.data[-len(_UNTOUCHED) :] == _UNTOUCHED:
            raise ValueError("it holds fewer values than the metadata says")
        return decoded


def _whole(encoded: NDArray[np.uint8], step: Any) -> NDArray[np.uint8]:
    """Return `encoded`, unless Blosc, which trusts its own header, would read beyond its end."""
    if step.codec_id == "blosc":
        declared = int.from_bytes(encoded[_BLOSC_LENGTH].tobytes(), "little")
        if not _BLOSC_LENGTH.stop <= declared <= len(encoded):
            raise ValueError(f"it has {len(encoded):,} bytes, and its header says {declared:,}")
    return encoded
