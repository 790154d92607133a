"""Each spectrum's unit, error and residual, as lazy arrays in the shape of the data."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from dasksom.analysis.mapper import Mapper
from dasksom.core.arrays import Doubles, Flags
from dasksom.core.distribution import huber_weights
from dasksom.core.grid import Grid
from dasksom.engine.graphs import Output
from dasksom.model.placing import Placer
from dasksom.model.preparing import Prepared
from dasksom.model.trained import Quality, TrainedMap
from dasksom.model.variables import described

_TYPES = {"unit": np.int32, "novel": bool, "cluster": np.int32}


@dataclass(frozen=True, eq=False)
class Verdicts:
    """What a map says about spectra, given their units and errors."""

    grid: Grid
    quality: Quality
    clusters: NDArray[np.int32] | None = None

    def __call__(self, name: str, units: NDArray[np.int32], errors: Doubles) -> NDArray[Any]:
        """Return one variable. The unit -1 of skipped spectra indexes a filler appended here."""
        quality = self.quality
        match name:
            case "unit":
                return units
            case "qe":
                return errors
            case "map_x" | "map_y":
                return np.append(self.grid.coordinates[:, int(name == "map_y")], np.nan)[units]
            case "novel":
                return errors > quality.cutoff
            case "cluster":
                return np.append(np.asarray(self.clusters), np.int32(-1))[units]
            case "weight":
                values = huber_weights(errors, quality.median_qe, quality.mad_qe)
            case _:
                ranks = np.searchsorted(quality.qe_quantiles, errors, side="right")
                values = np.linspace(0, 100, len(quality.qe_quantiles) + 1).round(2)[ranks]
        return np.where(units < 0, np.nan, values)


@dataclass(frozen=True, eq=False)
class _Assign:
    placer: Placer
    verdicts: Verdicts
    names: Sequence[str]

    def __call__(self, prepared: Prepared) -> dict[str, NDArray[Any]]:
        units, errors = self.placer(prepared)
        return {name: self.verdicts(name, units[:, 0], errors) for name in self.names}


def variable_names(trained: TrainedMap) -> list[str]:
    """List what an assignment on this map holds."""
    return [
        "unit",
        "map_x",
        "map_y",
        "qe",
        "qe_percentile",
        "novel",
        *["weight"] * trained.settings.robust,
    ]


def assign(
    mapper: Mapper, names: Sequence[str], clusters: NDArray[np.int32] | None = None
) -> list[xr.Dataset]:
    """Return the named variables for each scene."""
    trained = mapper.trained
    function = _Assign(mapper.placer, Verdicts(trained.grid, trained.quality, clusters), names)
    results = mapper.lazy_map(function, {name: Output(_TYPES.get(name, float)) for name in names})
    return [
        described(arrays, scene.main.dims[:-1], scene.main.leading_coords).assign_attrs(
            cutoff=trained.quality.cutoff
        )
        for arrays, scene in zip(results, mapper.inputs.scenes, strict=True)
    ]


@dataclass(frozen=True, eq=False)
class _Subtract:
    placer: Placer
    prototypes: Doubles
    kept: Flags  # over the channels of all layers

    def __call__(self, prepared: Prepared) -> dict[str, Doubles]:
        units, _ = self.placer(prepared)
        residuals = np.full((len(units), len(self.kept)), np.nan)
        for part in prepared.parts:
            for slab in part.slabs():
                rows, values = part.rows[slab], part.take(slab).decode(missing=np.nan)
                residuals[np.ix_(rows, self.kept)] = values - self.prototypes[units[rows, 0]]
        return {"residual": residuals}


def residuals(mapper: Mapper) -> list[dict[str, xr.DataArray]]:
    """Return, for each scene and layer, the preprocessed spectra minus their prototypes."""
    layers = mapper.recipe.layers
    kept = np.concatenate([layer.kept for layer in layers])
    results = mapper.lazy_map(
        _Subtract(mapper.placer, mapper.prototypes, kept), {"residual": Output(float, kept.shape)}
    )
    stops = np.cumsum([layer.channels.size for layer in layers])
    return [
        {
            layer.name: xr.DataArray(
                result["residual"][..., stop - layer.channels.size : stop],
                scene.main.leading_coords.assign(layer.channels.coords),
                (*scene.main.dims[:-1], layer.channels.dim),
                "residual",
            )
            for layer, stop in zip(layers, stops, strict=True)
        }
        for result, scene in zip(results, mapper.inputs.scenes, strict=True)
    ]
