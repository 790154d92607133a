"""The attributes of a fitted SOM, all derived from its trained map."""

from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray
from sklearn.exceptions import NotFittedError

from dasksom.core.arrays import Doubles
from dasksom.model.inputs import UNLAYERED
from dasksom.model.trained import TrainedMap


class FittedAttributes:
    """Read-only views of `map_`. For a map of layers, those over channels are dicts by layer."""

    map_: TrainedMap

    def __sklearn_is_fitted__(self) -> bool:
        return "map_" in vars(self)

    @property
    def _trained(self) -> TrainedMap:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(
                "This SOM is not fitted yet. Call fit, or dasksom.load a saved one."
            )
        return self.map_

    def _by_layer(self, name: str, values: Doubles, *dims: str) -> Any:
        coords = {dim: np.arange(size) for dim, size in zip(dims, values.shape, strict=False)}
        layers = self._trained.recipe.labelled(values, *dims)
        layers = {
            layer: _over_band(array).assign_coords(coords).rename(name)
            for layer, array in layers.items()
        }
        return layers.get(UNLAYERED, layers)

    @property
    def shape_(self) -> tuple[int, int]:
        """The grid's (xdim, ydim)."""
        return self._trained.grid.xdim, self._trained.grid.ydim

    @property
    def codebook_(self) -> Any:
        """The prototypes as a DataArray (unit, band), preprocessed; NaN in channels left out."""
        return self._by_layer("codebook", self._trained.prototypes, "unit")

    @property
    def center_(self) -> Any:
        """Each channel's mean, or 0 with ``center=False``."""
        center = self._trained.space.center
        return self._by_layer(
            "center", center if self._trained.settings.center else np.zeros_like(center)
        )

    @property
    def scale_(self) -> Any:
        """What each channel is divided by before distances are measured."""
        return self._by_layer("scale", self._trained.space.scale)

    @property
    def units_(self) -> xr.Dataset:
        """Each unit's row, col, map_x, map_y, count, mean_qe and umatrix."""
        return self._trained.units()

    @property
    def history_(self) -> xr.Dataset:
        """Each epoch's radius, qe, change and, if they were recorded, prototypes."""
        history, recorded = self._trained.epochs(), self._trained.history.prototypes
        if recorded is not None:
            history.update(
                self._trained.recipe.side_by_side("prototypes", recorded, "epoch", "unit")
            )
        return history

    @property
    def quantization_error_(self) -> float:
        """The training spectra's mean distance to their prototypes."""
        return self._trained.quality.quantization_error

    @property
    def topographic_error_(self) -> float:
        """The share of training spectra whose two nearest units are not neighbours."""
        return self._trained.quality.topographic_error

    @property
    def cutoff_(self) -> float:
        """The quantization error above which a spectrum is novel."""
        return self._trained.quality.cutoff

    @property
    def n_spectra_(self) -> int:
        """The number of training spectra that were used."""
        return self._trained.n_spectra

    @property
    def skipped_(self) -> dict[str, int]:
        """The number of training spectra that were skipped, by reason."""
        return dict(self._trained.quality.skipped)

    @property
    def n_skipped_(self) -> int:
        """The number of training spectra that were skipped."""
        return sum(self.skipped_.values())

    @property
    def n_novel_(self) -> int:
        """The number of training spectra above the cut-off."""
        return self._trained.quality.n_novel

    @property
    def n_features_in_(self) -> int:
        """The number of channels that data must have."""
        return sum(layer.channels.size for layer in self._trained.recipe.layers)

    @property
    def feature_names_in_(self) -> NDArray[Any]:
        """The variables' names, where the training data had names."""
        channels = self._trained.recipe.layers[0].channels
        if self._trained.recipe.is_layered or not channels.are_named:
            raise AttributeError("The training data had no named variables.")
        return np.array(channels.labels, object)


def _over_band(array: xr.DataArray) -> xr.DataArray:
    """Call the spectral dimension band, whatever the data did; their coordinate stays beside it."""
    labels = {
        name: ("band", coord.data, coord.attrs)
        for dim, coord in array.coords.items()
        for name in ("band", dim)
    }
    return xr.DataArray(array.data, labels, (*array.dims[:-1], "band"))
