"""The prototypes, as distances to them are measured."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from dasksom.core.arrays import Doubles
from dasksom.core.errors import DasksomError
from dasksom.search.buffers import (
    LANES,
    SINGLE_ROUNDING,
    Prototypes,
    aligned_zeros,
    frozen,
    pad_channels,
)

TIE = 1e-12
"""Squared distances that differ by less than this share of the total variance are tied."""


@dataclass(frozen=True, eq=False)
class Codebook:
    """The prototypes, and what every index of them shares.

    Attributes
    ----------
    values : numpy.ndarray
        (unit, padded channel), in training values.
    variance : float
        The data's total variance, in the units of a squared distance.
    """

    values: Doubles
    n_channels: int
    variance: float

    @staticmethod
    def of(values: Doubles, n_channels: int, variance: float) -> "Codebook":
        """Copy training values into the layout that the kernels read."""
        return Codebook(pad_channels(values), n_channels, variance)

    def __reduce__(self) -> tuple[Any, ...]:
        # A worker derives the rest in less time than it would take to arrive.
        return Codebook.of, (self.values, self.n_channels, self.variance)

    @cached_property
    def norms(self) -> Doubles:
        """The squared norm of each prototype."""
        norms: Doubles = np.vecdot(self.values, self.values)
        return norms

    @cached_property
    def unit(self) -> float:
        """The power of two that brings all norms below 2, for float32."""
        if not math.isfinite(largest := self.norms.max()):
            raise DasksomError("The prototypes are too large to be squared in float64.")
        return 2.0 ** -(math.frexp(largest or 1.0)[1] // 2)

    @cached_property
    def exact(self) -> Prototypes:
        """The buffers for measuring in float64 alone."""
        rough_error = (self.values.shape[1] / LANES + 16) * SINGLE_ROUNDING
        rough, tie = np.empty((0, 0), np.float32), float(TIE * self.variance)
        return frozen(Prototypes(self.values, rough, self.unit, tie, rough_error))

    @cached_property
    def screened(self) -> Prototypes:
        """The buffers for measuring in float32 first."""
        rough = aligned_zeros(self.values.shape, np.float32)
        np.multiply(self.values, self.unit, out=rough, casting="same_kind")
        return frozen(self.exact._replace(rough=rough))
