"""NumPy's .npy files."""

from typing import IO, Any

import numpy as np

from dasksom.core.errors import DasksomError
from dasksom.io.choosing import default_dims, refuse_variable, spectral_axis, spectral_last
from dasksom.io.location import display_name, open_file
from dasksom.io.raw import RawReader
from dasksom.io.request import Request
from dasksom.io.source import Source


def open_source(path: str, request: Request) -> Source:
    """Open a .npy file without loading it."""
    name = display_name(path)
    refuse_variable(request, name)
    with open_file(path, request.storage_options) as file:
        shape, fortran_order, dtype = read_header(file)
        offset = file.tell()
    if dtype.hasobject:
        raise DasksomError(f"{name} holds pickled Python objects. Save it as an array of numbers.")
    axes = spectral_last(len(shape), spectral_axis(len(shape), request.band_dim, name))
    if fortran_order:
        shape, axes = shape[::-1], tuple(len(shape) - 1 - axis for axis in axes)
    options = request.storage_options
    reader = RawReader(path, shape, dtype, offset=offset, axes=axes, storage_options=options)
    return Source(reader, default_dims(len(shape)), name=name)


def read_header(file: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    """Return the shape, whether it is in Fortran order, and the type; stop at the first value."""
    if np.lib.format.read_magic(file) == (1, 0):
        return np.lib.format.read_array_header_1_0(file)
    return np.lib.format.read_array_header_2_0(file)
