"""One module a file format, each with ``open_source(path, request) -> Source``."""

import importlib
from collections.abc import Sequence

from dasksom.core.errors import DasksomError
from dasksom.io.location import ZARR_MARKERS, as_folder, display_name, exists, suffix_of
from dasksom.io.request import Request
from dasksom.io.source import Source

SUFFIXES = {
    "zarr": (".zarr", ".zip"),
    "npy": (".npy",),
    "npz": (".npz",),
    "envi": (".hdr", ".sli"),
    "geotiff": (".tif", ".tiff"),
    "hdf5": (".h5", ".hdf5", ".hdf", ".he5", ".nxs", ".hspy"),
    "hyperspy": (".zspy",),
    "netcdf": (".nc", ".nc4"),
    "fits": (".fits", ".fit", ".fts", ".fz", ".fits.gz"),
    "matlab": (".mat",),
    "table": (".csv", ".tsv", ".txt", ".xlsx", ".xlsm", ".xls", ".ods"),
}


def open_path(path: str, request: Request) -> Source:
    """Open an absolute path or a URL with the module for its format."""
    module = importlib.import_module(f"{__name__}.{format_of(path, request)}")
    source: Source = module.open_source(path, request)
    return source


def format_of(path: str, request: Request) -> str:
    """Name the format of `path`: by its suffix, else by the files in or beside it."""
    suffix, options = suffix_of(path), request.storage_options
    if module := _format_by_suffix(path):
        return module
    path, options = as_folder(path, options)
    if any(exists(f"{path}/{marker}", options) for marker in ZARR_MARKERS):
        return "zarr"
    stems = (path, path[: len(path) - len(suffix)])
    if any(exists(stem + header, options) for stem in stems for header in (".hdr", ".HDR")):
        return "envi"
    if not exists(path, options):
        raise DasksomError(f"{display_name(path)} does not exist.")
    if suffix in (".dat", ".asc"):
        return "table"
    known = ", ".join(suffix for suffixes in SUFFIXES.values() for suffix in suffixes)
    raise DasksomError(
        f"The format of {display_name(path)} is unknown. Give a Zarr store, an ENVI file with its "
        f".hdr beside it, or a file that ends in one of {known}."
    )


def without_envi_twins(paths: Sequence[str]) -> list[str]:
    """Let an ENVI header stand for its data file, since a ``*`` lists both."""
    stems = {path[: -len(".hdr")] for path in paths if path.lower().endswith(".hdr")}
    return [
        path
        for path in paths
        if suffix_of(path) == ".hdr"
        or _format_by_suffix(path) not in (None, "envi")
        or not stems & {path, path[: len(path) - len(suffix_of(path))]}
    ]


def _format_by_suffix(path: str) -> str | None:
    name = display_name(path).lower()
    return next((module for module, own in SUFFIXES.items() if name.endswith(own)), None)
