"""CSV files that spreadsheets open safely."""

import itertools
import math
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from dasksom.io.atomic import replacing_file
from dasksom.io.regions import extent, grow, tiles
from dasksom.io.source import Region
from dasksom.io.writers.blocks import Block, Watch, chunked_variables, computed_blocks

ROWS_AT_ONCE = 50_000
_FORMULA_STARTS = ("=", "+", "-", "@")


def write_csv(dataset: xr.Dataset, path: Path, watch: Watch) -> None:
    """Write a row for each spectrum, in C order: position, side columns, results."""
    variables = chunked_variables(dataset)
    sizes = next(iter(variables.values())).sizes
    names = dict.fromkeys([*sizes, *(name for name in dataset.coords if dataset[name].ndim)])
    labels: dict[str, Any] = {
        str(name): dataset[name].variable
        if name in dataset.coords
        else xr.Variable(name, np.arange(sizes[name]))
        for name in names
    }

    def frames() -> Iterator[pd.DataFrame]:
        for rows, strip in _strips(variables, watch):
            shape = extent(rows)
            for part in tiles(shape, grow([1] * len(shape), shape, ROWS_AT_ONCE)):
                first = slice(rows[0].start + part[0].start, rows[0].start + part[0].stop)
                place = dict(zip(sizes, (first, *part[1:]), strict=True))
                part_sizes = dict(zip(sizes, extent(part), strict=True))
                columns = {
                    name: label.isel(place, missing_dims="ignore")
                    .compute()
                    .set_dims(part_sizes)
                    .values
                    for name, label in labels.items()
                }
                columns |= {name: values[part] for name, values in strip.items()}
                yield pd.DataFrame({name: values.ravel() for name, values in columns.items()})

    text: list[Any] = [
        *labels,
        *(label.values for label in labels.values() if label.dtype.kind in "OTU"),
    ]
    write_frames(
        frames(),
        path,
        is_ascii=all(str(cell).isascii() for part in text for cell in np.ravel(part)),
    )


def write_frames(frames: Iterable[pd.DataFrame], path: Path, *, is_ascii: bool) -> None:
    """Write the frames as one table; Excel needs a byte-order mark to read more than ASCII."""
    encoding = "utf-8" if is_ascii else "utf-8-sig"
    with replacing_file(path) as draft, draft.open("w", encoding=encoding, newline="") as file:
        for count, frame in enumerate(frames):
            for position, dtype in enumerate(frame.dtypes):
                if dtype.kind in "OS":
                    cells = frame.iloc[:, position].tolist()
                    frame.isetitem(position, pd.Series(map(_as_text, cells), frame.index, object))
            header = [_as_text(name) for name in frame.columns] if count == 0 else False
            frame.to_csv(file, header=header, index=False, lineterminator="\r\n")


def _as_text(cell: Any) -> Any:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    cell = cell.decode(errors="replace") if isinstance(cell, bytes) else cell
    if not isinstance(cell, str) or not cell.lstrip().startswith(_FORMULA_STARTS):
        return cell
    return cell if math.isfinite(pd.to_numeric(cell, errors="coerce")) else f"'{cell}"


def _strips(variables: dict[str, xr.Variable], watch: Watch) -> Iterator[tuple[Region, Block]]:
    """Join the blocks that share their range along the first axis."""
    shape = next(iter(variables.values())).shape
    computed = computed_blocks(variables, watch)
    for rows, blocks in itertools.groupby(computed, lambda pair: pair[0][0]):
        strip_shape = (rows.stop - rows.start, *shape[1:])
        strip = {
            name: np.empty(strip_shape, variable.dtype) for name, variable in variables.items()
        }
        for region, block in blocks:
            for name, values in block.items():
                strip[name][(slice(None), *region[1:])] = values
        yield (rows, *(slice(0, size) for size in shape[1:])), strip
