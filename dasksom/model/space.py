"""The centred and scaled space in which a map measures distances."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from dasksom.core.arrays import Doubles, Flags
from dasksom.search.codebook import Codebook
from dasksom.search.spectra import Frame, Spectra
from dasksom.search.tuning import Tuner


@dataclass(frozen=True, eq=False)
class Space:
    """One value of each attribute for each channel in use.

    Attributes
    ----------
    center, scale : numpy.ndarray
        A training value is ``(value - center) / scale``.
    variance : numpy.ndarray
        Of the training values.
    precision : numpy.ndarray
        The mean inverse variance of the training values; 1 without ``ivar``.
    importance : numpy.ndarray
        The mean squared error of the training spectra; 1 during training.
    """

    center: Doubles
    scale: Doubles
    variance: Doubles
    precision: Doubles
    importance: Doubles

    @cached_property
    def frame(self) -> Frame:
        """The space as the search takes it."""
        return Frame(self.center, 1 / self.scale, self.importance)

    @property
    def total_variance(self) -> float:
        """The data's total variance, in the units of a squared distance."""
        return float(self.variance @ self.precision)

    def codebook(self, training_values: Doubles) -> Codebook:
        """Lay prototypes out for the search."""
        return Codebook.of(training_values, len(self.center), self.total_variance)

    def tuner(self, sample: Spectra) -> Tuner:
        """Return what indexes codebooks for spectra like `sample`."""
        return Tuner(sample, self.frame, self.precision)

    def subset(self, channels: Flags) -> "Space":
        """Keep some channels."""
        arrays = self.center, self.scale, self.variance, self.precision, self.importance
        return Space(*(array[channels] for array in arrays))

    def with_importance(self, mean_squares: Doubles) -> "Space":
        """Set each channel's mean squared error, keeping all of them above zero."""
        floor = 1e-12 * mean_squares.mean()
        importance = np.maximum(mean_squares, floor) if floor > 0 else np.ones(len(mean_squares))
        return replace(self, importance=importance)
