"""HyperSpy's signals, whose layout is the same in HDF5 (.hspy) and in Zarr (.zspy)."""

import re
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any

import numpy as np
import xarray as xr
import zarr
from numpy.typing import NDArray

from dasksom.core.errors import DasksomError
from dasksom.io.choosing import choose_variable, default_dims, spectral_axis, spectral_last
from dasksom.io.formats._bands import wavelength_coord
from dasksom.io.formats._hdf5_storage import text_of
from dasksom.io.location import reading
from dasksom.io.request import Request
from dasksom.io.source import Reader, Source
from dasksom.io.zarr_reader import ZarrReader
from dasksom.io.zarr_store import ZarrStore

SIGNAL = re.compile(r"Experiments/([^/]+)/data")
UNDEFINED = ("_None_", "<undefined>", "")


def open_source(path: str, request: Request) -> Source:
    """Open a signal in a .zspy store."""
    store = ZarrStore(path, request.storage_options)
    with reading(path):
        root = zarr.open_group(store.opened, mode="r")
        # Walking the whole store would stop at metadata that HyperSpy keeps as pickled objects.
        keys = [f"Experiments/{title}/data" for title in sorted(root["Experiments"])]  # type: ignore
        return from_experiments(root, keys, partial(ZarrReader, store=store), request, store.name)


def signals_in(keys: Iterable[str]) -> dict[str, str]:
    """Return the paths among `keys` that are the values of a signal, by its title."""
    return {match[1]: key for key in keys if (match := SIGNAL.fullmatch(key))}


def from_experiments(
    root: Any,
    keys: Iterable[str],
    reader_of: Callable[[Any, tuple[int, ...]], Reader],
    request: Request,
    name: str,
) -> Source:
    """Return a signal of an h5py or Zarr group, given the paths of its arrays."""
    arrays = {title: root[key] for title, key in signals_in(keys).items()}
    shapes = {key: array.shape for key, array in arrays.items()}
    title = choose_variable(shapes, request.variable, name, beside=request.beside)
    array = arrays[title]
    groups = [root[f"Experiments/{title}/axis-{axis}"] for axis in range(array.ndim)]
    axes = spectral_last(array.ndim, _signal_axis(groups, request.band_dim, name))
    dims = default_dims(array.ndim)
    coords: dict[str, Any] = {}
    for dim, axis in zip(dims, axes, strict=True):
        positions, units = _positions(groups[axis], array.shape[axis]), _text(groups[axis], "units")
        if positions is not None and (units or (positions != np.arange(len(positions))).any()):
            coords |= wavelength_coord(positions, units, dim)
    return Source(reader_of(array, axes), dims, coords=xr.Coordinates(coords), name=name)


def _signal_axis(groups: list[Any], band_dim: str | int | None, name: str) -> int:
    names = [_text(group, "name") or f"dim_{axis}" for axis, group in enumerate(groups)]
    signal = [axis for axis, group in enumerate(groups) if not group.attrs.get("navigate", True)]
    if band_dim is None and len(signal) == 1:
        return signal[0]
    if band_dim is None and signal:
        raise DasksomError(
            f"The signals of {name} are images, not spectra. Choose the spectral axis with "
            f"band_dim= (--band-dim) among: {', '.join(names)}."
        )
    return spectral_axis(names, band_dim, name)


def _positions(group: Any, size: int) -> NDArray[Any] | None:
    if "axis" in group:
        return np.asarray(group["axis"][:])
    attrs: Mapping[str, Any] = group.attrs
    if "expression" in attrs or "scale" not in attrs:  # a formula, which is not evaluated
        return None
    return float(attrs.get("offset", 0)) + float(attrs["scale"]) * np.arange(size)


def _text(group: Any, key: str) -> str | None:
    text = text_of(group.attrs.get(key, ""))
    return None if text in UNDEFINED else text
