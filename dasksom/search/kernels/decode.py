"""From stored values to centred float64, a tile at a time."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from dasksom.core.arrays import Doubles
from dasksom.search.buffers import LANES, Rows, Table
from dasksom.search.kernels.jit import inlined, kernel, stage
from dasksom.search.kernels.simd import load, splat, store, total, where_positive


@inlined
def _centre(stored: NDArray[Any], spectra: Rows, start: int, count: int, out: Doubles) -> None:
    center, gain = spectra.center, spectra.gain
    step = spectra.row_gain.size > 1
    for row in range(count):
        values = stored[spectra.rows[start + row]]
        row_gain = spectra.row_gain[(start + row) * step]
        row_shift = spectra.row_shift[(start + row) * step]
        # Rounds as NumPy does for a prototype, so a spectrum equal to one is at distance zero.
        for channel in range(values.size):
            value = values[channel] * row_gain + row_shift
            out[row, channel] = (value - center[channel]) * gain[channel]


@stage
def _decode_values(spectra: Rows, start: int, count: int, out: Doubles) -> None:
    data, type_code = spectra.values
    if type_code == 0:
        _centre(data.view(np.float32), spectra, start, count, out)
    elif type_code == 1:
        _centre(data.view(np.float64), spectra, start, count, out)
    elif type_code == 2:
        _centre(data.view(np.int16), spectra, start, count, out)
    elif type_code == 3:
        _centre(data.view(np.uint16), spectra, start, count, out)
    elif type_code == 4:
        _centre(data, spectra, start, count, out)
    else:
        _centre(data.view(np.int32), spectra, start, count, out)


@inlined
def _scale(stored: NDArray[Any], gain: Doubles, out: Doubles) -> None:
    for channel in range(stored.size):
        out[channel] = stored[channel] * gain[channel]


@inlined
def _decode_precision(table: Table, row: int, gain: Doubles, out: Doubles) -> None:
    if table.type_code == 1:
        _scale(table.data[row].view(np.float64), gain, out)
    else:
        _scale(table.data[row], gain, out)


@kernel
def decode(
    spectra: Rows, start: int, count: int, values: Doubles, precision: Doubles, gap_factor: Doubles
) -> None:
    """Write the training values of `count` spectra, with zero for the missing ones.

    For incomplete spectra, also write each value's weight, and the factor that makes their squared
    distances comparable to those of complete ones.
    """
    _decode_values(spectra, start, count, values)
    if spectra.precision.data.size == 0:
        return
    for row in range(count):
        _decode_precision(spectra.precision, start + row, spectra.precision_gain, precision[row])
        whole = present = splat(0.0)
        for channel in range(0, values.shape[1], LANES):
            weight = load(precision, (row, channel))
            store(values, (row, channel), where_positive(weight, load(values, (row, channel))))
            importance = load(spectra.importance, channel)
            whole = whole + importance
            present = present + where_positive(weight, importance)
        gap_factor[row] = total(whole) / total(present)
