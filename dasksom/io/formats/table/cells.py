"""What the text of one cell stands for."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dasksom.core.errors import DasksomError

MISSING = frozenset(
    {"", "-", "--", "–", "—", ".", "?", "na", "n/a", "n.a.", "nan", "-nan", "null", "none", "<na>"}
    | {"inf", "+inf", "-inf", "infinity", "-infinity"}
    | {"#n/a", "#nv", "#div/0!", "#num!", "#value!", "#ref!"}
)
_PLAIN = re.compile(r"[+-]?(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:[eEdD][+-]?\d+)?")
_NOT_PYTHON = re.compile(r"[^0-9.eE+-]")
_GROUPED = re.compile(
    r"[+-]?[1-9]\d{0,2}(?P<group>[.,'’\s])(?:\d{2,3}(?P=group))*\d{3}"
    r"(?:(?!(?P=group))(?P<decimal>[.,])\d+)?"
)
_EITHER = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}")  # 1,234: about one, or about a thousand?
_CODE = re.compile(r"0\d+|-?\d{16,}")  # as a float it would lose zeros or digits
_INTEGER = re.compile(r"0|-?[1-9]\d*")
_TO_PYTHON = str.maketrans(",dD", ".ee")


def is_missing(cell: str) -> bool:
    """Whether a cell is empty, or says that it has no value."""
    return cell.strip().lower() in MISSING


def is_number(cell: str) -> bool:
    """Whether a cell is a number, under either decimal mark."""
    return bool(
        _PLAIN.fullmatch(cell) or _PLAIN.fullmatch(bare := _bare(cell)) or _GROUPED.fullmatch(bare)
    )


def is_word(cell: str) -> bool:
    """Whether a cell holds something other than a number."""
    return not is_number(cell) and not is_missing(cell)


def is_code(cell: str) -> bool:
    """Whether a cell's digits are an identifier, such as 007, rather than an amount."""
    return bool(_CODE.fullmatch(cell))


def evident_decimal(cell: str) -> str | None:
    """Return the decimal mark that a number shows, or rules out by grouping with the other."""
    bare = _bare(cell)
    if _EITHER.fullmatch(bare) or not is_number(bare):
        return None
    marks: list[str] = re.findall("[.,]", bare)
    if len(marks) > 1 and marks[0] == marks[-1]:
        return "," if marks[0] == "." else "."
    return marks[-1] if marks else None


def _bare(cell: str) -> str:
    return cell.strip().removesuffix("%").rstrip().replace("−", "-")


@dataclass(frozen=True)
class Notation:
    """How a table writes numbers, which matters only for those like 1,234 and 1.234.

    Attributes
    ----------
    decimal : {".", ","}
    groups : bool
        Whether the other mark is known to group thousands.
    """

    decimal: str = "."
    groups: bool = False

    def number(self, cell: str) -> float:
        """Return a cell's value, NaN for a missing one; raise ValueError for anything else."""
        bare = _bare(cell)
        either = _EITHER.fullmatch(bare)
        if either and either[1] != self.decimal:
            if not self.groups:
                raise ValueError(f"its {either[1]!r} may mark decimals or thousands. {_CHOOSE}")
            bare = bare.replace(either[1], "")
        elif not _PLAIN.fullmatch(bare):
            if grouped := _GROUPED.fullmatch(bare):
                bare = bare.replace(grouped["group"], "")
            elif is_missing(cell):
                return math.nan
            else:
                raise ValueError(
                    "it is not a number. Correct or empty the cell, or set aside what is no "
                    "channel with side_columns= (--side-columns)."
                )
        value = float(bare.translate(_TO_PYTHON))
        return value / 100 if "%" in cell else value

    def numbers(self, cells: Sequence[str]) -> NDArray[np.float64]:
        """Return the values of cells, with NaN for all that are no numbers.

        Their own decimal mark prevails, for headers often differ in it from the rows below.
        """
        decimal = next(filter(None, map(evident_decimal, cells)), self.decimal)
        settled = Notation(decimal, groups=True)
        with suppress(ValueError):
            return settled._strictly(cells)
        return np.array([settled.number(cell) if is_number(cell) else np.nan for cell in cells])

    def _strictly(self, cells: Sequence[str]) -> NDArray[np.float64]:
        """Return the `number` of each cell, all at once if they are written as Python would."""
        if self.decimal == "." and not _NOT_PYTHON.search("".join(cells)):
            with suppress(ValueError):
                return np.array([*map(float, cells)])
        return np.array([*map(self.number, cells)])

    def side_column(self, cells: Sequence[str], *, names: bool = False) -> NDArray[Any]:
        """Return cells as integers or floats where that loses nothing, else as text.

        With `names`, cells such as 1.10 are labels, and only whole numbers are converted.
        """
        codes, spellings = pd.factorize(np.array(cells, object))
        distinct = [*map(str.strip, spellings)]
        column = np.array(distinct, object)
        if all(map(_INTEGER.fullmatch, distinct)):
            whole = [int(cell) for cell in distinct]
            for dtype in (np.int64, np.uint64):
                if np.iinfo(dtype).min <= min(whole) and max(whole) <= np.iinfo(dtype).max:
                    return np.asarray(np.array(whole, dtype)[codes])
        elif not names:
            with suppress(ValueError):
                numbers = self._strictly(distinct)
                column = column if any(map(is_code, distinct)) else numbers
        return np.asarray(column[codes])


_CHOOSE = "Give the decimal mark: decimal='.' or decimal=',' (--decimal)."


def find_notation(
    rows: Sequence[tuple[str, Sequence[str]]], separator: str, decimal: str | None
) -> Notation:
    """Settle the decimal mark from some rows of numbers, each given with its place in the file."""
    if decimal is not None:
        if decimal not in (".", ","):
            raise DasksomError(f"decimal={decimal!r} is no decimal mark. {_CHOOSE}")
        return Notation(decimal, groups=True)
    votes: Counter[str] = Counter()
    unclear: dict[str, str] = {}
    groups = unmarked = False
    for place, cells in rows:
        for bare in map(_bare, cells):
            if either := _EITHER.fullmatch(bare):
                unclear.setdefault(either[1], f"{place} holds {bare!r}")
            elif mark := evident_decimal(bare):
                votes[mark] += 1
                groups = groups or bare.count(".") + bare.count(",") > 1
            else:
                unmarked = unmarked or is_number(bare)
    if votes or not unclear:
        return Notation(max(".,", key=lambda mark: votes[mark]), groups)
    # Three decimals throughout are a fixed format; beside plain 987, the mark may group thousands.
    if set(unclear) == {"."} and (separator == "," or not unmarked):
        return Notation(".")
    if set(unclear) == {","} and separator == ";" and not unmarked:
        return Notation(",")
    raise DasksomError(
        f"{next(iter(unclear.values()))}, and no number nearby shows whether that mark stands "
        f"before decimals or between thousands. {_CHOOSE}"
    )
