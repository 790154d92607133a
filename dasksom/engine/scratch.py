"""Temporary copies of arrays whose chunks would otherwise be decoded many times in each pass."""

import glob
import os
import shutil
import socket
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import dask
import numpy as np
import psutil
from numpy.typing import NDArray

from dasksom.core.errors import DasksomError
from dasksom.io.source import Reader, Region
from dasksom.io.staging import stage


class Scratch:
    """Copies that last as long as this object does in the process that made it.

    Parameters
    ----------
    is_shared : callable, optional
        Tells whether the workers can see a folder.
    """

    def __init__(self, threads: int = 1, is_shared: Callable[[Path], bool] | None = None) -> None:
        self._threads, self._is_shared = threads, is_shared
        self._folders: list[tempfile.TemporaryDirectory[str]] = []

    def __reduce__(self) -> tuple[Any, ...]:
        return Scratch, ()

    def staged(self, array: Any, block_shape: tuple[int, ...]) -> Reader:
        """Copy an array to Dask's temporary directory."""
        folder = self._new_folder()
        if self._is_shared and not self._is_shared(folder):
            raise _out_of_sight(folder)
        return _Copy(stage(array, block_shape, folder, self._threads), folder)

    def delete(self) -> None:
        """Delete the copies now."""
        while self._folders:
            self._folders.pop().cleanup()

    def _new_folder(self) -> Path:
        parent = Path(dask.config.get("temporary-directory", None) or tempfile.gettempdir())
        parent.mkdir(parents=True, exist_ok=True)
        prefix = f"dasksom-{socket.gethostname()}."
        for left in parent.glob(f"{glob.escape(prefix)}*"):  # by a job that was killed
            owner = left.name.removeprefix(prefix).partition(".")[0]
            if owner.isdecimal() and not psutil.pid_exists(int(owner)):
                shutil.rmtree(left, ignore_errors=True)
        self._folders.append(tempfile.TemporaryDirectory(None, f"{prefix}{os.getpid()}.", parent))
        return Path(self._folders[-1].name).absolute()


class _Copy(Reader):
    """A staged copy, which a worker that joins later may be unable to see."""

    def __init__(self, reader: Reader, folder: Path) -> None:
        self._reader, self._folder = reader, folder
        self.shape, self.dtype, self.chunks = reader.shape, reader.dtype, reader.chunks

    def read(self, region: Region) -> NDArray[Any]:
        if not self._folder.is_dir():
            raise _out_of_sight(self._folder)
        return self._reader.read(region)

    def unwritten(self, region: Region) -> NDArray[np.bool_] | None:
        return self._reader.unwritten(region)


def _out_of_sight(folder: Path) -> DasksomError:
    return DasksomError(
        f"These chunks call for a temporary copy in {folder.parent}, which a worker cannot see. "
        "Set DASK_TEMPORARY_DIRECTORY to a folder that all machines share, or rewrite the data "
        "once with `dasksom convert`."
    )
