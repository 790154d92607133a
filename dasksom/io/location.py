"""Paths and URLs: made absolute, opened, and named without their credentials."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import IO, Any, TypeAlias
from urllib.parse import parse_qsl

import fsspec

from dasksom.core.errors import DasksomError
from dasksom.io.extras import install_command

StorageOptions: TypeAlias = Mapping[str, Any] | None

ZARR_MARKERS = ("zarr.json", ".zgroup", ".zarray")


def is_url(path: str) -> bool:
    """Whether `path` is for fsspec rather than for the operating system."""
    return "://" in path


def absolute(path: str | os.PathLike[str]) -> str:
    """Return a path or URL that means the same in any working folder."""
    text = os.fspath(path).removeprefix("file://")
    return text.rstrip("/") if is_url(text) else os.path.abspath(Path(text).expanduser())  # noqa: PTH100


def display_name(path: str) -> str:
    """Return `path` without the user, password and query of a URL."""
    return re.sub(r"(?<=://)[^/]*@|\?.*", "", path) if is_url(path) else path


def host_of(path: str) -> str | None:
    """Return the start of a URL, up to its host or bucket; None for a local path."""
    found = re.match(r".*?://[^/]*", display_name(absolute(path)))
    return found[0] if found else None


def suffix_of(path: str) -> str:
    """Return the last suffix of a path or URL, in lower case."""
    return PurePosixPath(display_name(path)).suffix.lower()


def as_folder(path: str, storage_options: StorageOptions) -> tuple[str, StorageOptions]:
    """Move a web address's query, often a token, into the options, so that names can be added."""
    folder, _, query = path.partition("?")
    if not (query and path.startswith(("http://", "https://"))):
        return path, storage_options
    return folder.rstrip("/"), {**(storage_options or {}), "params": parse_qsl(query)}


def filesystem(path: str, storage_options: StorageOptions = None) -> tuple[Any, str]:
    """Return the fsspec file system of `path`, and the path within it."""
    if not is_url(path):
        return fsspec.filesystem("file"), path
    try:
        system, inner = fsspec.url_to_fs(path, **(storage_options or {}))
    except ImportError as error:
        remedy = install_command("s3") if path.startswith(("s3", "http")) else error
        raise DasksomError(f"{display_name(path)} needs another library: {remedy}.") from error
    return system, inner


def exists(path: str, storage_options: StorageOptions = None) -> bool:
    """Whether there is a file or folder at `path`."""
    with reading(path):
        system, inner = filesystem(path, storage_options)
        return bool(system.exists(inner))


@contextmanager
def open_file(path: str, storage_options: StorageOptions = None) -> Iterator[IO[bytes]]:
    """Open a path or URL for reading bytes, with the messages of `reading`."""
    with reading(path):
        system, inner = filesystem(path, storage_options)
        with system.open(inner, "rb") if is_url(path) else Path(path).open("rb") as file:
            yield file


@contextmanager
def reading(path: str) -> Iterator[None]:
    """Turn whatever a library raises about `path` into a message that is free of credentials."""
    name = display_name(path)
    try:
        yield
    except (DasksomError, MemoryError):
        raise
    except FileNotFoundError:
        raise DasksomError(
            f"{name} does not exist, or cannot be seen from here. "
            "On a cluster, every worker needs the data under the same path."
        ) from None
    except Exception as error:
        # A remote library's own words, and its traceback, may quote a signed URL or a key.
        remote = is_url(path)
        cause = type(error).__name__ if remote else f"{type(error).__name__}: {error}"
        remedy = "Check the URL and storage_options" if remote else "Is it whole and readable?"
        message = f"{name} cannot be read ({cause}). {remedy}{'.' * remote}"
        raise DasksomError(message) from (None if remote else error)
