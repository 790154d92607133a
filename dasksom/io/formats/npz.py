"""NumPy's archives of named arrays."""

import struct
import zipfile
from functools import partial
from typing import IO, Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from dasksom.io.formats._bundle import Member, arrange
from dasksom.io.formats.npy import read_header
from dasksom.io.location import display_name, open_file
from dasksom.io.raw import RawReader
from dasksom.io.request import Request
from dasksom.io.source import Source, StoredArray

# A zip member's own header ends with the lengths of the two fields between it and the content.
ZIP_HEADER = struct.Struct("<26xHH")


def open_source(path: str, request: Request) -> Source:
    """Open the spectra of an archive: in place if it is not compressed, else in memory."""
    name = display_name(path)
    with open_file(path, request.storage_options) as file, zipfile.ZipFile(file) as archive:
        entries = [entry for entry in archive.namelist() if entry.endswith(".npy")]
        members = {entry.removesuffix(".npy"): _member(archive, entry) for entry in entries}
        layout = arrange(members, request, name)
        info = archive.getinfo(f"{layout.key}.npy")
        data: StoredArray
        if info.compress_type == zipfile.ZIP_STORED:
            with archive.open(info) as content:
                shape, fortran, dtype = read_header(content)
                offset = _content_offset(file, info) + content.tell()
            data = RawReader(
                path,
                shape[::-1] if fortran else shape,
                dtype,
                offset=offset,
                axes=[len(shape) - 1 - axis if fortran else axis for axis in layout.axes],
                storage_options=request.storage_options,
            )
        else:
            data = members[layout.key].load().transpose(layout.axes)
    return Source(data, layout.dims, coords=xr.Coordinates(layout.coords), name=name)


def _member(archive: zipfile.ZipFile, entry: str) -> Member:
    with archive.open(entry) as content:
        shape, _, dtype = read_header(content)
    return Member(shape, dtype, partial(_load, archive, entry))


def _load(archive: zipfile.ZipFile, entry: str) -> NDArray[Any]:
    with archive.open(entry) as content:
        return np.lib.format.read_array(content, allow_pickle=False)


def _content_offset(file: IO[bytes], info: zipfile.ZipInfo) -> int:
    file.seek(info.header_offset)
    lengths: tuple[int, int] = ZIP_HEADER.unpack(file.read(ZIP_HEADER.size))
    return info.header_offset + ZIP_HEADER.size + sum(lengths)
