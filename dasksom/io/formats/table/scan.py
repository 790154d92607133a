"""One pass over the rows below the headers, which checks them and collects all but the values."""

import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import repeat
from typing import Any

import numpy as np
from dask.system import CPU_COUNT

from dasksom.core.errors import DasksomError
from dasksom.io.formats.table.cells import is_number
from dasksom.io.formats.table.grid import Grid
from dasksom.io.formats.table.head import Head
from dasksom.io.formats.table.parser import Parser
from dasksom.io.formats.table.rows import Row
from dasksom.io.formats.table.text import Piece, Span, end_cells, filled, split, split_quoted

# More would only wait for the one that reads the file.
THREADS = min(CPU_COUNT, 3)


class Scan:
    """Takes in a table's records, a span at a time.

    Parameters
    ----------
    head : Head
    values : sequence of int
        The columns that are left for the `Parser`.
    is_side_row : callable, optional
        Tells the records that describe the columns of values rather than belong to them.

    Attributes
    ----------
    cells : dict
        The cells of every other column.
    side_rows : list of Row
        The rows that `is_side_row` told apart.
    skipped : list of int
        The lines that are neither blank nor rows of values.
    """

    def __init__(
        self, head: Head, values: Sequence[int], is_side_row: Callable[[str], bool] | None = None
    ) -> None:
        self._head, self._values, self._is_side_row = head, values, is_side_row
        others = sorted(set(range(head.width)) - set(values))
        self.cells: dict[int, list[str]] = {index: [] for index in others}
        self.side_rows: list[Row] = []
        self.skipped: list[int] = []
        self._least_width = max(values[-1] + 1, *(row.extent for row in head.headers + head.body))

    def parser(self) -> Parser:
        """Return the parser for the records that are accepted."""
        head = self._head
        return Parser(head.name, head.separator, head.notation, np.array(self._values), head.width)

    def count(self, pieces: Iterable[Piece]) -> Iterator[tuple[Span, int]]:
        """Take in a whole file, and yield the number of rows of values in each span."""
        for piece, regular in _ahead(self._regular, pieces):
            if regular:
                count, columns = regular
                for index, column in zip(self.cells, columns, strict=True):
                    self._keep(index, column)
            else:
                count = len(self.accept(piece.records, piece.span.first_line))
            yield piece.span, count

    def _regular(self, piece: Piece) -> tuple[int, list[list[str]]] | None:
        """Return the number of rows and their side cells, if none needs a closer look."""
        head = self._head
        if self._is_side_row or head.separator == " " or piece.span.first_line < head.start:
            return None
        grid = Grid.of(piece.data, head.separator, head.width)
        if grid is None or not grid.is_all_data(self._values[0], head.header_records):
            return None
        return len(grid.ends), [*map(grid.cells, self.cells)]

    def accept(self, records: Sequence[str], first_line: int) -> dict[int, str]:
        """Take in some records, and return the rows of values among them, by line number."""
        rows = filled(records, first_line, self._head.separator)
        examined = {}
        for line in self._unusual(rows):
            if cells := self._examine(line, rows[line]):
                examined[line] = cells
            else:
                self.skipped.append(line)
                del rows[line]
        self._collect(rows, examined)
        return rows

    def _unusual(self, rows: dict[int, str]) -> list[int]:
        """Return the lines that need a closer look than most can be given."""
        head, is_side_row = self._head, self._is_side_row
        gaps, start = head.width - 1, head.start
        openings = ("#", "/", "%", '"#', *head.header_records)
        counts = map(str.count, rows.values(), repeat(head.separator))
        return [
            line
            for (line, text), count in zip(rows.items(), counts, strict=True)
            if (self._gaps(text) if '"' in text else count) != gaps
            or text.startswith(openings)
            or line < start
            or (is_side_row and is_side_row(text))
        ]

    def _gaps(self, text: str) -> int:
        """Count the separators outside quotes."""
        quoted, rest = split_quoted(text, self._head.separator)
        return len(quoted) + (-1 if rest is None else rest.count(self._head.separator))

    def _examine(self, line: int, text: str) -> list[str] | None:
        """Return the cells of an unusual record if it is a row of values after all."""
        head, width = self._head, self._head.width
        row = Row(line, split(text, head.separator))
        if line < head.start or text in head.header_records or row.is_comment:
            return None
        if len(row.cells) != width and not self._least_width <= row.extent <= width:
            is_prose = " " in row.cells[0] + head.separator or not re.search(r"\w", text)
            if is_prose and not any(map(is_number, row.cells)):
                return None  # a footer, or a ruled line
            raise DasksomError(
                f"{head.name}, line {line}, column {min(len(row.cells), width) + 1}: the row has "
                f"{len(row.cells)} cells where the others have {width}. Is the file cut short, or "
                f"does an unquoted cell hold {head.separator!r}? Repair or delete the row."
            )
        cells = (row.cells + [""] * width)[:width]
        if self._is_side_row and self._is_side_row(text):
            self.side_rows.append(Row(line, cells))
            return None
        return cells

    def _collect(self, rows: dict[int, str], examined: dict[int, list[str]]) -> None:
        """Keep the cells beside the values, splitting only the ends of each record."""
        width = self._head.width
        left = [index for index in self.cells if 2 * index < width]
        right = [index - width for index in self.cells if 2 * index >= width]
        for indices in filter(None, (left, right)):
            count = indices[-1] + 1 if indices is left else indices[0]
            ends = end_cells(rows.values(), self._head.separator, count)
            if examined:
                ends = [examined.get(line, cells) for line, cells in zip(rows, ends, strict=True)]
            for index in indices:
                self._keep(index % width, [cells[index] for cells in ends])

    def _keep(self, index: int, column: list[str]) -> None:
        seen: dict[str, str] = {}  # one copy of a label that many rows repeat
        self.cells[index] += map(seen.setdefault, column, column)


def _ahead(function: Callable[[Piece], Any], pieces: Iterable[Piece]) -> Iterator[Any]:
    """Yield each piece with its result, which threads work out a few pieces in advance."""
    waiting: deque[Future[Any]] = deque()
    with ThreadPoolExecutor(THREADS) as pool:
        for piece in pieces:
            waiting.append(pool.submit(lambda piece: (piece, function(piece)), piece))
            if len(waiting) > 2 * THREADS:
                yield waiting.popleft().result()
        yield from (future.result() for future in waiting)
