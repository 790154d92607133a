"""An uncompressed array at a byte offset of a file."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from dasksom.core.errors import DasksomError
from dasksom.io.location import StorageOptions, display_name, filesystem, is_url, open_file, reading
from dasksom.io.regions import as_stored
from dasksom.io.source import Reader, Region

# Skipping fewer bytes than this costs more than reading them.
LOCAL_GAP = 2**13
REMOTE_GAP = 2**20
MAX_OVERREAD = 4


class RawReader(Reader):
    """Reads by position: mapped pages would count towards the resident memory.

    Parameters
    ----------
    path : str
        An absolute path or a URL.
    shape : sequence of int
        As stored, the slowest axis first.
    dtype : dtype
        With its byte order.
    offset : int
        The bytes before the first value.
    axes : sequence of int, optional
        The stored axes in the order to present them, as for `numpy.transpose`.
    storage_options : mapping, optional
        For fsspec.
    """

    def __init__(
        self,
        path: str,
        shape: Sequence[int],
        dtype: DTypeLike,
        *,
        offset: int = 0,
        axes: Sequence[int] | None = None,
        storage_options: StorageOptions = None,
    ) -> None:
        self.path, self.offset, self.storage_options = path, offset, storage_options
        self.stored_shape = tuple(int(size) for size in shape)
        self.axes = tuple(range(len(shape)) if axes is None else axes)
        self.shape = tuple(self.stored_shape[axis] for axis in self.axes)
        self.dtype = np.dtype(dtype)
        self.chunks = (1,) * len(shape)
        self._check_size()

    def read(self, region: Region) -> NDArray[Any]:
        """Return the stored values in `region`, in the file's memory and byte order."""
        wanted = as_stored(region, self.axes)
        run_axis = self._run_axis(wanted)
        whole = tuple(slice(0, size) for size in self.stored_shape)
        covered = wanted[: run_axis + 1] + whole[run_axis + 1 :]
        values = np.empty([part.stop - part.start for part in covered], self.dtype)
        if values.size:
            starts = self._run_starts(covered, run_axis)
            self._fill(values.reshape(len(starts), -1).view(np.uint8), starts)
        if covered != wanted:
            values = values[(slice(None),) * (run_axis + 1) + wanted[run_axis + 1 :]].copy()
        return values.transpose(self.axes)

    def _run_axis(self, wanted: Region) -> int:
        """Return the axis beyond which everything is read, wanted or not, in one run."""
        max_gap = REMOTE_GAP if is_url(self.path) else LOCAL_GAP
        used = spanned = self.dtype.itemsize
        for axis in range(len(wanted) - 1, 0, -1):
            length = wanted[axis].stop - wanted[axis].start
            gap = spanned * (self.stored_shape[axis] - length)
            used, spanned = used * length, spanned * self.stored_shape[axis]
            if gap > max_gap or spanned > MAX_OVERREAD * used:
                return axis
        return 0

    def _run_starts(self, covered: Region, run_axis: int) -> list[int]:
        outer = (np.arange(part.start, part.stop) for part in covered[:run_axis])
        corner = [np.array([part.start]) for part in covered[run_axis:]]
        first_values = np.ravel_multi_index(np.ix_(*outer, *corner), self.stored_shape)
        return list((self.offset + first_values.ravel() * self.dtype.itemsize).tolist())

    def _fill(self, runs: NDArray[np.uint8], starts: list[int]) -> None:
        if is_url(self.path):
            with reading(self.path):
                system, inner = filesystem(self.path, self.storage_options)
                stops = [start + runs.shape[1] for start in starts]
                parts = system.cat_ranges([inner] * len(starts), starts, stops, on_error="raise")
                for run, part in zip(runs, parts, strict=True):
                    if isinstance(part, Exception):
                        raise part
                    if len(part) != len(run):
                        raise self._cut_short()
                    run[:] = np.frombuffer(part, np.uint8)
            return
        with open_file(self.path) as file:
            for run, start in zip(runs, starts, strict=True):
                file.seek(start)
                if file.readinto(run) != len(run):  # type: ignore[attr-defined]
                    raise self._cut_short()

    def _check_size(self) -> None:
        with reading(self.path):
            system, inner = filesystem(self.path, self.storage_options)
            size = system.size(inner)
        needed = self.offset + math.prod(self.shape) * self.dtype.itemsize
        if size is not None and size < needed:
            raise DasksomError(
                f"{display_name(self.path)} ends at byte {size:,}, but its header promises "
                f"{' × '.join(map(str, self.stored_shape))} values of {self.dtype.name}, which end "
                f"at byte {needed:,}. The file is truncated or the header is wrong."
            )

    def _cut_short(self) -> DasksomError:
        return DasksomError(f"{display_name(self.path)} was truncated while it was being read.")
