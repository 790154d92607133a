"""Outputs that appear whole or not at all, and never take the place of anything else."""

import ctypes
import glob
import os
import re
import secrets
import shutil
import socket
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeAlias

import psutil

from dasksom.core.errors import DasksomError
from dasksom.io.formats.envi import DATA_SUFFIXES
from dasksom.io.location import ZARR_MARKERS, absolute, display_name, is_url, suffix_of

PathLike: TypeAlias = str | os.PathLike[str]

_ZARR_FILE = re.compile(
    r"zarr\.json|\.z(array|attrs|group|metadata)|\.DS_Store|c|(c\.)?\d+(\.\d+)*"
)
_AT_FDCWD, _RENAME_EXCHANGE = -100, 2


def check_output(path: PathLike, *, inputs: Iterable[object] = (), overwrite: bool) -> None:
    """Refuse, before the long work starts, an output that would fail or destroy something.

    Parameters
    ----------
    path : path
        Where the output is to go.
    inputs : iterable
        What the job reads. All but local paths is ignored.
    overwrite : bool
        Whether an earlier output may be replaced.
    """
    target = _target(path)
    for given in _local_paths(inputs):
        if _overlaps(target, given):
            raise DasksomError(
                f"The output {path} would overwrite or alter the input {given}. "
                "Choose another output path."
            )
    if not target.parent.is_dir():
        raise DasksomError(f"The folder {target.parent} does not exist. Create it first.")
    if not os.access(target.parent, os.W_OK | os.X_OK):
        raise DasksomError(f"The folder {target.parent} is not writable. Choose another.")
    _check_replaceable(target, with_folder=suffix_of(str(path)) == ".zarr")
    if target.exists() and not overwrite:
        raise DasksomError(f"{path} exists. Replace it with overwrite=True (--overwrite).")


@contextmanager
def replacing_file(path: PathLike) -> Iterator[Path]:
    """Yield a path to write to, which takes the place of `path` if the block succeeds."""
    with _drafting(path) as (draft, target):
        yield draft
        _flush(draft)
        draft.replace(target)


@contextmanager
def replacing_folder(path: PathLike) -> Iterator[Path]:
    """Yield an empty folder, which takes the place of the store at `path` if the block succeeds."""
    with _drafting(path) as (draft, target):
        draft.mkdir()
        yield draft
        for member in (*draft.rglob("*"), draft):
            _flush(member)
        _check_replaceable(target, with_folder=True)  # files may have arrived in the meantime
        if not target.exists():
            draft.rename(target)
        elif not _exchange(draft, target):
            earlier = target.rename(draft.parent.with_suffix(".earlier"))
            try:
                draft.rename(target)
            finally:
                earlier.rename(draft if target.exists() else target)


@contextmanager
def _drafting(path: PathLike) -> Iterator[tuple[Path, Path]]:
    """Yield a draft's path, in a hidden folder beside the target, and the target's."""
    target = _target(path)
    prefix = f".{target.name[:50]}.{socket.gethostname()[:30]}."
    scratch = target.with_name(f"{prefix}{os.getpid()}.{secrets.token_hex(4)}.partial")
    try:
        for left in target.parent.glob(f"{glob.escape(prefix)}*.partial"):  # by a killed run
            owner = left.name.removeprefix(prefix).partition(".")[0]
            if owner.isdecimal() and not psutil.pid_exists(int(owner)):
                shutil.rmtree(left, ignore_errors=True)
        scratch.mkdir()
        yield scratch / f"partial{target.suffix}", target
        _flush(target.parent)
    except OSError as error:
        if isinstance(error, ConnectionError | TimeoutError):  # a cluster's trouble, not the disk's
            raise
        raise DasksomError(f"{path} cannot be written: {error.strerror or error}.") from error
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _target(path: PathLike) -> Path:
    if is_url(place := absolute(path)):
        raise DasksomError(f"The output {display_name(place)} is a URL. Give a local path.")
    return Path(place).resolve()


def _local_paths(inputs: Iterable[object]) -> Iterator[Path]:
    for given in inputs:
        if isinstance(given, str | os.PathLike) and not is_url(place := absolute(given)):
            yield from map(Path, (place, *glob.glob(place)))  # noqa: PTH207


def _overlaps(target: Path, given: Path) -> bool:
    source = given.resolve()
    # An ENVI header and its data file are one input.
    is_pair = any(
        header.suffix.lower() == ".hdr"
        and header.with_suffix("") in (data, data.with_suffix(""))
        and data.suffix.lower() in DATA_SUFFIXES
        for header, data in ((target, source), (source, target))
    )
    is_same = target.exists() and source.exists() and (is_pair or target.samefile(source))
    return is_same or target.is_relative_to(source) or source.is_relative_to(target)


def _check_replaceable(target: Path, *, with_folder: bool) -> None:
    """Refuse to put a file in a folder's place, or a store in that of anything but a store."""
    if target.exists() and not (target.is_dir() if with_folder else target.is_file()):
        kind = "folder" if with_folder else "regular file"
        raise DasksomError(f"{target} exists and is not a {kind}. Choose another output path.")
    is_store = any((target / name).is_file() for name in ZARR_MARKERS)
    for member in target.rglob("*") if target.is_dir() else ():
        if not member.is_dir() and not (is_store and _ZARR_FILE.fullmatch(member.name)):
            raise DasksomError(
                f"The folder {target} holds other files, such as {member.relative_to(target)}, so "
                "it is never replaced. Choose another output path."
            )


def _exchange(first: Path, second: Path) -> bool:
    """Swap two folders in one step, where the system can: Linux, on most local file systems."""
    rename = getattr(ctypes.CDLL(None), "renameat2", None) if sys.platform == "linux" else None
    arguments = (_AT_FDCWD, bytes(first), _AT_FDCWD, bytes(second), _RENAME_EXCHANGE)
    return rename is not None and rename(*arguments) == 0


def _flush(path: Path) -> None:
    if os.name == "nt" and path.is_dir():
        return
    descriptor = os.open(path, os.O_RDWR if os.name == "nt" else os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
