"""pandas DataFrames as sources."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from dasksom.core.errors import DasksomError
from dasksom.io.formats.table.wavelengths import find_wavelengths
from dasksom.io.request import Request
from dasksom.io.source import Source

NAME = "the DataFrame"


def from_frame(frame: pd.DataFrame, request: Request) -> Source:
    """Return a DataFrame's spectra, with its index and its other columns as coordinates."""
    if request.orientation == "columns" or str(request.band_dim) in ("0", "-2"):
        frame = frame.T
    headers = [" ".join(map(str, h)) if isinstance(h, tuple) else str(h) for h in frame.columns]
    side = [request.side_columns] if isinstance(request.side_columns, str) else request.side_columns
    named = {str(header) for header in side or ()}
    if unknown := sorted(named - set(headers)):
        raise DasksomError(f"{NAME} has no column {unknown[0]!r}, which side_columns names.")
    free = [i for i, header in enumerate(headers) if header not in named]
    channels, labels = _channels(frame, headers, free)
    coords: dict[Hashable, Any] = {} if labels is None else {"band": labels}
    index = frame.index
    if index.nlevels > 1:
        for level, name in enumerate(index.names):
            coords[str(name or f"level_{level}")] = (
                "sample",
                column_values(index.get_level_values(level)),
            )
    elif index.name or not index.equals(pd.RangeIndex(len(index))):
        coords["sample"] = ("sample", column_values(index))
    for i in sorted(set(range(len(headers))) - set(channels)):
        name = headers[i]
        while name in coords or name in ("band", "bad_band"):
            name += "_"
        coords[name] = ("sample", column_values(frame.iloc[:, i]))
    return Source(
        _values(frame, channels), ("sample", "band"), coords=xr.Coordinates(coords), name=NAME
    )


def column_values(column: Any) -> NDArray[Any]:
    """Return a column or an index as a NumPy array; whole numbers keep every digit."""
    if isinstance(column.dtype, np.dtype) or not column.hasnans:
        return np.asarray(column.to_numpy())
    return np.asarray(column.astype(object).to_numpy(na_value=np.nan))


def _channels(
    frame: pd.DataFrame, headers: list[str], free: list[int]
) -> tuple[list[int], xr.Variable | None]:
    """Return the positions of the channels among the `free` columns, and their labels."""
    found = find_wavelengths([headers[i].strip() for i in free])
    if found:
        channels = [free[position] for position in found.positions]
        labels = xr.Variable("band", found.values, {"units": found.units} if found.units else {})
    else:
        dtypes = frame.dtypes.tolist()
        channels = [
            i
            for i in free
            if pd.api.types.is_numeric_dtype(dtypes[i]) or _holds_numbers(frame.iloc[:, i])
        ]
        labels = xr.Variable("band", np.array([headers[i] for i in channels], str))
    is_numbered_by_pandas = all(headers[i] == str(count) for count, i in enumerate(channels))
    return channels, None if is_numbered_by_pandas else labels


def _holds_numbers(column: pd.Series) -> bool:
    return pd.api.types.infer_dtype(column) in (
        "floating",
        "integer",
        "mixed-integer-float",
        "decimal",
    )


def _values(frame: pd.DataFrame, channels: list[int]) -> NDArray[Any]:
    adjacent = bool(channels) and channels[-1] - channels[0] + 1 == len(channels)
    table = frame.iloc[:, slice(channels[0], channels[-1] + 1) if adjacent else channels]
    if all(isinstance(dtype, np.dtype) and dtype.kind in "iufc" for dtype in table.dtypes):
        return np.asarray(table.to_numpy())  # a view, where pandas holds the columns together
    values = np.empty(table.shape, order="F")
    for i, (header, column) in enumerate(table.items()):
        numbers = pd.to_numeric(column, errors="coerce")
        if (words := column[numbers.isna() & column.notna()]).size:
            raise DasksomError(
                f"Column {header!r} of {NAME} has {words.iloc[0]!r} in row {words.index[0]!r}, "
                "where a number should be. Correct it, or make it NaN."
            )
        values[:, i] = numbers.to_numpy(float, na_value=np.nan)
    return values
