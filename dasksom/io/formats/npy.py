"""NumPy's .npy files."""

import numpy as np

from dasksom.core.errors import DasksomError
from dasksom.io.choosing import default_dims, spectral_axis, spectral_last
from dasksom.io.location import display_name, open_file
from dasksom.io.raw import RawReader
from dasksom.io.request import Request
from dasksom.io.source import Source


def open_source(path: str, request: Request) -> Source:
    """Open a .npy file without loading it."""
    name, npy = display_name(path), np.lib.format
    with open_file(path, request.storage_options) as file:
        is_first_version = npy.read_magic(file) == (1, 0)
        read_header = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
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
