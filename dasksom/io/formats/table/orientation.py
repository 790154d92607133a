"""Whether a table has its spectra in rows or in columns."""

from typing import NoReturn

import numpy as np

from dasksom.core.errors import DasksomError
from dasksom.io.formats.table import series
from dasksom.io.formats.table.head import Head
from dasksom.io.formats.table.rows import FEW_ROWS, names_axis, names_samples, spread
from dasksom.io.formats.table.wavelengths import LEAST_WAVELENGTH, find_wavelengths

# An axis may follow a pixel number or another axis.
AXIS_COLUMNS = 4


def axis_column(head: Head) -> int:
    """Return the column that would hold the spectral axis, were the spectra in columns."""
    titled = [
        index
        for index in head.numeric[:AXIS_COLUMNS] + head.numeric[-1:]
        if any(names_axis(row.cells[index]) for row in head.headers)
        and series.sweeps(head.values(index))
    ]
    measured = [index for index in titled if not series.is_counter(head.values(index))]
    used = (index for index in range(head.width) if any(head.column(index)))
    return [*measured, *titled, next(used)][0]


def find_orientation(head: Head) -> str:
    """Return "rows" or "columns", or raise an error that lists both where either could be meant."""
    axis = axis_column(head)
    corner = " ".join(row.cells[axis] for row in head.headers).strip()
    titled = names_axis(corner) and not names_samples(corner)
    headers = [find_wavelengths(row.cells, head.notation.decimal) for row in head.headers]
    across = any(found and not series.is_counter(np.sort(found.values)) for found in headers)
    down = find_wavelengths(head.column(axis), head.notation.decimal)
    if down is None or 2 * len(down.positions) <= len(head.body):
        return (
            _unclear(head, axis) if titled and not across and axis not in head.numeric else "rows"
        )

    values = down.values
    counter, whole = series.is_counter(values), series.is_whole(values)
    if titled and not across and series.sweeps(values):
        before = [index for index in range(axis) if any(head.column(index))]
        is_last = axis == head.numeric[-1]
        if not is_last and not all(series.is_ordered(head.values(index)) for index in before):
            refuse_long_form(head.name, corner)
        return "columns"
    stated = axis not in head.numeric  # as in 400 nm
    # Under an empty corner stand labels of some kind; small whole ones are row numbers.
    blank = bool(head.headers) and not corner
    large = values.min() >= LEAST_WAVELENGTH
    labels = blank and not across and (not whole or (large and series.is_ordered(values)))
    if not (stated or labels or _stands_out(head, axis, values)):
        return "rows"
    if across:
        names_rows = counter or (corner and not titled) or not any(head.headers[0].cells[:2])
        return "rows" if names_rows and not stated else _unclear(head, axis)
    if stated or head.width == 2 or down.positions[0] > 0:  # rows of classes come first
        return "columns"
    if series.is_consecutive(values):
        numbers_rows = head.headers and (counter or names_samples(corner))
        return "rows" if numbers_rows else _unclear(head, axis)
    measured = not whole or (blank and series.is_smooth(values))
    return (
        "columns"
        if large and measured and (blank or names_samples(corner))
        else _unclear(head, axis)
    )


def refuse_long_form(name: str, title: str) -> NoReturn:
    """Raise the error for a table with one value, rather than one spectrum, in each row."""
    raise DasksomError(
        f"{name} seems to list its spectra one below the other, repeating {title or 'the axis'!r}. "
        "Pivot it to one row or column for each spectrum; if each row is a spectrum already, give "
        "orientation='rows' (--orientation)."
    )


def _stands_out(head: Head, axis: int, values: series.Series) -> bool:
    """Whether a column runs like an axis, and the table is no mere ramp of numbers."""
    if len(values) < FEW_ROWS or not (series.is_ordered(values) and series.is_smooth(values)):
        return False
    others = [head.values(index) for index in spread(head.numeric) if index != axis]
    return 2 * sum(np.ptp(np.diff(other)) == 0 != np.ptp(other) for other in others) <= len(others)


def _unclear(head: Head, axis: int) -> NoReturn:
    start = ", ".join(head.column(axis)[:3])
    raise DasksomError(
        f"It is unclear whether {head.name} has its spectra in rows or in columns: column "
        f"{axis + 1} ({start}, ...) could be the spectral axis. If it is, give "
        "orientation='columns' (--orientation). If not, give orientation='rows', and name it in "
        "side_columns= (--side-columns) unless it is a channel."
    )
