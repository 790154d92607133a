"""Handing results back in the form in which the data were given."""

import os
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import dask.array as da
import numpy as np
import xarray as xr
import zarr
from dask.base import compute
from numpy.typing import NDArray

from dasksom.engine.cluster import large_graphs_allowed
from dasksom.io.opening import is_scene_list
from dasksom.io.source import Source
from dasksom.model.inputs import Inputs

_LAZY_KINDS = (str, os.PathLike, Source, xr.DataArray, xr.Dataset, da.Array, zarr.Array, zarr.Group)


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


def looked_up(
    units: Any, table: NDArray[Any], filler: Any = None, along: Mapping[str, Any] | None = None
) -> Any:
    """Replace what `SOM.predict` gave by the units' rows of `table`, and -1 by `filler`.

    Parameters
    ----------
    along : mapping, optional
        The name and the labels of the table's second axis.
    """
    if isinstance(units, list):
        return [looked_up(scene, table, filler, along) for scene in units]
    if isinstance(units, np.ndarray):
        return (table if units.min() >= 0 else _with_filler(table, filler))[units]
    table, along = _with_filler(table, filler), along or {}
    rows = xr.apply_ufunc(
        partial(np.take, table, axis=0),
        units,
        output_core_dims=[list(along)],
        dask="parallelized",
        dask_gufunc_kwargs={
            "output_sizes": dict(zip(along, table.shape[1:], strict=True)),
            "meta": np.empty((0,) * (units.ndim + len(along)), table.dtype),
        },
    )
    return rows.assign_coords(along).drop_attrs(deep=False).rename("prediction")


def _with_filler(table: NDArray[Any], filler: Any) -> NDArray[Any]:
    """Append the row that unit -1 finds, in a type that holds it and the others unchanged."""
    is_numeric = table.dtype.kind in "iuf"
    row = np.full((1, *table.shape[1:]), np.nan if filler is None and is_numeric else filler)
    if row.dtype.kind not in ("iuf" if is_numeric else table.dtype.kind):
        row = row.astype(object)
    elif (row.dtype.kind in "iu") and (row.astype(table.dtype) == row).all():
        row = row.astype(table.dtype)
    return np.concatenate([table, row])


def _is_lazy_kind(X: Any) -> bool:
    if isinstance(X, dict):
        return any(map(_is_lazy_kind, X.values()))
    if isinstance(X, list | tuple):
        return any(map(_is_lazy_kind, X if is_scene_list(X) else X[:1]))
    return isinstance(X, _LAZY_KINDS)


def _computed(results: Sequence[Any]) -> Sequence[Any]:
    with large_graphs_allowed():
        computed: Sequence[Any] = compute(*results, optimize_graph=False)
    return computed


def _one_or_list(inputs: Inputs, results: Sequence[Any]) -> Any:
    return list(results) if inputs.is_list else results[0]
