"""What training asks of the engine, from the shapes alone."""

from typing import Any, NamedTuple

import numpy as np

from dasksom.core.distribution import CAPACITY
from dasksom.core.grid import default_n_units
from dasksom.engine.engine import Demand
from dasksom.engine.memory import Footprint
from dasksom.model.recipe import Recipe
from dasksom.model.settings import Settings
from dasksom.search.buffers import padded
from dasksom.training.moments import MAX_COVARIANCE_CHANNELS
from dasksom.training.run import FULL_EPOCHS
from dasksom.training.survey import PILOT_VALUES

SAMPLE_PER_UNIT = 50
MIN_AUTO_SAMPLE = 20_000
TASK_SPECTRA_PER_UNIT = 16

_BYTES_PER_ERROR = 16
_BYTES_TO_MERGE_AN_ERROR = 40
_BYTES_TO_FIT_A_CUTOFF = 200  # for each error in the final summary
_SAMPLE_COPIES = 2.3  # the candidates, and the sample as it is picked from them


class Workload(NamedTuple):
    """The size of a fit, at most: skipped spectra can only make it smaller.

    Attributes
    ----------
    value_type : numpy.dtype
        What holds the preprocessed values; an integer type only if none can be missing.
    """

    settings: Settings
    recipe: Recipe
    n_rows: int
    value_type: np.dtype[Any] = np.dtype(np.float64)

    @property
    def n_units(self) -> int:
        """The size of the grid."""
        grid = self.settings.given_grid()
        return grid.n_units if grid else default_n_units(self.n_rows, self.recipe.n_channels)[0]

    @property
    def sample_size(self) -> int | None:
        """The size of the sample for the early epochs, if it is to be drawn."""
        size = self.settings.sample
        size = max(MIN_AUTO_SAMPLE, SAMPLE_PER_UNIT * self.n_units) if size == "auto" else size
        return size if size and size < self.n_rows and self.settings.epochs > FULL_EPOCHS else None

    @property
    def n_passes(self) -> int:
        """How often all data are gone through, where the first pass settles the start."""
        epochs = FULL_EPOCHS if self.sample_size else self.settings.epochs
        return 2 + max(1, epochs) * (1 + self.settings.robust)

    def demand(self, runs_at_once: int = 1, runs: int = 1) -> Demand:
        """Return the demand of training `runs` maps, some at a time."""
        return Demand(
            footprint=self._footprint(runs_at_once, runs),
            task_spectra=TASK_SPECTRA_PER_UNIT * self.n_units,
            bytes_per_value=self.recipe.bytes_per_value
            if self.value_type.kind == "f"
            else 2 * self.value_type.itemsize,
            notes_bytes=12 * self.n_rows * runs_at_once * self.settings.robust,
            n_passes=self.n_passes,
        )

    def _footprint(self, runs_at_once: int, runs: int) -> Footprint:
        settings, n_channels = self.settings, self.recipe.n_channels
        codebook = 8 * self.n_units * padded(n_channels)
        is_narrow = n_channels <= MAX_COVARIANCE_CHANNELS
        start = 8 * n_channels**2 if is_narrow else 8 * max(PILOT_VALUES, 96 * n_channels)
        # The six or more summaries that are alive at once hold each error once at most.
        errors = _BYTES_PER_ERROR * min(self.n_rows // 6, CAPACITY)
        # Where spectra have gaps, each value of a prototype has a denominator of its own.
        partial = max(runs_at_once * max(2 * codebook, start, errors * settings.robust), errors)
        smoothing = 3 * 8 * max(settings.grid or (0,)) ** 2 + 400 * self.n_units
        kept = 2 * runs * codebook * (1 + settings.record_prototypes * settings.epochs)
        row = n_channels * (self.value_type.itemsize + 8 * self.recipe.uses_ivar) + 48
        sample = _SAMPLE_COPIES * (self.sample_size or 0) * row
        indexes = runs_at_once * (2 * codebook + start) + 3 * codebook  # and building one
        return Footprint(
            shared=kept + smoothing + indexes + int(sample),
            partial=partial,
            per_task=_BYTES_TO_MERGE_AN_ERROR * min(self.n_rows // 4, 2 * CAPACITY),
            between=max(
                4 * start, 2 * codebook, _BYTES_TO_FIT_A_CUTOFF * min(self.n_rows, CAPACITY)
            ),
        )
