"""A text table too large to keep, parsed a few spans at a time."""

from collections.abc import Sequence
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from dasksom.core.errors import DasksomError
from dasksom.io.formats.table.parser import Parser
from dasksom.io.formats.table.text import Span, TextFile, filled
from dasksom.io.source import Reader, Region

# Parsing takes several times the memory of its text.
BATCH_CHARACTERS = 2**22


class TableReader(Reader):
    """The values of a text table, found through an index of its spans.

    Parameters
    ----------
    file : TextFile
    parser : Parser
    spans : sequence of Span
        The whole file.
    counts : sequence of int
        The rows of values in each span.
    skipped : sequence of int
        The lines that are neither blank nor rows of values.
    transposed : bool
        Whether a row of the file is a channel rather than a spectrum.
    """

    def __init__(
        self,
        file: TextFile,
        parser: Parser,
        spans: Sequence[Span],
        counts: Sequence[int],
        skipped: Sequence[int],
        *,
        transposed: bool,
    ) -> None:
        self.file, self.parser, self.spans, self.transposed = file, parser, spans, transposed
        self.first_rows = np.cumsum([0, *counts])
        self.skipped = np.array(skipped, np.int64)
        step = -1 if transposed else 1
        self.shape = (int(self.first_rows[-1]), len(parser.columns))[::step]
        self.chunks = (1, len(parser.columns))[::step]
        self.dtype = np.dtype(np.float64)

    def read(self, region: Region) -> NDArray[np.float64]:
        """Parse the rows of the file that hold `region`."""
        rows, columns = region[::-1] if self.transposed else region
        values = np.empty((rows.stop - rows.start, columns.stop - columns.start))
        row = rows.start
        while row < rows.stop:
            part = self.parser.parse(self._batch(row, rows.stop))
            values[row - rows.start :][: len(part)] = part[:, columns]
            row += len(part)
        return values.T if self.transposed else values

    def _batch(self, start: int, stop: int) -> dict[int, str]:
        """Return the records of the rows from `start`, as far towards `stop` as a batch goes."""
        first = end = int(np.searchsorted(self.first_rows, start, "right")) - 1
        length = 0
        while length < BATCH_CHARACTERS and self.first_rows[end] < stop:
            length += self.spans[end].length
            end += 1
        span = self.spans[first]._replace(length=length)
        records = self.file.records(span)
        rows = filled(records, span.first_line, self.parser.separator)
        low, high = np.searchsorted(self.skipped, [span.first_line, span.first_line + len(records)])
        for line in self.skipped[low:high].tolist():
            rows.pop(line, None)
        offset = self.first_rows[first]
        if len(rows) != self.first_rows[end] - offset:
            raise DasksomError(
                f"{self.parser.name} has changed or was cut short since it was opened, at or after "
                f"line {span.first_line}. Open it again."
            )
        if start == offset and stop >= self.first_rows[end]:
            return rows
        return dict(islice(rows.items(), start - offset, stop - offset))
