"""The first rows of a table: which are titles, which are headers, and where the numbers start."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple, TypeVar

import numpy as np

from dasksom.core.errors import DasksomError
from dasksom.io.choosing import is_spectral_name
from dasksom.io.formats.table import series
from dasksom.io.formats.table.cells import Notation, find_notation, is_missing, is_number, is_word
from dasksom.io.formats.table.text import filled, find_separator, split

SAMPLED_ROWS = (5, 24)
SAMPLED_CELLS = 4000
SAMPLED_VALUES = 1000
_IDENTIFIER = re.compile(
    r"(?i:(?<![a-z])(id|index|name|sample|label|class)s?$|^(n[or]\.|#|unnamed: \d+)$)"
    r"|(?i:^sample[ _.]?(id|name|n[or]|number|#|/))|[a-z]I[Dd]$"
)
_AXIS_TITLE = re.compile(
    r"(?i)x[ _-]?axis|wellenl|wellenz|longueur d|^\W*(nm|[µμu]m|1/cm|cm\W*1|k?ev)\W*$"
)
T = TypeVar("T")


def names_samples(title: str) -> bool:
    """Whether a header says that its column identifies the samples."""
    return bool(_IDENTIFIER.search(title))


def names_axis(title: str) -> bool:
    """Whether a header says that its column or row is a spectral axis."""
    numbered = re.search(r"(?<!cm-)(?<!cm\^-)\d$", title)  # band 3 is one channel
    return not numbered and (is_spectral_name(title) or bool(_AXIS_TITLE.search(title)))


class Row(NamedTuple):
    """The cells of a record, and the line it starts on."""

    line: int
    cells: list[str]

    @property
    def is_comment(self) -> bool:
        """Whether the row is marked as a comment; a name such as #1 is not."""
        first = self.cells[0]
        marked = bool(re.match(r"#|//|%(\s|$)", first)) and not is_missing(first)
        return marked and not (re.match(r"#\w", first) and _mostly_numbers(self.cells[1:]))

    @property
    def extent(self) -> int:
        """The number of cells, without empty ones at the end."""
        return next((i for i in range(len(self.cells), 0, -1) if self.cells[i - 1]), 0)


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
    separator = separator or find_separator(spread(texts, max(map(len, texts), default=0) // 8 + 1))
    lines = filled(records, 1, separator)
    if separator == " ":  # the mark of a comment is not a cell of its own
        lines = {line: re.sub("^([#%]) ", "\\1\xa0", text) for line, text in lines.items()}
    rows = [Row(line, split(text, separator)) for line, text in lines.items()]
    first, width = _first_numbers(rows, name)
    body = [row for row in rows[first:] if len(row.cells) == width and not row.is_comment]
    below = body[1:] or body
    numeric = [index for index in range(width) if _is_numeric(below, index)]
    if not numeric:
        raise DasksomError(f"{name} has no column of numbers. Is it a table of spectra?")
    places = [
        (f"{name}, line {row.line},", [row.cells[index] for index in numeric])
        for row in spread(below, width)
    ]
    notation = find_notation(places, separator, decimal)

    if first and rows[first - 1].is_comment and len(rows[first - 1].cells) == width:
        bare = _uncommented(rows[first - 1])  # numpy.savetxt writes its header as a comment
        if _is_axis([bare, *rows[first:]], numeric, width, notation, name, needed=2):
            first -= 1
            rows[first] = bare
    top, end = _text_headers(rows[:first], numeric, width, separator)
    axes = 0
    while _is_axis(
        rows[first + axes :], numeric, width, notation, name, needed=2 + (axes > 0 or end > top)
    ):
        axes += 1
    if axes:
        top, end = top if end == first else first, first + axes
    elif top == end:  # no header, but the first spectra may have too many gaps to stand out
        while top and _is_gappy(rows[top - 1], numeric, width):
            top = end = top - 1
    end += _unit_rows(rows[end:], numeric, width) if end > top else 0
    body = [row for row in rows[end:] if len(row.cells) == width and not row.is_comment]
    if not body:
        raise DasksomError(f"{name} has headers, but no row of {width} cells below them.")
    headers = [
        _aligned(row, body, name, separator)
        for row in rows[top:end]
        if _spans(row, numeric) or row == rows[top]
    ]
    titles = [lines[row.line] for row in rows[:top]]
    written = tuple(lines[row.line] for row in rows[top:end])
    return Head(name, separator, notation, titles, headers, written, rows[end].line, body, numeric)


def spread(items: Sequence[T], width: int = 1) -> list[T]:
    """Return some evenly spaced items, always with the last; fewer if each has many cells."""
    count = min(len(items), _sample_size(width))
    return [items[index] for index in np.linspace(0, len(items) - 1, count, dtype=int)]


def _sample_size(width: int) -> int:
    return int(np.clip(SAMPLED_CELLS // width, *SAMPLED_ROWS))


def _mostly_numbers(cells: Sequence[str]) -> bool:
    return sum(map(is_number, cells)) > sum(map(is_word, cells))


def _is_numeric(rows: Sequence[Row], index: int) -> bool:
    cells = (row.cells[index] for row in rows)
    present = (cell for cell in cells if not is_missing(cell))
    flags = [*map(is_number, islice(present, SAMPLED_ROWS[0]))]
    if not all(flags):
        flags += map(is_number, islice(present, SAMPLED_ROWS[1]))
    return bool(flags) and 2 * sum(flags) >= len(flags)


def _first_numbers(rows: Sequence[Row], name: str) -> tuple[int, int]:
    """Return the index of the first row that is rich in numbers, and the width of the table."""
    sample = spread(
        [row for row in rows if not row.is_comment], max([1, *(len(row.cells) for row in rows)])
    )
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


def _under(row: Row, numeric: Sequence[int]) -> list[str]:
    """Return the cells that a row has in the numeric columns."""
    return [row.cells[index] for index in numeric if index < len(row.cells)]


def _spans(row: Row, numeric: Sequence[int]) -> bool:
    """Whether a row has an entry for most numeric columns, as a title has not."""
    columns = [index for index in numeric if index] or numeric
    shift = len(row.cells) == numeric[-1] > 1  # R leaves out the header of its row names
    return 2 * (sum(map(bool, _under(row, columns))) + shift) > len(columns)


def _text_headers(
    above: Sequence[Row], numeric: Sequence[int], width: int, separator: str
) -> tuple[int, int]:
    """Return the range of the nearest run of rows that name the numeric columns."""

    def is_header(row: Row) -> bool:
        cells = row.cells
        fits = len(cells) == width or not (row.is_comment or separator == " ")
        fits = fits or (len(cells) == width - 1 and not row.is_comment and 0 not in numeric)
        return fits and _spans(row, numeric) and any(map(is_word, _under(row, numeric)))

    ends = [index + 1 for index, row in enumerate(above) if is_header(row)]
    top = end = ends[-1] if ends else len(above)
    while top in ends and (top == end or _continues(above[top - 1], above[top])):
        top -= 1
    while end > top + 1 and _has_values(_under(above[end - 1], numeric)):
        end -= 1  # a spectrum with a word in it
    return top, end


def _continues(upper: Row, lower: Row) -> bool:
    """Whether two rows are headers of one table, rather than a title and a header."""
    adjacent = lower.line - upper.line <= 2 and not (upper.is_comment and not lower.is_comment)
    return adjacent and upper.extent >= lower.extent - 1


def _is_axis(
    rows: Sequence[Row],
    numeric: Sequence[int],
    width: int,
    notation: Notation,
    name: str,
    *,
    needed: int,
) -> bool:
    """Whether the first of `rows`, which is rich in numbers, heads the others."""
    below = spread(
        [row for row in rows[1:] if len(row.cells) == width and not row.is_comment], width
    )
    if not below:
        return bool(rows) and _is_title(rows[0].cells[0])
    row = rows[0]
    columns = [index for index in numeric if index < len(row.cells) and is_number(row.cells[index])]
    if not columns:
        return False
    values = notation.numbers(row.cells[index] for index in columns)
    spectra = np.array([notation.numbers(_under(other, columns)) for other in below])
    corner = row.cells[0]
    signs = series.signs_of_axis(values, spectra) if len(columns) > 1 else 0
    if not is_number(corner) and any(other.cells[0] for other in below):
        titled = _is_title(corner) and 2 * sum(_is_title(other.cells[0]) for other in below) < len(
            below
        )
        signs += 2 if titled else not corner or numeric[0] == 0
    alone = values.size > 3 and len(below) > series.LONG and series.is_ordered(values)
    if (
        signs < needed == 2
        and alone
        and series.is_whole(values)
        and not any(map(series.is_ordered, spectra))
    ):
        raise DasksomError(
            f"{name}, line {row.line}, may hold wavelengths or a first spectrum. Write wavelengths "
            "with their unit, as in '450 nm', or put a row of names above the spectrum."
        )
    return signs >= needed


def _is_title(cell: str) -> bool:
    return names_samples(cell) or names_axis(cell)


def _is_gappy(row: Row, numeric: Sequence[int], width: int) -> bool:
    cells = _under(row, numeric)
    fits = len(row.cells) == width and not row.is_comment
    return fits and not is_word(cells[0]) and any(map(is_number, cells))


def _unit_rows(rows: Sequence[Row], numeric: Sequence[int], width: int) -> int:
    """Count the rows without numbers that follow the headers: units, types and flags."""
    for count, row in enumerate(rows):
        cells = _under(row, numeric)
        flags = row.cells[0] in ("class", "meta") or set(row.cells) == {"", "-"}
        is_empty_spectrum = len(row.cells) == width and not flags and not any(map(is_word, cells))
        if is_empty_spectrum or _has_values(cells):
            return count
    return len(rows)


def _has_values(cells: Sequence[str]) -> bool:
    return sum(map(is_number, cells)) >= max(1, sum(map(is_word, cells)))


def _uncommented(row: Row) -> Row:
    first = row.cells[0].lstrip("#%/").strip() if row.is_comment else row.cells[0]
    return Row(row.line, [first, *row.cells[1:]])


def _aligned(row: Row, body: Sequence[Row], name: str, separator: str) -> Row:
    """Return a header row with one cell for each column of the body."""
    width, extent = len(body[0].cells), max(other.extent for other in body)
    cells = _uncommented(row).cells
    if len(cells) == width - 1 == extent - 1 and not names_samples(cells[0]):
        cells = ["", *cells]  # R and blank-separated files have no header above the row names
    if len(cells) < extent or any(cells[width:]):
        raise DasksomError(
            f"{name} has {len(cells)} headers in line {row.line}, but {width} cells in line "
            f"{body[0].line}. Give every column a header, and quote cells that hold {separator!r}."
        )
    return Row(row.line, (cells + [""] * width)[:width])
