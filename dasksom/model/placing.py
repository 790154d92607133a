"""Placing prepared spectra on a finished map."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from dasksom.core.arrays import Doubles, Flags, Integers
from dasksom.model.preparing import Prepared
from dasksom.model.space import Space
from dasksom.search import cpu
from dasksom.search.index import Index
from dasksom.search.spectra import Frame, Spectra
from dasksom.search.tuning import TRIAL_SPECTRA, Tuner, suited_to


@dataclass(frozen=True, eq=False)
class Placer:
    """A finished map's index. The last pass of a fit and all later mapping go through it."""

    frame: Frame
    index: Index
    n_places: int
    error_factor: float

    @classmethod
    def for_map(
        cls,
        space: Space,
        prototypes: Doubles,
        n_spectra: int,
        *,
        n_places: int = 1,
        channels: Flags | None = None,
    ) -> Self:
        """Index prototypes, given as values, for about `n_spectra` with all or some channels."""
        error_factor = 1.0
        if channels is not None and not channels.all():
            error_factor = math.sqrt(space.importance.sum() / space.importance[channels].sum())
            space, prototypes = space.subset(channels), prototypes[:, channels]
        training_values = space.frame.enter(prototypes)
        # A map keeps no spectra, so tune on prototypes with noise at the level of its errors.
        rng = np.random.default_rng(0)
        trial = rng.choice(training_values, TRIAL_SPECTRA)
        trial += rng.standard_normal(trial.shape) * np.sqrt(space.importance / space.precision)
        index = Tuner(trial).index(space.codebook(training_values), n_spectra, n_places)
        return cls(space.frame, index, n_places, error_factor)

    def place(self, spectra: Spectra) -> tuple[NDArray[np.int32], Doubles]:
        """Return (spectrum, place) units, and the errors."""
        index = suited_to(spectra, self.frame, self.index)
        units, errors, _ = cpu.search(spectra, self.frame, index, n_places=self.n_places)
        return units, errors * self.error_factor

    def __call__(self, prepared: Prepared) -> tuple[NDArray[np.int32], Doubles]:
        """Return (row, place) units and the errors of all rows; -1 and NaN where skipped."""
        units = np.full((prepared.piece.n_rows, self.n_places), -1, np.int32)
        errors = np.full(prepared.piece.n_rows, np.nan)
        for part in prepared.parts:
            rows = slice(None) if len(part) == len(errors) else part.rows
            units[rows], errors[rows] = self.place(part)
        return units, errors

    def usable(self, prepared: Prepared) -> tuple[Integers, Integers, Doubles]:
        """Return the rows that are not skipped, with their units and errors."""
        units, errors = self(prepared)
        rows = np.flatnonzero(units[:, 0] >= 0)
        return rows, units[rows].astype(np.int64), errors[rows]
