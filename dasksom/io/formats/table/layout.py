"""Which columns of a table hold values, and what its headers call them."""

from collections.abc import Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher

from dasksom.core.errors import DasksomError
from dasksom.io.formats.table import series
from dasksom.io.formats.table.cells import is_code, is_missing
from dasksom.io.formats.table.head import SAMPLED_VALUES, Head
from dasksom.io.formats.table.rows import FEW_ROWS, Row, names_axis, names_samples
from dasksom.io.formats.table.summaries import kind_of_summary, without_summaries
from dasksom.io.formats.table.wavelengths import Wavelengths, find_wavelengths

# The share of its characters that a header keeps after a slip, as 40o.5 does of 402.5.
NEARLY_ALIKE = 0.75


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
    else:
        channels = [index for index in _measured(head, names) if not _is_id(head, names, index)]
    titles = [*map(Columns(names, channels, axes).title, range(head.width))]
    check_known(side_columns, titles, head.name)
    if axes:
        unnamed = [
            i for i in sorted({*head.numeric} - {*channels}) if titles[i] not in side_columns
        ]
        _check_headers(head, axes[0][0], channels, unnamed, names)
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
    spectra = [index for index in spectra if not is_another_axis(index)]
    kept = without_summaries([[names[i] for i in spectra]], len(spectra), head.name, "column")
    return Columns(names, spectra[kept.start : kept.stop], [])


def check_known(side_columns: Sequence[str], titles: Sequence[str], name: str) -> None:
    """Refuse a side column that the table does not have."""
    if unknown := [title for title in side_columns if title not in titles]:
        raise DasksomError(
            f"{name} has no column {unknown[0]!r} for side_columns= (--side-columns). "
            f"It has {', '.join(titles[:12])}{', ...' * (len(titles) > 12)}."
        )


def _check_headers(
    head: Head, row: Row, channels: Sequence[int], others: Sequence[int], names: Sequence[str]
) -> None:
    """Refuse any of the `others` that seems a channel whose wavelength is lost or spoilt."""
    edges = {channels[0] - 1: channels[:2], channels[-1] + 1: channels[:-3:-1]}
    for index in others:
        cell, title = row.cells[index], repr(names[index] or f"column_{index + 1}")
        if channels[0] < index < channels[-1]:
            spoilt, place = is_missing(cell) or sum(map(str.isdigit, cell)) > 1, "among"
        elif index in edges and not names_samples(names[index]):
            spoilt, place = _is_lost_edge(head, row, names, index, *edges[index]), "next to"
        else:
            continue
        if spoilt:
            raise DasksomError(
                f"{head.name}, line {row.line}, column {index + 1} holds {cell!r} {place} the "
                f"wavelengths. Correct it, or name {title} in side_columns= (--side-columns)."
            )


def _is_lost_edge(
    head: Head, row: Row, names: Sequence[str], index: int, outer: int, inner: int
) -> bool:
    """Whether a column beside the `outer` channel is one too, by its header and its values."""
    name = names[index]
    likeness = SequenceMatcher(None, name, row.cells[outer]).ratio()
    if likeness >= NEARLY_ALIKE and any(map(str.isdigit, name)):
        return True
    if is_missing(name):
        beyond = 2 * index - outer
        if beyond in head.numeric and not names[beyond]:  # the positions of a map
            return False
    elif not (name[0].isdigit() or 2 * sum(map(str.isdigit, name)) > len(name)):
        return False
    return series.continues(*map(head.values, (index, outer, inner)))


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
    cells = [cell for cell in head.column(index) if not kind_of_summary(cell)]
    if names_samples(names[index]):
        return True
    if index == 0 and not names[0] and any(names):
        return True
    if index > head.numeric[0]:
        return False
    counts = len(cells) >= FEW_ROWS and series.is_counter(
        head.notation.numbers(cells[:SAMPLED_VALUES])
    )
    return counts or any(map(is_code, cells))
