"""Which headers of a table are wavelengths."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dasksom.io.formats.table.cells import Notation, is_number

_UNIT = r"nm|[uµμ]m|cm\^?[-.]1|cm[-⁻]¹|1/cm|k?eV|[GT]?Hz|ppm|Å|m/z"
_UNIT_IN_TEXT = re.compile(rf"(?<![^\W_])({_UNIT})(?![^\W_])", re.IGNORECASE)
_HEADER = re.compile(
    # R turns a header of -50 into X.50.
    r"#?(?P<prefix>\D*?)(?P<sign>(?<![^\s#])[-−]|(?<=^X)\.)?"
    r"(?P<number>\d(?:[\d.,'’\s]*?\d)??\.?(?:e[+-]?\d+)?)"
    rf"[ _.]?[(\[]?(?P<unit>{_UNIT})?[)\]]?",
    re.IGNORECASE,
)
_PREFIX = re.compile(
    r"(x|w|wl|wn|wvl|wave(length|number)?|lambda|λ|nm|mz|ppm|band|spc|spectr(a|um)|[nm]ir"
    r"|a|abs(orbance)?|r|rrs|refl?(ectance)?)[ _.:(-]*",
    re.IGNORECASE,
)
# After a prefix, smaller whole numbers count variables: X1, band_12.
LEAST_WAVELENGTH = 50


class Wavelengths(NamedTuple):
    """The positions of the headers that are wavelengths, their values and their units."""

    positions: list[int]
    values: NDArray[np.float64]
    units: str | None

    @property
    def are_positions(self) -> bool:
        """Whether the headers are only 0, 1, 2, ..., as pandas numbers unnamed columns."""
        return self.units is None and np.array_equal(self.values, range(len(self.values)))


def find_wavelengths(headers: Sequence[str], decimal: str = ".") -> Wavelengths | None:
    """Find the largest set of headers that are written alike, as 400, X400 or 400,5 nm.

    They count as wavelengths if they are in order or make up half of the headers. `decimal` is
    the mark to assume in 1,234 and 1.234 where no other header settles it.
    """
    matches = (_HEADER.fullmatch(header.strip()) for header in headers)
    numbered = {i: match for i, match in enumerate(matches) if match and is_number(match["number"])}
    styles = {i: (match["prefix"], match["unit"]) for i, match in numbered.items()}
    if not styles:
        return None
    (prefix, unit), count = Counter(styles.values()).most_common(1)[0]
    positions = [i for i, style in styles.items() if style == (prefix, unit)]
    numbers = ["-" * bool(numbered[i]["sign"]) + numbered[i]["number"] for i in positions]
    values = Notation(decimal).numbers(numbers)
    counts = not (values % 1).any() and 0 <= values.min() < LEAST_WAVELENGTH
    stated = unit or not prefix or (_PREFIX.fullmatch(prefix) and not counts)
    in_order = count > 2 and len(set(np.sign(np.diff(values)))) == 1
    if stated and (in_order or 2 * count >= max(4, len(headers))):
        return Wavelengths(positions, values, units_in(unit or prefix))
    return None


def units_in(title: str) -> str | None:
    """Return the spectral unit that a title such as "Wavelength (nm)" states."""
    match = _UNIT_IN_TEXT.search(title)
    return re.sub(r"cm\W+[1¹]", "cm-1", match[1]) if match else None
