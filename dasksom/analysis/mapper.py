"""A trained map made ready for some data."""

from collections.abc import Callable, Mapping
from typing import Any

import dask.array as da

from dasksom.engine.engine import Demand
from dasksom.engine.graphs import Output
from dasksom.engine.memory import Footprint
from dasksom.engine.progress import Progress
from dasksom.engine.sweep import Partial, Sweep
from dasksom.model.inputs import Inputs
from dasksom.model.placing import Placer
from dasksom.model.preparing import Prepared
from dasksom.model.running import Running
from dasksom.model.trained import TrainedMap

NOTHING_USABLE = "No spectrum is usable: all were masked, flat or without data."

_TASK_SPECTRA = 2**16
# Room for whoever takes the results: a batch of them, a copy, and a file library's cache.
_RESULT_BYTES_PER_ROW, _MOST_RESULT_BYTES = 100, 70 * 10**6


class Mapper:
    """Runs sweeps and lazy maps over data that have all of a map's layers, or some of them.

    Attributes
    ----------
    recipe, prototypes
        The map's, for the layers that the data have.
    """

    def __init__(self, trained: TrainedMap, inputs: Inputs, running: Running) -> None:
        self.trained, self.inputs, self._running = trained, inputs, running
        self.recipe, channels = trained.recipe.only(list(inputs.scenes[0].layers))
        self.prototypes = trained.prototypes if channels.all() else trained.prototypes[:, channels]
        self._progress = Progress(running.progress)
        self._engine = running.engine(inputs, self.recipe, self._demand(), self._progress)
        self.placer = Placer.for_map(
            trained.space, trained.prototypes, inputs.n_rows, channels=channels
        )

    def reduce(self, sweep: Sweep[Partial], label: str) -> Partial:
        """Run one pass."""
        with self._progress, self._engine:
            self._progress.begin(label, 1)
            return self._engine.reduce(sweep)

    def lazy_map(
        self, function: Callable[[Prepared], Any], outputs: Mapping[str, Output]
    ) -> list[dict[str, da.Array]]:
        """Return each scene's lazy results."""
        return self._engine.lazy_map(function, outputs)

    def _demand(self) -> Demand:
        results = min(_RESULT_BYTES_PER_ROW * self.inputs.n_rows, _MOST_RESULT_BYTES)
        footprint = Footprint(shared=6 * self.prototypes.nbytes + results)
        return Demand(footprint, _TASK_SPECTRA, self.recipe.bytes_per_value)
