"""Finding a no-data value that nobody declared, which would ruin the map."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dasksom.core.arrays import Doubles, Flags, Integers

CUSTOMARY = (
    -999,
    -999.25,
    -999.9,
    -999.99,
    -9999,
    -9999.9,
    -99999,
    -999999,
    -32767,
    -32768,
    1 - 2**31,
    -(2**31),
)
MAX_SPREADS = 1e6
MAX_PEAKS = 1e3

_TYPICAL_ROWS = 64
_SPREAD_VALUES = 2**16


class Extreme(NamedTuple):
    """A stored value and its place."""

    value: float
    position: int
    channel: int


class Evidence(NamedTuple):
    """The extremes of the usable stored values, and some spectra to judge them by."""

    low: Extreme
    high: Extreme
    next_lowest: float  # the least value above `low`, where that is a customary no-data value
    typical: Doubles

    @staticmethod
    def of(stored: NDArray[Any], present: Flags | None, positions: Integers) -> "Evidence":
        """Look at usable spectra, of which `present` flags the values that are not missing."""
        values = stored if present is None else np.where(present, stored, np.nan)
        extremes = []
        for find in (np.argmin, np.argmax) if present is None else (np.nanargmin, np.nanargmax):
            row, channel = divmod(int(find(values)), values.shape[1])
            extremes.append(Extreme(float(values[row, channel]), int(positions[row]), channel))
        low, high = extremes
        others = values[values > low.value] if _is_customary(low.value) else np.array([low.value])
        next_lowest = float(others.min()) if others.size else np.inf
        typical = _thinned(values).astype(np.float64)
        is_fill = (typical == low.value).all(axis=1) | (typical == high.value).all(axis=1)
        return Evidence(low, high, next_lowest, typical[~is_fill])

    @staticmethod
    def merge(parts: Sequence["Evidence"]) -> "Evidence":
        """Combine the evidence of several pieces."""
        low = min(part.low for part in parts)
        next_lowest = min(p.next_lowest if p.low.value == low.value else p.low.value for p in parts)
        typical = _thinned(np.concatenate([part.typical for part in parts]))
        return Evidence(low, max(part.high for part in parts), next_lowest, typical)

    def sentinel(self) -> Extreme | None:
        """Return an extreme that cannot be a measurement."""
        if _is_customary(self.low.value) and self.low.value / 2 < self.next_lowest < np.inf:
            return self.low
        if not self.typical.size:
            return None
        # A suspect has no say in what is usual, however often it occurs; a zero is a true count.
        is_suspect = np.isin(self.typical, [self.low.value, self.high.value]) & (self.typical != 0)
        others = np.where(is_suspect, np.nan, self.typical)
        center, spread = _center_and_spread(others[:, :: -(-others.size // _SPREAD_VALUES)])
        peak = np.quantile(np.fmax.reduce(np.abs(others - center), axis=1, initial=0), 0.25)
        for extreme in (self.low, self.high):
            # Simulated lines have next to no spread between them, but every spectrum has one.
            if abs(extreme.value - center) <= MAX_PEAKS * peak:
                continue
            # Variables may differ in scale by far, so a channel's own spread counts too...
            own_center, own_spread = _center_and_spread(others[:, extreme.channel])
            is_far = abs(extreme.value - own_center) > MAX_SPREADS * max(spread, own_spread)
            # ...unless the value is so absurd that it must have taken over the channel.
            if spread and (is_far or abs(extreme.value - center) > MAX_SPREADS**4 * spread):
                return extreme
        return None


def _is_customary(value: float) -> bool:
    return bool(np.isclose(value, CUSTOMARY, rtol=1e-7, atol=0).any())


def _thinned(spectra: NDArray[Any]) -> NDArray[Any]:
    rows = np.linspace(0, len(spectra) - 1, min(len(spectra), _TYPICAL_ROWS))
    return spectra.take(rows.astype(int), axis=0)


def _center_and_spread(values: Doubles) -> tuple[float, float]:
    values = values[~np.isnan(values)]
    if not values.size:
        return np.nan, 0.0
    center = float(np.median(values))
    deviations = np.abs(values - center)
    if (mad := float(np.median(deviations))) or not deviations.any():
        return center, 1.4826 * mad
    # Sparse counts have no robust spread, and a long tail.
    return center, MAX_SPREADS * float(np.median(deviations[deviations > 0]))
