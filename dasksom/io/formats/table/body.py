"""The rows below the headers: checked and indexed once, and parsed when their values are needed."""

import io
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dasksom.core.errors import DasksomError
from dasksom.io.formats.table.cells import MISSING, Notation, is_number
from dasksom.io.formats.table.head import Head, Row
from dasksom.io.formats.table.text import filled, first_cells, last_cells, split, split_quoted

_SPELLINGS = sorted({case for word in MISSING for case in (word, word.upper(), word.title())})


@dataclass(frozen=True, eq=False)
class Parser:
    """Turns records into numbers. Small and picklable.

    Attributes
    ----------
    name : str
        Of the file, for messages.
    separator, notation
        How cells and numbers are written.
    columns : numpy.ndarray
        Those that hold values.
    """

    name: str
    separator: str
    notation: Notation
    columns: NDArray[np.intp]

    def parse(self, rows: dict[int, str]) -> NDArray[np.float64]:
        """Return the values of records that `Scan` has accepted, given by line number."""
        text = "\n".join(rows.values())
        if "\0" not in text:  # pandas would end the cell there
            try:
                frame = pd.read_csv(
                    io.BytesIO(text.encode()),
                    sep=self.separator,
                    decimal=self.notation.decimal,
                    header=None,
                    usecols=self.columns,
                    dtype=np.float64,
                    na_values=_SPELLINGS,
                    skipinitialspace=True,
                    low_memory=False,
                )
            except ValueError:
                pass  # a rarer way to write a number, or a mistake to point out
            else:
                return np.asarray(frame, np.float64)
        return np.array([self._parse_by_cell(line, record) for line, record in rows.items()])

    def _parse_by_cell(self, line: int, record: str) -> NDArray[np.float64]:
        cells, values = split(record, self.separator), np.empty(len(self.columns))
        for position, index in enumerate(self.columns):
            try:
                values[position] = self.notation.number(cells[index])
            except ValueError as error:
                place = f"{self.name}, line {line}, column {index + 1}"
                raise DasksomError(f"{place} holds {cells[index][:40]!r}: {error}") from None
        return values


@dataclass
class Scan:
    """One pass over the records that checks their widths and collects all but the values.

    Attributes
    ----------
    head : Head
    values : sequence of int
        The columns that are left for the `Parser`.
    is_side_row : callable, optional
        Tells the records that describe the columns of values rather than belong to them.
    cells : dict
        Gains the cells of every other column.
    side_rows : list of Row
        Gains the rows that `is_side_row` told apart.
    skipped : list of int
        Gains the lines of the body that are neither blank nor rows of values.
    """

    head: Head
    values: Sequence[int]
    is_side_row: Callable[[str], bool] | None = None
    cells: dict[int, list[str]] = field(init=False)
    side_rows: list[Row] = field(default_factory=list)
    skipped: list[int] = field(default_factory=list)

    def __post_init__(self) -> None:
        others = sorted(set(range(self.head.width)) - set(self.values))
        self.cells = {index: [] for index in others}
        self._repeats = tuple(self.head.header_records)
        used = max(row.extent for row in [*self.head.headers, *self.head.body])
        self._least_width = max(used, self.values[-1] + 1)

    def accept(self, records: Sequence[str], first_line: int) -> dict[int, str]:
        """Take in some records, and return the rows of values among them, by line number."""
        separator, gaps = self.head.separator, self.head.width - 1
        rows = filled(records, first_line, separator)
        unusual = [
            line
            for line, text in rows.items()
            if text.count(separator) != gaps
            or text[0] in "#/%"
            or text in self._repeats
            or line < self.head.start
            or ('"' in text and not self._is_plain_after_quotes(text))
            or (self.is_side_row and self.is_side_row(text))
        ]
        repaired = {}
        for line in unusual:
            if cells := self._examine(line, rows[line]):
                repaired[line] = cells
            else:
                self.skipped.append(line)
                del rows[line]
        self._collect(rows, repaired)
        return rows

    def _is_plain_after_quotes(self, text: str) -> bool:
        quoted, rest = split_quoted(text, self.head.separator)
        unquoted = 0 if rest is None else rest.count(self.head.separator) + 1
        return len(quoted) + unquoted == self.head.width and not quoted[0].startswith("#")

    def _examine(self, line: int, text: str) -> list[str] | None:
        """Return the cells of an unusual record if it is a row of values after all."""
        if line < self.head.start or text in self._repeats:
            return None
        row, width = Row(line, split(text, self.head.separator)), self.head.width
        if row.is_comment:
            return None
        if len(row.cells) != width and not self._least_width <= row.extent <= width:
            if " " in row.cells[0] + self.head.separator and not any(map(is_number, row.cells)):
                return None  # a sentence, such as a footer
            raise DasksomError(
                f"{self.head.name}, line {line}, column {min(len(row.cells), width) + 1}: the row "
                f"has {len(row.cells)} cells where the others have {width}. Is the file cut short, "
                f"or does an unquoted cell hold {self.head.separator!r}? Repair or delete the row."
            )
        cells = (row.cells + [""] * width)[:width]
        if self.is_side_row and self.is_side_row(text):
            self.side_rows.append(Row(line, cells))
            return None
        return cells

    def _collect(self, rows: dict[int, str], repaired: dict[int, list[str]]) -> None:
        """Keep the cells beside the values, splitting only the ends of each record."""
        width = self.head.width
        for indices, split_end in (
            ([index for index in self.cells if 2 * index < width], first_cells),
            ([index - width for index in self.cells if 2 * index >= width], last_cells),
        ):
            if indices:
                count, separator = max(map(abs, indices)) + 1, self.head.separator
                ends = [
                    repaired.get(line) or split_end(text, separator, count)
                    for line, text in rows.items()
                ]
                for index in indices:
                    self.cells[index % width] += _shared(cells[index] for cells in ends)


def _shared(cells: Iterable[str]) -> list[str]:
    """Keep one copy of a label that many rows repeat."""
    seen: dict[str, str] = {}
    return [seen.setdefault(cell, cell) for cell in cells]
