"""A table's headers and side cells as coordinates."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from dasksom.core.errors import DasksomError
from dasksom.io.formats._bands import wavelength_coord
from dasksom.io.formats.table.head import Head
from dasksom.io.formats.table.layout import Columns
from dasksom.io.formats.table.orientation import refuse_long_form
from dasksom.io.formats.table.rows import names_axis, names_samples
from dasksom.io.formats.table.scan import Scan
from dasksom.io.formats.table.wavelengths import find_wavelengths, units_in

Coords = dict[str, Any]


def row_coords(head: Head, columns: Columns, scan: Scan) -> Coords:
    """Label spectra that are in rows."""
    coords: Coords = {}
    for row, axis in columns.axes:
        if not axis.are_positions:
            title = " ".join(filter(names_axis, (row.cells[index] for index in scan.cells)))
            units = axis.units or units_in(title) or _units(head, columns.values[0])
            by_column = dict(zip(axis.positions, axis.values, strict=True))
            values = [by_column.get(index, np.nan) for index in columns.values]
            coords[_unused("band", coords)] = wavelength_coord(values, units)["band"]
    if head.headers and not columns.axes:
        coords["band"] = ("band", np.array([columns.title(index) for index in columns.values]))

    used = [i for i, cells in scan.cells.items() if columns.names[i] or any(map(str.strip, cells))]
    titles = [columns.title(index) for index in used]
    if used and _is_corner(head, columns, used):
        titles[0] = "sample"
    return _with_sides(coords, zip(titles, (scan.cells[i] for i in used), strict=True), head)


def _is_corner(head: Head, columns: Columns, sides: Sequence[int]) -> bool:
    """Whether the first side column names the samples, under no header or under the axis's."""
    name = columns.names[sides[0]]
    positions = all(i in sides and i in head.numeric and not columns.names[i] for i in (0, 1))
    untitled = name in ("", "Unnamed: 0") or (bool(columns.axes) and names_axis(name))
    return untitled and not positions and sides[0] < columns.values[0]


def column_coords(head: Head, columns: Columns, scan: Scan, axis: int) -> Coords:
    """Label spectra that are in columns."""
    labels = [cell.strip() for cell in scan.cells[axis]]
    found = find_wavelengths(labels, head.notation.decimal)
    if found and len(found.positions) == len(labels):
        if 4 * len(set(labels)) < 3 * len(labels):
            refuse_long_form(head.name, columns.names[axis])
        coords = wavelength_coord(found.values, found.units or _units(head, axis))
    elif found and 2 * len(found.positions) > len(labels):
        odd = min(set(range(len(labels))) - set(found.positions))
        raise DasksomError(
            f"{head.name} has {labels[odd]!r} among the wavelengths of column {axis + 1}."
        )
    else:
        coords = {"band": ("band", np.array(labels))}
    sides = [("sample", [columns.title(index) for index in columns.values])] if head.headers else []
    for row in [*head.headers, *scan.side_rows]:
        cells = [row.cells[index] for index in columns.values]
        is_units = row in head.headers and (not row.cells[axis] or units_in(row.cells[axis]))
        if not is_units and cells != [columns.names[index] for index in columns.values]:
            sides.append((row.cells[axis] or f"line_{row.line}", cells))
    return _with_sides(coords, sides, head)


def _units(head: Head, index: int) -> str | None:
    """Return the units of the spectral axis from a column's headers, or from LabSpec's comments."""
    stated = re.findall(r"AxisType\[(\d)]=Spectr.*\n#AxisUnit\[\1]=(.+)", "\n".join(head.titles))
    return units_in(" ".join([row.cells[index] for row in head.headers] + [u for _, u in stated]))


def _with_sides(coords: Coords, sides: Iterable[tuple[str, Sequence[str]]], head: Head) -> Coords:
    for name, cells in sides:
        column = head.notation.side_column(cells, names=names_samples(name))
        coords[_unused(name, ["band", "bad_band", "spatial_ref", *coords])] = ("sample", column)
    return coords


def _unused(name: str, taken: Iterable[str]) -> str:
    names = {*taken}
    candidates = (name, *(f"{name}_{number}" for number in range(2, len(names) + 2)))
    return next(candidate for candidate in candidates if candidate not in names)
