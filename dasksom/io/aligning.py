"""Masks, weights, labels and inverse variances, lined up with the spectra they belong to."""

import os
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from dasksom.core.errors import DasksomError
from dasksom.io.choosing import spectral_last
from dasksom.io.frames import column_values
from dasksom.io.location import absolute, exists, is_url
from dasksom.io.opening import open_any
from dasksom.io.request import Request
from dasksom.io.source import Reader, Region, Source


class Rearranged(Reader):
    """A reader with its axes in another order; those left out have length 1."""

    def __init__(self, reader: Reader, axes: list[int]) -> None:
        self.reader, self.axes, self.dtype = reader, axes, reader.dtype
        self.shape = tuple(reader.shape[axis] for axis in axes)
        self.chunks = tuple(reader.chunks[axis] for axis in axes)

    def read(self, region: Region) -> NDArray[Any]:
        """Return the stored values in `region`."""
        parts = dict(zip(self.axes, region, strict=True))
        inner = tuple(parts.get(axis, slice(0, 1)) for axis in range(len(self.reader.shape)))
        values: NDArray[Any] = _rearranged(self.reader.read(inner), self.axes)
        return values


def open_aligned(
    value: Any, source: Source, *, per_channel: bool, what: str, request: Request
) -> Source:
    """Open values that go with the spectra of `source`.

    Parameters
    ----------
    value : array, path or str
        A name is that of a side column of `source`, or of a variable in the same file.
    source : Source
        The spectra.
    per_channel : bool
        Whether there is a value for each channel, rather than one for each spectrum.
    what : str
        The argument's name, for messages.
    request : Request
        With which `source` was opened.

    Returns
    -------
    Source
        Whose data has the shape of the spectra or, unless `per_channel`, their leading shape.
        Text is left as it is.
    """
    dims = source.dims if per_channel else source.dims[:-1]
    shape = tuple(source.data.shape)[: len(dims)]
    opened = _open(value, source, per_channel, what, request)
    found = tuple(opened.data.shape)
    axes = list(range(len(found)))
    if len(found) == len(dims) + 1 and 1 in (found[0], found[-1]):  # one band, or one column
        axes.remove(axes[-1] if found[-1] == 1 else 0)
    names = [opened.dims[axis] for axis in axes]
    is_labelled = isinstance(value, xr.DataArray | str | os.PathLike)
    if is_labelled and sorted(names) == sorted(dims):
        axes = [opened.dims.index(dim) for dim in dims]
    elif isinstance(value, xr.DataArray) and any(
        name in dims and dims.index(name) != i for i, name in enumerate(names)
    ):
        raise DasksomError(f"{what} has the dimensions {tuple(names)}, but needs {dims}.")
    elif per_channel and not is_labelled and len(found) == len(dims):
        like_spectra = list(spectral_last(len(dims), source.band_axis % len(dims)))
        if tuple(found[axis] for axis in like_spectra) == shape:
            axes = like_spectra
    if tuple(found[axis] for axis in axes) != shape:
        each = "value of the spectra" if per_channel else "spectrum"
        raise DasksomError(
            f"{what} has the shape {found}, but {source.name} needs {shape}: one for each {each}."
        )
    if is_labelled:
        _check_coords(opened, source, dims, what)
    data = opened.data
    if axes != list(range(len(found))):
        data = Rearranged(data, axes) if isinstance(data, Reader) else _rearranged(data, axes)
    return Source(data, dims, opened.encoding, name=what)


def _open(value: Any, source: Source, per_channel: bool, what: str, request: Request) -> Source:
    plain = Request(band_dim=-1, storage_options=request.storage_options)
    if isinstance(value, str) and value in set(source.coords):
        value = source.coords[value]
        if not per_channel and set(value.dims) < set(source.dims[:-1]):
            sizes = dict(zip(source.dims, source.leading_shape, strict=False))
            value = xr.DataArray(value.variable.set_dims(sizes))
    if isinstance(value, pd.DataFrame) and not per_channel:
        value = value.iloc[:, 0] if value.shape[1] == 1 else value.to_numpy()
    if isinstance(value, pd.Series | pd.Index | pd.Categorical):
        value = column_values(pd.Series(value))
    if not isinstance(value, str | os.PathLike):
        if np.isscalar(value) or value is None:
            raise DasksomError(f"{what} must be an array, a path or a name, not {value!r}.")
        return open_any(value, plain)
    if per_channel:  # laid out as the spectra are
        plain = replace(request, variable=None, nodata=None)
    if isinstance(value, str) and not is_url(value) and not exists(absolute(value)):
        return _open_variable(value, source, what, plain)
    return open_any(value, plain)


def _open_variable(name: str, source: Source, what: str, request: Request) -> Source:
    columns = ", ".join(str(column) for column in source.leading_coords) or "none"
    problem = (
        f"{what}={name!r} is no file, and no side column of {source.name} (it has: {columns})."
    )
    if source.container is None:
        raise DasksomError(problem)
    try:
        return open_any(source.container, replace(request, variable=name))
    except DasksomError as error:
        raise DasksomError(f"{problem} {error}") from error


def _check_coords(opened: Source, source: Source, dims: tuple[str, ...], what: str) -> None:
    for dim in set(dims) & set(opened.coords.indexes) & set(source.coords.indexes):
        ours, theirs = source.coords[dim].to_numpy(), opened.coords[dim].to_numpy()
        if ours.shape == theirs.shape and ours.dtype.kind == theirs.dtype.kind == "f":
            step = np.abs(np.diff(ours)).min() if len(ours) > 1 else abs(ours[0])
            agree = np.allclose(ours, theirs, rtol=0, atol=step / 10, equal_nan=True)
        else:
            agree = np.array_equal(ours, theirs)
        if not agree:
            raise DasksomError(
                f"{what} and {source.name} differ in their {dim!r} coordinate: it runs from "
                f"{theirs[0]} to {theirs[-1]} in one and from {ours[0]} to {ours[-1]} in the "
                "other. Align them first, for example with reindex_like."
            )


def _rearranged(array: Any, axes: list[int]) -> Any:
    dropped = [axis for axis in range(array.ndim) if axis not in axes]
    return array.transpose([*axes, *dropped])[(..., *[0] * len(dropped))]
