"""Rows of cells, and what their titles say."""

import re
from collections.abc import Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from dasksom.io.choosing import is_spectral_name
from dasksom.io.formats.table.cells import is_missing, is_number, is_word

T = TypeVar("T")

FEW_ROWS, MANY_ROWS = 5, 24
SAMPLED_CELLS = 4000
_COMMENT = re.compile(r"#|//|%(\s|$)")
_IDENTIFIER = re.compile(
    r"(?i:(?<![a-z])(id|name|sample|label|class)s?$|^(index|n[or]\.|#|unnamed: \d+)$)"
    r"|(?i:^sample[ _.]?(id|name|n[or]|number|#|/))|[a-z]I[Dd]$"
)
_AXIS_TITLE = re.compile(
    r"(?i)x[ _-]?axis|wellenl|wellenz|longueur d|^\W*(nm|[µμu]m|1/cm|cm\W*1|k?ev)\W*$"
)


class Row(NamedTuple):
    """The cells of a record, and the line it starts on."""

    line: int
    cells: list[str]

    @property
    def is_comment(self) -> bool:
        """Whether the row is marked as a comment; one that starts with a name like #1 is not."""
        first = self.cells[0]
        if not _COMMENT.match(first) or is_missing(first):
            return False
        return not (re.match(r"#\w", first) and has_values(self.cells[1:]))

    @property
    def extent(self) -> int:
        """The number of cells, without empty ones at the end."""
        return next((i for i in range(len(self.cells), 0, -1) if self.cells[i - 1]), 0)

    def fits(self, width: int) -> bool:
        """Whether the row can belong to a table of `width` columns."""
        return len(self.cells) == width and not self.is_comment

    def under(self, columns: Sequence[int]) -> list[str]:
        """Return the cells that the row has in `columns`."""
        return [self.cells[index] for index in columns if index < len(self.cells)]

    def uncommented(self) -> "Row":
        """Return the row without the mark of a comment."""
        first = self.cells[0].lstrip("#%/").strip() if self.is_comment else self.cells[0]
        return Row(self.line, [first, *self.cells[1:]])


def has_values(cells: Sequence[str]) -> bool:
    """Whether there are numbers among the cells, and no fewer than words."""
    return sum(map(is_number, cells)) >= max(1, sum(map(is_word, cells)))


def names_samples(title: str) -> bool:
    """Whether a header says that its column identifies the samples."""
    return bool(_IDENTIFIER.search(title))


def names_axis(title: str) -> bool:
    """Whether a header says that its column or row is a spectral axis."""
    numbered = re.search(r"(?<!cm-)(?<!cm\^-)\d$", title)  # band 3 is one channel
    return not numbered and (is_spectral_name(title) or bool(_AXIS_TITLE.search(title)))


def spread(items: Sequence[T], width: int = 1) -> list[T]:
    """Return some evenly spaced items, always with the last; fewer if each has many cells."""
    count = min(len(items), int(np.clip(SAMPLED_CELLS // width, FEW_ROWS, MANY_ROWS)))
    return [items[index] for index in np.linspace(0, len(items) - 1, count, dtype=int)]
