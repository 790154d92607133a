"""Which columns of a table hold values, and what its headers call them."""

from collections.abc import Sequence
from dataclasses import dataclass

from dasksom.core.errors import DasksomError
from dasksom.io.formats.table import series
from dasksom.io.formats.table.cells import is_code, is_missing
from dasksom.io.formats.table.head import Head
from dasksom.io.formats.table.rows import FEW_ROWS, Row, names_axis, names_samples
from dasksom.io.formats.table.wavelengths import Wavelengths, find_wavelengths


@dataclass(frozen=True)
class Columns:
    """A table's columns, divided.

    Attributes
    ----------
    names : list of str
        The header of each column; empty where it has none.
    values : list of int
        The columns that make up the array.
    axes : list of (Row, Wavelengths)
        The header rows that are spectral axes, the main one first.
    """

    names: list[str]
    values: list[int]
    axes: list[tuple[Row, Wavelengths]]

    def title(self, index: int) -> str:
        """Return the name by which users know a column."""
        return self.names[index] or f"column_{index + 1}"


def channel_columns(head: Head, side_columns: Sequence[str]) -> Columns:
    """Divide the columns of a table whose spectra are in rows."""
    found = [(row, find_wavelengths(row.cells, head.notation.decimal)) for row in head.headers]
    axes = [(row, axis) for row, axis in found if axis and _are_distinct(row, axis.positions)]
    axes.sort(key=lambda pair: series.is_counter(pair[1].values))
    names = _names(head)
    if axes:
        channels = axes[0][1].positions
        _check_gaps(head, axes[0][0], channels, side_columns)
    else:
        channels = [index for index in _measured(head, names) if not _is_id(head, names, index)]
    titles = [*map(Columns(names, channels, axes).title, range(head.width))]
    check_known(side_columns, titles, head.name)
    return Columns(names, [i for i in channels if titles[i] not in side_columns], axes)


def spectrum_columns(head: Head, axis: int) -> Columns:
    """Divide the columns of a table whose spectra are in columns."""
    names, wavelengths = _names(head), head.column(axis)

    def is_another_axis(index: int) -> bool:
        titled = names_axis(names[index])
        if titled and names[index] == names[axis] and head.column(index) != wavelengths:
            raise DasksomError(
                f"{head.name} has different axes in columns {axis + 1} and {index + 1}. "
                "Resample the spectra to one axis."
            )
        return head.column(index) == wavelengths or (
            titled and series.is_ordered(head.values(index))
        )

    spectra = [
        index for index in _measured(head, names) if index > axis or axis == head.numeric[-1]
    ]
    return Columns(names, [index for index in spectra if not is_another_axis(index)], [])


def check_known(side_columns: Sequence[str], titles: Sequence[str], name: str) -> None:
    """Refuse a side column that the table does not have."""
    if unknown := [title for title in side_columns if title not in titles]:
        raise DasksomError(
            f"{name} has no column {unknown[0]!r} for side_columns= (--side-columns). "
            f"It has {', '.join(titles[:12])}{', ...' * (len(titles) > 12)}."
        )


def _check_gaps(head: Head, row: Row, channels: Sequence[int], named: Sequence[str]) -> None:
    """Refuse a column of numbers amid the channels whose header looks like a spoilt wavelength."""
    for index in sorted(set(head.numeric) - set(channels)):
        cell = row.cells[index]
        spoilt = is_missing(cell) or sum(map(str.isdigit, cell)) > 1
        if channels[0] < index < channels[-1] and spoilt and cell not in named:
            raise DasksomError(
                f"{head.name}, line {row.line}, column {index + 1} holds {cell!r} among the "
                "wavelengths. Correct it, or name it in side_columns= (--side-columns)."
            )


def _are_distinct(row: Row, columns: Sequence[int]) -> bool:
    return 2 * len({row.cells[index] for index in columns}) > len(columns)


def _names(head: Head) -> list[str]:
    """Return each column's header, from the first row that tells the columns apart if it can."""
    rows = sorted(head.headers, key=lambda row: not _are_distinct(row, head.numeric))
    return [next((row.cells[i] for row in rows if row.cells[i]), "") for i in range(head.width)]


def _measured(head: Head, names: Sequence[str]) -> list[int]:
    """Return the numeric columns, and the empty ones that have a header or lie between them."""
    numeric = set(head.numeric)
    return [
        index
        for index in range(head.width)
        if index in numeric
        or (head.numeric[0] < index < head.numeric[-1] and all(map(is_missing, head.column(index))))
    ]


def _is_id(head: Head, names: Sequence[str], index: int) -> bool:
    """Whether a numeric column identifies the samples rather than measures them."""
    cells = head.column(index)
    if names_samples(names[index]):
        return True
    if index == 0 and not names[0] and any(names):
        return True
    leading = index <= head.numeric[0]
    counts = leading and len(cells) >= FEW_ROWS and series.is_counter(head.values(index))
    return counts or (leading and any(map(is_code, cells)))
