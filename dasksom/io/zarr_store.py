"""A Zarr store that travels by address and is opened where it is used."""

import os
import zipfile
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from zarr.abc.store import RangeByteRequest, Store, SuffixByteRequest
from zarr.core.buffer import default_buffer_prototype
from zarr.core.sync import sync
from zarr.storage import FsspecStore, LocalStore, ZipStore

from dasksom.io.location import (
    ZARR_MARKERS,
    StorageOptions,
    absolute,
    as_folder,
    display_name,
    filesystem,
    is_url,
    suffix_of,
)


class ZarrStore:
    """The files of a Zarr store, at a path or URL or else in the user's own store object."""

    def __init__(
        self, path: str = "", storage_options: StorageOptions = None, given: Store | None = None
    ) -> None:
        self.path, self.storage_options = as_folder(path, storage_options)
        self.given = given
        self.name = display_name(path) or "the Zarr array"
        self.has_files = bool(path) and suffix_of(path) != ".zip"

    @classmethod
    def around(cls, store: Store) -> Self:
        """Wrap an open store; by its absolute path if it has one."""
        if isinstance(store, LocalStore):
            return cls(absolute(store.root))
        if isinstance(store, ZipStore) and store.read_only and suffix_of(str(store.path)) == ".zip":
            return cls(absolute(store.path))
        return cls(given=store)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.path, self.storage_options, self.given)

    @cached_property
    def opened(self) -> Store:
        """The zarr library's view of the store."""
        if self.given is not None:
            return self.given
        options = dict(self.storage_options or {})
        if not is_url(self.path):
            if self.has_files:
                return LocalStore(self.path, read_only=True)
            return sync(ZipStore.open(self.path, mode="r"))
        filesystem(self.path, options)  # names a missing library
        if self.has_files:
            return FsspecStore.from_url(self.path, options, read_only=True)
        protocol = self.path.partition("://")[0]
        return FsspecStore.from_url(f"zip://::{self.path}", {protocol: options}, read_only=True)

    def root(self) -> str:
        """Return where the hierarchy starts: a zipped folder has its own name in front."""
        if self.has_files or self.given is not None or is_url(self.path):
            return ""
        with zipfile.ZipFile(self.path) as archive:
            parts = [name.rpartition("/") for name in archive.namelist()]
        return min(
            (folder for folder, _, name in parts if name in ZARR_MARKERS), key=len, default=""
        )

    def fetch(
        self, key: str, start: int = 0, length: int | None = None
    ) -> NDArray[np.uint8] | None:
        """Return a file, or a range of it (from the end if `start` < 0); None if it is absent."""
        if self.has_files and not is_url(self.path):
            return _fetch_local(f"{self.path}/{key}", start, length)
        wanted: RangeByteRequest | SuffixByteRequest | None = None
        if length is not None:
            wanted = (
                SuffixByteRequest(length) if start < 0 else RangeByteRequest(start, start + length)
            )
        found = sync(self.opened.get(key, default_buffer_prototype(), wanted))
        return None if found is None else found.as_numpy_array().view(np.uint8)

    def has(self, key: str) -> bool:
        """Whether the store has a file named `key`."""
        if self.has_files and not is_url(self.path):
            return Path(self.path, key).is_file()
        return sync(self.opened.exists(key))


def _fetch_local(path: str, start: int, length: int | None) -> NDArray[np.uint8] | None:
    try:
        with open(path, "rb") as file:  # noqa: PTH123 (a Path costs as much as a tiny chunk)
            size = os.fstat(file.fileno()).st_size
            file.seek(max(0, size + start) if start < 0 else start)
            content = np.empty(size if length is None else min(length, size), np.uint8)
            return content[: file.readinto(content.data)]
    except FileNotFoundError:
        return None
