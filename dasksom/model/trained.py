"""The immutable trained map. Nothing in it grows with the number of spectra."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import xarray as xr

from dasksom.core.arrays import Doubles, Integers
from dasksom.core.grid import Grid
from dasksom.core.version import __version__
from dasksom.model.recipe import Recipe
from dasksom.model.settings import Settings
from dasksom.model.space import Space
from dasksom.model.variables import described

N_QUANTILES = 2000


@dataclass(frozen=True, eq=False)
class History:
    """One value for each epoch; `qe` is that of the prototypes at the epoch's start."""

    radius: Doubles
    qe: Doubles
    change: Doubles
    prototypes: Doubles | None = None  # (epoch, unit, channel), at the epoch's end


@dataclass(frozen=True, eq=False)
class Quality:
    """How the map fits its training spectra. Means and the cut-off honour sample weights."""

    count: Integers
    mean_qe: Doubles
    qe_quantiles: Doubles  # at 1/N_QUANTILES, 2/N_QUANTILES, ..., 1
    quantization_error: float
    topographic_error: float
    cutoff: float
    median_qe: float
    mad_qe: float
    n_novel: int
    skipped: Mapping[str, int]


@dataclass(frozen=True, eq=False)
class TrainedMap:
    """All that a fit leaves behind.

    Attributes
    ----------
    prototypes : numpy.ndarray
        (unit, channel in use), as preprocessed values.
    notes : tuple of str
        What the user should know about the fit.
    version : str
        Of the package that trained the map.
    """

    settings: Settings
    grid: Grid
    recipe: Recipe
    space: Space
    prototypes: Doubles
    history: History
    quality: Quality
    notes: tuple[str, ...] = ()
    version: str = field(default=__version__)

    @property
    def n_spectra(self) -> int:
        """The number of training spectra that were used."""
        return int(self.quality.count.sum())

    @property
    def training_prototypes(self) -> Doubles:
        """The prototypes in the centred and scaled units in which distances are measured."""
        return self.space.frame.enter(self.prototypes)

    @cached_property
    def umatrix(self) -> Doubles:
        """Each prototype's mean distance to its neighbours."""
        values, edges = self.training_prototypes, self.grid.edges
        batches = np.array_split(edges, 1 + len(edges) * values.shape[1] // 2**18)
        lengths = np.concatenate(
            [np.linalg.norm(values[b[:, 0]] - values[b[:, 1]], axis=1) for b in batches]
        )
        means: Doubles = np.bincount(edges.ravel(), lengths.repeat(2)) / np.bincount(edges.ravel())
        return means

    def units(self) -> xr.Dataset:
        """Return the variables over the units."""
        numbers = np.arange(self.grid.n_units)
        row, col = np.divmod(numbers, self.grid.xdim)
        map_x, map_y = self.grid.coordinates.T
        variables = {
            "row": row,
            "col": col,
            "map_x": map_x,
            "map_y": map_y,
            "count": self.quality.count,
            "mean_qe": self.quality.mean_qe,
            "umatrix": self.umatrix,
        }
        copies = {name: values.copy() for name, values in variables.items()}
        return described(copies, ("unit",), {"unit": numbers})

    def epochs(self) -> xr.Dataset:
        """Return the variables over the epochs."""
        history = self.history
        variables = {"radius": history.radius, "qe": history.qe, "change": history.change}
        copies = {name: values.copy() for name, values in variables.items()}
        return described(copies, ("epoch",), {"epoch": np.arange(len(history.qe))})
