"""Plainly regular rows, taken apart as bytes by NumPy, which lets other threads run meanwhile."""

import string
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Positions = NDArray[np.intp]

_LINE_END, _QUOTE, _BLANK = b'\n" '
_IS_COMMENT_MARK = np.isin(np.arange(256), [*b"#/%"])
_IS_ALPHANUMERIC = np.isin(np.arange(256), [*(string.ascii_letters + string.digits).encode()])


@dataclass(frozen=True)
class Grid:
    """Lines that all have the same number of cells.

    Attributes
    ----------
    text : numpy.ndarray
        UTF-8 with LF line ends.
    separator : str
    ends : numpy.ndarray
        By line and column, the position of the separator or line end that follows each cell.
    """

    text: NDArray[np.uint8]
    separator: str
    ends: Positions

    @classmethod
    def of(cls, data: bytes, separator: str, width: int) -> "Grid | None":
        """Return the grid of whole lines of `width` cells, or None if they are anything else."""
        if not data.endswith(b"\n"):
            return None
        text = np.frombuffer(data, np.uint8)
        is_end = text == _LINE_END
        count = np.count_nonzero(is_end)
        is_end |= text == ord(separator)
        ends = np.flatnonzero(is_end)
        if len(ends) != count * width or (text[ends[width - 1 :: width]] != _LINE_END).any():
            return None
        if b'"' in data and not _quotes_enclose_cells(text, ends):
            return None
        return cls(text, separator, ends.reshape(count, width))

    def is_all_data(self, numeric: int, headers: Iterable[str]) -> bool:
        """Whether no line can be a comment, blank or a header. `numeric` is a column of values."""
        text, starts, stops = self.text, self._starts(0), self.ends[:, -1]
        firsts = starts + (text[starts] == _QUOTE)
        probes = text[np.stack([firsts, self.ends[:, numeric] - 1, stops - 1])]
        if _IS_COMMENT_MARK[probes[0]].any() or not _IS_ALPHANUMERIC[probes].any(axis=0).all():
            return False
        return not any(
            text[start : start + len(header)].tobytes() == header
            for header in map(str.encode, headers)
            for start in starts[stops - starts == len(header)]
        )

    def end_in_digits(self, columns: Positions) -> bool:
        """Whether every cell of some columns ends in a digit."""
        return self.text[self.ends[:, columns] - 1].tobytes().isdigit()

    def cells(self, column: int) -> list[str]:
        """Return the cells of a column."""
        joined = self.text[self._positions(column)].tobytes().decode()
        return joined[:-1].replace('"', "").split(joined[-1])

    def folded(self, columns: Positions, width: int) -> bytes:
        """Return the cells of `columns` in lines of `width`, with blanks in place of the others."""
        text = self.text.copy()
        text[self.ends[:, -1]] = ord(self.separator)
        is_other = np.ones(self.ends.shape[1], bool)
        is_other[columns] = False
        for column in np.flatnonzero(is_other).tolist():
            text[self._positions(column)] = _BLANK
        rows, cells = np.divmod(
            np.arange(width - 1, len(self.ends) * len(columns), width), len(columns)
        )
        text[self.ends[rows, columns[cells]]] = _LINE_END
        last = self.ends[-1, columns[-1]]
        text[last] = _LINE_END
        return text[: last + 1].tobytes()

    def _starts(self, column: int) -> Positions:
        before = self.ends[:, column - 1] if column else np.append(-1, self.ends[:-1, -1])
        return before + 1

    def _positions(self, column: int) -> Positions:
        """Return where a column's bytes are, with the mark that ends each cell."""
        stops = self.ends[:, column] + 1
        lengths = stops - self._starts(column)
        offsets = np.repeat(stops - np.cumsum(lengths), lengths)
        return offsets + np.arange(len(offsets))


def _quotes_enclose_cells(text: NDArray[np.uint8], ends: Positions) -> bool:
    """Whether quotes stand only in pairs, each at both ends of one cell."""
    quotes = np.flatnonzero(text == _QUOTE)
    cells = np.searchsorted(ends, quotes[::2])
    opens = np.array_equal(quotes[::2], np.where(cells, ends[cells - 1] + 1, 0))
    return opens and np.array_equal(quotes[1::2], ends[cells] - 1)
