"""How stored numbers stand for measured values."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

# Resampling smears a huge no-data value over many orders of magnitude.
HUGE_NODATA = 1e30
SMEARED_NODATA = 1e20


@dataclass(frozen=True)
class Encoding:
    """A file's no-data values, scale and offset: ``value = stored * scale + offset``.

    Attributes
    ----------
    nodata : tuple of float
        Stored values that mark a missing one. NaN and infinities always do.
    scale, offset : float or tuple of float
        One number, or one for each channel.
    users_nodata : tuple of float
        Those of `nodata` that the user declared, which a map looks for in new data too.
    """

    nodata: tuple[float, ...] = ()
    scale: float | tuple[float, ...] = 1.0
    offset: float | tuple[float, ...] = 0.0
    users_nodata: tuple[float, ...] = ()

    def declaring(self, nodata: Sequence[float]) -> Self:
        """Add no-data values that the file does not declare."""
        merged = tuple(dict.fromkeys([*self.nodata, *nodata]))
        return replace(self, nodata=merged, users_nodata=(*self.users_nodata, *nodata))

    def missing(self, stored: NDArray[Any]) -> NDArray[np.bool_]:
        """Flag the stored values that are no-data, not finite or masked."""
        values = np.ma.getdata(stored)
        is_float = values.dtype.kind == "f"
        missing = ~np.isfinite(values) if is_float else np.zeros(values.shape, bool)
        with np.errstate(over="ignore"):  # a no-data value may lie beyond the stored type
            for nodata in self.nodata:
                if is_float and nodata > HUGE_NODATA:
                    missing |= values > SMEARED_NODATA
                elif is_float and nodata < -HUGE_NODATA:
                    missing |= values < -SMEARED_NODATA
                else:
                    # A Python number is compared in the stored type, as the file's writer cast it.
                    missing |= values == (int(nodata) if nodata % 1 == 0 else float(nodata))
        if np.ma.is_masked(stored):
            missing |= np.ma.getmaskarray(stored)
        return missing

    def decode(self, stored: NDArray[Any]) -> NDArray[np.floating[Any]]:
        """Return the measured values, with NaN for missing ones. Channels are the last axis."""
        values = np.ma.getdata(stored).astype(self.decoded_dtype(stored.dtype), order="C")
        values[self.missing(stored)] = np.nan
        if self.rescales:
            values *= self.scale
            values += self.offset
        return values

    def decoded_dtype(self, stored: np.dtype[Any]) -> np.dtype[np.floating[Any]]:
        """Return the smallest float type that holds the decoded values without rounding."""
        fits_single = np.can_cast(stored, np.float32) and not self.rescales
        return np.dtype(np.float32 if fits_single else np.float64)

    @property
    def rescales(self) -> bool:
        """Whether there is a scale or an offset to apply."""
        return self.scale != 1 or self.offset != 0
