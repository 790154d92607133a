"""From stored values to centred float64, a tile at a time."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from dasksom.core.arrays import Doubles
from dasksom.search.buffers import CACHE_LINE, LANES, Rows
from dasksom.search.kernels.jit import inlined, kernel
from dasksom.search.kernels.simd import (
    Vector,
    load,
    load_as_double,
    prefetch,
    splat,
    store,
    total,
    where_positive,
)

_BYTES_AHEAD = 4096
_SLAB_CHANNELS = 1024  # whose centres and gains stay in the nearest cache from row to row


@inlined
def _stream(stored: NDArray[Any], place: int) -> Vector:
    """Read a vector, and fetch one a page on: the processor's own look-ahead stops at a page."""
    for line in range(0, LANES * stored.itemsize, CACHE_LINE):
        prefetch(stored, place, _BYTES_AHEAD + line)
    return load_as_double(stored, place)


@inlined
def _centre(stored: NDArray[Any], spectra: Rows, start: int, count: int, out: Doubles) -> None:
    step, width = spectra.row_gain.size > 1, out.shape[1]
    center, gain = spectra.center, spectra.gain
    for slab in range(0, width, _SLAB_CHANNELS):
        for row in range(count):
            first = spectra.rows[start + row] * spectra.n_channels
            row_gain = splat(spectra.row_gain[(start + row) * step])
            row_shift = splat(spectra.row_shift[(start + row) * step])
            for channel in range(slab, min(slab + _SLAB_CHANNELS, width), LANES):
                value = _stream(stored, first + channel) * row_gain + row_shift
                # Rounds as NumPy does for a prototype, so an equal spectrum is at distance zero.
                centred = (value - load(center, channel)) * load(gain, channel)
                store(out, (row, channel), centred)
            # A row's last vector reaches into the next spectrum. Padding is where there is no gain.
            store(out, (row, channel), where_positive(load(gain, channel), centred))


@inlined
def _scale(stored: NDArray[Any], first: int, gain: Doubles, out: Doubles) -> None:
    for channel in range(0, out.size, LANES):
        own_gain = load(gain, channel)
        weight = _stream(stored, first + channel) * own_gain
        store(out, channel, where_positive(own_gain, weight))


@kernel
def decode(
    spectra: Rows, start: int, count: int, values: Doubles, precision: Doubles, gap_factor: Doubles
) -> None:
    """Write the training values of `count` spectra, with zero for the missing ones.

    For incomplete spectra, also write each value's weight, and the factor that makes their squared
    distances comparable to those of complete ones.
    """
    data, type_code = spectra.values
    if type_code == 0:
        _centre(data.view(np.float32), spectra, start, count, values)
    elif type_code == 1:
        _centre(data.view(np.float64), spectra, start, count, values)
    elif type_code == 2:
        _centre(data.view(np.int16), spectra, start, count, values)
    elif type_code == 3:
        _centre(data.view(np.uint16), spectra, start, count, values)
    elif type_code == 4:
        _centre(data, spectra, start, count, values)
    else:
        _centre(data.view(np.int32), spectra, start, count, values)

    data, type_code = spectra.precision
    for row in range(count if data.size else 0):
        first = (start + row) * spectra.n_channels
        if type_code == 1:
            _scale(data.view(np.float64), first, spectra.precision_gain, precision[row])
        else:
            _scale(data, first, spectra.precision_gain, precision[row])
        whole = present = splat(0.0)
        for channel in range(0, values.shape[1], LANES):
            weight = load(precision, (row, channel))
            store(values, (row, channel), where_positive(weight, load(values, (row, channel))))
            importance = load(spectra.importance, channel)
            whole = whole + importance
            present = present + where_positive(weight, importance)
        gap_factor[row] = total(whole) / total(present)
