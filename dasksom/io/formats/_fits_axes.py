"""The spectral axis of a FITS image. Axes are counted as in NumPy, from the last NAXISn."""

import re
from typing import Any

import numpy as np

from dasksom.io.choosing import is_spectral_name
from dasksom.io.extras import require
from dasksom.io.formats._bands import wavelength_coord

SPECTRAL_TYPE = re.compile(r"FREQ|ENER|WAV|AWAV|VRAD|VOPT|ZOPT|VELO|FELO|BETA|LAMBDA")
SKY_TYPE = re.compile(r"RA\b|DEC\b|.L(ON|AT)\b|..L[NT]\b")
# Standard types go through WCSLIB, which knows the non-linear ones.
STANDARD_TYPE = re.compile(r"(FREQ|ENER|WAVN|WAVE|AWAV|VRAD|VOPT|ZOPT|VELO|BETA)-(LOG|TAB|GR.|.2.)")


def spectral_axes(hdus: Any, hdu: Any, axes: list[int]) -> list[int]:
    """Return those of `axes` that the best evidence in the file takes for the spectral one."""
    types = {axis: str(_card(hdu, "CTYPE", axis, "")).upper() for axis in axes}
    on_sky = [axis for axis in axes if SKY_TYPE.match(types[axis])]
    evidence = (
        [axis for axis in axes if SPECTRAL_TYPE.match(types[axis])],
        [axis for axis in axes if on_sky and axis not in on_sky],
        [axis for axis in axes if not on_sky and _wavelength_hdu(hdus, hdu.shape[axis])],
        [axis for axis in axes if not on_sky and _card(hdu, "CRVAL", axis, 0) > 1],
    )
    return next(filter(None, evidence), [])


def axis_coord(hdus: Any, hdu: Any, axis: int) -> dict[str, Any]:
    """Return the wavelengths along `axis` in the header's own units, if the file has any."""
    number, pixels = len(hdu.shape) - axis, np.arange(hdu.shape[axis])
    kind, units = str(_card(hdu, "CTYPE", axis, "")).upper(), _card(hdu, "CUNIT", axis, None)
    if SKY_TYPE.match(kind):
        return {}
    if listed := _wavelength_hdu(hdus, len(pixels)):
        return wavelength_coord(listed[0].data, listed[0].header.get("BUNIT", units))
    if STANDARD_TYPE.fullmatch(kind):
        wcs = require("astropy.wcs", extra="fits", purpose="Reading FITS").WCS(hdu.header, hdus)
        points = np.tile(wcs.wcs.crpix - 1, (len(pixels), 1))
        points[:, number - 1] = pixels
        values = wcs.wcs_pix2world(points, 0)[:, number - 1]
        si_unit = wcs.wcs.cunit[number - 1]
        return wavelength_coord(si_unit.to(units or si_unit, values), units or str(si_unit))
    if (start := _card(hdu, "CRVAL", axis, None)) is None:
        return {}
    # WCSLIB would convert to SI units and back, and rejects many headers that instruments write.
    step = _card(hdu, "CDELT", axis, 1) * hdu.header.get(f"PC{number}_{number}", 1)
    step = hdu.header.get(f"CD{number}_{number}", step)
    values = start + step * (pixels + 1 - _card(hdu, "CRPIX", axis, 1))
    return wavelength_coord(10**values if hdu.header.get("DC-FLAG") == 1 else values, units)


def _card(hdu: Any, stem: str, axis: int, default: Any) -> Any:
    return hdu.header.get(f"{stem}{len(hdu.shape) - axis}", default)


def _wavelength_hdu(hdus: Any, length: int) -> list[Any]:
    return [h for h in hdus if h.is_image and h.shape == (length,) and is_spectral_name(h.name)]
