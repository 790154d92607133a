"""Checked records as numbers, by the quickest means that they allow."""

import io
import math
import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dasksom.core.errors import DasksomError
from dasksom.io.formats.table.cells import MISSING, Notation
from dasksom.io.formats.table.grid import Grid
from dasksom.io.formats.table.text import split

# pandas has a cost for each column and another for each line, and is quickest at about this width.
FOLDED_WIDTH = 12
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
    width : int
        The usual number of cells in a record.
    """

    name: str
    separator: str
    notation: Notation
    columns: NDArray[np.intp]
    width: int

    def parse(self, rows: dict[int, str]) -> NDArray[np.float64]:
        """Return the values of records that a `Scan` has accepted, given by line number."""
        data = "\n".join([*rows.values(), ""]).encode()
        if (values := self.parse_regular(data, len(rows))) is not None:
            return values
        with suppress(ValueError):
            values = self._read_csv(
                data, usecols=self.columns, na_values=_SPELLINGS, skipinitialspace=True
            )
            return values.reshape(len(rows), len(self.columns))
        # There is a rarer way to write a number, or a mistake to point out.
        return np.array([self._by_cell(line, record) for line, record in rows.items()])

    def parse_regular(self, data: bytes, count: int) -> NDArray[np.float64] | None:
        """Return the values of `count` regular lines of plain numbers; None for any other text."""
        grid = Grid.of(data, self.separator, self.width)
        if grid is None or len(grid.ends) != count:
            return None
        text, shape = grid.folded(self.columns, FOLDED_WIDTH), (count, len(self.columns))
        # Skipping blanks slows pandas by a third, and it reads a plain number after them anyway.
        after_blanks = self.columns[np.diff(self.columns, prepend=-2) > 1]
        skips = self.separator == " " or not grid.end_in_digits(after_blanks)
        with suppress(ValueError):
            values = self._read_csv(
                text, names=range(FOLDED_WIDTH), skip_blank_lines=False, skipinitialspace=skips
            )
            return values.ravel()[: math.prod(shape)].reshape(shape)
        return None

    def _read_csv(self, data: bytes, **options: Any) -> NDArray[np.float64]:
        if b"\0" in data:
            raise ValueError("pandas would end a cell at the NUL.")
        frame = pd.read_csv(
            io.BytesIO(data),
            sep=self.separator,
            decimal=self.notation.decimal,
            header=None,
            dtype=float,
            low_memory=False,
            **options,
        )
        values = np.asarray(frame)
        if _may_be_flags(values, data):
            raise ValueError("pandas would take True for 1.")
        return values

    def _by_cell(self, line: int, record: str) -> NDArray[np.float64]:
        cells, values = split(record, self.separator), np.empty(len(self.columns))
        for position, index in enumerate(self.columns):
            try:
                values[position] = self.notation.number(cells[index])
            except ValueError as error:
                place = f"{self.name}, line {line}, column {index + 1}"
                raise DasksomError(f"{place} holds {cells[index][:40]!r}: {error}") from None
        return values


def _may_be_flags(values: NDArray[np.float64], data: bytes) -> bool:
    """Whether a column may have been written as True and False; the quickest test comes first."""
    return bool(
        any(letter in data for letter in b"rRsS")
        and np.isin(np.nan_to_num(values), (0, 1)).all(axis=0).any()
        and re.search(b"true|false", data.lower())
    )
