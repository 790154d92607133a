"""Placing prepared spectra on a finished map."""

import math
import threading
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from dasksom.core.arrays import Doubles, Flags, Integers
from dasksom.model.preparing import Prepared
from dasksom.model.space import Space
from dasksom.search import cpu
from dasksom.search.index import Index
from dasksom.search.spectra import Spectra
from dasksom.search.tuning import TRIAL_SPECTRA

_FAR_MORE = 4
_tuning = threading.Lock()  # not an attribute, since a placer is pickled


@dataclass(eq=False)
class Placer:
    """A finished map's index. The last pass of a fit and all later mapping go through it."""

    space: Space
    index: Index
    n_spectra: int
    n_places: int
    error_factor: float
    _weighted_index: Index | None = None
    _n_weighted: int = 0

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
        # A map keeps no spectra, so tune on prototypes with noise at the level of its errors.
        rng = np.random.default_rng(0)
        trial = rng.choice(prototypes, TRIAL_SPECTRA)
        noise = space.scale * np.sqrt(space.importance / space.precision)
        tuner = space.tuner(Spectra.of(trial + noise * rng.standard_normal(trial.shape)))
        index = tuner.index(space.codebook(space.frame.enter(prototypes)), n_spectra, n_places)
        return cls(space, index, n_spectra, n_places, error_factor)

    def place(self, spectra: Spectra) -> tuple[NDArray[np.int32], Doubles]:
        """Return (spectrum, place) units, and the errors."""
        index = self.index if spectra.precision is None else self._tuned_for(spectra)
        units, errors, _ = cpu.search(spectra, self.space.frame, index, n_places=self.n_places)
        return units, errors * self.error_factor

    def best_units_of_few(self, spectra: Spectra) -> NDArray[np.int32]:
        """Place spectra that were picked out, and so tell nothing of how many have gaps."""
        return replace(self, n_spectra=len(spectra)).place(spectra)[0][:, 0]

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

    def _tuned_for(self, weighted: Spectra) -> Index:
        """Index for gaps or ivar once they turn up, and anew if they prove far more common."""
        expected = self.n_spectra * len(weighted) // len(weighted.stored)
        with _tuning:
            if self._weighted_index is None or expected > _FAR_MORE * self._n_weighted:
                tuner, codebook = self.space.tuner(weighted), self.index.points.codebook
                self._weighted_index = tuner.index(codebook, expected, self.n_places)
                self._n_weighted = expected
            return self._weighted_index
