"""Checked records as numbers, by the quickest means that they allow."""

import csv
import io
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dasksom.core.errors import DasksomError
from dasksom.io.formats.table.cells import MISSING, Notation
from dasksom.io.formats.table.text import split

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
    width : int or None
        The number of cells in a record; None where some have more empty ones at the end.
    """

    name: str
    separator: str
    notation: Notation
    columns: NDArray[np.intp]
    width: int | None

    def parse(self, rows: dict[int, str]) -> NDArray[np.float64]:
        """Return the values of records that a `Scan` has accepted, given by line number."""
        for parse in (self._as_one_column, self._as_table):
            with suppress(ValueError):
                return parse(rows.values()).reshape(len(rows), len(self.columns))
        # There is a rarer way to write a number, or a mistake to point out.
        return np.array([self._by_cell(line, record) for line, record in rows.items()])

    def _as_one_column(self, records: Collection[str]) -> NDArray[np.float64]:
        """Parse adjacent columns as one long one, which spares pandas' cost for each column."""
        separator, first, last = self.separator, int(self.columns[0]), int(self.columns[-1])
        if self.width is None or last - first >= len(self.columns):
            raise ValueError("The values do not lie in one run of each record.")
        runs = [record.split(separator, first)[-1] for record in records]
        if after := self.width - 1 - last:
            runs = [run.rsplit(separator, after)[0] for run in runs]
        return self._read_csv(
            separator.join([*runs, ""]),
            names=["value"],
            sep="\x1f",
            lineterminator=separator,
            quoting=csv.QUOTE_NONE,
            skip_blank_lines=False,
        )

    def _as_table(self, records: Collection[str]) -> NDArray[np.float64]:
        return self._read_csv(
            "\n".join(records),
            sep=self.separator,
            usecols=self.columns,
            na_values=_SPELLINGS,
            skipinitialspace=True,
            low_memory=False,
        )

    def _read_csv(self, text: str, **options: Any) -> NDArray[np.float64]:
        if "\0" in text:
            raise ValueError("pandas would end a cell at the NUL.")
        stream, decimal = io.BytesIO(text.encode()), self.notation.decimal
        return np.asarray(pd.read_csv(stream, header=None, dtype=float, decimal=decimal, **options))

    def _by_cell(self, line: int, record: str) -> NDArray[np.float64]:
        cells, values = split(record, self.separator), np.empty(len(self.columns))
        for position, index in enumerate(self.columns):
            try:
                values[position] = self.notation.number(cells[index])
            except ValueError as error:
                place = f"{self.name}, line {line}, column {index + 1}"
                raise DasksomError(f"{place} holds {cells[index][:40]!r}: {error}") from None
        return values
