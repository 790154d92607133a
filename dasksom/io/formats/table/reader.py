"""A text table too large to keep, parsed a span at a time."""

from collections.abc import Sequence
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from dasksom.core.errors import DasksomError
from dasksom.io.formats.table.parser import Parser
from dasksom.io.formats.table.text import Piece, Span, TextFile, filled
from dasksom.io.source import Reader, Region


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
    kept : range
        The rows of values that make up the array.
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
        kept: range,
        *,
        transposed: bool,
    ) -> None:
        self.file, self.parser, self.spans, self.transposed = file, parser, spans, transposed
        self.first_rows = np.cumsum([0, *counts]) - kept.start
        self.skipped = np.array(skipped, np.int64)
        step = -1 if transposed else 1
        self.shape = (len(kept), len(parser.columns))[::step]
        self.chunks = (1, len(parser.columns))[::step]
        self.dtype = np.dtype(np.float64)

    def read(self, region: Region) -> NDArray[np.float64]:
        """Parse the rows of the file that hold `region`."""
        rows, columns = region[::-1] if self.transposed else region
        values = np.empty((rows.stop - rows.start, columns.stop - columns.start))
        first, end = np.searchsorted(self.first_rows, [rows.start + 1, rows.stop]) - [1, 0]
        pieces = self.file.again(self.spans[first:end]) if len(values) else ()
        for index, piece in enumerate(pieces, first):
            low, high = self.first_rows[index : index + 2].tolist()
            if wanted := range(max(low, rows.start) - low, min(high, rows.stop) - low):
                part = self._parse(piece, high - low, wanted)
                values[low + wanted.start - rows.start :][: len(part)] = part[:, columns]
        return values.T if self.transposed else values

    def _parse(self, piece: Piece, count: int, wanted: range) -> NDArray[np.float64]:
        """Return some of the `count` rows of values in a piece."""
        if len(wanted) == count and self.parser.separator != " ":
            values = self.parser.parse_regular(piece.data, count)
            if values is not None:
                return values
        records, first_line = piece.records, piece.span.first_line
        rows = filled(records, first_line, self.parser.separator)
        low, high = np.searchsorted(self.skipped, [first_line, first_line + len(records)])
        for line in self.skipped[low:high].tolist():
            rows.pop(line, None)
        if len(rows) != count:
            raise DasksomError(
                f"{self.parser.name} has changed or was cut short since it was opened, at or after "
                f"line {first_line}. Open it again."
            )
        return self.parser.parse(dict(islice(rows.items(), wanted.start, wanted.stop)))
