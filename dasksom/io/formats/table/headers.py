"""Which of a table's first rows are its headers."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dasksom.core.errors import DasksomError
from dasksom.io.formats.table import series
from dasksom.io.formats.table.cells import Notation, is_number, is_word
from dasksom.io.formats.table.rows import Row, has_values, names_axis, names_samples, spread

# A row of numbers is a header if it shows so many signs of it; below another header, one more.
SIGNS_NEEDED = 2


@dataclass(frozen=True)
class HeaderSearch:
    """Tells headers from titles and from spectra, in a table whose columns are known.

    Attributes
    ----------
    name : str
        Of the file, for messages.
    separator, notation
        How cells and numbers are written.
    width : int
        The usual number of cells in a row.
    numeric : list of int
        The columns of numbers.
    """

    name: str
    separator: str
    notation: Notation
    width: int
    numeric: list[int]

    def find(self, rows: Sequence[Row], first: int) -> tuple[int, int]:
        """Return the range of the header rows, given the first row that is rich in numbers."""
        # numpy.savetxt writes its header as a comment.
        if first and rows[first - 1].is_comment and len(rows[first - 1].cells) == self.width:
            bare = rows[first - 1].uncommented()
            if self._is_axis(bare, rows[first:], SIGNS_NEEDED):
                return first - 1, first
        top, end = self._rows_of_names(rows[:first])
        below = first
        while below < len(rows):
            needed = SIGNS_NEEDED + (below > first or end > top)
            if not self._is_axis(rows[below], rows[below + 1 :], needed):
                break
            below += 1
        if below > first:
            top, end = top if end == first else first, below
        if top < end:
            return top, end + self._count_unit_rows(rows[end:])
        while top and self._is_gappy(rows[top - 1]):
            top -= 1
        return top, top

    def spans(self, row: Row) -> bool:
        """Whether a row has an entry for most numeric columns, as a title has not."""
        columns = [index for index in self.numeric if index] or self.numeric
        lacks_corner = len(row.cells) == self.numeric[-1] > 1
        return 2 * (sum(map(bool, row.under(columns))) + lacks_corner) > len(columns)

    def aligned(self, row: Row, body: Sequence[Row]) -> Row:
        """Return a header row with one cell for each column of the body."""
        cells, width = row.uncommented().cells, self.width
        extent = max(other.extent for other in body)
        if len(cells) == width - 1 == extent - 1 and not names_samples(cells[0]):
            cells = ["", *cells]  # R and blank-separated files have no header above the row names
        if len(cells) < extent or any(cells[width:]):
            raise DasksomError(
                f"{self.name} has {len(cells)} headers in line {row.line}, but {width} cells in "
                f"line {body[0].line}. Give every column a header, and quote cells that hold "
                f"{self.separator!r}."
            )
        return Row(row.line, (cells + [""] * width)[:width])

    def _rows_of_names(self, above: Sequence[Row]) -> tuple[int, int]:
        """Return the range of the last run of rows that name the numeric columns."""
        ends = [index + 1 for index, row in enumerate(above) if self._has_names(row)]
        top = end = ends[-1] if ends else len(above)
        while top in ends and (top == end or _continues(above[top - 1], above[top])):
            top -= 1
        while end > top + 1 and has_values(above[end - 1].under(self.numeric)):
            end -= 1  # a spectrum with a word in it
        return top, end

    def _has_names(self, row: Row) -> bool:
        # A sentence falls into any number of cells at its blanks, so only the right number counts.
        may_be_prose = row.is_comment or self.separator == " "
        lacks_corner = row.fits(self.width - 1) and 0 not in self.numeric
        fits = len(row.cells) == self.width or lacks_corner or not may_be_prose
        return fits and self.spans(row) and any(map(is_word, row.under(self.numeric)))

    def _is_axis(self, row: Row, rest: Sequence[Row], needed: int) -> bool:
        """Whether a row of numbers heads the `rest`."""
        below = spread([other for other in rest if other.fits(self.width)], self.width)
        columns = [i for i in self.numeric if i < len(row.cells) and is_number(row.cells[i])]
        if not below or len(columns) < 2:
            return _is_title(row.cells[0]) and self._corner_signs(row, below) > 0
        values = self.notation.numbers(row.under(columns))
        spectra = np.array([self.notation.numbers(other.under(columns)) for other in below])
        signs = series.signs_of_axis(values, spectra) + self._corner_signs(row, below)
        if signs < needed == SIGNS_NEEDED and series.could_be_bands(values, spectra):
            raise DasksomError(
                f"{self.name}, line {row.line}, may hold wavelengths or a first spectrum. Write "
                "wavelengths with their unit, as in '450 nm', or put names above the spectrum."
            )
        return signs >= needed

    def _corner_signs(self, row: Row, below: Sequence[Row]) -> int:
        """Weigh the first cell: a title such as "sample" counts double, a blank or a word once."""
        corner, column = row.cells[0], [other.cells[0] for other in below]
        if _is_title(corner) and 2 * sum(map(_is_title, column)) <= len(column):
            return 2
        return any(column) and not is_number(corner) and (not corner or self.numeric[0] == 0)

    def _is_gappy(self, row: Row) -> bool:
        """Whether a row is a spectrum with too many gaps to stand out from the titles."""
        cells = row.under(self.numeric)
        return row.fits(self.width) and not is_word(cells[0]) and any(map(is_number, cells))

    def _count_unit_rows(self, rows: Sequence[Row]) -> int:
        """Count the rows without numbers that follow the headers: units, types and flags."""
        for count, row in enumerate(rows):
            cells = row.under(self.numeric)
            has_flags = row.cells[0] in ("class", "meta") or set(row.cells) == {"", "-"}
            is_empty_spectrum = row.fits(self.width) and not (has_flags or any(map(is_word, cells)))
            if is_empty_spectrum or has_values(cells):
                return count
        return len(rows)


def _is_title(cell: str) -> bool:
    return names_samples(cell) or names_axis(cell)


def _continues(upper: Row, lower: Row) -> bool:
    """Whether two rows are headers of one table, rather than a title and a header."""
    adjacent = lower.line - upper.line <= 2 and not (upper.is_comment and not lower.is_comment)
    return adjacent and upper.extent >= lower.extent - 1
