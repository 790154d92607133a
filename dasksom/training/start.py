"""The prototypes before the first epoch, in training values."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from dasksom.core.arrays import Doubles
from dasksom.core.errors import DasksomError
from dasksom.core.grid import Grid
from dasksom.io.opening import open_sources
from dasksom.io.request import Request
from dasksom.io.source import Source
from dasksom.model.channels import Channels
from dasksom.model.inputs import TARGET
from dasksom.model.recipe import Recipe
from dasksom.search.spectra import Frame
from dasksom.training.components import Components
from dasksom.training.moments import Moments
from dasksom.training.passes import Data, Pass, Stage
from dasksom.training.sampling import Draw
from dasksom.training.weighting import Weighting


def on_principal_plane(grid: Grid, components: Components) -> Doubles:
    """Span two standard deviations either way, the longer side along the first component."""
    low, extent = grid.coordinates.min(axis=0), np.ptp(grid.coordinates, axis=0)
    places = (2 * (grid.coordinates - low) - extent) / np.where(extent > 0, extent, 1)
    if grid.ydim > grid.xdim:
        places = places[:, ::-1]
    prototypes: Doubles = places @ (2 * components.spreads[:, None] * components.axes)
    return prototypes


def drawn_from_data(
    grid: Grid, data: Data, frame: Frame, weighting: Weighting, seed: int
) -> Stage[Doubles]:
    """Draw spectra from the whole data set, repeating them only if there are too few."""
    draw = Draw(grid.n_units, seed, weighting)
    spectra = draw.finish((yield Pass(data, draw))).training_values(frame)
    return spectra[np.arange(grid.n_units) % len(spectra)]


def uniform_in_range(grid: Grid, moments: Moments, frame: Frame, seed: int) -> Doubles:
    """Draw each value from its channel's range."""
    low, high = (np.nan_to_num(frame.enter(end)) for end in (moments.low, moments.high))
    return np.random.default_rng(seed).uniform(low, high, (grid.n_units, len(low)))


def in_data_order(given: Any, sources: Mapping[str, Source]) -> Doubles:
    """Join the layers of a start, matching layers and labelled channels to the data's by name."""
    if not isinstance(given, Mapping):
        if len(sources) > 1:
            return np.array(given, np.float64)
        given = dict.fromkeys(sources, given)
    given = {str(name): layer for name, layer in given.items()}
    if set(given) != set(sources):
        raise DasksomError(f"init has the layers {list(given)}, but X has {list(sources)}.")
    layers = []
    for name, source in sources.items():
        values = np.array(given[name], np.float64)
        if isinstance(given[name], xr.DataArray | pd.DataFrame):
            (labelled,) = open_sources(given[name], Request(band_dim=-1))
            if labelled.n_channels == values.shape[1]:
                values = values[:, np.argsort(Channels.of(labelled).find_in(source, "init"))]
        layers.append(values)
    return np.hstack(layers)


def check_given_shape(prototypes: Doubles, grid: Grid | None, recipe: Recipe) -> None:
    """Refuse a start that does not have a row for each unit and a column for each channel."""
    n_channels = sum(layer.channels.size for layer in recipe.layers if layer.name != TARGET)
    if grid is None:
        raise DasksomError(
            f"With an array as init, give the grid of its {len(prototypes)} units too."
        )
    if prototypes.shape != (grid.n_units, n_channels):
        raise DasksomError(
            f"init has the shape {prototypes.shape}, but a {grid.xdim} x {grid.ydim} grid with "
            f"{n_channels} channels needs {(grid.n_units, n_channels)}."
        )


def given_values(prototypes: Doubles, recipe: Recipe, center: Doubles) -> Doubles:
    """Take the channels in use from a start like ``codebook_``; targets start at their mean."""
    own = prototypes[
        :, np.concatenate([layer.kept for layer in recipe.layers if layer.name != TARGET])
    ]
    if not np.isfinite(own).all():
        raise DasksomError(
            "init has missing values in channels that are in use. Leave those out with bands=."
        )
    return np.hstack([own, np.tile(center[own.shape[1] :], (len(own), 1))])
