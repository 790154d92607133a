"""The first rows of a table, which settle how all the others are read."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

from dasksom.core.errors import DasksomError
from dasksom.io.formats.table import series
from dasksom.io.formats.table.cells import Notation, find_notation, is_missing, is_number
from dasksom.io.formats.table.headers import HeaderSearch
from dasksom.io.formats.table.rows import FEW_ROWS, MANY_ROWS, Row, spread
from dasksom.io.formats.table.text import filled, find_separator, split

SAMPLED_VALUES = 1000
CHARACTERS_IN_CELL = 8


@dataclass(frozen=True)
class Head:
    """The start of a table, taken apart.

    Attributes
    ----------
    name : str
        Of the file, for messages.
    separator, notation
        How cells and numbers are written.
    titles : list of str
        Every line above the headers.
    headers : list of Row
        Names, axes and units, each as wide as the body.
    header_records : tuple of str
        The same as written, to know them again in files that were joined.
    start : int
        The first line of the body.
    body : list of Row
        Its first rows of the usual width.
    numeric : list of int
        The columns that hold more numbers than words.
    """

    name: str
    separator: str
    notation: Notation
    titles: list[str]
    headers: list[Row]
    header_records: tuple[str, ...]
    start: int
    body: list[Row]
    numeric: list[int]

    @property
    def width(self) -> int:
        """The usual number of cells in a row."""
        return len(self.body[0].cells)

    def column(self, index: int) -> list[str]:
        """Return the first cells of a column."""
        return [row.cells[index] for row in self.body]

    def values(self, index: int) -> series.Series:
        """Return the first values of a column, with NaN for what is no number."""
        return self.notation.numbers(self.column(index)[:SAMPLED_VALUES])


def read_head(
    records: Sequence[str], name: str, separator: str | None, decimal: str | None
) -> Head:
    """Find the headers and the body among a table's first records."""
    texts = [*filter(str.strip, records)]
    rough_width = max(map(len, texts), default=0) // CHARACTERS_IN_CELL + 1
    separator = separator or find_separator(spread(texts, rough_width))
    lines = filled(records, 1, separator)
    if separator == " ":  # the mark of a comment is not a cell of its own
        lines = {line: re.sub("^([#%]) ", "\\1\xa0", text) for line, text in lines.items()}
    rows = [Row(line, split(text, separator)) for line, text in lines.items()]

    first, width = _first_numbers(rows, rough_width, name)
    fitting = [row for row in rows[first:] if row.fits(width)]
    below = fitting[1:] or fitting  # the first may be a header
    numeric = [index for index in range(width) if _is_numeric(below, index)]
    if not numeric:
        raise DasksomError(f"{name} has no column of numbers. Is it a table of spectra?")
    sample = [(f"{name}, line {row.line},", row.under(numeric)) for row in spread(below, width)]
    notation = find_notation(sample, separator, decimal)

    search = HeaderSearch(name, separator, notation, width, numeric)
    top, end = search.find(rows, first)
    body = [row for row in rows[end:] if row.fits(width)]
    if not body:
        raise DasksomError(f"{name} has headers, but no row of {width} cells below them.")
    full = [row for row in rows[top:end] if row == rows[top] or search.spans(row)]
    return Head(
        name,
        separator,
        notation,
        titles=[lines[row.line] for row in rows[:top]],
        headers=[search.aligned(row, body) for row in full],
        header_records=tuple(lines[row.line] for row in rows[top:end]),
        start=rows[end].line,
        body=body,
        numeric=numeric,
    )


def _first_numbers(rows: Sequence[Row], rough_width: int, name: str) -> tuple[int, int]:
    """Return the index of the first row that is rich in numbers, and the width of the table."""
    sample = spread([row for row in rows if not row.is_comment], rough_width)
    counts = [(len(row.cells), sum(map(is_number, row.cells))) for row in sample]
    weights: Counter[int] = Counter()
    for width, count in reversed(counts):
        weights[width] += count
    if not weights.total():
        raise DasksomError(f"{name} holds no rows of numbers. Is it a table of spectra?")
    width = weights.most_common(1)[0][0]
    most = max(count for size, count in counts if size == width)
    rich = (not row.is_comment and 2 * sum(map(is_number, row.cells)) > most for row in rows)
    return next(index for index, is_rich in enumerate(rich) if is_rich), width


def _is_numeric(rows: Sequence[Row], index: int) -> bool:
    cells = (row.cells[index] for row in rows)
    present = (cell for cell in cells if not is_missing(cell))
    flags = [*map(is_number, islice(present, FEW_ROWS))]
    if not all(flags):
        flags += map(is_number, islice(present, MANY_ROWS))
    return bool(flags) and 2 * sum(flags) >= len(flags)
