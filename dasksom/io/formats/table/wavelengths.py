"""Which headers of a table are wavelengths."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

_UNIT = r"nm|[uµμ]m|cm\^?[-.]1|cm[-⁻]¹|1/cm|k?eV|[GT]?Hz|ppm|Å|m/z"
_UNIT_IN_TEXT = re.compile(rf"(?<![^\W_])({_UNIT})(?![^\W_])", re.IGNORECASE)
_HEADER = re.compile(
    rf"#?(?P<prefix>\D*?)(?P<sign>(?<![^\s#])[-−]|(?<=^X)\.)?"
    rf"(?P<number>\d+(?:[.,]\d+)?(?:e[+-]?\d+)?)[ _.]?[(\[]?(?P<unit>{_UNIT})?[)\]]?",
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


def find_wavelengths(headers: Sequence[str], decimal: str = ".") -> Wavelengths | None:
    """Find the largest set of headers that are written alike, as 400, X400 or 400,5 nm."""
    matches = {i: match for i, text in enumerate(headers) if (match := _HEADER.fullmatch(text))}
    styles = {i: (match["prefix"], match["unit"]) for i, match in matches.items()}
    for (prefix, unit), count in Counter(styles.values()).most_common(1):
        positions = [i for i, style in styles.items() if style == (prefix, unit)]
        numbers = [matches[i]["number"] for i in positions]
        marks = {mark for number in numbers for mark in re.findall(r"[.,](?!\d{3}$)", number)}
        group = "." if marks == {","} or (not marks and decimal == "," and not prefix) else ","
        values = np.array([float(text.replace(group, "").replace(",", ".")) for text in numbers])
        values[[bool(matches[i]["sign"]) for i in positions]] *= -1
        counts = not (values % 1).any() and 0 <= values.min() < LEAST_WAVELENGTH
        stated = unit or not prefix or (_PREFIX.fullmatch(prefix) and not counts)
        in_order = count > 2 and len(set(np.sign(np.diff(values)))) == 1
        if stated and (in_order or 2 * count >= max(4, len(headers))):
            return Wavelengths(positions, values, unit or units_in(prefix))
    return None


def units_in(title: str) -> str | None:
    """Return the spectral unit that a title such as "Wavelength (nm)" states."""
    match = _UNIT_IN_TEXT.search(title)
    return match and re.sub(r"cm\W+[1¹]|cm⁻¹", "cm-1", match[1])
