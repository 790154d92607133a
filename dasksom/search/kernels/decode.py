"""From stored values to centred float64, a tile at a time."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from dasksom.core.arrays import Doubles
from dasksom.search.buffers import LANES, Rows
from dasksom.search.kernels.jit import inlined, kernel
from dasksom.search.kernels.simd import (
    load,
    load_as_double,
    splat,
    store,
    total,
    where_positive,
)


@inlined
def _centre(stored: NDArray[Any], spectra: Rows, start: int, count: int, out: Doubles) -> None:
    step = spectra.row_gain.size > 1
    for row in range(count):
        first = spectra.rows[start + row] * spectra.n_channels
        row_gain = splat(spectra.row_gain[(start + row) * step])
        row_shift = splat(spectra.row_shift[(start + row) * step])
        for channel in range(0, out.shape[1], LANES):
            value = load_as_double(stored, first + channel) * row_gain + row_shift
            # Rounds as NumPy does for a prototype, so a spectrum equal to one is at distance zero.
            centred = (value - load(spectra.center, channel)) * load(spectra.gain, channel)
            store(out, (row, channel), centred)
        # The last vector has reached into the next spectrum. Its padding is where there is no gain.
        store(out, (row, channel), where_positive(load(spectra.gain, channel), centred))


@inlined
def _scale(stored: NDArray[Any], first: int, gain: Doubles, out: Doubles) -> None:
    for channel in range(0, out.size, LANES):
        own_gain = load(gain, channel)
        weight = load_as_double(stored, first + channel) * own_gain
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
