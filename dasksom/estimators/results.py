"""Handing results back in the form in which the data were given."""

import os
from collections.abc import Sequence
from typing import Any

import dask
import dask.array as da
import numpy as np
import xarray as xr
import zarr

from dasksom.engine.cluster import large_graphs_allowed
from dasksom.io.opening import is_scene_list
from dasksom.io.source import Source
from dasksom.model.inputs import Inputs

_LAZY_KINDS = (
    str | os.PathLike | Source | xr.DataArray | xr.Dataset | da.Array | zarr.Array | zarr.Group
)


def as_given(X: Any, inputs: Inputs, scenes: Sequence[xr.DataArray]) -> Any:
    """Return NumPy arrays for NumPy and pandas input, and the lazy arrays otherwise."""
    return _one_or_list(
        inputs, scenes if _is_lazy_kind(X) else _computed([scene.data for scene in scenes])
    )


def in_memory_if_given_so(inputs: Inputs, scenes: Sequence[xr.Dataset]) -> Any:
    """Compute the results if all spectra were given in memory."""
    sources = [source for scene in inputs.scenes for source in scene.layers.values()]
    is_in_memory = all(isinstance(source.data, np.ndarray) for source in sources)
    return _one_or_list(inputs, _computed(scenes) if is_in_memory else scenes)


def _is_lazy_kind(X: Any) -> bool:
    if isinstance(X, dict):
        return any(map(_is_lazy_kind, X.values()))
    if isinstance(X, list | tuple):
        return any(map(_is_lazy_kind, X if is_scene_list(X) else X[:1]))
    return isinstance(X, _LAZY_KINDS)


def _computed(results: Sequence[Any]) -> Sequence[Any]:
    with large_graphs_allowed():
        computed: Sequence[Any] = dask.compute(*results, optimize_graph=False)  # type: ignore[attr-defined]
    return computed


def _one_or_list(inputs: Inputs, results: Sequence[Any]) -> Any:
    return list(results) if inputs.is_list else results[0]
