"""A made-up imaging-spectrometer scene: folded beds, an altered intrusion and a green valley."""

import numpy as np
import xarray as xr
from scipy import ndimage, special

from dasksom.core.arrays import Doubles

TITLE = "dasksom demo: a synthetic mineral scene"
WAVELENGTHS = np.arange(400.0, 2501.0, 10.0)
NO_DATA = -9999
PIXEL_METRES = 30.0

_SCALE = 1e-4
_SIGNAL_TO_NOISE = 50
_WATER_VAPOUR = ((1350, 1430), (1810, 1950))

# Reflectance in per cent at 400, 700, 1300, 1900 and 2500 nm.
_CONTINUA = {
    "calcite": (42, 56, 62, 62, 54),
    "hematite": (10, 33, 47, 52, 50),
    "chlorite": (14, 22, 27, 42, 36),
    "smectite": (25, 42, 52, 50, 36),
    "basalt": (8, 12, 14, 15, 15),
    "muscovite": (33, 48, 58, 60, 47),
    "kaolinite": (48, 64, 70, 64, 42),
    "alunite": (45, 66, 72, 60, 38),
    "goethite": (9, 34, 46, 50, 42),
    "vegetation": (42, 50, 46, 30, 12),
    "plastic": (30, 55, 58, 48, 30),
}
# Each absorption band's centre in nm: its width in nm and its depth in per cent.
_BANDS = {
    "calcite": {1995: (18, 8), 2160: (20, 5), 2340: (30, 33)},
    "hematite": {520: (65, 62), 670: (35, 12), 865: (85, 36)},
    "chlorite": {710: (70, 22), 920: (110, 25), 2255: (18, 22), 2345: (30, 33)},
    "smectite": {1412: (28, 22), 1910: (45, 42), 2207: (22, 17)},
    "basalt": {1020: (150, 22), 2150: (260, 10)},
    "muscovite": {1410: (14, 25), 2200: (19, 36), 2350: (20, 17), 2440: (20, 15)},
    "kaolinite": {1400: (18, 32), 2165: (17, 25), 2207: (12, 36), 2380: (14, 8)},
    "alunite": {1432: (14, 30), 1478: (14, 30), 1765: (20, 20), 2168: (32, 42), 2322: (14, 18)},
    "goethite": {480: (45, 50), 660: (40, 18), 925: (110, 42)},
    "vegetation": {440: (75, 93), 560: (55, 70), 665: (36, 92), 1450: (60, 58), 1940: (75, 78)},
    "plastic": {600: (70, 70), 1210: (22, 30), 1730: (26, 50), 2310: (40, 60)},
}
_BEDS = ("calcite", "hematite", "chlorite", "smectite")
_ROOFS = ((0.22, 0.80), (0.71, 0.17), (0.83, 0.62))  # as shares of the height and the width


def reflectance(material: str) -> Doubles:
    """Return a material's spectrum at `WAVELENGTHS`: its continuum less its absorption bands."""
    knots = np.interp(WAVELENGTHS, (400, 700, 1300, 1900, 2500), _CONTINUA[material])
    values: Doubles = ndimage.gaussian_filter1d(knots / 100, 6, mode="nearest")
    for centre, (width, depth) in _BANDS[material].items():
        values *= 1 - depth / 100 * np.exp(-0.5 * ((WAVELENGTHS - centre) / width) ** 2)
    return values


def mineral_scene(height: int = 200, width: int = 280) -> xr.Dataset:
    """Return reflectances as a product stores them: scaled integers, with a no-data border."""
    rng = np.random.default_rng(7)
    down, across = np.meshgrid(np.linspace(0, 1, height), np.linspace(0, 1, width), indexing="ij")

    def rough(size: float) -> Doubles:
        """Return a random field of unit spread, with detail from `size` down to a pixel."""
        scales = size * width * np.array([1, 0.4, 0.15, 0.05])
        octaves = [ndimage.gaussian_filter(rng.standard_normal(down.shape), s) for s in scales]
        return np.tensordot([0.88, 0.42, 0.2, 0.1], [o / o.std() for o in octaves], 1)

    beds = 5.5 * down + 2.2 * across + 0.9 * np.sin(6.5 * across) + 0.22 * rough(0.05)
    beds += 0.7 * (across + 0.35 * down > 0.48)  # a fault
    to_vent = np.hypot(1.4 * (across - 0.64), down - 0.38) + 0.022 * rough(0.025)
    to_river = np.abs(down - 0.92 + 0.42 * (1 - across) ** 2 + 0.04 * np.sin(17 * across))
    covers = {
        "basalt": _within(np.hypot(1.4 * across - 0.3, down - 0.14) + 0.03 * rough(0.03), 0.17),
        "muscovite": _within(to_vent, 0.29, 0.02),
        "kaolinite": _within(to_vent, 0.19, 0.015),
        "alunite": _within(to_vent, 0.10, 0.012),
        "goethite": 0.8 * _within(to_vent, 0.3, 0.03) * _within(-rough(0.015), -1.1, 0.2),
        "vegetation": 0.9 * _within(to_river + 0.012 * rough(0.015), 0.028, 0.009),
    }
    strata = special.softmax([5 * np.cos(np.pi / 2 * (beds - bed)) for bed in range(4)], axis=0)
    shares = dict(zip(_BEDS, strata, strict=True))
    for name, cover in covers.items():  # each lies over those before it
        shares = {other: share * (1 - cover) for other, share in shares.items()} | {name: cover}

    mixed = np.stack(list(shares.values()), -1) + rng.gamma(2, 0.004, (*down.shape, len(shares)))
    spectra = np.array([reflectance(material) for material in shares], np.float32)
    values = (mixed / mixed.sum(-1, keepdims=True)).astype(np.float32) @ spectra
    for row, column in (np.array(_ROOFS) * down.shape).astype(int):
        values[row : row + 2, column : column + 2] = reflectance("plastic")

    relief = ndimage.gaussian_filter(rough(0.04), 1) + 6 * np.minimum(to_river, 0.2)
    slope = np.add(*np.gradient(relief))
    level = values.mean(axis=-1, keepdims=True)
    values *= (0.78 + 0.22 * np.tanh(0.6 * slope / slope.std()))[..., None]  # sun in the north-west
    values += level / _SIGNAL_TO_NOISE * rng.standard_normal(values.shape, np.float32)

    stored = np.rint(values / _SCALE).astype(np.int16)
    stored[(across < 0.07 * (1 - down)) | (across > 1 - 0.07 * down)] = NO_DATA  # a tilted swath
    is_bad = np.any([(lo <= WAVELENGTHS) & (hi >= WAVELENGTHS) for lo, hi in _WATER_VAPOUR], axis=0)
    stored[..., is_bad] = NO_DATA
    attrs = {"long_name": "reflectance", "scale_factor": _SCALE, "_FillValue": NO_DATA}
    coords = {
        "y": ("y", PIXEL_METRES * np.arange(height)[::-1], {"units": "m"}),
        "x": ("x", PIXEL_METRES * np.arange(width), {"units": "m"}),
        "wavelength": ("wavelength", WAVELENGTHS, {"units": "nm"}),
        "bad_band": ("wavelength", is_bad),
    }
    variables = {"reflectance": (("y", "x", "wavelength"), stored, attrs)}
    return xr.Dataset(variables, coords, {"title": TITLE})


def _within(distance: Doubles, limit: float, softness: float = 0.004) -> Doubles:
    """Return 1 well within `limit`, and 0 well beyond it."""
    shares: Doubles = special.expit((limit - distance) / softness)
    return shares
