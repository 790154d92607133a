"""Spectra as the search takes them: stored values, and the way from those to training values."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from dasksom.core.arrays import Doubles, Integers
from dasksom.search.buffers import STORED_TYPES, Rows, as_table, frozen, pad_channels, padded

SLAB_VALUES = 2**17
"""Values that NumPy works on at once, so that its temporaries stay in cache."""


@dataclass(frozen=True, eq=False)
class Frame:
    """The space in which distances are measured: ``(value - center) * gain`` for each channel.

    Attributes
    ----------
    importance : numpy.ndarray
        Each channel's share in the squared error of a complete spectrum, by which the error of a
        spectrum with gaps is scaled up.
    """

    center: Doubles
    gain: Doubles
    importance: Doubles

    @classmethod
    def around(cls, center: Doubles) -> Self:
        """Return the frame that only subtracts `center`."""
        return cls(center, np.ones(center.size), np.ones(center.size))

    def enter(self, values: Doubles) -> Doubles:
        """Turn values into training values."""
        return (values - self.center) * self.gain

    def leave(self, training_values: Doubles) -> Doubles:
        """Turn training values back into values."""
        return training_values / self.gain + self.center

    @cached_property
    def padded(self) -> Doubles:
        """As the kernels read them: centre, gain, importance, and the gains of mask and ivar."""
        rows = self.center, self.gain, self.importance, np.ones(self.gain.size), self.gain**-2
        return pad_channels(np.array(rows))


@dataclass(frozen=True, eq=False)
class Spectra:
    """Some rows of a stored table, which are either all complete or all have weighted values.

    Attributes
    ----------
    stored : numpy.ndarray
        (any, channel), C-contiguous and of one of the `STORED_TYPES`.
    rows : numpy.ndarray
        The rows of `stored` that are meant.
    row_gain, row_shift : numpy.ndarray
        A value is ``stored * row_gain + row_shift``. Of length 1, or one for each of `rows`.
    precision : numpy.ndarray or None
        (row, channel): true for the values present, or their inverse variance as float64.
    """

    stored: NDArray[Any]
    rows: Integers
    row_gain: Doubles
    row_shift: Doubles
    precision: NDArray[Any] | None = None

    @classmethod
    def of(cls, values: NDArray[Any], precision: NDArray[Any] | None = None) -> Self:
        """Wrap all rows of a table."""
        return cls(as_stored(values), np.arange(len(values)), np.ones(1), np.zeros(1), precision)

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def has_ivar(self) -> bool:
        """Whether `precision` holds inverse variances."""
        return self.precision is not None and self.precision.dtype != bool

    def take(self, chosen: NDArray[Any] | slice) -> Self:
        """Choose among the spectra, without copying their values."""
        per_row = chosen if self.row_gain.size > 1 else slice(None)
        return replace(
            self,
            rows=self.rows[chosen],
            row_gain=self.row_gain[per_row],
            row_shift=self.row_shift[per_row],
            precision=None if self.precision is None else self.precision[chosen],
        )

    def slabs(self, min_rows: int = 1) -> Iterator[slice]:
        """Cut the spectra into runs that stay in cache."""
        step = max(min_rows, SLAB_VALUES // self.stored.shape[1])
        return (slice(start, start + step) for start in range(0, len(self), step))

    def decode(self, frame: Frame | None = None, missing: float = 0.0) -> Doubles:
        """Return the values as float64, or their training values in `frame`."""
        from dasksom.search.kernels.decode import decode

        n_channels = self.stored.shape[1]
        frame = frame or Frame.around(np.zeros(n_channels))
        values = np.empty((len(self), padded(n_channels)))
        precision = np.empty((0, 0) if self.precision is None else values.shape)
        decode(self.for_kernel(frame), 0, len(self), values, precision, np.empty(len(self)))
        if self.precision is not None and missing != 0:
            values[precision == 0] = missing
        return values[:, :n_channels]

    def for_kernel(self, frame: Frame) -> Rows:
        """Lay the spectra out for the kernels."""
        precision = np.empty((0, 0)) if self.precision is None else self.precision
        precision = precision.view(np.uint8) if precision.dtype == bool else precision
        center, gain, importance, mask_gain, ivar_gain = frame.padded
        rows = Rows(
            as_table(self.stored),
            self.stored.shape[1],
            self.rows,
            self.row_gain,
            self.row_shift,
            center,
            gain,
            as_table(precision),
            ivar_gain if self.has_ivar else mask_gain,
            importance,
        )
        return frozen(rows)


def stored_type(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """Return the smallest type that the kernels read and that holds `dtype`."""
    holding = (kind for kind in STORED_TYPES if np.can_cast(dtype, kind))
    same_kind = dtype.newbyteorder("=")
    if same_kind in STORED_TYPES:
        return same_kind
    return min(holding, key=lambda kind: kind.itemsize, default=np.dtype(np.float64))


def as_stored(values: NDArray[Any]) -> NDArray[Any]:
    """Return `values` in a layout and type that the kernels read, copying only if need be."""
    return np.require(values, stored_type(values.dtype), ["C", "A", "E"])
