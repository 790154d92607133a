"""What sets a spectral axis apart from other runs of numbers."""

import numpy as np
from numpy.typing import NDArray

Series = NDArray[np.float64]

# Detectors overlap, so a few steps of an axis may go backwards.
FORWARD_SHARE = 0.9
# So many values do not fall in order by chance.
LONG = 8


def is_ordered(values: Series) -> bool:
    """Whether there are no gaps, and nearly every step goes the same way."""
    steps = np.diff(values)
    forward = max((steps > 0).sum(), (steps < 0).sum())
    return bool(steps.size and forward >= FORWARD_SHARE * steps.size and np.isfinite(steps).all())


def sweeps(values: Series) -> bool:
    """Whether the values are ordered, once gaps and immediate repeats are left out."""
    values = values[np.isfinite(values)]
    return is_ordered(values[np.diff(values, prepend=np.nan) != 0])


def is_smooth(values: Series) -> bool:
    """Whether each step is much like the last, as those between sorted measurements are not."""
    steps = np.diff(values)
    return steps.size > 1 and bool(np.median(abs(np.diff(steps)) - abs(steps[1:]) / 10) < 0)


def is_consecutive(values: Series) -> bool:
    """Whether the values are whole and go up by one."""
    return values.size > 1 and is_whole(values) and bool((np.diff(values) == 1).all())


def is_counter(values: Series) -> bool:
    """Whether the values merely number things, from 0 or from 1."""
    return is_consecutive(values) and values[0] in (0, 1)


def is_whole(values: Series) -> bool:
    """Whether no value has a fraction."""
    return not (values % 1 > 0).any()


def continues(column: Series, outer: Series, inner: Series) -> bool:
    """Whether a column lies about as close to the `outer` channel as that does to the `inner`."""
    present = np.isfinite(column + outer + inner)
    column, outer, inner = column[present], outer[present], inner[present]
    if column.size < 2 or is_whole(column) != is_whole(outer):
        return False
    if is_whole(column) and (np.diff(column) > 0).all():  # row numbers, perhaps of a selection
        return False
    return bool(np.median(abs(column - outer)) <= 3 * np.median(abs(outer - inner)))


def signs_of_axis(values: Series, spectra: Series) -> int:
    """Count the ways in which a row is like an axis and unlike the `spectra` below it."""
    measured = spectra[np.isfinite(spectra)]
    if not measured.size or np.isnan(values).any() or 2 * len(set(values)) <= values.size:
        return 0
    low, high = np.percentile(measured, [1, 99])
    margin = 2 * (high - low)
    ordered, steps = is_ordered(values), np.diff(values)
    smooth = is_smooth(values) and (values.size > 3 or bool(np.ptp(steps) < abs(steps[0]) / 100))
    steady = ordered and (smooth or len(set(np.sign(steps))) == 1)
    return sum(
        [
            ordered,
            steady and values.size >= LONG and sum(map(is_ordered, spectra)) <= len(spectra) / 10,
            measured.size >= LONG and not low - margin <= np.median(values) <= high + margin,
            is_whole(values) != is_whole(measured),
            smooth and not any(map(is_smooth, spectra)),
        ]
    )


def could_be_bands(values: Series, spectra: Series) -> bool:
    """Whether a short row of whole numbers, such as 490 560 665 842, is ordered as no other is."""
    is_candidate = values.size > 3 and is_whole(values) and is_ordered(values)
    return is_candidate and len(spectra) > LONG and not any(map(is_ordered, spectra))
