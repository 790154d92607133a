"""MATLAB files: version 7.3, which is HDF5, and the earlier ones."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import scipy.io
import xarray as xr
from numpy.typing import NDArray

from dasksom.io.formats._bundle import Member, arrange
from dasksom.io.formats._hdf5_storage import dataset_reader, datasets_of, open_hdf5, text_of
from dasksom.io.location import display_name, open_file
from dasksom.io.request import Request
from dasksom.io.source import Source, StoredArray

HDF5_VERSION = 2


def open_source(path: str, request: Request) -> Source:
    """Open the spectra, with their axes as MATLAB shows them. A struct's field is "name/field"."""
    name = display_name(path)
    data: StoredArray
    request = request.respelled(lambda variable: variable.replace(".", "/"))
    with open_file(path, request.storage_options) as file:
        is_hdf5 = scipy.io.matlab.matfile_version(file)[0] == HDF5_VERSION
        # The earlier versions compress each variable as one stream, and have no index.
        contents = {} if is_hdf5 else scipy.io.loadmat(file)
    if is_hdf5:
        with open_hdf5(path, request.storage_options) as hdf5:
            layout = arrange(dict(_hdf5_members(hdf5)), request, name)
            axes = [len(layout.axes) - 1 - axis for axis in layout.axes]
            data = dataset_reader(path, hdf5[layout.key], axes, request.storage_options)
    else:
        members = dict(_loaded_members(contents))
        layout = arrange(members, request, name)
        data = members[layout.key].load().transpose(layout.axes)
    return Source(data, layout.dims, coords=xr.Coordinates(layout.coords), name=name)


def _loaded_members(contents: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Member]]:
    for key, values in contents.items():
        if key.startswith("__") or not isinstance(values, np.ndarray):
            continue
        if values.dtype.names and values.size == 1:
            fields = {field: values[field].item() for field in values.dtype.names}
            yield from _loaded_members(fields, f"{prefix}{key}/")
        elif values.dtype == object and all(map(_is_loaded_text, values.flat)):
            yield (
                prefix + key,
                Member.of(np.array(["".join(cell.flat) for cell in values.flat], str)),
            )
        else:
            is_text = values.dtype.kind == "U"
            yield prefix + key, Member.of(np.char.rstrip(values) if is_text else values)


def _is_loaded_text(cell: Any) -> bool:
    return isinstance(cell, np.ndarray) and cell.dtype.kind == "U"


def _hdf5_members(file: Any) -> Iterator[tuple[str, Member]]:
    for key, dataset in datasets_of(file).items():
        kind = text_of(dataset.attrs.get("MATLAB_class", ""))
        if key.startswith("#") or "MATLAB_empty" in dataset.attrs:
            continue
        member = Member(dataset.shape[::-1], dataset.dtype, partial(_values, dataset))
        if kind == "char":
            yield key, Member(member.shape[:1], np.dtype(str), partial(_rows_of_text, dataset))
        elif kind != "cell":
            yield key, member
        elif dataset.size and _is_text(file[dataset[(0,) * dataset.ndim]]):
            yield key, replace(member, dtype=np.dtype(str), load=partial(_cells_of_text, dataset))


def _values(dataset: Any) -> NDArray[Any]:
    return np.asarray(dataset).T


def _is_text(node: Any) -> bool:
    return text_of(node.attrs.get("MATLAB_class", "")) == "char"


def _rows_of_text(dataset: Any) -> NDArray[np.str_]:
    rows = (row.astype("<u2").tobytes() for row in _values(dataset))
    return np.array([row.decode("utf-16-le", "replace").rstrip() for row in rows])


def _cells_of_text(dataset: Any) -> NDArray[np.str_]:
    cells = (dataset.file[reference] for reference in _values(dataset).flat)
    return np.array([_rows_of_text(c)[0] if _is_text(c) and c.ndim == 2 else "" for c in cells])
