"""Prototypes as points whose product with a spectrum tells how near they are to it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from dasksom.core.arrays import Doubles, Integers
from dasksom.search.buffers import Balance, frozen, pad_channels
from dasksom.search.codebook import Codebook

_SLAB_UNITS = 48
_NEGLIGIBLE = 1e-30
_NO_BALANCE = frozen(Balance(*np.empty((3, 0))))


@dataclass(frozen=True, eq=False)
class Points:
    """For complete spectra, ``distance² - |x|² = |w|² - 2 x·w``: the points are the prototypes."""

    codebook: Codebook
    is_weighted: ClassVar[bool] = False

    def __len__(self) -> int:
        return len(self.codebook.values)

    @property
    def n_terms(self) -> int:
        """The length of a point."""
        return self.codebook.n_channels

    @property
    def balance(self) -> Balance:
        """What the kernels need to make a weighted spectrum's terms."""
        return _NO_BALANCE

    def take(self, units: Integers | slice) -> Doubles:
        """Return some points, in a unit that suits float32."""
        return self.codebook.values[units, : self.n_terms] * self.codebook.unit

    def project(self, axes: Doubles) -> tuple[Doubles, Doubles]:
        """Return the points' projections on (padded term, k) axes, and their squared norms."""
        codebook = self.codebook
        return codebook.values @ (axes * codebook.unit), codebook.norms * codebook.unit**2


@dataclass(frozen=True, eq=False)
class WeightedPoints(Points):
    """For values with weights v, ``distance² - Σ v x² = -2 (v x, v s)·(w, -w² / 2s)`` for any s.

    So points of twice the length serve all weights at once, and they too lie near a subspace. The
    bounds are sharpest if the two halves are balanced by an s that follows each channel's spread,
    and if channels are scaled so that their weights are alike.

    Attributes
    ----------
    precision : numpy.ndarray
        Each channel's typical weight.
    """

    precision: Doubles
    is_weighted: ClassVar[bool] = True

    def __reduce__(self) -> tuple[Any, ...]:
        return WeightedPoints, (self.codebook, self.precision)

    @property
    def n_terms(self) -> int:
        """The length of a point."""
        return 2 * self.codebook.n_channels

    @cached_property
    def balance(self) -> Balance:
        """What the kernels need to make a weighted spectrum's terms."""
        values, unit = self.codebook.values, self.codebook.unit
        squares = np.einsum("uc,uc->c", values, values) * unit**2 / len(values)
        squares = squares.clip(_NEGLIGIBLE, 4)  # only an overflow could exceed that
        precision = pad_channels(self.precision / self.precision.max()) + _NEGLIGIBLE
        precision *= squares.sum() / (squares @ precision)  # keeps the points about as long
        spread = 2 * np.sqrt(squares * precision)
        return frozen(Balance(1 / precision, unit * np.sqrt(precision), spread))

    def take(self, units: Integers | slice) -> Doubles:
        """Return some points, in a unit that suits float32."""
        values = self._scaled(units)
        return np.hstack([values, np.square(values) * self._square_gain])

    def project(self, axes: Doubles) -> tuple[Doubles, Doubles]:
        """Return the points' projections on (padded term, k) axes, and their squared norms."""
        first, second = np.split(axes[: self.n_terms], 2)
        second, norm_gain = second * self._square_gain[:, None], self._square_gain**2
        projections, norms = np.empty((len(self), axes.shape[1])), np.empty(len(self))
        # All points at once would take twice the codebook's memory.
        for start in range(0, len(self), _SLAB_UNITS):
            values = self._scaled(units := slice(start, start + _SLAB_UNITS))
            projections[units], norms[units] = values @ first, np.vecdot(values, values)
            projections[units] += np.square(values, out=values) @ second
            norms[units] += np.square(values, out=values) @ norm_gain
        return projections, norms

    @property
    def _square_gain(self) -> Doubles:
        return -0.5 / self.balance.spread[: self.codebook.n_channels]

    def _scaled(self, units: Integers | slice) -> Doubles:
        n_channels = self.codebook.n_channels
        return self.codebook.values[units, :n_channels] * self.balance.value_gain[:n_channels]
