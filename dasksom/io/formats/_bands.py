"""What the metadata of a cube says about its channels."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

_UNIT_SYMBOLS = {
    "nm": r"nm\b|nanomet(er|re)s?",
    "µm": r"[uµμ\ufffd]m\b|microns?|micromet(er|re)s?",  # the last is Latin-1's µ, read as UTF-8
    "cm-1": r"cm\^?-1|1/cm|wavenumbers?",
}
_UNIT = "|".join(_UNIT_SYMBOLS.values())
_WAVELENGTH_IN_NAME = re.compile(rf"(?P<value>\d+\.?\d*) ?(?P<unit>{_UNIT})", re.IGNORECASE)
# Such names only count the bands, and differ between programs and scenes.
_COUNTING_NAME = re.compile(r"(band|channel|layer)[ _]?\d+", re.IGNORECASE)


def wavelength_coord(values: ArrayLike, units: str | None, dim: str = "band") -> dict[str, Any]:
    """Return the coordinate of the spectral dimension, with the usual symbol for its units."""
    units = (units or "").strip()
    for symbol, spellings in _UNIT_SYMBOLS.items():
        if re.fullmatch(spellings, units, re.IGNORECASE):
            units = symbol
    attrs = {} if units.lower() in ("", "unknown", "index") else {"units": units}
    return {dim: (dim, np.asarray(values, np.float64).ravel(), attrs)}


def band_name_coord(names: Sequence[str]) -> dict[str, Any]:
    """Return the wavelengths that band names state, else the names if they identify the bands."""
    stated = [match for name in names if (match := _WAVELENGTH_IN_NAME.search(name))]
    if len(stated) == len(names):
        return wavelength_coord([float(match["value"]) for match in stated], stated[0]["unit"])
    if all(re.fullmatch(r"\d+\.\d+", name) for name in names):
        return wavelength_coord([float(name) for name in names], None)
    if all(names) and len(set(names)) == len(names) and not any(map(_COUNTING_NAME.search, names)):
        return {"band": ("band", np.array(names))}
    return {}


def one_or_each(values: ArrayLike) -> float | tuple[float, ...]:
    """Return a scale or an offset as one number where all channels share it."""
    numbers = tuple(np.asarray(values, np.float64).ravel().tolist())
    return numbers[0] if len(set(numbers)) == 1 else numbers
