"""Tables of spectra: delimited text and workbooks.

The first rows settle how the table is laid out (`head`, `headers`, `orientation`, `layout`). One
scan then checks every row and collects the labels (`scan`, `grid`, `summaries`, `labels`). The
values of a small table are parsed at once, and those of a large one whenever they are read
(`parser`, `reader`).
"""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, islice, repeat

import numpy as np
import xarray as xr

from dasksom.core.errors import DasksomError
from dasksom.io.choosing import refuse_variable
from dasksom.io.formats.table import workbook
from dasksom.io.formats.table.cells import is_word
from dasksom.io.formats.table.head import Head, read_head
from dasksom.io.formats.table.labels import column_coords, row_coords
from dasksom.io.formats.table.layout import channel_columns, check_known, spectrum_columns
from dasksom.io.formats.table.orientation import axis_column, find_orientation
from dasksom.io.formats.table.reader import TableReader
from dasksom.io.formats.table.scan import Scan
from dasksom.io.formats.table.summaries import without_summaries
from dasksom.io.formats.table.text import Piece, Span, TextFile, end_cells
from dasksom.io.formats.table.wavelengths import find_wavelengths
from dasksom.io.location import display_name, suffix_of
from dasksom.io.request import Request
from dasksom.io.source import Source, StoredArray

LARGEST_KEPT = 2**24
"""The size in bytes up to which a text table is parsed at once."""
SPAN_CHARACTERS = 2**20
MOST_SPANS = 2**14
HEAD_RECORDS = 1000
HEAD_CHARACTERS = 2**22
LEAST_HEAD_RECORDS = 24

_WORD = re.compile(r"\w")
_ASCII_WORD = re.compile(rb"\w")
_TOTAL = re.compile(r'[\s",;|]*(grand )?(totals?|sum):?"?[\t,;|]', re.IGNORECASE)

Pieces = Iterator[Piece]


def open_source(path: str, request: Request) -> Source:
    """Open a CSV, TSV, text or XLSX table."""
    name, streamed, separator = display_name(path), None, None
    if suffix_of(path) in workbook.SUFFIXES:
        separator = workbook.SEPARATOR
        pieces: Pieces = iter([Piece.of(Span(0, 0, 1), workbook.sheet_records(path, request))])
    else:
        refuse_variable(request, name)
        file = TextFile.at(path, request.storage_options)
        streamed = file if file.size > LARGEST_KEPT else None
        length = max(SPAN_CHARACTERS, file.size // MOST_SPANS)
        # The first pieces are short, since all their rows are split into cells.
        pieces = file.pieces(chain([SPAN_CHARACTERS // 4] * 8, repeat(length)))
    records, pieces = _peek(_without_total(pieces))
    head = read_head(records, name, separator, request.decimal)

    sides = request.side_columns or ()
    sides = [sides] if isinstance(sides, str) else [*map(str, sides)]
    orientation = request.orientation or find_orientation(head)
    if orientation not in ("rows", "columns"):
        raise DasksomError(f"orientation={orientation!r} is neither 'rows' nor 'columns'.")
    transposed, axis = orientation == "columns", axis_column(head)
    columns = spectrum_columns(head, axis) if transposed else channel_columns(head, sides)
    if not columns.values:
        raise DasksomError(f"{name} has no columns of numbers beside its labels and side columns.")

    scan = Scan(head, columns.values, _side_row_test(head, axis, sides) if transposed else None)
    data = _values(scan, pieces, streamed, name, transposed=transposed)
    if transposed:
        check_known(sides, [row.cells[axis] for row in head.headers + scan.side_rows], name)
    coords = (
        column_coords(head, columns, scan, axis) if transposed else row_coords(head, columns, scan)
    )
    return Source(data, ("sample", "band"), coords=xr.Coordinates(coords), name=name)


def _without_total(pieces: Pieces) -> Pieces:
    """Turn a last row of totals into a comment."""
    held: list[Piece] = []
    for piece in pieces:
        if _ASCII_WORD.search(piece.data) or any(map(_WORD.search, piece.records)):
            yield from held
            held = []
        held.append(piece)
    for piece in held[:1]:
        records = piece.records
        last = next((i for i in reversed(range(len(records))) if _WORD.search(records[i])), 0)
        if records and _TOTAL.match(records[last]):
            held[0] = Piece.of(piece.span, [*records[:last], "# total", *records[last + 1 :]])
    yield from held


def _peek(pieces: Pieces) -> tuple[list[str], Pieces]:
    """Return the first records, and all the pieces still."""
    seen, records, length = [], [], 0
    for piece in pieces:
        seen.append(piece)
        records += piece.records
        length += piece.span.length
        is_long = length > HEAD_CHARACTERS and len(records) > LEAST_HEAD_RECORDS
        if is_long or len(records) > HEAD_RECORDS:
            break
    return records, chain(seen, pieces)


def _side_row_test(head: Head, axis: int, sides: Sequence[str]) -> Callable[[str], bool]:
    """Tell, among spectra in columns, the rows that hold classes, concentrations and the like."""
    labels = head.column(axis)
    found = find_wavelengths(labels, head.notation.decimal)
    if found and 2 * len(found.positions) > len(labels):
        # Between two wavelengths, a word is a mistake.
        aside = labels[: found.positions[0]] + labels[found.positions[-1] + 1 :]
    else:
        rows = zip(labels, head.body, strict=True)
        aside = [label for label, row in rows if all(map(is_word, filter(None, row.cells)))]
    named = {*aside, *sides}
    return lambda record: end_cells([record], head.separator, axis + 1)[0][axis].strip() in named


def _values(
    scan: Scan, pieces: Pieces, streamed: TextFile | None, name: str, *, transposed: bool
) -> StoredArray:
    """Scan the table, and return its values or, for a `streamed` file, their reader."""
    rows: dict[int, str] = {}
    if streamed:
        spans, counts = zip(*scan.count(pieces), strict=True)
    else:
        for piece in pieces:
            rows |= scan.accept(piece.records, piece.span.first_line)
    kept = range(sum(counts) if streamed else len(rows))
    if not transposed:
        kept = without_summaries([*scan.cells.values()], len(kept), name, "row")
        for column in scan.cells.values():
            del column[kept.stop :], column[: kept.start]
    if streamed:
        parser = scan.parser()
        return TableReader(
            streamed, parser, spans, counts, scan.skipped, kept, transposed=transposed
        )
    values = scan.parser().parse(dict(islice(rows.items(), kept.start, kept.stop)))
    return np.array(values.T if transposed else values, order="C")
