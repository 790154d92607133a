"""The one registry of the variables that results hold."""

from collections.abc import Collection, Mapping
from typing import Any

import xarray as xr

LONG_NAMES = {
    "unit": "best-matching unit (-1: skipped)",
    "row": "row of the grid",
    "col": "column of the grid",
    "map_x": "x on the map",
    "map_y": "y on the map",
    "qe": "quantization error",
    "qe_percentile": "percentile among the training spectra's quantization errors",
    "novel": "quantization error above the novelty cut-off",
    "weight": "robust weight",
    "cluster": "cluster of the best-matching unit (-1: skipped)",
    "count": "training spectra",
    "mean_qe": "mean quantization error",
    "umatrix": "mean distance to the neighbouring prototypes",
    "radius": "neighbourhood radius",
    "change": "mean movement of the prototypes",
    "hits": "spectra placed on the unit",
    "mean": "mean of the values",
    "std": "standard deviation of the values",
    "share": "share of the class",
    "n_values": "spectra that have a value",
    "per_spectrum": "stability of the spectrum's place",
}


def described(
    variables: Mapping[str, Any], dims: tuple[str, ...], coords: Any = None
) -> xr.Dataset:
    """Gather arrays into a Dataset, each on as many of `dims` as it has axes."""
    dims = tuple(f"input_{dim}" if dim in variables else dim for dim in dims)
    named = {
        name: (dims[: array.ndim], array, {"long_name": LONG_NAMES[name]})
        for name, array in variables.items()
    }
    return xr.Dataset(named, making_way(xr.Dataset(coords=coords), variables).coords)


def making_way(inherited: xr.Dataset, taken: Collection[str]) -> xr.Dataset:
    """Rename the input's coordinates that have the name of a result, such as a column "weight"."""
    clashes = {*inherited.coords, *inherited.dims}.intersection(taken)
    return inherited.rename({name: f"input_{name}" for name in clashes})
