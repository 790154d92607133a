"""The upper convex hull of a spectrum, for continuum removal."""

import math

from dasksom.core.arrays import Doubles, Integers
from dasksom.search.kernels.jit import kernel


@kernel
def upper_hulls(positions: Doubles, spectra: Doubles, corners: Integers) -> None:
    """Replace each spectrum by its hull, given ascending positions. NaN values have no say."""
    for row in range(spectra.shape[0]):
        values, n_corners = spectra[row], 0
        for channel in range(values.size):
            if math.isnan(values[channel]):
                continue
            while n_corners >= 2:
                base, middle = corners[n_corners - 2], corners[n_corners - 1]
                rise = (values[middle] - values[base]) * (positions[channel] - positions[base])
                if rise > (values[channel] - values[base]) * (positions[middle] - positions[base]):
                    break
                n_corners -= 1
            corners[n_corners] = channel
            n_corners += 1
        for corner in range(1, n_corners):
            left, right = corners[corner - 1], corners[corner]
            if positions[right] > positions[left]:
                slope = (values[right] - values[left]) / (positions[right] - positions[left])
                for channel in range(left + 1, right):
                    values[channel] = values[left] + slope * (positions[channel] - positions[left])
