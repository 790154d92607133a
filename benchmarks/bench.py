"""What the groups of cases share: the options, the cube and its plain fit."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import workloads
from timing import floor_seconds, timed

import dasksom


@dataclass
class Bench:
    folder: Path
    scale: float
    seed: int
    epochs: int
    at_least: float  # seconds for which a quick case is repeated

    def spectra(self, name):
        return self.cube if name == "cube" else workloads.in_memory(name, self.scale, self.seed)

    def grid(self, name):
        """Return a workload's grid, which shrinks with the data as the default grid would."""
        shrink = min(1, self.scale) ** 0.25
        return tuple(
            2 * max(1, round(side * shrink / 2)) if shrink < 1 else side
            for side in workloads.WORKLOADS[name].grid
        )

    def som(self, **parameters):
        defaults = {"grid": self.grid("cube"), "epochs": self.epochs, "progress": False}
        return dasksom.SOM(**defaults | parameters)

    def timed(self, work):
        return timed(work, at_least=self.at_least)

    def fit_seconds(self, X, ivar=None, **parameters):
        return self.timed(lambda: self.som(**parameters).fit(X, ivar=ivar))

    def floor(self, shape, grid, passes=None):
        n_spectra, passes = np.prod(shape[:-1]), passes or self.epochs + 1
        return floor_seconds(n_spectra, shape[-1], np.prod(grid), passes, self.at_least / 5)

    @cached_property
    def cube(self):
        return workloads.in_memory("cube", self.scale, self.seed)

    @cached_property
    def store(self):
        return workloads.as_zarr("cube", self.folder / "cube.zarr", self.scale, self.seed)

    @cached_property
    def _plain(self):
        som, cube = self.som(), self.cube
        return som, self.timed(lambda: som.fit(cube))

    @property
    def fitted(self):
        return self._plain[0]

    @property
    def plain_seconds(self):
        return self._plain[1]

    @cached_property
    def pass_seconds(self):
        """The time for placing all spectra of the cube, in memory, on its map."""
        som = self.fitted
        return self.timed(lambda: som.predict(self.cube))

    @cached_property
    def small_sets(self):
        """Real data sets at their own size."""
        pines, libs = workloads.real_arrays("indian_pines"), workloads.real_arrays("libs_cranb")
        if pines is None or self.scale < 1:
            return {"500 made-up spectra": workloads.made_up(500, 100).reshape(25, 20, 100)}
        return {"Indian Pines": pines["spectra"], "LIBS window": libs["spectra"][:, libs["window"]]}

    @cached_property
    def small_cube(self):
        """Indian Pines, or a stand-in."""
        return next(iter(self.small_sets.values()))
